use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use nodeup_bundle::{StoreAccess, StoreService, Ticket};
use secrecy::ExposeSecret;
use serde_json::json;

use super::bundle::{ControlPlaneFacts, ServerFacts};
use super::*;
use crate::pki::Keys;
use crate::spec::{Group, Input, Mode, Role};
use crate::yaml;

const MANIFEST: &str = include_str!("tests.yaml");

/// With versions as an earlier run stored them, whatever the channel says by now.
fn setup(manifest: &str) -> (BootConfig, [Group; 2]) {
    let mut input = Input::default();
    input.read("tests.yaml", manifest.as_bytes());
    let spec =
        input.apply("c.example.org", None, Mode::Create).unwrap().manifests.resolve().unwrap();
    let mut stored = json!(Versions::pin(&spec.cluster, None).now_or_never().unwrap().unwrap());
    for (name, version) in [
        ("containerd", "2.1.1"),
        ("runc", "1.3.1"),
        ("cni-plugins", "1.6.1"),
        ("etcd", "3.6.1"),
        ("pause", "3.10"),
    ] {
        stored["versions"][name] = json!(version);
    }
    for part in ["versions", "sources"] {
        stored[part].as_object_mut().unwrap().remove("crictl");
    }
    let versions = serde_json::from_value(stored).unwrap();
    let setup = BootConfig::new(&spec, &versions, &Secrets::default(), &Egress::default());
    (setup, spec.groups.try_into().unwrap())
}

fn bundle(setup: &BootConfig, group: &Group, keys: &Keys) -> Value {
    let address = [10, 0, 0, 7].into();
    let control_plane = (group.role == Role::ControlPlane).then(|| ControlPlaneFacts {
        token: "id".into(),
        seeds: BTreeMap::new(),
        peers: [(crate::spec::SlotId::new("plane", 1), address)].into(),
        volumes: ["main", "events"]
            .map(|etcd| (etcd.into(), (format!("{etcd}-volume"), true)))
            .into(),
        store: StoreAccess {
            service: StoreService::Swift { auth_url: "auth".into(), account_url: "account".into() },
            credential_id: "id".into(),
            credential_secret: "secret".into(),
            published_path: "published".into(),
            backups_path: "backups/".into(),
            keys: Default::default(),
        },
    });
    let place = ServerFacts {
        name: "server-1-abc".into(),
        address,
        api_addresses: vec![[10, 0, 0, 2].into()],
        control_plane,
        now: jiff::Timestamp::now(),
    };
    json!(bundle::build(setup, group, "amd64", &place, keys).unwrap())
}

fn keys() -> Keys {
    Keys::generate("c.example.org", ["main", "events"], jiff::Timestamp::now()).unwrap()
}

/// Random keys, and downloads that the channel's tests cover, are folded to a word.
fn stable(value: &Value) -> Value {
    match value {
        Value::String(text) if text.contains("-----BEGIN") || text.contains("secretbox") => {
            json!("...")
        }
        Value::Object(fields) if fields.contains_key("download") => {
            fields["download"]["url"].clone()
        }
        Value::Object(fields) => fields.iter().map(|(name, value)| (name, stable(value))).collect(),
        Value::Array(items) if items.len() == 1 && items[0].is_string() => items[0].clone(),
        Value::Array(items) => items.iter().map(stable).collect(),
        value => value.clone(),
    }
}

#[test]
fn a_workers_bundle() {
    let ((setup, [_, workers]), keys) = (setup(MANIFEST), keys());
    let bundle = bundle(&setup, &workers, &keys);
    insta::assert_snapshot!(yaml::to_string(&stable(&bundle)).unwrap());
    assert_eq!(
        bundle.to_string().matches("BEGIN PRIVATE KEY").count(),
        1,
        "only the kubelet's own"
    );
}

#[test]
fn a_control_planes_bundle() {
    let ((setup, [plane, _]), keys) = (setup(MANIFEST), keys());
    let bundle = bundle(&setup, &plane, &keys);
    let own = json!({"kubelet": bundle["kubelet"], "files": bundle["files"], "plane": bundle["control_plane"]});
    insta::assert_snapshot!(yaml::to_string(&stable(&own)).unwrap());
    for ca in ["etcd-clients-ca", "etcd-peers-ca-main", "apiserver-aggregator-ca"] {
        let key = json!(
            keys.keyset(ca).unwrap().primary().unwrap().private_key().unwrap().expose_secret()
        );
        assert!(
            !bundle.to_string().contains(key.to_string().trim_matches('"')),
            "{ca} stays in the store"
        );
    }
}

