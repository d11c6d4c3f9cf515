//! Turns settings into the token request that Keystone accepts for them.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Service;
use super::catalog::versioned_root;
use super::settings::Settings;
use crate::error::{Context, Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ApplicationCredential {
    pub id: String,
    #[serde(serialize_with = "crate::crypto::exposed")]
    pub secret: SecretString,
}

pub struct Credentials {
    pub auth_url: Url,
    pub source: String,
    /// Who we claim to be, for messages.
    pub who: String,
    pub method: AuthMethod,
}

pub enum AuthMethod {
    /// The JSON body of a token request.
    Request(SecretString),
    ApplicationCredential {
        request: SecretString,
        secret: SecretString,
    },
    /// A token that already has its project, and is used as it is.
    Token(SecretString),
}

impl Credentials {
    pub fn read(settings: &Settings) -> Result<Self> {
        if let (None, Some(profile)) = (settings.get("auth_url"), settings.get("profile")) {
            return Err(Error::new(format!("profile `{profile}` is in no clouds-public.yaml"))
                .hint("kopstack has no built-in vendor profiles: set `auth_url` under `auth`"));
        }
        let auth_url = versioned_root(Service::Identity, settings.require("auth_url")?, "")
            .context(|| "`auth_url` is not valid")?;
        let (who, method) = match auth_type(settings).as_str() {
            "password" | "v3password" | "v3totp" | "v3multifactor" => password(settings)?,
            "v3applicationcredential" | "applicationcredential" => application(settings)?,
            "token" | "v3token" => token(settings)?,
            other => {
                return Err(Error::new(format!("`auth_type` {other} is not supported"))
                    .hint("use password, v3applicationcredential or v3token")
                    .hint("with single sign-on:  openstack application credential create NAME"));
            }
        };
        Ok(Self { auth_url, source: settings.source.clone(), who, method })
    }

    pub fn application_credential(&self, id: Option<String>) -> Option<ApplicationCredential> {
        let AuthMethod::ApplicationCredential { secret, .. } = &self.method else { return None };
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

fn password(settings: &Settings) -> Result<(String, AuthMethod)> {
    let (who, user) = user(settings)?;
    let passcode = settings.get("passcode");
    let password = match passcode {
        Some(_) => settings.get("password"),
        None => Some(settings.require("password")?),
    };
    let factors = [("password", "password", password), ("totp", "passcode", passcode)];
    let methods = factors.into_iter().filter_map(|(method, field, secret)| {
        let mut user = user.clone();
        user[field] = secret?.into();
        Some((method, json!({ "user": user })))
    });
    Ok(scoped(who, methods.collect(), project(settings)))
}

/// Keystone refuses any scope here, so leftover project settings are ignored.
fn application(settings: &Settings) -> Result<(String, AuthMethod)> {
    let secret = settings.require("application_credential_secret")?;
    let id = settings.get("application_credential_id");
    let (label, credential) = match (id, settings.get("application_credential_name")) {
        (None, Some(name)) => {
            (name, json!({ "name": name, "secret": secret, "user": user(settings)?.1 }))
        }
        _ => {
            let id = settings.require("application_credential_id")?;
            (id, json!({ "id": id, "secret": secret }))
        }
    };
    let request = request(vec![("application_credential", credential)], None);
    let method = AuthMethod::ApplicationCredential { request, secret: secret.into() };
    Ok((format!("application credential {label}"), method))
}

fn token(settings: &Settings) -> Result<(String, AuthMethod)> {
    let (who, token) = ("the holder of a token".to_owned(), settings.require("token")?);
    Ok(match project(settings) {
        None => (who, AuthMethod::Token(token.into())),
        project => scoped(who, vec![("token", json!({ "id": token }))], project),
    })
}

/// How to name something in a message, and how to name it to Keystone.
type Reference = (String, Value);

fn scoped(
    who: String,
    methods: Vec<(&str, Value)>,
    project: Option<Reference>,
) -> (String, AuthMethod) {
    let (name, project) = project.unzip();
    let place = name.map(|name| format!(" in {name}")).unwrap_or_default();
    (who + &place, AuthMethod::Request(request(methods, project)))
}

fn request(methods: Vec<(&str, Value)>, project: Option<Value>) -> SecretString {
    let names: Vec<&str> = methods.iter().map(|(name, _)| *name).collect();
    let mut auth = json!({ "identity": { "methods": names } });
    for (name, method) in methods {
        auth["identity"][name] = method;
    }
    if let Some(project) = project {
        auth["scope"] = json!({ "project": project });
    }
    json!({ "auth": auth }).to_string().into()
}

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
    use secrecy::ExposeSecret;

    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Credentials> {
        Credentials::read(&Settings::of(&[&[("auth_url", "https://id.test")], pairs].concat()))
    }

    fn auth(pairs: &[(&str, &str)]) -> Value {
        let (AuthMethod::Request(request) | AuthMethod::ApplicationCredential { request, .. }) =
            read(pairs).unwrap().method
        else {
            panic!("no token request")
        };
        serde_json::from_str::<Value>(request.expose_secret()).unwrap()["auth"].take()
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
    fn a_token_is_exchanged_only_to_change_its_project() {
        assert!(matches!(read(&[("token", "t")]).unwrap().method, AuthMethod::Token(_)));
        assert_eq!(auth(&[("token", "t"), ("project_id", "42")])["identity"]["token"]["id"], "t");
    }

    #[test]
    fn what_is_missing_or_unsupported_is_named() {
        let error = |pairs: &[(&str, &str)]| read(pairs).err().unwrap().to_string();
        assert!(error(&[("username", "ann")]).contains("OS_PASSWORD"));
        assert!(error(&[("application_credential_id", "a")]).contains("CREDENTIAL_SECRET"));
        assert!(error(&[("auth_type", "v3oidcpassword")]).contains("v3oidcpassword"));
    }
}
