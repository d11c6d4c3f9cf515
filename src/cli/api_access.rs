//! The flags of every verb that talks to Kubernetes, and the client that they describe.

use std::path::PathBuf;
use std::time::Duration;

use futures::future::LocalBoxFuture;

use super::export_kubeconfig::{self, admin_certificate, applied_keys};
use super::flags;
use crate::cluster::{self, Instance};
use crate::error::{Error, Result};
use crate::kubernetes::{Access, Bastion, Client, Relay};
use crate::model;
use crate::pki::KUBERNETES_CA;
use crate::rollout::{Dialer, Site};
use crate::spec::Role;
use crate::store::Stored;

/// The certificate lives only in this process.
const LOGIN_LIFETIME: Duration = Duration::from_hours(18);
/// The users that stock images make for the SSH key, by a word in the image's name.
const IMAGE_USERS: [(&str, &str); 3] =
    [("ubuntu", "ubuntu"), ("debian", "debian"), ("flatcar", "core")];

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching the Kubernetes API")]
pub struct ApiAccess {
    /// Use this URL for the API
    #[arg(long, value_name = "URL", value_parser = flags::api_server)]
    api_server: Option<String>,
    /// Use the kubeconfig's context for the cluster, through kubectl, in place of the stored CA
    #[arg(long, conflicts_with = "via_bastion")]
    use_kubeconfig: bool,
    /// Like --use-kubeconfig, with this file
    #[arg(long, value_name = "FILE", conflicts_with = "via_bastion")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    tunnel: Tunnel,
    /// Use the API's address on the cluster's own network.
    #[arg(skip)]
    internal: bool,
}

#[derive(Clone, clap::Args)]
pub struct Tunnel {
    /// Reach the API through the cluster's bastion, with ssh
    #[arg(long)]
    via_bastion: bool,
    /// User on the bastion [default: the usual one for its image]
    #[arg(long, value_name = "NAME", requires = "via_bastion")]
    ssh_user: Option<String>,
    /// SSH key for the bastion [default: as ssh is configured]
    #[arg(long, value_name = "FILE", requires = "via_bastion")]
    private_key: Option<PathBuf>,
}

impl ApiAccess {
    /// For a verb that has these flags to export a kubeconfig, too.
    pub fn beside(
        export: &export_kubeconfig::Options,
        use_kubeconfig: bool,
        tunnel: &Tunnel,
    ) -> Self {
        Self {
            api_server: export.api_server.clone(),
            use_kubeconfig,
            kubeconfig: export.kubeconfig.clone().filter(|_| use_kubeconfig),
            tunnel: tunnel.clone(),
            internal: export.internal,
        }
    }

    /// An error marked transient may pass while the cluster comes up.
    pub async fn connect(&self, site: Site<'_>, instances: &[Instance]) -> Result<Client> {
        self.dial(site, instances, 0).await
    }

    fn uses_kubectl(&self) -> bool {
        self.use_kubeconfig || self.kubeconfig.is_some()
    }

    async fn open(&self, site: Site<'_>, instances: &[Instance], attempt: usize) -> Result<Client> {
        let (Site { cloud, store, stored }, via_bastion) = (site, self.tunnel.via_bastion);
        let api_server = self.api_server.as_deref();
        let tls_server_name = &*model::internal_name(store.name());
        if self.uses_kubectl() {
            let server = api_server.map(|url| (url, tls_server_name));
            let kubectl = Relay::kubectl(store.name(), self.kubeconfig.as_deref(), server);
            return Client::through(kubectl.await?);
        }
        let keys = applied_keys(store).await?;
        let bastion = via_bastion.then(|| self.tunnel.bastion(stored, instances)).transpose()?;
        let server = match api_server {
            Some(server) => server.into(),
            None => cluster::api_url(cloud, stored, self.internal || via_bastion, attempt).await?,
        };
        let access = Access {
            server: &server,
            tls_server_name,
            ca_pem: &keys.keyset(KUBERNETES_CA)?.certificates(),
            login: admin_certificate(&keys, LOGIN_LIFETIME)?,
        };
        Client::connect(&access, bastion.as_ref()).await
    }
}

impl Dialer for ApiAccess {
    fn dial<'a>(
        &'a self,
        site: Site<'a>,
        instances: &'a [Instance],
        attempt: usize,
    ) -> LocalBoxFuture<'a, Result<Client>> {
        Box::pin(self.open(site, instances, attempt))
    }

    fn advice(&self, instances: &[Instance]) -> &'static str {
        let has_bastion = instances.iter().any(|instance| instance.role == Role::Bastion);
        if self.tunnel.via_bastion {
            "new servers take minutes to answer; sshAccess must admit this machine, \
             and --ssh-user and --private-key choose the login"
        } else if has_bastion && !self.uses_kubectl() {
            "if the API cannot be reached from this machine, add --via-bastion"
        } else {
            "a new cluster's API takes minutes to answer; kubernetesApiAccess must admit this machine"
        }
    }
}

impl Tunnel {
    fn bastion<'a>(&'a self, stored: &Stored, instances: &'a [Instance]) -> Result<Bastion<'a>> {
        let bastions = instances.iter().filter(|instance| instance.role == Role::Bastion);
        let usable = bastions.filter_map(|it| Some((it, it.external_ip.or(it.internal_ip)?)));
        let (instance, address) = usable.min_by_key(|(it, _)| it.state != "ACTIVE").ok_or_else(|| {
            Error::new("the cluster has no bastion")
                .hint("to add one:  kopstack create ig bastions --role bastion, then update cluster --yes")
        })?;
        let groups = stored.manifests.view()?.groups;
        let group = groups.iter().find(|group| group.name == instance.group);
        let image = group.map(|group| group.image.to_lowercase()).unwrap_or_default();
        let usual = IMAGE_USERS.into_iter().find(|(word, _)| image.contains(word));
        Ok(Bastion {
            server_id: &instance.id,
            address,
            user: self.ssh_user.as_deref().or(usual.map(|(_, user)| user)),
            private_key: self.private_key.as_deref(),
        })
    }
}
