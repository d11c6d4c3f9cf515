use serde_json::{Value, from_value, json};

use super::*;
use crate::engine::Key;
use crate::kubernetes::objects::UNINITIALIZED;
use crate::spec::SlotId;

fn groups() -> Vec<Group> {
    let group =
        |name: &str, role| Group { name: name.into(), role, min_size: 1, ..Group::default() };
    vec![group("cp", Role::ControlPlane), group("work", Role::Node), group("gate", Role::Bastion)]
}

/// One healthy server per group, and what the API shows of them.
struct Scene {
    instances: Vec<Instance>,
    nodes: Value,
    pods: Vec<Value>,
    addon_failures: Vec<(String, String)>,
}

impl Scene {
    fn healthy() -> Self {
        let instance = |group: Group| Instance {
            key: Key { kind: "server", name: group.name.clone() },
            slot: SlotId::new(&group.name, 1),
            node: format!("{}-1", group.name),
            kubernetes: None,
            flavor: String::new(),
            revision: 1,
            internal_ip: None,
            external_ip: None,
            id: format!("id-{}", group.name),
            name: format!("{}-1", group.name),
            state: "ACTIVE".into(),
            role: group.role,
            group: group.name,
        };
        let node = |name: &str, provider: &str| {
            json!({
                "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": "a"}},
                "spec": {"providerID": provider},
                "status": {"conditions": [{"type": "Ready", "status": "True"}]},
            })
        };
        let pod = |app| {
            json!({
                "metadata": {"name": app, "namespace": "kube-system", "labels": {"k8s-app": app}},
                "spec": {"nodeName": "cp-1", "priorityClassName": "system-node-critical"},
                "status": {"phase": "Running", "containerStatuses": [{"name": "c", "ready": true}]},
            })
        };
        Self {
            instances: groups().into_iter().map(instance).collect(),
            nodes: json!([
                node("cp-1", "openstack:///id-cp"),
                node("work-1", "openstack://r/id-work")
            ]),
            pods: CONTROL_PLANE_PODS.map(pod).into(),
            addon_failures: Vec::new(),
        }
    }

    fn validation(&self) -> Validation {
        let seen = ClusterStatus {
            nodes: from_value(self.nodes.clone()).unwrap(),
            pods: from_value(self.pods.clone().into()).unwrap(),
            addon_failures: self.addon_failures.clone(),
        };
        judge(&groups(), (&self.instances, &[]), Ok(&seen))
    }
}

