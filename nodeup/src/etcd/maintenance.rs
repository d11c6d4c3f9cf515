//! Keeps this server's members within their quotas: defragments them, gives them the room of a
//! volume that has grown, and turns the alarm off once there is room again.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::{ControlPlane, EtcdMember, EtcdState, MAIN_ETCD};

use super::client::{self, Client, Member, Status};
use super::tasks::{self, LeaderLock, LockStep, Task, Usage};
use super::{Monitor, quota};
use crate::volume::Space;
use crate::{endpoints, log};

/// The least time between two defragmentations of one member.
const COOLDOWN_ROUNDS: u64 = 30;

/// The server that the members run on.
pub trait Host {
    fn space(&self, member: &EtcdMember) -> Result<Space>;
    /// The quota that the member runs with.
    fn quota(&self, member: &EtcdMember) -> Result<u64>;
    fn restart(&self, member: &EtcdMember, quota: u64) -> Result<()>;
    /// Whether any control plane is about to be replaced.
    fn expects_a_roll(&self) -> bool;
}

pub struct Maintenance<'a> {
    plane: &'a ControlPlane,
    host: &'a dyn Host,
    monitor: &'a Monitor,
    round: u64,
    lock: LeaderLock,
    /// The round and the revision of the last defragmentation, by etcd cluster.
    defragmented: BTreeMap<&'a str, (u64, String)>,
}

/// One of this server's members, as it is in this round.
struct LocalMember<'a> {
    member: &'a EtcdMember,
    client: Client,
    status: Status,
    state: EtcdState,
}

impl<'a> Maintenance<'a> {
    pub const ROUND_SECONDS: u64 = 10;

    pub fn new(plane: &'a ControlPlane, host: &'a dyn Host, monitor: &'a Monitor) -> Self {
        let (lock, defragmented) = Default::default();
        Self { plane, host, monitor, round: 0, lock, defragmented }
    }

    pub fn run(&mut self) -> Result<()> {
        self.round += 1;
        // A round that ends early resets the wait for the lock.
        let mut lock = std::mem::take(&mut self.lock);
        let inspect = |it| self.inspect(it).with_context(|| format!("etcd {}", it.cluster));
        let members = Vec::from_iter(self.plane.etcd.iter().map(inspect));
        let members = members.into_iter().collect::<Result<Vec<_>>>()?;
        let mut work = Vec::new();
        for local in &members {
            work.extend(self.task(local)?.map(|task| (local, task)));
        }
        let is_urgent = work.iter().any(|(local, _)| local.state.is_near_quota());
        if work.is_empty() || (!is_urgent && self.host.expects_a_roll()) {
            return Ok(());
        }
        members.iter().try_for_each(|local| self.check_peers(local))?;

        let main = members.iter().find(|local| local.member.cluster == MAIN_ETCD);
        let main = &main.context("there is no etcd cluster main")?.client;
        // Asked anew, since the checks may have taken a while.
        let status = main.status()?;
        match lock.next(&status.term, status.leads()) {
            LockStep::Wait => self.lock = lock,
            LockStep::TakeLead => {
                let leader = main.members()?.into_iter().find(|it| it.id == status.leader);
                let leader = self.peer(&leader.context("etcd main has no leader")?)?;
                leader.pass_leadership(&status.header.member_id)?;
            }
            LockStep::Work => {
                // A leader that pauses would hold up all writes.
                members.iter().try_for_each(|local| local.client.give_up_leadership())?;
                // Restarts go together. A defragmentation can take long, so it runs alone.
                work.sort_by_key(|(_, task)| *task == Task::Defragment);
                let restarts = work.iter().filter(|(_, it)| *it != Task::Defragment).count();
                for (local, task) in work.into_iter().take(restarts.max(1)) {
                    self.work(local, task)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a member's state. It also compacts and disarms alarms, which needs no pause.
    fn inspect(&self, member: &'a EtcdMember) -> Result<LocalMember<'a>> {
        let address = member.peers.get(&member.name).context("it is not among its own peers")?;
        let url = endpoints::url(*address, member.client_port);
        let client = Client::at(self.plane, url, client::TIMEOUT)?;
        let (status, alarms) = (client.status()?, client.alarms()?);
        let state = EtcdState {
            alarms: alarms.iter().map(|alarm| alarm.kind.clone()).collect(),
            size: status.size,
            in_use: status.in_use,
            quota: self.host.quota(member)?,
        };
        self.monitor.note_member(&member.cluster, state.clone());
        if state.alarms.iter().eq([EtcdState::NO_SPACE]) {
            if tasks::has_room(&state) {
                // Each member disarms its own alarm, and that of any member that was removed.
                let mut others = client.members()?;
                others.retain(|other| other.id != status.header.member_id);
                for alarm in alarms.iter().filter(|it| others.iter().all(|o| o.id != it.member)) {
                    client.disarm(alarm)?;
                    log::info(format_args!("etcd {} has room again", member.cluster));
                }
            } else {
                // The API server's own compaction begins with a write, so it has stopped.
                client.compact(&status.header.revision)?;
            }
        }
        Ok(LocalMember { member, client, status, state })
    }

    fn task(
        &self,
        LocalMember { member, status, state, .. }: &LocalMember<'_>,
    ) -> Result<Option<Task>> {
        let space = self.host.space(member)?;
        let last = self.defragmented.get(&*member.cluster);
        Ok(tasks::next(&Usage {
            state,
            fitting: quota::given(member).is_none().then(|| quota::fitting(space.total)),
            free: space.free,
            is_cooling_down: last.is_some_and(|(round, _)| self.round < round + COOLDOWN_ROUNDS),
            has_changed: last.is_none_or(|(_, revision)| *revision != status.header.revision),
        }))
    }

    /// This also finds a defragmentation that outlived the nodeup that ordered it.
    fn check_peers(&self, local: &LocalMember<'_>) -> Result<()> {
        let cluster = &local.member.cluster;
        for peer in local.client.members()? {
            ensure!(peer.has_started() && !peer.is_learner, "a member is joining etcd {cluster}");
            let silent = || format!("member {} of etcd {cluster} does not answer", peer.name);
            self.peer(&peer)?.check_reads().with_context(silent)?;
        }
        Ok(())
    }

    fn peer(&self, peer: &Member) -> Result<Client> {
        let url = peer.client_urls.first().context("a member has not started")?;
        Client::at(self.plane, url.clone(), client::TIMEOUT)
    }

    fn work(&mut self, local: &LocalMember<'a>, task: Task) -> Result<()> {
        let LocalMember { member, client, status, state } = local;
        let cluster = &member.cluster;
        match task {
            Task::RaiseQuota(quota) => {
                log::info(format_args!("restarting etcd {cluster} with {} MiB", quota >> 20));
                self.host.restart(member, quota)
            }
            Task::Defragment => {
                let (size, in_use) = (state.size >> 20, state.in_use >> 20);
                log::info(format_args!(
                    "defragmenting etcd {cluster}: {in_use} of {size} MiB in use"
                ));
                self.defragmented.insert(cluster, (self.round, status.header.revision.clone()));
                client.defragment().context("the defragmentation has not ended well, or not yet")
            }
        }
    }
}
