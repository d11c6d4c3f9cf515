//! etcd's volumes and ports, and what is pinned of its members.

use std::collections::{BTreeMap, BTreeSet};

use nodeup_bundle::{BackupPolicy, MAIN_ETCD};
use url::Url;

use super::{Inputs, Model, Pins};
use crate::bootstrap::Restore;
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::resources::{Labels, Traffic, Volume, VolumeEdits};
use crate::spec::{Cluster, EtcdCluster, EtcdMember, Resolved, SlotId};

/// Each etcd cluster takes the next two ports: one for clients, one for peers.
const FIRST_PORT: u16 = 2379;

/// Volume ids, by etcd cluster and then by member.
pub type EtcdMembers = BTreeMap<String, BTreeMap<String, String>>;

impl Pins {
    pub fn unfinished_restore(&self) -> Option<&Restore> {
        self.restore.as_ref().filter(|restore| restore.discard.is_some())
    }

    /// Whether the members that are made now start a new etcd cluster, rather than join one.
    pub fn is_founding(&self) -> bool {
        self.founders.is_empty() || self.unfinished_restore().is_some()
    }

    /// How many members etcd had when they last all had a server.
    pub fn etcd_size(&self) -> usize {
        self.etcd_members.values().map(BTreeMap::len).max().unwrap_or(0)
    }

    /// Records that a control plane exists, before the first build is whole. Each member comes with
    /// the name of its etcd cluster, its own, and its volume's id if it has one yet.
    pub fn enter_service<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a String, &'a String, Option<String>)>,
    ) {
        self.in_service = true;
        // The volumes that a restore finds may be those that it discards.
        if !self.founders.is_empty() || self.unfinished_restore().is_some() {
            return;
        }
        let (mut ids, mut is_complete) = (BTreeSet::new(), true);
        for (etcd, member, id) in members {
            is_complete &= id.is_some();
            if let Some(id) = id {
                let pinned = self.etcd_members.entry(etcd.clone()).or_default();
                ids.insert(pinned.entry(member.clone()).or_insert(id).clone());
            }
        }
        if is_complete {
            self.founders = ids;
        }
    }

    /// Records the members, at the end of an update of the whole cluster.
    pub fn settle_etcd(&mut self, members: EtcdMembers) {
        if self.is_founding() {
            self.founders = members.values().flat_map(BTreeMap::values).cloned().collect();
        }
        self.etcd_members = members;
        if let Some(restore) = &mut self.restore {
            restore.discard = None;
        }
    }
}

/// One backup holds all etcd clusters, so `main` speaks for them.
pub fn backup_policy(cluster: &Cluster) -> BackupPolicy {
    let main = cluster.etcd_clusters.iter().find(|etcd| etcd.name == MAIN_ETCD);
    let manager = main.map(|etcd| etcd.manager.clone()).unwrap_or_default();
    BackupPolicy {
        interval_seconds: manager.backup_interval.0.as_secs().try_into().unwrap_or(u32::MAX),
        retention_days: manager.backup_retention_days,
    }
}

pub fn traffic(cluster: &Cluster) -> Traffic {
    let last = cluster.etcd_clusters.iter().fold(FIRST_PORT - 1, |port, _| port + 2);
    Traffic::Tcp(FIRST_PORT..=last.max(FIRST_PORT))
}

/// The ports on which the spec asks etcd to show its metrics to other hosts.
pub fn metrics_traffic(cluster: &Cluster) -> Vec<Traffic> {
    let managers = cluster.etcd_clusters.iter().map(|etcd| &etcd.manager);
    let lists = managers.flat_map(|manager| {
        let variables = manager.env.iter().filter(|it| it.name == "ETCD_LISTEN_METRICS_URLS");
        variables.map(|variable| &variable.value).chain(&manager.listen_metrics_urls)
    });
    let urls = lists.flat_map(|list| list.split(',')).filter_map(|url| Url::parse(url).ok());
    let public = urls.filter(|url| !matches!(url.host_str(), Some("localhost" | "127.0.0.1")));
    public.filter_map(|url| url.port_or_known_default()).map(Traffic::tcp).collect()
}

pub fn volume_name(etcd: &EtcdCluster, member: &str) -> String {
    format!("etcd-{}-{member}", etcd.name)
}

/// The volumes of the members that live on this slot's server, by etcd cluster.
pub fn volumes(
    inputs: &Inputs<'_>,
    slot: &SlotId,
    server_zone: &str,
    model: &mut Model,
) -> BTreeMap<String, Ref<Volume>> {
    let cluster = &inputs.spec.cluster;
    let mut volumes = BTreeMap::new();
    for etcd in &cluster.etcd_clusters {
        for member in etcd.members.iter().filter(|member| member.slot() == *slot) {
            let zone = model.check(volume_zone(inputs, server_zone)).flatten();
            let Some(labels) = model.check(Labels::new(&cluster.cloud_labels)) else { continue };
            let volume = model.blueprint.add(Volume {
                name: volume_name(etcd, &member.name),
                label: format!("{}.etcd-{}.{}", member.name, etcd.name, cluster.name),
                slot: slot.clone(),
                size: member.volume_size,
                volume_type: member.volume_type.clone(),
                zone,
                is_zone_guessed: inputs.offerings.are_volume_zones_guessed
                    && cluster.openstack().block_storage.override_volume_az.is_none(),
                edits: edits(inputs, etcd, member),
                labels,
                in_service: !inputs.pins.is_founding(),
            });
            model.etcd_volumes.push((etcd.name.clone(), member.name.clone(), volume.clone()));
            volumes.insert(etcd.name.clone(), volume);
        }
    }
    volumes
}

fn edits(inputs: &Inputs<'_>, etcd: &EtcdCluster, member: &EtcdMember) -> VolumeEdits {
    let was = |differs: &dyn Fn(&EtcdMember) -> bool| {
        inputs.any_earlier(|spec| {
            let same = spec.cluster.etcd_clusters.iter().filter(|it| it.name == etcd.name);
            same.flat_map(|it| &it.members).any(|it| it.name == member.name && differs(it))
        })
    };
    let zones = |spec: &Resolved| -> Option<Vec<String>> {
        let group = spec.groups.iter().find(|it| it.name == member.instance_group)?;
        let chosen = spec.cluster.openstack().block_storage.override_volume_az.as_deref();
        Some(chosen.map_or(spec.zones(group), |it| vec![it]).into_iter().map(Into::into).collect())
    };
    let now = zones(inputs.spec);
    VolumeEdits {
        is_smaller: was(&|it| it.volume_size > member.volume_size),
        has_other_type: was(&|it| it.volume_type != member.volume_type),
        has_other_zone: inputs.any_earlier(|spec| zones(spec).is_some_and(|it| Some(it) != now)),
    }
}

/// `None` leaves the choice to Cinder.
fn volume_zone(inputs: &Inputs<'_>, server_zone: &str) -> Result<Option<String>> {
    let chosen = &inputs.spec.cluster.openstack().block_storage.override_volume_az;
    let wanted = chosen.as_deref().unwrap_or(server_zone);
    let zones: Vec<&str> =
        inputs.offerings.volume_zones.iter().map(|it| it.name.as_str()).collect();
    match zones[..] {
        _ if zones.contains(&wanted) => Ok(Some(wanted.into())),
        [] | [_] if chosen.is_none() => Ok(None),
        _ => Err(Error::new(format!("Cinder has no zone {wanted:?} for the etcd volumes")).hint(format!(
            "correct the zone, or set cloudConfig.openstack.blockStorage.override-volume-az to one of: {}",
            zones.join(", ")
        ))),
    }
}
