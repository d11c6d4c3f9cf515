//! What the API server refuses.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use nodeup_bundle::API_PORT;
use url::Url;

use super::known::{ADMISSION_PLUGINS, API_VERSIONS};
use super::relation::Fields;
use super::relation::Relation::{Excludes, Gated, Needs, Other};
use super::rule::Rule::{
    Amount, Caution, Cidr, Commas, Entry, File, Named, OneOf, Only, Since, Text,
};
use super::rule::{COUNT, Checked, POSITIVE, QUANTITY, advise, require};
use super::{RuleSet, common, gates};
use crate::spec::{Quantity, flag_text, go_bool, port_range};

const OIDC: &str = "oidcIssuerURL oidcClientID oidcCAFile oidcGroupsClaim oidcGroupsPrefix \
    oidcRequiredClaim oidcUsernameClaim oidcUsernamePrefix";

pub const RULES: RuleSet = RuleSet {
    rules: &[
        (
            "admissionControlConfigFile auditPolicyFile auditWebhookConfigFile \
             authenticationConfigFile authenticationTokenWebhookConfigFile \
             authorizationWebhookConfigFile clientCAFile encryptionProviderConfig etcdCaFile \
             etcdCertFile etcdKeyFile kubeletCertificateAuthority kubeletClientCertificate \
             kubeletClientKey oidcCAFile proxyClientCertFile proxyClientKeyFile \
             requestheaderClientCAFile serviceAccountKeyFile serviceAccountSigningKeyFile \
             tokenAuthFile",
            File,
        ),
        (
            "auditLogMaxAge auditLogMaxBackups auditLogMaxSize maxMutatingRequestsInflight \
             maxRequestsInflight minRequestTimeout",
            COUNT,
        ),
        (
            "appendAdmissionPlugins disableAdmissionPlugins enableAdmissionPlugins",
            Commas(&Named(ADMISSION_PLUGINS)),
        ),
        (
            "requestheaderAllowedNames requestheaderExtraHeaderPrefixes requestheaderGroupHeaders \
             requestheaderUsernameHeaders additionalServiceAccountIssuers",
            Text(not_blank),
        ),
        ("additionalServiceAccountIssuers serviceAccountIssuer", Text(issuer)),
        ("advertiseAddress", Text(advertised)),
        ("allowPrivileged", Text(privileged)),
        ("apiServerCount", POSITIVE),
        ("auditLogFormat", OneOf("json legacy")),
        ("auditLogPath", Text(log_path)),
        ("auditWebhookBatchThrottleQps", QUANTITY),
        ("auditWebhookMode", OneOf("batch blocking blocking-strict")),
        ("authorizationMode", Commas(&OneOf("Node RBAC Webhook AlwaysAllow AlwaysDeny ABAC"))),
        ("bindAddress", Only("0.0.0.0 ::", "it is called on loopback and on the server's address")),
        ("corsAllowedOrigins", Text(origin)),
        ("etcdServers", Commas(&Text(etcd_server))),
        ("etcdServersOverrides", Commas(&Text(etcd_override))),
        ("featureGates", Entry(gates::entry_with_family)),
        ("goawayChance", Text(decimal)),
        ("goawayChance", Amount(0.0, 0.02)),
        (
            "kubeletPreferredAddressTypes",
            Commas(&OneOf("InternalIP ExternalIP Hostname InternalDNS ExternalDNS")),
        ),
        ("oidcIssuerURL", Text(oidc_issuer)),
        ("oidcRequiredClaim", Text(claim)),
        ("runtimeConfig", Entry(api_switch)),
        ("securePort", Text(port)),
        ("serviceAccountJWKSURI", Text(https)),
        ("serviceClusterIPRange", Commas(&Cidr)),
        ("serviceNodePortRange", Text(node_ports)),
        ("storageBackend", OneOf("etcd3")),
        ("storageInitializationTimeout", Since(31)),
        ("strictTransportSecurityDirectives", Commas(&Text(directive))),
        ("tlsCertFile", Caution("nodes trust only a certificate from the cluster's CA")),
        ("watchCacheSizes", Commas(&Text(cache_size))),
    ],
    relations: &[
        Excludes(OIDC, "authenticationConfigFile"),
        Needs(OIDC, "oidcIssuerURL"),
        Needs(OIDC, "oidcClientID"),
        Gated("authenticationConfigFile", "StructuredAuthenticationConfiguration"),
        Needs("authorizationMode=Webhook", "authorizationWebhookConfigFile"),
        Needs("authorizationWebhookConfigFile", "authorizationMode=Webhook"),
        Needs(
            "enableAdmissionPlugins=EventRateLimit appendAdmissionPlugins=EventRateLimit \
             enableAdmissionPlugins=ImagePolicyWebhook appendAdmissionPlugins=ImagePolicyWebhook",
            "admissionControlConfigFile",
        ),
        Needs("etcdCertFile", "etcdKeyFile"),
        Needs("etcdKeyFile", "etcdCertFile"),
        Needs("kubeletClientCertificate", "kubeletClientKey"),
        Needs("kubeletClientKey", "kubeletClientCertificate"),
        Needs("proxyClientCertFile", "proxyClientKeyFile"),
        Needs("proxyClientKeyFile", "proxyClientCertFile"),
        Other("authorizationMode", modes),
        Other("disableAdmissionPlugins enableAdmissionPlugins appendAdmissionPlugins", plugins),
        Other("additionalServiceAccountIssuers serviceAccountIssuer oidcIssuerURL", issuers),
        Other("maxRequestsInflight maxMutatingRequestsInflight", some_requests),
        Other("runtimeConfig", needed_apis),
        Other("auditLogPath auditWebhookConfigFile auditPolicyFile", audit_policy),
        Other(
            "auditWebhookBatchBufferSize auditWebhookBatchMaxSize auditWebhookBatchThrottleBurst \
             auditWebhookBatchThrottleQps",
            audit_batches,
        ),
    ],
};

