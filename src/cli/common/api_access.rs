//! The flags of every verb that talks to Kubernetes.

use std::path::PathBuf;

use super::flags;
use crate::ops::api::ApiRoute;
use crate::ops::ssh::SshLogin;

/// The group of the flags that make a verb run ssh.
pub const USES_SSH: &str = "uses_ssh";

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
}

#[derive(Clone, clap::Args)]
pub struct Tunnel {
    /// Reach the API through the cluster's bastion, with ssh
    #[arg(long, group = USES_SSH)]
    via_bastion: bool,
    /// User for ssh [default: the usual one for the server's image]
    #[arg(long, value_name = "NAME", requires = USES_SSH)]
    ssh_user: Option<String>,
    /// Key for ssh [default: as ssh is configured]
    #[arg(long, value_name = "FILE", requires = USES_SSH)]
    private_key: Option<PathBuf>,
}

impl ApiAccess {
    pub fn route(&self) -> ApiRoute {
        ApiRoute {
            api_server: self.api_server.clone(),
            uses_kubectl: self.use_kubeconfig || self.kubeconfig.is_some(),
            kubeconfig: self.kubeconfig.clone(),
            ..self.tunnel.route()
        }
    }
}

impl Tunnel {
    pub fn route(&self) -> ApiRoute {
        let Self { via_bastion, ssh_user, private_key } = self.clone();
        ApiRoute {
            via_bastion,
            ssh: SshLogin { user: ssh_user, private_key },
            ..ApiRoute::default()
        }
    }
}
