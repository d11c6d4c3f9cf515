//! What a restore needs, in place of the guards on version skew and on etcd's members.

use super::{Evidence, skew};
use crate::bootstrap::Restore;
use crate::error::{Error, Result};

pub fn whole_and_compatible(
    Evidence { pins, is_whole, versions, .. }: &Evidence<'_>,
) -> Result<()> {
    let Some(restore) = pins.unfinished_restore() else { return Ok(()) };
    let Restore { backup, kubernetes_version: taken_with, .. } = restore;
    let version = &versions.kubernetes;
    if !is_whole {
        return Err(Error::new(format!("the restore of backup {backup} is unfinished"))
            .hint(format!("finish it first:  kopstack restore cluster --backup {backup} --yes")));
    }
    skew::check_step(taken_with, version).map_err(|_| {
        Error::new(format!("backup {backup} cannot be restored with Kubernetes {version}"))
            .detail(format!("it was taken with {taken_with}, and suits that minor or the next"))
            .hint(format!("kopstack edit cluster --set spec.kubernetesVersion={taken_with}"))
    })
}

pub fn warnings(restore: &Restore) -> Vec<String> {
    let backup = &restore.backup;
    vec![format!("this restores backup {backup}: whatever was written to etcd after it is lost")]
}
