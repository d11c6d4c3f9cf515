//! Randomness, hashing, and the writing of secrets.

use std::hash::{BuildHasher, RandomState};

pub use nodeup_bundle::sha256;
use secrecy::{ExposeSecret, SecretString};
use serde::Serializer;

use crate::error::{Context, Result};

/// Stands for each secret in what a preview-only recipient gets to see.
pub const WITHHELD: &str = "withheld";

/// Random bytes that are fit to be a secret.
pub fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).context(|| "could not get random numbers")?;
    Ok(bytes)
}

/// Twelve lower-case hex digits, unique but no secret. The hasher's keys come from the operating
/// system; the crypto library's generator would take tens of milliseconds to start.
pub fn random_id() -> String {
    format!("{:012x}", RandomState::new().hash_one(()) >> 16)
}

/// For `#[serde(serialize_with)]`: a `SecretString` is written only where a field asks for it.
pub fn exposed<S: Serializer>(secret: &SecretString, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose_secret())
}
