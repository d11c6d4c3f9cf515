//! `-f FILE` on a preview: the cluster as it would be if those manifests were stored.

use jiff::Timestamp;

use super::files::{self, Validation};
use super::output::warn;
use super::session::Session;
use crate::error::{Error, Result};
use crate::ops::ClusterHandle;
use crate::ops::manifests::warn_about;
use crate::spec::Mode;
use crate::store::Stored;
use crate::text::redact_urls;

/// Nothing in the cloud carries it.
const NO_ID: &str = "000000000000";

#[derive(clap::Args, Default)]
pub struct Proposal {
    /// Preview as if `replace --force` had stored these manifests: a file, a folder, a URL or -
    #[arg(short, long = "filename", value_name = "FILE", value_delimiter = ',')]
    filenames: Vec<String>,
    /// With -f, preview as if `replace --prune` had removed the groups and objects that it lacks
    // kops's scripts pass it without -f. What has left the spec is removed either way.
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    validation: Validation,
}

/// What a preview is of.
pub struct Subject<'a> {
    pub cluster: ClusterHandle<'a>,
    /// The store has no such cluster, so its id is only a stand-in.
    pub is_new: bool,
    /// About the input.
    pub warning: Option<String>,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.filenames.is_empty()
    }

    /// The command that stores what is previewed.
    pub fn store_command(&self) -> String {
        let sources = self.filenames.iter().flat_map(|it| ["-f".into(), redact_urls(it)]);
        let flags = self.prune.then_some("--prune").into_iter().chain(self.validation.flag());
        let words = flags.map(String::from).chain(sources);
        format!("kopstack replace --force {}", shell_words::join(words))
    }

    pub async fn load<'a>(
        &self,
        session: &'a Session,
        cluster: Option<&str>,
    ) -> Result<Subject<'a>> {
        if self.is_empty() {
            let cluster = session.load(cluster).await?;
            return Ok(Subject { cluster, is_new: false, warning: None });
        }
        let mut input = files::read_all(session, &self.filenames, self.validation).await?;
        (input.named, input.prunes) = (session.named_cluster(cluster)?, self.prune);
        let names = input.cluster_names()?;
        let name = match (session.named_cluster(cluster)?, &names[..]) {
            (Some(name), _) if names.contains(&name) => name,
            (None, [only]) => only.clone(),
            (named, _) => {
                let not = named.map(|name| format!(", not for {name}")).unwrap_or_default();
                return Err(Error::new(format!("the input is for {}{not}", names.join(" and ")))
                    .hint("name one of its clusters with --name"));
            }
        };
        let store = session.store()?.cluster(&name)?;
        let base = store.load().await?;
        if base.is_none() {
            store.kops().require_absent().await?;
        }
        let before = base.as_ref().map(|base| &base.manifests);
        let change = input.apply(&name, before, Mode::CreateOrReplace)?;
        warn_about(session, &change);
        let pruned = || format!("--prune removes from the spec: {}", change.pruned.join(", "));
        let pruned = (!change.pruned.is_empty()).then(pruned);
        let warning = pruned.or_else(|| change.unmentioned_groups()).inspect(|it| warn(it));
        let (is_new, manifests) = (base.is_none(), change.manifests);
        let stored = match base {
            Some(base) => {
                let revision = base.revision.saturating_add((base.manifests != manifests).into());
                Stored { revision, manifests, ..base }
            }
            None => {
                let (id, author) = (NO_ID.into(), String::new());
                Stored { id, revision: 1, author, time: Timestamp::now(), manifests }
            }
        };
        Ok(Subject { cluster: ClusterHandle::new(session, store, stored), is_new, warning })
    }
}
