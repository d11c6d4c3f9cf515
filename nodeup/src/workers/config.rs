//! The file in which the main nodeup gives `nodeup workers` every path, address and key.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use nodeup_bundle::{ControlPlaneKeys, Egress, StoreAccess};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Config {
    /// This control plane's Node.
    pub name: String,
    pub address: IpAddr,
    /// Its own API server, such as `https://127.0.0.1:443`. All others have the same port.
    pub api_url: String,
    /// Every trusted certificate of the cluster's CA, in PEM.
    pub ca: String,
    pub keys: ControlPlaneKeys,
    pub store: StoreAccess,
    pub egress: Egress,
    /// Where the main nodeup keeps its copy of the settings, and a rotated store credential.
    pub state_folder: PathBuf,
    /// The kubelet's static pods.
    pub manifests_folder: PathBuf,
    /// What is shared with the autoscaler's pod.
    pub socket_folder: PathBuf,
    pub boot_address: SocketAddr,
}
