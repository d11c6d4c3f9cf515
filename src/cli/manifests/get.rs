//! `get clusters`, `get instancegroups` and `get all`

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};

use crate::cli::common::output::{Format, note, print};
use crate::cli::common::session::Session;
use crate::cli::common::table::{Table, group_row};
use crate::error::{Error, Result};
use crate::model::{AppliedState, Stage};
use crate::ops::Listed;
use crate::spec::{Document, Manifests, Resolved};

async fn find(session: &Session, name: &str) -> Result<Listed> {
    Ok(session.find(name).await?.1)
}

pub async fn load(session: &Session, cluster: Option<String>) -> Result<Listed> {
    find(session, &session.cluster_name(cluster.as_deref())?).await.inspect(say_whose)
}

fn say_whose(listed: &Listed) {
    if let Listed::Kops(manifests) = listed {
        note(format_args!("# {} is managed by kops; kopstack only reads it.", manifests.name()));
    }
}

pub async fn clusters(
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
        return cluster_table(&clusters, &stages(session, &names).await).map(print);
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
        [only] if one_named => format.print_manifest(only),
        documents => format.print_manifests(documents),
    }
}

pub fn groups(manifests: &Manifests, names: &[String], format: Format) -> Result<()> {
    let documents: Vec<&Document> = match names {
        [] => manifests.groups().iter().collect(),
        _ => names.iter().map(|name| manifests.group(name)).collect::<Result<_>>()?,
    };
    match (format, &documents[..]) {
        (_, []) => Err(Error::new(format!("cluster {} has no instance groups", manifests.name()))),
        (Format::Table, _) => manifests.view().map(|view| print(group_table(&view, names))),
        (_, [only]) => format.print_manifest(only),
        _ => format.print_manifests(&documents),
    }
}

pub fn all(listed: &Listed, format: Format) -> Result<()> {
    let manifests = listed.manifests();
    if format != Format::Table {
        return format.print_manifests(&manifests.documents().collect::<Vec<_>>());
    }
    let view = manifests.view()?;
    print(format_args!("Cluster\n{}", cluster_table(std::slice::from_ref(listed), &[])?));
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

/// How far each cluster's hibernation has come. A damaged document must not hide a cluster.
async fn stages(session: &Session, names: &[String]) -> Vec<Option<Stage>> {
    let stage = async |name: &String| {
        let store = session.store().ok()?.cluster(name).ok()?;
        store.read::<AppliedState>().await.ok()??.stage()
    };
    join_all(names.iter().map(stage)).await
}

/// It has kops's three columns, and more where some of the clusters are kops's, or hibernate.
fn cluster_table(clusters: &[Listed], stages: &[Option<Stage>]) -> Result<Table<5>> {
    let row = |(at, listed): (usize, &Listed)| {
        let cluster = listed.manifests().view()?.cluster;
        let zones: BTreeSet<_> = cluster.subnets.iter().map(|subnet| &*subnet.zone).collect();
        let cloud = listed.manifests().cluster().value()["spec"]["cloudProvider"].as_str();
        let tool = if matches!(listed, Listed::Kops(_)) { "kops" } else { "kopstack" };
        let zones = Vec::from_iter(zones).join(",");
        let stage = stages.get(at).copied().flatten().map_or("-".into(), |it| it.to_string());
        Ok([&cluster.name, cloud.unwrap_or("openstack"), &zones, tool, &stage].map(String::from))
    };
    let rows = clusters.iter().enumerate().map(row).collect::<Result<Vec<_>>>()?;
    let has_kops = clusters.iter().any(|listed| matches!(listed, Listed::Kops(_)));
    let table = Table::new(["NAME", "CLOUD", "ZONES", "MANAGED-BY", "STATE"], rows);
    Ok(table.optional("MANAGED-BY", has_kops).optional("STATE", stages.iter().any(Option::is_some)))
}

/// The groups in `names`, or all if it is empty.
fn group_table(view: &Resolved, names: &[String]) -> Table<6> {
    let wanted = view.groups.iter().filter(|group| names.is_empty() || names.contains(&group.name));
    let rows = wanted.map(|group| group_row(group, view.zones(group).join(",")));
    Table::new(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "ZONES"], rows)
}
