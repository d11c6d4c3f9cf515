//! What a node needs of its image, and how to supply what is missing. Pure.

use nodeup_bundle::Bundle;
use nodeup_bundle::console::LACKS;
use nodeup_bundle::containerd::Release;

use crate::paths::BRIDGE_FILTER;

/// From this minor on, the kubelet refuses cgroup v1.
const CGROUP_V2_FROM: u64 = 35;
/// RHEL 8's older kernel has what Cilium needs too.
const CILIUM_KERNEL: Release = Release(5, 10);
const TOLERATED_SKEW: i64 = 120;
/// The first certificate lasts an hour, and Kubernetes dates those it signs five minutes back.
const FATAL_SKEW: i64 = 30 * 60;

/// Each with its package.
const PROGRAMS: [(&str, &str); 6] = [
    ("tar", "tar"),
    ("gzip", "gzip"),
    ("mount", "util-linux"),
    ("ip", "iproute2"),
    ("sysctl", "procps"),
    ("install", "coreutils"),
];
const FORMATTERS: [(&str, &str); 3] =
    [("ext4", "e2fsprogs"), ("xfs", "xfsprogs"), ("btrfs", "btrfs-progs")];
/// Packages that RHEL and its kin name otherwise.
const RHEL_NAMES: [(&str, &str); 3] =
    [("iproute2", "iproute"), ("procps", "procps-ng"), ("iptables", "iptables-nft")];
/// By the distribution, the package that has the modules which its cloud images leave out.
const MODULE_PACKAGES: [(&str, &str); 5] = [
    ("ubuntu", "linux-modules-extra-{kernel}"),
    ("debian", "linux-image-{kernel}"),
    ("rhel", "kernel-modules-extra-{kernel}"),
    ("fedora", "kernel-modules-extra-{kernel}"),
    ("suse", "kernel-default"),
];

pub struct Module {
    pub name: &'static str,
    /// A file, and a word in it, that show the module to be loaded or built in.
    pub sign: Option<(&'static str, &'static str)>,
    /// The pod networks that cannot work without it, and those that work in part.
    stops: &'static [&'static str],
    hampers: &'static [&'static str],
}

const ALL: &[&str] = &["calico", "cilium", "flannel", "cni"];
pub const MODULES: [Module; 5] = [
    Module {
        name: "overlay",
        sign: Some(("/proc/filesystems", "overlay")),
        stops: ALL,
        hampers: &[],
    },
    Module {
        name: "nf_conntrack",
        sign: Some(("/proc/sys/net/netfilter/nf_conntrack_max", "")),
        stops: ALL,
        hampers: &[],
    },
    Module {
        name: "br_netfilter",
        sign: Some((BRIDGE_FILTER, "")),
        stops: &["flannel"],
        hampers: ALL,
    },
    Module { name: "ip_set", sign: None, stops: &["calico"], hampers: &[] },
    // Stands for all the matches that rules of iptables use.
    Module { name: "xt_conntrack", sign: None, stops: &[], hampers: ALL },
];

impl Module {
    pub fn is_wanted(&self, bundle: &Bundle) -> bool {
        self.stops.iter().chain(self.hampers).any(|name| *name == bundle.host.pod_network)
    }
}

pub struct Image<'a> {
    pub os_release: String,
    pub kernel: String,
    pub missing_modules: Vec<&'a Module>,
    pub has_program: &'a dyn Fn(&str) -> bool,
    pub has_cgroup_v2: bool,
    pub has_ca_bundle: bool,
    pub keeps_time: bool,
    /// The seconds by which the server's clock is ahead of the state store's.
    pub seconds_ahead: Option<i64>,
}

impl Image<'_> {
    fn is_like(&self, distribution: &str) -> bool {
        let ids = self.os_release.lines().filter_map(|line| line.split_once('='));
        let mut ids = ids.filter(|(name, _)| matches!(*name, "ID" | "ID_LIKE"));
        ids.any(|(_, ids)| ids.split([' ', '"', '\'']).any(|id| id == distribution))
    }

    fn add(&self, package: &str) -> String {
        let renamed =
            RHEL_NAMES.iter().find(|(name, _)| *name == package && self.is_like("fedora"));
        format!("add {} to spec.packages", renamed.map_or(package, |(_, name)| name))
    }
}

