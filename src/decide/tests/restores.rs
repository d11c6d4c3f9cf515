use std::collections::BTreeSet;

use super::*;
use crate::engine::Task;

fn begun(mut snapshot: Snapshot) -> Snapshot {
    let decision = allowed(&snapshot, &restore("1.35.1", "3.6.1")).unwrap();
    snapshot.applied = decision.target.unwrap().during.unwrap();
    snapshot
}

/// All that a task waits for, by name.
pub(super) fn waits_for(tasks: &[Task], task: &str) -> BTreeSet<String> {
    let name = |task: &Task| format!("{} {}", task.step.verb(), task.key);
    let mut open = tasks.iter().find(|it| name(it) == task).unwrap().after.clone();
    let mut names = BTreeSet::new();
    while let Some(at) = open.pop() {
        if names.insert(name(&tasks[at])) {
            open.extend(&tasks[at].after);
        }
    }
    assert!(!names.contains(task), "{task} waits for itself");
    names
}

#[test]
fn what_cannot_be_undone_comes_last() {
    let tasks = allowed(&live(&[]), &restore("1.35.1", "3.6.1")).unwrap().plan.tasks;
    let order = [
        "create port work-1-2",
        "delete server plane-1",
        "delete server work-1-1",
        "delete volume etcd-events-a",
        "create server plane-1",
    ];
    for pair in order.windows(2) {
        assert!(waits_for(&tasks, pair[1]).contains(pair[0]), "{pair:?}");
    }
}

#[test]
fn nothing_else_changes_the_cluster_meanwhile() {
    let snapshot = begun(live(&[]));
    let (journal, change) = (Journal::default, KeyChange::Promote(None));
    for intent in [
        Intent::update(),
        Intent::update_during(journal()),
        Intent::RollStep { journal: journal(), step: RollStep::default() },
        Intent::RotateCredentials,
        Intent::DeleteGroup("work-1".into()),
        Intent::ChangeKeys { keyset: KeyChange::ALL.into(), change, force: true },
    ] {
        assert_refused(&snapshot, &intent, "restore cluster c.k8s.local --backup b --yes");
        assert_refused(&snapshot, &intent, "restore cluster c.k8s.local --cancel");
    }
}

#[test]
fn cancelling_puts_back_the_versions_and_the_earlier_restore() {
    let mut snapshot = live(&[("1.35.7", "1.36.3")]);
    assert_refused(&snapshot, &Intent::CancelRestore, "has no unfinished restore");
    let mut earlier = begun(live(&[])).applied.pins.restore.unwrap();
    (earlier.backup, earlier.discard) = ("earlier".into(), None);
    snapshot.applied.pins.restore = Some(earlier.clone());
    let versions = snapshot.applied.versions.clone();

    // The second try must not take the first one's state for the cluster's.
    let snapshot = begun(begun(snapshot));
    assert!(snapshot.applied.versions != versions);
    let state = allowed(&snapshot, &Intent::CancelRestore).unwrap().state.unwrap();
    assert!(state.versions == versions && state.before_restore.is_none());
    assert_eq!(state.pins.restore, Some(earlier));
}

#[test]
fn it_is_not_cancelled_once_something_is_lost() {
    type Mishap = fn(&mut Vec<Observed>);
    let table: [(Mishap, &str); 3] = [
        (|it| it.retain(|it| it.id != "etcd-events-a"), "are gone: etcd-events-a"),
        (
            |it| {
                let going = parse(json!({"id": "etcd-main-a", "status": "deleting", "size": 20}));
                it.retain(|it| it.id != "etcd-main-a");
                it.push(found::<Volume>("etcd-main-a", going));
            },
            "are gone: etcd-main-a",
        ),
        (|it| it.push(server("plane", 2, "ControlPlane", "1.35.7")), "has started from the backup"),
    ];
    for (mishap, why) in table {
        for is_from_an_earlier_kopstack in [false, true] {
            let mut snapshot = begun(live(&[]));
            snapshot.applied.before_restore.take_if(|_| is_from_an_earlier_kopstack);
            assert!(allowed(&snapshot, &Intent::CancelRestore).is_ok());
            mishap(&mut snapshot.observed);
            assert_refused(&snapshot, &Intent::CancelRestore, why);
        }
    }
}
