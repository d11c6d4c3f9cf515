//! `spec.etcdClusters`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, Quantity};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "enableEtcdTLS enableTLSAuth"))]
pub struct EtcdCluster {
    #[schemars(extend("enum" = ["main", "events"]))]
    pub name: String,
    #[schemars(extend("enum" = ["Manager"]))]
    pub provider: Option<String>,
    #[serde(rename = "etcdMembers")]
    pub members: Vec<EtcdMember>,
    pub version: Option<String>,
    pub image: Option<String>,
    pub leader_election_timeout: Option<GoDuration>,
    pub heartbeat_interval: Option<GoDuration>,
    pub cpu_request: Option<Quantity>,
    pub memory_request: Option<Quantity>,
    pub manager: EtcdManager,
    pub backups: EtcdBackups,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "volumeIops volumeThroughput kmsKeyId encryptedVolume"))]
pub struct EtcdMember {
    pub name: String,
    pub instance_group: String,
    pub volume_type: Option<String>,
    /// In GB.
    pub volume_size: u32,
}

impl Default for EtcdMember {
    fn default() -> Self {
        Self {
            name: String::new(),
            instance_group: String::new(),
            volume_type: None,
            volume_size: 20,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "image discoveryPollInterval logLevel listenClientHTTPURLs"))]
pub struct EtcdManager {
    pub env: Vec<EnvVar>,
    #[serde(rename = "listenMetricsURLs")]
    pub listen_metrics_urls: Vec<String>,
    pub backup_interval: GoDuration,
    pub backup_retention_days: u32,
}

impl Default for EtcdManager {
    fn default() -> Self {
        Self {
            env: Vec::new(),
            listen_metrics_urls: Vec::new(),
            backup_interval: GoDuration(std::time::Duration::from_mins(15)),
            backup_retention_days: 90,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "image"))]
pub struct EtcdBackups {
    pub backup_store: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: String,
    pub value: String,
}
