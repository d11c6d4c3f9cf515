//! Documents on their way into the store.

use super::document::CLUSTER_LABEL;
use super::findings::Findings;
use super::resolve::{Requirement, resolve};
use super::{Document, Kind, Manifests, names};
use crate::error::{Error, Result};
use crate::text;
use crate::yaml::limits::MAX_MISTAKES;

/// These limits apply to the input of one command.
const MAX_DOCUMENTS: usize = 2000;
const MAX_CLUSTERS: usize = 100;

/// The documents of one command, from any number of files and for any number of clusters.
#[derive(Default)]
pub struct Input {
    documents: Vec<Document>,
    errors: Vec<Error>,
    /// The cluster that the command names. Objects that come alone belong to it.
    pub named: Option<String>,
    /// Whether it is all that its clusters are to have of groups and objects.
    pub prunes: bool,
}

/// What to do about a document that is, or is not, stored already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Create,
    Replace,
    CreateOrReplace,
}

/// A cluster's manifests with the input merged in, valid to store.
#[derive(Debug)]
pub struct Change {
    pub manifests: Manifests,
    /// Warnings about the input's documents, not about those already stored.
    pub warnings: Vec<String>,
    /// As `kind/name`.
    pub created: Vec<String>,
    pub replaced: Vec<String>,
    pub unchanged: Vec<String>,
    pub pruned: Vec<String>,
}

impl From<Vec<Document>> for Input {
    fn from(documents: Vec<Document>) -> Self {
        Self { documents, ..Self::default() }
    }
}

impl Change {
    /// The input's documents, as `kind/name`.
    pub fn given(&self) -> impl Iterator<Item = &String> {
        self.created.iter().chain(&self.replaced).chain(&self.unchanged)
    }

    /// A warning that names the stored instance groups which the input lacks, if there are any.
    pub fn unmentioned_groups(&self) -> Option<String> {
        let mut names = Vec::from_iter(self.manifests.groups().iter().map(Document::name));
        let given = Vec::from_iter(self.given());
        names.retain(|name| !given.contains(&&format!("instancegroup/{name}")));
        (!names.is_empty()).then(|| {
            format!(
                "the input lacks these stored instance groups, which stay: {}; to remove them, add \
                 --prune, or:  kopstack delete instancegroup NAME",
                names.join(", ")
            )
        })
    }
}

impl Input {
    /// Adds a file. Its errors are held back, to be reported together with all others.
    pub fn read(&mut self, name: &str, bytes: &[u8]) {
        match text::decode(bytes) {
            Ok(text) => {
                let (documents, errors) = Document::read(name, &text);
                self.documents.extend(documents);
                self.errors.extend(errors);
            }
            Err(error) => self.errors.push(error.context(format!("could not read {name}"))),
        }
    }

    /// Returns a warning for each.
    pub fn drop_unknown_fields(&mut self) -> Vec<String> {
        self.documents.iter_mut().flat_map(Document::drop_unknown_fields).collect()
    }

    /// The clusters that the documents belong to. Each name is valid.
    pub fn cluster_names(&self) -> Result<Vec<String>> {
        let too_many = |most: usize, what: &str| {
            Error::new(format!("the input holds more than {most} {what}"))
                .hint("split it over several commands")
        };
        if self.documents.len() > MAX_DOCUMENTS {
            return Err(too_many(MAX_DOCUMENTS, "documents"));
        }
        let names = self.named_clusters();
        if names.len() > MAX_CLUSTERS {
            return Err(too_many(MAX_CLUSTERS, "clusters"));
        }
        let mut errors = self.errors.clone();
        if self.documents.is_empty() && errors.is_empty() {
            errors.push(Error::new("the input holds no manifest"));
        }
        let placed = |document| owner(document, &names).is_some_and(|n| names::cluster(n).is_ok());
        if errors.is_empty() && self.documents.iter().all(placed) {
            return Ok(names.into_iter().map(String::from).collect());
        }
        // The command is about to fail, so add every error that can be found without the store.
        let clusters = Vec::from_iter(self.documents.iter().filter(|d| d.kind() == Kind::Cluster));
        let whole = |name: &str| clusters.iter().any(|d| d.cluster_name() == Some(name));
        for name in names.iter().filter(|name| whole(name)) {
            errors.extend(self.merge(name, None, Mode::Create).err());
        }
        for document in &self.documents {
            let cluster = owner(document, &names);
            if errors.len() < MAX_MISTAKES && !cluster.is_some_and(whole) {
                errors.extend(stray_errors(document, cluster));
            }
        }
        Error::all(errors).map(|()| Vec::new())
    }

    /// The documents, each with its cluster's label, for a command that only needs their names.
    pub fn documents(&self) -> Result<Vec<Document>> {
        Ok(self.cluster_names()?.iter().flat_map(|name| self.of(name)).collect())
    }

    /// Merges the documents of cluster `name` into what is stored, and checks the result.
    pub fn apply(&self, name: &str, stored: Option<&Manifests>, mode: Mode) -> Result<Change> {
        self.cluster_names()?;
        self.merge(name, stored, mode)
    }

