//! What an update does to the add-ons, in words that hold no secret.

use nodeup_bundle::{Addon, AddonContent, Addons, PodNetwork};

use crate::channel::Versions;
use crate::error::{Error, Result};
use crate::spec::Cluster;

/// The add-ons that go and those that come. One that changes is in both lists.
pub fn changes(live: &Addons, wanted: &Addons) -> (Vec<String>, Vec<String>) {
    let gone =
        Vec::from_iter(live.list.iter().filter(|addon| !wanted.list.contains(addon)).map(label));
    let new = wanted.list.iter().filter(|addon| !live.list.contains(addon)).map(label);
    let new =
        new.map(|label| if gone.contains(&label) { label + " with other settings" } else { label });
    let new = new.collect();
    (gone, new)
}

/// The name, the old and the new version of each add-on that stays and gets another.
pub fn moves(
    live: &Addons,
    cluster: &Cluster,
    versions: &Versions,
) -> Vec<(String, String, String)> {
    let moved = super::enabled(cluster).filter_map(|name| {
        let old = version(live.list.iter().find(|addon| addon.name == name)?)?;
        let new = super::version(name, cluster, versions).filter(|new| new != old)?;
        Some((name.into(), old.into(), new))
    });
    moved.collect()
}

fn version(addon: &Addon) -> Option<&str> {
    match &addon.content {
        AddonContent::Bundled(bundled) => bundled.version.as_deref(),
        _ => None,
    }
}

fn label(addon: &Addon) -> String {
    version(addon).map_or_else(|| addon.name.clone(), |version| format!("{} {version}", addon.name))
}

pub fn keep_pod_network(live: &PodNetwork, wanted: &PodNetwork) -> Result<()> {
    let settings = (live.settings.iter())
        .filter_map(|(field, was)| Some((field.as_str(), was, wanted.settings.get(field)?)));
    let mut fields = [("networking", &live.name, &wanted.name)].into_iter().chain(settings);
    let Some((field, was, now)) = fields.find(|(_, was, now)| was != now) else { return Ok(()) };
    Err(Error::new(format!("spec.{field} of a live cluster cannot change from {was} to {now}"))
        .detail("running pods would lose their network; nothing was changed")
        .hint(format!("set it back to {was}, or move the workloads to a new cluster")))
}
