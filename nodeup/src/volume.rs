//! Finds an etcd volume among the server's disks, formats it if it is blank, and follows its size.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use nodeup_bundle::EtcdMember;

use crate::{command, log, paths};

pub const BY_ID: &str = "/dev/disk/by-id";

/// Returns the device's path.
pub fn prepare(member: &EtcdMember) -> Result<String> {
    let device = find(member)?;
    if is_blank(&device)? {
        log::info(format_args!("formatting the blank volume of etcd {}", member.cluster));
        command::run("mkfs.ext4", ["-q", &device])?;
    }
    Ok(device)
}

fn find(EtcdMember { cluster, volume_id, .. }: &EtcdMember) -> Result<String> {
    let links = fs::read_dir(BY_ID).into_iter().flatten().flatten();
    let link =
        link_to(volume_id, links.filter_map(|entry| entry.file_name().into_string().ok()))
            .with_context(|| format!("volume {volume_id} of etcd {cluster} is not attached yet"))?;
    Ok(format!("{BY_ID}/{link}"))
}

/// Of a file system, in bytes.
#[derive(Clone, Copy)]
pub struct Space {
    pub total: u64,
    pub free: u64,
}

pub fn space(member: &EtcdMember) -> Result<Space> {
    space_at(&paths::etcd_mount(&member.cluster))
}

fn space_at(path: &str) -> Result<Space> {
    let said = command::run("stat", ["--file-system", "--format=%S %b %f", path])?;
    match said.split_whitespace().map(str::parse).collect::<Result<Vec<u64>, _>>().as_deref() {
        Ok([block, total, free]) => Ok(Space { total: block * total, free: block * free }),
        _ => bail!("cannot tell the size of {path} from {said:?}"),
    }
}

/// Grows the mounted file systems to the size of their devices.
#[derive(Default)]
pub struct Resizer {
    /// The size that each device had when its file system was last made to fill it.
    filled: BTreeMap<String, u64>,
}

impl Resizer {
    pub fn follow(&mut self, members: &[EtcdMember]) -> Result<()> {
        for member in members {
            let device = find(member)?;
            rescan(&device);
            let size = File::open(&device)
                .and_then(|mut file| file.seek(SeekFrom::End(0)))
                .with_context(|| format!("cannot read {device}"))?;
            if self.filled.get(&device) == Some(&size) {
                continue;
            }
            let before = space(member)?.total;
            command::run("resize2fs", [&device])?;
            self.filled.insert(device, size);
            if space(member)?.total > before {
                let (cluster, size) = (&member.cluster, size >> 30);
                log::info(format_args!(
                    "the file system of etcd {cluster} has grown to {size} GiB"
                ));
            }
        }
        Ok(())
    }
}

/// A SCSI disk may keep its old size until it is asked. Other disks have no such file.
fn rescan(device: &str) {
    if let Some(name) = fs::canonicalize(device).ok().as_deref().and_then(Path::file_name) {
        let _ = fs::write(format!("/sys/class/block/{}/device/rescan", name.display()), "1");
    }
}

/// virtio keeps the first 20 characters of a volume's id; SCSI keeps those or all.
pub fn serial(volume_id: &str) -> &str {
    volume_id.get(..20).unwrap_or(volume_id)
}

fn link_to(volume_id: &str, links: impl Iterator<Item = String>) -> Option<String> {
    links.filter(|link| link.ends_with(serial(volume_id)) || link.ends_with(volume_id)).min()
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

    #[test]
    fn measures_a_file_system() {
        let Space { total, free } = space_at(env!("CARGO_MANIFEST_DIR")).unwrap();
        assert!(0 < free && free < total, "{free} of {total}");
    }
}
