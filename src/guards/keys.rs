//! Keeps the stages of a key's rotation in order, by what the running servers hold, and what the
//! cluster would give a worker that it makes.

use crate::engine::Observed;
use crate::error::{Error, Result};
use crate::pki::{KeypairId, TrustState};
use crate::resources::{Server, Settings};
use crate::text::abridged;

const NAMED_SERVERS: usize = 5;

/// The servers that a change to one keyset must not cut off.
pub struct KeyGuard<'a> {
    pub cluster: &'a str,
    pub keyset: &'a str,
    pub observed: &'a [Observed],
}

impl KeyGuard<'_> {
    pub fn check_promotion(&self, id: KeypairId) -> Result<()> {
        let doubts = |held: &TrustState| !held.trusts.is_empty() && !held.trusts.contains(&id);
        self.refuse(&format!("keypair {id} is not yet trusted by"), doubts)
    }

    pub fn check_distrust(&self, id: KeypairId) -> Result<()> {
        self.refuse(&format!("keypair {id} is still used by"), |it| it.uses.contains(&id))
    }

    fn refuse(&self, what: &str, objects: impl Fn(&TrustState) -> bool) -> Result<()> {
        let mut servers =
            Vec::from_iter(self.observed.iter().filter_map(Observed::details::<Server>));
        servers.retain(|it| it.trust_state(self.keyset).is_some_and(|held| objects(&held)));
        let mut names: Vec<String> = servers.iter().map(|it| it.server.name.clone()).collect();
        names.sort();
        let settings = self.observed.iter().filter_map(Observed::details::<Settings>);
        let templates = settings.flat_map(|it| it.trust_states(self.keyset));
        let templates = templates.filter(|(_, held)| objects(held));
        names.extend(templates.map(|(group, _)| format!("the next server of group {group}")));
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{what} {}", abridged(names, NAMED_SERVERS).join(", ")))
            .hint(format!("replace them first:  kopstack reconcile cluster {} --yes", self.cluster))
            .hint("--force goes on, at the price of an outage until all are replaced"))
    }
}