pub struct Deficiency {
    what: String,
    cure: String,
    pub is_fatal: bool,
}

impl Deficiency {
    pub fn line(lacks: &[Self]) -> String {
        let parts = lacks.iter().map(|Self { what, cure, .. }| format!("{what} ({cure})"));
        format!("{LACKS}{}", Vec::from_iter(parts).join(", and "))
    }
}

pub fn lacks(bundle: &Bundle, image: &Image) -> Vec<Deficiency> {
    let (host, kernel) = (&bundle.host, &image.kernel);
    let mut lacks = programs(bundle, image);
    let mut lack =
        |what: String, cure: String, is_fatal| lacks.push(Deficiency { what, cure, is_fatal });

    for module in &image.missing_modules {
        let package = MODULE_PACKAGES.iter().find(|(name, _)| image.is_like(name));
        let cure = match package {
            _ if !(image.has_program)("modprobe") => image.add("kmod"),
            Some((_, package)) => image.add(&package.replace("{kernel}", kernel)),
            None => "use an image whose kernel has it".into(),
        };
        let is_fatal = module.stops.contains(&&*host.pod_network);
        lack(format!("the kernel module {}", module.name), cure, is_fatal);
    }
    let refuses_v1 = bundle.kubelet.config.get("failCgroupV1").and_then(|fail| fail.as_bool());
    if !image.has_cgroup_v2 && refuses_v1.unwrap_or(host.kubernetes_minor >= CGROUP_V2_FROM) {
        let what = format!("cgroup v2, which the kubelet of 1.{} needs", host.kubernetes_minor);
        lack(
            what,
            "use a newer image, or one with systemd.unified_cgroup_hierarchy=1".into(),
            true,
        );
    }
    let is_old = Release::parse(kernel).is_some_and(|release| release < CILIUM_KERNEL);
    if host.pod_network == "cilium" && is_old && !kernel.contains(".el8") {
        let what = format!("Linux {CILIUM_KERNEL}, which Cilium needs");
        lack(what, format!("it has {kernel}; use a newer image"), true);
    }
    if !image.has_ca_bundle {
        let uses_tls = bundle.programs.iter().any(|it| it.download.url.starts_with("https:"));
        let is_fatal =
            bundle.control_plane.is_some() || uses_tls && bundle.egress.cloud_ca.is_none();
        lack("a CA bundle".into(), image.add("ca-certificates"), is_fatal);
    }
    if !image.keeps_time {
        lack("a time daemon to keep its clock synchronised".into(), image.add("chrony"), false);
    }
    if let Some(ahead) = image.seconds_ahead.filter(|ahead| ahead.abs() > TOLERATED_SKEW) {
        let (minutes, side) =
            ((ahead.abs() + 30) / 60, if ahead > 0 { "ahead of" } else { "behind" });
        let cure = format!(
            "it is {minutes} minutes {side} the state store's; let it reach an NTP server, or set \
             the hypervisor's clock"
        );
        lack("a synchronised clock".into(), cure, ahead.abs() > FATAL_SKEW);
    }
    lacks
}

fn programs(bundle: &Bundle, image: &Image) -> Vec<Deficiency> {
    let mut filesystems = Vec::from_iter(bundle.host.mounts.iter().map(|it| &*it.filesystem));
    filesystems.extend(bundle.control_plane.as_ref().map(|_| "ext4"));
    let formatters = FORMATTERS.iter().filter(|(name, _)| filesystems.contains(name));
    let formatters = formatters.map(|(name, package)| (format!("mkfs.{name}"), *package));
    let prober = filesystems.first().map(|_| ("blkid", "util-linux"));
    let needed = PROGRAMS.into_iter().chain(prober).map(|(name, package)| (name.into(), package));
    let mut wanted = Vec::from_iter(needed.chain(formatters).map(|program| (program, true)));
    // Without it hostPort fails, and Calico and kube-proxy may choose different backends.
    if bundle.host.pod_network != "cilium" {
        wanted.push((("iptables".into(), "iptables"), false));
    }
    // A hook may yet bring it.
    if bundle.containerd.is_none() {
        wanted.push((("containerd".into(), "containerd"), false));
    }
    let missing = wanted.into_iter().filter(|((name, _), _)| !(image.has_program)(name));
    let lack = |((name, package), is_fatal)| Deficiency {
        what: format!("the program {name}"),
        cure: image.add(package),
        is_fatal,
    };
    missing.map(lack).collect()
}

