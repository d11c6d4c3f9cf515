//! A cluster's entries in the user's kubeconfig, and the certificates to log in with.

use std::env;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use nodeup_bundle::VIEWERS_GROUP;

pub use super::oidc::Oidc;
use super::{ClusterHandle, Event, Listed, Operator, endpoint};
use crate::engine::ResourceKind;
use crate::error::{Context, Error, Result};
use crate::guards::servers::control_planes;
use crate::kubernetes::kubeconfig::{AuthInfo, Entry, Kubeconfig};
use crate::pki::{Issued, KUBERNETES_CA, Keys, Request, Usage};
use crate::resources::Server;
use crate::spec::internal_name;
use crate::store::ClusterStore;

const MASTERS: &str = "system:masters";

pub struct Export<'a> {
    pub file: Option<&'a Path>,
    pub api_server: Option<&'a str>,
    pub internal: bool,
    pub proxy_url: Option<&'a str>,
    pub login: Login<'a>,
}

pub enum Login<'a> {
    /// One that needs nothing of the cluster's.
    Given(AuthInfo<'a>),
    Oidc(Oidc<'a>),
    /// A new certificate that lasts this long.
    Admin(Duration),
    /// The same, with no rights but those that RBAC gives. Without a name, it is the local user's.
    Limited {
        name: Option<&'a str>,
        groups: Vec<&'a str>,
        lifetime: Duration,
    },
}

/// Merges the cluster into the user's kubeconfig, and makes it the current context.
pub async fn export(operator: &Operator, name: &str, export: Export<'_>) -> Result<()> {
    let (store, listed) = operator.find(name).await?;
    let (keys, now) = (keys_of(&store, &listed).await?, operator.now());
    let is_viewer =
        matches!(&export.login, Login::Limited { groups, .. } if groups.contains(&VIEWERS_GROUP));
    let login = match export.login {
        Login::Given(given) => given,
        Login::Oidc(oidc) => AuthInfo::Plugin(oidc.exec_config(&listed.manifests().view()?)?),
        Login::Admin(lifetime) => AuthInfo::Certificate(admin_certificate(&keys, now, lifetime)?),
        Login::Limited { name, groups, lifetime } => {
            if groups.contains(&MASTERS) {
                operator.warn(format_args!("RBAC cannot limit a member of {MASTERS}"));
            }
            let user = name.map_or_else(|| local_user("viewer"), Into::into);
            AuthInfo::Certificate(certificate(&keys, (&user, &groups), now, lifetime)?)
        }
    };
    let server = match (export.api_server, listed) {
        (_, Listed::Kops(_)) if is_viewer => {
            return Err(Error::new(format!("kops built {name}, so it has no rights for viewers"))
                .hint("use --as NAME --group GROUP, and bind that group to the ClusterRole view"));
        }
        (Some(server), _) => server.into(),
        (None, Listed::Ours(stored)) => {
            let cluster = ClusterHandle::new(operator, store, stored);
            if is_viewer && has_only_first_nodeups(&cluster).await? {
                operator.warn(format_args!(
                    "viewers have no rights until a control plane has been replaced:  kopstack \
                     rolling-update cluster {name} --instance-group-roles control-plane --force --yes"
                ));
            }
            endpoint::api_url(&cluster, export.internal, 0).await?
        }
        (None, Listed::Kops(spec)) => {
            let cloud = operator.cloud_for(&spec).await?;
            endpoint::kops_api_url(&cloud, &spec.view()?.cluster, export.internal).await?
        }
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

pub fn admin_certificate(keys: &Keys, now: Timestamp, lifetime: Duration) -> Result<Issued> {
    certificate(keys, (&local_user("kubecfg"), &[MASTERS]), now, lifetime)
}

/// The audit log then tells operators apart.
fn local_user(prefix: &str) -> String {
    let user = ["USER", "LOGNAME"].into_iter().find_map(|variable| env::var(variable).ok());
    user.map_or(prefix.into(), |user| format!("{prefix}-{user}"))
}

fn certificate(
    keys: &Keys,
    (cn, groups): (&str, &[&str]),
    now: Timestamp,
    lifetime: Duration,
) -> Result<Issued> {
    let request = Request { cn, groups, names: &[], usage: Usage::Client, now, lifetime };
    keys.issue(KUBERNETES_CA, &request)
}

/// The first release's nodeup grants viewers nothing.
async fn has_only_first_nodeups(cluster: &ClusterHandle<'_>) -> Result<bool> {
    let observed = cluster.survey().await?.all(&[ResourceKind::of::<Server>()]).await?;
    let planes = Vec::from_iter(control_planes(&observed));
    Ok(!planes.is_empty() && planes.iter().all(|(_, it)| it.has_first_nodeup()))
}
