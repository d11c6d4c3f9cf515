//! `create instancegroup`

use crate::cli::common::{Draft, DryRun, Session, files, note};
use crate::error::Result;
use crate::ops::manifests;
use crate::spec::generate::{self, GroupOptions};
use crate::spec::{Document, Input, Mode, Role};
use crate::yaml;

#[derive(clap::Args)]
pub struct Args {
    group: String,
    /// node, control-plane or bastion
    #[arg(long, default_value = "node")]
    role: Role,
    /// Subnets to place servers in
    #[arg(long = "subnet", value_name = "NAME", value_delimiter = ',')]
    subnets: Vec<String>,
    /// Availability zones to place servers in [default: those of the subnets]
    #[arg(long = "zone", value_name = "NAME", value_delimiter = ',')]
    zones: Vec<String>,
    /// Open the editor before storing the group
    #[arg(long, default_value_t = true)]
    edit: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let Args { group: name, role, subnets, zones, edit, dry_run } = args;
    let dry_run = dry_run.format();
    let stored = session.load(None).await?.stored;
    let group = generate::group(&stored.manifests, &GroupOptions { name, role, subnets, zones })?;
    if let Some(format) = dry_run {
        return format.print_manifest(&group);
    }
    if stored.manifests.group(group.name()).is_ok() || !edit {
        // A name that is taken is refused before anyone spends time in the editor.
        return save(session, group).await;
    }
    let cluster = &stored.manifests;
    let check = |text: &str| {
        let Some(edited) = group.parse_edited(text)? else { return Ok(None) };
        Input::from(vec![edited.clone()]).apply(cluster.name(), Some(cluster), Mode::Create)?;
        Ok(Some(edited))
    };
    let mut draft = Draft::new(yaml::to_string(&group)?)?;
    let outcome = match draft.edit(check).await {
        Ok(Some(edited)) => save(session, edited).await,
        Ok(None) => {
            note("Edit cancelled: the file was empty.");
            Ok(())
        }
        Err(error) => Err(error),
    };
    draft.close(outcome)
}

async fn save(session: &Session, group: Document) -> Result<()> {
    let input = Input::from(vec![group]);
    let changes =
        manifests::store(session, &input, Mode::Create, "create instancegroup", &[]).await?;
    changes.iter().for_each(files::show_undeployed);
    Ok(())
}
