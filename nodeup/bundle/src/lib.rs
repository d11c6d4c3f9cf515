//! The documents that kopstack hands to nodeup, and the code that both programs need to agree on.
//! Internal to the two; not a public API.
//!
//! User data holds a [`Ticket`], with which a server downloads its [`Bundle`] once. Control planes
//! then follow the [`Published`] document in the state store. Types that hold secrets do not
//! implement `Debug`.

#![doc(hidden)]

mod addons;
mod backup;
pub mod catalog;
mod cipher;
pub mod console;
pub mod containerd;
mod control_plane;
mod download;
mod form;
mod logins;
mod published;
mod quantity;
mod report;
mod s3;
mod sealed;
mod server;
mod slot;
pub mod trust;
pub mod user_data;
pub mod workers;
pub mod yaml;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Serialize};

pub use addons::*;
pub use backup::*;
pub use cipher::*;
pub use control_plane::*;
pub use download::*;
pub use form::*;
pub use logins::*;
pub use published::*;
pub use quantity::*;
pub use report::*;
pub use s3::*;
pub use sealed::*;
pub use server::*;
pub use slot::*;

/// Raised when a running nodeup would misread a document. A new optional field does not raise it.
const FORMAT: u32 = 1;

/// Stands in nodeup's file, by which kopstack knows one that it is given.
pub const AGENT: &str = concat!("nodeup ", env!("CARGO_PKG_VERSION"), " of kopstack, format 2");

pub const API_PORT: u16 = 443;

/// Where user data puts the agent and its ticket.
pub const NODEUP_PATH: &str = "/opt/kopstack/bin/nodeup";
pub const TICKET_PATH: &str = "/var/lib/kopstack/ticket.json";

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    content: T,
}

pub fn encode(content: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(&Envelope { format: FORMAT, content })
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    decode_up_to(FORMAT, bytes)
}

fn decode_up_to<T: DeserializeOwned>(known: u32, bytes: &[u8]) -> serde_json::Result<T> {
    let Envelope::<serde::de::IgnoredAny> { format, .. } = serde_json::from_slice(bytes)?;
    if format > known {
        let problem = format!("it has format {format}, and this version reads up to {known}");
        return Err(serde_json::Error::custom(problem));
    }
    serde_json::from_slice(bytes).map(|envelope: Envelope<T>| envelope.content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_its_own_format_and_refuses_a_newer_one_before_looking_inside() {
        assert_eq!(decode::<u8>(encode(&7).unwrap().as_bytes()).unwrap(), 7);
        let error = decode::<u8>(br#"{"content": {"new": true}, "format": 2}"#).unwrap_err();
        assert_eq!(error.to_string(), "it has format 2, and this version reads up to 1");
    }
}
