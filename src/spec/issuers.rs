//! The OpenID providers whose tokens the API server takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Resolved, Role};
use crate::error::{Context, Error, Result};
use crate::{text, yaml};

#[derive(Debug, PartialEq)]
pub struct Issuer {
    pub url: String,
    pub client_id: String,
    /// In base64. Absent where the system's CAs do, or the file is not one of the spec's.
    pub ca: Option<String>,
    /// The claim that names the user, unless an expression does.
    pub username_claim: Option<String>,
}

impl Resolved {
    /// From `kubeAPIServer`'s own fields, or from the file that it names.
    pub fn issuers(&self) -> Result<Vec<Issuer>> {
        let api = &self.cluster.kube_api_server;
        let given = |key| api.text(key).filter(|it| !it.is_empty());
        if let Some(path) = given("authenticationConfigFile") {
            return self.issuers_in(path).context(|| format!("could not read {path}"));
        }
        let issuer = |(url, client_id): (&str, &str)| Issuer {
            url: url.into(),
            client_id: client_id.into(),
            ca: given("oidcCAFile").and_then(|path| self.control_plane_file(path)),
            username_claim: given("oidcUsernameClaim").map(Into::into),
        };
        Ok(Vec::from_iter(given("oidcIssuerURL").zip(given("oidcClientID")).map(issuer)))
    }

    fn issuers_in(&self, path: &str) -> Result<Vec<Issuer>> {
        let file = self.control_plane_file(path);
        let file =
            file.ok_or_else(|| Error::new("it is none of the control planes' fileAssets"))?;
        let documents = yaml::documents(&text::decode(&BASE64_STANDARD.decode(file)?)?)?;
        let issuer = |entry: &Value| {
            let (issuer, username) = (&entry["issuer"], &entry["claimMappings"]["username"]);
            Some(Issuer {
                url: issuer["url"].as_str()?.into(),
                client_id: issuer["audiences"][0].as_str()?.into(),
                ca: issuer["certificateAuthority"].as_str().map(|it| BASE64_STANDARD.encode(it)),
                username_claim: username["claim"].as_str().map(Into::into),
            })
        };
        let entries = documents.iter().filter_map(|it| it["jwt"].as_array()).flatten();
        Ok(entries.filter_map(issuer).collect())
    }

    /// Its content, in base64.
    fn control_plane_file(&self, path: &str) -> Option<String> {
        let mut planes = self.groups.iter().filter(|group| group.role == Role::ControlPlane);
        planes.find_map(|group| Some(group.files(&self.cluster).get(path)?.base64()))
    }
}
