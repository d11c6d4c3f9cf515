//! Makes one application credential, as narrow as the cloud lets it be, and tries it.

use futures::future::try_join_all;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{ADDONS, STORE};
use crate::engine::Context;
use crate::error::Error;
use crate::openstack::keystone::{self, AccessRule, Credential, Limits, TrialLogin};
use crate::openstack::{ApiError, ApplicationCredential, Cloud, Service};
use crate::store::{ClusterStore, Object};

const ATTEMPTS: u32 = 3;

/// Each service is named by every type that a catalog may list it under.
const SERVICES_OF_ADDONS: [&str; 8] = [
    "compute",
    "network",
    "load-balancer",
    "block-storage",
    "volumev3",
    "volume",
    "image",
    "key-manager",
];

/// What one credential is for.
pub struct Purpose {
    pub name: &'static str,
    rules: Vec<AccessRule>,
    /// Requests that must get through. A service that is not set up for access rules turns away
    /// every credential that has any.
    trials: Vec<(Service, String)>,
}

impl Purpose {
    /// `None` unless the store is in Swift.
    pub fn store(rules: Vec<AccessRule>, store: &ClusterStore) -> Option<Self> {
        let path = format!("/{}{}", store.swift_folder()?, Object::Lock.path());
        Some(Self { name: STORE, rules, trials: vec![(Service::ObjectStore, path)] })
    }

    pub fn addons() -> Self {
        let rules = SERVICES_OF_ADDONS.into_iter().flat_map(|service| {
            ["GET", "POST", "PUT", "DELETE"].map(|method| AccessRule {
                service,
                method,
                path: "/**".into(),
            })
        });
        let trials = [
            (Service::Compute, "/flavors"),
            (Service::Network, "/networks"),
            (Service::LoadBalancer, "/lbaas/loadbalancers"),
            (Service::BlockStorage, "/volumes"),
        ];
        let trials = trials.map(|(service, path)| (service, path.into())).into();
        Self { name: ADDONS, rules: rules.collect(), trials }
    }

    /// The first refusal of this login by a service that the purpose needs.
    pub async fn refusal(
        &self,
        login: &TrialLogin,
        cloud: &Cloud,
    ) -> Result<Option<ApiError>, ApiError> {
        let trials = self.trials.iter().filter(|(service, _)| cloud.has(*service));
        let refusals = trials.map(|(service, path)| login.refusal(cloud, *service, path));
        Ok(try_join_all(refusals).await?.into_iter().flatten().next())
    }
}

/// The user's roles without those that administer, if that leaves out any and keeps a member's.
fn plain_roles(Credential { roles, .. }: &Credential) -> Option<Limits> {
    let administers = |name: &str| name.to_lowercase().contains("admin") || name == "manager";
    let plain = Vec::from_iter(roles.iter().filter(|role| !administers(&role.name)));
    let is_member =
        plain.iter().any(|role| role.name.trim_matches('_').eq_ignore_ascii_case("member"));
    (is_member && plain.len() < roles.len()).then(|| Limits {
        roles: plain.into_iter().map(|role| role.id.clone()).collect(),
        ..Limits::default()
    })
}

/// Fills in the id, and says whether it has its rules. A credential that does not work is deleted again.
pub async fn make(
    credential: &mut ApplicationCredential,
    name: &str,
    purpose: &Purpose,
    context: &Context<'_>,
) -> Result<bool, ApiError> {
    let (cloud, user) = (context.cloud, context.cloud.user_name());
    if let Some(leftover) = find(name, context).await? {
        keystone::delete_credential(cloud, &leftover.id).await?;
    }
    let mut limits = Limits { rules: purpose.rules.clone(), ..Limits::default() };
    let made = loop {
        let made = post(credential, name, &limits, context).await?;
        credential.id.clone_from(&made.id);
        let Some(login) = TrialLogin::start(cloud, credential).await? else {
            keystone::delete_credential(cloud, &made.id).await?;
            return Err(cannot_log_in(user).into());
        };
        let Some(refusal) = purpose.refusal(&login, cloud).await? else { break made };
        keystone::delete_credential(cloud, &made.id).await?;
        limits = match (limits.rules.is_empty(), limits.roles.is_empty()) {
            (false, _) => plain_roles(&made).unwrap_or_default(),
            (true, false) => Limits::default(),
            (true, true) => {
                let problem = "a service that lets you in turns your application credentials away";
                return Err(Error::from(refusal).context(problem).into());
            }
        };
    };
    if !made.has_rules() {
        let can = if limits.roles.is_empty() { "can" } else { "can as a member" };
        tracing::warn!(
            "this cloud does not enforce access rules, so the cluster's {} credential \
             can do all that user {user} {can}",
            purpose.name
        );
    }
    Ok(made.has_rules())
}

fn cannot_log_in(user: &str) -> Error {
    Error::new(format!(
        "Keystone lets user {user} create application credentials, but not log in with them"
    ))
    .hint(
        "if the user needs a second factor, ask the cloud's operator to add the rule \
             [\"application_credential\"] to the user's multi_factor_auth_rules",
    )
    .hint("a federated user needs a role in the project that does not come from a group")
}

async fn find(name: &str, context: &Context<'_>) -> Result<Option<Credential>, ApiError> {
    let name = context.owner.marked_name(name);
    Ok(keystone::list_credentials(context.cloud).await?.into_iter().find(|it| it.name == name))
}

/// We chose the secret, so a credential can be used even if the reply to its creation was lost.
async fn post(
    credential: &ApplicationCredential,
    name: &str,
    limits: &Limits,
    context: &Context<'_>,
) -> Result<Credential, ApiError> {
    let (cloud, marked) = (context.cloud, context.owner.marked_name(name));
    let description = context.owner.mark(name);
    let fields = json!({"name": marked, "description": description, "secret": credential.secret.expose_secret()});
    let mut attempt = 1;
    loop {
        match keystone::create_credential(cloud, fields.clone(), limits).await {
            Err(error) if attempt < ATTEMPTS && !matches!(error.status(), Some(400..500)) => {
                attempt += 1
            }
            made => return made,
        }
        if let Some(made) = find(name, context).await? {
            return Ok(made);
        }
    }
}
