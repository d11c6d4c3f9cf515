//! The flags of the verbs that add a cluster to the kubeconfig.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::flags;
use super::session::Session;
use crate::error::Result;
use crate::ops::kubeconfig::{self, Export};

pub const EXEC_API_VERSION: &str = "client.authentication.k8s.io/v1";
const ADMIN_LIFETIME: &str = "18h";
const PROGRAM: &str = "kopstack";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Kubeconfig options")]
pub struct Options {
    /// Add a cluster-admin certificate that lasts this long [default: 18h]
    #[arg(long, value_name = "TTL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = ADMIN_LIFETIME, value_parser = flags::duration)]
    admin: Option<Duration>,
    /// Log in as this user of the kubeconfig
    #[arg(long, value_name = "NAME", conflicts_with = "admin")]
    user: Option<String>,
    /// Log in through kopstack, which makes a certificate for an hour whenever kubectl needs one
    #[arg(long, conflicts_with_all = ["admin", "user"])]
    auth_plugin: bool,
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
        Self { admin: flags::duration(ADMIN_LIFETIME).ok(), ..Self::default() }
    }

    pub async fn export(&self, session: &Session, cluster: &str) -> Result<()> {
        let export = Export {
            file: self.kubeconfig.as_deref(),
            api_server: self.api_server.as_deref(),
            internal: self.internal,
            proxy_url: self.proxy_url.as_deref(),
            plugin: self.auth_plugin.then(|| exec_config(session, cluster)).transpose()?,
            admin: self.admin.filter(|lifetime| !lifetime.is_zero()),
            user: self.user.as_deref(),
        };
        kubeconfig::export(session, cluster, export).await
    }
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
