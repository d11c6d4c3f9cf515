//! What nodeup learns from the server itself.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nodeup_bundle::containerd::Release;

use crate::capacity::Capacity;
use crate::files;

pub const RESOLVED_UPSTREAMS: &str = "/run/systemd/resolve/resolv.conf";
pub const BRIDGE_FILTER: &str = "/proc/sys/net/bridge/bridge-nf-call-iptables";

pub struct Facts {
    /// Nova's id of this server.
    pub id: String,
    pub capacity: Capacity,
    pub hosts: String,
    /// Whether /etc/resolv.conf may name a stub on loopback, which pods cannot reach.
    pub has_resolved: bool,
    pub has_apt: bool,
    /// Flatcar, which reboots after each update unless told not to.
    pub has_locksmith: bool,
    pub has_networkd: bool,
    pub has_network_manager: bool,
    pub has_bridge_filter: bool,
    /// Of the one that nodeup installed, if it tells.
    pub containerd: Option<Release>,
}

impl Facts {
    pub fn gather(containerd: Option<Release>) -> Result<Self> {
        let hosts = files::read("/etc/hosts")?.unwrap_or_default();
        Ok(Self {
            id: server_id()?,
            capacity: Capacity::measure()?,
            hosts: String::from_utf8_lossy(&hosts).into_owned(),
            has_resolved: Path::new(RESOLVED_UPSTREAMS).exists(),
            has_apt: Path::new("/etc/apt/apt.conf.d").exists(),
            has_locksmith: Path::new("/usr/lib/systemd/system/locksmithd.service").exists(),
            has_networkd: Path::new("/etc/systemd/networkd.conf").exists()
                || Path::new("/run/systemd/netif/state").exists(),
            has_network_manager: Path::new("/etc/NetworkManager").exists(),
            has_bridge_filter: Path::new(BRIDGE_FILTER).exists(),
            containerd,
        })
    }
}

/// Images without cloud-init have the id from Nova's libvirt driver, as the machine's UUID.
fn server_id() -> Result<String> {
    let sources = ["/var/lib/cloud/data/instance-id", "/sys/class/dmi/id/product_uuid"];
    let texts = sources.iter().filter_map(|path| fs::read_to_string(path).ok());
    let id = texts.map(|text| text.trim().to_lowercase()).find(|text| is_uuid(text));
    id.with_context(|| format!("found no server id in {}", sources.join(" or ")))
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}
