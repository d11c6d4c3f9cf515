//! The units of the group's `volumeMounts`.

use nodeup_bundle::{Bundle, VolumeMount};

use super::{File, containerd, kubelet};

/// systemd demands this name. The spec allows no other character that it would escape.
pub fn mount_unit(path: &str) -> String {
    format!("{}.mount", path.trim_start_matches('/').replace('-', "\\x2d").replace('/', "-"))
}

/// It is not enabled: nodeup starts it at each boot, once it has found the disk.
pub fn unit(mount: &VolumeMount, device: &str) -> File {
    let VolumeMount { path, filesystem, options, .. } = mount;
    let options = options.join(",").replace('%', "%%");
    let text =
        format!("[Mount]\nWhat={device}\nWhere={path}\nType={filesystem}\nOptions={options}\n");
    File::unit(&mount_unit(path), text)
}

/// Keeps containerd and the kubelet from writing to the root disk while a mount is missing.
pub fn files(bundle: &Bundle) -> Vec<File> {
    if bundle.host.mounts.is_empty() {
        return Vec::new();
    }
    let lines = bundle.host.mounts.iter().map(|it| format!("RequiresMountsFor={}\n", it.path));
    let text = format!("[Unit]\n{}", String::from_iter(lines));
    let drop_in = |unit| File::unit(&format!("{unit}.d/mounts.conf"), text.clone()).read_by(unit);
    [containerd::UNIT, kubelet::UNIT].map(drop_in).into()
}
