//! Adjusts upstream's objects where their values do not reach.

use anyhow::{Context, Result};
use nodeup_bundle::{ImageMirror, sha256};
use serde_json::{Value, json};

/// A patch that finds no object is an error: upstream has changed, and a setting would be lost.
pub fn apply(objects: &mut Vec<Value>, patch: &Value) -> Result<()> {
    let (kind, name) = (&patch["kind"], &patch["metadata"]["name"]);
    let is_target = |object: &Value| object["kind"] == *kind && object["metadata"]["name"] == *name;
    merge_item(objects, is_target, patch)
        .with_context(|| format!("upstream has no {kind} named {name}"))
}

fn merge_item(
    items: &mut Vec<Value>,
    is_target: impl Fn(&Value) -> bool,
    patch: &Value,
) -> Option<()> {
    let index = items.iter().position(is_target)?;
    match patch.get("$delete") {
        Some(_) => drop(items.remove(index)),
        None => merge(items.get_mut(index)?, patch),
    }
    Some(())
}

/// Maps merge by key and lists of named things by name. `key+` appends; all else is replaced.
fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                let slot = target.entry(key.trim_end_matches('+')).or_insert(Value::Null);
                match (slot, value) {
                    (Value::Array(list), Value::Array(more)) if key.ends_with('+') => {
                        list.extend(more.iter().cloned());
                    }
                    (slot, _) => merge(slot, value),
                }
            }
        }
        (Value::Array(target), Value::Array(patch))
            if patch.iter().all(|item| item["name"].is_string()) =>
        {
            for item in patch {
                if merge_item(target, |old| old["name"] == item["name"], item).is_none() {
                    target.push(item.clone());
                }
            }
        }
        (target, _) => *target = patch.clone(),
    }
}

pub fn mirror_images(object: &mut Value, mirror: &ImageMirror) {
    for list in ["containers", "initContainers"] {
        let containers = object.pointer_mut(&format!("/spec/template/spec/{list}"));
        for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(Value::String(image)) = container.get_mut("image") {
                *image = mirror.rewrite(image);
            }
        }
    }
}

/// Makes pods restart when a ConfigMap or Secret that they name changes, such as the credential.
pub fn restart_with_configuration(objects: &mut [Value]) {
    let configuration: Vec<(String, String)> = (objects.iter())
        .filter(|object| object["kind"] == "ConfigMap" || object["kind"] == "Secret")
        .map(|object| {
            let content = json!([object["data"], object["stringData"]]);
            (object["metadata"]["name"].to_string(), content.to_string())
        })
        .collect();
    for template in objects.iter_mut().filter_map(|object| object.pointer_mut("/spec/template")) {
        let pod = template["spec"].to_string();
        let used = configuration.iter().filter(|(name, _)| pod.contains(name));
        let content: String = used.map(|(_, content)| content.as_str()).collect();
        if !content.is_empty() {
            let annotations = json!({"kopstack.io/configuration": sha256(content.as_bytes())});
            merge(template, &json!({"metadata": {"annotations": annotations}}));
        }
    }
}

/// Marks an object as an add-on's, whatever shape its metadata has.
pub fn annotate(object: &mut Value, key: &str, value: &str) {
    merge(object, &json!({"metadata": {"annotations": {key: value}}}));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(pod: Value) -> Value {
        json!({"kind": "DaemonSet", "metadata": {"name": "d"}, "spec": {"template": {"spec": pod}}})
    }

    #[test]
    fn merges_by_name_appends_replaces_and_deletes() {
        let env = |a: &str| json!([{"name": "A", "value": a}, {"name": "B", "value": "kept"}]);
        let mut objects = vec![
            json!({"kind": "Service", "metadata": {"name": "d"}}),
            workload(json!({"containers": [
                {"name": "main", "args": ["a"], "command": ["old", "x"], "env": env("old")},
                {"name": "side"},
            ]})),
        ];
        let patch = workload(json!({"containers": [
            {"name": "main", "args+": ["b"], "command": ["new"], "env": [{"name": "A", "value": "new"}]},
            {"name": "side", "$delete": true},
            {"name": "added"},
        ]}));
        apply(&mut objects, &patch).unwrap();
        let service = json!({"kind": "Service", "metadata": {"name": "d"}, "$delete": true});
        apply(&mut objects, &service).unwrap();

        let main =
            json!({"name": "main", "args": ["a", "b"], "command": ["new"], "env": env("new")});
        assert_eq!(objects, [workload(json!({"containers": [main, {"name": "added"}]}))]);
        let error = apply(&mut objects, &service).unwrap_err();
        assert_eq!(error.to_string(), r#"upstream has no "Service" named "d""#);
    }

    #[test]
    fn pods_restart_only_for_configuration_that_they_name() {
        let rendered = |used: &str, other: &str| {
            let secret = |name, text| json!({"kind": "Secret", "metadata": {"name": name}, "stringData": {"k": text}});
            let pod = workload(json!({"volumes": [{"secret": {"secretName": "conf-node"}}]}));
            let mut objects = [pod, secret("conf-node", used), secret("conf", other)];
            restart_with_configuration(&mut objects);
            objects[0].clone()
        };
        assert_eq!(rendered("a", "b"), rendered("a", "changed"));
        assert_ne!(rendered("a", "b"), rendered("changed", "b"));
    }
}
