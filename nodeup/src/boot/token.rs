//! The token in a new worker's user data. Every control plane with the same CA key can check it, so
//! nothing has to be stored.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How long a token lasts, and the certificate that it is exchanged for.
pub const BOOT_WINDOW: Duration = Duration::from_hours(1);

/// The one server that a token is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub name: String,
    pub address: IpAddr,
    pub group: String,
    /// Of the settings that the server was made from.
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
struct Content {
    claim: Claim,
    /// In seconds since 1970.
    expires: i64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    #[error("the token was not made with this CA's key")]
    Signature,
    #[error("the token has expired")]
    Expired,
}

pub fn token(signing_key: &str, claim: &Claim, now: Timestamp) -> Result<String> {
    let expires = now.checked_add(BOOT_WINDOW)?.as_second();
    let content = BASE64.encode(serde_json::to_vec(&Content { claim: claim.clone(), expires })?);
    let signature = BASE64.encode(hmac::sign(&key(signing_key), content.as_bytes()));
    Ok(format!("{content}.{signature}"))
}

pub fn check(signing_key: &str, token: &str, now: Timestamp) -> Result<Claim, Invalid> {
    let signed = || -> Option<Content> {
        let (content, signature) = token.split_once('.')?;
        hmac::verify(&key(signing_key), content.as_bytes(), &BASE64.decode(signature).ok()?)
            .ok()?;
        serde_json::from_slice(&BASE64.decode(content).ok()?).ok()
    };
    let content = signed().ok_or(Invalid::Signature)?;
    if now.as_second() < content.expires { Ok(content.claim) } else { Err(Invalid::Expired) }
}

/// Derived for this one use, so that a token tells nothing of the CA's key.
fn key(signing_key: &str) -> Key {
    let derived = hmac::sign(&Key::new(HMAC_SHA256, signing_key.as_bytes()), b"boot token");
    Key::new(HMAC_SHA256, derived.as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_for_an_hour_with_its_own_key_and_unchanged() {
        let claim = Claim {
            name: "n".repeat(63),
            address: "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff".parse().unwrap(),
            group: "g".repeat(200),
            revision: u64::MAX,
        };
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let token = token("key", &claim, now).unwrap();
        assert!(token.len() <= 600, "{}", token.len());
        assert!(token.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)));
        assert_eq!(check("key", &token, now + Duration::from_secs(3599)), Ok(claim));
        assert_eq!(check("key", &token, now + BOOT_WINDOW), Err(Invalid::Expired));
        assert_eq!(check("another key", &token, now), Err(Invalid::Signature));
        for place in 0..token.len() {
            let mut changed = token.clone();
            let other = if token[place..].starts_with('A') { "B" } else { "A" };
            changed.replace_range(place..=place, other);
            assert_eq!(check("key", &changed, now), Err(Invalid::Signature), "{place}");
            assert_eq!(check("key", &token[..place], now), Err(Invalid::Signature), "{place}");
        }
    }
}
