//! The ids that a cluster's resources were last seen with. They only say what to ask for when a
//! listing lacks it. What is the cluster's own is still decided by the marks.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::{Observed, Plan, Removal};
use crate::resources::KINDS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// By kind.
    pub ids: BTreeMap<String, BTreeSet<String>>,
    /// Whether it names all that was made. A run that was cut short may have made more.
    pub is_complete: bool,
}

impl Inventory {
    pub fn of(observed: &[Observed], is_complete: bool) -> Self {
        let mut inventory = Self { is_complete, ..Self::default() };
        observed.iter().for_each(|item| inventory.add(item.key.kind, &item.id));
        inventory
    }

    /// Leaves out what is no resource of its own, and what each operator has a copy of.
    pub fn add(&mut self, kind: &str, id: &str) {
        if KINDS.iter().any(|it| it.name == kind && it.removal != Removal::Implied && !it.on_demand)
        {
            self.ids.entry(kind.into()).or_default().insert(id.into());
        }
    }

    /// Without what the plan deletes.
    pub fn after(mut self, plan: &Plan) -> Self {
        for Observed { key, id, .. } in plan.deleted() {
            self.ids.get_mut(key.kind).map(|ids| ids.remove(id));
        }
        self.ids.retain(|_, ids| !ids.is_empty());
        self
    }
}
