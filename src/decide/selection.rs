//! Which servers the user asks to have replaced.

use super::Journal;
use crate::error::{Error, Result};
use crate::guards::hibernation::require_awake;
use crate::model::{AppliedState, ApplyStatus};
use crate::resources::Instance;
use crate::spec::{Group, Manifests, Role, SlotId};

#[derive(Clone, Default)]
pub struct Selection {
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    /// Also the servers that are up to date.
    pub force: bool,
    /// Only this server.
    pub instance: Option<Chosen>,
    /// Overrides the groups' `maxSurge`.
    pub surge: Option<u32>,
}

/// The server that `delete instance` names. An earlier run may have deleted it already.
#[derive(Clone)]
pub struct Chosen {
    pub id: String,
    /// The name by which a repeated command finds this request.
    name: String,
    /// The revision that its successor is made from, if any is known to have been applied.
    pub revision: Option<u64>,
    /// Absent once the server has gone.
    slot: Option<SlotId>,
}

impl Chosen {
    /// `given` is the id of a server, or the name of a server, a node or a slot.
    pub fn find(
        cluster: &str,
        given: &str,
        instances: &[Instance],
        (journal, applied): (&Journal, &AppliedState),
    ) -> Result<Self> {
        require_awake(cluster, applied)?;
        let by_id = |id: &str| instances.iter().find(|it| it.id == id);
        let mut gone = journal.requested.iter().filter(|(id, _)| by_id(id).is_none());
        let begun = gone.find(|(id, name)| *id == given || *name == given).map(|(id, _)| id);
        let is_empty = !instances.iter().any(|it| it.answers_to(given));
        let emptied = journal.begun.iter().find(|(slot, _)| is_empty && slot.to_string() == given);

        let (id, name, own, slot) = match begun.or(emptied.map(|(_, id)| id)) {
            Some(id) => (id, given, journal.revision, None),
            None => {
                let it = the_one(cluster, given, instances)?;
                let name = if it.id == given { &*it.name } else { given };
                (&it.id, name, Some(it.revision), Some(it.slot.clone()))
            }
        };
        // A partial update has reached the slot for certain only if it made this very server.
        let own = own.filter(|it| *it > 0 && applied.status == ApplyStatus::Partial);
        let revision = applied.revisions().first().copied().max(own);
        Ok(Self { id: id.clone(), name: name.into(), revision, slot })
    }
}

pub(super) fn the_one<'a>(
    cluster: &str,
    given: &str,
    instances: &'a [Instance],
) -> Result<&'a Instance> {
    let named = Vec::from_iter(instances.iter().filter(|it| it.answers_to(given)));
    match (instances.iter().find(|it| it.id == given), &named[..]) {
        (Some(it), _) | (_, &[it]) => Ok(it),
        (_, []) => Err(Error::new(format!("cluster {cluster} has no server or node {given:?}"))
            .hint("`kopstack get instances` lists them")),
        (_, several) => {
            let error = Error::new(format!("{given:?} names {} servers", several.len()));
            let lines = several.iter().map(|it| format!("{} in slot {}", it.id, it.key.name));
            Err(lines.fold(error, Error::detail).hint("give the id of one"))
        }
    }
}

impl Selection {
    pub(super) fn includes(&self, group: &Group) -> bool {
        (self.groups.is_empty() || self.groups.contains(&group.name))
            && (self.roles.is_empty() || self.roles.contains(&group.role))
    }

    pub fn names(&self, instance: &Instance) -> bool {
        self.instance.as_ref().is_some_and(|chosen| chosen.id == instance.id)
    }

    /// Comes before the roll's first look, which would leave a healing slot to the cluster.
    pub fn note_slot(&self, journal: &mut Journal) {
        if let Some(Chosen { slot: slot @ Some(_), .. }) = &self.instance {
            journal.named.clone_from(slot);
        }
    }

    /// Notes the servers that go on request. An earlier request that was cut short is not doubled.
    pub fn note_requests(
        &self,
        manifests: &Manifests,
        instances: &[Instance],
        journal: &mut Journal,
    ) -> Result<()> {
        self.groups.iter().try_for_each(|name| manifests.group(name).map(drop))?;
        let groups = manifests.view()?.groups;
        let is_rolled = |group: &Group| group.rolling_update.drain_and_terminate != Some(false);
        let forced = groups.iter().filter(|it| self.force && self.includes(it) && is_rolled(it));
        let forced: Vec<&String> =
            forced.map(|it| &it.name).filter(|&it| journal.forced.insert(it.clone())).collect();
        let chosen = instances.iter().filter(|it| forced.contains(&&it.group));
        journal.requested.extend(chosen.map(|it| (it.id.clone(), it.name.clone())));
        if let Some(Chosen { id, name, revision, .. }) = &self.instance {
            journal.requested.insert(id.clone(), name.clone());
            journal.revision = *revision;
        }
        Ok(())
    }
}
