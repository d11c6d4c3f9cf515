//! The EncryptionConfiguration of the API servers, and the keys in it.

use std::collections::BTreeSet;

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::pki::KeypairId;

/// One key or KMS plug-in, for one resource.
pub struct EncryptionKey<'a> {
    resource: &'a str,
    provider: &'a str,
    key: &'a Value,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// `secrets` is also named by `*.`, and `deployments.apps` by `*.apps`. `*.*` names everything.
fn covers(entry: &Value, resource: &str) -> bool {
    let of_group = format!("*.{}", resource.split_once('.').map_or("", |(_, group)| group));
    let mut names = items(&entry["resources"]).filter_map(Value::as_str);
    names.any(|name| [resource, &of_group, "*.*"].contains(&name))
}

impl<'a> EncryptionKey<'a> {
    pub fn all(config: &'a Value) -> Vec<Self> {
        let of_entry = |entry: &'a Value| {
            let resources = items(&entry["resources"]).filter_map(Value::as_str);
            resources.flat_map(|resource| Self::of(entry, resource))
        };
        items(&config["resources"]).flat_map(of_entry).collect()
    }

    fn of(entry: &'a Value, resource: &'a str) -> impl Iterator<Item = Self> {
        let providers = items(&entry["providers"]).filter_map(Value::as_object).flatten();
        providers.flat_map(move |(provider, settings)| {
            let keys = items(&settings["keys"]).chain((provider == "kms").then_some(settings));
            keys.map(move |key| Self { resource, provider, key })
        })
    }

    /// Each value in etcd starts with the provider and the key's name, so both must stay too.
    pub fn digest(&self) -> String {
        match self.key["secret"].as_str() {
            Some(withheld) if super::is_digest(withheld) => withheld.into(),
            _ => super::digest(
                &json!([self.provider, self.key["name"], self.key["secret"]]).to_string(),
            ),
        }
    }

    /// Which keys cover what, with each one's digest in place of its secret.
    pub fn without_secrets(config: &Value) -> Value {
        let provider = |(provider, settings): (&String, &Value)| {
            let key = |key: &Value| {
                let digest = EncryptionKey { resource: "", provider, key }.digest();
                json!({"name": key["name"], "secret": digest})
            };
            let keys = Value::from_iter(items(&settings["keys"]).map(key));
            json!({provider: {"name": settings["name"], "keys": keys}})
        };
        let entry = |entry: &Value| {
            let providers = items(&entry["providers"]).filter_map(Value::as_object).flatten();
            json!({"resources": entry["resources"], "providers": Value::from_iter(providers.map(provider))})
        };
        json!({"resources": Value::from_iter(items(&config["resources"]).map(entry))})
    }

    pub fn digests(config: &Value) -> BTreeSet<String> {
        EncryptionKey::all(config).iter().map(EncryptionKey::digest).collect()
    }

    /// Whether an API server with this config can read what the key encrypted.
    pub fn is_in(&self, config: Option<&Value>) -> bool {
        let entries = config.into_iter().flat_map(|it| items(&it["resources"]));
        let covering = entries.filter(|entry| covers(entry, self.resource));
        let mut keys = covering.flat_map(|entry| EncryptionKey::of(entry, self.resource));
        keys.any(|key| key.digest() == self.digest())
    }

    pub fn label(&self) -> String {
        format!("{} key {} of {}", self.provider, self.key["name"], self.resource)
    }
}

/// Secrets are encrypted with the cluster's own key. Where the user's configuration covers them,
/// that key comes last, so that what it encrypted earlier stays readable.
pub fn config(own_keys: &[(KeypairId, &SecretString)], given: Option<&Value>) -> String {
    let key = |(id, secret): &(KeypairId, &SecretString)| {
        let name = if *id == 1 { "kopstack".into() } else { format!("kopstack-{id}") };
        json!({"name": name, "secret": secret.expose_secret()})
    };
    let own = json!({"secretbox": {"keys": Value::from_iter(own_keys.iter().map(key))}});
    let mut config = given.cloned().unwrap_or_else(|| {
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": []})
    });
    if let Some(entries) = config["resources"].as_array_mut() {
        match entries
            .iter_mut()
            .find(|entry| covers(entry, "secrets"))
            .and_then(|entry| entry["providers"].as_array_mut())
        {
            Some(providers) => providers.push(own),
            None => entries
                .push(json!({"resources": ["secrets"], "providers": [own, {"identity": {}}]})),
        }
    }
    config.to_string()
}
