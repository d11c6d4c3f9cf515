//! What an update does to the add-ons, in words that hold no secret.

use nodeup_bundle::{Addon, AddonContent, Addons, PodNetwork};

use crate::error::{Error, Result};

/// One line for each add-on that comes, changes or goes. `live` is what was last published.
pub fn changes(live: Option<&Addons>, wanted: &Addons) -> Result<Vec<String>> {
    if let Some(live) = live {
        keep_pod_network(&live.pod_network, &wanted.pod_network)?;
    }
    let before = live.map_or(&[][..], |live| &live.list);
    let mut lines = Vec::new();
    for addon in &wanted.list {
        let label = label(addon);
        lines.extend(match before.iter().find(|old| old.name == addon.name) {
            None => Some(format!("+ {label}")),
            Some(old) if version(old) != version(addon) => {
                Some(format!("~ {} -> {}", self::label(old), version(addon).unwrap_or_default()))
            }
            Some(old) => (old != addon).then(|| format!("~ {label}: settings")),
        });
    }
    let gone = before.iter().filter(|old| wanted.list.iter().all(|addon| addon.name != old.name));
    lines.extend(gone.map(|old| format!("- {}", label(old))));
    Ok(lines)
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

fn keep_pod_network(live: &PodNetwork, wanted: &PodNetwork) -> Result<()> {
    let settings = (live.settings.iter())
        .filter_map(|(field, was)| Some((field.as_str(), was, wanted.settings.get(field)?)));
    let mut fields = [("networking", &live.name, &wanted.name)].into_iter().chain(settings);
    match fields.find(|(_, was, now)| was != now) {
        None => Ok(()),
        Some((field, was, now)) => Err(Error::new(format!(
            "spec.{field} of a live cluster cannot change from {was} to {now}"
        ))
        .detail("running pods would lose their network; nothing was changed")
        .hint(format!("set it back to {was}, or move the workloads to a new cluster"))),
    }
}
