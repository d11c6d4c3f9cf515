//! Membership, maintenance, backups and restores against real etcd processes on loopback.
//! `tests/lab/etcd` runs these one by one.

mod maintenance;

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{Backup, BackupAnswer, BackupPolicy, BackupRequest, EtcdMember, Seed};
use nodeup_bundle::{SealingKey, SecretKey, decode, encode};
use serde_json::json;

use super::maintenance::Host;
use super::*;
use crate::command;
use crate::endpoints::url;
use crate::render::InitialCluster;
use crate::store::Store;

fn lab_file(name: &str) -> String {
    format!("{}/{name}", std::env::var("LAB_ETCD_DIR").unwrap())
}

fn address(name: char) -> IpAddr {
    [127, 0, 0, name as u8 - b'a' + 1].into()
}

fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(start.elapsed() < Duration::from_secs(300), "{error:#}"),
        }
        thread::sleep(Duration::from_millis(200));
    }
}

/// One control plane: `a` is at 127.0.0.1, `b` at 127.0.0.2.
struct Server {
    plane: ControlPlane,
    volume: tempfile::TempDir,
    etcd: RefCell<Option<(InitialCluster, Child)>>,
    quota: Cell<u64>,
    /// What its volume is taken to hold.
    volume_size: Cell<u64>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Server {
    fn new(name: char, peers: &str, may_found: bool) -> Self {
        let mut plane: ControlPlane =
            serde_json::from_value(render::sample_control_plane()).unwrap();
        let text = |name| fs::read_to_string(lab_file(name)).unwrap();
        (plane.keys.etcd_clients_ca, plane.keys.etcd_client) = (text("ca.crt"), text("etcd.pem"));
        plane.store = serde_json::from_str(&text("store.json")).unwrap();
        let peers = peers.chars().map(|peer| (peer.into(), address(peer))).collect();
        let said = command::run("etcd", ["--version"]).unwrap();
        let version = Some(said.split_whitespace().nth(2).unwrap().parse().unwrap());
        let (name, env) = (name.into(), Default::default());
        let member = EtcdMember { name, peers, may_found, version, env, ..plane.etcd.remove(0) };
        plane.etcd = vec![member];
        let (quota, volume_size) = (Cell::new(quota::fitting(1 << 30)), Cell::new(1 << 30));
        let volume = tempfile::tempdir().unwrap();
        Self { plane, volume, etcd: RefCell::default(), quota, volume_size }
    }

    fn member(&self) -> &EtcdMember {
        &self.plane.etcd[0]
    }

    fn url(&self, port: u16) -> String {
        url(self.member().peers[&self.member().name], port)
    }

    fn client(&self) -> Client {
        Client::at(&self.plane, self.url(2379), client::TIMEOUT).unwrap()
    }

    fn stop(&self) {
        if let Some((_, mut etcd)) = self.etcd.take() {
            etcd.kill().unwrap();
            etcd.wait().unwrap();
        }
    }

    /// As the kubelet would: again if it has ended, or if its settings differ.
    fn run(&self, start: &InitialCluster) -> Result<()> {
        if let Some((with, etcd)) = &mut *self.etcd.borrow_mut()
            && (with.founds, &with.members) == (start.founds, &start.members)
            && etcd.try_wait()?.is_none()
        {
            return Ok(());
        }
        self.stop();
        let (member, own) = (self.member(), self.member().peers[&self.member().name]);
        let quota = self.quota(member)?;
        // The pod's own settings, but for what differs on one host.
        let mut env = render::etcd_environment(own, member, start, quota);
        for (name, value) in env.iter_mut().filter(|(name, _)| name.ends_with("_FILE")) {
            *value = lab_file(if name.ends_with("_CA_FILE") { "ca.crt" } else { "etcd.pem" });
        }
        let mut etcd = Command::new("etcd");
        etcd.arg("--unsafe-no-fsync")
            .envs(env)
            .env("ETCD_DATA_DIR", self.volume.path().join("data"));
        etcd.env("ETCD_LISTEN_CLIENT_URLS", self.url(2379));
        etcd.env("ETCD_LISTEN_METRICS_URLS", format!("http://{own}:2479"));
        let log = File::options().create(true).append(true).open(lab_file("etcd.log"))?;
        *self.etcd.borrow_mut() = Some((start.clone(), etcd.stderr(log).spawn()?));
        Ok(())
    }

    fn seed(&self, start: &InitialCluster) -> Result<()> {
        let Some(seed) = &self.member().seed else { return Ok(()) };
        let store = Store::new(&self.plane.store, &Default::default())?;
        let work: &Path = self.volume.path();
        snapshot::unpack(store.open(&seed.path)?, seed, File::create(work.join("snapshot.db"))?)?;
        command::run("etcdutl", restore::arguments(self.member(), seed, start, work)).map(drop)
    }

    /// Each step is taken from nothing but the volume, as after a kill.
    fn advance(&self) -> Result<bool> {
        let (run, seed) = (&|start: &_| self.run(start), &|start: &_| self.seed(start));
        let volume = PathBuf::from(self.volume.path());
        Membership { plane: &self.plane, member: self.member(), volume, run, seed }.advance()
    }

    fn put(&self, key: &str) -> u64 {
        let put = json!({"key": BASE64_STANDARD.encode(key)});
        let done: client::Status = eventually(|| self.client().ask("kv/put", put.clone()));
        done.header.revision.parse().unwrap()
    }

    fn nodes(&self) -> Vec<String> {
        eventually(|| self.client().names_in("/registry/minions"))
    }
}

/// They take their steps in turns.
fn establish(servers: &[&Server]) {
    eventually(|| {
        let outcomes = Vec::from_iter(servers.iter().map(|server| server.advance()));
        outcomes.into_iter().try_for_each(|done| done?.then_some(()).context("more steps"))
    });
}

fn voters(server: &Server) -> String {
    let mut names = eventually(|| server.client().voters_if_healthy());
    names.sort();
    names.concat()
}

#[test]
#[ignore = "needs tests/lab/etcd"]
fn one_member_grows_to_three_and_a_blank_one_rejoins() {
    let (b, c) = (Server::new('b', "abc", false), Server::new('c', "abc", false));
    assert!(b.advance().is_err_and(|error| error.to_string().contains("restore")));
    let a = Server::new('a', "a", true);
    establish(&[&a]);
    a.put("/registry/minions/first");
    a.client().give_up_leadership().unwrap();
    establish(&[&b, &c]);
    assert_eq!((voters(&c), c.nodes()), ("abc".into(), vec!["first".into()]));

    eventually(|| a.client().give_up_leadership());
    assert!(!a.client().status().unwrap().leads());
    drop(a);
    // Even as a founder, it must not start anew beside the others.
    let a = Server::new('a', "abc", true);
    b.put("/registry/minions/second");
    establish(&[&a]);
    b.stop();
    assert_eq!((voters(&a), a.nodes().len()), ("abc".into(), 2));
    c.stop();
    assert!(a.client().voters_if_healthy().is_err());
    establish(&[&b]);
    assert_eq!(voters(&b), "abc");
}

#[test]
#[ignore = "needs tests/lab/etcd"]
fn a_backup_seeds_new_founders_and_old_ones_are_pruned() {
    let mut first = Server::new('a', "a", true);
    let secret = SecretKey::generate().unwrap();
    first.plane.store.keys.own = Some(SealingKey { id: "0123".into(), secret });
    establish(&[&first]);
    first.put("/registry/minions/early");
    let store = Store::new(&first.plane.store, &Default::default()).unwrap();
    let path = |object: &str| format!("{}{object}", first.plane.store.backups_path);
    for day in 1..=6 {
        for object in [Backup::OBJECT, "main.db.gz"] {
            store.write(&path(&format!("2020010{day}-000000/{object}")), "old").unwrap();
        }
    }
    let request = encode(&BackupRequest { nonce: "n".into() }).unwrap();
    store.write(&path(BackupRequest::OBJECT), &request).unwrap();
    let monitor = Monitor::default();
    let mut backups =
        Backups::new(&first.plane, &store, &monitor, first.volume.path().join("scratch"));
    let mut run = |interval_seconds| {
        backups.run(&BackupPolicy { interval_seconds, retention_days: 9 }, None, None)
    };
    let listed = |count| {
        eventually(|| {
            let objects = store.list(&path(""))?;
            (objects.len() == count).then_some(()).with_context(|| format!("{objects:?}"))
        })
    };
    run(3600).and_then(|()| run(3600)).unwrap();
    listed(4 + 2 * 7);
    let latest: String = decode(&store.read(&path(Backup::LATEST)).unwrap()).unwrap();
    assert!(latest.ends_with("-manual"), "{latest}");
    run(0).unwrap();
    listed(4 + 2 * 5);
    let now = time::UtcDateTime::now().unix_timestamp();
    assert_eq!(monitor.backup_problem(now), None);
    assert!(monitor.backup_problem(now + 3600).is_some_and(|it| it.contains("overdue")));
    let mut failing = Backups::new(&first.plane, &store, &monitor, "/no/such/folder".into());
    failing.run(&BackupPolicy { interval_seconds: 0, retention_days: 9 }, None, None).unwrap_err();
    assert!(monitor.backup_problem(now).is_some_and(|it| it.contains("cannot back up etcd main")));

    let answer: BackupAnswer = decode(&store.read(&path(BackupAnswer::OBJECT)).unwrap()).unwrap();
    let folder = path(&answer.outcome.unwrap());
    let backup = Backup::decode(&store.read(&format!("{folder}/backup.json")).unwrap()).unwrap();
    assert_eq!(backup.nodes, ["early".into()].into());
    let late = first.put("/registry/minions/late");
    first.stop();

    let (sha256, key) = (backup.etcd["main"].sha256.clone(), first.plane.store.keys.own.clone());
    let seed = Seed {
        path: format!("{folder}/main.db.gz"),
        sha256,
        revision_bump: 1 << 44,
        key,
        s3: None,
    };
    let [a, b, c] = ['a', 'b', 'c'].map(|name| {
        let mut server = Server::new(name, "abc", true);
        server.plane.etcd[0].seed = Some(seed.clone());
        server
    });
    establish(&[&a, &b]);
    assert_eq!(a.nodes(), ["early"]);
    assert!(a.put("/registry/minions/new") > late + (1 << 43));
    establish(&[&c]);
    assert_eq!((voters(&c), c.nodes()), ("abc".into(), vec!["early".into(), "new".into()]));
}
