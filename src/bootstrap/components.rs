//! The API server, controller manager and scheduler, as the spec configures them.

use std::collections::BTreeSet;

use nodeup_bundle::Component;
use serde_json::{Map, Value, json};

use super::flags;
use crate::channel::Assets;
use crate::error::Result;
use crate::spec::{
    Authorization, Cluster, Group, Quantity, Role, Settings, configures_anonymous, internal_name,
};

/// The API server refuses `--anonymous-auth` beside an authentication file that says the same.
pub fn api_server_of(cluster: &Cluster, group: &Group, assets: &Assets) -> Result<Component> {
    let mut component = api_server(cluster, assets)?;
    if configures_anonymous(cluster, group) {
        component.flags.remove("anonymous-auth");
    }
    Ok(component)
}

pub fn api_server(cluster: &Cluster, assets: &Assets) -> Result<Component> {
    let mut given = cluster.kube_api_server.clone();
    let mut take_list = |key| -> Vec<String> {
        given.0.remove(key).and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
    };
    let issuers = take_list("additionalServiceAccountIssuers");
    let mut plugins =
        [take_list("enableAdmissionPlugins"), take_list("appendAdmissionPlugins")].concat();
    let disabled = take_list("disableAdmissionPlugins");
    if !plugins.iter().chain(&disabled).any(|plugin| plugin == "NodeRestriction") {
        plugins.push("NodeRestriction".into());
    }
    let defaults = json!({
        "allowPrivileged": true,
        "anonymousAuth": false,
        "authorizationMode": match cluster.authorization {
            Authorization::Rbac {} => "Node,RBAC",
            Authorization::AlwaysAllow {} => "AlwaysAllow",
        },
        "cpuRequest": "150m",
        "disableAdmissionPlugins": disabled,
        "enableAdmissionPlugins": plugins,
        "memoryRequest": "256Mi",
        "serviceAccountIssuer": format!("https://{}", internal_name(&cluster.name)),
        "serviceClusterIPRange": cluster.service_cluster_ip_range,
    });
    let mut component = component("kube-apiserver", defaults, &given, assets)?;
    component.flags.entry("service-account-issuer".into()).or_default().extend(issuers);
    Ok(component)
}

pub fn controller_manager(cluster: &Cluster, assets: &Assets) -> Result<Component> {
    let defaults = json!({
        "allocateNodeCIDRs": true,
        "clusterCIDR": cluster.pod_cidr,
        "clusterName": cluster.name,
        "configureCloudRoutes": false,
        "cpuRequest": "100m",
        "memoryRequest": "64Mi",
        "serviceClusterIPRange": cluster.service_cluster_ip_range,
    });
    let given = with_listener(cluster, &cluster.kube_controller_manager, 10257);
    component("kube-controller-manager", defaults, &given, assets)
}

pub fn scheduler(cluster: &Cluster, assets: &Assets) -> Result<Component> {
    let defaults = json!({"cpuRequest": "50m", "memoryRequest": "32Mi"});
    let given = with_listener(cluster, &cluster.kube_scheduler, 10259);
    let mut component = component("kube-scheduler", defaults, &given, assets)?;
    if cluster.scheduler_configuration.is_some() {
        component.flags.insert("config".into(), vec![super::scheduler::PATH.into()]);
    }
    Ok(component)
}

/// Those of the controller manager and the scheduler that the spec's own rules open.
pub fn opened_metrics_ports(cluster: &Cluster) -> BTreeSet<u16> {
    let is_opened = |port: &u16| {
        cluster.cloud_config.openstack.security_group_rules.of(Role::ControlPlane).any(|rule| {
            let range = rule.port_range_min.zip(rule.port_range_max.or(rule.port_range_min));
            rule.direction == Default::default()
                && range.is_some_and(|(first, last)| (first..=last).contains(port))
        })
    };
    [10257, 10259].into_iter().filter(is_opened).collect()
}

/// A component listens on loopback alone, unless the spec shows that something is to scrape it.
fn with_listener(cluster: &Cluster, given: &Settings, port: u16) -> Settings {
    let mut given = given.clone();
    let is_scraped = opened_metrics_ports(cluster).contains(&port)
        || ["authorizationAlwaysAllowPaths", "tlsCertFile"]
            .iter()
            .any(|key| given.contains_key(*key));
    if !is_scraped {
        given.0.entry("bindAddress".into()).or_insert(json!("127.0.0.1"));
    }
    // The kubelet's probe must pass while the API server is away.
    if let Some(Value::Array(paths)) = given.0.get_mut("authorizationAlwaysAllowPaths")
        && !paths.is_empty()
        && !paths.contains(&json!("/healthz"))
    {
        paths.push(json!("/healthz"));
    }
    given
}

fn component(name: &str, defaults: Value, given: &Settings, assets: &Assets) -> Result<Component> {
    let mut settings: Map<String, Value> = serde_json::from_value(defaults)?;
    // Contention profiles are served only along with the others.
    let profiles = given.flag("enableContentionProfiling").unwrap_or(false);
    settings.insert("enableProfiling".into(), profiles.into());
    settings
        .insert("tlsCipherSuites".into(), json!(flags::cipher_suites(given.get("tlsMinVersion"))));
    for resource in ["cpu", "memory"] {
        // The kubelet does not run a pod that asks for more than its limit.
        let request = format!("{resource}Request");
        let amount = |value: &Value| Quantity::amount(value.as_str()?);
        if let Some(limit) = given.get(&format!("{resource}Limit"))
            && amount(limit) < settings.get(&request).and_then(amount)
        {
            settings.insert(request, limit.clone());
        }
    }
    settings.extend(given.0.clone().into_iter().filter(|(_, value)| value != ""));
    let image =
        assets.image_unless(settings.remove("image").as_ref().and_then(Value::as_str), name)?;
    let env = settings.remove("env").map(serde_json::from_value).transpose()?.unwrap_or_default();
    let mut resources = json!({});
    for (kind, suffix) in [("limits", "Limit"), ("requests", "Request")] {
        for resource in ["cpu", "memory"] {
            if let Some(amount) = settings.remove(&format!("{resource}{suffix}")) {
                resources[kind][resource] = amount;
            }
        }
    }
    let flags = flags::from_settings(&settings);
    Ok(Component { image, flags, env, resources, annotations: Default::default() })
}
