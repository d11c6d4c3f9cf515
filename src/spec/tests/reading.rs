use serde_json::{Value, json};

use super::*;

#[test]
fn a_file_in_kops_layout_prints_back_byte_for_byte() {
    let through_store: Manifests = serde_json::from_value(json!(stored())).unwrap();
    let with_ranges = edited(&[
        ("- name: inner", "- cidr: 10.0.128.0/17\n    name: inner"),
        ("- name: outer", "- cidr: 10.0.0.0/20\n    name: outer"),
    ]);
    assert_eq!(yaml::join(through_store.documents()).unwrap(), with_ranges);
}

#[test]
fn encodings_order_and_layout_do_not_matter() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let windows = format!("\u{feff}# note\n---\n---\n{FILE}---\n# end\n").replace('\n', "\r\n");
    let reversed = FILE.rsplit("---\n").collect::<Vec<_>>().join("---\n");
    let unlabelled = FILE.replace("  labels:\n    kops.k8s.io/cluster: shop.example.org\n", "");
    let documents = json!(stored().documents().collect::<Vec<_>>());
    for bytes in [
        utf16(&windows),
        windows.into(),
        reversed.into(),
        unlabelled.into(),
        FILE.replace("kops.k8s.io/v1alpha2", "kops/v1alpha2").into(),
        documents.to_string().into(),
        format!("{documents:#}").replace("  ", "\t").into(),
        json!({"apiVersion": "v1", "kind": "List", "items": documents}).to_string().into(),
    ] {
        assert_eq!(create(bytes).unwrap().manifests, stored());
    }
}

#[test]
fn scalars_take_the_type_that_the_field_wants() {
    let fields = "1.30
  encryptionConfig: yes
  cloudLabels: {code: 007, 'on': off, blank: }
  fileAssets: [{name: motd, mode: 0644, content: 1e3}]
  rollingUpdate: {maxSurge: 2, maxUnavailable: 25%}
  kubelet: &kubelet {maxPods: 50, featureGates: {NodeSwap: true}}
  masterKubelet: {maxPods: 20, <<: *kubelet}";
    let manifests = create(edited(&[("1.34.3", fields)])).unwrap().manifests;
    let printed = yaml::join(manifests.documents()).unwrap();
    assert_eq!(create(&printed).unwrap().manifests, manifests);
    assert!(printed.contains("kubernetesVersion: \"1.30\"") && printed.contains("mode: \"0644\""));

    let cluster = manifests.resolve().unwrap().cluster;
    assert_eq!(cluster.kubernetes_version, KubernetesVersion { minor: 30, exact: None });
    assert!(cluster.encryption_config);
    assert_eq!(json!(cluster.cloud_labels), json!({"code": "007", "on": "off", "blank": ""}));
    assert_eq!(cluster.file_assets[0].content, "1e3");
    assert_eq!(cluster.rolling_update.max_surge, Some(Amount::Count(2)));
    assert_eq!(
        json!(cluster.master_kubelet),
        json!({"maxPods": 20, "featureGates": {"NodeSwap": "true"}})
    );
}

#[test]
fn every_mistake_shows_once_with_its_line() {
    insta::assert_snapshot!(failure(create(edited(&[
        (
            "  cloudProvider:",
            "  nodeAuthorization: {enabled: true}\n  maxPods: 3\n  cloudProvider:"
        ),
        ("etcdMembers", "etcdMember"),
        ("1.34.3", "1.34.3\n  useOctavia: true\n  sshAccess: [10.1.2.3/8, 10.1.2.3]"),
        ("calico: {}", "weave: {}"),
        ("type: Private", "type: private\n    cidr: 192.168.0.0/24"),
        ("role: Master", "role: Master\n  minSize: two"),
        ("role: Node", "role: Node\n  maxSzie: 5\n  subnets:\n  - iner"),
    ]))));
}

#[test]
fn mistakes_that_stop_the_reading_come_with_the_others() {
    insta::assert_snapshot!(failure(create(edited(&[
        ("  networkCIDR:", "  networkCIDR: 10.9.0.0/16\n  chanel: stable\n  networkCIDR:"),
        ("kind: InstanceGroup", "kind: Instancegroup"),
        ("v1alpha2\nkind: InstanceGroup", "v1alpha1\nkind: InstanceGroup"),
        ("publicKey: ", "publicKey: a: "),
    ]))));
}

