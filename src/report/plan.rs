//! A plan as data. `-o json` prints it, `--save-plan` writes it, and `--plan` holds a fresh plan
//! against it. It says what a plan does, but holds nothing to do it with, and so no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bootstrap::sha256;
use crate::cluster::{Phase, Scope, Update};
use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::plan::{self, Action, Effect};
use crate::resources::Observed;
use crate::spec::{Role, yaml};
use crate::store::Stored;
use crate::text::one_line;

const KIND: &str = "Plan";
const FORMAT: u32 = 1;
/// How many differences a refusal lists.
const MOST_DIFFERENCES: usize = 12;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    kind: String,
    format: u32,
    kopstack_version: String,
    pub cluster: String,
    /// Absent for a cluster that is not stored yet.
    pub cluster_id: Option<String>,
    project_id: String,
    region: String,
    revision: u64,
    applied_revision: Option<u64>,
    scope: Limits,
    has_changes: bool,
    summary: BTreeMap<String, usize>,
    changes: Vec<Change>,
    warnings: Vec<String>,
    resources: Vec<Resource>,
    digests: Digests,
}

/// The flags that shaped the plan.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    phase: Phase,
    instance_groups: Vec<String>,
    instance_group_roles: Vec<Role>,
    cloudonly: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Change {
    action: String,
    kind: String,
    name: String,
    pending: bool,
    reason: String,
    fields: Vec<Field>,
    disruptions: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Field {
    field: String,
    effect: String,
    removed: Vec<String>,
    added: Vec<String>,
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
}

impl From<&Observed> for Resource {
    fn from(Observed { key, id, address, .. }: &Observed) -> Self {
        Self { kind: key.kind.into(), name: key.name.clone(), id: id.clone(), address: *address }
    }
}

impl From<&plan::Change> for Change {
    fn from(change: &plan::Change) -> Self {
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

impl From<&plan::FieldChange> for Field {
    fn from(change: &plan::FieldChange) -> Self {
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
    pub fn new(cloud: &Cloud, stored: &Stored, scope: &Scope, update: &Update) -> Self {
        let plan = &update.plan;
        let counts = Action::ALL.map(|action| (action.word(), plan.count(action)));
        let counts = counts.into_iter().chain([("unchanged", plan.unchanged)]);
        Self {
            kind: KIND.into(),
            format: FORMAT,
            kopstack_version: env!("CARGO_PKG_VERSION").into(),
            cluster: stored.manifests.name().into(),
            cluster_id: Some(stored.id.clone()),
            project_id: cloud.project_id().into(),
            region: cloud.region().into(),
            revision: update.revision,
            applied_revision: update.applied_revision(),
            scope: Limits {
                phase: scope.phase,
                instance_groups: scope.groups.clone(),
                instance_group_roles: scope.roles.clone(),
                cloudonly: scope.cloud_only,
            },
            has_changes: update.has_work(),
            summary: counts.map(|(word, count)| (word.into(), count)).collect(),
            changes: plan.changes.iter().map(Change::from).collect(),
            warnings: update.warnings.clone(),
            resources: update.observed.iter().map(Resource::from).collect(),
            digests: Digests {
                spec: sha256(json!(stored.manifests).to_string().as_bytes()),
                choices: update.choices(),
            },
        }
    }

    pub fn scope(&self) -> Scope {
        let Limits { phase, instance_groups, instance_group_roles, cloudonly } = self.scope.clone();
        let (groups, roles) = (instance_groups, instance_group_roles);
        Scope { phase, groups, roles, cloud_only: cloudonly, ..Scope::default() }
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
        let text = yaml::decode(bytes)?;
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

    /// Fails unless `now` starts from the same spec and the same resources, and does the same.
    pub fn require_same(&self, now: &Self) -> Result<()> {
        let mut differences = self.differences(now);
        if differences.is_empty() {
            return Ok(());
        }
        if differences.len() > MOST_DIFFERENCES {
            let more = differences.drain(MOST_DIFFERENCES - 1..).count();
            differences.push(format!("and {more} more"));
        }
        let lines = differences.iter().map(|line| one_line(line));
        Err(lines
            .fold(Error::new("the saved plan no longer holds"), Error::detail)
            .detail("nothing was changed")
            .hint("save a new plan and review it; that also finishes an apply that was stopped"))
    }

    /// A cause that would explain all further differences is given alone.
    fn differences(&self, now: &Self) -> Vec<String> {
        let place = |it: &Self| format!("project {}, region {}", it.project_id, it.region);
        let cause = if self.kopstack_version != now.kopstack_version {
            format!("kopstack {} made it; this is {}", self.kopstack_version, now.kopstack_version)
        } else if place(self) != place(now) {
            format!("it is for {}, not {}", place(self), place(now))
        } else if self.cluster_id.is_some() && self.cluster_id != now.cluster_id {
            format!("it is for another cluster named {}", self.cluster)
        } else if self.digests.spec != now.digests.spec && self.revision > now.revision {
            "it is for manifests that are not stored yet:  kopstack replace --force -f FILE".into()
        } else if self.digests.spec != now.digests.spec {
            format!("the spec has moved: revision {} is not what was planned", now.revision)
        } else {
            return self.differences_in_cloud(now);
        };
        vec![cause]
    }

    fn differences_in_cloud(&self, now: &Self) -> Vec<String> {
        let resource = |it: &Resource| format!("{} {} ({})", it.kind, it.name, it.id);
        let change = |it: &Change| format!("{} {} {}", it.action, it.kind, it.name);
        let mut lines = Vec::new();
        for (what, fate) in compare(&self.resources, &now.resources, resource) {
            let fate = fate.choose(["is gone", "has appeared", "has another address"]);
            lines.push(format!("the cloud has moved: {what} {fate}"));
        }
        for (what, fate) in compare(&self.changes, &now.changes, change) {
            let fate = fate.choose(["no longer needed", "not in it", "not as it was reviewed"]);
            lines.push(format!("{fate}: {what}"));
        }
        if lines.is_empty() && self.digests.choices != now.digests.choices {
            lines.push(
                "an image, a default flavor, the channel or a stored secret is not what it was"
                    .into(),
            );
        }
        lines
    }
}

#[derive(Clone, Copy)]
enum Fate {
    Gone,
    New,
    Changed,
}

impl Fate {
    fn choose(self, words: [&str; 3]) -> &str {
        words[self as usize]
    }
}

/// What became of each item that is not the same in both lists, by its title.
fn compare<T: Ord>(then: &[T], now: &[T], title: impl Fn(&T) -> String) -> BTreeMap<String, Fate> {
    let (then, now) = (BTreeSet::from_iter(then), BTreeSet::from_iter(now));
    let mut fates: BTreeMap<_, _> =
        then.difference(&now).map(|item| (title(item), Fate::Gone)).collect();
    for item in now.difference(&then) {
        fates.entry(title(item)).and_modify(|fate| *fate = Fate::Changed).or_insert(Fate::New);
    }
    fates
}
