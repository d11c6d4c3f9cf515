//! A plan as data. `-o json` prints it, `--save-plan` writes it, and `--plan` holds a fresh plan
//! against it. It says what a plan does, but holds nothing to do it with, and so no secret.

mod comparison;
mod markdown;
mod scaling;
mod settings;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::crypto::sha256;
use crate::decide::{Decision, Filter, Outline};
use crate::engine::{self, Action, Effect, Observed, Resource as _};
use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::resources::{Flux, Settings};
use crate::store::Stored;

pub use settings::SettingsReport;
pub use text::Rendered;

const KIND: &str = "Plan";
const FORMAT: u32 = 1;

/// The command that a plan is for. A plan that names none is an update's.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    #[default]
    Update,
    Reconcile,
}

impl Verb {
    pub fn command(self) -> &'static str {
        match self {
            Self::Update => "kopstack update cluster",
            Self::Reconcile => "kopstack reconcile cluster",
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    kind: String,
    format: u32,
    kopstack_version: String,
    /// The first release wrote none.
    verb: Option<Verb>,
    pub cluster: String,
    /// Absent for a cluster that is not stored yet.
    pub cluster_id: Option<String>,
    project_id: String,
    region: String,
    revision: u64,
    applied_revision: Option<u64>,
    /// The flags that shaped the plan.
    scope: Filter,
    has_changes: bool,
    summary: BTreeMap<String, usize>,
    changes: Vec<Change>,
    /// They follow from the manifests, so a saved plan is not held to them.
    #[serde(flatten, skip_deserializing)]
    settings: SettingsReport,
    /// They follow from the changes, so a saved plan is not held to them.
    #[serde(skip_deserializing)]
    tasks: Vec<Task>,
    pub warnings: Vec<String>,
    /// On the slots that are left to the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    resources: Vec<Resource>,
    /// The groups that the autoscaler sizes. They follow from the manifests.
    #[serde(skip)]
    autoscaled: BTreeSet<String>,
    digests: Digests,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Change {
    action: String,
    kind: String,
    name: String,
    pending: bool,
    reason: String,
    fields: Vec<Field>,
    disruptions: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Field {
    field: String,
    effect: String,
    removed: Vec<String>,
    added: Vec<String>,
}

#[derive(Serialize)]
struct Task {
    step: &'static str,
    kind: &'static str,
    name: String,
    after: BTreeSet<usize>,
}

/// Something of the cluster's that exists.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resource {
    kind: String,
    name: String,
    id: String,
    address: Option<IpAddr>,
}

#[derive(Serialize, Deserialize)]
struct Digests {
    spec: String,
    choices: String,
    #[serde(skip)]
    first_release: String,
}

impl From<&Observed> for Resource {
    fn from(Observed { key, id, address, .. }: &Observed) -> Self {
        Self { kind: key.kind.into(), name: key.name.clone(), id: id.clone(), address: *address }
    }
}

impl From<&engine::Change> for Change {
    fn from(change: &engine::Change) -> Self {
        Self {
            action: change.action.word().into(),
            kind: change.key.kind.into(),
            name: change.key.name.clone(),
            pending: change.action.is_pending(),
            reason: change.reason.clone(),
            fields: change.fields.iter().map(Field::from).collect(),
            disruptions: change.disruptions.clone(),
        }
    }
}

impl From<&engine::Task> for Task {
    fn from(engine::Task { key, step, after, .. }: &engine::Task) -> Self {
        let after = after.iter().copied().collect();
        Self { step: step.verb(), kind: key.kind, name: key.name.clone(), after }
    }
}

impl From<&engine::FieldChange> for Field {
    fn from(change: &engine::FieldChange) -> Self {
        let effect = match change.effect {
            Effect::InPlace => "in-place",
            Effect::Wait => "wait",
            Effect::Replace => "replace",
            Effect::Outdated => "outdated",
            Effect::Refuse(_) => "refuse",
        };
        let values = |all: &[String]| all.iter().filter(|it| !it.is_empty()).cloned().collect();
        Self {
            field: change.field.clone(),
            effect: effect.into(),
            removed: values(&change.removed),
            added: values(&change.added),
        }
    }
}

impl PlanReport {
    pub fn new(cloud: &Cloud, stored: &Stored, filter: &Filter, decision: &Decision) -> Self {
        let (plan, choices) = (&decision.plan, decision.target.as_ref().map(|it| &it.choices));
        let counts = Action::ALL.map(|action| (action.word(), plan.count(action)));
        let counts = counts.into_iter().chain([("unchanged", plan.unchanged)]);
        Self {
            kind: KIND.into(),
            format: FORMAT,
            kopstack_version: env!("CARGO_PKG_VERSION").into(),
            verb: Some(Verb::Update),
            cluster: stored.manifests.name().into(),
            cluster_id: Some(stored.id.clone()),
            project_id: cloud.project_id().into(),
            region: cloud.region().into(),
            revision: stored.revision,
            applied_revision: decision.applied.revision(),
            scope: filter.clone(),
            has_changes: decision.has_work(),
            summary: counts.map(|(word, count)| (word.into(), count)).collect(),
            changes: plan.changes.iter().map(Change::from).collect(),
            settings: (&decision.spec_changes).into(),
            tasks: plan.tasks.iter().map(Task::from).collect(),
            warnings: decision.warnings.clone(),
            notes: decision.in_flux.iter().map(Flux::note).collect(),
            autoscaled: decision.target.iter().flat_map(|it| it.autoscaled.clone()).collect(),
            resources: decision.observed.iter().map(Resource::from).collect(),
            digests: Digests {
                spec: sha256(json!(stored.manifests).to_string().as_bytes()),
                choices: choices.map(|it| it.digest.clone()).unwrap_or_default(),
                first_release: choices.map(|it| it.first_release.clone()).unwrap_or_default(),
            },
        }
    }

    /// Makes an update's plan into that of `reconcile`.
    pub fn add_roll(&mut self, outline: &Outline) {
        self.verb = Some(Verb::Reconcile);
        self.has_changes |= outline.has_work();
        for action in Action::ALL {
            *self.summary.entry(action.word().into()).or_default() += outline.plan.count(action);
        }
        self.changes.extend(outline.plan.changes.iter().map(Change::from));
        self.tasks = outline.plan.tasks.iter().map(Task::from).collect();
    }

    pub fn filter(&self) -> Filter {
        Filter { shown_addons: self.shown_addons(), ..self.scope.clone() }
    }

    pub fn verb(&self) -> Verb {
        self.verb.unwrap_or_default()
    }

    /// This kopstack gives add-ons other settings than the first release, whose plans cannot show
    /// that. Only a new credential must reach them all.
    fn shown_addons(&self) -> Option<Vec<String>> {
        let settings = self.changes.iter().filter(|it| it.kind == Settings::KIND);
        let fields = settings.flat_map(|it| &it.fields);
        let is_held = self.verb.is_none() && fields.clone().all(|it| it.field != "credentials");
        let lines = fields
            .filter(|it| it.field == "addons")
            .flat_map(|it| it.removed.iter().chain(&it.added));
        is_held.then(|| lines.cloned().collect())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // serde's own words would quote the content, and a file given by mistake may be a key.
        let not_a_plan = |how: String| {
            Error::new(how).hint("write one with:  kopstack update cluster --save-plan FILE")
        };
        let damaged = |error: serde_json::Error| {
            let (line, column) = (error.line(), error.column());
            not_a_plan(format!("it is damaged, or no plan, at line {line}, column {column}"))
        };
        let text = crate::text::decode(bytes)?;
        let header: Value = serde_json::from_str(&text).map_err(damaged)?;
        if header["kind"] != KIND {
            return Err(not_a_plan("it is not a plan".into()));
        }
        match header["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            Some(newer) => {
                Err(Error::new(format!("its format is {newer}; this kopstack reads {FORMAT}"))
                    .hint("upgrade kopstack"))
            }
            None => serde_json::from_str(&text).map_err(damaged),
        }
    }
}
