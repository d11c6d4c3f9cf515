//! A cluster is in service from its first control plane on, also if that update never finished.

use crate::engine::{Key, Observed, Resource};
use crate::model::{Pins, volume_name};
use crate::resources::{Port, Server, Volume};
use crate::spec::{Cluster, SlotId};

/// Adds what a run that was killed, or an earlier release, has left unrecorded.
pub fn catch_up(mut pins: Pins, cluster: &Cluster, observed: &[Observed]) -> Pins {
    let mut servers = observed.iter().filter_map(Observed::details::<Server>);
    if !pins.founders.is_empty() || !servers.any(|it| it.may_run_etcd()) {
        return pins;
    }
    let holds_member = |slot: &SlotId| {
        let mut members = cluster.etcd_clusters.iter().flat_map(|etcd| &etcd.members);
        members.any(|member| *member.instance_group == *slot.group)
    };
    let ports = observed.iter().filter(|it| it.key.kind == Port::KIND);
    for port in ports.filter(|it| it.slot.as_ref().is_none_or(holds_member)) {
        if let Some(address) = the_one(&port.key, observed).and_then(|it| it.address) {
            pins.addresses.entry(port.key.name.clone()).or_insert(address);
        }
    }
    let volume_id = |name: String| {
        let found = the_one(&Key::of::<Volume>(&name), observed)?.details::<Volume>()?;
        (!["creating", "error", "deleting"].contains(&&*found.status)).then(|| found.id.clone())
    };
    let members = cluster.etcd_clusters.iter().flat_map(|etcd| {
        etcd.members.iter().map(|it| (&etcd.name, &it.name, volume_id(volume_name(etcd, &it.name))))
    });
    pins.enter_service(members);
    pins
}

/// A create whose reply was lost can leave a duplicate. Then the one that is in use counts.
fn the_one<'a>(key: &Key, observed: &'a [Observed]) -> Option<&'a Observed> {
    let is_used = |item: &&Observed| observed.iter().any(|it| it.uses.contains(&item.id));
    match Vec::from_iter(observed.iter().filter(|it| it.key == *key))[..] {
        [only] => Some(only),
        ref several => several.iter().copied().find(is_used),
    }
}
