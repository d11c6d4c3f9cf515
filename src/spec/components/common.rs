//! Rules that several components share.

use super::RuleSet;
use super::gates;
use super::relation::Relation::{AtMost, Gated, Needs, Other};
use super::relation::{Fields, order};
use super::rule::Rule::{Commas, Entry, File, OneOf, Only, Text};
use super::rule::{COUNT, Checked, QUANTITY, require, seconds};

const CIPHER_SUITES: &str = "
    TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256
    TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256
    TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA
    TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305
    TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 TLS_ECDHE_ECDSA_WITH_RC4_128_SHA
    TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA
    TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
    TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
    TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305 TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
    TLS_ECDHE_RSA_WITH_RC4_128_SHA TLS_RSA_WITH_3DES_EDE_CBC_SHA TLS_RSA_WITH_AES_128_CBC_SHA
    TLS_RSA_WITH_AES_128_CBC_SHA256 TLS_RSA_WITH_AES_128_GCM_SHA256 TLS_RSA_WITH_AES_256_CBC_SHA
    TLS_RSA_WITH_AES_256_GCM_SHA384 TLS_RSA_WITH_RC4_128_SHA";

pub const EVERY: RuleSet = RuleSet {
    rules: &[("logLevel", COUNT)],
    relations: &[Other("featureGates", gates::dependencies)],
};

/// For the components that serve TLS.
pub const SERVER: RuleSet = RuleSet {
    rules: &[
        ("logFormat", OneOf("text json")),
        ("tlsCertFile tlsPrivateKeyFile", File),
        ("tlsCipherSuites", Commas(&OneOf(CIPHER_SUITES))),
        ("tlsMinVersion", OneOf("VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13")),
    ],
    relations: &[
        Gated("logFormat=json", "LoggingBetaOptions"),
        Needs("tlsCertFile", "tlsPrivateKeyFile"),
        Needs("tlsPrivateKeyFile", "tlsCertFile"),
        Other("tlsCipherSuites tlsMinVersion", http2),
    ],
};

pub const POD: RuleSet = RuleSet {
    rules: &[("cpuLimit cpuRequest memoryLimit memoryRequest", QUANTITY), ("image", Text(image))],
    relations: &[
        AtMost(("cpuRequest", ""), ("cpuLimit", "")),
        AtMost(("memoryRequest", ""), ("memoryLimit", "")),
    ],
};

/// For the controller manager and the scheduler.
pub const CLIENT: RuleSet = RuleSet {
    rules: &[
        ("authenticationKubeconfig authorizationKubeconfig", File),
        ("authorizationAlwaysAllowPaths", Commas(&Text(open_path))),
        ("bindAddress", Only("0.0.0.0 :: 127.0.0.1", "the kubelet probes it on loopback")),
        ("featureGates", Entry(gates::entry_with_family)),
        ("kubeAPIQPS", QUANTITY),
        ("leaderElection.leaderElectResourceName", Text(lease_name)),
        ("leaderElection.leaderElectResourceNamespace", Text(lease_name)),
        ("master", Text(server)),
    ],
    relations: &[Other("leaderElection", leader_election)],
};

fn http2(view: Fields) -> Checked {
    let needed =
        ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"];
    let suites = view.items("tlsCipherSuites");
    require(
        suites.is_empty()
            || view.has("tlsMinVersion=VersionTLS13")
            || suites.iter().any(|suite| needed.contains(&suite.as_str())),
        format!("HTTP/2 needs `{}` or `{}` among the cipher suites", needed[0], needed[1]),
    )
}

fn image(text: &str) -> Checked {
    let is_valid = !text.contains("://")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    require(is_valid, "expected an image such as registry.example.org/name:tag")
}

fn open_path(path: &str) -> Checked {
    require(!path.strip_suffix('*').unwrap_or(path).contains('*'), "a `*` can only come last")
}

fn lease_name(name: &str) -> Checked {
    Ok(crate::spec::names::dns(name)?)
}

/// A URL, or a host and a port.
pub fn server(text: &str) -> Checked {
    let url = if text.contains("://") { text.into() } else { format!("https://{text}") };
    let is_valid = url::Url::parse(&url).is_ok() && !text.contains(char::is_whitespace);
    require(is_valid, "expected a URL such as https://127.0.0.1:443")
}

fn leader_election(view: Fields) -> Checked {
    const LEASE: (&str, &str) = ("leaderElection.leaderElectLeaseDuration", "15s");
    const RENEWAL: (&str, &str) = ("leaderElection.leaderElectRenewDeadlineDuration", "10s");
    const RETRY: (&str, &str) = ("leaderElection.leaderElectRetryPeriod", "2s");
    if view.has("leaderElection.leaderElect=false") {
        return Ok(());
    }
    let lock = view.text("leaderElection.leaderElectResourceLock");
    require(lock.is_none_or(|lock| lock == "leases"), "the only resource lock is `leases`")?;
    order(view, RENEWAL, LEASE, false)?;
    let [renewal, retry] = [RENEWAL, RETRY]
        .map(|(key, default)| seconds(&view.text(key).unwrap_or_else(|| default.into())));
    require(
        renewal.zip(retry).is_none_or(|(renewal, retry)| retry > 0.0 && renewal > 1.2 * retry),
        format!("`{}` must be above 0, and 1.2 times it less than `{}`", RETRY.0, RENEWAL.0),
    )
}
