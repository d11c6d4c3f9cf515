//! Encrypted state. docs/reference/state-store.md has the formats.

mod age_keys;
mod identities;
mod keyring;
mod pins;
mod rekey;
mod state_key;
mod unseal;
mod vault;

pub use self::identities::Identities;
pub use self::keyring::{Recipient, Sealing};
pub use self::pins::KeyPin;
use self::pins::Pins;
pub use self::rekey::Previews;
pub use self::unseal::unseal;
pub(super) use self::vault::{Content, Vault};

/// What the operator brings to encrypted clusters. It is read only when one is met.
#[derive(Default)]
pub struct Keychain {
    pub identities: Identities,
    pins: Pins,
}

impl Keychain {
    pub fn from_environment() -> Self {
        Self { identities: Identities::from_environment(), pins: Pins::from_environment() }
    }
}

/// A variable that is set but empty counts as unset.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
