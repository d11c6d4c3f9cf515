//! The age public keys that users name.

use crate::error::Result;
use crate::store::Recipient;

#[derive(clap::Args)]
pub struct Recipients {
    /// Encrypt the cluster's state for this age public key; once for each, your own among them
    #[arg(long, value_name = "AGE_KEY", value_delimiter = ',')]
    recipient: Vec<String>,
}

impl Recipients {
    pub fn read(&self) -> Result<Vec<Recipient>> {
        read(&self.recipient, false)
    }
}

/// clap would quote a wrong one, and that may be an identity.
pub fn read(keys: &[String], preview_only: bool) -> Result<Vec<Recipient>> {
    keys.iter().map(|key| Recipient::new(key, preview_only)).collect()
}
