//! `edit cluster` and `edit instancegroup`. They change the store, never the cloud.

use clap::Subcommand;

use crate::cli::common::{Draft, Overrides, Session, note, say};
use crate::error::{Error, Result};
use crate::ops::{ClusterHandle, manifests};
use crate::report::history;
use crate::spec::{Change, Document, Input, Manifests, Mode};
use crate::yaml;

#[derive(Subcommand)]
pub enum Noun {
    /// Edit a cluster's spec
    Cluster {
        cluster: Option<String>,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Edit an instance group's spec
    #[command(visible_aliases = ["instancegroups", "ig"])]
    Instancegroup {
        group: String,
        #[command(flatten)]
        overrides: Overrides,
    },
}

pub async fn run(session: &Session, noun: Noun) -> Result<()> {
    let (cluster, group, overrides) = match noun {
        Noun::Cluster { cluster, overrides } => (cluster, None, overrides),
        Noun::Instancegroup { group, overrides } => (None, Some(group), overrides),
    };
    let edit = Edit { cluster: session.load(cluster.as_deref()).await?, group };
    let stored = &edit.cluster.stored;
    let original = edit.document(&stored.manifests)?;
    let saved = if overrides.is_empty() {
        let mut draft = Draft::new(yaml::to_string(original)?)?;
        let outcome = edit.in_editor(&mut draft, &stored.manifests).await;
        draft.close(outcome)?
    } else {
        edit.save(|newest| {
            let mut document = newest.clone();
            overrides.apply(&mut document).map(|()| document)
        })
        .await?
    };
    if saved {
        say(format_args!("Edited {}/{}", original.kind(), original.name()));
        note(format_args!(
            "To preview the change:  kopstack update cluster {}",
            edit.cluster.name()
        ));
    } else {
        note("Edit cancelled: no changes made.");
    }
    Ok(())
}

struct Edit<'a> {
    cluster: ClusterHandle<'a>,
    /// The instance group to edit, or else the Cluster document.
    group: Option<String>,
}

impl Edit<'_> {
    fn document<'m>(&self, manifests: &'m Manifests) -> Result<&'m Document> {
        self.group.as_ref().map_or(Ok(manifests.cluster()), |group| manifests.group(group))
    }

    /// No lock is held while the editor is open. Others may save in that time.
    async fn in_editor(&self, draft: &mut Draft, base: &Manifests) -> Result<bool> {
        let original = self.document(base)?;
        let check = |text: &str| {
            let edited = original.parse_edited(text)?.filter(|edited| edited != original);
            edited.map(|edited| replaced(base, &edited).map(|_| edited)).transpose()
        };
        let Some(edited) = draft.edit(check).await? else { return Ok(false) };
        self.save(|newest| {
            if newest == original || *newest == edited {
                return Ok(edited);
            }
            Err(conflict(original, newest)?)
        })
        .await
    }

    async fn save(&self, edit: impl FnOnce(&Document) -> Result<Document>) -> Result<bool> {
        let amend = |newest: &Manifests| {
            let change = replaced(newest, &edit(self.document(newest)?)?)?;
            manifests::warn_about(self.cluster.operator, &change);
            Ok(change.manifests)
        };
        manifests::amend(&self.cluster, "edit", amend).await
    }
}

fn replaced(manifests: &Manifests, document: &Document) -> Result<Change> {
    Input::from(vec![document.clone()]).apply(manifests.name(), Some(manifests), Mode::Replace)
}

fn conflict(original: &Document, newest: &Document) -> Result<Error> {
    let diff = history::diff(Some(original), Some(newest))?;
    let (kind, name) = (original.kind(), original.name());
    let error = Error::new(format!("someone changed {kind} {name} while you were editing it:"));
    Ok(diff
        .lines()
        .fold(error, |error, line| error.detail(format!("  {line}")))
        .hint("add their change to your file, then store it with `kopstack replace -f FILE`"))
}
