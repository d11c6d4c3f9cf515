//! Turns settings into the way to log in that they describe.

use std::sync::Arc;

use nodeup_bundle::Credential;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Service;
use super::catalog::versioned_root;
use super::oidc::{Grant, Oidc};
use super::secrets::{Ask, Secrets};
use super::settings::Settings;
use super::source::Source;
use crate::crypto::WITHHELD;
use crate::error::{Context, Error, Result};

const AUTH_TYPES: &str = "password, v3applicationcredential, v3token, v3totp, v3multifactor, \
    v3oidcpassword, v3oidcclientcredentials, v3oidcaccesstoken";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ApplicationCredential {
    pub id: String,
    #[serde(serialize_with = "crate::crypto::exposed")]
    pub secret: SecretString,
}

impl ApplicationCredential {
    pub fn without_secret(&self) -> Self {
        Self { id: self.id.clone(), secret: WITHHELD.into() }
    }

    /// In the form that servers are given, with the secret in the clear.
    pub fn exposed(&self) -> Credential {
        Credential { id: self.id.clone(), secret: self.secret.expose_secret().into() }
    }

    /// Then it cannot be tried, and is taken to work.
    pub fn is_withheld(&self) -> bool {
        self.secret.expose_secret() == WITHHELD
    }
}

pub struct Credentials {
    pub auth_url: Url,
    pub source: Arc<Source>,
    /// Who we claim to be, for messages.
    pub who: String,
    pub method: AuthMethod,
    /// How to name the user to Keystone, for a password or a passcode.
    pub user: Option<Value>,
    /// The same for the project.
    pub project: Option<Value>,
    pub secrets: Secrets,
}

pub enum AuthMethod {
    /// All of these, in one token request.
    Factors(Vec<Factor>),
    /// A token that already has its project, and is used as it is.
    Token(SecretString),
    Oidc(Oidc),
}

/// What Keystone calls a method.
#[derive(Clone)]
pub enum Factor {
    Password,
    Totp,
    Token(SecretString),
    ApplicationCredential { reference: Value, secret: SecretString },
}

impl Factor {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Password => "password",
            Self::Totp => "totp",
            Self::Token(_) => "token",
            Self::ApplicationCredential { .. } => "application_credential",
        }
    }
}

impl Credentials {
    pub fn read(settings: &Settings, ask: Option<Ask>) -> Result<Self> {
        let source = settings.source.clone();
        if let (None, Some(profile)) = (settings.get("auth_url"), settings.get("profile")) {
            let place = source.place("auth_url");
            return Err(Error::new(format!("profile `{profile}` is in no clouds-public.yaml"))
                .hint(format!("kopstack has no built-in vendor profiles: set {place}")));
        }
        let auth_url = versioned_root(Service::Identity, settings.require("auth_url")?, "")
            .context(|| "`auth_url` is not valid")
            .map_err(settings.blame("auth_url"))?;
        let (secrets, auth_type) = (Secrets::new(settings, ask), auth_type(settings));
        let (mut project, mut user) = (project(settings), None);
        let (who, method) = if let Some(grant) = Grant::of(&auth_type) {
            let oidc = Oidc::read(settings, grant, &secrets)?;
            (oidc.who(), AuthMethod::Oidc(oidc))
        } else {
            let (mut who, mut factors) = ("the holder of a token".to_owned(), Vec::new());
            for (key, name) in factor_types(settings, &auth_type) {
                let factor = factor(settings, key, &name)?;
                match &factor {
                    Factor::Password | Factor::Totp => {
                        let (label, reference) = self::user(settings)?;
                        (who, user) = (label, Some(reference));
                    }
                    // Keystone refuses any scope here, so leftover project settings are ignored.
                    Factor::ApplicationCredential { reference, .. } => {
                        let label = reference["id"].as_str().or(reference["name"].as_str());
                        who = format!("application credential {}", label.unwrap_or_default());
                        project = None;
                    }
                    Factor::Token(_) => {}
                }
                match factor {
                    Factor::Password if !secrets.has_password() => Err(secrets.missing("password")),
                    Factor::Totp if !secrets.has_passcode() => Err(secrets.missing("passcode")),
                    _ => Ok(()),
                }?;
                factors.push(factor);
            }
            match (&factors[..], &project) {
                ([Factor::Token(token)], None) => (who, AuthMethod::Token(token.clone())),
                _ => (who, AuthMethod::Factors(factors)),
            }
        };
        let (name, project) = project.unzip();
        let who = who + &name.map(|name| format!(" in {name}")).unwrap_or_default();
        Ok(Self { auth_url, source, who, method, user, project, secrets })
    }

