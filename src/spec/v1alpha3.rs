//! Turns a v1alpha3 manifest into v1alpha2. Nodes keep their places in the text, so that errors
//! point at the right lines.

use super::Kind;
use super::shape::Shape;
use crate::yaml::scalar;
use crate::yaml::tree::{Data, Entry, Node};

pub const API_VERSION: &str = "kops.k8s.io/v1alpha3";

/// Each field's place in v1alpha3, which is also kops's path for `--set`, and in v1alpha2.
/// Those that differ only in case are not listed.
pub fn moves(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Cluster => &[
            ("spec.cloudProvider.openstack", "spec.cloudConfig.openstack"),
            ("spec.api.access", "spec.kubernetesApiAccess"),
            ("spec.api.publicName", "spec.masterPublicName"),
            ("spec.api.additionalSANs", "spec.additionalSans"),
            ("spec.networking.subnets", "spec.subnets"),
            ("spec.networking.networkID", "spec.networkID"),
            ("spec.networking.networkCIDR", "spec.networkCIDR"),
            ("spec.networking.additionalNetworkCIDRs", "spec.additionalNetworkCIDRs"),
            ("spec.networking.podCIDR", "spec.podCIDR"),
            ("spec.networking.nonMasqueradeCIDR", "spec.nonMasqueradeCIDR"),
            ("spec.networking.serviceClusterIPRange", "spec.serviceClusterIPRange"),
            ("spec.networking.topology", "spec.topology"),
            ("spec.networking.egressProxy", "spec.egressProxy"),
            ("spec.networking.isolateControlPlane", "spec.isolateMasters"),
            ("spec.networking.gcp", "spec.networking.gce"),
            ("spec.topology.bastion.publicName", "spec.topology.bastion.bastionPublicName"),
            ("spec.controlPlaneKubelet", "spec.masterKubelet"),
            ("spec.configStore.base", "spec.configBase"),
            ("spec.configStore.keypairs", "spec.keyStore"),
            ("spec.configStore.secrets", "spec.secretStore"),
            ("spec.authentication.oidc.clientID", "spec.kubeAPIServer.oidcClientID"),
            ("spec.authentication.oidc.issuerURL", "spec.kubeAPIServer.oidcIssuerURL"),
            ("spec.authentication.oidc.groupsClaims", "spec.kubeAPIServer.oidcGroupsClaim"),
            ("spec.authentication.oidc.groupsPrefix", "spec.kubeAPIServer.oidcGroupsPrefix"),
            ("spec.authentication.oidc.requiredClaims", "spec.kubeAPIServer.oidcRequiredClaim"),
            ("spec.authentication.oidc.usernameClaim", "spec.kubeAPIServer.oidcUsernameClaim"),
            ("spec.authentication.oidc.usernamePrefix", "spec.kubeAPIServer.oidcUsernamePrefix"),
        ],
        Kind::InstanceGroup => &[
            ("spec.rootVolume.size", "spec.rootVolumeSize"),
            ("spec.rootVolume.type", "spec.rootVolumeType"),
            ("spec.rootVolume.iops", "spec.rootVolumeIops"),
            ("spec.rootVolume.throughput", "spec.rootVolumeThroughput"),
            ("spec.rootVolume.optimization", "spec.rootVolumeOptimization"),
            ("spec.rootVolume.encryption", "spec.rootVolumeEncryption"),
            ("spec.rootVolume.encryptionKey", "spec.rootVolumeEncryptionKey"),
        ],
        Kind::SshCredential | Kind::Object => &[],
    }
}

/// Switches whose meaning is the opposite in v1alpha2.
pub const OPPOSITES: [(&str, &str); 3] = [
    ("spec.networking.tagSubnets", "spec.DisableSubnetTags"),
    ("spec.networking.cilium.masquerade", "spec.networking.cilium.disableMasquerade"),
    (
        "spec.networking.cilium.installIptablesRules",
        "spec.networking.cilium.IPTablesRulesNoinstall",
    ),
];
/// Blocks that v1alpha2 lacks. Whatever is left in one is reported as a mistake.
const VACATED: [&str; 3] = ["spec.configStore", "spec.authentication.oidc", "spec.rootVolume"];

