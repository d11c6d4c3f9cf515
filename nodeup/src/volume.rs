//! Finds an etcd volume among the server's disks, and formats it if it is blank.

use std::fs::{self, File};
use std::io::Read;
use std::process::Command;

use anyhow::{Context, Result, bail};
use nodeup_bundle::EtcdMember;

use crate::{command, log};

const BY_ID: &str = "/dev/disk/by-id";

/// Returns the device's path.
pub fn prepare(member: &EtcdMember) -> Result<String> {
    let EtcdMember { cluster, volume_id, .. } = member;
    let links = fs::read_dir(BY_ID).into_iter().flatten().flatten();
    let link =
        link_to(volume_id, links.filter_map(|entry| entry.file_name().into_string().ok()))
            .with_context(|| format!("volume {volume_id} of etcd {cluster} is not attached yet"))?;
    let device = format!("{BY_ID}/{link}");
    if is_blank(&device)? {
        log::info(format_args!("formatting the blank volume of etcd {cluster}"));
        command::run("mkfs.ext4", ["-q", &device])?;
    }
    Ok(device)
}

/// virtio keeps the first 20 characters of a volume's id; SCSI keeps those or all.
fn link_to(volume_id: &str, links: impl Iterator<Item = String>) -> Option<String> {
    let serial = volume_id.get(..20).unwrap_or(volume_id);
    links.filter(|link| link.ends_with(serial) || link.ends_with(volume_id)).min()
}

pub fn is_blank(device: &str) -> Result<bool> {
    // blkid gives the same answer for a device that it cannot read as for a blank one.
    File::open(device)
        .and_then(|mut file| file.read_exact(&mut vec![0; 1 << 17]))
        .with_context(|| format!("cannot read {device}"))?;
    let probe = Command::new("blkid").args(["--probe", device]).output();
    let probe = probe.context("cannot run blkid")?;
    match probe.status.code() {
        Some(0) => Ok(false),
        Some(2) if probe.stderr.is_empty() => Ok(true),
        _ => bail!(
            "cannot tell whether {device} is blank; blkid ended with {}: {}",
            probe.status,
            String::from_utf8_lossy(&probe.stderr).trim()
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_whole_disk_on_virtio_and_scsi() {
        let id = "0b5c7e0e-4a0f-4c7e-9d53-7f3f6f1f2a10";
        let others = ["virtio-ffffffff-4a0f-4c7e-9", "virtio-0b5c7e0e-4a0f-4c7e-9-part1"];
        let found = |link: &str| link_to(id, others.into_iter().chain([link]).map(String::from));
        for link in ["virtio-0b5c7e0e-4a0f-4c7e-9", &format!("scsi-0QEMU_QEMU_HARDDISK_{id}")] {
            assert_eq!(found(link).as_deref(), Some(link));
        }
        assert_eq!(found("ata-QEMU_DVD-ROM_QM00001"), None);
    }
}
