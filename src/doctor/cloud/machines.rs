//! Zones, volumes, images and flavors.

use std::cmp::Reverse;

use super::{Finding, named, needed};
use crate::doctor::report::{Check, fault, unknown, warning};
use crate::model::{SMALLEST_ROOT_VOLUME, default_flavor};
use crate::openstack::glance::Image;
use crate::openstack::nova::Flavor;
use crate::ops::choices::Choice;
use crate::ops::overview::Overview;
use crate::spec::Role;

/// What Nova calls its zone until the operator names one.
const USUAL_ZONE: &str = "nova";
const OVERRIDE_ZONE: &str = "spec.cloudConfig.openstack.blockStorage.override-volume-az";
/// Parts of the names of images that are on many clouds, and that no node can run on.
const NO_NODE_IMAGES: [&str; 7] =
    ["amphora", "baremetal", "bsd", "cirros", "manila", "rescue", "windows"];

pub struct Zones<'a> {
    pub names: Vec<&'a str>,
    /// Cinder's, if it has none of `names`.
    for_volumes: &'a [String],
}

/// Nova's zones; only those that Cinder has too, if there are any.
pub fn choose_zones(overview: &Overview) -> Zones<'_> {
    let all = match &overview.zones {
        Ok(zones) => zones.iter().map(String::as_str).collect(),
        Err(_) => vec![USUAL_ZONE],
    };
    let of_cinder = overview.volume_zones.as_deref().unwrap_or_default();
    let mut shared = all.clone();
    shared.retain(|zone| of_cinder.iter().any(|it| it == zone));
    match shared.is_empty() {
        true => Zones { names: all, for_volumes: of_cinder },
        false => Zones { names: shared, for_volumes: &[] },
    }
}

impl Zones<'_> {
    pub fn flags(&self, count: usize) -> Vec<(&'static str, String)> {
        let names = Vec::from_iter(self.names.iter().copied().take(count));
        let mut flags = vec![("zones", names.join(","))];
        if !self.for_volumes.is_empty() {
            flags.push(("os-kubelet-ignore-az", "true".into()));
        }
        if let [first, _, ..] = self.for_volumes {
            flags.push(("set", format!("{OVERRIDE_ZONE}={first}")));
        }
        flags
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum System {
    Debian12,
    NewerDebian,
    Ubuntu,
    Flatcar,
    /// Another distribution, or an old release.
    Other,
    Unfit,
}

/// The system and its version, as far as an image's name tells them.
fn system(name: &str, distribution: &str) -> (System, Option<u32>) {
    let words = format!("{name} {distribution}").to_lowercase();
    let version = name.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok());
    let is =
        |name: &str, oldest: u32| words.contains(name) && version.is_none_or(|it| it >= oldest);
    let system = match () {
        () if NO_NODE_IMAGES.iter().any(|it| words.contains(it)) => System::Unfit,
        () if is("debian", 12) && (version == Some(12) || words.contains("bookworm")) => {
            System::Debian12
        }
        () if is("debian", 12) => System::NewerDebian,
        () if is("ubuntu", 22) => System::Ubuntu,
        () if is("flatcar", 0) => System::Flatcar,
        () => System::Other,
    };
    (system, version)
}

fn system_of(image: &Image) -> (System, Option<u32>) {
    system(&image.name, image.os_distro.as_deref().unwrap_or_default())
}

/// The likeliest first. Nothing tells a flavor's architecture, and most are amd64.
fn usable_images(overview: &Overview) -> Vec<&Choice<Image>> {
    let mut images = Vec::from_iter(overview.images.iter().flatten());
    images.retain(|it| system_of(&it.item).0 != System::Unfit);
    images.sort_by_cached_key(|it| {
        let (system, version) = system_of(&it.item);
        (it.item.arch() != "amd64", system, Reverse(version), it.item.name.len())
    });
    images
}

pub fn choose_image(overview: &Overview) -> Option<&Choice<Image>> {
    usable_images(overview).first().copied()
}

pub struct Machine<'a> {
    pub flavor: &'a Flavor,
    /// What a flag calls the flavor.
    value: &'a str,
    /// Whether it has what a node should.
    is_enough: bool,
    /// GiB, if the flavor's own disk does not hold the image.
    pub root_volume: Option<u32>,
}

pub fn choose_machine<'a>(
    overview: &'a Overview,
    image: Option<&Choice<Image>>,
) -> Option<Machine<'a>> {
    let all = overview.flavors.as_deref().ok()?;
    let disk = image.map_or(0, |it| it.item.disk_needed()).max(SMALLEST_ROOT_VOLUME);
    let holds_image = |flavor: &Flavor| flavor.disk >= disk.into();
    let smallest = default_flavor(all, Role::Node, false);
    // A volume is a better root disk than a flavor of twice the size.
    let is_near = |it: &Flavor| smallest.is_some_and(|least| it.vcpus < 2 * least.vcpus);
    let with_disk = Vec::from_iter(all.iter().filter(|it| holds_image(it) && is_near(it)).cloned());
    let enough = default_flavor(&with_disk, Role::Node, true).or(smallest);
    let flavor = all.iter().find(|it| enough.is_some_and(|enough| enough.id == it.id));
    let flavor = flavor.or_else(|| all.iter().max_by_key(|it| (it.ram, it.vcpus)))?;
    let is_unique = all.iter().filter(|it| it.name == flavor.name).count() == 1;
    Some(Machine {
        flavor,
        value: if is_unique { &flavor.name } else { &flavor.id },
        is_enough: enough.is_some(),
        root_volume: (!holds_image(flavor)).then_some(disk),
    })
}

