//! Brings one member into its etcd cluster: from its own data, as a founder, or as a learner.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use nodeup_bundle::{ControlPlane, EtcdMember, decode, encode};

use super::client::{self, Client, Member};
use super::decision::{self, Candidate, Step};
use crate::render::InitialCluster;
use crate::{endpoints, files, log};

/// Founders boot together, so no peer answers them. This short wait overlaps the kubelet's start.
const FOUNDER_TIMEOUT: Duration = Duration::from_secs(2);
/// Enough for a learner to pull its image and catch up.
const USUAL_WAIT: Duration = Duration::from_mins(2);

pub struct Membership<'a> {
    pub plane: &'a ControlPlane,
    pub member: &'a EtcdMember,
    /// Where the member's volume is mounted.
    pub volume: PathBuf,
    /// Starts etcd, unless it runs with these settings already.
    pub run: &'a dyn Fn(&InitialCluster) -> Result<()>,
    /// Fills the data directory from the backup, if the founders have one.
    pub seed: &'a dyn Fn(&InitialCluster) -> Result<()>,
}

impl Membership<'_> {
    /// Returns once etcd has been started as a voter, however long that takes.
    pub fn establish(&self) {
        let job = format!("start etcd {}", self.member.cluster);
        let mut progress = log::RetryLog::new(job).expecting(USUAL_WAIT);
        loop {
            match progress.report(self.advance()) {
                Some(true) => return,
                Some(false) => {}
                None => thread::sleep(Duration::from_secs(1)),
            }
        }
    }

    /// Takes one step, and says whether it was the last.
    pub(super) fn advance(&self) -> Result<bool> {
        let EtcdMember { cluster, name, may_found, .. } = self.member;
        let (start, has_data) = (saved_start(&self.volume)?, self.has_data()?);
        let planned = InitialCluster::founding(self.member);
        match &start {
            Some(start) => {
                (self.run)(start)?;
                if !start.is_joining {
                    return Ok(true);
                }
            }
            None if has_data => {
                return self.save_start(&InitialCluster { founds: false, ..planned });
            }
            None => {}
        }
        let peer_url = planned.members.get(name).context("it is not among its own peers")?;
        let own =
            Candidate { name, peer_url, may_found: *may_found, has_data, start: start.as_ref() };
        let is_founder = *may_found && start.is_none();
        let live = self.find_quorum(if is_founder { FOUNDER_TIMEOUT } else { client::TIMEOUT });
        let peer = || live.as_ref().map(|(peer, _)| peer).context("there is no quorum");
        match decision::next(&own, live.as_ref().map(|(_, members)| &members[..])) {
            Step::Found => {
                (self.seed)(&planned)?;
                log::info(format_args!("founding etcd {cluster}"));
                return self.save_start(&planned);
            }
            Step::Remove(id) => {
                peer()?.remove(&id)?;
                log::info(format_args!("removed the earlier member {name} from etcd {cluster}"));
            }
            Step::AddLearner => {
                let members = peer()?.add_learner(peer_url)?;
                log::info(format_args!("joining etcd {cluster} as a learner"));
                return self.save_start(&own.joining(&members));
            }
            Step::Start(start) => return self.save_start(&start),
            Step::Promote(id) => {
                peer()?.promote(&id)?;
                log::info(format_args!("{name} now votes in etcd {cluster}"));
            }
            Step::Wait(why) => bail!(why),
        }
        Ok(false)
    }

    /// Asks all other members at once.
    fn find_quorum(&self, timeout: Duration) -> Option<(Client, Vec<Member>)> {
        let (plane, member) = (self.plane, self.member);
        let ask = move |address| {
            let peer =
                Client::at(plane, endpoints::url(address, member.client_port), timeout).ok()?;
            peer.members().ok().map(|members| (peer, members))
        };
        let others = member.peers.iter().filter(|(name, _)| **name != member.name);
        thread::scope(|scope| {
            let asked =
                Vec::from_iter(others.map(|(_, address)| scope.spawn(move || ask(*address))));
            asked.into_iter().find_map(|thread| thread.join().ok()?)
        })
    }

    /// etcd itself judges this by its write-ahead log.
    fn has_data(&self) -> Result<bool> {
        Ok(fs::exists(self.volume.join("data/member/wal"))?)
    }

    fn save_start(&self, start: &InitialCluster) -> Result<bool> {
        files::write(start_file(&self.volume), encode(start)?.as_bytes(), 0o600).map(|()| false)
    }
}

/// It is on the volume, so that a server's replacement can finish the join.
fn start_file(volume: &Path) -> PathBuf {
    volume.join("start.json")
}

pub fn saved_start(volume: &Path) -> Result<Option<InitialCluster>> {
    let start = files::read(start_file(volume))?.map(|bytes| decode(&bytes)).transpose();
    start.with_context(|| format!("cannot read {}", start_file(volume).display()))
}
