//! Brings the server to what its bundle says: render everything, write what differs, start it.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use nodeup_bundle::containerd::DROP_INS;
use nodeup_bundle::{Bundle, HookAction, console};

use crate::render::{self, File, HostInfo};
use crate::{command, disks, files, image, log, paths, programs, server, volume};

/// It gives the user data to any process on the server that asks.
const METADATA_SERVICE: &str = "169.254.169.254";

pub fn run(bundle: &Bundle, has_time_daemon: bool) -> Result<()> {
    image::check(bundle, has_time_daemon)?;
    let members = bundle.control_plane.as_ref().map_or(&[][..], |plane| &plane.etcd);
    let etcd_devices = members.iter().map(volume::prepare).collect::<Result<Vec<_>>>()?;
    mount_disks(bundle, &etcd_devices)?;
    programs::install(bundle)?;

    let host_info = server::inspect(image::containerd_release(bundle)?)?;
    let mut rendered = render::server(bundle, &host_info)?;
    rendered.extend(members.iter().zip(&etcd_devices).map(|(it, at)| render::etcd_mount(it, at)));
    write(&rendered)?;
    fs::create_dir_all(DROP_INS).context("cannot create containerd's drop-in folder")?;
    give_kubelet_its_first_identity(bundle)?;
    systemctl(["daemon-reload"])?;
    prepare_kernel(bundle)?;
    hide_metadata_from_pods()?;
    for unit in units_to_turn_off(bundle, &host_info) {
        systemctl(["mask", "--now", unit])?;
    }
    for member in members {
        systemctl(["start", &render::mount_unit(&paths::etcd_mount(&member.cluster))])?;
        let data = paths::etcd_data(&member.cluster);
        command::run("install", ["-d", "-m", "700", &data])?;
    }
    restart_what_changed(&rendered)?;
    if systemctl(["is-active", render::TARGET]).is_err() {
        log::info(console::STARTING);
        systemctl(["start", "--no-block", render::TARGET])?;
    }
    Ok(())
}

/// This comes first, since a mount would hide the files written below it.
fn mount_disks(bundle: &Bundle, etcd_devices: &[String]) -> Result<()> {
    let mounts = &bundle.host.mounts;
    for (mount, device) in mounts.iter().zip(disks::prepare(mounts, etcd_devices)?) {
        write(&[render::disk_mount(mount, &device)])?;
        systemctl(["daemon-reload"])?;
        systemctl(["start", &render::mount_unit(&mount.path)])
            .with_context(|| format!("cannot mount {}; check its mountOptions", mount.path))?;
    }
    Ok(())
}

fn systemctl<const N: usize>(args: [&str; N]) -> Result<()> {
    command::run("systemctl", args).map(drop)
}

/// This file says that the unit is due for a restart. It outlives a killed nodeup, but not a
/// reboot, which restarts everything anyway.
fn restart_marker(unit: &str) -> String {
    format!("/run/kopstack/restart/{unit}")
}

pub fn write(rendered: &[File]) -> Result<()> {
    for file in rendered {
        if !files::is_current(&file.path, &file.content, file.mode) {
            if let Some(unit) = file.read_by {
                files::write(restart_marker(unit), b"", 0o600)?;
            }
            files::write(&file.path, &file.content, file.mode)?;
        }
    }
    fs::create_dir_all(paths::MANIFESTS).context("cannot create the static pods' directory")
}

fn restart_what_changed(rendered: &[File]) -> Result<()> {
    for unit in rendered.iter().filter_map(|file| file.read_by) {
        if Path::new(&restart_marker(unit)).exists() {
            // A service's folder can exist without it: cloud-init brings NetworkManager's.
            let show = ["show", "--value", "--property=LoadState", unit];
            if command::run("systemctl", show)?.trim() == "loaded" {
                systemctl(["try-restart", unit])?;
            }
            fs::remove_file(restart_marker(unit))?;
        }
    }
    Ok(())
}

/// Renewal replaces a link and fails on a plain file. An existing link is the kubelet's own.
fn give_kubelet_its_first_identity(bundle: &Bundle) -> Result<()> {
    files::write(paths::KUBELET_FIRST_IDENTITY, bundle.kubelet.identity.as_bytes(), 0o600)?;
    match symlink(paths::KUBELET_FIRST_IDENTITY, paths::KUBELET_IDENTITY) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome.context("cannot link the kubelet's certificate"),
    }
}

fn prepare_kernel(bundle: &Bundle) -> Result<()> {
    command::run("sysctl", ["--quiet", "--load", paths::SYSCTLS])?;
    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|table| table.lines().count() > 1);
    if has_swap && bundle.kubelet.config.get("failSwapOn").is_none_or(|fail| fail == true) {
        command::run("swapoff", ["--all"])?;
    }
    Ok(())
}

/// Routing rules need no iptables, and no CNI reorders them. The host's own traffic (`iif lo`) still
/// passes, for cloud-init and the CSI driver. systemd-networkd drops rules but for the kernel's.
fn hide_metadata_from_pods() -> Result<()> {
    for (priority, rule) in [("2", &["iif", "lo", "lookup", "main"][..]), ("3", &["prohibit"])] {
        let selector = ["priority", priority, "to", METADATA_SERVICE];
        if command::run("ip", [&["rule", "list"][..], &selector].concat())?.is_empty() {
            let add = [&["rule", "add"][..], &selector, rule, &["protocol", "kernel"]];
            command::run("ip", add.concat())?;
        }
    }
    Ok(())
}

fn units_to_turn_off<'a>(bundle: &'a Bundle, host_info: &HostInfo) -> Vec<&'a str> {
    let disabled = bundle.hooks.iter().filter(|hook| matches!(hook.action, HookAction::Disable));
    let mut units: Vec<&str> = disabled.map(|hook| hook.unit.as_str()).collect();
    if host_info.has_locksmith {
        units.push("locksmithd.service");
        if !bundle.automatic_updates {
            units.push("update-engine.service");
        }
    }
    units
}
