//! Which slots a group of two zones gets, from those that are found.

use jiff::SignedDuration;

use super::*;
use crate::resources::Port;
use crate::spec::{SlotId, is_stem_in};

const AUTOSCALER: (&str, &str) =
    ("  sshKeyName", "  clusterAutoscaler: {enabled: true}\n  sshKeyName");

/// `3` is a slot at rest, `3:healing` one with a state, and `3:healing:old` one that is 30 minutes old.
fn ports(slots: &str) -> Vec<Observed> {
    let port = |slot: &str| {
        let mut parts = slot.split(':');
        let name = format!("work-1-{}", parts.next().unwrap());
        let state = parts.next().map(|state| format!(" state={state}")).unwrap_or_default();
        let age = SignedDuration::from_secs(if parts.next().is_some() { 1800 } else { 1799 });
        let port = parse(json!({
            "id": name, "network_id": "", "admin_state_up": true, "fixed_ips": [],
            "description": format!("kopstack/v1 {NAME} 0123456789ab {name}{state}"),
            "updated_at": NOW - age,
        }));
        type Details = <Port as Resource>::Details;
        found::<Port>(&name, Details { port, foreign_groups: Vec::new() })
    };
    slots.split_whitespace().map(port).collect()
}

/// Without a maximum, the cluster has no autoscaler.
fn sized(min: u32, max: Option<u32>, slots: &str) -> Snapshot {
    let bounds = format!("minSize: {min}, maxSize: {}", max.unwrap_or(9));
    let edits = Vec::from_iter(max.map(|_| AUTOSCALER));
    let mut snapshot = live(&[&edits[..], &[("minSize: 2, maxSize: 9", &bounds)]].concat());
    snapshot.observed.retain(|item| item.slot.as_ref().is_none_or(|it| *it.group != *"work-1"));
    snapshot.observed.extend(ports(slots));
    snapshot
}

fn members(snapshot: &Snapshot, journal: &Journal) -> Members {
    let spec = &snapshot.update.as_ref().unwrap().spec;
    Slots::find(spec, &snapshot.observed, journal, NOW).members(spec, journal)
}

fn numbers(slots: impl IntoIterator<Item = SlotId>) -> String {
    Vec::from_iter(slots.into_iter().map(|slot| slot.number.to_string())).join(" ")
}

#[test]
fn found_slots_are_padded_and_trimmed_to_the_bounds() {
    for (min, max, found, built) in [
        (3, None, "", "1 2 3"),
        (2, None, "1 2 3 4", "1 2"),
        (2, None, "3 10001", "3 10001"),
        (2, None, "0 02", "1 2"),
        (0, Some(3), "", ""),
        (1, Some(3), "2 10001 10007", "2 10001 10007"),
        (1, Some(2), "2 10001 10007", "2 10001"),
        // Odd numbers are in one zone, and even ones in the other.
        (4, Some(9), "10001 10003", "2 4 10001 10003"),
        (5, Some(9), "3 10002", "1 2 3 4 10002"),
        // Slots in flux are not built. Three states count, and no number is used twice.
        (3, Some(9), "1:healing 10001:building 10002:failed", ""),
        (2, Some(9), "1:leaving 2:stranded", "3 4"),
        (1, Some(2), "1 2 10001:building", "1 2"),
        (1, Some(2), "1:healing 2 10001", "2"),
        // These are taken over.
        (1, Some(9), "1:healing:old 10001:building:old 10002:failed:old", "1 10001"),
        (2, Some(9), "1:leaving:old 2:stranded:old", "3 4"),
        (3, None, "1:healing 2:leaving 3:stranded 10001:building", "1 4 10001"),
    ] {
        let members = members(&sized(min, max, found), &Journal::default());
        assert_eq!(numbers(members.in_group("work-1")), built, "{min}..{max:?} of {found}");
    }
}

#[test]
fn whichever_ports_a_killed_update_has_made_the_next_makes_the_rest() {
    let mut snapshot = sized(5, None, "");
    for made in 0..32 {
        let made = (1..=5).filter(|number| made >> (number - 1) & 1 == 1);
        let made = numbers(made.map(|number| SlotId::new("work-1", number)));
        snapshot.observed = ports(&made);
        let members = members(&snapshot, &Journal::default());
        assert_eq!(numbers(members.in_group("work-1")), "1 2 3 4 5", "{made}");
    }
}

