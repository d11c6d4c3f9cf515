//! The part of the settings by which the cluster sizes and repairs its workers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nodeup_bundle::Component;
use nodeup_bundle::workers::{CloudAccess, RepairPolicy, Template, WorkerGroup, Workers};

use super::server::{TemplateInputs, WorkerTemplate};
use super::{Address, required};
use crate::bootstrap::Agent;
use crate::engine::{Context, Diff, Effect, Key};
use crate::error::Result;
use crate::pki::Keys;
use crate::spec::GoDuration;
use crate::store::Object;

/// The fields of a plan that hold the cluster's own settings.
pub const POLICY_FIELDS: [&str; 2] = ["autoRepair", "clusterAutoscaler"];

/// By group.
pub type Templates = BTreeMap<String, TemplateInputs>;

pub struct ManagedWorkers {
    pub autoscaler: Option<Component>,
    pub repair: Option<RepairPolicy>,
    pub api_addresses: Vec<Address>,
    pub groups: BTreeMap<String, ManagedGroup>,
    /// The only groups whose edits this run applies. The others stay as they are published.
    pub only: Option<BTreeSet<String>>,
}

pub struct ManagedGroup {
    pub min_size: u32,
    pub max_size: u32,
    pub labels: BTreeMap<String, String>,
    /// A group that can never have a server has none.
    pub template: Option<WorkerTemplate>,
}

/// The workers as the store has them.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    pub workers: Option<&'a Workers>,
    pub templates: &'a Templates,
}

fn size(group: &str, min: u32, max: u32) -> String {
    if min == max { format!("{group}: {min}") } else { format!("{group}: {min} to {max}") }
}

fn repair_text(policy: Option<RepairPolicy>) -> String {
    let Some(policy) = policy else { return "off".into() };
    let time = |seconds| GoDuration(Duration::from_secs(seconds));
    let (not_ready, join) = (time(policy.not_ready_seconds), time(policy.join_seconds));
    format!("after {not_ready} not Ready, or {join} without joining")
}

fn autoscaler_lines(autoscaler: Option<&Component>) -> Vec<String> {
    let Some(Component { image, flags, env, resources, annotations }) = autoscaler else {
        return Vec::new();
    };
    let flags = flags.iter().map(|(name, values)| format!("--{name}={}", values.join(",")));
    let env = env.iter().map(|it| crate::bootstrap::digest(&it.to_string()));
    let annotations = annotations.iter().map(|(key, value)| format!("{key}: {value}"));
    let pod = [image.clone(), format!("resources {resources}")].into_iter().chain(annotations);
    pod.chain(flags).chain(env).collect()
}

/// `wanted` is absent where the spec asks for neither autoscaling nor repair.
pub fn compare(wanted: Option<&ManagedWorkers>, live: Live<'_>, diff: &mut Diff<'_>) {
    let [repair, autoscaler] = POLICY_FIELDS;
    let had = repair_text(live.workers.and_then(|it| it.repair));
    diff.value(Effect::InPlace, repair, had, repair_text(wanted.and_then(|it| it.repair)));
    let had = autoscaler_lines(live.workers.and_then(|it| it.autoscaler.as_ref()));
    let lines = autoscaler_lines(wanted.and_then(|it| it.autoscaler.as_ref()));
    diff.set(Effect::InPlace, autoscaler, had, lines);
    if let Some(wanted) = wanted {
        wanted.compare_groups(live, diff);
    }
}

