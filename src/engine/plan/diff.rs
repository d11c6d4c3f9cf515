//! How a resource reports the fields in which it differs from the spec.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use crate::engine::{Desired, Known, Observed, Ref, Resource};

/// What it takes to bring a field in line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    InPlace,
    /// The cloud is still working on it; it only takes patience.
    Wait,
    Replace,
    /// A replacement that is left to a rolling update.
    Outdated,
    /// Not done at all, for this reason.
    Refuse(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldChange {
    pub field: String,
    pub effect: Effect,
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// A set shows its members one per line; a single value shows `old -> new`.
    pub is_set: bool,
}

/// The fields that differ when an update is about to run.
pub struct Differences(Vec<FieldChange>);

impl Differences {
    /// Compares anew: ids that were unknown to the plan are known by now.
    pub fn between(desired: &dyn Desired, found: &Observed, known: &Known) -> Self {
        let names = HashMap::new();
        let mut diff = Diff::new(known, &names);
        desired.compare(found, &mut diff);
        diff.fields.retain(|change| change.effect != Effect::Outdated);
        Self(diff.fields)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn need_replacement(&self) -> bool {
        self.0.iter().any(|change| change.effect == Effect::Replace)
    }

    pub fn besides(&self, field: &str) -> bool {
        self.0.iter().any(|change| change.field != field)
    }

    /// Whether this field differs, or one below it: `listener` covers `listener.enabled`.
    pub fn at(&self, field: &str) -> bool {
        let mut rests = self.0.iter().filter_map(|change| change.field.strip_prefix(field));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

pub struct Diff<'a> {
    pub known: &'a Known,
    /// Our own resources' names by cloud id.
    pub(super) names: &'a HashMap<&'a str, &'a str>,
    pub(super) fields: Vec<FieldChange>,
    pub(super) released: Vec<String>,
    pub(super) disruptions: Vec<String>,
    pub(super) cause: Option<&'static str>,
}

impl<'a> Diff<'a> {
    pub(super) fn new(known: &'a Known, names: &'a HashMap<&'a str, &'a str>) -> Self {
        let (fields, released, disruptions, cause) = Default::default();
        Self { known, names, fields, released, disruptions, cause }
    }

    /// Returns whether the two differ, as do the other comparisons.
    pub fn value<T: Display + PartialEq>(
        &mut self,
        effect: Effect,
        field: &str,
        found: T,
        wanted: T,
    ) -> bool {
        let differs = found != wanted;
        if differs {
            self.report(effect, field, &found.to_string(), &wanted.to_string());
        }
        differs
    }

    /// Order and repetition do not count.
    pub fn set(
        &mut self,
        effect: Effect,
        field: &str,
        found: impl IntoIterator<Item = impl Display>,
        wanted: impl IntoIterator<Item = impl Display>,
    ) -> bool {
        let found: BTreeSet<String> = found.into_iter().map(|item| item.to_string()).collect();
        let wanted: BTreeSet<String> = wanted.into_iter().map(|item| item.to_string()).collect();
        let differs = found != wanted;
        if differs {
            let removed = found.difference(&wanted).cloned().collect();
            let added = wanted.difference(&found).cloned().collect();
            let field = field.into();
            self.fields.push(FieldChange { field, effect, removed, added, is_set: true });
        }
        differs
    }

    /// Compares the id that the cloud holds with a reference.
    pub fn link<R: Resource>(
        &mut self,
        effect: Effect,
        field: &str,
        found: Option<&str>,
        wanted: &Ref<R>,
    ) -> bool {
        let differs = found.is_none() || found != self.known.id(wanted);
        if differs {
            let found = found.map(|id| self.name_of(id)).unwrap_or_default();
            self.report(effect, field, &found, &self.label(wanted));
        }
        differs
    }

    /// Compares a set of ids that an update can change. Those it lets go of may then be deleted.
    pub fn links<R: Resource>(&mut self, field: &str, found: &[String], wanted: &[Ref<R>]) {
        let is_wanted = |id: &&String| wanted.iter().any(|it| self.known.id(it) == Some(id));
        let released: Vec<String> = found.iter().filter(|id| !is_wanted(id)).cloned().collect();
        self.lets_go_of(released);
        let found: Vec<String> = found.iter().map(|id| self.name_of(id)).collect();
        let wanted: Vec<String> = wanted.iter().map(|target| self.label(target)).collect();
        self.set(Effect::InPlace, field, found, wanted);
    }

    /// These may be deleted, though the resource uses them now.
    pub fn lets_go_of(&mut self, ids: impl IntoIterator<Item = String>) {
        self.released.extend(ids);
    }

    /// Records a difference that the caller found in its own way.
    pub fn report(&mut self, effect: Effect, field: &str, found: &str, wanted: &str) {
        let (field, removed, added) = (field.into(), vec![found.into()], vec![wanted.into()]);
        self.fields.push(FieldChange { field, effect, removed, added, is_set: false });
    }

    /// Why it differs if the spec is not the cause, where that is no change by hand either.
    pub fn explain(&mut self, cause: &'static str) {
        self.cause = Some(cause);
    }

    pub fn disrupts(&mut self, what_happens: impl Into<String>) {
        self.disruptions.push(what_happens.into());
    }

    pub fn name_of(&self, id: &str) -> String {
        self.names.get(id).copied().unwrap_or(id).to_owned()
    }

    /// Names a reference as `name_of` names its id, or says that it has none yet.
    pub fn label<R: Resource>(&self, target: &Ref<R>) -> String {
        match self.known.id(target) {
            Some(id) => self.name_of(id),
            None => format!("{} (new)", target.name()),
        }
    }
}
