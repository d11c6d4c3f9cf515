//! What the controller manager, the scheduler and kube-proxy refuse.

use super::known::CONTROLLERS;
use super::relation::Relation::{AtMost, Gated, Other};
use super::relation::{Fields, order};
use super::rule::Rule::{
    Address, AddressAndPort, Cidr, Commas, Entry, File, OneOf, Only, Time, Versioned, Whole,
};
use super::rule::{
    COUNT, Checked, FOREVER, INT32, POSITIVE, QUANTITY, Rule, advise, require, seconds,
};
use super::{RuleSet, gates};

pub const EXTERNAL_CLOUD: Rule = Only("external", "the cloud controller runs as an add-on");

pub const CONTROLLER_MANAGER: RuleSet = RuleSet {
    rules: &[
        (
            "concurrentDeploymentSyncs concurrentEndpointSyncs concurrentNamespaceSyncs \
             concurrentRcSyncs concurrentReplicasetSyncs concurrentResourceQuotaSyncs \
             concurrentServiceSyncs concurrentServiceaccountTokenSyncs kubeAPIBurst",
            COUNT,
        ),
        ("concurrentHorizontalPodAustoscalerSyncs concurrentJobSyncs", POSITIVE),
        ("attachDetachReconcileSyncPeriod", Time("1s", FOREVER)),
        ("cidrAllocatorType", Only("RangeAllocator", "the others belong to other clouds")),
        ("cloudProvider", EXTERNAL_CLOUD),
        ("clusterCIDR", Commas(&Cidr)),
        ("controllers", Commas(&Versioned(controller))),
        ("horizontalPodAutoscalerTolerance", QUANTITY),
        ("minResyncPeriod", Time("0s", FOREVER)),
        ("nodeCIDRMaskSize", Whole(0, 32)),
        ("rootCAFile serviceAccountPrivateKeyFile", File),
        ("terminatedPodGCThreshold", INT32),
    ],
    relations: &[Other("controllers", signs_certificates)],
};

pub const SCHEDULER: RuleSet =
    RuleSet { rules: &[("burst kubeAPIBurst", COUNT), ("qps", QUANTITY)], relations: &[] };

pub const PROXY: RuleSet = RuleSet {
    rules: &[
        ("bindAddress", Address),
        ("clusterCIDR ipvsExcludeCidrs", Commas(&Cidr)),
        ("conntrackMaxPerCore conntrackMin", COUNT),
        ("featureGates", Entry(gates::entry)),
        ("ipvsScheduler", OneOf("rr wrr lc wlc lblc lblcr sh dh sed nq mh fo ovf twos")),
        ("metricsBindAddress", AddressAndPort),
        ("proxyMode", OneOf("iptables ipvs nftables")),
    ],
    relations: &[
        AtMost(("cpuRequest", "100m"), ("cpuLimit", "")),
        Gated("proxyMode=nftables", "NFTablesProxyMode"),
        Other("ipvsMinSyncPeriod ipvsSyncPeriod", ipvs_periods),
    ],
};

fn controller(name: &str, minor: u64) -> Checked {
    if name == "*" {
        return Ok(());
    }
    CONTROLLERS.look_up(name.strip_prefix('-').unwrap_or(name), minor).map(drop)
}

/// A kubelet's first certificate lasts an hour.
fn signs_certificates(view: Fields) -> Checked {
    let listed = view.items("controllers");
    let needed = [
        ["certificatesigningrequest-approving-controller", "csrapproving"],
        ["certificatesigningrequest-signing-controller", "csrsigning"],
    ];
    needed.iter().try_for_each(|names| {
        let own = listed.iter().find(|item| names.contains(&item.trim_start_matches('-')));
        let runs = match own {
            Some(item) => !item.starts_with('-'),
            None => listed.is_empty() || view.has("controllers=*"),
        };
        advise(runs, format!("kubelets cannot renew their certificates without `{}`", names[0]))
    })
}

fn ipvs_periods(view: Fields) -> Checked {
    if !view.has("proxyMode=ipvs") {
        return Ok(());
    }
    let period = view.text("ipvsSyncPeriod").and_then(|period| seconds(&period));
    require(period != Some(0.0), "`ipvsSyncPeriod` must be above 0")?;
    order(view, ("ipvsMinSyncPeriod", "0s"), ("ipvsSyncPeriod", "30s"), true)
}
