//! Access to one object by a signed URL, without a token.

use aws_lc_rs::hmac;

use crate::sandbox::Quirk;
use crate::sandbox::cloud::Cloud;
use crate::sandbox::http::{Fault, Request, Result};

pub const DIGESTS: [(&str, hmac::Algorithm); 3] = [
    ("sha1", hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
    ("sha256", hmac::HMAC_SHA256),
    ("sha512", hmac::HMAC_SHA512),
];

/// Whether a key of the container or the account has signed one of the `texts` for the request's path.
pub fn is_signed(
    cloud: &Cloud,
    container: &str,
    request: &Request,
    signature: &str,
    texts: impl Fn(&str) -> Vec<String>,
) -> bool {
    let (account, variant) = (&cloud.account, &cloud.options.variant);
    let signature = hex::decode(signature).unwrap_or_default();
    let of_container = account.containers.get(container).map(|container| &container.metadata);
    let of_container = of_container.filter(|_| !variant.has(Quirk::ONLY_ACCOUNT_KEYS));
    let keys = account.metadata.iter().chain(of_container.into_iter().flatten());
    let mut keys =
        keys.filter(|(name, _)| name.trim_end_matches("-2").ends_with("-meta-temp-url-key"));
    // The signature may leave the prefix out.
    let paths = [request.path.as_str(), request.path.trim_start_matches(variant.swift_prefix())];
    let texts = paths.map(texts).concat();
    keys.any(|(_, key)| {
        DIGESTS.iter().any(|(_, digest)| {
            let key = hmac::Key::new(*digest, key.as_bytes());
            texts.iter().any(|text| hmac::verify(&key, text.as_bytes(), &signature).is_ok())
        })
    })
}

pub fn authorize(cloud: &Cloud, container: &str, request: &Request) -> Result<()> {
    let signature = request.param("temp_url_sig").unwrap_or_default();
    let expires = request.param("temp_url_expires").and_then(|time| time.parse::<i64>().ok());
    let expires = expires.unwrap_or_default();
    let methods = match request.method.as_str() {
        "HEAD" => vec!["HEAD", "GET", "POST", "PUT"],
        method => vec![method],
    };
    let texts = |path: &str| methods.iter().map(|it| format!("{it}\n{expires}\n{path}")).collect();
    let signed = is_signed(cloud, container, request, signature, texts);
    let invalid = |status| Fault::new(status, "Temp URL invalid");
    invalid(401).when(expires < jiff::Timestamp::now().as_second())?;
    invalid(if cloud.options.variant.has(Quirk::RGW_REPLIES) { 403 } else { 401 }).when(!signed)
}
