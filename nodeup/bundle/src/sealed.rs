//! The format of a sealed object, and the key with which a control plane opens and seals some.

use std::io::{self, BufRead, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::cipher::{Sealer, SecretKey};

/// The first release reads up to format 1, so it refuses these and says to upgrade.
pub const SEALED_FORMAT: u32 = 2;
/// Far more than the first line of a stream takes.
const LONGEST_HEAD: u64 = 512;

/// A small object as a whole, or the first line of a stream. The ciphertext then follows that line.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    pub kind: String,
    pub format: u32,
    /// The id of the cluster's state key.
    pub key: String,
    /// In base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
    /// The same without its secrets, under the key for previews.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
}

impl Sealed {
    pub const PUBLISHED: &str = "published";
    pub const SNAPSHOT: &str = "snapshot";
    /// It has a key of its own, and so no first line.
    pub const BUNDLE: &str = "bundle";

    /// `None` for a plain object.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    /// Takes the first line off a stream. `None` for a plain one.
    pub fn read_head(stream: impl BufRead) -> io::Result<Option<Self>> {
        let mut line = Vec::new();
        stream.take(LONGEST_HEAD).read_until(b'\n', &mut line)?;
        Ok(Self::parse(&line).filter(|it| it.sealed.is_none()))
    }
}

/// A key that is derived from a state key, with the id of that.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SealingKey {
    pub id: String,
    pub secret: SecretKey,
}

impl SealingKey {
    /// An object that has no content yet.
    pub fn head(&self, kind: &str) -> Sealed {
        let (kind, key) = (kind.into(), self.id.clone());
        Sealed { kind, format: SEALED_FORMAT, key, sealed: None, preview: None }
    }

    pub fn seal_part(&self, kind: &str, content: &[u8]) -> io::Result<Option<String>> {
        Ok(Some(BASE64_STANDARD.encode(self.secret.seal(kind, content)?)))
    }

    /// `None` if the part is absent, damaged or forged.
    pub fn open_part(&self, kind: &str, part: Option<&String>) -> Option<Vec<u8>> {
        self.secret.open(kind, &BASE64_STANDARD.decode(part?).ok()?).ok()
    }

    pub fn seal_stream<W: Write>(&self, kind: &str, mut to: W) -> io::Result<Sealer<W>> {
        writeln!(to, "{}", serde_json::to_string(&self.head(kind))?)?;
        Sealer::new(&self.secret, kind, to)
    }
}
