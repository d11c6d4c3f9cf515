use super::*;
use crate::bootstrap::SecretKind;
use crate::engine::{Key, Phase};
use crate::spec::{Role, SlotId};

/// The tasks on servers, as `create work-1-3`.
fn on_servers(decision: &Decision) -> Vec<String> {
    let tasks = decision.plan.tasks.iter().filter(|task| task.key.kind == Server::KIND);
    let tasks = tasks.filter(|task| task.step.verb() != "update");
    tasks.map(|task| format!("{} {}", task.step.verb(), task.key.name)).collect()
}

fn status_after(decision: &Decision) -> ApplyStatus {
    decision.target.as_ref().unwrap().after.as_ref().unwrap().status
}

#[test]
fn only_a_whole_update_settles_the_cluster() {
    for (filter, servers, status) in [
        (Filter::default(), 3, ApplyStatus::Settled(2)),
        (Filter { phase: Phase::Security, ..Filter::default() }, 0, ApplyStatus::Partial),
        (Filter { roles: vec![Role::ControlPlane], ..Filter::default() }, 1, ApplyStatus::Partial),
        (Filter { groups: vec!["work-1".into()], ..Filter::default() }, 2, ApplyStatus::Partial),
    ] {
        let decision = allowed(&draft(&[]), &Intent::Update(filter)).unwrap();
        assert_eq!((on_servers(&decision).len(), status_after(&decision)), (servers, status));
        assert_eq!(decision.target.unwrap().during.unwrap().status, ApplyStatus::Partial);
    }
}

#[test]
fn the_status_is_stored_as_a_revision_or_none() {
    assert_eq!(json!([ApplyStatus::Settled(3), ApplyStatus::Partial]), json!([3, null]));
    assert_eq!(
        parse::<[ApplyStatus; 2]>(json!([3, null])),
        [ApplyStatus::Settled(3), ApplyStatus::Partial]
    );
}

#[test]
fn a_surplus_server_goes_after_its_drain_or_on_request() {
    let (snapshot, update) = (live(&[("minSize: 2", "minSize: 1")]), Intent::update());
    let decision = allowed(&snapshot, &update).unwrap();
    assert_eq!((on_servers(&decision).len(), &*decision.plan.undrained[0].id), (0, "work-1-2"));

    let shown = [Key::of::<Server>("work-1-2")].into();
    let drained =
        Intent::DeleteDrained { after: update.into(), servers: ["work-1-2".into()].into(), shown };
    let decision = allowed(&snapshot, &drained).unwrap();
    assert_eq!(
        (on_servers(&decision), decision.plan.tasks.len()),
        (vec!["delete work-1-2".into()], 1)
    );
    let cloud_only = Intent::Update(Filter { cloud_only: true, ..Filter::default() });
    assert_eq!(on_servers(&allowed(&snapshot, &cloud_only).unwrap()), ["delete work-1-2"]);
}

#[test]
fn a_step_of_a_roll_touches_only_its_slots_and_leaves_the_cluster_settled() {
    let (slots, replace) = ([SlotId::new("work-1", 2)].into(), ["work-1-2".into()].into());
    let step = RollStep { slots, replace, ..RollStep::default() };
    let snapshot = live(&[("minSize: 2", "minSize: 3")]);
    let decision =
        allowed(&snapshot, &Intent::RollStep { journal: Journal::default(), step }).unwrap();
    assert_eq!(on_servers(&decision), ["delete work-1-2", "create work-1-2"]);
    assert_eq!(status_after(&decision), ApplyStatus::Settled(2));
}

#[test]
fn a_surge_adds_members_and_changes_no_add_on() {
    let journal: Journal = parse(json!({
        "condemned": {}, "forced": [], "begun": {"work-1-1": "id"}, "surge": {"work-1": 40},
    }));
    assert!(journal.begun.contains_key(&SlotId::new("work-1", 1)));
    let decision = allowed(&live(&[]), &Intent::update_during(journal)).unwrap();
    assert_eq!(on_servers(&decision).len(), 40);
    let fields = decision.plan.changes.iter().flat_map(|change| &change.fields);
    assert!(fields.clone().count() > 0 && fields.clone().all(|it| it.field != "addons"));
    let model = decision.target.unwrap().model;
    let zones = model.blueprint.all::<Server>().skip(1).map(|it| it.zone.as_str());
    assert_eq!(String::from_iter(zones), "ab".repeat(21));
}

#[test]
fn a_restore_replaces_the_control_planes_and_workers_that_the_backup_lacks() {
    let decision = allowed(&live(&[]), &restore("1.35.7", "3.6.1")).unwrap();
    assert_eq!(on_servers(&decision).len(), 6);
    let pin = decision.target.unwrap().during.unwrap().pins.restore.unwrap();
    assert_eq!((pin.time, pin.discard.unwrap().len()), (1_800_000_000, 5));
}

#[test]
fn deletes_take_what_is_theirs_and_no_more() {
    let mut snapshot = live(&[]);
    snapshot.observed.push(server("work", 1, "Node", "1.35.7"));
    let group = allowed(&snapshot, &Intent::DeleteGroup("work-1".into())).unwrap();
    assert_eq!(on_servers(&group), ["delete work-1-1", "delete work-1-2"]);
    assert_eq!(group.manifests.unwrap().groups().len(), 1);

    let delete = |id: &str| Intent::DeleteCluster { id: id.into(), with_volumes: false };
    assert_eq!(on_servers(&allowed(&snapshot, &delete("0123456789ab")).unwrap()).len(), 4);
    assert_refused(&snapshot, &delete("earlier"), "created anew meanwhile");
    assert_refused(&snapshot, &Intent::DeleteBackups, "created anew meanwhile");
}

#[test]
fn a_backup_needs_a_cluster_that_was_built() {
    assert_refused(&draft(&[]), &Intent::TakeBackup, "has not been built");
    assert!(allowed(&live(&[]), &Intent::TakeBackup).is_ok());
}

#[test]
fn a_secret_is_replaced_only_on_request_and_stays_while_it_is_in_use() {
    let mut snapshot = draft(&[("  sshKeyName", "  encryptionConfig: true\n  sshKeyName")]);
    let store = |force| Intent::StoreSecret {
        kind: SecretKind::EncryptionConfig,
        content: json!({}),
        force,
        drop_keys: false,
    };
    let delete = Intent::DeleteSecrets { names: vec!["encryptionconfig".into()], drop_keys: false };
    assert_refused(&snapshot, &delete, "has no secret");
    snapshot.secrets = allowed(&snapshot, &store(false)).unwrap().secrets.unwrap();
    assert_refused(&snapshot, &store(false), "already");
    assert!(allowed(&snapshot, &store(true)).is_ok());
    assert_refused(&snapshot, &delete, "the secret is in use");
    let unused = Snapshot { secrets: snapshot.secrets, ..draft(&[]) };
    assert!(allowed(&unused, &delete).unwrap().secrets.unwrap().given.is_empty());
}

#[test]
fn manifests_are_stored_only_if_they_differ() {
    let stores = |edits| {
        let intent = Intent::StoreManifests(draft(edits).stored.unwrap().manifests.into());
        allowed(&draft(&[]), &intent).unwrap().manifests.is_some()
    };
    assert!(!stores(&[]) && stores(&[("minSize: 2", "minSize: 3")]));
}