/// What the loader's complaint about containerd or runc says is lacking.
pub fn library(program: &str, said: &str) -> Option<Deficiency> {
    let glibc = said.split("GLIBC_").skip(1).filter_map(Release::parse).max();
    let other = said.split_once("loading shared libraries: ").and_then(|it| it.1.split(':').next());
    let what = match (glibc, other) {
        (Some(release), _) => format!("glibc {release}"),
        (None, Some(library)) => library.into(),
        // The program is there, so it is its loader that is not.
        (None, None) if said.contains("(os error 2)") => "glibc".into(),
        (None, None) => return None,
    };
    let field = if program == "runc" { "containerd.runc" } else { "containerd" };
    Some(Deficiency {
        what: format!("{what}, which this build of {program} needs"),
        cure: format!("use a newer image, or name a static build in spec.{field}.packages"),
        is_fatal: true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::sample_worker;

    fn healthy() -> Image<'static> {
        Image {
            os_release: "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n".into(),
            kernel: "6.12.0-55.el10.x86_64".into(),
            missing_modules: Vec::new(),
            has_program: &|_| true,
            has_cgroup_v2: true,
            has_ca_bundle: true,
            keeps_time: true,
            seconds_ahead: Some(2),
        }
    }

    #[test]
    fn each_lack_is_named_with_its_cure_and_only_some_stop_the_node() {
        let module = |at: usize| Image { missing_modules: vec![&MODULES[at]], ..healthy() };
        let kernel = |kernel: &str| Image { kernel: kernel.into(), ..healthy() };
        let ubuntu = "ID=ubuntu\nID_LIKE=debian".to_owned();
        let cases = [
            (36, "calico", healthy()),
            (34, "cni", Image { has_cgroup_v2: false, keeps_time: false, ..healthy() }),
            (35, "cni", Image { has_cgroup_v2: false, has_ca_bundle: false, ..healthy() }),
            (36, "flannel", module(2)),
            (36, "cilium", Image { os_release: ubuntu, kernel: "6.8.0-1".into(), ..module(2) }),
            (36, "calico", Image { has_program: &|name| name != "modprobe", ..module(3) }),
            (36, "calico", Image { has_program: &|name| !name.starts_with("ip"), ..healthy() }),
            (36, "calico", Image { has_program: &|name| name != "mkfs.xfs", ..healthy() }),
            (34, "cilium", kernel("5.4.0-200-generic")),
            (34, "cilium", kernel("4.18.0-553.el8_10.x86_64")),
            (34, "calico", kernel("5.4.0-200-generic")),
            (36, "cilium", Image { seconds_ahead: Some(3600), ..healthy() }),
            (36, "cilium", Image { seconds_ahead: Some(-300), ..healthy() }),
        ];
        let shown = cases.map(|(minor, network, image)| {
            let mut bundle: Bundle = serde_json::from_value(sample_worker()).unwrap();
            (bundle.host.kubernetes_minor, bundle.host.pod_network) = (minor, network.into());
            let lines = lacks(&bundle, &image).into_iter().map(|lack| {
                format!(
                    "  {}: {}\n",
                    if lack.is_fatal { "stops" } else { "warns" },
                    Deficiency::line(&[lack])
                )
            });
            format!("1.{minor}, {network}, {}\n{}", image.kernel, String::from_iter(lines))
        });
        insta::assert_snapshot!(shown.concat());
    }

    #[test]
    fn the_loaders_complaint_becomes_one_line() {
        let line = |said| library("containerd", said).map(|lack| Deficiency::line(&[lack]));
        let old = "c: /lib/libc.so.6: version `GLIBC_2.34' not found (required by c)\n\
                   c: /lib/libc.so.6: version `GLIBC_2.32' not found (required by c)";
        assert!(line(old).unwrap().starts_with("the image lacks glibc 2.34, which this build of"));
        let other = "c: error while loading shared libraries: libseccomp.so.2: cannot open";
        assert!(line(other).unwrap().starts_with("the image lacks libseccomp.so.2, which"));
        assert_eq!(line("ended with signal: 9"), None);
    }
}
