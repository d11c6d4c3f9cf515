//! Looks at what the image offers, and names what it lacks in one line.

mod needs;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nodeup_bundle::Bundle;
use nodeup_bundle::containerd::Release;

use self::needs::{Deficiency, Image, MODULES};
use crate::log::{self, Permanent};
use crate::{clock, command, files, paths};

/// Loads the kernel's modules, and fails if the node cannot work on this image.
pub fn check(bundle: &Bundle, has_time_daemon: bool) -> Result<()> {
    let text = |path| fs::read_to_string(path).unwrap_or_default();
    let kernel = text("/proc/sys/kernel/osrelease").trim().to_owned();
    // Without this file modprobe knows of no module, not even of those that are built in.
    let has_index = Path::new(&format!("/lib/modules/{kernel}/modules.dep")).exists();
    let wanted = MODULES.iter().filter(|module| module.is_wanted(bundle));
    let missing = wanted.filter(|module| {
        let is_there = match module.sign {
            Some((path, word)) => fs::read_to_string(path).is_ok_and(|text| text.contains(word)),
            None => !has_index,
        };
        !is_there && command::run("modprobe", [module.name]).is_err()
    });
    let image = Image {
        os_release: text("/etc/os-release"),
        missing_modules: missing.collect(),
        kernel,
        has_program: &has_program,
        has_cgroup_v2: Path::new("/sys/fs/cgroup/cgroup.controllers").exists(),
        has_ca_bundle: files::ca_bundle().is_some(),
        keeps_time: has_time_daemon
            || !bundle.host.manages_time
            || clock::is_synchronised() == Some(true),
        seconds_ahead: clock::seconds_ahead(),
    };
    let (fatal, others): (Vec<_>, _) =
        needs::lacks(bundle, &image).into_iter().partition(|lack| lack.is_fatal);
    if !others.is_empty() {
        log::warn(Deficiency::line(&others));
    }
    if !fatal.is_empty() {
        bail!(Permanent(Deficiency::line(&fatal)));
    }
    link_ca_bundle()
}

fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|directory| directory.join(name).is_file())
}

/// The static pods look for it where Debian keeps it.
fn link_ca_bundle() -> Result<()> {
    let usual = Path::new(paths::HOST_CERTIFICATES);
    let Some(found) = files::ca_bundle().filter(|_| usual.symlink_metadata().is_err()) else {
        return Ok(());
    };
    let folder = usual.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| symlink(found, usual)).context("cannot link the image's CA bundle")
}

/// Tries the installed runtime, since only its loader knows which glibc it was built for.
pub fn containerd_release(bundle: &Bundle) -> Result<Option<Release>> {
    let version = |name| {
        command::run(&format!("{}/{name}", paths::BIN), ["--version"]).map_err(|error| {
            match needs::library(name, &format!("{error:#}")) {
                Some(lack) => Permanent(Deficiency::line(&[lack])).into(),
                None => error,
            }
        })
    };
    if bundle.containerd.is_none() {
        return Ok(None);
    }
    let said = version("containerd")?;
    version("runc")?;
    // A build that names no version is most likely a new one.
    Ok(said.split_whitespace().find_map(Release::parse).filter(|release| release.0 > 0))
}
