//! A keyset as kops stores it.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::{KUBERNETES_CA, KeyMaterial, Keys};
use crate::error::{Error, Result};
use crate::yaml;

#[derive(Deserialize)]
struct Keyset {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    primary_id: Option<String>,
    keys: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    /// A decimal number of any length.
    id: String,
    public_material: Option<String>,
    private_material: Option<String>,
    distrust_timestamp: Option<String>,
}

impl Keys {
    /// From the `keyset.yaml` of the cluster's CA. No error quotes the text.
    pub fn from_kops(text: &[u8]) -> Result<Self> {
        let unreadable = || Error::new("it is not a kops Keyset");
        let keyset = crate::text::decode(text).and_then(|text| yaml::from_str(&text));
        let Keyset { spec: Spec { primary_id, mut keys } } = keyset.map_err(|_| unreadable())?;
        keys.retain(|key| key.distrust_timestamp.is_none() && key.public_material.is_some());
        if keys.is_empty() {
            return Err(Error::new("it holds no trusted keypair"));
        }
        // The first becomes the primary. Without one named, that is the newest that can sign.
        keys.sort_by_key(|key| {
            let is_primary = primary_id.as_ref() == Some(&key.id);
            Reverse((is_primary, key.private_material.is_some(), key.id.len(), key.id.clone()))
        });
        let pem = |material: &str| {
            let text = String::from_utf8(BASE64_STANDARD.decode(material).ok()?).ok()?;
            Some(format!("{}\n", text.trim_end()))
        };
        let mut all = Self::without_keysets()?;
        for key in &keys {
            let cert_pem = key.public_material.as_deref().and_then(pem).ok_or_else(unreadable)?;
            let key_pem = key.private_material.as_deref().and_then(pem).map(Into::into);
            all.add(KUBERNETES_CA, KeyMaterial { cert_pem, key_pem })?;
        }
        Ok(all)
    }
}
