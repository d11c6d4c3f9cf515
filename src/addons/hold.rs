//! Keeping add-ons as they are published, where a saved plan did not show their change.

use nodeup_bundle::{Addon, Addons};

/// `wanted` for the add-ons that one of the plan's `lines` names, and `live` for the others.
pub fn hold(live: &Addons, mut wanted: Addons, lines: &[String]) -> Addons {
    if lines.is_empty() {
        return live.clone();
    }
    let is_named = |addon: &Addon| {
        let mut rests = lines.iter().filter_map(|line| line.strip_prefix(&addon.name));
        rests.any(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let published = |addon: &Addon| live.list.iter().find(|it| it.name == addon.name).cloned();
    let chosen = |addon: Addon| if is_named(&addon) { Some(addon) } else { published(&addon) };
    let mut list = Vec::from_iter(wanted.list.drain(..).filter_map(chosen));
    let is_dropped =
        |addon: &&Addon| !is_named(addon) && list.iter().all(|it| it.name != addon.name);
    let dropped = Vec::from_iter(live.list.iter().filter(is_dropped).cloned());
    list.extend(dropped);
    Addons { list, ..wanted }
}
