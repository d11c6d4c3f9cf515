use nodeup_bundle::SlotState;

use super::restores::waits_for;
use super::*;
use crate::model::Stage;
use crate::resources::Port;

fn hibernate(drained: &[&str]) -> Intent {
    let drained = drained.iter().map(ToString::to_string).collect();
    Intent::Hibernate(HibernateStep { cloud_only: false, backup: Some("b".into()), drained })
}

/// Stores what this step stores first.
fn after(mut snapshot: Snapshot, intent: &Intent) -> Snapshot {
    snapshot.applied = allowed(&snapshot, intent).unwrap().state_first.unwrap();
    snapshot
}

pub(super) fn hibernated(snapshot: Snapshot) -> Snapshot {
    let mut snapshot = after(snapshot, &hibernate(&[]));
    snapshot.observed.retain(|item| item.key.kind != Server::KIND);
    after(snapshot, &hibernate(&[]))
}

/// The same cluster, with these edits of `cluster.yaml` stored as the next revision.
fn edited(
    Snapshot { applied, observed, stored, .. }: Snapshot,
    edits: &[(&str, &str)],
) -> Snapshot {
    let mut next = Snapshot { applied, observed, ..draft(edits) };
    next.stored.as_mut().unwrap().revision = stored.unwrap().revision + 1;
    next
}

fn updated(mut snapshot: Snapshot) -> Snapshot {
    snapshot.applied =
        allowed(&snapshot, &Intent::update()).unwrap().target.unwrap().after.unwrap();
    snapshot
}

fn servers(plan: &Plan, action: Action) -> Vec<&str> {
    let changes =
        plan.changes.iter().filter(|it| it.key.kind == Server::KIND && it.action == action);
    changes.map(|it| &*it.key.name).collect()
}

fn port(slot: &str, state: SlotState) -> Observed {
    type Details = <Port as Resource>::Details;
    let description = state.describe(&format!("kopstack/v1 {NAME} 0123456789ab {slot}"), "");
    let port = parse(json!({
        "id": slot, "description": description, "network_id": "", "admin_state_up": true,
        "fixed_ips": [],
    }));
    found::<Port>(slot, Details { port, foreign_groups: Vec::new() })
}

const ALL: [&str; 3] = ["plane-1", "work-1-1", "work-1-2"];

#[test]
fn all_are_drained_before_any_goes_and_control_planes_go_last() {
    let first = allowed(&live(&[]), &Intent::Hibernate(HibernateStep::default())).unwrap();
    assert!(first.takes_backup && first.plan.tasks.is_empty());
    assert_eq!(servers(&first.plan, Action::Drain), ALL);

    let mut snapshot = after(live(&[]), &hibernate(&ALL));
    assert_eq!(snapshot.applied.stage(), Some(Stage::Stopping));
    // A later run needs no API, which may be gone by then.
    let again = &Intent::Hibernate(HibernateStep::default());
    let Decision { plan, takes_backup, .. } = allowed(&snapshot, again).unwrap();
    assert!(!takes_backup && plan.undrained.is_empty() && plan.tasks.len() == 3);
    assert_eq!(waits_for(&plan.tasks, "delete server plane-1").len(), 2);

    snapshot.observed.push(server("work-1", 10001, "Node", "1.35.7"));
    assert_eq!(servers(&allowed(&snapshot, again).unwrap().plan, Action::Drain), ["work-1-10001"]);
    snapshot.observed.remove(0);
    assert_eq!(allowed(&snapshot, again).unwrap().plan.tasks.len(), 3);
}

#[test]
fn no_server_goes_unless_all_could_come_back() {
    type Mishap = fn(&mut Snapshot);
    let table: [(Mishap, &str); 5] = [
        (|it| it.applied.status = ApplyStatus::Partial, "limited, or cut short"),
        (|it| *it = draft(&[]), "has not been built"),
        (|it| it.observed.retain(|it| it.key.kind != Volume::KIND), "lost its quorum"),
        (|it| it.update.as_mut().unwrap().offerings.images.clear(), "could not be woken"),
        (|it| it.observed.push(port("work-1-2", SlotState::Stranded)), "may still be writing"),
    ];
    for (mishap, why) in table {
        let mut snapshot = live(&[]);
        mishap(&mut snapshot);
        assert_refused(&snapshot, &hibernate(&[]), why);
    }
}

