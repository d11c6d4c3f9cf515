//! The `spec` of an InstanceGroup, and its annotations.

use std::collections::BTreeMap;
use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::*;

#[apply(block)]
#[schemars(extend("foreign" = "rootVolumeIops rootVolumeThroughput rootVolumeOptimization \
    rootVolumeEncryption rootVolumeEncryptionKey manager maxPrice spotDurationInMinutes cpuCredits \
    tenancy mixedInstancesPolicy capacityRebalance suspendProcesses externalLoadBalancers \
    detailedInstanceMonitoring iam securityGroupOverride instanceProtection \
    instanceInterruptionBehavior instanceMetadata warmPool guestAccelerators maxInstanceLifetime \
    gcpProvisioningModel"))]
#[schemars(extend("ignored" = "rootVolumeDeleteOnTermination compressUserData"))]
pub struct Group {
    /// `metadata.name`.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub name: String,
    /// `Master` is kops's older word for `ControlPlane`.
    pub role: Role,
    /// A Glance image, by name or id.
    pub image: String,
    /// A flavor, by name or id. Default: the smallest that suits the role.
    pub machine_type: Option<String>,
    /// The number of servers, or the least that the autoscaler leaves. Default: 2 for workers, otherwise 1.
    pub min_size: u32,
    /// The most servers that the autoscaler makes. At least `minSize`, which is its default.
    pub max_size: u32,
    /// With `false`, the autoscaler leaves the group at its `minSize`.
    pub autoscale: Option<bool>,
    /// With the expander `priority`, the groups with the highest number grow first.
    pub autoscale_priority: i16,
    /// Names from the cluster's `subnets`. Default: all that suit the role and `zones`.
    // Never empty after `resolve`.
    pub subnets: Vec<String>,
    /// Default: each server goes to its subnet's zone.
    pub zones: Vec<String>,
    /// With `false`, no floating IP even on a `Public` or `Utility` subnet.
    pub associate_public_ip: Option<bool>,
    /// Existing security groups for its ports, by name or id.
    pub additional_security_groups: Vec<String>,
    /// One of the cluster's `floatingIPPools`, to take addresses from.
    #[serde(rename = "floatingIPPool")]
    pub floating_ip_pool: Option<String>,
    /// Existing networks on which each server gets a further port.
    pub additional_networks: Vec<AdditionalNetwork>,
    /// Boot from a volume of this size, in GB.
    // `resolve` folds this and the type into `boot_volume`.
    #[schemars(range(min = 1))]
    pub root_volume_size: Option<u32>,
    /// Boot from a volume of this type.
    pub root_volume_type: Option<String>,
    /// Blank disks that come and go with each server.
    pub volumes: Vec<ExtraVolume>,
    /// Disks to mount before containerd and the kubelet start.
    pub volume_mounts: Vec<VolumeMount>,
    /// Metadata for its servers, over the cluster's.
    pub cloud_labels: BTreeMap<String, String>,
    /// Labels of its nodes.
    pub node_labels: BTreeMap<String, String>,
    /// Taints of its nodes, as `key=value:Effect`.
    pub taints: Vec<Taint>,
    /// Laid over the cluster's.
    #[schemars(schema_with = "components::kubelet")]
    pub kubelet: Settings,
    /// Laid over the cluster's.
    pub containerd: Containerd,
    /// Added to the cluster's; one of the same name takes its place.
    pub hooks: Vec<Hook>,
    /// Added to the cluster's; one with the same path takes its place.
    pub file_assets: Vec<FileAsset>,
    /// Applied after the cluster's.
    pub sysctl_parameters: Vec<String>,
    /// Installed besides the cluster's.
    pub packages: Vec<String>,
    /// cloud-init parts, which run before kopstack's script.
    pub additional_user_data: Vec<UserData>,
    /// Default: the cluster's.
    pub update_policy: UpdatePolicy,
    /// Laid over the cluster's.
    pub rolling_update: RollingUpdate,
    /// Annotations `osVolumeBoot` and `osVolumeSize`, or the root volume fields.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub boot_volume: Option<BootVolume>,
    /// Annotation `serverGroupName`, else the group's name.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub server_group_name: String,
    /// Annotation `serverGroupAffinity`, else `anti-affinity`.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub server_group_policy: String,
    /// Annotations `allowedAddressPair/<any>`.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub allowed_address_pairs: Vec<AddressPair>,
    /// The kubelet's fields that are set to `""`, where that says more than leaving them out.
    #[serde(skip)]
    pub empty_kubelet_fields: Vec<&'static str>,
}

impl Group {
    pub fn is_autoscaled(&self, cluster: &Cluster) -> bool {
        cluster.cluster_autoscaler.enabled
            && self.role == Role::Node
            && self.autoscale != Some(false)
            && self.max_size > self.min_size
    }

    /// The most servers that it may have.
    pub fn most(&self, cluster: &Cluster) -> u32 {
        if self.is_autoscaled(cluster) { self.max_size } else { self.min_size }
    }

    /// Whether a hook or a file with these `roles` is for this group.
    pub fn is_among(&self, roles: &[Role]) -> bool {
        roles.is_empty() || roles.contains(&self.role)
    }

    /// What its servers get, by path. A group's file takes the place of the cluster's.
    pub fn files<'a>(&'a self, cluster: &'a Cluster) -> BTreeMap<String, &'a FileAsset> {
        let assets = cluster.file_assets.iter().chain(&self.file_assets);
        let path = |asset: &FileAsset| {
            asset.path.clone().unwrap_or_else(|| format!("/srv/kubernetes/assets/{}", asset.name))
        };
        assets.filter(|it| self.is_among(&it.roles)).map(|asset| (path(asset), asset)).collect()
    }

    /// Which of `volumes` the mount means, if any.
    pub fn volume_of(&self, mount: &VolumeMount) -> Option<usize> {
        let device = Some(&mount.device);
        self.volumes
            .iter()
            .position(|it| it.name.as_ref() == device || it.device.as_ref() == device)
    }

    /// The name as it appears in host names.
    pub fn dns_label(&self) -> String {
        self.name.to_ascii_lowercase().replace(['_', '.'], "-")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct BootVolume {
    /// In GB. Absent: what the image needs.
    pub size: Option<u32>,
    /// Absent: Cinder's default type.
    pub kind: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AddressPair {
    /// A single address has a full-length prefix.
    pub address: IpNet,
    /// Lower case.
    pub mac: Option<String>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Role {
    #[serde(alias = "Master")]
    ControlPlane,
    #[default]
    Node,
    Bastion,
}

impl Role {
    /// As kops spells it in flags and in its lists of servers and nodes.
    pub fn word(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::Node => "node",
            Self::Bastion => "bastion",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// The lenient words of `--role`: any case, singular or plural.
impl std::str::FromStr for Role {
    type Err = String;
    fn from_str(word: &str) -> Result<Self, String> {
        match word.to_ascii_lowercase().replace('-', "").trim_end_matches('s') {
            "controlplane" | "master" => Ok(Self::ControlPlane),
            "node" => Ok(Self::Node),
            "bastion" => Ok(Self::Bastion),
            _ => Err("expected control-plane, node or bastion".into()),
        }
    }
}