impl ManagedWorkers {
    fn covers(&self, group: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(group))
    }

    fn covered(&self) -> impl Iterator<Item = (&String, &ManagedGroup)> {
        self.groups.iter().filter(|(name, _)| self.covers(name))
    }

    pub fn needs(&self) -> Vec<Key> {
        let templates = self.covered().filter_map(|(_, group)| group.template.as_ref());
        let addresses = self.api_addresses.iter().filter_map(Address::key);
        templates.flat_map(WorkerTemplate::needs).chain(addresses).collect()
    }

    fn compare_groups(&self, live: Live<'_>, diff: &mut Diff<'_>) {
        let had = live.workers.iter().flat_map(|it| &it.groups).filter(|it| self.covers(it.0));
        let had = had.map(|(name, it)| size(name, it.min_size, it.max_size));
        let sizes = self.covered().map(|(name, it)| size(name, it.min_size, it.max_size));
        diff.set(Effect::InPlace, "workers", had, sizes);

        for (name, group) in self.covered() {
            let Some(found) = live.workers.and_then(|it| it.groups.get(name)) else { continue };
            let field = |part: &str| format!("template of {name}: {part}");
            let pairs = |labels: &BTreeMap<String, String>| {
                Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}")))
            };
            diff.set(Effect::InPlace, &field("labels"), pairs(&found.labels), pairs(&group.labels));
            let wanted = group.template.as_ref().and_then(|it| it.inputs(diff.known));
            let (had, wanted) = match (live.templates.get(name), &wanted) {
                (Some(had), Some(wanted)) => (had, wanted),
                // Only an operator who has the SSH key can publish the first one.
                (None, _) if !group.has_ssh_key() => continue,
                (had, wanted) => {
                    let (had, wanted) = (had.is_some(), wanted.is_some());
                    diff.value(Effect::InPlace, &field("can make servers"), had, wanted);
                    continue;
                }
            };
            for input in BTreeSet::from_iter(had.keys().chain(wanted.keys())) {
                let [had, wanted] =
                    [had, wanted].map(|it| it.get(input).map_or("", String::as_str));
                if had != wanted {
                    diff.explain("new workers are to get what an update would give them");
                    let [had, wanted] = [had, wanted].map(|text| {
                        Vec::from_iter(text.split(' ').map(|word| diff.name_of(word))).join(" ")
                    });
                    diff.report(Effect::InPlace, &field(input), &had, &wanted);
                }
            }
        }
    }

    /// Uploads the nodeup that the templates name, and returns what to publish.
    pub async fn render(
        &self,
        cloud: CloudAccess,
        live: Live<'_>,
        context: &Context<'_>,
    ) -> Result<(Workers, Templates)> {
        let (store, _) = context.state()?;
        let keys: Keys = required(store).await?;
        let mut groups = live.workers.map(|it| it.groups.clone()).unwrap_or_default();
        let mut templates = live.templates.clone();
        groups.retain(|name, _| !self.covers(name));
        templates.retain(|name, _| !self.covers(name));
        for (name, ManagedGroup { min_size, max_size, labels, template }) in self.covered() {
            let inputs = template.as_ref().and_then(|it| it.inputs(&context.known()));
            let earlier = live.workers.and_then(|it| it.groups.get(name)?.template.as_ref());
            let mut rendered = None;
            if let Some((template, inputs)) = template.as_ref().zip(inputs) {
                let is_same = live.templates.get(name) == Some(&inputs);
                let earlier = earlier.map(|it| (it, is_same));
                rendered = render(template, earlier, &keys, &cloud, context).await?;
                templates.extend(rendered.is_some().then(|| (name.clone(), inputs)));
            }
            let (min_size, max_size, labels) = (*min_size, *max_size, labels.clone());
            let group = WorkerGroup { min_size, max_size, labels, template: rendered };
            groups.insert(name.clone(), group);
        }
        let api_addresses = self.api_addresses.iter().map(|address| address.value(context));
        let workers = Workers {
            mark: context.owner.mark(""),
            cloud,
            lock_path: store.control_plane_path(Object::Lock)?,
            autoscaler: self.autoscaler.clone(),
            repair: self.repair,
            api_addresses: api_addresses.collect::<Result<_>>()?,
            groups,
        };
        Ok((workers, templates))
    }
}

impl ManagedGroup {
    fn has_ssh_key(&self) -> bool {
        self.template
            .as_ref()
            .is_some_and(|it| it.machine.login.copy.is_some() || it.machine.login.is_keyless())
    }
}

/// `earlier` is the published template, and whether it has the same inputs. An operator who lacks
/// the SSH key or this architecture's nodeup can go on with those of that one.
async fn render(
    template: &WorkerTemplate,
    earlier: Option<(&Template, bool)>,
    keys: &Keys,
    cloud: &CloudAccess,
    context: &Context<'_>,
) -> Result<Option<Template>> {
    let needs_key = !template.machine.login.is_keyless();
    let key_pair = template.key_pair(context).or_else(|| earlier?.0.key_pair.clone());
    let key_pair = key_pair.filter(|_| needs_key);
    if needs_key && key_pair.is_none() {
        return Ok(None);
    }
    let agent = match (Agent::for_architecture(template.machine.boot.arch), earlier) {
        (Err(_), Some((earlier, true))) => return Ok(Some(earlier.clone())),
        (agent, _) => agent?,
    };
    super::user_data::upload(&agent, context).await?;
    template.render(keys, cloud, key_pair, &agent, context).map(Some)
}
