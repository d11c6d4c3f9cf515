//! Keeps this server's members within their quotas: defragments them, gives them the room of a
//! volume that has grown, and turns the alarm off once there is room again.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::{ControlPlane, EtcdMember, EtcdState, MAIN_ETCD};

use super::chores::{self, Chore, Facts, Move, Turn};
use super::client::{self, Client, Member, Status};
use super::{Condition, quota};
use crate::volume::Space;
use crate::{endpoints, log};

/// Between two defragmentations of one member, in rounds.
const REST: u64 = 30;

/// The server that the members run on.
pub trait Host {
    fn space(&self, member: &EtcdMember) -> Result<Space>;
    /// The one that the member runs with.
    fn quota(&self, member: &EtcdMember) -> Result<u64>;
    fn restart(&self, member: &EtcdMember, quota: u64) -> Result<()>;
    /// Whether any control plane is about to be replaced.
    fn expects_a_roll(&self) -> bool;
}

pub struct Upkeep<'a> {
    plane: &'a ControlPlane,
    host: &'a dyn Host,
    condition: &'a Condition,
    round: u64,
    turn: Turn,
    /// The round and the revision of the last defragmentation, by etcd cluster.
    defragmented: BTreeMap<&'a str, (u64, String)>,
}

/// One of this server's members, as it is in this round.
struct Own<'a> {
    member: &'a EtcdMember,
    client: Client,
    status: Status,
    state: EtcdState,
}

impl<'a> Upkeep<'a> {
    pub const ROUND_SECONDS: u64 = 10;

    pub fn new(plane: &'a ControlPlane, host: &'a dyn Host, condition: &'a Condition) -> Self {
        let (turn, defragmented) = Default::default();
        Self { plane, host, condition, round: 0, turn, defragmented }
    }

    pub fn run(&mut self) -> Result<()> {
        self.round += 1;
        // Any round that ends early makes the wait for a turn start anew.
        let mut turn = std::mem::take(&mut self.turn);
        let look = |it| self.look(it).with_context(|| format!("etcd {}", it.cluster));
        let members = Vec::from_iter(self.plane.etcd.iter().map(look));
        let members = members.into_iter().collect::<Result<Vec<_>>>()?;
        let mut work = Vec::new();
        for own in &members {
            work.extend(self.chore(own)?.map(|chore| (own, chore)));
        }
        let is_urgent = work.iter().any(|(own, _)| own.state.is_near_quota());
        if work.is_empty() || (!is_urgent && self.host.expects_a_roll()) {
            return Ok(());
        }
        members.iter().try_for_each(|own| self.check_peers(own))?;

        let main = members.iter().find(|own| own.member.cluster == MAIN_ETCD);
        let main = &main.context("there is no etcd cluster main")?.client;
        // Asked anew, since the checks may have taken a while.
        let status = main.status()?;
        match turn.next(&status.term, status.leads()) {
            Move::Wait => self.turn = turn,
            Move::TakeLead => {
                let leader = main.members()?.into_iter().find(|it| it.id == status.leader);
                let leader = self.peer(&leader.context("etcd main has no leader")?)?;
                leader.pass_leadership(&status.header.member_id)?;
            }
            Move::Work => {
                // A leader that pauses would hold up all writes.
                members.iter().try_for_each(|own| own.client.give_up_leadership())?;
                // Restarts go together. A defragmentation can take long, so it has a turn to itself.
                work.sort_by_key(|(_, chore)| *chore == Chore::Defragment);
                let restarts = work.iter().filter(|(_, it)| *it != Chore::Defragment).count();
                for (own, chore) in work.into_iter().take(restarts.max(1)) {
                    self.work(own, chore)?;
                }
            }
        }
        Ok(())
    }

    /// Also does what takes no member out of service.
    fn look(&self, member: &'a EtcdMember) -> Result<Own<'a>> {
        let address = member.peers.get(&member.name).context("it is not among its own peers")?;
        let url = endpoints::url(*address, member.client_port);
        let client = Client::at(self.plane, url, client::PATIENCE)?;
        let (status, alarms) = (client.status()?, client.alarms()?);
        let state = EtcdState {
            alarms: alarms.iter().map(|alarm| alarm.kind.clone()).collect(),
            size: status.size,
            in_use: status.in_use,
            quota: self.host.quota(member)?,
        };
        self.condition.note_member(&member.cluster, state.clone());
        if state.alarms.iter().eq([EtcdState::NO_SPACE]) {
            if chores::has_room(&state) {
                // Each member answers for its own alarm. That of a removed member would stay for good.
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
        Ok(Own { member, client, status, state })
    }

    fn chore(&self, Own { member, status, state, .. }: &Own<'_>) -> Result<Option<Chore>> {
        let space = self.host.space(member)?;
        let last = self.defragmented.get(&*member.cluster);
        Ok(chores::next(&Facts {
            state,
            fitting: quota::given(member).is_none().then(|| quota::fitting(space.total)),
            free: space.free,
            is_resting: last.is_some_and(|(round, _)| self.round < round + REST),
            has_changed: last.is_none_or(|(_, revision)| *revision != status.header.revision),
        }))
    }

    /// This also finds a defragmentation that outlived the nodeup that ordered it.
    fn check_peers(&self, own: &Own<'_>) -> Result<()> {
        let cluster = &own.member.cluster;
        for peer in own.client.members()? {
            ensure!(peer.has_started() && !peer.is_learner, "a member is joining etcd {cluster}");
            let unwell = || format!("member {} of etcd {cluster} does not answer", peer.name);
            self.peer(&peer)?.check_reads().with_context(unwell)?;
        }
        Ok(())
    }

    fn peer(&self, peer: &Member) -> Result<Client> {
        let url = peer.client_urls.first().context("a member has not started")?;
        Client::at(self.plane, url.clone(), client::PATIENCE)
    }

    fn work(&mut self, own: &Own<'a>, chore: Chore) -> Result<()> {
        let Own { member, client, status, state } = own;
        let cluster = &member.cluster;
        match chore {
            Chore::Raise(quota) => {
                log::info(format_args!("restarting etcd {cluster} with {} MiB", quota >> 20));
                self.host.restart(member, quota)
            }
            Chore::Defragment => {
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
