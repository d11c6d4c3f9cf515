//! `get clusters`, `get instancegroups`, `get all` and `get sshpublickeys`

use std::collections::BTreeSet;

use clap::Subcommand;
use futures::future::try_join_all;
use serde_json::json;

use super::output::{Format, note, print};
use super::session::Listed;
use super::table::Table;
use super::{
    Session, backups, get_assets, get_instances, get_keypairs, revisions, secret, sshpublickey,
};
use crate::error::{Error, Result};
use crate::spec::{Document, Group, Manifests, Resolved};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    noun: Option<Noun>,
    /// Short for `get all CLUSTER`
    cluster: Option<String>,
    /// How to print
    #[arg(short, long, global = true, default_value = "table", value_name = "FORMAT")]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Yaml,
    Json,
    /// The content of secrets
    Plaintext,
}

#[derive(Subcommand)]
enum Noun {
    /// Show clusters
    #[command(visible_alias = "cluster")]
    Clusters {
        names: Vec<String>,
        /// With -o yaml or json, fill in every default
        #[arg(long)]
        full: bool,
    },
    /// Show a cluster's instance groups
    #[command(visible_aliases = ["instancegroup", "ig"])]
    Instancegroups { names: Vec<String> },
    /// Show a cluster's servers
    #[command(visible_alias = "instance")]
    Instances(get_instances::Args),
    /// Show etcd's backups, also those of a deleted cluster
    #[command(visible_alias = "backup")]
    Backups { cluster: Option<String> },
    /// Show who changed a cluster's manifests, when and how
    #[command(visible_alias = "revision")]
    Revisions(revisions::GetArgs),
    /// List the files and images that a cluster's servers fetch, for mirrors
    Assets(get_assets::Args),
    /// Show all of a cluster's documents
    All { cluster: Option<String> },
    /// Show a cluster's CAs and keys
    #[command(visible_alias = "keypair")]
    Keypairs(get_keypairs::Args),
    /// Show a cluster's secrets
    #[command(visible_alias = "secret")]
    Secrets(secret::GetArgs),
    /// Show a cluster's SSH public key
    #[command(visible_aliases = ["sshpublickey", "ssh"])]
    Sshpublickeys { cluster: Option<String> },
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let format = match args.output {
        Output::Table => Format::Table,
        Output::Yaml => Format::Yaml,
        Output::Json => Format::Json,
        Output::Plaintext => {
            let Some(Noun::Secrets(args)) = args.noun else {
                return Err(Error::new("-o plaintext is only for secrets"));
            };
            return secret::get(session, args, None).await;
        }
    };
    let load = async |cluster: Option<String>| {
        let listed = find(session, &session.cluster_name(cluster.as_deref())?).await?;
        say_whose(&listed);
        Ok::<_, Error>(listed)
    };
    match args.noun.unwrap_or(Noun::All { cluster: args.cluster }) {
        Noun::Clusters { names, full } => clusters(session, names, full, format).await,
        Noun::Instancegroups { names } => groups(load(None).await?.manifests(), &names, format),
        Noun::Instances(args) => get_instances::run(session, args, format).await,
        Noun::Backups { cluster } => backups::get(session, cluster.as_deref(), format).await,
        Noun::Keypairs(args) => get_keypairs::run(session, args, format).await,
        Noun::Secrets(args) => secret::get(session, args, Some(format)).await,
        Noun::Revisions(args) => revisions::get(session, args, format).await,
        Noun::Assets(args) => get_assets::run(session, args, format).await,
        Noun::All { cluster } => all(&load(cluster).await?, format),
        Noun::Sshpublickeys { cluster } => ssh_key(load(cluster).await?.manifests(), format),
    }
}

async fn find(session: &Session, name: &str) -> Result<Listed> {
    Ok(session.find(name).await?.1)
}

fn say_whose(listed: &Listed) {
    if let Listed::Kops(manifests) = listed {
        note(format_args!("# {} is managed by kops; kopstack only reads it.", manifests.name()));
    }
}

