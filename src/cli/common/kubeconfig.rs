//! The flags of the verbs that add a cluster to the kubeconfig.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use nodeup_bundle::VIEWERS_GROUP;
use serde_json::{Value, json};

use super::flags;
use super::session::Session;
use crate::error::{Error, Result};
use crate::kubernetes::kubeconfig::{AuthInfo, EXEC_API_VERSION};
use crate::ops::kubeconfig::{self, Export, Login, Oidc};

const LIFETIME: &str = "18h";
const OTHER_LOGINS: [&str; 3] = ["admin", "user", "auth_plugin"];
const PROGRAM: &str = "kopstack";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Kubeconfig options")]
#[command(group = clap::ArgGroup::new("limited").args(["as_user", "viewer"]).multiple(true))]
pub struct Options {
    /// Add a cluster-admin certificate that lasts this long [default: 18h]
    #[arg(long, value_name = "TTL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = LIFETIME, value_parser = flags::duration)]
    admin: Option<Duration>,
    /// Log in as this user of the kubeconfig
    #[arg(long, value_name = "NAME", conflicts_with = "admin")]
    user: Option<String>,
    /// Log in through kopstack, which makes a certificate for an hour whenever kubectl needs one
    #[arg(long, conflicts_with_all = ["admin", "user"])]
    auth_plugin: bool,
    /// Add a certificate for this user, who has only the rights that RBAC gives
    #[arg(long = "as", value_name = "USER", value_parser = name, conflicts_with_all = OTHER_LOGINS)]
    as_user: Option<String>,
    /// Make that user a member of this group; may be repeated
    #[arg(long = "group", value_name = "GROUP", value_parser = name, requires = "as_user")]
    #[arg(conflicts_with_all = OTHER_LOGINS, conflicts_with = "oidc")]
    groups: Vec<String>,
    /// Add a certificate that may read workloads and nodes, but no Secret
    #[arg(long, conflicts_with_all = OTHER_LOGINS)]
    viewer: bool,
    /// How long the certificate of --as or --viewer lasts [default: 18h]
    #[arg(long, value_name = "DURATION", value_parser = lifetime, requires = "limited")]
    #[arg(conflicts_with_all = OTHER_LOGINS, conflicts_with = "oidc")]
    lifetime: Option<Duration>,
    /// Log in at the cluster's OIDC issuer through kubelogin; name the issuer if there are several
    #[arg(long, value_name = "URL", num_args = 0..=1, require_equals = true)]
    #[arg(conflicts_with_all = OTHER_LOGINS, conflicts_with = "limited")]
    oidc: Option<Option<String>>,
    /// Ask the issuer for this scope too, such as groups; may be repeated
    #[arg(long = "oidc-scope", value_name = "SCOPE", value_parser = name, requires = "oidc")]
    #[arg(conflicts_with_all = OTHER_LOGINS, conflicts_with = "limited")]
    oidc_scopes: Vec<String>,
    /// Use the API's address on the cluster's own network
    #[arg(long)]
    pub internal: bool,
    /// Use this URL for the API
    #[arg(long, value_name = "URL", value_parser = flags::api_server, conflicts_with = "internal")]
    pub api_server: Option<String>,
    /// Reach the API through this http, https or socks5 proxy; "" removes the proxy
    #[arg(long, value_name = "URL", value_parser = flags::proxy_url)]
    proxy_url: Option<String>,
    /// File to merge into [default: KUBECONFIG, ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl Options {
    /// As a bare `--admin`.
    pub fn admin() -> Self {
        Self { admin: flags::duration(LIFETIME).ok(), ..Self::default() }
    }

    pub async fn export(&self, session: &Session, cluster: &str) -> Result<()> {
        let export = Export {
            file: self.kubeconfig.as_deref(),
            api_server: self.api_server.as_deref(),
            internal: self.internal,
            proxy_url: self.proxy_url.as_deref(),
            login: self.login(session, cluster)?,
        };
        kubeconfig::export(session, cluster, export).await
    }

    fn login(&self, session: &Session, cluster: &str) -> Result<Login<'_>> {
        if self.viewer || self.as_user.is_some() {
            let lifetime = self.lifetime.map_or_else(|| lifetime(LIFETIME), Ok);
            let mut groups = Vec::from_iter(self.groups.iter().map(String::as_str));
            groups.extend(self.viewer.then_some(VIEWERS_GROUP));
            let (name, lifetime) = (self.as_user.as_deref(), lifetime.map_err(Error::new)?);
            return Ok(Login::Limited { name, groups, lifetime });
        }
        Ok(match (&self.oidc, self.admin, &self.user) {
            _ if self.auth_plugin => Login::Given(AuthInfo::Plugin(exec_config(session, cluster)?)),
            (Some(issuer), ..) => {
                Login::Oidc(Oidc { issuer: issuer.as_deref(), scopes: &self.oidc_scopes })
            }
            (_, Some(lifetime), _) if !lifetime.is_zero() => Login::Admin(lifetime),
            (.., Some(user)) => Login::Given(AuthInfo::User(user)),
            _ => Login::Given(AuthInfo::Unchanged),
        })
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.trim().is_empty() && !text.contains(char::is_control);
    if is_valid { Ok(text.into()) } else { Err("expected a name on one line") }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Some(flags::duration(text)?).filter(|it| !it.is_zero()).ok_or("it must be longer than 0".into())
}

/// The `exec` field of a kubeconfig's user.
fn exec_config(session: &Session, cluster: &str) -> Result<Value> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    // The bare name outlasts an upgrade that moves the file.
    let is_on_path = env::split_paths(&search_path).any(|folder| folder.join(PROGRAM).is_file());
    let command = if is_on_path { PROGRAM.into() } else { env::current_exe()? };
    let verb = ["helpers".into(), "kubectl-auth".into(), format!("--cluster={cluster}")];
    Ok(json!({
        "apiVersion": EXEC_API_VERSION,
        "command": command.to_string_lossy(),
        "args": ([&verb[..], &session.store_flags()?].concat()),
        "interactiveMode": "Never",
        "provideClusterInfo": true,
    }))
}
