//! Quotas, alarms and defragmentation. The rounds follow each other with hardly a pause.

use nodeup_bundle::{EtcdState, Report};

use super::*;
use crate::volume::Space;

const MIB: u64 = 1 << 20;

impl Host for Server {
    fn space(&self, _: &EtcdMember) -> Result<Space> {
        Ok(Space { total: self.volume_size.get(), free: self.volume_size.get() })
    }

    fn quota(&self, _: &EtcdMember) -> Result<u64> {
        Ok(self.quota.get())
    }

    /// It stays down until the test starts it again.
    fn restart(&self, _: &EtcdMember, quota: u64) -> Result<()> {
        self.quota.set(quota);
        self.stop();
        Ok(())
    }

    fn expects_a_roll(&self) -> bool {
        false
    }
}

impl Server {
    fn write_junk(&self, key: &str) -> Result<()> {
        let [key, value] = [key, &"x".repeat(1 << 17)].map(|it| BASE64_STANDARD.encode(it));
        self.client().ask::<client::Status>("kv/put", json!({"key": key, "value": value})).map(drop)
    }

    fn size(&self) -> u64 {
        eventually(|| self.client().status()).size
    }

    fn is_running(&self) -> bool {
        self.etcd.borrow().is_some()
    }
}

/// Three members with a quota of 4 MiB, which have been written to until they refused.
fn full_cluster(key: impl Fn(u32) -> String) -> [Server; 3] {
    let servers = ['a', 'b', 'c'].map(|name| Server::new(name, "abc", true));
    // The members' files differ in size. With this margin, all are too large when one is.
    servers.iter().for_each(|server| server.quota.set(6 * MIB));
    establish(&servers.each_ref());
    for server in &servers {
        server.volume_size.set(32 * MIB);
        server.quota.set(quota::fitting(32 * MIB));
    }
    servers[0].put("/registry/minions/kept");
    let mut count = 0;
    eventually(|| {
        for _ in 0..8 {
            count += 1;
            let _ = servers[0].write_junk(&key(count));
        }
        servers[0].client().alarms()?.first().map(drop).context("there is no alarm yet")
    });
    servers
}

fn rounds_until(jobs: &mut [Maintenance<'_>], mut is_done: impl FnMut() -> bool) {
    eventually(|| {
        let mut outcome = Ok(());
        for maintenance in jobs.iter_mut() {
            outcome = outcome.and(maintenance.run());
            if is_done() {
                return Ok(());
            }
        }
        outcome.and(Err(anyhow::anyhow!("the rounds lead to nothing")))
    });
}

#[test]
#[ignore = "needs tests/lab/etcd"]
fn a_database_full_of_history_is_defragmented_and_takes_writes_again() {
    let servers = full_cluster(|_| "junk".into());
    let [a, b, c] = &servers;
    let monitors = <[Monitor; 3]>::default();
    let mut jobs =
        [0, 1, 2].map(|at| Maintenance::new(&servers[at].plane, &servers[at], &monitors[at]));

    c.stop();
    for _ in 0..10 {
        jobs[..2].iter_mut().for_each(|maintenance| drop(maintenance.run()));
    }
    eventually(|| {
        jobs[0].run().err().filter(|it| it.to_string().contains("member c")).context("c")
    });
    assert!([a, b].iter().all(|it| it.size() > 3 * MIB), "none may pause while one is down");

    let store = Store::new(&a.plane.store, &Default::default()).unwrap();
    let mut reporter = AlarmReporter::new("node-a", &a.plane, &store, &monitors[0]);
    let stored = || store.read(&format!("{}{}", a.plane.store.backups_path, Report::ALARM_OBJECT));
    reporter.run(None).unwrap();
    let report: Report = decode(&stored().unwrap()).unwrap();
    let main = &report.etcd["main"];
    assert!(main.alarms.contains(EtcdState::NO_SPACE) && main.is_near_quota(), "{report:?}");

    establish(&[c]);
    let is_quiet =
        |it: &Monitor| it.report("node").etcd.get("main").is_some_and(|it| it.alarms.is_empty());
    rounds_until(&mut jobs, || {
        monitors.iter().all(is_quiet) && servers.iter().all(|it| it.size() < 2 * MIB)
    });
    b.put("/registry/minions/later");
    assert_eq!(c.nodes(), ["kept", "later"]);
    reporter.run(None).unwrap();
    assert_eq!(crate::http::status_of(&stored().unwrap_err()), Some(404));
}

#[test]
#[ignore = "needs tests/lab/etcd"]
fn members_take_the_room_of_grown_volumes_one_at_a_time() {
    let servers = full_cluster(|count| format!("junk-{count}"));
    let monitors = <[Monitor; 3]>::default();
    // Each call stands for nodeups that were killed, and remember nothing.
    let fresh =
        || [0, 1, 2].map(|at| Maintenance::new(&servers[at].plane, &servers[at], &monitors[at]));
    let down = || servers.iter().filter(|server| !server.is_running()).count();
    servers.iter().for_each(|server| server.volume_size.set(256 * MIB));

    for _ in &servers {
        rounds_until(&mut fresh(), || down() > 0);
        let mut jobs = fresh();
        for _ in 0..15 {
            jobs.iter_mut().for_each(|maintenance| drop(maintenance.run()));
        }
        assert_eq!(down(), 1);
        establish(&servers.each_ref());
    }
    assert_eq!(servers.each_ref().map(|server| server.quota.get()), [32 * MIB; 3]);
    rounds_until(&mut fresh(), || servers[1].write_junk("more").is_ok());
    assert_eq!(servers[2].nodes(), ["kept"]);

    // etcd only warns of a variable that it does not know.
    let log = fs::read_to_string(lab_file("etcd.log")).unwrap();
    assert!(log.contains("initial corruption checking passed"));
    assert!(!log.contains("unrecognized environment variable"));
}
