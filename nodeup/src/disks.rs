//! Finds the disk of each of the group's `volumeMounts`, and formats it if it is blank.
//!
//! Names such as /dev/vdb can change at any boot, so the first choice is recorded under a name that
//! cannot.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nodeup_bundle::{Disk, VolumeMount};
use serde_json::Value;

use crate::volume::{self, BY_ID, serial};
use crate::{command, files, log, paths};

/// cloud-init's copy of Nova's metadata, from the config drive or the metadata service.
const METADATA: &str = "/run/cloud-init/instance-data.json";

/// Returns each mount's source, as mount(8) takes it. `taken` are the devices of etcd.
pub fn prepare(mounts: &[VolumeMount], taken: &[String]) -> Result<Vec<String>> {
    let record = format!("{}/disks.json", paths::STATE);
    let recorded = files::read(&record)?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?;
    let earlier: BTreeMap<String, String> = recorded.unwrap_or_default();
    let mut chosen = earlier.clone();
    let mut remember = |mount: &VolumeMount, name: String| {
        chosen.insert(mount.path.clone(), name);
        files::write(&record, &serde_json::to_vec(&chosen)?, 0o600)
    };
    let mut taken = taken.iter().map(fs::canonicalize).collect::<Result<Vec<_>, _>>()?;
    let mut prepare_one = |mount: &VolumeMount| -> Result<String> {
        let device = match (earlier.get(&mount.path), &mount.disk) {
            (Some(name), _) if name.starts_with("UUID=") => {
                let search =
                    ["--cache-file", "/dev/null", "--list-one", "-o", "device", "-t", name];
                command::run("blkid", search).with_context(|| format!("no disk has {name}"))?
            }
            (Some(link), _) => link.clone(),
            (None, Disk::Device(path)) => path.clone(),
            (None, Disk::Volume { tag, gib, needs_tag }) => {
                let tags = tags(&files::read(METADATA)?.unwrap_or_default());
                let link =
                    choose(tag.as_deref(), *gib, *needs_tag, &tags, &blank_volumes(&taken)?)?;
                // Before it is formatted, after which it would no longer be found.
                remember(mount, link.clone())?;
                link
            }
        };
        let device = device.trim();
        let real = fs::canonicalize(device).with_context(|| format!("{device} is not attached"))?;
        ensure!(!taken.contains(&real), "{device} is the disk of etcd or of another mount");
        taken.push(real);
        let uuid = format(mount, device)?;
        if matches!(mount.disk, Disk::Device(_)) {
            remember(mount, format!("UUID={uuid}"))?;
            return Ok(format!("UUID={uuid}"));
        }
        Ok(device.into())
    };
    let devices = mounts.iter().map(|mount| {
        prepare_one(mount).with_context(|| format!("cannot mount {} of volumeMounts", mount.path))
    });
    devices.collect()
}

/// Returns the file system's UUID.
fn format(mount: &VolumeMount, device: &str) -> Result<String> {
    let VolumeMount { path, filesystem, format_options, .. } = mount;
    if volume::is_blank(device)? {
        log::info(format_args!("formatting the blank disk for {path}"));
        let options = format_options.iter().map(String::as_str);
        command::run(&format!("mkfs.{filesystem}"), options.chain([device]))?;
    }
    let probe = |tag| command::run("blkid", ["--probe", "-o", "value", "-s", tag, device]);
    let found = probe("TYPE")?;
    let found = Some(found.trim()).filter(|it| !it.is_empty()).unwrap_or("a partition table");
    ensure!(
        found == filesystem,
        "{device} holds {found}, not {filesystem}, and only a blank disk is formatted"
    );
    Ok(probe("UUID")?.trim().into())
}

/// The serial number of each tagged disk, by its tag.
fn tags(metadata: &[u8]) -> BTreeMap<String, String> {
    let metadata: Value = serde_json::from_slice(metadata).unwrap_or_default();
    let devices = metadata["ds"]["meta_data"]["devices"].as_array().into_iter().flatten();
    let tagged = devices.filter_map(|device| {
        Some((device["tags"][0].as_str()?.to_owned(), device["serial"].as_str()?.to_owned()))
    });
    tagged.collect()
}

