//! The operating system's settings, and the user's own files.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::Bundle;

use super::File;
use crate::paths;
use crate::server::Facts;

const SYSCTLS: &str = "\
net.ipv4.ip_forward=1
net.bridge.bridge-nf-call-iptables=1
net.netfilter.nf_conntrack_max=524288
fs.inotify.max_user_instances=8192
fs.inotify.max_user_watches=524288
vm.max_map_count=1048576
";

const HOSTS_MARK: &str = " # kopstack";

pub fn files(bundle: &Bundle, facts: &Facts) -> Vec<File> {
    let sysctls: String = bundle.sysctls.iter().map(|line| format!("{line}\n")).collect();
    let mut files = vec![
        File::public(paths::CA, &*bundle.ca),
        File::public(paths::SYSCTLS, format!("{SYSCTLS}{sysctls}")),
        File::public("/etc/hosts", hosts(bundle, &facts.hosts)),
        File::public("/etc/profile.d/kopstack.sh", format!("PATH=$PATH:{}\n", paths::BIN)),
    ];
    if facts.has_apt {
        let mut policy = String::from("Unattended-Upgrade::Automatic-Reboot \"false\";\n");
        if !bundle.automatic_updates {
            policy.push_str("APT::Periodic::Unattended-Upgrade \"0\";\n");
        }
        files.push(File::public("/etc/apt/apt.conf.d/99kopstack", policy));
    }
    files
}

pub fn assets(bundle: &Bundle) -> Result<Vec<File>> {
    let assets = bundle.files.iter().map(|asset| {
        let content = BASE64_STANDARD.decode(&asset.base64);
        let content = content.with_context(|| format!("unreadable content for {}", asset.path))?;
        Ok(File { mode: asset.mode, ..File::public(&asset.path, content) })
    });
    assets.collect()
}

/// No node needs DNS to find the API.
fn hosts(bundle: &Bundle, current: &str) -> String {
    let others = current.lines().filter(|line| !line.ends_with(HOSTS_MARK)).map(String::from);
    let ours =
        bundle.api_addresses.iter().map(|ip| format!("{ip} {}{HOSTS_MARK}", bundle.api_name));
    others.chain(ours).map(|line| line + "\n").collect()
}
