//! kops's component settings as command-line flags.

use nodeup_bundle::Flags;
use serde_json::Value;

use crate::spec::{Quantity, flag_text};

/// Keys whose flag is not their name in kebab case.
const RENAMED: &[(&str, &str)] = &[
    ("allocateNodeCIDRs", "allocate-node-cidrs"),
    ("apiServerCount", "apiserver-count"),
    ("auditLogMaxAge", "audit-log-maxage"),
    ("auditLogMaxBackups", "audit-log-maxbackup"),
    ("auditLogMaxSize", "audit-log-maxsize"),
    ("authenticationConfigFile", "authentication-config"),
    ("burst", "kube-api-burst"),
    ("compactionInterval", "etcd-compaction-interval"),
    ("concurrentHorizontalPodAustoscalerSyncs", "concurrent-horizontal-pod-autoscaler-syncs"),
    ("enableContentionProfiling", "contention-profiling"),
    ("enableProfiling", "profiling"),
    ("endpointSliceUpdatesBatchPeriod", "endpointslice-updates-batch-period"),
    ("etcdCaFile", "etcd-cafile"),
    ("etcdCertFile", "etcd-certfile"),
    ("etcdKeyFile", "etcd-keyfile"),
    ("kubeAPIQPS", "kube-api-qps"),
    ("leaderElectRenewDeadlineDuration", "leader-elect-renew-deadline"),
    ("logFormat", "logging-format"),
    ("logLevel", "v"),
    ("qps", "kube-api-qps"),
    ("requestheaderExtraHeaderPrefixes", "requestheader-extra-headers-prefix"),
    ("serviceAccountJWKSURI", "service-account-jwks-uri"),
];

/// Lists whose items may hold commas, or that take one flag an item.
const REPEATED: &[&str] = &["oidcRequiredClaim", "serviceAccountKeyFile"];

/// Quantities whose flags take a plain number.
const DECIMAL: &[&str] =
    &["auditWebhookBatchThrottleQps", "horizontalPodAutoscalerTolerance", "kubeAPIQPS", "qps"];

/// Those of TLS 1.2 with forward secrecy and authenticated encryption. None where the lowest
/// version cannot use them, or has a fixed list.
pub fn cipher_suites(min_version: Option<&Value>) -> Option<[&'static str; 6]> {
    min_version.is_none_or(|version| version == "VersionTLS12").then_some([
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
        "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
        "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
    ])
}

/// Empty values are left out, as kops does.
pub fn from_settings<'a>(settings: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Flags {
    let mut flags = Flags::new();
    for (key, value) in settings {
        let values = match value {
            Value::Object(nested) if key == "leaderElection" => {
                flags.extend(from_settings(nested));
                continue;
            }
            Value::Array(items) if REPEATED.contains(&key.as_str()) => {
                items.iter().map(flag_text).collect()
            }
            Value::String(text) if DECIMAL.contains(&key.as_str()) => {
                vec![Quantity::amount(text).map_or_else(|| text.clone(), |it| it.to_string())]
            }
            _ => vec![flag_text(value)],
        };
        if values.iter().any(|value| !value.is_empty()) {
            flags.insert(name(key), values);
        }
    }
    flags
}

/// An acronym is one word: `oidcIssuerURL` gives `oidc-issuer-url`.
fn name(key: &str) -> String {
    if let Some((_, flag)) = RENAMED.iter().find(|(known, _)| *known == key) {
        return (*flag).to_owned();
    }
    let letters: Vec<char> = key.chars().collect();
    let is_upper = |at: usize| letters.get(at).is_none_or(char::is_ascii_uppercase);
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if at > 0 && is_upper(at) && !(is_upper(at - 1) && is_upper(at + 1)) {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_become_the_flags_that_kops_makes() {
        let settings = json!({
            "oidcIssuerURL": "https://id", "oidcCAFile": "/ca", "serviceClusterIPRange": "10.0.0.0/16",
            "http2MaxStreamsPerConnection": 5, "ClusterSigningDuration": "1h", "kubeAPIQPS": "20000m",
            "allocateNodeCIDRs": false, "tlsCipherSuites": ["a", "b"], "oidcRequiredClaim": ["a=1,2", "b=3"],
            "featureGates": {"B": "false", "A": "true"}, "auditLogPath": "", "apiAudiences": [],
            "leaderElection": {"leaderElect": true, "leaderElectRenewDeadlineDuration": "5s"},
        });
        let flags = from_settings(settings.as_object().unwrap());
        let words =
            flags.iter().flat_map(|(name, all)| all.iter().map(move |one| format!("{name}={one}")));
        assert_eq!(
            Vec::from_iter(words).join(" "),
            "allocate-node-cidrs=false cluster-signing-duration=1h feature-gates=A=true,B=false \
             http2-max-streams-per-connection=5 kube-api-qps=20 leader-elect=true \
             leader-elect-renew-deadline=5s oidc-ca-file=/ca oidc-issuer-url=https://id \
             oidc-required-claim=a=1,2 oidc-required-claim=b=3 service-cluster-ip-range=10.0.0.0/16 \
             tls-cipher-suites=a,b"
        );
    }
}
