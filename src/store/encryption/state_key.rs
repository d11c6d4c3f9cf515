//! A cluster's state key, and the keys that are derived from it.

use nodeup_bundle::{Sealed, SealingKey, SecretKey};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const ID_DIGITS: usize = 32;
const ROOT_LABEL: &str = "kopstack-state-key";
const PREVIEW_LABEL: &str = "kopstack-preview-key";

/// The whole key, or the part of it that is for previews. That part has the same id.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StateKey {
    Root(SecretKey),
    Preview(SecretKey),
}

impl StateKey {
    pub fn generate() -> Result<Self> {
        Ok(Self::Root(SecretKey::generate()?))
    }

    pub fn is_root(&self) -> bool {
        matches!(self, Self::Root(_))
    }

    pub fn for_previews(&self) -> Result<SealingKey> {
        let secret = match self {
            Self::Root(root) => root.derive("previews")?,
            Self::Preview(key) => key.clone(),
        };
        let id = String::from(secret.derive("id")?).chars().take(ID_DIGITS).collect();
        Ok(SealingKey { id, secret })
    }

    pub fn id(&self) -> Result<String> {
        Ok(self.for_previews()?.id)
    }

    /// The key for objects of this kind. Control planes are given that for their own two.
    pub fn for_kind(&self, kind: &str) -> Result<SealingKey> {
        let Self::Root(root) = self else { return Err(Error::preview_only()) };
        let is_shared = [Sealed::PUBLISHED, Sealed::SNAPSHOT].contains(&kind);
        let secret = root.derive(if is_shared { "control planes" } else { "documents" })?;
        Ok(SealingKey { id: self.id()?, secret })
    }

    /// Operators never read the part for previews, so whoever can seal that cannot mislead them.
    pub fn seal(&self, kind: &str, content: &[u8], preview: Option<&[u8]>) -> Result<Sealed> {
        let (key, previews) = (self.for_kind(kind)?, self.for_previews()?);
        let preview = preview.map_or(Ok(None), |it| previews.seal_part(kind, it))?;
        Ok(Sealed { sealed: key.seal_part(kind, content)?, preview, ..key.head(kind) })
    }

    /// `None` if it is damaged or forged.
    pub fn open(&self, kind: &str, object: &Sealed) -> Result<Option<Vec<u8>>> {
        Ok(match (self, &object.preview) {
            (Self::Preview(_), Some(part)) => self.for_previews()?.open_part(kind, Some(part)),
            _ => self.for_kind(kind)?.open_part(kind, object.sealed.as_ref()),
        })
    }

    /// The secret itself, as it is wrapped for a recipient.
    pub fn expose(&self) -> String {
        let (Self::Root(key) | Self::Preview(key)) = self;
        let label = if self.is_root() { ROOT_LABEL } else { PREVIEW_LABEL };
        format!("{label} {}\n", String::from(key.clone()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (part, digits) = text.trim().split_once(' ')?;
        let key = SecretKey::try_from(digits.to_owned()).ok()?;
        match part {
            ROOT_LABEL => Some(Self::Root(key)),
            PREVIEW_LABEL => Some(Self::Preview(key)),
            _ => None,
        }
    }
}