fn not_blank(text: &str) -> Checked {
    require(!text.trim().is_empty(), "it cannot be empty")
}

fn privileged(is_allowed: &str) -> Checked {
    advise(
        is_allowed == "true",
        "kube-proxy, the pod network and the CSI driver need privileged pods",
    )
}

fn decimal(text: &str) -> Checked {
    require(text.parse::<f64>().is_ok(), "expected a number such as 0.001")
}

fn port(text: &str) -> Checked {
    require(text.parse() == Ok(API_PORT), format!("only {API_PORT} is supported"))
}

fn node_ports(range: &str) -> Checked {
    let is_valid = port_range(range).is_some_and(|(low, high)| 0 < low && low <= high);
    require(is_valid, "expected a range such as 30000-32767")
}

fn advertised(text: &str) -> Checked {
    let is_usable = |ip: Ipv4Addr| !(ip.is_loopback() || ip.is_link_local() || ip.is_multicast());
    require(text.parse().is_ok_and(is_usable), "expected an IPv4 address that pods can reach")
}

fn log_path(path: &str) -> Checked {
    require(!path.ends_with('/'), "expected a file, or `-` for the pod's log")
}

fn https(text: &str) -> Checked {
    let is_valid = Url::parse(text).is_ok_and(|url| url.scheme() == "https");
    require(
        is_valid && !text.contains(char::is_whitespace),
        "expected a URL that starts with https://",
    )
}

fn oidc_issuer(text: &str) -> Checked {
    https(text)?;
    let is_bare = |url: Url| {
        let parts = [Some(url.username()), url.password(), url.query(), url.fragment()];
        parts.into_iter().flatten().all(str::is_empty)
    };
    require(Url::parse(text).is_ok_and(is_bare), "it cannot have a user, a query or a fragment")
}

fn issuer(text: &str) -> Checked {
    require(!text.contains(':') || Url::parse(text).is_ok(), "with a `:`, it must be a URL")
}

fn claim(text: &str) -> Checked {
    let is_valid = text.split_once('=').is_some_and(|(claim, _)| !claim.trim().is_empty());
    require(is_valid, "expected claim=value")
}

fn origin(pattern: &str) -> Checked {
    require(
        (pattern.contains('^') || pattern.contains("//")) && pattern.contains(['$', ':']),
        "expected a regular expression that pins both ends of the host, such as //example\\.org(:|$)",
    )
}

fn directive(text: &str) -> Checked {
    let is_age = text.strip_prefix("max-age=").is_some_and(|age| !age.contains('='));
    require(
        is_age || ["includeSubDomains", "preload"].contains(&text),
        "expected `max-age=SECONDS`, `includeSubDomains` or `preload`",
    )
}

fn cache_size(text: &str) -> Checked {
    let is_valid = text.split_once('#').is_some_and(|(_, size)| size.parse::<u64>().is_ok());
    require(is_valid, "expected resource#size, such as secrets#0")
}

fn etcd_server(text: &str) -> Checked {
    common::server(text)?;
    // These are the ports of kops's etcd.
    let is_of_kops = ["127.0.0.1:4001", "127.0.0.1:4002", "localhost:4001", "localhost:4002"]
        .iter()
        .any(|server| text.trim_end_matches('/').ends_with(server));
    require(!is_of_kops, "etcd listens on 2379, and on 2381 for events; remove the field")
}