#[test]
fn guards_judge_by_what_ran_last() {
    let balancer = with_balancer("Internal");
    for (old, new, why) in [
        ("1.35.7", "1.34.10", "cannot be downgraded"),
        ("{name: main,", "{name: main, version: 3.5.31,", "etcd main cannot be downgraded"),
        ("flannel: {backend: vxlan}", "calico: {}", "cannot change from flannel to calico"),
        ("{name: a, instanceGroup", "{name: b, instanceGroup", "members cannot be taken out"),
        ("subnets: [east]}", "subnets: [west]}", "cannot move to another subnet"),
        (OPENSTACK, &balancer, "would move the API address"),
    ] {
        assert_refused(&edited(hibernated(live(&[])), &[(old, new)]), &Intent::update(), why);
    }
    let mut lost = hibernated(live(&[]));
    lost.applied = Default::default();
    assert_refused(&lost, &Intent::update(), "applied.json is missing");
}

#[test]
fn two_upgrades_do_not_add_up_to_a_skipped_version() {
    let mut older = live(&[]);
    older.observed[0] = server_with(
        "plane",
        1,
        json!({
            "kopstack.role": "ControlPlane", "kopstack.input.kubernetesVersion": "1.35.7",
            "kopstack.etcd-version.main": "3.5.31", "kopstack.etcd-version.events": "3.5.31",
        }),
    );
    let mut older = updated(edited(hibernated(older), &[]));
    older.applied.hibernation.as_mut().unwrap().kubernetes = "1.34.10".parse().ok();
    let etcd = ("{name: main,", "{name: main, version: 3.7.1,");
    let snapshot = edited(older, &[("1.35.7", "1.36.3"), etcd]);
    assert_refused(&snapshot, &Intent::update(), "that skips 1.35");
    assert_refused(&snapshot, &Intent::update(), "that skips 3.6");

    let once = updated(edited(hibernated(live(&[])), &[("1.35.7", "1.36.3")]));
    assert_eq!(once.applied.hibernation.as_ref().unwrap().kubernetes, "1.35.7".parse().ok());
    assert!(allowed(&edited(once, &[]), &Intent::update()).is_ok());
}

#[test]
fn only_a_wake_or_a_restore_makes_servers() {
    let snapshot = hibernated(live(&[]));
    let update = allowed(&snapshot, &Intent::update()).unwrap();
    assert!(update.plan.tasks.iter().all(|task| task.key.kind != Server::KIND));
    assert_eq!(update.target.unwrap().after.unwrap().stage(), Some(Stage::Hibernating));
    for intent in [Intent::Wake, restore("1.35.1", "3.6.1")] {
        let Decision { plan, target, .. } = allowed(&snapshot, &intent).unwrap();
        assert_eq!(servers(&plan, Action::Create), ALL);
        let UpdateTarget { during, after, launches, .. } = target.unwrap();
        assert_eq!((during.unwrap().stage(), after.unwrap().stage()), (Some(Stage::Waking), None));
        // A restore founds etcd anew, and after a wake no volume may.
        let founders = launches["plane-1"].etcd.founders.as_ref().map(|it| it.len());
        assert_eq!(founders, intent.backup().is_none().then_some(0));
    }
    assert!(allowed(&live(&[]), &Intent::Wake).unwrap().target.is_none());
}

#[test]
fn what_needs_servers_names_the_cure() {
    let journal = Journal::default;
    for snapshot in [after(live(&[]), &hibernate(&[])), hibernated(live(&[]))] {
        let change = KeyChange::Create { keypairs: [].into(), primary: true, is_given: false };
        for intent in [
            Intent::update_during(journal()),
            Intent::RollStep { journal: journal(), step: RollStep::default() },
            Intent::RotateCredentials,
            Intent::TakeBackup,
            Intent::ChangeKeys { keyset: KeyChange::ALL.into(), change, force: true },
        ] {
            assert_refused(&snapshot, &intent, "kopstack wake cluster c.k8s.local --yes");
        }
    }
}

#[test]
fn a_wake_and_a_restore_finish_what_the_former_control_planes_began() {
    let scales = [("  sshKeyName", "  clusterAutoscaler: {enabled: true}\n  sshKeyName")];
    let mut snapshot = edited(hibernated(live(&[])), &scales);
    snapshot.applied.status = ApplyStatus::Settled(3);
    let states = [SlotState::Building, SlotState::Building, SlotState::Healing, SlotState::Leaving];
    let slots = Vec::from_iter((10001..=10004).map(|number| format!("work-1-{number}")));
    snapshot.observed.extend(slots.iter().zip(states).map(|(slot, state)| port(slot, state)));
    for (intent, made, left) in [(Intent::Wake, 3, 0), (restore("1.35.1", "3.6.1"), 2, 2)] {
        let Decision { plan, in_flux, .. } = allowed(&snapshot, &intent).unwrap();
        assert_eq!(servers(&plan, Action::Create)[1..], slots[..made]);
        assert_eq!(in_flux.len(), left);
    }
}