/// The failures after `spoil`, one per line.
fn failures(spoil: impl FnOnce(&mut Scene)) -> String {
    let mut scene = Scene::healthy();
    spoil(&mut scene);
    let lines =
        scene.validation().failures.into_iter().map(|it| format!("{:?}: {}", it.kind, it.message));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_healthy_cluster_passes_though_its_bastion_is_no_node() {
    let validation = serde_json::to_value(Scene::healthy().validation()).unwrap();
    let worker =
        json!({"name": "work-1", "zone": "a", "role": "node", "hostname": "", "status": "True"});
    assert_eq!((&validation["failures"], &validation["nodes"][1]), (&Value::Null, &worker));
}

#[test]
fn every_server_must_exist_and_join() {
    assert_eq!(
        failures(|scene| drop(scene.instances.pop())),
        r#"InstanceGroup: InstanceGroup "gate" did not have enough nodes 0 vs 1"#
    );
    // The Node of the server that this one replaced does not count.
    assert_eq!(
        failures(|scene| scene.nodes[1]["spec"]["providerID"] = "openstack:///old-id-work".into()),
        r#"Machine: machine "id-work" (work-1, ACTIVE) has not yet joined cluster"#
    );
}

#[test]
fn a_node_that_cannot_run_pods_is_not_ready() {
    let not_ready = |why| format!(r#"Node: node "work-1" of role "node" is not ready: {why}"#);
    let with = |conditions| failures(|scene| scene.nodes[1]["status"]["conditions"] = conditions);
    let condition = |kind, status| json!({"type": kind, "status": status, "message": kind});
    assert_eq!(with(json!([])), not_ready("its kubelet has not reported yet"));
    assert_eq!(with(json!([condition("Ready", "Unknown")])), not_ready("Ready"));
    assert_eq!(
        with(json!([condition("Ready", "True"), condition("NetworkUnavailable", "True")])),
        not_ready("NetworkUnavailable")
    );
    assert_eq!(
        failures(|scene| scene.nodes[1]["spec"]["taints"] = json!([{"key": UNINITIALIZED}])),
        not_ready("the cloud controller has not initialized it")
    );
    assert_eq!(
        failures(|scene| scene.instances[1].state = "SHUTOFF".into()),
        not_ready("its server is SHUTOFF")
    );
}

#[test]
fn a_control_plane_needs_its_pods() {
    assert_eq!(
        failures(|scene| drop(scene.pods.pop())),
        r#"Node: control-plane node "cp-1" is missing kube-scheduler pod"#
    );
}

#[test]
fn only_critical_pods_that_should_run_count() {
    let with = |priority: &str, phase: &str| {
        let stuck = json!({"name": "dns", "state": {"waiting": {"reason": "ErrImagePull"}}});
        let pod = json!({
            "metadata": {"name": "p"},
            "spec": {"priorityClassName": priority},
            "status": {"phase": phase, "containerStatuses": [stuck]},
        });
        failures(|scene| scene.pods.push(pod))
    };
    let critical = "system-cluster-critical";
    let failure = |what| format!(r#"Pod: {critical} pod "p" {what} (dns: ErrImagePull)"#);
    assert_eq!(with(critical, "Pending"), failure("is pending"));
    assert_eq!(with(critical, "Running"), failure("is not ready"));
    assert_eq!(with(critical, "Unknown"), failure("is unknown phase"));
    assert_eq!(with(critical, "Succeeded") + &with(critical, "Failed") + &with("", "Pending"), "");
}

#[test]
fn a_failed_addon_is_named() {
    assert_eq!(
        failures(|scene| scene.addon_failures.push(("cilium".into(), "no chart".into()))),
        r#"Addon: add-on "cilium": no chart"#
    );
}

#[test]
fn a_silent_api_points_at_the_control_planes_alone() {
    let instances = Scene::healthy().instances;
    let validation =
        judge(&groups(), (&instances, &[]), Err(&Error::new("no answer").detail("timed out")));
    assert_eq!(validation.failures.len(), 1);
    assert_eq!(validation.failures[0].message, "no answer: timed out");
    assert_eq!(
        instances.iter().map(|it| validation.suspects(it)).collect::<Vec<_>>(),
        [true, false, false]
    );
}

/// The failures and the warnings that these reports of `cp-1` lead to.
fn etcd_findings(reports: &[Value]) -> [Vec<String>; 2] {
    let report = |fields: &Value| {
        let mut report = json!({"node": "cp-1", "beat": 5, "voters": {"main": 1}});
        report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        from_value(report).unwrap()
    };
    let mut validation = Validation::default();
    validation.judge_etcd(&Scene::healthy().instances, &Vec::from_iter(reports.iter().map(report)));
    [validation.failures, validation.warnings]
        .map(|all| all.into_iter().map(|it| it.message).collect())
}

#[test]
fn an_alarm_fails_until_its_server_reports_anew_or_is_gone() {
    let alarm = json!({"etcd": {"events": {"alarms": ["NOSPACE"]}}});
    let [failures, _] = etcd_findings(&[json!({"beat": 4}), alarm.clone()]);
    let full = "etcd events has the alarm NOSPACE: its database is full, and it takes no writes";
    assert_eq!(failures, [full]);
    assert!(etcd_findings(&[json!({"beat": 6}), alarm.clone()]).concat().is_empty());
    assert!(etcd_findings(&[json!({"node": "cp-0", "etcd": alarm["etcd"]})]).concat().is_empty());
}

#[test]
fn a_database_near_its_quota_and_a_failing_backup_only_warn() {
    let with =
        |size: u64| json!({"main": {"size": size << 20, "in_use": 7 << 20, "quota": 100 << 20}});
    assert!(etcd_findings(&[json!({"etcd": with(80), "unknown": 1})]).concat().is_empty());
    let [failures, warnings] =
        etcd_findings(&[json!({"etcd": with(81), "backup_problem": "late"})]);
    assert!(failures.is_empty());
    assert!(
        warnings[0].starts_with("etcd main on cp-1 takes 81 of its 100 MiB, with 7 MiB in use")
    );
    assert_eq!(warnings[1], "late (on cp-1)");
}
