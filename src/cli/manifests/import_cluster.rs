//! `import cluster`

use crate::cli::common::{DryRun, Overrides, Session, divert_to_stderr, files, say, warn};
use crate::error::{Error, Result};
use crate::ops::manifests;
use crate::spec::{Input, Mode, import};
use crate::store::ClusterStore;
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// Name of kops's cluster, in place of --name
    cluster: Option<String>,
    /// Name of the new cluster
    #[arg(long = "as", value_name = "NAME")]
    new_name: String,
    /// State store that has kops's cluster [default: --state]
    #[arg(long, value_name = "URL")]
    from_state: Option<String>,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (old, new) = (&session.explicit_cluster_name(args.cluster.as_deref())?, &args.new_name);
    if old == new {
        return Err(Error::new("the new cluster needs a name of its own")
            .detail("cloud controllers of one name claim each other's balancers and volumes"));
    }
    let dry_run = args.dry_run.format();
    let store =
        args.from_state.as_deref().map_or_else(|| session.store(), |it| session.store_at(it))?;
    let source = store.cluster(old)?;
    let manifests = source.kops().load().await?.ok_or_else(|| {
        Error::new(format!("kops has no cluster {old} in {}", store.url())).hint(
            "`kopstack get clusters` lists those that are there; --from-state names another store",
        )
    })?;
    let mut copy = import::copy(&manifests, new, &session.config_base(new)?);
    copy.documents.iter_mut().take(1).try_for_each(|cluster| args.overrides.apply(cluster))?;
    if let Some(format) = dry_run {
        // Before they are checked, so that what is refused can be mended in a file.
        format.print_manifests(&copy.documents)?;
        divert_to_stderr();
    }
    let input = Input::from(copy.documents);
    let change = input.apply(new, None, Mode::Create).map_err(|error| {
        error.detail("nothing was saved").hint(
            "mend the Cluster with --set and --unset, or edit what --dry-run prints for `create -f`",
        )
    })?;
    if dry_run.is_some() {
        change.warnings.iter().for_each(warn);
    } else {
        let changes =
            manifests::store(session, &input, Mode::Create, "import cluster", &[]).await?;
        changes.iter().for_each(files::show_created);
    }
    say("\nRewritten:");
    copy.rewritten.iter().for_each(|line| say(format_args!("  {}", one_line(line))));
    say("\nDifferent from kops:");
    let secrets = secrets_left_behind(&source, new).await?;
    for (topic, text) in import::differences(&change.manifests)?.into_iter().chain(secrets) {
        say(format_args!("  {topic}: {text}"));
    }
    if dry_run.is_none() {
        say(format_args!(
            "\n{old} is unchanged. To preview the new one:  kopstack update cluster {new}"
        ));
    }
    Ok(())
}

async fn secrets_left_behind(source: &ClusterStore, new: &str) -> Result<Vec<(String, String)>> {
    let advice = |name: String| {
        let text = match &*name {
            "dockerconfig" | "encryptionconfig" => {
                format!("not copied; to add it:  kopstack create secret {name} {new} -f FILE")
            }
            "ciliumpassword" => {
                "not copied; Cilium's IPsec reads your Secret kube-system/cilium-ipsec-keys".into()
            }
            _ => return None,
        };
        Some((format!("secret {name}"), text))
    };
    let mut names = source.kops().secret_names().await?;
    names.sort();
    Ok(names.into_iter().filter_map(advice).collect())
}
