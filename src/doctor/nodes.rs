//! Whether the cloud controller has tied each Node to its server, and if not, why.

use super::report::{Check, Path, Problem, fault, warning};
use super::view::Slot;
use crate::error::Error;
use crate::kubernetes::objects::{Node, Pod, UNINITIALIZED, ZONE};
use crate::text::joined_lines;

const CONTROLLER: &str = "openstack-cloud-controller-manager";

/// What the Kubernetes API showed.
pub struct KubernetesView {
    pub nodes: Vec<Node>,
    /// Those of kube-system.
    pub pods: Vec<Pod>,
    /// In DER. A kubectl in between hides it.
    pub certificate: Option<Vec<u8>>,
}

pub fn path(slots: &[Slot], seen: Result<&KubernetesView, &Error>) -> Path {
    Path::walk("nodes", "Kubernetes nodes", |path| {
        let seen = path.need("api", seen.map_err(unreachable))?;
        path.hop("api", Ok(format!("it answers, and lists {} nodes", seen.nodes.len())))?;
        let nodes = path.each("provider-id", &seen.nodes, |node| provider_id(node, slots, seen))?;
        path.each("zone-label", nodes, |node| zone(node, seen)).map(drop)
    })
}

fn unreachable(error: &Error) -> Problem {
    fault(
        joined_lines(error),
        "if no hop above is broken, ask about this machine with --from ADDRESS, or try \
         --via-bastion; `kopstack validate cluster` shows the control planes' consoles",
    )
}

fn provider_id(node: &Node, slots: &[Slot], seen: &KubernetesView) -> Check {
    let (name, id) = (&node.metadata.name, &node.spec.provider_id);
    let mut servers = slots.iter().filter_map(|slot| slot.server.as_ref());
    if id.is_empty() {
        Err(uninitialized(node, "provider id", seen))
    } else if servers.any(|server| node.runs_on(&server.id)) {
        Ok("each names a server of the cluster".into())
    } else {
        let detail = format!("{name} names {id}, which is no server of the cluster");
        Err(warning(detail, "if its server is gone:  kubectl delete node NAME"))
    }
}

fn zone(node: &Node, seen: &KubernetesView) -> Check {
    match node.metadata.label(ZONE) {
        "" => Err(uninitialized(node, &format!("label {ZONE}"), seen)),
        zone => Ok(zone.into()),
    }
}

/// The controller fills in a Node once, and only while it has the taint that asks for that.
fn uninitialized(node: &Node, lacks: &str, seen: &KubernetesView) -> Problem {
    let lacks = format!("{} has no {lacks}", node.metadata.name);
    if !node.is_uninitialized() {
        return fault(
            format!(
                "{lacks}, and the cloud controller skips it: it registered without \
                 --cloud-provider=external, or was changed since"
            ),
            format!(
                "run its kubelet with that flag, and have it initialized:  \
                 kubectl taint node NAME {UNINITIALIZED}=true:NoSchedule"
            ),
        );
    }
    let pods: Vec<_> =
        seen.pods.iter().filter(|it| it.metadata.name.starts_with(CONTROLLER)).collect();
    let containers = || pods.iter().flat_map(|pod| &pod.status.container_statuses);
    let waiting = containers().find_map(|container| container.state.waiting.as_ref());
    let logs = format!("kubectl logs -n kube-system daemonset/{CONTROLLER}");
    let (why, cure) = match waiting {
        _ if pods.is_empty() => {
            ("has no pod".into(), "`kopstack validate cluster` shows why".into())
        }
        _ if containers().any(|container| container.ready) => {
            ("runs, but has not initialized it".into(), format!("see what Nova tells it:  {logs}"))
        }
        Some(waiting) => (format!("is in {}", waiting.reason), logs),
        None => ("is not ready".into(), logs),
    };
    fault(format!("{lacks}: the cloud controller {why}"), cure)
}