/// Cinder's volumes that hold nothing, by their link, with their size in bytes.
fn blank_volumes(taken: &[PathBuf]) -> Result<BTreeMap<String, u64>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(BY_ID).into_iter().flatten().flatten() {
        let link = entry.path().display().to_string();
        if is_volume(&link)
            && !taken.contains(&fs::canonicalize(&link)?)
            && volume::is_blank(&link)?
        {
            found.insert(link.clone(), File::open(&link)?.seek(SeekFrom::End(0))?);
        }
    }
    Ok(found)
}

/// Whether the link ends in a volume's id, whole or cut. A flavor's disks have none.
fn is_volume(link: &str) -> bool {
    let ends_in = |shape: &str| {
        let fits = |(c, wanted): (char, char)| {
            if wanted == '-' { c == '-' } else { c.is_ascii_hexdigit() }
        };
        link.len() > shape.len() && link.chars().rev().zip(shape.chars().rev()).all(fits)
    };
    let id = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    ends_in(id) || ends_in(serial(id))
}

/// Goes by Nova's tag if the metadata has it. Otherwise the size tells, since no claim's volume is
/// attached before the kubelet first runs.
fn choose(
    tag: Option<&str>,
    gib: u32,
    needs_tag: bool,
    tags: &BTreeMap<String, String>,
    blank: &BTreeMap<String, u64>,
) -> Result<String> {
    let has = |link: &str, id: &String| link.contains(serial(id));
    let found = match tag.and_then(|tag| tags.get(tag)) {
        Some(id) => blank.keys().find(|link| has(link, id)),
        None if needs_tag => bail!(
            "the metadata that cloud-init read has no tags to tell the volumes of {gib} GiB apart; \
             give each another size"
        ),
        None => {
            let fitting = blank.iter().filter(|(_, size)| **size == u64::from(gib) << 30);
            fitting.map(|(link, _)| link).find(|link| !tags.values().any(|id| has(link, id)))
        }
    };
    found.cloned().with_context(|| format!("its blank volume of {gib} GiB is not attached"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "/dev/disk/by-id/virtio-0b5c7e0e-4a0f-4c7e-9";
    const B: &str = "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_1c5c7e0e-4a0f-4c7e-9d53-7f3f6f1f2a10";

    #[test]
    fn only_whole_volumes_count() {
        assert!(is_volume(A) && is_volume(B));
        assert!(!is_volume(&format!("{A}-part1")) && !is_volume("/ata-QEMU_DVD-ROM_QM00001"));
    }

    #[test]
    fn a_volume_is_found_by_its_tag_or_else_by_its_size() {
        let tagged = tags(
            br#"{"ds": {"meta_data": {"devices": [
                {"type": "nic", "tags": ["net"]},
                {"type": "disk", "serial": "0b5c7e0e-4a0f-4c7e-9d53-7f3f6f1f2a10", "tags": ["fast"]}
            ]}}}"#,
        );
        let none = tags(b"");
        let twins = [A, B].map(|link| (link.to_owned(), 8 << 30)).into();
        assert_eq!(choose(Some("fast"), 5, true, &tagged, &twins).unwrap(), A);
        let error = choose(Some("fast"), 8, true, &none, &twins).unwrap_err();
        assert!(error.to_string().contains("give each another size"));

        let unequal = [(A.to_owned(), 8 << 30), (B.to_owned(), 2 << 30)].into();
        assert_eq!(choose(Some("fast"), 8, false, &none, &unequal).unwrap(), A);
        assert_eq!(choose(None, 2, false, &tagged, &unequal).unwrap(), B);
        assert!(choose(None, 8, false, &tagged, &unequal).is_err(), "it has another's tag");
        assert!(choose(None, 3, false, &none, &unequal).is_err());
    }
}
