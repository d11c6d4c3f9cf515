use std::path::{Path, PathBuf};

use base64::prelude::*;
use url::Url;

use super::*;
use crate::spec::{Group, Input, Mode};
use crate::yaml;

const CLUSTER: &str = "
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: demo.k8s.local}
spec:
  kubernetesVersion: 1.34.3
  cloudProvider: openstack
  sshKeyName: key
  networkCIDR: 10.0.0.0/16
  subnets: [{name: a, zone: a, type: Private}]
  etcdClusters: [{name: main, etcdMembers: [{name: a, instanceGroup: control}]}]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control, labels: {kops.k8s.io/cluster: demo.k8s.local}}
spec: {role: Master, image: any, subnets: [a]}
";

fn resolved(manifests: &str) -> Resolved {
    let mut input = Input::default();
    input.read("test.yaml", manifests.as_bytes());
    let name = input.cluster_names().unwrap().remove(0);
    input.apply(&name, None, Mode::Create).unwrap().manifests.view().unwrap()
}

fn with(settings: &Value) -> Resolved {
    let mut documents = yaml::documents(CLUSTER).unwrap();
    documents[0]["spec"].as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    resolved(&yaml::join(documents).unwrap())
}

fn variants() -> BTreeMap<String, Value> {
    yaml::from_str(include_str!("variants.yaml")).unwrap()
}

fn variant(name: &str) -> Resolved {
    with(&variants()[name])
}

fn facts(egress: &Egress) -> CloudFacts<'_> {
    CloudFacts {
        auth_url: "https://keystone.test/v3",
        region: "One",
        interface: "public",
        balancers: Some(ServiceBalancers {
            floating_network_id: Some("found-id".into()),
            ..Default::default()
        }),
        storage: Storage { follows_zones: true, ..Storage::default() },
        credential_id: "the-id",
        credential_secret: "the-credential-secret",
        egress,
    }
}

fn pinned(spec: &Resolved) -> Versions {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(Versions::pin(&spec.cluster, None)).unwrap()
}

fn built_for(spec: &Resolved, facts: &CloudFacts) -> Result<Addons> {
    build(spec, &pinned(spec), facts)
}

fn built(spec: &Resolved) -> Addons {
    built_for(spec, &facts(&Egress::default())).unwrap()
}

