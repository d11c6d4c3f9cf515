//! What the kubelet refuses.

use std::collections::BTreeSet;

use super::others::EXTERNAL_CLOUD;
use super::relation::Relation::{AtMost, Below, Excludes, Gated, Needs, Other};
use super::relation::{Fields, order};
use super::rule::Rule::{
    Address, Amount, Cidr, Commas, Entry, File, OneOf, Only, OrZero, Path, Text, Time, Versioned,
    Whole,
};
use super::rule::{
    COUNT, Checked, FOREVER, INT32, POSITIVE, QUANTITY, Violation, advise, at_least, one_of,
    require, seconds,
};
use super::{RuleSet, gates};
use crate::spec::{Quantity, Taint, flag_text, names};

const SIGNALS: &str = "memory.available allocatableMemory.available nodefs.available \
    nodefs.inodesFree imagefs.available imagefs.inodesFree containerfs.available \
    containerfs.inodesFree pid.available";
const ENFORCED: &str = "pods none kube-reserved system-reserved kube-reserved-compressible@32 \
    system-reserved-compressible@32";
const KUBE: &str =
    "enforceNodeAllocatable=kube-reserved enforceNodeAllocatable=kube-reserved-compressible";
const SYSTEM: &str =
    "enforceNodeAllocatable=system-reserved enforceNodeAllocatable=system-reserved-compressible";

pub const RULES: RuleSet = RuleSet {
    rules: &[
        (
            "eventBurst eventQPS eventRecordQPS kubeAPIQPS maxPods nodeLeaseDurationSeconds \
             registryBurst registryPullQPS",
            COUNT,
        ),
        ("allowedUnsafeSysctls", Text(sysctl)),
        ("authorizationMode", OneOf("Webhook AlwaysAllow")),
        ("cgroupDriver", OneOf("systemd cgroupfs")),
        ("cgroupRoot", Text(cgroup_root)),
        ("clientCaFile resolvConf", File),
        ("cloudProvider", EXTERNAL_CLOUD),
        ("clusterDNS", Commas(&Address)),
        ("clusterDomain", Text(domain)),
        ("containerLogMaxFiles", at_least(2)),
        ("containerLogMaxSize", Amount(f64::MIN, f64::MAX)),
        ("containerLogMaxSize", Text(whole_bytes)),
        ("cpuCFSQuotaPeriod", Time("1ms", "1s")),
        ("cpuManagerPolicy", OneOf("none static")),
        ("crashLoopBackOffMaxContainerRestartPeriod", Time("1s", "5m")),
        ("enforceNodeAllocatable", Commas(&Versioned(enforced))),
        ("evictionHard evictionSoft", Commas(&Versioned(threshold))),
        ("evictionMaxPodGracePeriod", INT32),
        ("evictionMinimumReclaim", Commas(&Versioned(reclaim))),
        ("evictionSoftGracePeriod", Commas(&Versioned(grace))),
        ("featureGates", Entry(gates::entry)),
        ("hairpinMode", OneOf("promiscuous-bridge hairpin-veth none")),
        ("imageGCHighThresholdPercent imageGCLowThresholdPercent", Whole(0, 100)),
        ("kubeReserved systemReserved", Entry(reservation)),
        ("kubeReservedCgroup systemReservedCgroup", Text(cgroup)),
        ("maxParallelImagePulls", POSITIVE),
        ("memorySwapBehavior", OneOf("NoSwap LimitedSwap")),
        ("nodeLabels", Entry(|key, value, _| Ok(names::label(key, value)?))),
        ("podCIDR", Commas(&Cidr)),
        ("readOnlyPort", Whole(0, 65_535)),
        ("readOnlyPort", Text(free_port)),
        ("registerNode", Only("true", "nothing else makes the server a node")),
        ("rootDir volumePluginDirectory", Path),
        ("rotateCertificates", Only("true", "a kubelet's first certificate lasts an hour")),
        ("shutdownGracePeriod shutdownGracePeriodCriticalPods", OrZero(&Time("1s", FOREVER))),
        ("systemCgroups", Text(|name| require(name != "/", "it cannot be the root"))),
        ("taints", Text(|taint| Ok(taint.parse::<Taint>().map(drop)?))),
        ("topologyManagerPolicy", OneOf("none best-effort restricted single-numa-node")),
    ],
    relations: &[
        AtMost(("shutdownGracePeriodCriticalPods", "0s"), ("shutdownGracePeriod", "30s")),
        Below(("imageGCLowThresholdPercent", "80"), ("imageGCHighThresholdPercent", "85")),
        Excludes(
            "enforceNodeAllocatable=kube-reserved",
            "enforceNodeAllocatable=kube-reserved-compressible",
        ),
        Excludes(
            "enforceNodeAllocatable=system-reserved",
            "enforceNodeAllocatable=system-reserved-compressible",
        ),
        Gated("crashLoopBackOffMaxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"),
        Gated("memorySwapBehavior", "NodeSwap"),
        Needs(KUBE, "kubeReservedCgroup"),
        Needs(KUBE, "kubeReserved"),
        Needs(SYSTEM, "systemReservedCgroup"),
        Needs(SYSTEM, "systemReserved"),
        Other("cpuCFSQuotaPeriod featureGates", quota_period),
        Other("cpuManagerPolicy kubeReserved systemReserved", pinning),
        Other("enforceNodeAllocatable", enforcement),
        Other("evictionSoft evictionSoftGracePeriod", soft_eviction),
        Other("imageMaximumGCAge imageMinimumGCAge featureGates", image_ages),
        Other("maxParallelImagePulls serializeImagePulls", parallel_pulls),
        Other("shutdownGracePeriod shutdownGracePeriodCriticalPods featureGates", shutdown),
    ],
};

