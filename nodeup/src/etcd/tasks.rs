//! Decides which maintenance task a member needs, and when it may pause for it. Pure.

use nodeup_bundle::EtcdState;

/// A defragmentation that frees fewer bytes is not worth the pause.
const LEAST_GAIN: u64 = 100 << 20;
/// The rounds for which a control plane must have led, with all members healthy, before it works.
const LEAD_ROUNDS: u32 = 3;
/// The rounds that a follower leaves the leader for its own tasks, before it takes the lead.
const WAIT_ROUNDS: u32 = 2 * LEAD_ROUNDS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Restart it with this quota.
    RaiseQuota(u64),
    Defragment,
}

pub struct Usage<'a> {
    pub state: &'a EtcdState,
    /// The quota that fits the volume now, unless the spec sets one.
    pub fitting: Option<u64>,
    /// The free bytes on the volume.
    pub free: u64,
    /// It was defragmented a short while ago, or that was tried.
    pub is_cooling_down: bool,
    /// Whether etcd has been written to since then.
    pub has_changed: bool,
}

/// Whether writes could go on for a while, if the alarm were off.
pub fn has_room(state: &EtcdState) -> bool {
    state.size <= state.quota - state.quota / 10
}

pub fn next(usage: &Usage<'_>) -> Option<Task> {
    let Usage { state, fitting, free, is_cooling_down, has_changed } = *usage;
    if state.alarms.iter().any(|alarm| alarm != EtcdState::NO_SPACE) {
        return None;
    }
    if let Some(quota) = fitting.filter(|quota| *quota > state.quota) {
        return Some(Task::RaiseQuota(quota));
    }
    let gain = state.size.saturating_sub(state.in_use);
    let is_worthwhile = gain >= LEAST_GAIN.max(state.size / 2)
        || (state.is_near_quota() && gain >= state.quota / 10)
        // etcd counts pages as free only after further writes, which an alarm forbids.
        || (!state.alarms.is_empty() && !has_room(state) && has_changed);
    let copy_fits = free > state.in_use + state.in_use / 10;
    (is_worthwhile && copy_fits && !is_cooling_down).then_some(Task::Defragment)
}

#[derive(Debug, PartialEq)]
pub enum LockStep {
    Wait,
    TakeLead,
    Work,
}

/// Leading `main` is the lock on this work: only one control plane can hold it, a crash cannot
/// leave it behind, and taking it needs no write, which an alarm would refuse.
#[derive(Default)]
pub struct LeaderLock {
    term: String,
    rounds: u32,
}

impl LeaderLock {
    /// Called in each consecutive round in which there is a task and all members are healthy.
    pub fn next(&mut self, term: &str, leads: bool) -> LockStep {
        if self.term == term {
            self.rounds += 1;
        } else {
            *self = Self { term: term.into(), rounds: 0 };
        }
        match leads {
            true if self.rounds >= LEAD_ROUNDS => LockStep::Work,
            false if self.rounds >= WAIT_ROUNDS => LockStep::TakeLead,
            _ => LockStep::Wait,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const DEFRAGMENT: Option<Task> = Some(Task::Defragment);

    /// In MiB, under a quota of 1000.
    fn state(size: u64, in_use: u64, alarm: Option<&str>) -> EtcdState {
        let alarms = alarm.map(String::from).into_iter().collect();
        EtcdState { alarms, size: size * MIB, in_use: in_use * MIB, quota: 1000 * MIB }
    }

    fn usage(state: &EtcdState) -> Usage<'_> {
        let fitting = Some(state.quota);
        Usage { state, fitting, free: 5000 * MIB, is_cooling_down: false, has_changed: true }
    }

    #[test]
    fn defragments_for_a_large_gain_or_near_the_quota() {
        let task = |size, in_use| next(&usage(&state(size, in_use, None)));
        assert_eq!([task(200, 100), task(850, 750)], [DEFRAGMENT; 2]);
        assert_eq!([task(90, 1), task(700, 400), task(850, 800), task(0, 1)], [None; 4]);
    }

    #[test]
    fn not_again_at_once_nor_without_room_for_the_copy() {
        let state = &state(600, 200, None);
        assert_eq!(next(&Usage { is_cooling_down: true, ..usage(state) }), None);
        assert_eq!(next(&Usage { free: 210 * MIB, ..usage(state) }), None);
    }

    #[test]
    fn a_full_database_is_tried_once_for_each_change_and_a_corrupt_one_never() {
        let full = &state(1001, 1000, Some("NOSPACE"));
        assert_eq!(next(&usage(full)), DEFRAGMENT);
        assert_eq!(next(&Usage { has_changed: false, ..usage(full) }), None);
        assert_eq!(next(&usage(&state(500, 500, Some("NOSPACE")))), None);
        assert_eq!(next(&usage(&state(1001, 1, Some("CORRUPT")))), None);
        assert!(has_room(&state(900, 900, None)) && !has_room(&state(901, 1, None)));
    }

    #[test]
    fn the_quota_follows_the_volume_up_and_never_down() {
        let state = &state(10, 10, None);
        let with = |fitting| next(&Usage { fitting, ..usage(state) });
        assert_eq!(with(Some(2000 * MIB)), Some(Task::RaiseQuota(2000 * MIB)));
        assert_eq!([with(Some(500 * MIB)), with(None)], [None; 2]);
    }

    #[test]
    fn a_leader_gets_to_work_before_another_takes_the_lead() {
        let rounds_until = |lock: &mut LeaderLock, term, leads, wanted| {
            (1..99).find(|_| lock.next(term, leads) == wanted)
        };
        let lock = &mut LeaderLock::default();
        assert_eq!(rounds_until(lock, "2", false, LockStep::TakeLead), Some(7));
        // What it saw under another leader does not count.
        assert_eq!(rounds_until(lock, "3", true, LockStep::Work), Some(4));
        assert_eq!(rounds_until(lock, "4", false, LockStep::Work), None);
    }
}
