//! The operating system's settings, and the user's own files.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::Bundle;

use super::{File, HostInfo};
use crate::paths;

const SYSCTLS: &str = "\
net.ipv4.ip_forward=1
net.netfilter.nf_conntrack_max=524288
fs.inotify.max_user_instances=8192
fs.inotify.max_user_watches=524288
vm.max_map_count=1048576
";

/// With `protectKernelDefaults` the kubelet does not set these, and ends if they differ.
const KUBELET_SYSCTLS: &str = "\
vm.overcommit_memory=1
vm.panic_on_oom=0
kernel.panic=10
kernel.panic_on_oops=1
";

/// The kernel's default range for the local end of a connection.
const LOCAL_PORTS: (u16, u16) = (32768, 60999);

/// An update restarts networkd, which would then remove the pod network's routes and rules.
const NETWORKD: &str = "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n";

/// The pod networks', kube-proxy's and the DNS cache's.
const DEVICES: &str =
    "cali* tunl* vxlan.calico wireguard.cali cilium_* lxc* flannel* cni0 kube-ipvs0 nodelocaldns";

const HOSTS_MARK: &str = " # kopstack";

pub fn files(bundle: &Bundle, host_info: &HostInfo) -> Vec<File> {
    let mut files = vec![
        File::private(paths::CA, &*bundle.ca),
        File::public(paths::SYSCTLS, sysctls(bundle, host_info)),
        File::public("/etc/hosts", hosts(bundle, &host_info.hosts)),
        File::public("/etc/profile.d/kopstack.sh", format!("PATH=$PATH:{}\n", paths::BIN)),
    ];
    if host_info.has_apt {
        let mut policy = String::from("Unattended-Upgrade::Automatic-Reboot \"false\";\n");
        if !bundle.automatic_updates {
            policy.push_str("APT::Periodic::Unattended-Upgrade \"0\";\n");
        }
        files.push(File::public("/etc/apt/apt.conf.d/99kopstack", policy));
        // The URL may hold a password.
        let proxy = bundle.egress.proxy.iter().map(|proxy| proxy.apt_settings());
        files.extend(proxy.map(|text| File::private("/etc/apt/apt.conf.d/99kopstack-proxy", text)));
    }
    if host_info.has_networkd {
        files.push(File::public("/etc/systemd/networkd.conf.d/kopstack.conf", NETWORKD));
    }
    if host_info.has_network_manager {
        let devices = DEVICES.split(' ').map(|name| format!("interface-name:{name}"));
        let text = format!("[keyfile]\nunmanaged-devices+={}\n", Vec::from_iter(devices).join(";"));
        let file = File::public("/etc/NetworkManager/conf.d/kopstack.conf", text);
        files.push(file.read_by("NetworkManager.service"));
    }
    files
}

fn sysctls(bundle: &Bundle, host_info: &HostInfo) -> String {
    let mut text = format!("{SYSCTLS}{KUBELET_SYSCTLS}");
    if host_info.has_bridge_filter {
        text += "net.bridge.bridge-nf-call-iptables=1\n";
    }
    // A very wide range would leave outgoing connections too few ports.
    let leaves_half = |(first, last): &(u16, u16)| {
        let (low, high) = LOCAL_PORTS;
        high.min(*last).saturating_sub(low.max(*first)) <= (high - low) / 2
    };
    if let Some((first, last)) = bundle.host.node_ports.filter(leaves_half) {
        text += &format!("net.ipv4.ip_local_reserved_ports={first}-{last}\n");
    }
    text.extend(bundle.sysctls.iter().map(|line| format!("{line}\n")));
    text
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
