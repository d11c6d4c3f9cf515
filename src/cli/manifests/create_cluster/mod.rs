//! `create cluster`

mod flags;
mod gateway;
mod purpose;
mod questions;

use std::env;

use self::flags::{Kubernetes, Network, Servers};
use crate::channel::Channel;
use crate::cli::common::{
    DryRun, Overrides, Recipients, Review, Session, files, is_interactive, kops_only, kubeconfig,
    note, say, update, warn,
};
use crate::decide::Filter;
use crate::error::{Context, Error, Result};
use crate::openstack::neutron::{self, Subnet};
use crate::ops::manifests;
use crate::spec::generate::{self, ClusterOptions};
use crate::spec::{Document, Input, Mode};

const USUAL_KEYS: [&str; 2] = [".ssh/id_ed25519.pub", ".ssh/id_rsa.pub"];

#[derive(clap::Args)]
#[command(args = kops_only::idle_flags())]
pub struct Args {
    cluster: Option<String>,
    /// Build the cluster, instead of previewing it
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    recipients: Recipients,
    /// The only cloud there is
    #[arg(long, value_parser = ["openstack"], ignore_case = true, hide = true)]
    cloud: Option<String>,
    /// The only target there is
    #[arg(long, value_parser = ["direct"], hide = true)]
    target: Option<String>,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    kubernetes: Kubernetes,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (dry_run, recipients) = (args.dry_run.format(), args.recipients.read()?);
    let mut key = match args.servers.ssh_public_key.clone() {
        None if dry_run.is_none() => usual_key(),
        given => given,
    };
    let name = match is_interactive() {
        true => session.named_cluster(args.cluster.as_deref())?.unwrap_or_default(),
        false => session.explicit_cluster_name(args.cluster.as_deref())?,
    };
    let mut options = flags::options(name, args.servers, args.network, args.kubernetes);
    if is_interactive() && questions::are_needed(&options) {
        let asks_key = key.is_none() && dry_run.is_none();
        key = questions::ask(session, &mut options, asks_key).await?.or(key);
    }
    let name = options.name.clone();
    let key = key.map(|path| files::read_ssh_key(&name, &path)).transpose()?;
    options.config_base = session.config_base(&name).ok();
    if options.kubernetes_version.is_empty() {
        let channel = Channel::load(options.channel.as_deref().unwrap_or_default()).await?;
        options.kubernetes_version = channel.default_kubernetes()?.to_string();
    }
    if let (None, Some(id)) = (&options.network_id, options.subnets.first()) {
        let subnet = neutron::show::<Subnet>(&session.cloud().await?, id).await;
        options.network_id =
            Some(subnet.context(|| format!("could not find subnet {id}"))?.network_id);
    }
    let wants_no_gateway = options.external_network.take_if(|name| name.is_empty()).is_some();
    let mut documents = write_out(&options, &args.overrides)?;
    if dry_run.is_none() && !wants_no_gateway && documents.first().is_some_and(gateway::is_open) {
        options.external_network = gateway::choose(session).await;
        documents = write_out(&options, &args.overrides)?;
    }
    documents.extend(key);
    let input = Input::from(documents);

    if let Some(format) = dry_run {
        let change = input.apply(&name, None, Mode::Create)?;
        change.warnings.iter().for_each(warn);
        return format.print_manifests(&change.manifests.documents().collect::<Vec<_>>());
    }
    // Otherwise its groups would be checked against the new spec, and bury this under their errors.
    if session.store()?.cluster(&name)?.load().await?.is_some() {
        return Err(Error::new(format!("cluster {name} already exists"))
            .hint(format!("to change it:  kopstack edit cluster {name}"))
            .hint(format!(
                "to see what starting over would delete:  kopstack delete cluster {name}"
            )));
    }
    let changes =
        manifests::store(session, &input, Mode::Create, "create cluster", &recipients).await?;
    changes.iter().for_each(files::show_created);
    say("");
    build(session, &name, args.yes).await.map_err(|error| {
        error
            .hint(format!(
                "the spec is stored; once that is mended:  kopstack update cluster {name}"
            ))
            .hint(format!("to start over with other flags:  kopstack delete cluster {name} --yes"))
    })
}

fn write_out(options: &ClusterOptions, overrides: &Overrides) -> Result<Vec<Document>> {
    let mut documents = generate::cluster(options)?;
    documents.iter_mut().take(1).try_for_each(|cluster| overrides.apply(cluster))?;
    Ok(documents)
}

async fn build(session: &Session, name: &str, yes: bool) -> Result<()> {
    let (filter, review) = (Filter::default(), Review::default());
    let cluster = review.subject(session, Some(name)).await?;
    let admin = kubeconfig::Options::admin();
    match yes {
        true => update::apply(session, &cluster, &filter, &review, None, Some(&admin)).await?,
        false => update::preview(&cluster, &filter, &review).await?,
    };
    Ok(())
}

fn usual_key() -> Option<String> {
    let home = env::home_dir()?;
    let path = USUAL_KEYS.map(|key| home.join(key)).into_iter().find(|path| path.is_file())?;
    note(format_args!("Using SSH public key {}", path.display()));
    path.to_str().map(String::from)
}