async fn clusters(
    session: &Session,
    mut names: Vec<String>,
    full: bool,
    format: Format,
) -> Result<()> {
    if names.is_empty() {
        names.extend(session.named_cluster(None)?);
    }
    let one_named = names.len() == 1;
    if names.is_empty() {
        names = session.all_cluster_names().await?;
    }
    let clusters = try_join_all(names.iter().map(|name| find(session, name))).await?;
    if format == Format::Table {
        return cluster_table(&clusters).map(print);
    }
    clusters.iter().for_each(say_whose);
    if full {
        note("# With defaults filled in. Do not store this: it would pin today's defaults.");
    }
    let document = |cluster: &Manifests| match full {
        true => cluster.full_cluster(),
        false => Ok(cluster.cluster().clone()),
    };
    match &clusters.iter().map(Listed::manifests).map(document).collect::<Result<Vec<_>>>()?[..] {
        [only] if one_named => format.print(only, String::new),
        documents => format.print_all(documents, String::new),
    }
}

fn groups(manifests: &Manifests, names: &[String], format: Format) -> Result<()> {
    let documents: Vec<&Document> = match names {
        [] => manifests.groups().iter().collect(),
        _ => names.iter().map(|name| manifests.group(name)).collect::<Result<_>>()?,
    };
    match (format, &documents[..]) {
        (_, []) => Err(Error::new(format!("cluster {} has no instance groups", manifests.name()))),
        (Format::Table, _) => manifests.view().map(|view| print(group_table(&view, names))),
        (_, [only]) => format.print(only, String::new),
        _ => format.print_all(&documents, String::new),
    }
}

fn all(listed: &Listed, format: Format) -> Result<()> {
    let manifests = listed.manifests();
    if format != Format::Table {
        return format.print_all(&manifests.documents().collect::<Vec<_>>(), String::new);
    }
    let view = manifests.view()?;
    print(format_args!("Cluster\n{}", cluster_table(std::slice::from_ref(listed))?));
    print(format_args!("\nInstance Groups\n{}", group_table(&view, &[])));
    if !manifests.objects().is_empty() {
        let row = |object: &Document| {
            let field = |key: &str| object.value()[key].as_str().unwrap_or_default().to_owned();
            [object.name().to_owned(), field("kind"), field("apiVersion")]
        };
        let table = Table::new(["NAME", "KIND", "VERSION"], manifests.objects().iter().map(row));
        print(format_args!("\nAddon Objects\n{table}"));
    }
    Ok(())
}

fn ssh_key(manifests: &Manifests, format: Format) -> Result<()> {
    let key = manifests.ssh_key().ok_or_else(|| sshpublickey::no_key(manifests.name()))?;
    let keys = json!([{ "id": key.fingerprint, "publicKey": key.public_key }]);
    format.print(&keys, || Table::new(["ID"], [[key.fingerprint.clone()]]))
}

/// It has kops's three columns, and a fourth where kops's clusters are among them.
fn cluster_table(clusters: &[Listed]) -> Result<String> {
    let row = |listed: &Listed| {
        let cluster = listed.manifests().view()?.cluster;
        let zones: BTreeSet<_> = cluster.subnets.iter().map(|subnet| &*subnet.zone).collect();
        let cloud = listed.manifests().cluster().value()["spec"]["cloudProvider"].as_str();
        let tool = if matches!(listed, Listed::Kops(_)) { "kops" } else { "kopstack" };
        let zones = Vec::from_iter(zones).join(",");
        Ok([&cluster.name, cloud.unwrap_or("openstack"), &zones, tool].map(String::from))
    };
    let rows = clusters.iter().map(row).collect::<Result<Vec<_>>>()?;
    if clusters.iter().any(|listed| matches!(listed, Listed::Kops(_))) {
        return Ok(Table::new(["NAME", "CLOUD", "ZONES", "MANAGED-BY"], rows).to_string());
    }
    Ok(Table::new(["NAME", "CLOUD", "ZONES"], rows.into_iter().map(|[row @ .., _]| row))
        .to_string())
}

/// The groups in `names`, or all if it is empty.
fn group_table(view: &Resolved, names: &[String]) -> Table<6> {
    let wanted = view.groups.iter().filter(|group| names.is_empty() || names.contains(&group.name));
    let rows = wanted.map(|group| group_row(group, view.zones(group).join(",")));
    Table::new(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "ZONES"], rows)
}

pub fn group_row(group: &Group, places: String) -> [String; 6] {
    let Group { name, role, machine_type, min_size, max_size, .. } = group;
    let flavor = machine_type.clone().unwrap_or_default();
    [name.clone(), role.to_string(), flavor, min_size.to_string(), max_size.to_string(), places]
}
