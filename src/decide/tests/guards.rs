use super::*;
use crate::pki::{KUBERNETES_CA, KeyMaterial, PemFiles};

#[test]
fn edits_that_would_harm_a_live_cluster_are_refused_there_alone() {
    assert!(allowed(&live(&[]), &Intent::update()).is_ok());
    let balancer = with_balancer("Internal");
    for (old, new, why) in [
        ("1.35.7", "1.34.10", "cannot be downgraded"),
        ("{name: main,", "{name: main, version: 3.5.31,", "etcd main cannot be downgraded"),
        ("flannel: {backend: vxlan}", "calico: {}", "cannot change from flannel to calico"),
        ("{name: a, instanceGroup", "{name: b, instanceGroup", "members cannot be taken out"),
        ("subnets: [east]}", "subnets: [west]}", "cannot move to another subnet"),
        (OPENSTACK, &balancer, "would move the API address"),
    ] {
        assert_refused(&live(&[(old, new)]), &Intent::update(), why);
        assert!(allowed(&draft(&[(old, new)]), &Intent::update()).is_ok(), "{new}");
    }
}

#[test]
fn states_in_which_an_update_would_do_harm_are_refused() {
    fn lose(snapshot: &mut Snapshot, kind: &str) {
        snapshot.observed.retain(|item| item.key.kind != kind);
    }
    type Mishap = fn(&mut Snapshot);
    let table: [(Mishap, &str); 10] = [
        (
            |it| it.observed.push(server("added", 1, "ControlPlane", "1.35.7")),
            "group added holds members of the live etcd",
        ),
        (|it| it.namesakes.ids = ["other".into()].into(), "holds another cluster named"),
        (|it| it.namesakes.by_kops = true, "that kops built"),
        (
            |it| it.observed.push(server_with("work-1", 3, json!({"kopstack.revision": "3"}))),
            "store is older",
        ),
        (|it| lose(it, ClusterKeys::KIND), "the keys of c.k8s.local are missing"),
        (
            |it| [ClusterKeys::KIND, Server::KIND].into_iter().for_each(|kind| lose(it, kind)),
            "keys.json is missing",
        ),
        (|it| it.applied = Default::default(), "applied.json is missing"),
        (|it| lose(it, Volume::KIND), "has lost its quorum for good"),
        (
            |it| drop(it.applied.pins.etcd_members.remove("events")),
            "cannot be added to a live cluster",
        ),
        (
            |it| it.observed[1] = server("work-1", 1, "Node", "1.31.1"),
            "workers with Kubernetes 1.31.1",
        ),
    ];
    for (mishap, why) in table {
        let mut snapshot = live(&[]);
        mishap(&mut snapshot);
        assert_refused(&snapshot, &Intent::update(), why);
    }
}

#[test]
fn a_restore_has_guards_of_its_own() {
    let mut snapshot = live(&[]);
    snapshot.observed.retain(|item| item.key.kind != Volume::KIND);
    assert_refused(&snapshot, &restore("1.36.3", "3.6.1"), "cannot be restored with Kubernetes");
    assert_refused(&snapshot, &restore("1.35.1", "3.7.1"), "cannot be restored with etcd");
    let begun = allowed(&snapshot, &restore("1.35.1", "3.6.1")).unwrap();
    assert!(begun.warnings.iter().any(|it| it.contains("restores backup b")));

    snapshot.applied = begun.target.unwrap().during.unwrap();
    assert!(allowed(&snapshot, &restore("1.35.1", "3.6.1")).is_ok());
    snapshot.observed.clear();
    let missing = "the keys of backup b are not in the state store";
    assert_refused(&snapshot, &restore("1.35.1", "3.6.1"), missing);
}

#[test]
fn rolls_and_rotations_wait_for_the_spec_to_be_applied() {
    let mut snapshot = live(&[]);
    let step = Intent::RollStep { journal: Journal::default(), step: RollStep::default() };
    assert!(allowed(&snapshot, &step).is_ok());
    snapshot.applied.status = ApplyStatus::Settled(1);
    assert_refused(&snapshot, &step, "the spec is at revision 2, and the cloud at 1");
    assert_refused(&snapshot, &Intent::RotateCredentials, "has changes that are not applied");
}

#[test]
fn workers_are_not_rolled_ahead_of_the_control_planes() {
    let snapshot = live(&[("1.35.7", "1.36.3")]);
    let update = allowed(&snapshot, &Intent::update()).unwrap();
    let roll = |groups: &[&str]| {
        let selection = Selection {
            groups: Vec::from_iter(groups.iter().map(|it| it.to_string())),
            ..Default::default()
        };
        let groups = &snapshot.update.as_ref().unwrap().spec.groups;
        let (selection, journal) = (&selection, &Journal::default());
        let request =
            RollRequest { selection, journal, nodes: None, cloud_only: true, shown: None };
        RollPlan::new(groups, &update, request)
    };
    let order = Vec::from_iter(roll(&[]).unwrap().due().map(|it| it.instance.id.clone()));
    assert_eq!(order, ["plane-1", "work-1-1", "work-1-2"]);
    assert!(roll(&["work-1"]).err().unwrap().to_string().contains("before control plane plane-1"));
}

#[test]
fn a_key_is_promoted_only_once_all_trust_it_and_distrusted_only_once_none_uses_it() {
    let keypair =
        |id| KeyMaterial::new(NAME, KUBERNETES_CA, id, &PemFiles::default(), NOW).unwrap();
    let intent = |change, force| Intent::ChangeKeys { keyset: KUBERNETES_CA.into(), change, force };
    let create = |id, primary| KeyChange::Create {
        keypairs: [(KUBERNETES_CA.into(), keypair(id))].into(),
        primary,
        is_given: true,
    };
    let mut snapshot = Snapshot { keys: Keys::without_keysets().ok(), ..draft(&[]) };
    assert_refused(&snapshot, &intent(create(1, false), false), "must be primary");
    snapshot.keys = allowed(&snapshot, &intent(create(1, true), false)).unwrap().keys;

    snapshot.observed = live(&[]).observed;
    assert_refused(&snapshot, &intent(create(2, true), false), "do not trust a new keypair");
    snapshot.keys = allowed(&snapshot, &intent(create(2, false), false)).unwrap().keys;
    assert_refused(
        &snapshot,
        &intent(KeyChange::Promote(None), false),
        "not yet trusted by plane-1",
    );
    let promoted = allowed(&snapshot, &intent(KeyChange::Promote(None), true)).unwrap();
    assert_eq!(promoted.key_outcomes, [KeyOutcome::Changed(KUBERNETES_CA.into(), 2)]);
    snapshot.keys = promoted.keys;
    assert_refused(&snapshot, &intent(KeyChange::Distrust(vec![]), false), "still used by plane-1");
}