fn etcd_override(text: &str) -> Checked {
    let parts = text.split_once('#').filter(|(resource, _)| resource.split('/').count() == 2);
    parts.ok_or("expected group/resource#URL")?.1.split(';').try_for_each(etcd_server)
}

fn api_switch(key: &str, value: &str, minor: u64) -> Checked {
    if ["api/all", "api/ga", "api/beta", "api/alpha"].contains(&key) {
        return require(["true", "false"].contains(&value), "expected `true` or `false`");
    }
    require(value.is_empty() || go_bool(value).is_some(), "expected `true` or `false`")?;
    match *Vec::from_iter(key.split('/')) {
        ["v1", ..] | ["api", "v1", ..] | ["api", "legacy"] => Ok(()),
        [_, _, resource] if resource != resource.to_lowercase() => {
            Err("expected the resource's plural, in lower case".into())
        }
        [group, version] | [group, version, _] => {
            API_VERSIONS.look_up(&format!("{group}/{version}"), minor).map(drop)
        }
        _ => Err("expected group/version, or group/version/resource".into()),
    }
}

fn needed_apis(view: Fields) -> Checked {
    let switch = |key: &&str| go_bool(&flag_text(view.get("runtimeConfig")?.get(*key)?));
    let deciding = ["flowcontrol.apiserver.k8s.io/v1", "api/ga", "api/all"].iter().find_map(switch);
    require(
        deciding != Some(false),
        "it turns flowcontrol.apiserver.k8s.io/v1 off, which is needed",
    )
}

fn modes(view: Fields) -> Checked {
    let modes = view.items("authorizationMode");
    let has = |mode: &str| modes.iter().any(|given| given == mode);
    require(BTreeSet::from_iter(&modes).len() == modes.len(), "a mode is listed twice")?;
    require(!has("ABAC"), "`ABAC` needs a policy file, for which there is no field; use `RBAC`")?;
    let lets_in =
        modes.is_empty() || has("AlwaysAllow") || has("Webhook") || has("Node") && has("RBAC");
    advise(lets_in, "without both `Node` and `RBAC`, kubelets or controllers are locked out")
}

fn plugins(view: Fields) -> Checked {
    let enabled =
        [view.items("enableAdmissionPlugins"), view.items("appendAdmissionPlugins")].concat();
    require(!enabled.iter().any(|name| name == "AlwaysDeny"), "`AlwaysDeny` lets no node join")?;
    match view.items("disableAdmissionPlugins").iter().find(|name| enabled.contains(name)) {
        Some(name) => Err(format!("`{name}` is both enabled and disabled").into()),
        None => Ok(()),
    }
}

fn issuers(view: Fields) -> Checked {
    let keys = ["serviceAccountIssuer", "additionalServiceAccountIssuers", "oidcIssuerURL"];
    let all = keys.map(|key| view.items(key)).concat();
    require(
        BTreeSet::from_iter(&all).len() == all.len(),
        "an issuer is named twice; those of service accounts and of OIDC must all differ",
    )
}

fn some_requests(view: Fields) -> Checked {
    require(
        !(view.has("maxRequestsInflight=0") && view.has("maxMutatingRequestsInflight=0")),
        "the two limits on requests in flight cannot both be 0",
    )
}

fn audit_policy(view: Fields) -> Checked {
    let has_sink = view.has("auditLogPath") || view.has("auditWebhookConfigFile");
    advise(!has_sink || view.has("auditPolicyFile"), "nothing is audited without `auditPolicyFile`")
}

fn audit_batches(view: Fields) -> Checked {
    let is_batched = view.has("auditWebhookConfigFile")
        && view.text("auditWebhookMode").is_none_or(|mode| mode == "batch");
    let is_throttled = is_batched && !view.has("auditWebhookBatchThrottleEnable=false");
    let sizes = [
        ("auditWebhookBatchBufferSize", is_batched),
        ("auditWebhookBatchMaxSize", is_batched),
        ("auditWebhookBatchThrottleBurst", is_throttled),
        ("auditWebhookBatchThrottleQps", is_throttled),
    ];
    sizes.into_iter().filter(|(_, is_used)| *is_used).try_for_each(|(key, _)| {
        let size = view.text(key).and_then(|size| Quantity::amount(&size));
        require(size.is_none_or(|size| size > 0.0), format!("`{key}` must be above 0"))
    })
}
