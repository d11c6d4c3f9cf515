//! The API server, controller manager and scheduler: their keys and static pods.

use nodeup_bundle::{AGGREGATOR_USER, API_PORT, Bundle, Component, ControlPlane, NODEUP_PATH};
use serde_json::{Value, json};

use super::pod::{self, Mount, Pod};
use super::{File, command_line, etcd, kubeconfig, visible};
use crate::{endpoints, paths};

pub fn files(bundle: &Bundle, plane: &ControlPlane) -> Vec<File> {
    let admin = "/etc/kubernetes/admin.pem";
    let mut files = vec![
        File::private(admin, &*plane.keys.admin),
        File::json(paths::ADMIN_KUBECONFIG, &kubeconfig(paths::CA, &endpoints::local_api(), admin)),
    ];
    files.extend(api_server(bundle, plane));
    files.extend(controller_manager(bundle, plane));
    files.extend(scheduler(bundle, plane));
    files
}

fn api_server(bundle: &Bundle, plane: &ControlPlane) -> Vec<File> {
    let keys = &plane.keys;
    let mut pod = Builder::new("kube-apiserver", bundle, &plane.api_server);
    pod.key("server.pem", &keys.api_server, "tls-cert-file tls-private-key-file");
    pod.key("kubelet.pem", &keys.kubelet_client, "kubelet-client-certificate kubelet-client-key");
    pod.key("etcd.pem", &keys.etcd_client, "etcd-certfile etcd-keyfile");
    pod.key("etcd-ca.crt", &keys.etcd_clients_ca, "etcd-cafile");
    pod.key(
        "aggregator.pem",
        &keys.aggregator_client,
        "proxy-client-cert-file proxy-client-key-file",
    );
    pod.key("aggregator-ca.crt", &keys.aggregator_ca, "requestheader-client-ca-file");
    pod.key("service-account.key", &keys.service_account_key, "service-account-signing-key-file");
    pod.key("service-account.crt", &keys.service_account_certificates, "service-account-key-file");
    pod.key("encryption.yaml", &plane.encryption_config, "encryption-provider-config");
    pod.flag("advertise-address", bundle.address);
    pod.flag("secure-port", API_PORT);
    pod.flag("client-ca-file", paths::CA);
    pod.flag("kubelet-certificate-authority", paths::CA);
    pod.flag("kubelet-preferred-address-types", "InternalIP,ExternalIP");
    pod.flag("requestheader-allowed-names", AGGREGATOR_USER);
    pod.flag("requestheader-extra-headers-prefix", "X-Remote-Extra-");
    pod.flag("requestheader-group-headers", "X-Remote-Group");
    pod.flag("requestheader-username-headers", "X-Remote-User");
    for member in &plane.etcd {
        let url = etcd::local_url(member);
        match member.cluster.as_str() {
            "events" => pod.flag("etcd-servers-overrides", format!("/events#{url}")),
            _ => pod.flag("etcd-servers", url),
        }
    }
    pod.mounts.extend(
        visible::socket_folders(&plane.encryption_config)
            .map(|folder| Mount::read("DirectoryOrCreate", folder)),
    );
    // An admin's request waits for no authorizer and in no queue.
    pod.files.push(File::private(paths::LIVENESS_IDENTITY, &*keys.admin));
    pod.mounts.push(Mount::read("File", NODEUP_PATH));
    let alive = json!({"exec": {"command": [NODEUP_PATH, endpoints::LIVENESS_COMMAND]}});
    // HTTP probes are anonymous, so readiness goes through nodeup's relay.
    let ready = pod::probe("HTTP", endpoints::READINESS_PORT, "/readyz");
    pod.finish(alive, ready)
}

fn controller_manager(bundle: &Bundle, plane: &ControlPlane) -> Vec<File> {
    let keys = &plane.keys;
    let mut pod = Builder::new("kube-controller-manager", bundle, &plane.controller_manager);
    pod.key("signing.crt", &keys.signing_certificate, "cluster-signing-cert-file");
    pod.key("signing.key", &keys.signing_key, "cluster-signing-key-file");
    pod.key("service-account.key", &keys.service_account_key, "service-account-private-key-file");
    pod.flag("root-ca-file", paths::CA);
    pod.flag("cloud-provider", "external");
    pod.flag("use-service-account-credentials", true);
    pod.finish_as_client(&keys.controller_manager, 10257)
}

