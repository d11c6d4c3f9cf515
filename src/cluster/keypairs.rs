//! Keeps the stages of a key's rotation in order, by what the running servers hold.

use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::pki::{KeypairId, TrustState};
use crate::resources::{Observed, Server, Survey};
use crate::store::Stored;
use crate::text::abridged;

const NAMED_SERVERS: usize = 5;

/// The default is for a cluster without servers, and allows everything.
#[derive(Default)]
pub struct Holders {
    cluster: String,
    servers: Vec<Observed>,
}

impl Holders {
    pub async fn find(cloud: &Cloud, stored: &Stored) -> Result<Self> {
        let owner = super::owner(stored);
        let servers = Survey::new(cloud, &owner, None).kind::<Server>().await?;
        Ok(Self { cluster: owner.cluster, servers })
    }

    pub fn check_promotion(&self, keyset: &str, id: KeypairId) -> Result<()> {
        let doubts = |held: &TrustState| !held.trusts.is_empty() && !held.trusts.contains(&id);
        self.refuse(keyset, &format!("keypair {id} is not yet trusted by"), doubts)
    }

    pub fn check_distrust(&self, keyset: &str, id: KeypairId) -> Result<()> {
        self.refuse(keyset, &format!("keypair {id} is still used by"), |it| it.uses.contains(&id))
    }

    fn refuse(
        &self,
        keyset: &str,
        what: &str,
        objects: impl Fn(&TrustState) -> bool,
    ) -> Result<()> {
        let servers = self.servers.iter().filter_map(Observed::details::<Server>);
        let objectors =
            servers.filter(|it| it.trust_state(keyset).is_some_and(|held| objects(&held)));
        let mut names: Vec<String> = objectors.map(|it| it.server.name.clone()).collect();
        names.sort();
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{what} {}", abridged(names, NAMED_SERVERS).join(", ")))
            .hint(format!("replace them first:  kopstack reconcile cluster {} --yes", self.cluster))
            .hint("--force goes on, at the price of an outage until all are replaced"))
    }
}
