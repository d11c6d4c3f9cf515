//! Checks of a group's `volumeMounts`.

use std::path::Path;

use super::{check_unique, host};
use crate::spec::findings::Findings;
use crate::spec::{Group, VolumeMount, names};

/// A mount at or above one of these would hide what the server runs on.
const KEPT: &str = "/opt/kopstack /var/lib/kopstack /var/lib/etcd /var/lib/cloud /var/lib/systemd";
/// Nor can a mount lie in one of these.
const CLOSED: &str = "/bin /boot /dev /etc /lib /lib64 /proc /run /sbin /sys /usr /var/run \
    /opt/kopstack /var/lib/kopstack /var/lib/etcd";

pub fn check(group: &Group, found: &mut Findings) {
    let (at, mounts) = ("spec.volumeMounts", &group.volume_mounts);
    check_unique(at, "path", mounts.iter().map(|it| it.path.trim_end_matches('/')), found);
    for (index, volume) in group.volumes.iter().enumerate() {
        if volume.device.as_ref().is_some_and(|name| mounts.iter().all(|it| it.device != *name)) {
            found.ignored(&format!("spec.volumes[{index}].device"));
        }
    }
    for (index, mount) in mounts.iter().enumerate() {
        let field = |name: &str| format!("{at}[{index}].{name}");
        found.require(&field("device"), "name one of `volumes`, or a device below /dev");
        found.require(&field("filesystem"), "expected `ext4`, `xfs` or `btrfs`");
        found.require(&field("path"), "say where to mount it");
        found.check(&field("path"), check_path(&mount.path));
        found.check(&field("device"), check_device(group, mount));
        let volume = group.volume_of(mount);
        let is_same = |other: &VolumeMount| {
            other.device == mount.device || volume.is_some() && group.volume_of(other) == volume
        };
        if mounts[..index].iter().any(is_same) {
            found.error(&field("device"), "an earlier entry mounts the same disk");
        }
        if volume.is_none() && mount.device.starts_with("/dev/") && !group.volumes.is_empty() {
            found.warn(format!(
                "{} is none of `volumes`, whose order as devices is not certain; give one's `name` \
                 if you mean it",
                field("device")
            ));
        }
        let lists =
            [("mountOptions", &mount.mount_options), ("formatOptions", &mount.format_options)];
        for (name, options) in lists {
            for (index, option) in options.iter().enumerate() {
                if !host::made_of(option, "_-=,.:/@+^%") {
                    let note = "expected one option or value, without white space or quotes";
                    found.error(&field(&format!("{name}[{index}]")), note);
                }
            }
        }
    }
}

fn check_path(path: &str) -> Result<(), String> {
    let is_part = |part: &str| host::made_of(part, "._-") && !part.starts_with('.');
    let parts =
        path.strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest).split('/'));
    if !parts.is_some_and(|mut parts| parts.all(is_part)) || path.len() > 200 {
        return Err("expected an absolute path of letters, digits, `.`, `_` and `-`".into());
    }
    let hidden = KEPT.split(' ').find(|kept| Path::new(kept).starts_with(path));
    match hidden.or_else(|| CLOSED.split_whitespace().find(|it| Path::new(path).starts_with(it))) {
        Some(folder) => Err(format!(
            "the server needs {folder} as it is; choose a folder such as /var/lib/containerd or /data"
        )),
        None => Ok(()),
    }
}

fn check_device(group: &Group, mount: &VolumeMount) -> Result<(), String> {
    let Some(at) = group.volume_of(mount) else {
        let device = &mount.device;
        if device.starts_with("/dev/") && host::made_of(device, "/._-:") && !device.contains("..") {
            return Ok(());
        }
        let known = group.volumes.iter().filter_map(|volume| volume.name.as_deref());
        let advice = names::choose(device, known);
        return Err(format!("neither a device below /dev nor the name of a volume; {advice}"));
    };
    // A volume without a name is found by its size.
    let volume = &group.volumes[at];
    let mut twins = group.volumes.iter().filter(|other| other.size == volume.size);
    if volume.name.is_none() && twins.any(|other| other.name.is_some() || other.kind != volume.kind)
    {
        return Err(format!("another volume has the same size; give spec.volumes[{at}] a `name`"));
    }
    Ok(())
}