fn scheduler(bundle: &Bundle, plane: &ControlPlane) -> Vec<File> {
    let pod = Builder::new("kube-scheduler", bundle, &plane.scheduler);
    pod.finish_as_client(&plane.keys.scheduler, 10259)
}

/// Collects a component's own flags along with the files that they name.
struct Builder<'a> {
    name: &'static str,
    bundle: &'a Bundle,
    component: &'a Component,
    flags: Vec<(&'static str, String)>,
    files: Vec<File>,
    mounts: Vec<Mount>,
}

impl<'a> Builder<'a> {
    fn new(name: &'static str, bundle: &'a Bundle, component: &'a Component) -> Self {
        Self { name, bundle, component, flags: Vec::new(), files: Vec::new(), mounts: Vec::new() }
    }

    fn flag(&mut self, name: &'static str, value: impl ToString) {
        self.flags.push((name, value.to_string()));
    }

    /// Adds a file, which each of the space-separated `flags` names.
    fn key(&mut self, file: &str, content: &str, flags: &'static str) -> String {
        let path = format!("{}/{file}", pod::keys_of(self.name));
        self.flags.extend(flags.split_whitespace().map(|flag| (flag, path.clone())));
        self.files.push(File::private(&path, content));
        path
    }

    /// For a component that calls the API server and serves its health on `port`.
    fn finish_as_client(mut self, identity: &str, port: u16) -> Vec<File> {
        let identity = self.key("client.pem", identity, "");
        let config = format!("{:#}\n", kubeconfig(paths::CA, &endpoints::local_api(), &identity));
        self.key(
            "kubeconfig",
            &config,
            "kubeconfig authentication-kubeconfig authorization-kubeconfig",
        );
        // Looking up the authentication settings ends the process if the API server is not up yet.
        self.flag("authentication-skip-lookup", true);
        self.flag("client-ca-file", paths::CA);
        let given = self.component.flags.get("secure-port").and_then(|it| it.last()?.parse().ok());
        let health = pod::probe("HTTPS", given.unwrap_or(port), "/healthz");
        self.finish(health.clone(), health)
    }

    fn finish(mut self, alive: Value, ready: Value) -> Vec<File> {
        let Self { bundle, component, .. } = self;
        let own: Vec<_> = self.flags.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let proxy = bundle.egress.proxy.iter().flat_map(|proxy| proxy.environment());
        let proxy = proxy.map(|(name, value)| pod::variable(&name, &value));
        let pod = Pod {
            name: self.name,
            image: &component.image,
            command: command_line(self.name, &own, &component.flags),
            env: proxy.chain(component.env.clone()).collect(),
            resources: &component.resources,
            mounts: mounts(bundle, component).into_iter().chain(self.mounts).collect(),
            alive,
            ready,
        };
        self.files.push(pod.manifest());
        self.files
    }
}

/// /srv/kubernetes is where kops's manifests put the files that these components read.
fn mounts(bundle: &Bundle, component: &Component) -> Vec<Mount> {
    const ASSETS: &str = "/srv/kubernetes";
    let mut mounts = vec![
        Mount::read("File", paths::CA),
        Mount::read("File", paths::HOST_CERTIFICATES),
        Mount::read("DirectoryOrCreate", ASSETS),
    ];
    let named = visible::files(component, &bundle.files);
    mounts.extend(named.into_iter().map(|path| Mount::read("File", path)));
    let logs = component.flags.get("audit-log-path").into_iter().flatten();
    let directories = logs
        .filter_map(|log| log.rsplit_once('/'))
        .filter(|(dir, _)| dir.starts_with('/') && *dir != "/dev");
    mounts.extend(directories.map(|(directory, _)| Mount::write("DirectoryOrCreate", directory)));
    mounts
}
