//! A cluster's entries in the user's kubeconfig, and the certificates to log in with.

use std::env;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{ClusterHandle, Event, Listed, Operator, endpoint};
use crate::error::{Context, Error, Result};
use crate::kubernetes::kubeconfig::{AuthInfo, Entry, Kubeconfig};
use crate::pki::{Issued, KUBERNETES_CA, Keys, Request, Usage};
use crate::spec::internal_name;
use crate::store::ClusterStore;

pub struct Export<'a> {
    pub file: Option<&'a Path>,
    pub api_server: Option<&'a str>,
    pub internal: bool,
    pub proxy_url: Option<&'a str>,
    /// The first of these that is given is the login: an `exec` entry, the lifetime of a new admin
    /// certificate, or a user that the file has.
    pub plugin: Option<Value>,
    pub admin: Option<Duration>,
    pub user: Option<&'a str>,
}

/// Merges the cluster into the user's kubeconfig, and makes it the current context.
pub async fn export(operator: &Operator, name: &str, export: Export<'_>) -> Result<()> {
    let (store, listed) = operator.find(name).await?;
    let keys = keys_of(&store, &listed).await?;
    let server = match (export.api_server, listed) {
        (Some(server), _) => server.into(),
        (None, Listed::Ours(stored)) => {
            endpoint::api_url(&ClusterHandle::new(operator, store, stored), export.internal, 0)
                .await?
        }
        (None, Listed::Kops(spec)) => {
            let cloud = operator.cloud_for(&spec).await?;
            endpoint::kops_api_url(&cloud, &spec.view()?.cluster, export.internal).await?
        }
    };
    let login = match (export.plugin, export.admin, export.user) {
        (Some(exec), ..) => AuthInfo::Plugin(exec),
        (_, Some(lifetime), _) => {
            AuthInfo::Certificate(admin_certificate(&keys, operator.now(), lifetime)?)
        }
        (.., Some(user)) => AuthInfo::User(user),
        _ => AuthInfo::Unchanged,
    };
    let kubeconfig = Kubeconfig::load(export.file)?;
    let anonymous = matches!(login, AuthInfo::Unchanged) && !kubeconfig.has_credentials(name);
    kubeconfig.merge(&Entry {
        name,
        server: &server,
        tls_server_name: &internal_name(name),
        ca_pem: &keys.keyset(KUBERNETES_CA)?.certificates(),
        proxy_url: export.proxy_url,
        login,
    })?;
    operator.status(format_args!("kopstack has set your kubectl context to {name} ({server})"));
    if anonymous {
        operator.warn(format_args!(
            "the context has no credentials; to add some:  kopstack export kubeconfig {name} --admin"
        ));
    }
    Ok(())
}

/// The cluster is deleted whatever happens here, so a failure is only a warning.
pub(super) async fn remove(ClusterHandle { operator, store, .. }: &ClusterHandle<'_>) {
    let (name, Ok(Some(keys))) = (store.name(), store.read::<Keys>().await) else { return };
    let remove =
        || Kubeconfig::load(None)?.remove(name, &keys.keyset(KUBERNETES_CA)?.certificates());
    match remove().context(|| format!("{name} may still be in your kubeconfig")) {
        Ok(true) => (operator.report)(Event::KubeconfigRemoved(name)),
        Ok(false) => {}
        Err(error) => operator.warn(error),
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

/// Named after the local user, so that the audit log tells operators apart.
pub fn admin_certificate(keys: &Keys, now: Timestamp, lifetime: Duration) -> Result<Issued> {
    let user = ["USER", "LOGNAME"].into_iter().find_map(|variable| env::var(variable).ok());
    let cn = &user.map_or("kubecfg".into(), |user| format!("kubecfg-{user}"));
    let org = Some("system:masters");
    keys.issue(KUBERNETES_CA, &Request { cn, org, names: &[], usage: Usage::Client, now, lifetime })
}