    pub fn factors(&self) -> &[Factor] {
        match &self.method {
            AuthMethod::Factors(factors) => factors,
            AuthMethod::Token(_) | AuthMethod::Oidc(_) => &[],
        }
    }

    pub fn application_credential(&self, id: Option<String>) -> Option<ApplicationCredential> {
        let [Factor::ApplicationCredential { secret, .. }] = self.factors() else { return None };
        Some(ApplicationCredential { id: id?, secret: secret.clone() })
    }
}

/// kops has no `OS_AUTH_TYPE`: without one, the secret that is present decides.
fn auth_type(settings: &Settings) -> String {
    let by_secret = [
        ("password", "password"),
        ("application_credential_secret", "v3applicationcredential"),
        ("application_credential_id", "v3applicationcredential"),
        ("token", "token"),
    ];
    let implied = by_secret.into_iter().find(|(key, _)| settings.get(key).is_some());
    let implied = implied.map_or("password", |(_, auth_type)| auth_type);
    settings.get("auth_type").unwrap_or(implied).to_lowercase()
}

/// The `auth_type` of each factor, after the setting that gave it.
fn factor_types(settings: &Settings, auth_type: &str) -> Vec<(&'static str, String)> {
    let listed = settings.get("auth_methods").unwrap_or_default().to_lowercase();
    let listed = listed.split(',').map(str::trim).filter(|name| !name.is_empty());
    let listed = crate::text::distinct(listed.map(|name| ("auth_methods", name.to_owned())));
    let given = ["password", "passcode"].map(|key| settings.get(key).is_some());
    let names: &[&str] = match (auth_type, given) {
        ("v3multifactor", _) if !listed.is_empty() => return listed,
        ("password" | "v3password" | "v3multifactor", [true, true]) => &["password", "totp"],
        // If Keystone wants the other one too, its receipt says so.
        ("password" | "v3password" | "v3multifactor", [false, true]) => &["totp"],
        ("v3multifactor", _) => &["password"],
        _ => &[auth_type],
    };
    names.iter().map(|name| ("auth_type", (*name).to_owned())).collect()
}

fn factor(settings: &Settings, key: &str, auth_type: &str) -> Result<Factor> {
    match auth_type.strip_prefix("v3").unwrap_or(auth_type) {
        "password" => Ok(Factor::Password),
        "totp" => Ok(Factor::Totp),
        "token" => Ok(Factor::Token(settings.require("token")?.into())),
        "applicationcredential" => {
            let secret = settings.require("application_credential_secret")?.into();
            let id = settings.get("application_credential_id");
            let reference = match (id, settings.get("application_credential_name")) {
                (None, Some(name)) => json!({ "name": name, "user": user(settings)?.1 }),
                _ => json!({ "id": settings.require("application_credential_id")? }),
            };
            Ok(Factor::ApplicationCredential { reference, secret })
        }
        _ => {
            let known = if key == "auth_type" { AUTH_TYPES } else { "v3password, v3totp" };
            Err(Error::new(format!("`{key}` {auth_type} is not supported"))
                .hint(format!("set {} to one of: {known}", settings.source.place(key)))
                .hint("with other single sign-on:  openstack application credential create NAME"))
        }
    }
}

/// How to name something in a message, and how to name it to Keystone.
type Reference = (String, Value);

fn user(settings: &Settings) -> Result<Reference> {
    if let Some(id) = settings.get("user_id") {
        return Ok((format!("user {id}"), json!({ "id": id })));
    }
    let name = settings.require("username")?;
    let (label, domain) = domain(settings, "user_domain", "project_domain");
    Ok((format!("user {name} (domain {label})"), json!({ "name": name, "domain": domain })))
}

/// An id goes alone: beside it Keystone would prefer the name, which then needs a domain.
fn project(settings: &Settings) -> Option<Reference> {
    if let Some(id) = settings.get("project_id") {
        return Some((format!("project {id}"), json!({ "id": id })));
    }
    let name = settings.get("project_name")?;
    let (label, domain) = domain(settings, "project_domain", "user_domain");
    Some((format!("project {name} (domain {label})"), json!({ "name": name, "domain": domain })))
}

