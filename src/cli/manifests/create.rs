//! `create -f`

use crate::cli::common::files::{Files, Validation, show_undeployed};
use crate::cli::common::recipients::Recipients;
use crate::cli::common::session::Session;
use crate::error::Result;
use crate::ops::manifests;
use crate::spec::Mode;

pub async fn run(
    session: &Session,
    files: &Files,
    validation: Validation,
    recipients: &Recipients,
) -> Result<()> {
    let (recipients, input) = (recipients.read()?, files.read(session, validation).await?);
    let changes =
        manifests::store_for(session, &input, Mode::Create, ("create", &recipients)).await?;
    changes.iter().for_each(show_undeployed);
    Ok(())
}
