//! `get clusters`, `get instancegroups` and `get all`

use std::collections::BTreeSet;

use futures::future::try_join_all;

use crate::cli::common::{Format, Session, Table, group_row, note, print, warn};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{AppliedState, Stage};
use crate::ops::Listed;
use crate::spec::{Document, Manifests, Resolved};

pub async fn load(session: &Session, cluster: Option<String>) -> Result<Listed> {
    let (_, listed) = session.find(&session.cluster_name(cluster.as_deref())?).await?;
    say_whose(&listed);
    Ok(listed)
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
    let entry =
        async |name: &String| Entry::read(session, name, one_named, format == Format::Table).await;
    let entries = try_join_all(names.iter().map(entry)).await?;
    if format == Format::Table {
        return cluster_table(&entries).map(print);
    }
    let clusters =
        Vec::from_iter(entries.into_iter().filter_map(|it| it.listed.map_err(warn).ok()));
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
    print(format_args!("Cluster\n{}", cluster_table(&[Entry::of(listed.clone())])?));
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

/// One of the clusters in the store.
struct Entry {
    name: String,
    /// The error of one that has moved, or that the operator cannot open.
    listed: Result<Listed>,
    is_encrypted: bool,
    stage: Option<Stage>,
}

impl Entry {
    fn of(listed: Listed) -> Self {
        let name = listed.manifests().name().into();
        Self { name, listed: Ok(listed), is_encrypted: false, stage: None }
    }

    /// Unless it alone was asked for, one that cannot be opened hides no other.
    async fn read(session: &Session, name: &str, is_alone: bool, with_stage: bool) -> Result<Self> {
        let (store, listed) = match session.find(name).await {
            Ok(found) => found,
            Err(error) if !is_alone && why_closed(&error).is_some() => {
                let (name, is_encrypted) = (name.into(), error.kind() == ErrorKind::Sealed);
                return Ok(Self { name, listed: Err(error), is_encrypted, stage: None });
            }
            Err(error) => return Err(error),
        };
        // A damaged document must not hide a cluster.
        let applied =
            if with_stage { store.read::<AppliedState>().await.ok().flatten() } else { None };
        let (is_encrypted, stage) =
            (store.sealing().key.is_some(), applied.and_then(|it| it.stage()));
        Ok(Self { is_encrypted, stage, ..Self::of(listed) })
    }

    fn state(&self) -> Option<String> {
        let Err(error) = &self.listed else { return self.stage.map(|it| it.to_string()) };
        why_closed(error).map(String::from)
    }

    fn is_of_kops(&self) -> bool {
        matches!(self.listed, Ok(Listed::Kops(_)))
    }
}

/// The state of a cluster that cannot be opened. `None` for any other error.
fn why_closed(error: &Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::Moved => Some("moved"),
        ErrorKind::Forged => Some("damaged or forged"),
        ErrorKind::Sealed => Some("no key"),
        _ => None,
    }
}

/// It has kops's three columns, and more where they tell some of the clusters apart.
fn cluster_table(entries: &[Entry]) -> Result<Table> {
    let row = |entry: &Entry| {
        let (mut cloud, mut zones) = (None, String::from("-"));
        if let Ok(listed) = &entry.listed {
            let subnets = listed.manifests().view()?.cluster.subnets;
            zones =
                Vec::from_iter(BTreeSet::from_iter(subnets.iter().map(|it| &*it.zone))).join(",");
            cloud = listed.manifests().cluster().value()["spec"]["cloudProvider"].as_str();
        }
        let tool = if entry.is_of_kops() { "kops" } else { "kopstack" };
        let (state, encrypted) =
            (entry.state().unwrap_or("-".into()), if entry.is_encrypted { "*" } else { "-" });
        Ok([&entry.name, cloud.unwrap_or("openstack"), &zones, tool, &state, encrypted]
            .map(String::from))
    };
    let rows = entries.iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(Table::new(["NAME", "CLOUD", "ZONES", "MANAGED-BY", "STATE", "ENCRYPTED"], rows.into_iter())
        .optional("MANAGED-BY", entries.iter().any(Entry::is_of_kops))
        .optional("STATE", entries.iter().any(|it| it.state().is_some()))
        .optional("ENCRYPTED", entries.iter().any(|it| it.is_encrypted)))
}

/// The groups in `names`, or all if it is empty.
fn group_table(view: &Resolved, names: &[String]) -> Table {
    let wanted = view.groups.iter().filter(|group| names.is_empty() || names.contains(&group.name));
    let rows = wanted.map(|group| group_row(group, view.zones(group).join(",")));
    Table::new(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "ZONES"], rows)
}
