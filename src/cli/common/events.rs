//! Prints what operations report.

use super::output::{note, print, say, warn};
use super::progress::TaskPrinter;
use super::table::Table;
use crate::decide::{Decision, GroupRoll, Outline};
use crate::model::Leaving;
use crate::openstack::Cloud;
use crate::ops::{ClusterHandle, Event};
use crate::report::{Rendered, SettingsReport};
use crate::resources::Flux;
use crate::text::one_line;

pub fn show(event: Event<'_>, tasks: &TaskPrinter) {
    match event {
        Event::Task(progress) => tasks.print(progress),
        // Names in it come from the cluster, and must not steer a terminal.
        Event::Status(line) => tasks.note(one_line(&line)),
        Event::Warning(warning) => warn(warning),
        Event::Updating { cluster, cloud, decision } if decision.has_work() => {
            show_update(cluster, cloud, decision);
            say("");
        }
        // Outdated servers alone are left to the roll's own list.
        Event::Updating { decision, .. } => decision.warnings.iter().for_each(warn),
        Event::Rolling(outline) => {
            print(SettingsReport::from(&outline.roll.spec_changes));
            show_roll(outline);
        }
        Event::Shrinking { leaving: Leaving { slot, min_size, .. }, edits_spec, plan } => {
            let group = &slot.group;
            say(match (min_size, edits_spec) {
                (Some(size), true) => format!(
                    "Slot {slot} goes, and the minSize of {group} becomes {size} in a new revision.\n"
                ),
                (Some(size), false) => format!(
                    "Slot {slot} goes, which leaves {group} with {size}. Its minSize stays as it was edited.\n"
                ),
                (None, _) => format!("Slot {slot} goes.\n"),
            });
            print(Rendered(plan));
        }
        Event::Deleting(decision) => {
            decision.warnings.iter().chain(&decision.blockers).for_each(warn);
            match decision.observed.is_empty() {
                true => say("No cloud resources to delete"),
                false => say(resource_table(decision)),
            }
        }
        Event::KubeconfigRemoved(name) => say(format_args!("Deleted kubectl config for {name}")),
    }
}

pub fn show_update(cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision) {
    show_plan(cluster, cloud, decision);
    match (decision.has_work(), decision.has_outdated()) {
        (true, _) => {}
        (false, true) => say("This update has nothing to apply, but servers are outdated."),
        (false, false) => say("No changes need to be applied"),
    }
}

/// With its warnings. Says whether the plan had anything to show.
pub fn show_plan(cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision) -> bool {
    decision.warnings.iter().for_each(warn);
    note_flux(&decision.in_flux);
    let has_lines = !decision.plan.changes.is_empty() || !decision.spec_changes.settings.is_empty();
    if has_lines {
        let (name, project, region) = (cluster.name(), cloud.project_name(), cloud.region());
        let to = cluster.stored.revision;
        let earlier = decision.applied.revision().filter(|applied| *applied != to);
        let from = earlier.map(|applied| format!("{applied} -> ")).unwrap_or_default();
        say(format_args!(
            "Plan for {name} (project {project}, region {region}, spec revision {from}{to})\n"
        ));
        print(SettingsReport::from(&decision.spec_changes));
        print(Rendered(&decision.plan));
    }
    has_lines
}

fn note_flux(in_flux: &[Flux]) {
    in_flux.iter().for_each(|flux| note(format_args!("note: {}", flux.note())));
}

pub fn resource_table(Decision { observed, .. }: &Decision) -> Table {
    let rows = observed.iter().map(|it| [it.key.kind.into(), it.key.name.clone(), it.id.clone()]);
    Table::new(["TYPE", "NAME", "ID"], rows)
}

pub fn show_roll(Outline { roll, plan, is_resumed, in_flux, .. }: &Outline) {
    note_flux(in_flux);
    let row = |GroupRoll { group, size, servers, nodes, due, .. }: &GroupRoll| {
        let status = if due.is_empty() { "Ready" } else { "NeedsUpdate" };
        let (min, max) = (group.min_size as usize, group.max_size as usize);
        let [due, ready, min, target, max, nodes] =
            [due.len(), servers - due.len(), min, *size as usize, max, *nodes]
                .map(|count| count.to_string());
        [group.name.clone(), status.into(), due, ready, min, target, max, nodes]
    };
    let header = ["NAME", "STATUS", "NEEDUPDATE", "READY", "MIN", "TARGET", "MAX", "NODES"];
    say(Table::new(header, roll.groups.iter().map(row)).optional("NODES", roll.with_nodes));
    print(Rendered(plan));
    if *is_resumed {
        say("An earlier roll was cut short, and will be finished.");
    }
}
