//! Which work a member needs that takes it out of service, and when it may be done. Pure.

use nodeup_bundle::EtcdState;

/// Less is not worth a pause.
const LEAST_GAIN: u64 = 100 << 20;
/// The rounds for which a control plane must have led, with all members healthy, before it works.
const HOLD: u32 = 3;
/// The rounds that it leaves a leader to do so, before it takes the lead itself.
const WAIT: u32 = 2 * HOLD;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    /// Restart it with this quota.
    Raise(u64),
    Defragment,
}

pub struct Facts<'a> {
    pub state: &'a EtcdState,
    /// The quota that fits the volume now, unless the spec sets one.
    pub fitting: Option<u64>,
    /// Bytes, on the volume.
    pub free: u64,
    /// It was defragmented a short while ago, or that was tried.
    pub is_resting: bool,
    /// Whether etcd has been written to since then.
    pub has_changed: bool,
}

/// Whether writes could go on for a while, if the alarm were off.
pub fn has_room(state: &EtcdState) -> bool {
    state.size <= state.quota - state.quota / 10
}

pub fn next(facts: &Facts<'_>) -> Option<Chore> {
    let Facts { state, fitting, free, is_resting, has_changed } = *facts;
    if state.alarms.iter().any(|alarm| alarm != EtcdState::NO_SPACE) {
        return None;
    }
    if let Some(quota) = fitting.filter(|quota| *quota > state.quota) {
        return Some(Chore::Raise(quota));
    }
    let gain = state.size.saturating_sub(state.in_use);
    let is_worthwhile = gain >= LEAST_GAIN.max(state.size / 2)
        || (state.is_near_quota() && gain >= state.quota / 10)
        // etcd counts pages as free only after further writes, which an alarm forbids.
        || (!state.alarms.is_empty() && !has_room(state) && has_changed);
    let copy_fits = free > state.in_use + state.in_use / 10;
    (is_worthwhile && copy_fits && !is_resting).then_some(Chore::Defragment)
}

#[derive(Debug, PartialEq)]
pub enum Move {
    Wait,
    TakeLead,
    Work,
}

/// Leading `main` is the lock on this work: only one control plane can hold it, a crash cannot
/// leave it behind, and taking it needs no write, which an alarm would refuse.
#[derive(Default)]
pub struct Turn {
    term: String,
    rounds: u32,
}

impl Turn {
    /// For each round in a row in which there is work and all members are healthy.
    pub fn next(&mut self, term: &str, leads: bool) -> Move {
        if self.term == term {
            self.rounds += 1;
        } else {
            *self = Self { term: term.into(), rounds: 0 };
        }
        match leads {
            true if self.rounds >= HOLD => Move::Work,
            false if self.rounds >= WAIT => Move::TakeLead,
            _ => Move::Wait,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const DEFRAGMENT: Option<Chore> = Some(Chore::Defragment);

    /// In MiB, under a quota of 1000.
    fn state(size: u64, in_use: u64, alarm: Option<&str>) -> EtcdState {
        let alarms = alarm.map(String::from).into_iter().collect();
        EtcdState { alarms, size: size * MIB, in_use: in_use * MIB, quota: 1000 * MIB }
    }

    fn facts(state: &EtcdState) -> Facts<'_> {
        let fitting = Some(state.quota);
        Facts { state, fitting, free: 5000 * MIB, is_resting: false, has_changed: true }
    }

    #[test]
    fn defragments_for_a_large_gain_or_near_the_quota() {
        let chore = |size, in_use| next(&facts(&state(size, in_use, None)));
        assert_eq!([chore(200, 100), chore(850, 750)], [DEFRAGMENT; 2]);
        assert_eq!([chore(90, 1), chore(700, 400), chore(850, 800), chore(0, 1)], [None; 4]);
    }

    #[test]
    fn not_again_at_once_nor_without_room_for_the_copy() {
        let state = &state(600, 200, None);
        assert_eq!(next(&Facts { is_resting: true, ..facts(state) }), None);
        assert_eq!(next(&Facts { free: 210 * MIB, ..facts(state) }), None);
    }

    #[test]
    fn a_full_database_is_tried_once_for_each_change_and_a_corrupt_one_never() {
        let full = &state(1001, 1000, Some("NOSPACE"));
        assert_eq!(next(&facts(full)), DEFRAGMENT);
        assert_eq!(next(&Facts { has_changed: false, ..facts(full) }), None);
        assert_eq!(next(&facts(&state(500, 500, Some("NOSPACE")))), None);
        assert_eq!(next(&facts(&state(1001, 1, Some("CORRUPT")))), None);
        assert!(has_room(&state(900, 900, None)) && !has_room(&state(901, 1, None)));
    }

    #[test]
    fn the_quota_follows_the_volume_up_and_never_down() {
        let state = &state(10, 10, None);
        let with = |fitting| next(&Facts { fitting, ..facts(state) });
        assert_eq!(with(Some(2000 * MIB)), Some(Chore::Raise(2000 * MIB)));
        assert_eq!([with(Some(500 * MIB)), with(None)], [None; 2]);
    }

    #[test]
    fn a_leader_gets_to_work_before_another_takes_the_lead() {
        let rounds_until = |turn: &mut Turn, term, leads, wanted| {
            (1..99).find(|_| turn.next(term, leads) == wanted)
        };
        let turn = &mut Turn::default();
        assert_eq!(rounds_until(turn, "2", false, Move::TakeLead), Some(7));
        // What it saw under another leader does not count.
        assert_eq!(rounds_until(turn, "3", true, Move::Work), Some(4));
        assert_eq!(rounds_until(turn, "4", false, Move::Work), None);
    }
}