/// A control plane's serving certificate comes from nodeup.
pub const OF_WORKER: RuleSet =
    RuleSet { rules: &[], relations: &[Other("featureGates", serving_certificate)] };

fn serving_certificate(view: Fields) -> Checked {
    const GATE: &str = "RotateKubeletServerCertificate";
    let is_on = !view.has("featureGates") || gates::require_on(view, GATE).is_ok();
    require(is_on, format!("a worker gets no serving certificate without `{GATE}`"))
}

fn domain(name: &str) -> Checked {
    Ok(names::dns(&name.trim_end_matches('.').to_ascii_lowercase())?)
}

fn free_port(port: &str) -> Checked {
    require(!["10248", "10250"].contains(&port), "the kubelet has another use for that port")
}

fn whole_bytes(size: &str) -> Checked {
    let is_whole = Quantity::amount(size).is_none_or(|bytes| bytes.abs() >= 1.0 || bytes == 0.0);
    require(is_whole, "expected whole bytes, such as 10Mi; `m` means thousandths")
}

/// Only what the kernel keeps apart for each pod can be allowed.
fn sysctl(pattern: &str) -> Checked {
    const NAMES: &str = "sem shm shmall shmmax shmmni shm_rmid_forced msg msgmax msgmnb msgmni";
    let name = pattern.strip_suffix('*').unwrap_or(pattern).replace('/', ".");
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    let is_kernel = |name: &str| NAMES.split(' ').any(|known| known == name);
    let is_namespaced = name.starts_with("net.")
        || name.starts_with("fs.mqueue.")
        || name.strip_prefix("kernel.").is_some_and(is_kernel);
    require(
        name.chars().all(is_plain) && is_namespaced,
        "expected a sysctl of the pod's own: kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* or net.*",
    )
}

fn cgroup(name: &str) -> Checked {
    let last = name.rsplit('/').next().unwrap_or_default();
    let is_slice = names::short(last, 200).is_ok() && !last.contains("--");
    require(is_slice, "expected a systemd slice, such as /kube.slice")
}

fn cgroup_root(name: &str) -> Checked {
    advise(name == "/", "the kubelet does not start unless the image or a hook makes this cgroup")
}

fn enforced(level: &str, minor: u64) -> Checked {
    one_of(level.trim(), ENFORCED, minor)
}

fn reservation(resource: &str, amount: &str, minor: u64) -> Checked {
    one_of(resource, "cpu memory ephemeral-storage pid", minor)?;
    QUANTITY.check(amount, minor)
}

