//! `doctor`

use std::process::ExitCode;

use ipnet::IpNet;
use jiff::Timestamp;

use super::Session;
use super::api_access::ApiAccess;
use super::interrupt::shielded;
use super::output::Format;
use crate::cluster;
use crate::doctor::{self, Seen, Status, View};
use crate::error::Result;
use crate::kubernetes::objects::{NODES, SYSTEM_PODS};
use crate::pki::Keys;
use crate::rollout::Site;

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
    let (store, stored) = session.load(args.cluster.as_deref()).await?;
    let cloud = session.cloud_for(&stored).await?;
    let view =
        View::read(&cloud, cluster::as_built(&store, &stored).await?, cluster::owner(&stored));
    let (view, keys) = tokio::try_join!(view, store.read::<Keys>())?;

    let look = async {
        let instances = cluster::instances(&cloud, &stored).await?;
        let site = Site { cloud: &cloud, store: &store, stored: &stored };
        let client = args.api.connect(site, &instances).await?;
        let (nodes, pods, certificate) =
            tokio::try_join!(client.list(NODES), client.list(SYSTEM_PODS), client.certificate())?;
        Ok(Seen { nodes, pods, certificate })
    };
    let kubernetes = match args.cloudonly {
        true => None,
        false => Some(shielded(look).await?),
    };

    let now = Timestamp::now();
    let report = doctor::examine(&view, args.from, keys.as_ref(), kubernetes.as_ref(), now);
    args.output.print(&report, || &report)?;
    Ok(if report.status == Status::Fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
