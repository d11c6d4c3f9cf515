use serde_json::json;

use super::*;

#[test]
fn modes_decide_about_what_exists() {
    let stored = stored();
    let text = edited(&[("name: workers", "name: extra")]);
    let apply = |mode| input(&text).apply(NAME, Some(&stored), mode);
    assert!(failure(apply(Mode::Create)).contains("InstanceGroup plane already exists"));
    assert!(failure(apply(Mode::Replace)).contains("InstanceGroup extra does not exist"));
    let change = apply(Mode::CreateOrReplace).unwrap();
    assert_eq!(change.created, ["instancegroup/extra"]);
    assert_eq!((change.replaced.len(), change.unchanged.len()), (0, 3));
    assert_eq!(change.manifests.groups().len(), 3);
    assert!(failure(create(edited(&[("name: workers", "name: plane")]))).contains("twice"));
}

#[test]
fn an_edit_keeps_its_identity_and_its_own_line_numbers() {
    let stored = stored();
    let group = stored.group("workers").unwrap();
    let text = format!("# one\n# two\n{}", yaml::to_string(group).unwrap());
    assert_eq!(group.parse_edited(&text).unwrap().as_ref(), Some(group));
    assert_eq!(group.parse_edited("# nothing\n").unwrap(), None);
    for (from, to) in [("workers", "other"), (NAME, "a.b"), ("InstanceGroup", "SSHCredential")] {
        assert!(failure(group.parse_edited(&text.replace(from, to))).contains("cannot change"));
    }
    let slip = group.parse_edited(&text.replace("image", "imag")).unwrap().unwrap();
    let report = failure(Input::from(vec![slip]).apply(NAME, Some(&stored), Mode::Replace));
    assert!(report.contains("--> edited:10:3"), "{report}");
}

#[test]
fn adding_a_subnet_moves_no_other() {
    let ranges = |pairs| {
        let change = input(edited(pairs)).apply(NAME, Some(&stored()), Mode::Replace).unwrap();
        let subnets = change.manifests.view().unwrap().cluster.subnets;
        subnets.iter().map(|subnet| subnet.cidr.unwrap().to_string()).collect::<Vec<_>>()
    };
    let added = [
        ("  subnets:\n", "  subnets:\n  - {name: new, type: Private, zone: az0}\n"),
        ("role: Master", "role: Master\n  zones: [az1]"),
    ];
    assert_eq!(ranges(&added), ["10.0.64.0/18", "10.0.128.0/17", "10.0.0.0/20"]);
    assert_eq!(ranges(&[("10.0.0.0/16", "10.7.0.0/16")]), ["10.7.128.0/17", "10.7.0.0/20"]);
}

#[test]
fn a_group_with_an_etcd_member_stays() {
    let mut manifests = stored();
    assert!(failure(manifests.remove_group("plane")).contains("holds member a"));
    assert!(failure(manifests.remove_group("worker")).contains("did you mean `workers`?"));
    manifests.remove_group("workers").unwrap();
    assert_eq!(manifests.groups().len(), 1);
}

#[test]
fn set_takes_both_kinds_of_path_and_types_its_values() {
    let mut cluster = stored().cluster().clone();
    for (assignment, pointer, value) in [
        ("cluster.spec.kubernetesVersion=1.30", "/kubernetesVersion", json!("1.30")),
        ("spec.controlPlaneKubelet.maxPods=9", "/masterKubelet/maxPods", json!(9)),
        ("spec.api.access=10.0.0.0/8,::/0", "/kubernetesApiAccess", json!(["10.0.0.0/8", "::/0"])),
        ("spec.kubernetesApiAccess=1.1.1.1/32", "/kubernetesApiAccess/2", json!("1.1.1.1/32")),
        ("spec.networking.subnets[*].zone=az2", "/subnets/1/zone", json!("az2")),
        ("spec.subnets[2].name=third", "/subnets/2", json!({"name": "third"})),
        ("spec.cloudLabels=a.b/c=d=e", "/cloudLabels/a.b~1c", json!("d=e")),
        ("spec.cloudLabels.a.b/c=true", "/cloudLabels/a.b~1c", json!("true")),
        ("spec.networking.topology.dns=None", "/topology/dns/type", json!("None")),
        (
            "spec.networking.cilium.masquerade=false",
            "/networking/cilium/disableMasquerade",
            json!(true),
        ),
        ("spec.externalDNS.provider=none", "/externalDns/provider", json!("none")),
        (
            "spec.cloudProvider.openstack.metadata.configDrive=true",
            "/cloudConfig/openstack/metadata/configDrive",
            json!(true),
        ),
        (
            "spec.networking.topology.bastion.publicName=b.example",
            "/topology/bastion/bastionPublicName",
            json!("b.example"),
        ),
    ] {
        cluster.set(assignment).unwrap();
        assert_eq!(cluster.value()["spec"].pointer(pointer), Some(&value), "{assignment}");
    }
}

#[test]
fn unset_removes_and_never_adds() {
    let mut cluster = stored().cluster().clone();
    cluster.unset("spec.kubelet.maxPods").unwrap();
    cluster.unset("spec.hooks[*].name").unwrap();
    assert_eq!(&cluster, stored().cluster());
    cluster.unset("spec.subnets[0]").unwrap();
    cluster.unset("spec.subnets[*].zone").unwrap();
    cluster.unset("spec.subnets[0].cidr").unwrap();
    assert_eq!(cluster.value()["spec"]["subnets"], json!([{"name": "outer", "type": "Utility"}]));
}

#[test]
fn a_bad_path_changes_nothing() {
    let mut cluster = stored().cluster().clone();
    for (assignment, cause) in [
        ("spec.kubelet.maxPod=1", "did you mean `maxPods`?"),
        ("spec.subnets[5].zone=a", "no item [5] in a list of 2"),
        ("spec.subnets.zone=a", "expected an index"),
        ("spec.hooks[*].name=a", "matches nothing"),
        ("spec.channel[0]=a", "not a list"),
        ("spec.kubelet=a", "this is a block"),
        ("spec.cloudLabels=a", "key=value"),
        ("spec.channel", "PATH=VALUE"),
        ("metadata.name=other.example.org", "cannot change"),
    ] {
        assert!(failure(cluster.set(assignment)).contains(cause), "{assignment}");
        assert_eq!(&cluster, stored().cluster());
    }
}

#[test]
fn an_imported_cluster_names_its_own_network() {
    let list = "spec.cloudConfig.openstack.network.internalNetworkNames";
    let source = with(None, &[&format!("{list}=storage"), &format!("{list}={NAME}")]).unwrap();
    let copied = import::copy(&source.manifests, "new.example.org", "swift://kops/new");
    let line = format!("{list}[1]  {NAME} -> new.example.org");
    assert!(copied.rewritten.contains(&line), "{:?}", copied.rewritten);
    let network = &copied.documents[0].value()["spec"]["cloudConfig"]["openstack"]["network"];
    assert_eq!(network["internalNetworkNames"], serde_json::json!(["storage", "new.example.org"]));
}
