//! What nodeup learns from the server itself.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::files;

pub const RESOLVED_UPSTREAMS: &str = "/run/systemd/resolve/resolv.conf";

pub struct Facts {
    /// Nova's id of this server.
    pub id: String,
    pub hosts: String,
    /// Whether /etc/resolv.conf may name a stub on loopback, which pods cannot reach.
    pub has_resolved: bool,
    pub has_apt: bool,
    /// Flatcar, which reboots after each update unless told not to.
    pub has_locksmith: bool,
}

impl Facts {
    pub fn gather() -> Result<Self> {
        let hosts = files::read("/etc/hosts")?.unwrap_or_default();
        Ok(Self {
            id: server_id()?,
            hosts: String::from_utf8_lossy(&hosts).into_owned(),
            has_resolved: Path::new(RESOLVED_UPSTREAMS).exists(),
            has_apt: Path::new("/etc/apt/apt.conf.d").exists(),
            has_locksmith: Path::new("/usr/lib/systemd/system/locksmithd.service").exists(),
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
