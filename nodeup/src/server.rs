//! What nodeup learns from the server itself.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nodeup_bundle::containerd::Release;

use crate::files;
use crate::paths::{BRIDGE_FILTER, RESOLVED_UPSTREAMS};
use crate::render::{Capacity, HostInfo};

pub fn inspect(containerd: Option<Release>) -> Result<HostInfo> {
    let hosts = files::read("/etc/hosts")?.unwrap_or_default();
    Ok(HostInfo {
        id: server_id()?,
        capacity: capacity()?,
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

fn capacity() -> Result<Capacity> {
    let memory = fs::read_to_string("/proc/meminfo").context("cannot read /proc/meminfo")?;
    let total = memory.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let kib = total.and_then(|total| total.split_whitespace().next()?.parse::<u64>().ok());
    let cores = std::thread::available_parallelism().context("cannot count the cores")?;
    Ok(Capacity {
        cores: cores.get().try_into()?,
        memory_mib: kib.context("/proc/meminfo has no MemTotal")? / 1024,
    })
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
