//! The secrets that users give with `create secret`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EncryptionKey, inputs};
use crate::crypto::WITHHELD;
use crate::error::{Error, Result};
use crate::openstack::ApplicationCredential;
use crate::store::StoreDocument;
use crate::yaml;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretKind {
    CloudCredential,
    DockerConfig,
    EncryptionConfig,
}

impl SecretKind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Keeps only what servers need. No error quotes the text.
    pub fn read(self, text: &str) -> Result<Value> {
        let document: Option<Value> = yaml::from_str(text).ok();
        let (content, expected) = match self {
            Self::CloudCredential => (
                document.as_ref().and_then(only_credential),
                "YAML with one application_credential_id and its application_credential_secret, \
                 such as the dashboard's clouds.yaml",
            ),
            Self::DockerConfig => (
                document.filter(|config| config["auths"].is_object()),
                "Docker's config.json, with `auths`",
            ),
            Self::EncryptionConfig => (
                document.filter(|config| {
                    let entries = config["resources"].as_array();
                    config["kind"] == "EncryptionConfiguration"
                        && entries
                            .is_some_and(|all| all.iter().all(|one| one["providers"].is_array()))
                }),
                "an EncryptionConfiguration, with `resources` and their `providers`",
            ),
        };
        content.ok_or_else(|| Error::new(format!("secret {} must be {expected}", self.name())))
    }
}

fn only_credential(document: &Value) -> Option<Value> {
    let clouds = document["clouds"].as_object().into_iter().flat_map(|clouds| clouds.values());
    let mut found = clouds.map(|cloud| &cloud["auth"]).chain([document]).filter_map(|auth| {
        let field = |name| auth[format!("application_credential_{name}")].as_str();
        Some(json!({"id": field("id")?, "secret": field("secret")?}))
    });
    found.next().filter(|_| found.next().is_none())
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secrets {
    pub given: BTreeMap<SecretKind, Value>,
    /// Only where `given` has lost its secrets: the digests of what it was.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<SecretKind, Value>,
}

impl StoreDocument for Secrets {
    const NAME: &str = "secrets";
    const FORMAT: u32 = 1;
    const WITHOUT_SECRETS: Option<fn(&Self) -> Self> = Some(Self::without_secrets);
}

impl Secrets {
    pub fn get(&self, kind: SecretKind) -> Option<&Value> {
        self.given.get(&kind)
    }

    /// As a server's inputs have it.
    pub(super) fn digest(&self, kind: SecretKind) -> Value {
        self.digests.get(&kind).cloned().unwrap_or_else(|| inputs::hidden(json!(self.get(kind))))
    }

    /// It gives the same plan as the secrets themselves.
    pub fn without_secrets(&self) -> Self {
        let rest = |(kind, content): (&SecretKind, &Value)| match kind {
            SecretKind::CloudCredential => {
                (*kind, json!({"id": content["id"], "secret": WITHHELD}))
            }
            SecretKind::DockerConfig => (*kind, json!({})),
            SecretKind::EncryptionConfig => (*kind, EncryptionKey::without_secrets(content)),
        };
        let digests = self.given.keys().map(|kind| (*kind, self.digest(*kind))).collect();
        Self { given: self.given.iter().map(rest).collect(), digests }
    }

    pub fn credential(&self) -> Option<ApplicationCredential> {
        serde_json::from_value(self.get(SecretKind::CloudCredential)?.clone()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::SecretKind::*;

    #[test]
    fn only_the_application_credential_of_a_clouds_file_is_kept() {
        let auth = "{auth: {password: pw, application_credential_id: i, application_credential_secret: s}}";
        let kept = CloudCredential.read(&format!("clouds: {{a: {auth}}}")).unwrap();
        assert_eq!(kept.to_string(), r#"{"id":"i","secret":"s"}"#);
        assert!(CloudCredential.read(&format!("clouds: {{a: {auth}, b: {auth}}}")).is_err());
    }

    #[test]
    fn a_wrong_file_is_refused_without_being_quoted() {
        for kind in [CloudCredential, DockerConfig, EncryptionConfig] {
            for text in ["password: hunter2", "[hunter2", "hunter2", ""] {
                let error = kind.read(text).unwrap_err().to_string();
                assert!(error.contains("must be") && !error.contains("hunter2"), "{error}");
            }
        }
    }
}