fn signal(pair: &str, sign: char, minor: u64) -> Result<&str, Violation> {
    let (signal, value) = (pair.split_once(sign))
        .ok_or_else(|| format!("expected signal{sign}value, separated by commas"))?;
    one_of(signal.trim(), SIGNALS, minor)?;
    Ok(value.trim())
}

fn percentage(value: &str) -> Option<Result<f64, Violation>> {
    let number = value.strip_suffix('%')?.parse();
    Some(number.map_err(|_| "expected a percentage such as 10%".into()))
}

fn threshold(pair: &str, minor: u64) -> Checked {
    let value = signal(pair, '<', minor)?;
    if let Some(share) = percentage(value) {
        return require((0.0..=100.0).contains(&share?), "expected 0% to 100%");
    }
    QUANTITY.check(value, minor)?;
    require(Quantity::amount(value) > Some(0.0), "a threshold is above 0; `0%` turns one off")
}

fn reclaim(pair: &str, minor: u64) -> Checked {
    let value = signal(pair, '=', minor)?;
    match percentage(value) {
        Some(share) => require(share? > 0.0, "expected more than 0%"),
        None => QUANTITY.check(value, minor),
    }
}

fn grace(pair: &str, minor: u64) -> Checked {
    Time("0s", FOREVER).check(signal(pair, '=', minor)?, minor)
}

fn soft_eviction(view: Fields) -> Checked {
    let periods = view.items("evictionSoftGracePeriod");
    let waits =
        |signal| periods.iter().any(|pair| pair.split('=').next().map(str::trim) == Some(signal));
    let thresholds = view.items("evictionSoft");
    thresholds.iter().filter_map(|pair| pair.split_once('<')).try_for_each(|(signal, value)| {
        let signal = signal.trim();
        require(
            ["0%", "100%"].contains(&value.trim()) || waits(signal),
            format!("a soft threshold needs `evictionSoftGracePeriod`, such as {signal}=1m"),
        )
    })
}

fn enforcement(view: Fields) -> Checked {
    let levels = view.items("enforceNodeAllocatable");
    require(BTreeSet::from_iter(&levels).len() == levels.len(), "an item is listed twice")?;
    require(levels.len() == 1 || !view.has("enforceNodeAllocatable=none"), "`none` stands alone")
}

fn time(view: Fields, key: &str) -> Option<f64> {
    seconds(&view.text(key)?)
}

fn quota_period(view: Fields) -> Checked {
    if time(view, "cpuCFSQuotaPeriod").is_none_or(|period| Some(period) == seconds("100ms")) {
        return Ok(());
    }
    gates::require_on(view, "CustomCPUCFSQuotaPeriod")
}

fn image_ages(view: Fields) -> Checked {
    if time(view, "imageMaximumGCAge") <= Some(0.0) {
        return Ok(());
    }
    gates::require_on(view, "ImageMaximumGCAge")?;
    order(view, ("imageMinimumGCAge", "120s"), ("imageMaximumGCAge", "0s"), false)
}

fn shutdown(view: Fields) -> Checked {
    let periods = ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"];
    if periods.iter().all(|key| time(view, key) <= Some(0.0)) {
        return Ok(());
    }
    gates::require_on(view, "GracefulNodeShutdown")
}

fn parallel_pulls(view: Fields) -> Checked {
    let is_parallel = view.get("maxParallelImagePulls").is_some_and(|pulls| *pulls != 1);
    require(
        !(is_parallel && view.has("serializeImagePulls=true")),
        "more than one pull at a time needs `serializeImagePulls: false`",
    )
}

/// nodeup reserves CPU unless the spec gives an amount, or enforces `kubeReserved`.
fn pinning(view: Fields) -> Checked {
    let cpu = |key| Quantity::amount(&flag_text(view.get(key)?.get("cpu")?));
    let given = Vec::from_iter(["kubeReserved", "systemReserved"].into_iter().filter_map(cpu));
    let has_default = given.is_empty() && !KUBE.split(' ').any(|term| view.has(term));
    require(
        !view.has("cpuManagerPolicy=static") || has_default || given.iter().sum::<f64>() > 0.0,
        "`cpuManagerPolicy: static` needs some CPU in `kubeReserved` or `systemReserved`",
    )
}