#[test]
fn a_kubelets_first_certificate_ends_within_the_hour_and_is_due_for_renewal() {
    let (setup, [_, workers]) = setup(MANIFEST);
    let bundle = bundle(&setup, &workers, &keys());
    let identity = bundle["kubelet"]["identity"].as_str().unwrap();
    let (_, pem) = x509_parser::pem::parse_x509_pem(identity.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    assert_eq!(certificate.subject().to_string(), "O=system:nodes, CN=system:node:server-1-abc");
    let (start, end) =
        (certificate.validity.not_before.timestamp(), certificate.validity.not_after.timestamp());
    let left = end - jiff::Timestamp::now().as_second();
    // A kubelet renews at a random point between 70% and 90% of the life.
    assert!(left <= 3600 && left * 10 < end - start, "{left} s of {} left", end - start);
}

#[test]
fn defaults_give_way_to_the_spec() {
    let keys = keys();
    let scheduler = "/control_plane/scheduler";
    let rule = "cloudConfig: {openstack: {securityGroupRules: {controlPlane: [{protocol: tcp, portRangeMin: 10259, \
        portRangeMax: 10259, remoteManagedGroups: [workers]}]}}}";
    let authentication =
        "kubeAPIServer:\n    authenticationConfigFile: /srv/kubernetes/assets/audit";
    let cases = [
        (
            vec![("qps: \"50\"", "cpuLimit: 20m")],
            scheduler,
            "/resources/requests/cpu",
            json!("20m"),
        ),
        (
            vec![("qps: \"50\"", "enableProfiling: true")],
            scheduler,
            "/flags/profiling",
            json!(["true"]),
        ),
        (
            vec![("qps: \"50\"", "bindAddress: 0.0.0.0")],
            scheduler,
            "/flags/bind-address",
            json!(["0.0.0.0"]),
        ),
        (
            vec![("additionalSans: [k8s.example.org]", rule)],
            scheduler,
            "/flags/bind-address",
            Value::Null,
        ),
        (
            vec![("qps: \"50\"", "authorizationAlwaysAllowPaths: [/metrics]")],
            scheduler,
            "/flags/authorization-always-allow-paths",
            json!(["/metrics,/healthz"]),
        ),
        (
            vec![
                ("kubeAPIServer:", authentication),
                ("content: hunter2", "content: 'anonymous: {enabled: true}'"),
            ],
            "/control_plane/api_server",
            "/flags/anonymous-auth",
            Value::Null,
        ),
        (
            vec![("anonymousAuth: false", "tlsMinVersion: VersionTLS13")],
            "/kubelet",
            "/config/tlsCipherSuites",
            Value::Null,
        ),
        (
            vec![("anonymousAuth: false", "systemCgroups: /system.slice")],
            "/kubelet",
            "/config/cgroupRoot",
            json!("/"),
        ),
        (
            vec![("anonymousAuth: false", "featureGates: {GracefulNodeShutdown: 'false'}")],
            "/kubelet",
            "/config/shutdownGracePeriod",
            json!("0s"),
        ),
    ];
    for (edits, part, field, expected) in cases {
        let manifest =
            edits.iter().fold(MANIFEST.to_owned(), |text, (from, to)| text.replace(from, to));
        let (setup, [plane, _]) = setup(&manifest);
        let bundle = bundle(&setup, &plane, &keys);
        let found = bundle.pointer(part).unwrap().pointer(field);
        assert_eq!(found.unwrap_or(&Value::Null), &expected, "{edits:?}");
    }
}

fn inputs(manifest: &str) -> [BTreeMap<String, String>; 2] {
    let (setup, groups) = setup(manifest);
    groups.map(|group| inputs::of(&setup, &group).unwrap())
}

/// If this snapshot changes, every existing server becomes outdated.
#[test]
fn inputs_are_a_stored_format() {
    let text = yaml::to_string(&inputs(MANIFEST)).unwrap();
    assert!(!text.contains("hunter2"));
    insta::assert_snapshot!(text);
}

#[test]
fn an_edit_changes_only_the_inputs_of_the_servers_that_it_reaches() {
    let before = inputs(MANIFEST);
    for (old, new, plane, workers) in [
        ("maxPods: 50", "maxPods: 60", "", "kubelet"),
        ("anonymousAuth: false", "anonymousAuth: true", "kubelet", ""),
        ("auditLogMaxAge: 3", "auditLogMaxAge: 4", "kubeAPIServer", ""),
        ("content: cluster", "content: other", "fileAssets", ""),
        ("1.34.3", "1.34.4", "kubernetesVersion", "kubernetesVersion"),
        ("version: 2.0.7", "version: 2.0.8", "", "containerd.version"),
        ("sshKeyName: key", "sshKeyName: key\n  ntp: {managed: false}", NTP_INPUT, NTP_INPUT),
        ("logLevel: warn", "logLevel: warn\n    installCriCtl: false", "", ""),
        (
            "role: Node",
            "role: Node\n  volumeMounts: [{device: /dev/vdb, path: /d, filesystem: xfs}]",
            "",
            "volumeMounts",
        ),
        ("team: web", "team: db", "", "nodeLabels"),
        ("kubernetes.io/web", "kubernetes.io/db", "", ""),
        ("role: Node", "role: Node\n  minSize: 7", "", ""),
        ("sshKeyName: key", "sshKeyName: key\n  sshAccess: [10.0.0.0/8]", "", ""),
        ("manager: {", "manager: {backupRetentionDays: 1, ", "", ""),
    ] {
        let after = inputs(&MANIFEST.replace(old, new));
        let changed = |at: usize| -> String {
            let differing =
                after[at].iter().filter(|(name, value)| before[at].get(*name) != Some(value));
            differing.map(|(name, _)| name.as_str()).collect()
        };
        assert_eq!([changed(0), changed(1)], [plane, workers], "{new}");
    }
}

#[test]
fn what_a_bastion_cannot_use_is_named() {
    let (setup, [_, workers]) = setup(MANIFEST);
    assert_eq!(unused_on_bastion(&setup.cluster, &workers), [""; 0]);
    let bastions = Group { role: Role::Bastion, ..workers };
    assert_eq!(
        unused_on_bastion(&setup.cluster, &bastions),
        ["fileAssets", "kubelet", "containerd", "taints"]
    );
}

#[test]
fn the_clusters_own_key_can_always_read_secrets() {
    let providers = |given: Option<Value>| -> Vec<String> {
        let config: Value =
            serde_json::from_str(&encryption::config(&[(1, &"key".into())], given.as_ref()))
                .unwrap();
        let providers = config["resources"].as_array().unwrap().last().unwrap()["providers"]
            .as_array()
            .unwrap();
        providers
            .iter()
            .flat_map(|provider| provider.as_object().unwrap().keys().cloned())
            .collect()
    };
    let given = |resource| {
        Some(json!({"resources": [{"resources": [resource], "providers": [{"aescbc": {}}]}]}))
    };
    assert_eq!(providers(None), ["secretbox", "identity"]);
    assert_eq!(providers(given("configmaps")), ["secretbox", "identity"]);
    assert_eq!(providers(given("*.*")), ["aescbc", "secretbox"]);
}

#[test]
fn urls_stay_text_in_the_script() {
    let odd = "https://swift/it's $(a) `b` \"c\"\nEOF\n?x=1&y=2";
    let egress = Egress { cloud_ca: Some(odd.into()), ..Egress::default() };
    let ticket = Ticket {
        bundle_url: odd.into(),
        bundle_sha256: "0".into(),
        bundle_key: nodeup_bundle::SecretKey::generate().unwrap(),
        discard_url: odd.into(),
        egress,
    };
    let script = user_data::script(&ticket, odd, "0").unwrap();
    let variables = script.strip_suffix(include_str!("start.sh")).unwrap();
    let show = r#"eval "set -- $CURL_ARGUMENTS"; printf '%s|' "$TICKET" "$CLOUD_CA" "$@""#;
    let shown = std::process::Command::new("sh")
        .args(["-c", &format!("{variables}{show}")])
        .output()
        .unwrap();
    let ticket = nodeup_bundle::encode(&ticket).unwrap();
    let expected = format!("{ticket}|{odd}|--globoff|--cacert|cloud-ca.crt|{odd}|");
    assert_eq!(String::from_utf8(shown.stdout).unwrap(), expected);
}

#[test]
fn extra_parts_come_first_and_cannot_end_the_message() {
    let (setup, [plane, workers]) = setup(MANIFEST);
    assert_eq!(user_data::assemble(&setup, &plane, Some("script")), "script");
    let message = user_data::assemble(&setup, &workers, Some("script"));
    let proxy = setup.egress.proxy.as_ref().unwrap().apt_settings();
    assert!(proxy.contains("Acquire::https::Proxy \"http://proxy.example.org:3128\";\n"));
    assert!(proxy.contains("Acquire::http::Proxy::a.org \"DIRECT\";\n"));
    let packages = json!({"apt": {"conf": proxy}, "packages": ["nfs-common"]});
    let parts = message.strip_suffix("--kopstack--\n").unwrap().split("--kopstack\n").skip(1);
    let bodies = parts
        .map(|part| BASE64_STANDARD.decode(part.split_once("\n\n").unwrap().1.replace('\n', "")));
    assert_eq!(
        Vec::from_iter(bodies.map(|body| String::from_utf8(body.unwrap()).unwrap())),
        [
            &format!("#cloud-config\n{packages}\n"),
            "#!/bin/sh\necho hunter2\n--kopstack--\n",
            "script"
        ]
    );
}

#[test]
fn a_teams_keys_follow_the_groups_own_parts_and_stay_text() {
    let (mut setup, [_, workers]) = setup(MANIFEST);
    let odd = include_str!("../../tests/fixtures/team.pub").replace("server", "\"]} # $(é)");
    setup.team_keys = crate::spec::SshKey::parse_all(&odd).unwrap();
    let message = user_data::assemble(&setup, &workers, None);
    let last = message.strip_suffix("--kopstack--\n").unwrap().rsplit("\n\n").next().unwrap();
    let last = String::from_utf8(BASE64_STANDARD.decode(last.replace('\n', "")).unwrap()).unwrap();
    let config = crate::yaml::documents(&last).unwrap().remove(0);
    let keys = Vec::from_iter(odd.lines().filter(|line| line.contains("AAAA")));
    assert_eq!(config["ssh_authorized_keys"], json!(keys));
}

#[test]
fn user_data_stays_within_novas_limit() {
    let of_size = |size| nodeup_bundle::user_data::encode(&"x".repeat(size)).unwrap();
    assert!(of_size(49149).len() <= 65535 && of_size(49149).starts_with("eHh4"));
    assert!(BASE64_STANDARD.decode(of_size(49150)).unwrap().starts_with(&[0x1f, 0x8b]));
}

#[test]
fn the_autoscaler_has_its_minors_image_from_the_mirror_and_the_specs_flags() {
    assert!(autoscaler(&setup(MANIFEST).0).unwrap().is_none());
    let block = "  clusterAutoscaler: {enabled: true, expander: priority, \
                 scaleDownUnneededTime: 90s, skipNodesWithLocalStorage: false, cpuRequest: 200m}";
    let config =
        setup(&MANIFEST.replacen("  sshKeyName:", &format!("{block}\n  sshKeyName:"), 1)).0;
    let component = autoscaler(&config).unwrap().unwrap();
    let image = &component.image;
    assert!(
        image.starts_with("mirror.example.org/autoscaling/cluster-autoscaler:v1.34."),
        "{image}"
    );
    assert_eq!(component.resources, json!({"requests": {"cpu": "200m", "memory": "128Mi"}}));
    for (flag, value) in [
        ("expander", "priority,least-waste"),
        ("scale-down-unneeded-time", "1m30s"),
        ("skip-nodes-with-local-storage", "false"),
        ("skip-nodes-with-system-pods", "true"),
    ] {
        assert_eq!(component.flags[flag], [value]);
    }
    assert!(!component.flags.contains_key("new-pod-scale-up-delay"));
}
