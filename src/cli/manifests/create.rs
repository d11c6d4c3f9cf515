//! `create -f`

use crate::cli::common::files::{Files, show_undeployed};
use crate::cli::common::session::Session;
use crate::error::Result;
use crate::ops::manifests;
use crate::spec::Mode;

pub async fn run(session: &Session, files: &Files) -> Result<()> {
    let changes =
        manifests::store(session, &files.read(session).await?, Mode::Create, "create").await?;
    changes.iter().for_each(show_undeployed);
    Ok(())
}
