//! The way from the operator's machine to the Kubernetes API.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::kubernetes::{Access, Client, Relay};
use crate::ops::kubeconfig::{admin_certificate, applied_keys};
use crate::ops::ssh::SshLogin;
use crate::ops::{ClusterHandle, endpoint};
use crate::pki::KUBERNETES_CA;
use crate::resources::Instance;
use crate::spec::{Role, internal_name};

/// The certificate lives only in this process.
const LOGIN_LIFETIME: Duration = Duration::from_hours(18);

#[derive(Default)]
pub struct ApiRoute {
    pub api_server: Option<String>,
    /// Use the API's address on the cluster's own network.
    pub internal: bool,
    /// Go through kubectl and its context for the cluster, in place of the stored CA.
    pub uses_kubectl: bool,
    pub kubeconfig: Option<PathBuf>,
    pub via_bastion: bool,
    pub ssh: SshLogin,
}

impl ApiRoute {
    /// An error marked transient may pass while the cluster comes up.
    pub async fn connect(
        &self,
        cluster: &ClusterHandle<'_>,
        instances: &[Instance],
    ) -> Result<Client> {
        self.dial(cluster, instances, 0).await
    }

    /// Where the API has several addresses, each `attempt` takes the next.
    pub(super) async fn dial(
        &self,
        cluster: &ClusterHandle<'_>,
        instances: &[Instance],
        attempt: usize,
    ) -> Result<Client> {
        let (ClusterHandle { store, stored, .. }, via_bastion) = (cluster, self.via_bastion);
        let api_server = self.api_server.as_deref();
        let tls_server_name = &*internal_name(store.name());
        if self.uses_kubectl {
            let server = api_server.map(|url| (url, tls_server_name));
            let kubectl = Relay::kubectl(store.name(), self.kubeconfig.as_deref(), server);
            return Client::through(kubectl.await?);
        }
        let keys = applied_keys(store).await?;
        let bastion = || {
            self.ssh.bastion(&stored.manifests.view()?.groups, instances).ok_or_else(|| {
                Error::new("the cluster has no bastion").hint(
                    "to add one:  kopstack create ig bastions --role bastion, then update cluster --yes",
                )
            })
        };
        let bastion = via_bastion.then(bastion).transpose()?;
        let server = match api_server {
            Some(server) => server.into(),
            None => endpoint::api_url(cluster, self.internal || via_bastion, attempt).await?,
        };
        let access = Access {
            server: &server,
            tls_server_name,
            ca_pem: &keys.keyset(KUBERNETES_CA)?.certificates(),
            login: admin_certificate(&keys, cluster.operator.now(), LOGIN_LIFETIME)?,
        };
        Client::connect(&access, bastion.as_ref()).await
    }

    /// What to try when the API does not answer.
    pub fn advice(&self, instances: &[Instance]) -> &'static str {
        let has_bastion = instances.iter().any(|instance| instance.role == Role::Bastion);
        if self.via_bastion {
            "new servers take minutes to answer; sshAccess must admit this machine, \
             and --ssh-user and --private-key choose the login"
        } else if has_bastion && !self.uses_kubectl {
            "if the API cannot be reached from this machine, add --via-bastion"
        } else {
            "a new cluster's API takes minutes to answer; kubernetesApiAccess must admit this machine"
        }
    }
}