fn names(addons: &Addons) -> String {
    addons.list.iter().map(|addon| addon.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// A file of one of our ConfigMaps or Secrets.
fn file(addons: &Addons, object: &str, key: &str) -> String {
    let objects = addons.list.iter().flat_map(|addon| match &addon.content {
        AddonContent::Bundled(bundled) => &bundled.objects[..],
        _ => &[],
    });
    let mut named = objects.filter(|found| found["metadata"]["name"] == object);
    let (found, text) =
        named.find_map(|found| Some((found, found["data"][key].as_str()?))).unwrap();
    match found["kind"] == "Secret" {
        true => String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap(),
        false => text.into(),
    }
}

#[test]
fn the_spec_decides_which_addons_there_are() {
    let listed = variants()
        .into_iter()
        .map(|(name, spec)| format!("{name}: {}\n", names(&built(&with(&spec)))));
    insta::assert_snapshot!(listed.collect::<String>());
}

#[test]
fn only_the_controllers_files_hold_the_credential() {
    let egress = Egress { cloud_ca: Some("PEM".into()), cloud_insecure: true, proxy: None };
    let (provider, floating_network_id) = (Some("ovn".into()), Some("chosen-id".into()));
    let balancers = Some(ServiceBalancers { provider, floating_network_id, are_internal: false });
    let addons =
        built_for(&variant("calico-bpf"), &CloudFacts { balancers, ..facts(&egress) }).unwrap();
    let secrets = ["openstack-cloud-controller", "cinder-csi-controller", "cinder-csi-node"];
    let files = secrets.map(|name| format!("# {name}\n{}", file(&addons, name, "cloud.conf")));
    insta::assert_snapshot!(files.join("\n"));
    for name in &secrets[..2] {
        assert_eq!(file(&addons, name, "ca.crt"), "PEM");
    }
}

#[test]
fn no_disruption_budget_holds_a_lone_worker() {
    for (workers, has_budget) in [(1, false), (2, true)] {
        let mut spec = variant("flannel");
        spec.groups.push(Group { role: Role::Node, min_size: workers, ..spec.groups[0].clone() });
        let text = json!(built(&spec)).to_string();
        assert_eq!(text.contains("PodDisruptionBudget"), has_budget);
        assert_eq!(text.contains(r#""podDisruptionBudget":{"enabled":true"#), has_budget);
    }
}

/// With one group for each name, `minSize`, `maxSize` and `autoscalePriority`.
fn autoscaled(settings: Value, groups: &[(&str, u32, u32, i16)]) -> Resolved {
    let mut spec = with(&json!({
        "networking": {"flannel": {}}, "metricsServer": {"enabled": true},
        "clusterAutoscaler": settings,
    }));
    for &(name, min_size, max_size, autoscale_priority) in groups {
        let (name, role, first) = (name.into(), Role::Node, spec.groups[0].clone());
        spec.groups.push(Group { name, role, min_size, max_size, autoscale_priority, ..first });
    }
    spec
}

#[test]
fn an_autoscaled_clusters_addons_are_those_of_a_fixed_one_of_its_present_size() {
    let of = |min, max| built(&autoscaled(json!({"enabled": true}), &[("work", min, max, 0)]));
    for (min, now) in [(0, 0), (0, 1), (0, 2), (1, 33), (3, 500), (40, 5), (2, 1)] {
        let published = of(min, 600);
        let applied = published.sized(|| Ok::<_, ()>(now)).unwrap();
        assert!(*applied == of(now.max(min), now.max(min)), "{min} {now}");
    }
    assert!(json!(of(33, 33)).to_string().contains(r#""replicas":3"#));
    assert!(of(2, 2).sized(|| Err("a fixed cluster's workers are not counted")).is_ok());
}

#[test]
fn priorities_come_from_the_groups_unless_the_spec_has_its_own() {
    const MAP: &str = "cluster-autoscaler-priority-expander";
    let groups = [("a.b", 0, 2, 10), ("c", 0, 2, -5), ("d", 1, 2, -5), ("fixed", 1, 1, 99)];
    let mut settings = json!({"enabled": true, "expander": "priority"});
    let of = |settings: &Value| built(&autoscaled(settings.clone(), &groups));
    assert_eq!(
        file(&of(&settings), MAP, "priorities"),
        concat!(r#"0: ["^c/","^d/"]"#, "\n", r#"15: ["^a\\.b/"]"#, "\n")
    );
    settings["customPriorityExpanderConfig"] = json!({"010": [".*"], "9": ["gpu"]});
    assert_eq!(file(&of(&settings), MAP, "priorities"), "9: [\"gpu\"]\n10: [\".*\"]\n");
    settings["createPriorityExpanderConfig"] = false.into();
    assert!(!json!(of(&settings)).to_string().contains(MAP));
}

#[test]
fn a_copy_of_the_channel_gains_the_autoscaler_of_its_minor() {
    let spec = autoscaled(json!({"enabled": true}), &[]);
    let mut older = json!(pinned(&spec));
    for table in ["versions", "sources"] {
        older[table].as_object_mut().unwrap().remove("cluster-autoscaler").unwrap();
    }
    let mut older: Versions = serde_json::from_value(older).unwrap();
    older.borrow_from(&pinned(&spec), &recent(&spec.cluster));
    assert!(older.version("cluster-autoscaler").unwrap().starts_with("1.34."));
}

#[test]
fn a_copy_of_the_channel_gains_a_later_addon_and_moves_nothing_else() {
    let spec = variant("flannel");
    let (whole, recent) = (pinned(&spec), recent(&spec.cluster));
    let mut older = json!(whole);
    older["versions"]["coredns"] = "1.11.0".into();
    for table in ["versions", "sources", "sha256"] {
        let entries = older[table].as_object_mut().unwrap();
        entries.retain(|key, _| !key.contains("snapshot") && !key.contains("problem"));
    }
    let (mut older, egress) = (serde_json::from_value(older).unwrap(), Egress::default());
    assert!(build(&spec, &older, &facts(&egress)).is_err());
    older.borrow_from(&whole, &recent);
    let (gone, new) = changes(&built(&spec), &build(&spec, &older, &facts(&egress)).unwrap());
    assert_eq!((gone.len(), new), (1, vec!["coredns 1.11.0".into()]));
}

#[test]
fn balancers_are_off_without_octavia() {
    let egress = Egress::default();
    let addons =
        built_for(&variant("flannel"), &CloudFacts { balancers: None, ..facts(&egress) }).unwrap();
    let conf = file(&addons, "openstack-cloud-controller", "cloud.conf");
    assert!(conf.contains("[LoadBalancer]\nenabled=\"false\"\n"), "{conf}");
}

#[test]
fn the_node_cache_leaves_custom_names_to_coredns() {
    let addons = built(&variant("calico-typha"));
    let files =
        [file(&addons, "coredns", "Corefile"), file(&addons, "node-local-dns", "Corefile.base")];
    insta::assert_snapshot!(files.join("\n# node-local-dns\n"));
}

#[test]
fn changes_are_named_without_secrets() {
    let before = built(&variant("own-cni"));
    assert_eq!(changes(&before, &before), (vec![], vec![]));
    let after = built(&with(&json!({
        "kubernetesVersion": "1.34.4",
        "networking": {"cni": {}},
        "kubeDNS": {"cpuRequest": "1"},
        "metricsServer": {"enabled": true},
    })));
    let (gone, new) = changes(&before, &after);
    assert_eq!(
        gone,
        [
            "kube-proxy 1.34.3",
            "coredns 1.14.2",
            "https://addons.test/cni.yaml",
            "swift://addons/index.yaml"
        ]
    );
    assert_eq!(
        new,
        ["kube-proxy 1.34.4", "coredns 1.14.2 with other settings", "metrics-server 3.13.1"]
    );
}

#[test]
fn a_live_cluster_keeps_its_pod_network() {
    let live = built(&variant("calico-typha"));
    let kept = |other: Addons| keep_pod_network(&live.pod_network, &other.pod_network);
    let refusal = |other| kept(built(&variant(other))).unwrap_err().to_string();
    assert!(
        refusal("cilium")
            .starts_with("spec.networking of a live cluster cannot change from calico to cilium")
    );
    assert!(refusal("calico-bpf").contains("calico.encapsulationMode of a live cluster"));
    assert!(kept(built(&with(&json!({"networking": {"calico": {}}})))).is_ok());
}

#[test]
fn doubtful_settings_are_warned_of() {
    assert!(variants().values().all(|spec| warnings(&with(spec)).is_empty()));
    for (spec, expected) in [
        ("{networking: {flannel: {}}, kubeProxy: {enabled: false}}", "no Service will work"),
        (
            "{networking: {cilium: {tunnel: disabled, autoDirectNodeRoutes: false}}}",
            "routes that you add",
        ),
        ("{networking: {cilium: {enableEncryption: true}}}", "cilium-ipsec-keys"),
        (
            "{networking: {cni: {}}, cloudControllerManager: {clusterName: kubernetes}}",
            "other cluster's",
        ),
        ("{networking: {cni: {}}, channel: alpha}", "`stable` is used"),
    ] {
        let found = warnings(&with(&yaml::from_str(spec).unwrap()));
        assert!(found.len() == 1 && found[0].contains(expected), "{found:?}");
    }
}

/// The paths of the fields below `path` that the spec accepts without a warning.
fn fields(schema: &Value, node: &Value, path: String) -> Vec<String> {
    if let Some(reference) = node["$ref"].as_str() {
        return fields(schema, schema.pointer(&reference[1..]).unwrap(), path);
    }
    if let Some(choices) = node["anyOf"].as_array().or(node["oneOf"].as_array()) {
        let choices = choices.iter().filter(|choice| choice["type"] != "null");
        return choices.flat_map(|choice| fields(schema, choice, path.clone())).collect();
    }
    let Some(properties) = node["properties"].as_object() else { return vec![path] };
    properties
        .iter()
        .flat_map(|(key, node)| fields(schema, node, format!("{path}/{key}")))
        .collect()
}

#[test]
fn every_field_of_an_addon_reaches_it() {
    let blocks = "/networking/ /kubeDNS/ /kubeProxy/ /cloudControllerManager/ /certManager/ /metricsServer/ \
        /snapshotController/ /nodeProblemDetector/ \
        /cloudConfig/openstack/blockStorage/ /cloudConfig/openstack/loadbalancer/ \
        /cloudConfig/openstack/monitor/ /cloudConfig/openstack/network/";
    // These have a single meaning, or are for the cloud's resources, or reach it as facts.
    // A release that the channel lacks takes two fields at once, which the test of classes edits.
    let elsewhere = "/hash /flannel/version /kubeDNS/provider /bs-version /override-volume-az /useOctavia /flavorID \
        /floatingNetwork /floatingSubnet /networking/cni /availabilityZoneHints /network/mtu \
        /loadbalancer/provider /floatingNetworkID /csiTopologySupport";
    let samples = json!([
        true, false, 7, "x", "7s", "10.9.9.9", "vxlan", "ipip", "udp", "geneve", "wireguard", "3.31.3", "1.18.6",
        ["x"], {"x": "y"}, {"x": true}, {"x": ["y"]},
    ]);
    let schema = schemars::schema_for!(Cluster).to_value();
    let bases = ["cilium", "calico-typha", "calico-bpf", "flannel"].map(variant);
    let bases = bases.map(|spec| (json!(spec.cluster), built(&spec), spec));
    let versions = pinned(&bases[0].2);
    let takes_effect = |field: &str, sample: &Value| {
        bases.iter().any(|(cluster, before, spec)| {
            let (parent, key) = field.rsplit_once('/').unwrap();
            if !cluster.pointer(parent).is_some_and(|block| block[key] != *sample) {
                return false;
            }
            let (mut cluster, mut spec) = (cluster.clone(), spec.clone());
            cluster.pointer_mut(parent).unwrap()[key] = sample.clone();
            let Ok(changed) = serde_json::from_value(cluster) else { return false };
            spec.cluster = Cluster { name: spec.cluster.name, ..changed };
            build(&spec, &versions, &facts(&Egress::default()))
                .is_ok_and(|after| after.list != before.list)
        })
    };
    let mut fields = fields(&schema, &schema, String::new());
    fields.retain(|field| blocks.split_whitespace().any(|block| field.starts_with(block)));
    assert!(fields.len() > 150, "{fields:?}");
    fields.retain(|field| !elsewhere.split_whitespace().any(|end| field.ends_with(end)));
    fields.retain(|field| {
        !samples.as_array().unwrap().iter().any(|sample| takes_effect(field, sample))
    });
    assert_eq!(fields, [""; 0]);
}

#[test]
#[ignore = "a step of tests/lab/addons"]
fn write_sets_for_the_lab() {
    let setting = |name| std::env::var(name).unwrap();
    let mirror = PathBuf::from(setting("LAB_MIRROR"));
    let mut specs = BTreeMap::new();
    for minor in setting("LAB_MINORS").split_whitespace() {
        for (name, mut spec) in variants() {
            spec["kubernetesVersion"] = minor.into();
            specs.insert(format!("{minor}-{name}"), with(&spec));
        }
    }
    for file in std::fs::read_dir(mirror.join("clusters")).into_iter().flatten().flatten() {
        let spec = resolved(&std::fs::read_to_string(file.path()).unwrap());
        specs.insert(file.file_name().into_string().unwrap(), spec);
    }
    let egress = Egress { cloud_ca: Some("PEM".into()), ..Egress::default() };
    for (name, mut spec) in specs {
        spec.cluster.assets.file_repository = Some("http://127.0.0.1:8080".into());
        spec.cluster.assets.container_registry = Some("registry.test".into());
        if mirror.join("channel.yaml").exists() {
            spec.cluster.channel = Url::from_file_path(mirror.join("channel.yaml")).unwrap().into();
        }
        let set = nodeup_bundle::encode(&built_for(&spec, &facts(&egress)).unwrap()).unwrap();
        std::fs::write(
            Path::new(&setting("LAB_ADDONS_DIR")).join(format!("sets/{name}.json")),
            set,
        )
        .unwrap();
    }
}
