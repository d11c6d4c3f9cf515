//! `spec.deletionProtection`, which refuses the two commands whose purpose is to lose etcd's data.

use crate::engine::{Observed, Owner};
use crate::error::{Error, Result};
use crate::resources::{Stamp, Stamped, Volume};
use crate::spec::Manifests;

/// Reads the stored text, so that it holds for a spec that is no longer valid.
pub fn is_on(manifests: &Manifests) -> bool {
    let value = &manifests.cluster().value()["spec"]["deletionProtection"];
    !(value.is_null() || *value == false)
}

/// `harm` ends the sentence "it cannot be".
pub fn require_off(manifests: &Manifests, harm: &str) -> Result<()> {
    if !is_on(manifests) {
        return Ok(());
    }
    let name = manifests.name();
    Err(Error::new(format!("cluster {name} has spec.deletionProtection, so it cannot be {harm}"))
        .hint(format!(
            "if you mean it:  kopstack edit cluster {name} --set spec.deletionProtection=false"
        )))
}

/// For a delete without the cluster's state.
pub fn require_off_in_cloud(owner: &Owner, observed: &[Observed]) -> Result<()> {
    let volumes = observed.iter().filter_map(Observed::details::<Volume>);
    let Some(Stamped { volume, stamp: Some(Stamp { is_protected: true, store, .. }) }) =
        Stamped::among(owner, volumes)
    else {
        return Ok(());
    };
    let (name, key) = (&owner.cluster, Stamp::PROTECTION_KEY);
    Err(Error::new(format!("cluster {name} has spec.deletionProtection, so it cannot be deleted"))
        .hint(format!("if you mean it, turn that off in its state store, {store}"))
        .hint(format!("if that is lost:  openstack volume unset --property {key} {volume}")))
}

/// A `replace` or a rollback can turn it off by merely not having the field.
pub fn warning(before: &Manifests, after: &Manifests) -> Option<String> {
    (is_on(before) && !is_on(after))
        .then(|| format!("spec.deletionProtection of {} is now off", after.name()))
}
