//! `export kubeconfig`, and the part that `update cluster` and `delete cluster` play in the file.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::output::{note, say, warn};
use super::session::Listed;
use super::{Session, auth_plugin, flags};
use crate::cluster;
use crate::error::{Context, Error, Result};
use crate::kubernetes::kubeconfig::{AuthInfo, Entry, Kubeconfig};
use crate::model;
use crate::pki::{Issued, KUBERNETES_CA, Keys, Request, Usage};
use crate::store::ClusterStore;

const ADMIN_LIFETIME: &str = "18h";

#[derive(clap::Args)]
pub struct Args {
    #[arg(conflicts_with = "all")]
    cluster: Option<String>,
    /// Export every cluster in the store
    #[arg(long, conflicts_with = "api_server")]
    all: bool,
    #[command(flatten)]
    options: Options,
}

/// The flags that `update cluster` takes too.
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
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let names = match args.all {
        true => session.all_cluster_names().await?,
        false => vec![session.cluster_name(args.cluster.as_deref())?],
    };
    let mut errors = Vec::new();
    for name in names {
        let one = async {
            let (store, listed) = session.find(&name).await?;
            export(session, &store, &listed, &args.options).await
        };
        errors.extend(one.await.err());
    }
    Error::all(errors)
}

/// Merges the cluster into the user's kubeconfig, and makes it the current context.
pub async fn export(
    session: &Session,
    store: &ClusterStore,
    listed: &Listed,
    options: &Options,
) -> Result<()> {
    let name = store.name();
    let keys = keys_of(store, listed).await?;
    let server = match &options.api_server {
        Some(server) => server.clone(),
        None => server_url(session, listed, options.internal).await?,
    };
    let login = match (options.admin.filter(|ttl| !ttl.is_zero()), &options.user) {
        _ if options.auth_plugin => AuthInfo::Plugin(auth_plugin::exec_config(session, name)?),
        (Some(ttl), _) => AuthInfo::Certificate(admin_certificate(&keys, ttl)?),
        (None, Some(user)) => AuthInfo::User(user),
        (None, None) => AuthInfo::Unchanged,
    };
    let kubeconfig = Kubeconfig::load(options.kubeconfig.as_deref())?;
    let anonymous = matches!(login, AuthInfo::Unchanged) && !kubeconfig.has_credentials(name);
    kubeconfig.merge(&Entry {
        name,
        server: &server,
        tls_server_name: &model::internal_name(name),
        ca_pem: &keys.keyset(KUBERNETES_CA)?.certificates(),
        proxy_url: options.proxy_url.as_deref(),
        login,
    })?;
    note(format_args!("kopstack has set your kubectl context to {name} ({server})"));
    if anonymous {
        warn(format_args!(
            "the context has no credentials; to add some:  kopstack export kubeconfig {name} --admin"
        ));
    }
    Ok(())
}

/// Removes a deleted cluster from the user's kubeconfig. The cluster is gone whatever happens here,
/// so a failure is only a warning.
pub fn forget(name: &str, keys: &Keys) {
    let remove =
        || Kubeconfig::load(None)?.remove(name, &keys.keyset(KUBERNETES_CA)?.certificates());
    match remove().context(|| format!("{name} may still be in your kubeconfig")) {
        Ok(true) => say(format_args!("Deleted kubectl config for {name}")),
        Ok(false) => {}
        Err(error) => warn(error),
    }
}

pub async fn applied_keys(store: &ClusterStore) -> Result<Keys> {
    let name = store.name();
    store.read().await?.ok_or_else(|| {
        Error::new(format!("cluster {name} has not been built yet"))
            .hint(format!("to build it:  kopstack update cluster {name} --yes"))
    })
}

pub async fn keys_of(store: &ClusterStore, listed: &Listed) -> Result<Keys> {
    match listed {
        Listed::Ours(_) => applied_keys(store).await,
        Listed::Kops(_) => store.kops().keys().await,
    }
}

async fn server_url(session: &Session, listed: &Listed, internal: bool) -> Result<String> {
    let cloud = session.cloud_for_spec(listed.manifests()).await?;
    match listed {
        Listed::Ours(stored) => cluster::api_url(&cloud, stored, internal, 0).await,
        Listed::Kops(spec) => cluster::kops_api_url(&cloud, &spec.view()?.cluster, internal).await,
    }
}

/// Named after the local user, so that the audit log tells operators apart.
pub fn admin_certificate(keys: &Keys, lifetime: Duration) -> Result<Issued> {
    let user = ["USER", "LOGNAME"].into_iter().find_map(|variable| env::var(variable).ok());
    let cn = &user.map_or("kubecfg".into(), |user| format!("kubecfg-{user}"));
    let org = Some("system:masters");
    keys.issue(KUBERNETES_CA, &Request { cn, org, names: &[], usage: Usage::Client, lifetime })
}