impl Machine<'_> {
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        let mut flags =
            Vec::from(["control-plane-size", "node-size"].map(|it| (it, self.value.into())));
        if let Some(size) = self.root_volume {
            flags.extend(
                ["control-plane-volume-size", "node-volume-size"].map(|it| (it, size.to_string())),
            );
        }
        flags
    }
}

pub fn findings(
    overview: &Overview,
    chosen: &Zones<'_>,
    image: Option<&Choice<Image>>,
    machine: Option<&Machine<'_>>,
) -> [Finding; 4] {
    let all_images = overview.images.iter().flatten().map(|it| &it.label);
    let all_flavors = overview.flavors.iter().flatten().map(describe);
    [
        Finding::new("zones", zones(overview)).listing(overview.zones.iter().flatten()),
        Finding::new("volumes", volumes(overview, chosen))
            .listing(overview.volume_zones.iter().flatten()),
        Finding::new("images", images(overview, image)).listing(all_images),
        Finding::new("flavors", flavors(overview, machine)).listing(all_flavors),
    ]
}

fn zones(overview: &Overview) -> Check {
    match overview.zones.as_deref() {
        Ok([]) => Err(fault("Nova has no zone that is available", "ask the cloud's operator")),
        Ok(zones) => Ok(named(zones)),
        Err(error) => Err(unknown(
            error.cause(),
            format!(
                "most clouds have the zone `{USUAL_ZONE}`; correct --zones if this one does not"
            ),
        )),
    }
}

fn volumes(overview: &Overview, chosen: &Zones<'_>) -> Check {
    overview.volumes.as_ref().map_err(|error| needed(error, "etcd's volumes"))?;
    let of_cinder = overview.volume_zones.as_ref().map_err(|error| {
        let cure = format!("if Cinder refuses a volume's zone, set {OVERRIDE_ZONE}");
        unknown(format!("Cinder's zones: {}", error.cause()), cure)
    })?;
    let found = format!("Cinder has the zones {}", named(of_cinder));
    let mut lacking = Vec::from_iter(overview.zones.iter().flatten());
    lacking.retain(|zone| !of_cinder.contains(zone));
    match chosen.for_volumes {
        _ if of_cinder.is_empty() => Ok("Cinder names no zones, and so chooses by itself".into()),
        [first, ..] => Err(unknown(
            format!(
                "{found}, and none of Nova's; only a write tells whether volumes attach across zones"
            ),
            format!("Nova allows that by default, and the command keeps etcd's volumes in {first}"),
        )),
        [] if lacking.is_empty() => Ok(found),
        [] => Err(warning(
            format!("{found}, but not {}", named(lacking)),
            "a server there may get no volume, so the command takes only zones that both have",
        )),
    }
}

fn images(overview: &Overview, chosen: Option<&Choice<Image>>) -> Check {
    let all = overview.images.as_ref().map_err(|error| needed(error, "the servers' image"))?;
    let upload = "upload a Debian 12 cloud image";
    let none =
        || fault(format!("no node can run on any of the {} active images", all.len()), upload);
    let chosen = chosen.ok_or_else(none)?;
    let usable = usable_images(overview).into_iter();
    let known =
        named(usable.filter(|it| system_of(&it.item).0 < System::Other).map(|it| &it.label));
    match system_of(&chosen.item).0 {
        System::Other | System::Unfit => Err(warning(
            format!(
                "none is named as a current Debian, Ubuntu or Flatcar; the command takes {}",
                chosen.label
            ),
            format!("an image needs systemd and cloud-init; if that one lacks them, {upload}"),
        )),
        _ => Ok(known),
    }
}

fn describe(Flavor { name, vcpus, ram, disk, .. }: &Flavor) -> String {
    format!("{name} ({vcpus} vCPU, {ram} MiB, {disk} GB)")
}

fn flavors(overview: &Overview, chosen: Option<&Machine<'_>>) -> Check {
    let all = overview.flavors.as_ref().map_err(|error| needed(error, "its servers"))?;
    let ask = "ask the cloud's operator for one with 2 vCPUs and 4096 MiB";
    let machine = chosen.ok_or_else(|| fault("Nova shows this project no flavor", ask))?;
    let flavor = describe(machine.flavor);
    if !machine.is_enough {
        return Err(warning(format!("even the largest, {flavor}, is small for a node"), ask));
    }
    let disk = machine.root_volume.map(|size| format!(", booted from a volume of {size} GB"));
    Ok(format!("of {}, {flavor} suits a node{}", all.len(), disk.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::System::*;
    use super::*;

    #[test]
    fn an_image_is_known_by_its_name_or_its_distribution() {
        for (name, distribution, expected) in [
            ("Debian 12", "", Debian12),
            ("debian-bookworm-amd64", "", Debian12),
            ("debian-13-genericcloud", "", NewerDebian),
            ("Debian 10", "debian", Other),
            ("Ubuntu 24.04", "", Ubuntu),
            ("noble-server-cloudimg", "ubuntu", Ubuntu),
            ("Ubuntu 18.04", "", Other),
            ("Flatcar Stable 4081", "", Flatcar),
            ("Rocky Linux 9", "rocky", Other),
            ("amphora-x64-haproxy", "ubuntu", Unfit),
            ("Baremetal - Debian 12", "", Unfit),
            ("Windows Server 2022", "", Unfit),
        ] {
            assert_eq!(system(name, distribution).0, expected, "{name}");
        }
    }
}