pub fn convert(root: &mut Node, kind: Kind) {
    // It has one key, the cloud's name.
    let cloud = find(root, "spec.cloudProvider").and_then(|node| match entries(node)?.as_slice() {
        [only] => Some(Node { at: only.at, data: Data::Plain(only.key.clone()) }),
        _ => None,
    });
    for (from, to) in moves(kind) {
        shift(root, from, to);
    }
    for (from, to) in OPPOSITES {
        invert(root, from, to);
    }
    if let Some(Data::List(hooks)) = find(root, "spec.hooks").map(|node| &mut node.data) {
        hooks.iter_mut().for_each(|hook| invert(hook, "enabled", "disabled"));
    }
    // Settings that could not move must be reported, and not go with the block around them.
    shift(root, "spec.cloudProvider.openstack", "spec.openstack");
    if let Some((node, cloud)) = find(root, "spec.cloudProvider").zip(cloud) {
        *node = cloud;
    }
    reshape(root);
    let is_blank =
        |node: &mut Node| node.is_null() || entries(node).is_some_and(|it| it.is_empty());
    for path in VACATED {
        if find(root, path).is_some_and(is_blank) {
            take(root, path);
        }
    }
    respell(root, kind.shape());
}

/// The values that have another type in v1alpha2.
fn reshape(root: &mut Node) {
    if let Some(dns) = find(root, "spec.topology.dns").filter(|dns| dns.text().is_some()) {
        let entry = Entry { key: "type".into(), is_plain: true, at: dns.at, node: dns.clone() };
        dns.data = Data::Map(vec![entry]);
    }
    if let Some(claims) = find(root, "spec.kubeAPIServer.oidcGroupsClaim")
        && let Data::List(items) = &claims.data
        && let Some(names) = items.iter().map(Node::text).collect::<Option<Vec<_>>>()
    {
        claims.data = Data::Text(names.join(","));
    }
    let pair = |Entry { key, at, node, .. }: &Entry| {
        Some(Node { at: *at, data: Data::Text(format!("{key}={}", node.text()?)) })
    };
    if let Some(claims) = find(root, "spec.kubeAPIServer.oidcRequiredClaim")
        && let Some(pairs) = entries(claims).and_then(|all| all.iter().map(pair).collect())
    {
        claims.data = Data::List(pairs);
    }
}

/// v1alpha3 writes acronyms in capitals.
fn respell(node: &mut Node, shape: &Shape) {
    match (&mut node.data, shape) {
        (Data::List(items), Shape::List(inner)) => {
            items.iter_mut().for_each(|it| respell(it, inner))
        }
        (Data::Map(entries), Shape::Block(block)) => {
            let mut given = Vec::from_iter(entries.iter().map(|entry| entry.key.clone()));
            for entry in entries {
                let is_free = |name: &&str| !given.iter().any(|key| key == name);
                let former = block.names().find(|name| name.eq_ignore_ascii_case(&entry.key));
                if let Some(name) = former.filter(is_free) {
                    entry.key = name.into();
                    given.push(name.into());
                }
                respell(&mut entry.node, shape.child(&entry.key).unwrap_or(&Shape::Any));
            }
        }
        _ => {}
    }
}

fn invert(root: &mut Node, from: &str, to: &str) {
    if let Some(node) = shift(root, from, to)
        && let Data::Plain(text) = &mut node.data
        && let Some(is_on) = scalar::boolean(text)
    {
        *text = (!is_on).to_string();
    }
}

/// Where the new place is taken, the field stays, and is reported as unknown.
fn shift<'a>(root: &'a mut Node, from: &str, to: &str) -> Option<&'a mut Node> {
    let at = find(root, from)?.at;
    let (parent, key) = to.rsplit_once('.').unwrap_or(("", to));
    let mut place = &mut *root;
    for step in parent.split_terminator('.') {
        let siblings = entries(place)?;
        if !siblings.iter().any(|entry| entry.key == step) {
            let node = Node { at, data: Data::Map(Vec::new()) };
            siblings.push(Entry { key: step.into(), is_plain: true, at, node });
        }
        place = find(place, step)?;
        if place.is_null() {
            place.data = Data::Map(Vec::new());
        }
    }
    if entries(place)?.iter().any(|entry| entry.key == key) {
        return None;
    }
    let moved = Entry { key: key.into(), ..take(root, from)? };
    Some(&mut entries(find(root, parent)?)?.push_mut(moved).node)
}

fn take(root: &mut Node, path: &str) -> Option<Entry> {
    let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
    let siblings = entries(find(root, parent)?)?;
    let index = siblings.iter().position(|entry| entry.key == key)?;
    Some(siblings.remove(index))
}

fn find<'a>(root: &'a mut Node, path: &str) -> Option<&'a mut Node> {
    path.split_terminator('.').try_fold(root, |node, key| {
        entries(node)?.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.node)
    })
}

fn entries(node: &mut Node) -> Option<&mut Vec<Entry>> {
    if let Data::Map(entries) = &mut node.data { Some(entries) } else { None }
}
