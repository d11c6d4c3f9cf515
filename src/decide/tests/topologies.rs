use std::collections::BTreeSet;

use super::*;

/// Each task of a first build, with the kinds of the tasks that it waits for.
fn graph(edits: &[(&str, &str)]) -> String {
    let tasks = allowed(&draft(edits), &Intent::update()).unwrap().plan.tasks;
    let line = |task: &crate::engine::Task| {
        let kinds = BTreeSet::from_iter(task.after.iter().map(|&at| tasks[at].key.kind));
        format!("{} <- {}", task.key, Vec::from_iter(kinds).join(", "))
            .trim_end_matches(" <- ")
            .to_owned()
    };
    Vec::from_iter(tasks.iter().map(line)).join("\n")
}

#[test]
fn each_topology_has_its_graph() {
    let (internal, public) = (with_balancer("Internal"), with_balancer("Public"));
    let bastion = [("role: Node", "role: Bastion"), ("minSize: 2", "minSize: 1")];
    for (name, edits) in [
        ("private", &[][..]),
        ("public", &[("type: Private", "type: Public")]),
        ("internal_balancer", &[(OPENSTACK, &internal)]),
        ("public_balancer", &[(OPENSTACK, &public)]),
        ("bastion", &bastion),
    ] {
        insta::assert_snapshot!(name, graph(edits));
    }
}
