//! `spec.etcdClusters`.

use super::{GoDuration, Quantity, apply, block};
use crate::spec::SlotId;

#[apply(block)]
#[schemars(extend("ignored" = "enableEtcdTLS enableTLSAuth"))]
pub struct EtcdCluster {
    /// `events` keeps Events apart from the rest.
    #[schemars(extend("enum" = ["main", "events"]))]
    pub name: String,
    /// Only `Manager`; nodeup does that work.
    #[schemars(extend("enum" = ["Manager"]))]
    pub provider: Option<String>,
    /// One for each control plane; an odd number.
    #[serde(rename = "etcdMembers")]
    pub members: Vec<EtcdMember>,
    /// 3.5 or later. A patch below the channel's stands for the channel's. Default: the channel's.
    pub version: Option<String>,
    /// In place of the channel's image.
    pub image: Option<String>,
    /// etcd's election timeout.
    pub leader_election_timeout: Option<GoDuration>,
    /// etcd's heartbeat interval.
    pub heartbeat_interval: Option<GoDuration>,
    /// Default: `100m`.
    pub cpu_request: Option<Quantity>,
    /// Default: `100Mi`.
    pub memory_request: Option<Quantity>,
    /// The members' environment, and when backups are taken.
    pub manager: EtcdManager,
    /// Where backups go.
    pub backups: EtcdBackups,
}

#[apply(block)]
#[schemars(extend("foreign" = "volumeIops volumeThroughput kmsKeyId encryptedVolume"))]
pub struct EtcdMember {
    /// Unique within its etcd cluster.
    pub name: String,
    /// The control-plane group that runs it. A group's servers take its members in their order.
    pub instance_group: String,
    /// Its place among its group's members, from 1.
    #[serde(skip)]
    #[default(1)]
    pub number: u32,
    /// A Cinder volume type. Default: the cloud's.
    pub volume_type: Option<String>,
    /// In GB. It can grow later, but not shrink. Default: 20.
    #[default(20)]
    pub volume_size: u32,
}

impl EtcdMember {
    pub fn slot(&self) -> SlotId {
        SlotId::new(&self.instance_group, self.number)
    }
}

#[apply(block)]
#[schemars(extend("ignored" = "image discoveryPollInterval logLevel listenClientHTTPURLs"))]
pub struct EtcdManager {
    /// Environment variables for etcd.
    pub env: Vec<EnvVar>,
    /// Where etcd serves its metrics.
    #[serde(rename = "listenMetricsURLs")]
    pub listen_metrics_urls: Vec<String>,
    /// Default: `15m`.
    #[default(GoDuration(std::time::Duration::from_mins(15)))]
    pub backup_interval: GoDuration,
    /// Default: 90.
    #[default(90)]
    pub backup_retention_days: u32,
}

#[apply(block)]
#[schemars(extend("ignored" = "image"))]
pub struct EtcdBackups {
    /// `swift://CONTAINER[/PREFIX]` or `s3://BUCKET[/PREFIX]`. That of `main` counts for all. Default: the state store.
    pub backup_store: Option<String>,
}

#[apply(block)]
pub struct EnvVar {
    pub name: String,
    pub value: String,
}