#[test]
fn a_surge_is_no_member_unless_the_group_needs_it() {
    for (found, count, named, begun, own, extra, spare) in [
        // The first release named no slots.
        ("1 2 3", 2, "", "", 2, "3 4", 5),
        ("1 4 5 10001", 1, "5", "", 3, "5", 6),
        ("1 5", 1, "5", "", 2, "", 6),
        ("1 5", 1, "5", "4", 2, "5", 6),
        // The autoscaler has removed a slot that the roll had begun with.
        ("1 2 3", 1, "3", "10001", 2, "3", 4),
        ("1 2 3:leaving", 1, "3", "", 2, "", 4),
    ] {
        let slots = |all: &'static str| all.split_whitespace().map(|it| format!("work-1-{it}"));
        let journal = parse(json!({
            "condemned": {}, "forced": [], "surge": {"work-1": count},
            "surgeSlots": Vec::from_iter(slots(named)),
            "begun": Value::from_iter(slots(begun).map(|slot| (slot, "id"))),
        }));
        let members = members(&sized(2, Some(3), found), &journal);
        let next = members.spare("work-1").next().unwrap().number;
        let chosen = (members.size("work-1"), numbers(members.surge().clone()), next);
        assert_eq!(chosen, (own, extra.into(), spare), "{found}, surge {named}, begun {begun}");
    }
}

#[test]
fn nothing_is_planned_in_a_slot_in_flux() {
    let mut snapshot =
        sized(1, Some(2), "1:healing 2:stranded 3:leaving 10001:building 10002:failed");
    snapshot.observed.push(server("work-1", 2, "Node", "1.35.7"));
    // Its port is not listed.
    let metadata = json!({"kopstack.group": "work-1", "kopstack.role": "Node"});
    let server = parse(json!({"id": "new", "status": "BUILD", "metadata": metadata}));
    type Details = <Server as Resource>::Details;
    snapshot.observed.push(found::<Server>("work-1-10003", Details { server, ports: Vec::new() }));
    let Decision { plan, in_flux, .. } = allowed(&snapshot, &Intent::update()).unwrap();
    let in_slots = plan.changes.iter().filter_map(|change| plan.slots.get(&change.key));
    assert_eq!(numbers(in_slots.filter(|slot| *slot.group == *"work-1").cloned()), "");
    assert_eq!(numbers(in_flux.into_iter().map(|it| it.slot)), "1 2 3 10001 10002 10003");
}

#[test]
fn a_shrink_lowers_the_size_only_of_a_fixed_group_that_would_fall_below_it() {
    let shrink =
        |slot: &str| Intent::DeleteSlot { given: slot.into(), journal: Journal::default() };
    for (max, found, lowered) in [
        (None, "1 2", Some(1)),
        (Some(2), "1:healing 2", Some(1)),
        (None, "1 2 3", None),
        (None, "1:stranded 2", None),
        (Some(3), "1 2 10001:building", None),
    ] {
        let decision = allowed(&sized(2, max, found), &shrink("work-1-1")).unwrap();
        assert_eq!(decision.plan.tasks.len(), 1);
        assert_eq!(decision.state.unwrap().leaving.unwrap().min_size, lowered, "{found}");
    }
    assert_refused(&sized(2, Some(3), "1 2 3:leaving"), &shrink("work-1-1"), "at its minSize");
    assert_refused(&sized(2, None, "1 2"), &shrink("plane-1"), "is a control plane");
    assert_refused(&sized(2, None, "1 2"), &shrink("work-1-3"), "no server or node");
    let mut partial = sized(2, None, "1 2");
    partial.applied.status = ApplyStatus::Partial;
    assert_refused(&partial, &shrink("work-1-1"), "finish it first");
}

#[test]
fn a_stem_tells_its_group() {
    let long = "x".repeat(60);
    for (group, slot, is_in) in [
        ("GPU.a", "GPU.a-10001", true),
        ("work", "work-1-2", false),
        ("work-1", "work-1", false),
        (&long, &format!("{long}-7"), true),
        ("x", &format!("{long}-7"), false),
    ] {
        assert_eq!(is_stem_in(group, &Server::stem(slot)), is_in, "{slot} in {group}");
    }
}
