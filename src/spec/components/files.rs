//! Whether the files that flags name will be on a server.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::spec::{Cluster, Group, Role};

/// What nodeup writes on every node, and what every image has.
const EVERYWHERE: &str = "/etc/kubernetes/ca.crt /etc/resolv.conf /run/systemd/resolve/resolv.conf \
    /etc/ssl/certs/ca-certificates.crt /dev/null";

/// What nodeup writes on control planes, by folder under /etc/kubernetes.
const ON_CONTROL_PLANES: &[(&str, &str)] = &[
    ("", "admin.conf admin.pem kubelet-server.pem"),
    (
        "kube-apiserver/",
        "aggregator-ca.crt aggregator.pem encryption.yaml etcd-ca.crt etcd.pem kubelet.pem \
         server.pem service-account.crt service-account.key",
    ),
    (
        "kube-controller-manager/",
        "client.pem kubeconfig service-account.key signing.crt signing.key",
    ),
    ("kube-scheduler/", "client.pem kubeconfig"),
];

/// A hook or user data that mentions a file is taken to make it.
pub fn is_provided(cluster: &Cluster, group: &Group, path: &str) -> bool {
    let is_listed = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let is_ours = ON_CONTROL_PLANES.iter().any(|(folder, names)| {
        let name = path.strip_prefix("/etc/kubernetes/").and_then(|it| it.strip_prefix(folder));
        group.role == Role::ControlPlane && name.is_some_and(|name| is_listed(names, name))
    });
    let hooks = cluster.hooks.iter().chain(&group.hooks).filter(|hook| group.is_among(&hook.roles));
    let mut scripts = (hooks.flat_map(|hook| {
        hook.manifest.iter().chain(hook.exec_container.iter().flat_map(|it| &it.command))
    }))
    .chain(group.additional_user_data.iter().map(|part| &part.content));
    is_ours
        || is_listed(EVERYWHERE, path)
        || group.files(cluster).contains_key(path)
        || scripts.any(|script| script.contains(path))
}

/// Whether the API server's authentication file decides about anonymous requests, which the flag
/// then must not.
pub fn configures_anonymous(cluster: &Cluster, group: &Group) -> bool {
    let path = cluster.kube_api_server.text("authenticationConfigFile");
    let file = path.and_then(|path| group.files(cluster).remove(path));
    let text =
        file.and_then(|it| crate::text::decode(&BASE64_STANDARD.decode(it.base64()).ok()?).ok());
    let config = text.and_then(|text| crate::yaml::documents(&text).ok()).unwrap_or_default();
    config.first().is_some_and(|config| config["anonymous"].is_object())
}
