//! `doctor`

use std::process::ExitCode;

use ipnet::IpNet;

use crate::cli::common::{ApiAccess, Format, Session};
use crate::doctor::{self, KubernetesView, Status, View};
use crate::error::Result;
use crate::guards::hibernation::require_servers;
use crate::interrupt::shielded;
use crate::kubernetes::objects::{NODES, SYSTEM_PODS};
use crate::pki::Keys;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Ask about this client [default: all that the spec admits]
    #[arg(long, value_name = "CIDR", value_parser = client)]
    from: Option<IpNet>,
    /// Do not contact Kubernetes
    #[arg(long)]
    cloudonly: bool,
    /// How to print
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    api: ApiAccess,
}

fn client(text: &str) -> Result<IpNet, &'static str> {
    match doctor::range(text) {
        Some(range @ IpNet::V4(_)) => Ok(range),
        Some(IpNet::V6(_)) => Err("a cluster is reached over IPv4 only"),
        None => Err("expected an address or a range, such as 192.0.2.7 or 192.0.2.0/24"),
    }
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let cloud = cluster.cloud().await?;
    let applied = cluster.applied().await?;
    require_servers(cluster.name(), &applied)?;
    let spec = applied.pins.fit(cluster.stored.manifests.view()?);
    let survey = cluster.whole_survey().await?;
    let (view, keys) = tokio::try_join!(View::read(&survey, spec), cluster.store.read::<Keys>())?;

    let look = async {
        let client = args.api.route().connect(cluster, &cluster.instances().await?).await?;
        let (nodes, pods, certificate) =
            tokio::try_join!(client.list(NODES), client.list(SYSTEM_PODS), client.certificate())?;
        Ok(KubernetesView { nodes, pods, certificate })
    };
    let kubernetes = match args.cloudonly {
        true => None,
        false => Some(shielded(look).await?),
    };

    let now = cloud.now();
    let report = doctor::examine(&view, args.from, keys.as_ref(), kubernetes.as_ref(), now);
    args.output.print(&report, || &report)?;
    Ok(if report.status == Status::Fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