    fn named_clusters(&self) -> Vec<&str> {
        let mut names = text::distinct(self.documents.iter().filter_map(Document::cluster_name));
        let has_only_objects = self.documents.iter().all(|it| it.kind() == Kind::Object);
        if names.is_empty() && has_only_objects {
            names.extend(self.named.as_deref());
        }
        names
    }

    fn of(&self, name: &str) -> Vec<Document> {
        let clusters = self.named_clusters();
        let owned = self.documents.iter().filter(|d| owner(d, &clusters) == Some(name));
        owned.map(|document| document.clone().labelled(name)).collect()
    }

    fn merge(&self, name: &str, stored: Option<&Manifests>, mode: Mode) -> Result<Change> {
        let given = self.of(name);
        let fresh =
            || given.iter().find(|d| d.kind() == Kind::Cluster).cloned().map(Manifests::new);
        let Some(mut manifests) = stored.cloned().or_else(fresh) else {
            let absent = Error::new(format!(
                "cluster {name} is neither in the input nor in the state store"
            ))
            .hint(format!("create it first, or correct the label {CLUSTER_LABEL}"));
            let errors = given.iter().flat_map(|document| document.checked().1.errors());
            return Err(Error::all(errors.chain([absent.clone()])).err().unwrap_or(absent));
        };
        let (mut errors, mut created, mut existing) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = std::collections::BTreeSet::new();
        for document in &given {
            if !seen.insert(document.key()) {
                let mut found = Findings::new(document);
                let note = format!("the input has this {} twice", document.kind());
                found.error("metadata.name", note);
                errors.extend(found.errors());
                continue;
            }
            let exists = manifests.put(document.clone()) && stored.is_some();
            errors.extend(conflict(document, exists, mode));
            if exists { existing.push(document) } else { created.push(document.reference()) }
        }
        let mut pruned = Vec::new();
        if self.prunes {
            match prune(&mut manifests, &given) {
                Ok(gone) => pruned = gone,
                Err(error) => errors.push(error),
            }
        }
        if let Some(stored) = stored {
            manifests.pin_cidrs(&stored.view()?.cluster);
        }
        let outcome = resolve(&manifests, Requirement::Storable)?;
        Error::all(errors.into_iter().chain(outcome.errors()))?;
        let warnings = outcome.warnings(|document| seen.contains(&document.key()));
        let cluster = outcome.resolved.cluster;
        manifests.pin_cidrs(&cluster);
        let (mut replaced, mut unchanged) = (Vec::new(), Vec::new());
        for document in existing {
            let is_it = |it: &&Document| it.key() == document.key();
            let is_same = stored.and_then(|it| it.documents().find(is_it))
                == manifests.documents().find(is_it);
            if is_same { &mut unchanged } else { &mut replaced }.push(document.reference());
        }
        Ok(Change { manifests, warnings, created, replaced, unchanged, pruned })
    }
}

/// Removes the groups and objects that are not `given`, and names them.
fn prune(manifests: &mut Manifests, given: &[Document]) -> Result<Vec<String>> {
    if given.iter().all(|it| it.kind() != Kind::Cluster) {
        let name = manifests.name();
        return Err(Error::new(format!(
            "--prune needs all of {name}, and the input lacks its Cluster"
        ))
        .hint("name all of its files, or their folder"));
    }
    let stored = manifests.groups().iter().chain(manifests.objects());
    let gone =
        Vec::from_iter(stored.filter(|it| given.iter().all(|own| own.key() != it.key())).cloned());
    for document in &gone {
        match document.kind() {
            Kind::InstanceGroup => manifests
                .remove_group(document.name())
                .map_err(|error| error.context(format!("cannot prune {}", document.reference())))?,
            _ => manifests.remove_object(document),
        }
    }
    Ok(gone.iter().map(Document::reference).collect())
}

/// A document without the label belongs to the only cluster that the input names.
fn owner<'a>(document: &'a Document, clusters: &[&'a str]) -> Option<&'a str> {
    match clusters {
        [only] if document.kind() != Kind::Cluster => Some(only),
        _ => document.cluster_name(),
    }
}

fn conflict(document: &Document, exists: bool, mode: Mode) -> Option<Error> {
    let (state, cure) = match (mode, exists) {
        (Mode::Create, true) => ("already exists", "to overwrite it:  kopstack replace -f FILE"),
        (Mode::Replace, false) => ("does not exist", "to create it, add --force"),
        _ => return None,
    };
    Some(Error::new(format!("{} {state}", document.title())).hint(cure))
}

/// The errors of a document whose Cluster is not at hand.
fn stray_errors(document: &Document, owner: Option<&str>) -> Vec<Error> {
    let (_, mut found) = document.checked();
    let (path, note) = match document.kind() {
        Kind::Cluster => ("metadata.name".into(), "name the cluster"),
        _ => (format!("metadata.labels.{CLUSTER_LABEL}"), "say which cluster this belongs to"),
    };
    match owner {
        Some(name) => found.check(&path, names::cluster(name)),
        None => found.missing(&path, note),
    }
    found.errors()
}
