//! Upstream's real charts and manifests, with the add-on sets that the CLI's tests wrote out.

use base64::prelude::*;

use super::*;

/// What the CLI's fixtures use.
const CREDENTIAL: &str = "the-credential-secret";
const REGISTRY: &str = "registry.test/";
/// These run before there is a pod network, DNS or kube-proxy, and while nodes are tainted.
const FIRST_PODS: [&str; 7] = [
    "kube-proxy",
    "calico-node",
    "calico-typha",
    "cilium",
    "cilium-operator",
    "kube-flannel-ds",
    "openstack-cloud-controller-manager",
];

#[test]
#[ignore = "needs tests/lab/addons and a folder of charts"]
fn every_set_is_accepted_in_turn() {
    let lab = Lab::new();
    let mut manager = lab.manager("a");
    let files = fs::read_dir(lab.directory.join("sets")).unwrap().map(|file| file.unwrap().path());
    let files: std::collections::BTreeSet<_> = files.collect();
    assert!(!files.is_empty());
    for (revision, file) in (1..).zip(files) {
        let mut set: Addons = decode(&fs::read(&file).unwrap()).unwrap();
        set.list.retain(|addon| matches!(addon.content, AddonContent::Bundled(_)));
        let mut status = lab.turn(&mut manager, revision, &set);
        for _ in 0..3 {
            // No pod runs here, so cert-manager's webhook would refuse every Certificate.
            for kind in ["mutating", "validating"] {
                let path =
                    format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
                lab.api.send("DELETE", &path, &json!({})).unwrap();
            }
            std::thread::sleep(Duration::from_secs(u64::from(!failing(&status).is_empty())));
            status = lab.turn(&mut manager, revision, &set);
        }
        assert_eq!(status.failures().collect::<Vec<_>>(), [], "{}", file.display());
        assert_eq!(status.addons.len(), set.list.len());

        let mut all = Vec::new();
        for Addon { name, content } in &set.list {
            let AddonContent::Bundled(addon) = content else { continue };
            let render = || manager.renderer.objects(&set, name, addon).unwrap();
            let objects = render();
            assert!(objects == render(), "{name} is rendered differently each time");
            all.extend(objects);
        }
        // For a look by hand.
        fs::write(lab.directory.join(file.file_name().unwrap()), json!(all).to_string()).unwrap();
        for workload in all.iter().filter(|object| object["spec"]["template"].is_object()) {
            check_pods(workload, &all);
            check_rights(&lab.api, workload);
        }
    }
}

fn check_pods(workload: &Value, all: &[Value]) {
    let name = workload["metadata"]["name"].as_str().unwrap();
    let pod = &workload["spec"]["template"]["spec"];
    let text = pod.to_string();
    let list = |key: &str| pod[key].as_array().into_iter().flatten();
    let names = |object: &&Value| text.contains(&object["metadata"]["name"].to_string());

    for container in list("containers").chain(list("initContainers")) {
        assert!(container["image"].as_str().unwrap().starts_with(REGISTRY), "{name}");
    }
    for container in list("containers") {
        let requests = &container["resources"]["requests"];
        assert!(requests["cpu"].is_string() && requests["memory"].is_string(), "{name}");
    }
    assert!(!text.contains("/etc/kubernetes"), "{name} mounts the server's keys");
    assert!(!text.contains(r#""path":"/usr"#), "{name} mounts /usr, which Flatcar keeps read-only");

    let secrets = all.iter().filter(|object| object["kind"] == "Secret").filter(names);
    let mut files = secrets
        .filter_map(|secret| BASE64_STANDARD.decode(secret["data"]["cloud.conf"].as_str()?).ok());
    let has_credential = files.any(|file| String::from_utf8(file).unwrap().contains(CREDENTIAL));
    let needs_it = name.ends_with("controller-manager") || name.ends_with("controllerplugin");
    assert_eq!(has_credential, needs_it, "{name}");
    assert!(
        !needs_it || pod["nodeSelector"]["node-role.kubernetes.io/control-plane"] == "",
        "{name}"
    );

    if FIRST_PODS.contains(&name) {
        assert_eq!(pod["hostNetwork"], true, "{name}");
        assert_ne!(pod["dnsPolicy"], "ClusterFirstWithHostNet", "{name}");
        let any_taint = |it: &Value| {
            it["key"].is_null() && it["effect"].as_str().is_none_or(|e| e == "NoSchedule")
        };
        assert!(list("tolerations").any(any_taint), "{name}");
        let maps = all.iter().filter(|object| object["kind"] == "ConfigMap").filter(names);
        let knows_api = |text: String| text.contains("\"api.internal.");
        assert!(maps.chain([pod]).map(Value::to_string).any(knows_api), "{name} needs kube-proxy");
    }
}

/// A worker holds the token of each pod on it, so none of those may unlock the credential.
fn check_rights(api: &Api, workload: &Value) {
    let (metadata, pod) = (&workload["metadata"], &workload["spec"]["template"]["spec"]);
    if pod["nodeSelector"]["node-role.kubernetes.io/control-plane"] == "" {
        return;
    }
    let namespace = metadata["namespace"].as_str().unwrap_or(bundled::NAMESPACE);
    let account = pod["serviceAccountName"].as_str().or(pod["serviceAccount"].as_str());
    let user = format!("system:serviceaccount:{namespace}:{}", account.unwrap_or("default"));
    for (verb, resource) in [("get", "secrets"), ("list", "secrets"), ("create", "pods")] {
        let wish = json!({"namespace": bundled::NAMESPACE, "verb": verb, "resource": resource});
        let review = json!({"spec": {"user": user, "resourceAttributes": wish}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let allowed = &api.send("POST", path, &review).unwrap()["status"]["allowed"];
        assert_eq!(allowed, false, "{user} may {verb} {resource}");
    }
}
