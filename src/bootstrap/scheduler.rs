//! The scheduler's configuration file. To nodeup it is a file like any of the user's.

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::FileAsset;
use serde_json::{Value, json};

use crate::spec::{Cluster, Quantity};

/// Where kops puts it.
pub const PATH: &str = "/var/lib/kube-scheduler/config.yaml";
/// Where nodeup puts it.
const KUBECONFIG: &str = "/etc/kubernetes/kube-scheduler/kubeconfig";

/// With a file the scheduler ignores the flags for its client and for profiling, so those settings
/// of `spec.kubeScheduler` go into it. As in kops they win, and so do the leader election's flags.
pub fn file(cluster: &Cluster) -> Option<FileAsset> {
    let (mut config, given) = (cluster.scheduler_configuration.clone()?, &cluster.kube_scheduler);
    config["clientConnection"]["kubeconfig"] = json!(KUBECONFIG);
    if let Some(qps) = given.text("qps").or(given.text("kubeAPIQPS")).and_then(Quantity::amount) {
        config["clientConnection"]["qps"] = json!(qps);
    }
    if let Some(burst) = given.get("kubeAPIBurst").or(given.get("burst")) {
        config["clientConnection"]["burst"] = burst.clone();
    }
    // The scheduler's own default for both is on. Contention profiles come only with the others.
    let switch = |key: &str| given.flag(key).or(config.get(key).and_then(Value::as_bool));
    let contention = switch("enableContentionProfiling").unwrap_or(false);
    config["enableProfiling"] = json!(switch("enableProfiling").unwrap_or(contention));
    config["enableContentionProfiling"] = json!(contention);
    let base64 = BASE64_STANDARD.encode(format!("{config:#}\n"));
    Some(FileAsset { path: PATH.into(), mode: 0o440, base64 })
}
