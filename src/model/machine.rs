//! The flavor, image and root disk of a group's servers.

use super::offerings::find;
use super::{Inputs, Model};
use crate::error::{Error, Result};
use crate::openstack::{glance, nova};
use crate::resources::{Hardware, Ids};
use crate::spec::{Group, Role};

/// GiB. Room for the system, the container images and logs.
pub const SMALLEST_ROOT_VOLUME: u32 = 20;

/// A flavor or an image that the cloud has retired is no error until a server has to be made.
pub fn hardware(inputs: &Inputs<'_>, group: &Group, model: &mut Model) -> Hardware {
    let pinned = inputs.pins.flavors.get(&group.name);
    let named = group.machine_type.as_ref().or(pinned);
    let flavor = match named {
        Some(name) => {
            find("flavor", name, inputs.offerings.flavors.iter(), |it| (&it.id, &it.name))
        }
        None => smallest_flavor(&inputs.offerings.flavors, group),
    };
    // A server names its flavor by name, even when the spec gives the id of a retired one.
    let former = named.map(|it| inputs.pins.flavor_names.get(it).unwrap_or(it));
    let flavor_name =
        flavor.as_ref().map(|it| &it.name).ok().or(former).cloned().unwrap_or_default();
    if let Some(id) = named.filter(|it| **it != flavor_name) {
        model.pins.flavor_names.insert(id.clone(), flavor_name.clone());
    }
    if group.machine_type.is_none() && !flavor_name.is_empty() {
        model.pins.flavors.insert(group.name.clone(), flavor_name.clone());
    }
    let image = image(inputs, &group.image);
    if let Ok(image) = &image {
        model.pins.images.insert(group.image.clone(), image.id.clone());
    }

    let ids = match (flavor, image) {
        (Ok(flavor), Ok(image)) => ids(group, flavor, image).map_err(|problem| vec![problem]),
        (flavor, image) => Err(flavor.err().into_iter().chain(image.err()).collect()),
    };
    for problem in ids.as_ref().err().into_iter().flatten() {
        model.warn(format!("instance group {} can make no new server: {problem}", group.name));
    }
    Hardware {
        flavor: flavor_name,
        image: group.image.clone(),
        root_volume: group.boot_volume.clone(),
        volumes: group.volumes.clone(),
        ids,
    }
}

/// The vCPUs and MiB that a server of this role needs.
fn needs(role: Role) -> (u32, u64) {
    match role {
        Role::ControlPlane | Role::Node => (2, 4096),
        Role::Bastion => (1, 1024),
    }
}

/// The smallest that is enough. With `needs_disk`, one without a disk is the last resort.
pub fn default_flavor(
    flavors: &[nova::Flavor],
    role: Role,
    needs_disk: bool,
) -> Option<&nova::Flavor> {
    let (vcpus, ram) = needs(role);
    let fit = flavors.iter().filter(|it| it.vcpus >= vcpus && it.ram >= ram);
    fit.min_by_key(|it| (needs_disk && it.disk == 0, it.vcpus, it.ram, it.disk, &it.name))
}

fn smallest_flavor<'a>(flavors: &'a [nova::Flavor], group: &Group) -> Result<&'a nova::Flavor> {
    default_flavor(flavors, group.role, group.boot_volume.is_none()).ok_or_else(|| {
        let (vcpus, ram) = needs(group.role);
        Error::new(format!("the cloud has no flavor with {vcpus} vCPUs and {ram} MiB"))
            .hint(format!("set a machineType:  kopstack edit ig {}", group.name))
    })
}

/// The image that this name first stood for, as long as the cloud still has it.
fn image<'a>(inputs: &Inputs<'a>, name: &str) -> Result<&'a glance::Image> {
    let active = inputs.offerings.images.iter().filter(|image| image.status == "active");
    let pinned = inputs.pins.images.get(name);
    if let Some(image) = active.clone().find(|image| Some(&image.id) == pinned) {
        return Ok(image);
    }
    find("active image", name, active, |image| (&image.id, &image.name))
}

fn ids(group: &Group, flavor: &nova::Flavor, image: &glance::Image) -> Result<Ids> {
    let needed = image.disk_needed();
    let asked = group.boot_volume.as_ref().map(|it| it.size);
    // A flavor without a disk can boot only from a volume.
    let root_size = (asked.or((flavor.disk == 0).then_some(None)))
        .map(|size| size.unwrap_or(needed.max(SMALLEST_ROOT_VOLUME)));
    let disk = root_size.map_or(flavor.disk, u64::from);
    if disk < u64::from(needed.max(1)) {
        let (flavor, image) = (&flavor.name, &image.name);
        let problem =
            format!("a {flavor} server would have a {disk} GiB root disk, too small for {image}");
        return Err(Error::new(problem)
            .hint("boot from a volume that is large enough, with the group's rootVolumeSize"));
    }
    Ok(Ids { flavor: flavor.clone(), image: image.id.clone(), arch: image.arch(), root_size })
}
