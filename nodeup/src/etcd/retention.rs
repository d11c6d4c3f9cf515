//! Which backups may go. Pure.

use std::collections::{BTreeMap, BTreeSet};

use nodeup_bundle::BackupState as State;

use super::backup_id::BackupId;

/// These stay whatever their age, so that a cluster that was down for long, or a wrong clock, does
/// not lose them all.
const NEWEST: usize = 5;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// Until then another control plane may still be writing it.
const ABANDONED_AFTER: i64 = 6 * HOUR;

/// Keeps all of the last hour, one an hour for a week, and then one a day, as kops does.
pub fn surplus(backups: &BTreeMap<BackupId, State>, now: i64, days: u32) -> Vec<BackupId> {
    let whole = backups.iter().filter(|(_, state)| **state != State::Incomplete);
    let newest: Vec<&BackupId> = whole.rev().take(NEWEST).map(|(id, _)| id).collect();
    // The first backup of each period is kept, so that no later backup displaces one that was kept.
    let mut periods = BTreeSet::new();
    let mut goes = |id: &BackupId, state: State| {
        let age = now - id.time;
        let period = if age < 7 * DAY { HOUR } else { DAY };
        match state {
            State::Incomplete => age > ABANDONED_AFTER,
            _ if age > i64::from(days) * DAY => true,
            _ if id.is_manual || state == State::Held => false,
            _ => !periods.insert((period, id.time / period)) && age >= HOUR,
        }
    };
    let surplus = backups.iter().filter(|(id, state)| goes(id, **state) && !newest.contains(id));
    surplus.map(|(id, _)| *id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 20_000 * DAY;

    fn aged(age: i64) -> BackupId {
        BackupId { time: NOW - age, is_manual: false }
    }

    fn whole(ages: impl IntoIterator<Item = i64>) -> BTreeMap<BackupId, State> {
        ages.into_iter().map(|age| (aged(age), State::Whole)).collect()
    }

    #[test]
    fn a_month_of_pruning_after_each_backup_leaves_every_hour_and_then_every_day() {
        let mut backups = BTreeMap::new();
        for age in (0..=30 * DAY / 900).rev().map(|quarter| quarter * 900) {
            backups.insert(aged(age), State::Whole);
            for id in surplus(&backups, NOW - age, 20) {
                backups.remove(&id);
            }
        }
        let quarters = (0..4).map(|quarter| quarter * 900);
        let (hours, days) = ((1..7 * 24).map(|it| it * HOUR), (7..=20).map(|it| it * DAY));
        assert_eq!(backups, whole(quarters.chain(hours).chain(days)));
    }

    #[test]
    fn the_newest_whole_ones_stay_however_old() {
        let mut backups = whole((100..107).map(|days| days * DAY));
        backups.extend((1..9).map(|minutes| (aged(minutes * 60), State::Incomplete)));
        assert_eq!(surplus(&backups, NOW, 0), [aged(106 * DAY), aged(105 * DAY)]);
    }

    #[test]
    fn manual_and_held_ones_expire_but_are_not_thinned() {
        let manual = |age| BackupId { is_manual: true, ..aged(age) };
        let mut backups = whole([1, 2, 3, 4, 5, DAY - 1, DAY]);
        backups.extend(
            [manual(DAY - 2), manual(DAY - 3), manual(3 * DAY)].map(|id| (id, State::Whole)),
        );
        backups.insert(aged(DAY - 4), State::Held);
        assert_eq!(surplus(&backups, NOW, 2), [manual(3 * DAY), aged(DAY - 1)]);
    }

    #[test]
    fn an_incomplete_one_goes_once_nobody_can_be_writing_it() {
        let backups = [aged(HOUR), aged(DAY)].map(|id| (id, State::Incomplete)).into();
        assert_eq!(surplus(&backups, NOW, 90), [aged(DAY)]);
    }
}
