//! One security group per role, letting in only what that role must answer.

use ipnet::IpNet;
use nodeup_bundle::workers::BOOT_PORT;

use super::network::Layout;
use super::{Inputs, Model, balancer, etcd, pod_network, services};
use crate::engine::{Key, Ref};
use crate::resources::{Declared, Firewall, Peer, Rule, SecurityGroup, Traffic};
use crate::spec::{Role, SecurityGroupRule};

const SSH: Traffic = Traffic::tcp(22);
pub const KUBELET: Traffic = Traffic::tcp(10250);
const CSI_METRICS: Traffic = Traffic::tcp(9809);
const NO_BASTION: &str =
    "securityGroupRules: those for or from the bastion have no effect without one";

pub struct SecurityGroups {
    control_plane: Ref<SecurityGroup>,
    nodes: Ref<SecurityGroup>,
    bastion: Option<Ref<SecurityGroup>>,
    pub rules: Vec<Key>,
}

impl SecurityGroups {
    pub fn group(&self, role: Role) -> Option<&Ref<SecurityGroup>> {
        match role {
            Role::ControlPlane => Some(&self.control_plane),
            Role::Node => Some(&self.nodes),
            Role::Bastion => self.bastion.as_ref(),
        }
    }

    /// A rule of the spec is one of Neutron's for each remote that it names.
    fn expand(
        &self,
        rule: &SecurityGroupRule,
        inputs: &Inputs<'_>,
        model: &mut Model,
    ) -> Vec<Declared> {
        let remotes = match (&rule.remote_group, &rule.remote_managed_groups[..]) {
            (Some(name), _) => {
                let group = model.check(inputs.offerings.security_group(name));
                group.into_iter().map(|group| Some(Peer::Group(group))).collect()
            }
            (None, []) => vec![rule.remote_ip_prefix.map(Peer::Range)],
            (None, managed) => {
                let groups = managed.iter().map(|group| self.group(group.role()));
                if groups.clone().any(|group| group.is_none()) {
                    model.warn(NO_BASTION.into());
                }
                groups.flatten().map(|group| Some(Peer::Group(group.clone()))).collect()
            }
        };
        remotes.into_iter().map(|remote| Declared { rule: rule.clone(), remote }).collect()
    }
}

fn allow(traffic: &[Traffic], peers: &[Peer]) -> Vec<Rule> {
    let from_each = |traffic: &Traffic| -> Vec<Rule> {
        peers.iter().map(|peer| Rule { traffic: traffic.clone(), from: peer.clone() }).collect()
    };
    traffic.iter().flat_map(from_each).collect()
}

fn ranges(ranges: &[IpNet]) -> Vec<Peer> {
    ranges.iter().copied().map(Peer::Range).collect()
}

pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    vip_group: Option<&Ref<SecurityGroup>>,
    model: &mut Model,
) -> SecurityGroups {
    let cluster = &inputs.spec.cluster;
    // The labels are kops's, for those who look their groups up by name.
    let mut add = |name: &str, label: &str| {
        let label = format!("{label}.{}", cluster.name);
        model.blueprint.add(SecurityGroup { name: name.into(), label })
    };
    let (control_plane, nodes) = (add("control-plane", "masters"), add("nodes", "nodes"));
    let has_bastion = inputs.spec.groups.iter().any(|group| group.role == Role::Bastion);
    let bastion = has_bastion.then(|| add("bastion", "bastion"));

    let members = [Peer::Group(control_plane.clone()), Peer::Group(nodes.clone())];
    let jump_host: Vec<Peer> = bastion.iter().cloned().map(Peer::Group).collect();
    let admins = ranges(&cluster.ssh_access);
    let mut between_members = pod_network::traffic(&cluster.networking);
    between_members.push(KUBELET);
    if cluster.openstack().block_storage.metrics_enabled {
        between_members.push(CSI_METRICS);
    }
    let mut common = allow(&[SSH], if has_bastion { &jump_host } else { &admins });
    common.extend(allow(&between_members, &members));
    if pod_network::sends_pod_addresses(&cluster.networking) {
        common.extend(allow(&[Traffic::All], &[Peer::Range(cluster.pod_cidr.into())]));
    }

    // An amphora sends from its own address and filters clients itself. OVN, or no balancer at all,
    // shows us the client.
    let has_balancer = cluster.api.load_balancer.is_some();
    let is_direct = !has_balancer || inputs.pins.balancer_added.is_some();
    let mut api_clients = if has_balancer { ranges(&layout.inside) } else { Vec::new() };
    if is_direct {
        api_clients.extend([&members[..], &jump_host].concat());
    }
    if is_direct || balancer::is_ovn(inputs) {
        api_clients.extend(ranges(&cluster.kubernetes_api_access));
    }
    api_clients.extend(vip_group.cloned().map(Peer::Group));
    let served = cluster.api.additional_ports().iter().copied().chain([nodeup_bundle::API_PORT]);
    let mut to_control_plane = allow(&Vec::from_iter(served.map(Traffic::tcp)), &api_clients);
    to_control_plane.extend(allow(&[etcd::traffic(cluster)], &members[..1]));
    to_control_plane.extend(allow(&etcd::metrics_traffic(cluster), &members));
    if cluster.manages_workers() {
        to_control_plane.extend(allow(&[Traffic::tcp(BOOT_PORT)], &members[1..]));
    }

    let mut node_port_clients = ranges(&cluster.node_port_access);
    // With Neutron LBaaS there is no controller, but the user may make balancers by hand.
    if services::are_balanced(inputs) || cluster.openstack().loadbalancer.is_some() {
        node_port_clients.extend(ranges(&layout.inside));
    }
    let (first, last) = cluster.node_ports();
    let node_ports = [Traffic::Tcp(first..=last), Traffic::Udp(first..=last)];
    let to_nodes = allow(&node_ports, &node_port_clients);

    let mut firewall = SecurityGroups { control_plane, nodes, bastion, rules: Vec::new() };
    for (role, ingress) in [
        (Role::ControlPlane, [common.clone(), to_control_plane].concat()),
        (Role::Node, [common, to_nodes].concat()),
        (Role::Bastion, allow(&[SSH], &admins)),
    ] {
        let mut declared = cluster.openstack().security_group_rules.of(role);
        match firewall.group(role).cloned() {
            Some(group) => {
                let declared = declared.flat_map(|it| firewall.expand(it, inputs, model)).collect();
                firewall
                    .rules
                    .extend(model.blueprint.add(Firewall { group, ingress, declared }).key());
            }
            None if declared.next().is_some() => model.warn(NO_BASTION.into()),
            None => {}
        }
    }
    firewall
}
