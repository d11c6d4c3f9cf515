//! The servers among what was observed.

use crate::engine::{Key, Observed, Resource};
use crate::resources::Server;
use crate::spec::Role;

pub type ServerDetails = <Server as Resource>::Details;

pub fn servers(observed: &[Observed]) -> impl Iterator<Item = (&Key, &ServerDetails)> {
    observed.iter().filter_map(|it| Some((&it.key, it.details::<Server>()?)))
}

pub fn control_planes(observed: &[Observed]) -> impl Iterator<Item = (&Key, &ServerDetails)> {
    servers(observed).filter(|(_, it)| it.role() == Some(Role::ControlPlane))
}

pub fn has_role(item: &Observed, role: Role) -> bool {
    item.details::<Server>().is_some_and(|it| it.role() == Some(role))
}
