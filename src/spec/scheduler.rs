//! The `KubeSchedulerConfiguration`: an object that is written to a file for the scheduler, where
//! the others are applied to the cluster.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::check::check;
use super::findings::Findings;
use super::{Document, Shape};

const GROUP: &str = "kubescheduler.config.k8s.io";
const KIND: &str = "KubeSchedulerConfiguration";

/// The scheduler does not start on a field that it does not know.
static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    let [text, flag] = ["string", "boolean"].map(|kind| json!({"type": kind}));
    let time = json!({"type": "string", "format": "go-duration"});
    let at_least = |least: u32| json!({"type": "integer", "minimum": least});
    let share = json!({"type": "integer", "minimum": 0, "maximum": 100});
    let block = |fields: Value| json!({"type": "object", "properties": fields});
    let list = |item: Value| json!({"type": "array", "items": item});
    let plugins = list(block(json!({"name": text, "weight": at_least(0)})));
    let point = block(json!({"enabled": plugins, "disabled": plugins}));
    Shape::compile(&block(json!({
        "apiVersion": {"type": "string", "enum": [format!("{GROUP}/v1")]},
        "kind": text,
        "metadata": {},
        "clientConnection": block(json!({
            "kubeconfig": text, "acceptContentTypes": text, "contentType": text, "qps": {},
            "burst": at_least(0),
        })),
        "delayCacheUntilActive": flag,
        "enableContentionProfiling": flag,
        "enableProfiling": flag,
        "extenders": list(json!({})),
        "leaderElection": block(json!({
            "leaderElect": flag, "leaseDuration": time, "renewDeadline": time, "retryPeriod": time,
            "resourceLock": text, "resourceName": text, "resourceNamespace": text,
        })),
        "parallelism": at_least(1),
        "percentageOfNodesToScore": share,
        "podInitialBackoffSeconds": at_least(1),
        "podMaxBackoffSeconds": at_least(1),
        "profiles": list(block(json!({
            "schedulerName": text,
            "percentageOfNodesToScore": share,
            // Releases add extension points, so their names are left open.
            "plugins": {"type": "object", "additionalProperties": point},
            "pluginConfig": list(block(json!({"name": text, "args": {}}))),
        }))),
    })))
});

pub(super) fn is_configuration(document: &Document) -> bool {
    let value = document.value();
    let group = value["apiVersion"].as_str().and_then(|it| it.split_once('/'));
    value["kind"] == KIND && group.is_some_and(|(group, _)| group == GROUP)
}

/// The configuration without its `metadata`, which the scheduler would refuse. Earlier releases
/// stored any such object unchecked, so a stored one that is unfit is left out with a warning.
pub(super) fn read(is_first: bool, found: &mut Findings) -> Option<Value> {
    let document = found.document;
    let mut own = Findings::new(document);
    let checked = check(document.value(), &SHAPE, "", &mut own);
    if document.origin().is_some() && own.mistakes() > 0 {
        *found = own;
        return None;
    }
    let mistake = own.errors().first().map(|error| error.headline().to_owned());
    if let Some(why) = mistake.or((!is_first).then(|| "the cluster has an earlier one".into())) {
        found.warn(format!("it is not given to the scheduler: {why}"));
        return None;
    }
    let mut configuration = checked?;
    configuration.as_object_mut()?.remove("metadata");
    let given = configuration.get_mut("clientConnection").and_then(Value::as_object_mut);
    if given.and_then(|connection| connection.remove("kubeconfig")).is_some() {
        found.warn("clientConnection.kubeconfig has no effect: the scheduler is given its own");
    }
    Some(configuration)
}
