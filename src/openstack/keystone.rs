//! Keystone's application credentials. They belong to a user, and only that user manages them.

use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::{Value, json};

use super::Service::{self, Identity};
use super::listed::Listed;
use super::shapes::shapes;
use super::{ApiError, ApplicationCredential, Cloud, OrMissing, escape};

shapes! {
    pub struct Credential {
        pub id: String,
        pub name: String,
        /// A user's listing has those of all projects.
        pub project_id: Option<String>,
        access_rules: Vec<Value> = empty,
        pub roles: Vec<Role> = empty,
    }

    pub struct Role {
        pub id: String,
        pub name: String = empty,
    }
}

impl Credential {
    /// A Keystone that predates access rules ignores them silently.
    pub fn has_rules(&self) -> bool {
        !self.access_rules.is_empty()
    }
}

#[derive(Clone, Serialize)]
pub struct AccessRule {
    pub service: &'static str,
    pub method: &'static str,
    pub path: String,
}

fn path(cloud: &Cloud) -> String {
    format!("/users/{}/application_credentials", escape(cloud.user_id()))
}

pub async fn list_credentials(cloud: &Cloud) -> Result<Vec<Credential>, ApiError> {
    cloud.get(Identity, path(cloud)).field("application_credentials").await
}

/// A user who may not have any has none.
impl Listed for Credential {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        Ok(list_credentials(cloud).await.or_none_on(&[403, 404])?.unwrap_or_default())
    }
}

/// `None` also for another user's.
pub async fn show_credential(cloud: &Cloud, id: &str) -> Result<Option<Credential>, ApiError> {
    let request = cloud.get(Identity, format!("{}/{}", path(cloud), escape(id)));
    Ok(request.item("application_credential").await.or_none_on(&[403])?.flatten())
}

/// What a credential may do. Without rules it may call every service, and without the ids of roles
/// it has all those of its user.
#[derive(Default)]
pub struct Limits {
    pub rules: Vec<AccessRule>,
    pub roles: Vec<String>,
}

pub async fn create_credential(
    cloud: &Cloud,
    mut fields: Value,
    Limits { rules, roles }: &Limits,
) -> Result<Credential, ApiError> {
    if !rules.is_empty() {
        fields["access_rules"] = json!(rules);
    }
    if !roles.is_empty() {
        fields["roles"] = roles.iter().map(|id| json!({ "id": id })).collect();
    }
    let request = cloud.post(Identity, path(cloud));
    request.json(&json!({"application_credential": fields})).field("application_credential").await
}

pub async fn delete_credential(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Identity, format!("{}/{}", path(cloud), escape(id)));
    request.send().await.or_missing().map(drop)
}

/// Rules outlive the credentials that had them. Removes those whose path holds one of the `texts`,
/// unless they are in use, or this Keystone knows none.
pub async fn delete_rules(cloud: &Cloud, texts: &[&str]) -> Result<(), ApiError> {
    let path = format!("/users/{}/access_rules", escape(cloud.user_id()));
    let rules = cloud.get(Identity, &path).field("access_rules").await.or_none_on(&[403, 404])?;
    let rules: Vec<Value> = rules.unwrap_or_default();
    let is_ours = |path: &str| texts.iter().any(|text| path.contains(text));
    let ours = rules.iter().filter(|rule| rule["path"].as_str().is_some_and(is_ours));
    let deletes = ours.filter_map(|rule| rule["id"].as_str()).map(async |id| {
        let request = cloud.delete(Identity, format!("{path}/{}", escape(id)));
        request.send().await.or_none_on(&[403, 404])
    });
    futures::future::try_join_all(deletes).await.map(drop)
}

/// A login with another credential than our own, to find out whether that one works.
pub struct TrialLogin {
    token: String,
    pub project_id: String,
    pub user_name: String,
}

impl TrialLogin {
    /// `None` if Keystone refuses the credential.
    pub async fn start(
        cloud: &Cloud,
        credential: &ApplicationCredential,
    ) -> Result<Option<Self>, ApiError> {
        let proof = json!({"id": credential.id, "secret": credential.secret.expose_secret()});
        let identity =
            json!({"methods": ["application_credential"], "application_credential": proof});
        let request = cloud.post(Identity, "/auth/tokens").query("nocatalog", true);
        let request = request.json(&json!({"auth": {"identity": identity}})).idempotent();
        let reply = request.send_without_token().await.or_none_on(&[401, 404])?;
        let Some(reply) = reply else { return Ok(None) };
        let body: Value = reply.parse()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Ok(Some(Self {
            token: reply.header("x-subject-token").unwrap_or_default().to_owned(),
            project_id: text(&body["token"]["project"]["id"]),
            user_name: text(&body["token"]["user"]["name"]),
        }))
    }

    /// How the service turns this login away, if it lets our own in. One that is down, or
    /// forbidden to both, tells nothing of the credential.
    pub async fn refusal(
        &self,
        cloud: &Cloud,
        service: Service,
        path: &str,
    ) -> Result<Option<ApiError>, ApiError> {
        let request = cloud.get(service, path).query("limit", 1);
        let trial = request.clone().header("x-auth-token", &self.token).send_without_token().await;
        let Err(error) = trial.or_none_on(&[400, 404]) else { return Ok(None) };
        match (request.send().await.or_none_on(&[400, 404]), error.status()) {
            (Err(_), _) => Ok(None),
            (Ok(_), Some(401 | 403 | 500..)) => Ok(Some(error)),
            (Ok(_), _) => Err(error),
        }
    }
}