#[test]
fn a_no_break_space_is_named() {
    for (text, line) in
        [("apiVersion: ", 1), ("kind: ", 2), ("  cloudProvider", 6), (": openstack", 6)]
    {
        let report = failure(create(edited(&[(text, &text.replace(' ', "\u{a0}"))])));
        assert!(report.contains(&format!("line {line} holds a no-break space")), "{report}");
    }
}

#[test]
fn a_slip_in_the_api_group_is_no_add_on_object() {
    for version in ["kops.k8.io/v1alpha2", "v1alpha2"] {
        let text =
            edited(&[("kops.k8s.io/v1alpha2\nkind: Inst", &format!("{version}\nkind: Inst"))]);
        assert!(failure(create(text)).contains("unsupported `apiVersion`"));
    }
}

#[test]
fn other_objects_are_kept_as_kubectl_reads_them() {
    let object =
        "{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, mode: 0644}";
    let resolved = create(format!("{object}\n---\n{FILE}")).unwrap().manifests.resolve().unwrap();
    assert_eq!(resolved.objects.len(), 1);
    assert_eq!(resolved.objects[0]["mode"], 0o644);
}

#[test]
fn one_file_may_hold_several_clusters() {
    let both = format!("{FILE}---\n{}", FILE.replace(NAME, "lab.example.org"));
    assert_eq!(input(&both).cluster_names().unwrap(), [NAME, "lab.example.org"]);
    assert_eq!(create(&both).unwrap().manifests, stored());
    let stray = both + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: x}}";
    assert!(failure(input(stray).cluster_names()).contains("say which cluster this belongs to"));
}

#[test]
fn no_invalid_cluster_name_gets_out() {
    let group = FILE.split("---").nth(1).unwrap();
    for name in ["../../etc.d", "nodot", "Upper.example.org", "a b.c", "\"\"", "[a.b]"] {
        for text in [FILE, group] {
            assert!(input(text.replace(NAME, name)).cluster_names().is_err(), "{name}");
        }
    }
    assert_eq!(failure(input("# nothing\n").cluster_names()), "the input holds no manifest");
}

#[test]
fn a_private_key_is_never_echoed() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0\n-----END OPENSSH PRIVATE KEY-----\n";
    let (start, _) = FILE.split_once("ssh-ed25519").unwrap();
    for report in [
        failure(create(key)),
        failure(create(format!("{start}{key:?}"))),
        failure(create(format!("{start}|\n    {}", key.replace('\n', "\n    ")))),
        failure(Document::ssh_credential(NAME, key)),
    ] {
        assert!(!report.contains("c2VjcmV0"), "{report}");
    }
}

#[test]
fn oversized_and_cut_off_yaml_is_refused() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (text, cause) in [
        (format!("a0: &a0 x\n{}", doubling.collect::<String>()), "too much data"),
        ("- ".repeat(10_000), "levels deep"),
        ("a: &a [*a]".into(), "its own anchor"),
        ("a: 1\n\0b: 2".into(), "line 2"),
        ("a: {{ .name }}".into(), "template"),
        ("a: !secret x".into(), "unknown tag"),
        ("#".repeat(17 << 20), "larger than"),
    ] {
        assert!(failure(yaml::documents(&text)).contains(cause), "{cause}");
    }
}

#[test]
fn other_files_keep_their_digits_and_merge() {
    let text = "base: &b {id: 12345, pin: 007}\nown: {<<: *b, version: 1.30, verify: no}";
    let own = json!({"id": 12345, "pin": "007", "version": "1.30", "verify": false});
    assert_eq!(yaml::from_str::<Value>(text).unwrap()["own"], own);
    assert_eq!(yaml::text_tree(text).unwrap()["own"]["verify"], "no");
    assert_eq!(yaml::from_str::<Vec<String>>("[12345]").unwrap(), ["12345"]);
}

#[test]
fn text_that_yaml_1_1_would_misread_is_quoted() {
    for text in
        ["no", "On", "y", "12:30", "1_000", "0644", "1e3", "2026-01-02", "~", "", "=", "<<", ".inf"]
    {
        assert_eq!(yaml::to_string(text).unwrap(), format!("\"{text}\"\n"));
    }
    for text in ["10.0.0.0/16", "1.34.3", "100Mi", "Debian 12", "::/0"] {
        assert_eq!(yaml::to_string(text).unwrap(), format!("{text}\n"));
    }
}
