//! `get assets`

use serde_json::json;

use crate::cli::common::{Format, Session, Table, warn};
use crate::error::Result;
use crate::ops::assets::AssetList;
use crate::report::Versioned;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Also list the images inside the add-ons: downloads their charts, and runs `helm` on them
    #[arg(long)]
    render: bool,
}

pub async fn run(session: &Session, args: Args, format: Format) -> Result<()> {
    let cluster = session.load(args.cluster.as_deref()).await?;
    let AssetList { images, files, unrendered } = AssetList::of(&cluster, args.render).await?;
    if !unrendered.is_empty() {
        let names = unrendered.join(", ");
        warn(format_args!("the images of {names} are missing; --render lists them too"));
    }
    let content = json!({"images": images, "files": files, "unrendered": unrendered});
    format.print(&Versioned { kind: "Assets", format: 1, content }, || {
        let images = images.into_iter().map(|it| [it.canonical, it.download]);
        let files =
            files.into_iter().map(|it| [it.canonical, it.download, it.sha.unwrap_or_default()]);
        let images = Table::new(["CANONICAL", "DOWNLOAD"], images);
        format!("{images}\n{}", Table::new(["CANONICAL", "DOWNLOAD", "SHA"], files))
    })
}