/// A user and a project are nearly always in one domain, so either one's serves for both.
fn domain(settings: &Settings, own: &str, other: &str) -> Reference {
    let given = |prefix: &str| {
        let by = |field| Some((field, settings.get(&format!("{prefix}_{field}"))?));
        by("id").or_else(|| by("name")).or_else(|| Some(("id", settings.get(prefix)?)))
    };
    let (field, value) = [own, "domain", "default_domain", other]
        .into_iter()
        .find_map(given)
        .unwrap_or(("id", "default"));
    (value.to_owned(), json!({ field: value }))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Credentials> {
        let settings = Settings::of(&[&[("auth_url", "https://id.test")], pairs].concat());
        Credentials::read(&settings, None)
    }

    fn auth(pairs: &[(&str, &str)]) -> Value {
        let credentials = read(pairs).unwrap();
        let request = credentials.token_request(credentials.factors()).now_or_never().unwrap();
        let body = request.unwrap().body.unwrap();
        serde_json::from_reader::<_, Value>(body.reader()).unwrap()["auth"].take()
    }

    const ANN: [(&str, &str); 2] = [("username", "ann"), ("password", "p\"w")];

    #[test]
    fn a_project_id_is_sent_without_the_name() {
        let auth = auth(&[&ANN[..], &[("project_id", "42"), ("project_name", "web")]].concat());
        assert_eq!(auth["scope"], json!({ "project": { "id": "42" } }));
        assert_eq!(auth["identity"]["password"]["user"]["password"], "p\"w");
    }

    #[test]
    fn missing_domains_are_filled_in() {
        let domains = |given: &[(&str, &str)]| {
            let auth = auth(&[&ANN[..], &[("project_name", "web")], given].concat());
            let user = &auth["identity"]["password"]["user"];
            json!([user["domain"], auth["scope"]["project"]["domain"]])
        };
        assert_eq!(domains(&[]), json!([{ "id": "default" }, { "id": "default" }]));
        assert_eq!(domains(&[("user_domain_name", "u")]), json!([{"name": "u"}, {"name": "u"}]));
        assert_eq!(
            domains(&[("domain_name", "d"), ("project_domain_id", "p")]),
            json!([{ "name": "d" }, { "id": "p" }])
        );
    }

    #[test]
    fn an_application_credential_has_no_scope() {
        let auth = auth(&[
            ("application_credential_id", "a1"),
            ("application_credential_secret", "s"),
            ("project_name", "leftover"),
        ]);
        let identity = json!({
            "methods": ["application_credential"],
            "application_credential": { "id": "a1", "secret": "s" },
        });
        assert_eq!(auth, json!({ "identity": identity }));
    }

    #[test]
    fn a_passcode_adds_a_second_method() {
        let auth = auth(&[&ANN[..], &[("passcode", "012345")]].concat());
        assert_eq!(auth["identity"]["methods"], json!(["password", "totp"]));
        assert_eq!(auth["identity"]["totp"]["user"]["passcode"], "012345");
    }

    #[test]
    fn the_auth_type_chooses_among_the_secrets() {
        let methods = |given: &[(&str, &str)]| {
            auth(&[&ANN[..], &[("passcode", "1")], given].concat())["identity"]["methods"].take()
        };
        assert_eq!(methods(&[("auth_type", "v3totp")]), json!(["totp"]));
        let several = ("auth_type", "v3multifactor");
        assert_eq!(methods(&[several]), json!(["password", "totp"]));
        let listed = ("auth_methods", "v3totp, v3password");
        assert_eq!(methods(&[several, listed]), json!(["totp", "password"]));
    }

    #[test]
    fn a_token_is_exchanged_only_to_change_its_project() {
        assert!(matches!(read(&[("token", "t")]).unwrap().method, AuthMethod::Token(_)));
        assert_eq!(auth(&[("token", "t"), ("project_id", "42")])["identity"]["token"]["id"], "t");
    }

    #[test]
    fn what_is_missing_or_unsupported_is_named() {
        let error = |pairs: &[(&str, &str)]| read(pairs).err().unwrap().to_string();
        assert!(error(&[("username", "ann")]).contains("OS_PASSWORD"));
        assert!(error(&[("application_credential_id", "a")]).contains("CREDENTIAL_SECRET"));
        assert!(error(&[("auth_type", "v3samlpassword")]).contains("set OS_AUTH_TYPE to one of"));
        assert!(error(&[("username", "ann"), ("auth_type", "v3totp")]).contains("OS_PASSCODE"));
        let odd = [("auth_type", "v3multifactor"), ("auth_methods", "v3kerberos")];
        assert!(error(&odd).contains("OS_AUTH_METHODS"));
    }
}
