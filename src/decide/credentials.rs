//! Whether the cluster's credentials can be rotated, and whether that needs new ones.

use jiff::Timestamp;

use super::{Decision, Intent, Snapshot, update};
use crate::engine::{Observed, Resource};
use crate::error::{Error, Result};
use crate::resources::{Credentials, Settings};

pub fn rotate(snapshot: &Snapshot, now: Timestamp) -> Result<Decision> {
    let name = &snapshot.owner.cluster;
    let update = update::decide(snapshot, &Intent::update(), now)?;
    Error::all(update.refusals)?;
    let kinds = Vec::from_iter(update.plan.tasks.iter().map(|task| task.key.kind));
    // Publishing the credential publishes the spec's add-ons with it.
    if update::require_applied(snapshot.applied.status, snapshot.stored()?.revision).is_err()
        || kinds.iter().any(|kind| ![Credentials::KIND, Settings::KIND].contains(kind))
    {
        return Err(Error::new(format!("cluster {name} has changes that are not applied"))
            .hint(format!("apply them first:  kopstack update cluster {name} --yes")));
    }
    let found = update.observed.iter().find_map(Observed::details::<Credentials>);
    let record = found.and_then(|it| it.record()).ok_or_else(|| {
        Error::new("the state store has no credentials")
            .hint(format!("to make them:  kopstack update cluster {name} --yes"))
    })?;
    let supplied = snapshot.secrets.credential();
    let is_restricted = snapshot.update.iter().any(|it| it.offerings.is_restricted);
    let (is_made_by_update, is_under_way) =
        (kinds.contains(&Credentials::KIND), !record.retiring.is_empty());
    let has_new = is_made_by_update || is_under_way || record.store_is_s3;
    if !has_new && (supplied.is_some() || is_restricted) {
        let why = match supplied {
            Some(_) => "the cluster uses the credential that you supplied",
            None => "this login may not create credentials",
        };
        return Err(Error::new(why).hint(format!(
            "supply a new one, then run this again:  \
             kopstack create secret cloudcredential {name} -f clouds.yaml --force"
        )));
    }
    let rules = update.target.map(|it| it.model.store_rules);
    let new_credentials = rules.filter(|_| !is_under_way || is_made_by_update);
    Ok(Decision { observed: update.observed, new_credentials, ..Decision::default() })
}
