//! containerd's images, by way of `ctr`.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nodeup_bundle::Bundle;

use crate::{command, log, render};

/// A hook may hold containerd back for as long as it likes. By then the kubelet pulls for itself.
const ATTEMPTS: u32 = 240;
const PAUSE: Duration = Duration::from_millis(250);

pub fn ctr(bundle: &Bundle, args: &[&str]) -> Result<String> {
    let mut ctr = Command::new("ctr");
    ctr.envs(render::environment(bundle)).arg("--namespace=k8s.io").args(args);
    command::output(&mut ctr)
}

pub fn pull(bundle: &Bundle, image: &str) -> Result<()> {
    let hosts = format!("--hosts-dir={}", render::REGISTRY_HOSTS);
    ctr(bundle, &["images", "pull", &hosts, image]).map(drop)
}

/// Pulls what the kubelet will ask for only once etcd or the API is up. Nothing depends on it.
pub fn pull_early(bundle: &Bundle) {
    let images = &bundle.host.early_images;
    // Another configuration may name mirrors that `ctr` would go past.
    if images.is_empty() || bundle.containerd.as_ref().is_none_or(|it| it.config_override.is_some())
    {
        return;
    }
    let list =
        |_| ctr(bundle, &["images", "list", "--quiet"]).inspect_err(|_| thread::sleep(PAUSE));
    let Some(present) = (0..ATTEMPTS).map(list).find_map(Result::ok) else { return };
    thread::scope(|scope| {
        for image in images.iter().filter(|image| present.lines().all(|it| it != *image)) {
            scope.spawn(move || match pull(bundle, image) {
                Ok(()) => log::info(format_args!("pulled {image}")),
                // A registry that wants a login refuses, for one.
                Err(_) => log::info(format_args!("leaving {image} to the kubelet")),
            });
        }
    });
}
