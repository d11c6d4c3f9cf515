//! How far a slot's repair has come. It is kept on the slot's port, so that another leader goes on
//! from there.

use nodeup_bundle::SlotState;

use crate::workers::Slot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Starting,
    Rebooting,
    Rebooted,
    /// The slot still has its old server. No new one is made in this step, so none is mistaken for it.
    Replacing(Attempt),
    Refilling(Attempt),
    Joining(Attempt),
    /// The last attempt did not join. Its server is kept for its console.
    GivenUp,
    Stranded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attempt {
    First,
    /// The server before it never joined.
    Last,
}

/// These words are a stored format, and `get instances` shows them.
const REASONS: [(Step, &str); 11] = [
    (Step::Starting, "starting its server"),
    (Step::Rebooting, "rebooting its server"),
    (Step::Rebooted, "waiting for its node after a reboot"),
    (Step::Replacing(Attempt::First), "removing its failed server"),
    (Step::Replacing(Attempt::Last), "removing a server that never joined"),
    (Step::Refilling(Attempt::First), "making a new server"),
    (Step::Refilling(Attempt::Last), "making a new server, since the last never joined"),
    (Step::Joining(Attempt::First), "waiting for its new server to join"),
    (Step::Joining(Attempt::Last), "waiting for its new server to join, since the last never did"),
    (Step::GivenUp, "two servers in a row never joined"),
    (Step::Stranded, "its server does not stop"),
];

impl Step {
    pub fn of(slot: &Slot) -> Option<Self> {
        let named = REASONS.iter().find(|(_, reason)| *reason == slot.reason).map(|it| it.0);
        match slot.state? {
            SlotState::Stranded => Some(Self::Stranded),
            // Another version's words count as the mildest step.
            SlotState::Healing => {
                Some(named.filter(|step| *step != Self::Stranded).unwrap_or(Self::Starting))
            }
            _ => None,
        }
    }

    pub fn state(self) -> SlotState {
        if self == Self::Stranded { SlotState::Stranded } else { SlotState::Healing }
    }

    pub fn reason(self) -> &'static str {
        REASONS.iter().find(|(step, _)| *step == self).map_or("", |(_, reason)| reason)
    }
}
