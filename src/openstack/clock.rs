//! The cloud's time, from the `Date` of its replies. What the cloud or a server will judge must not
//! depend on the clock of the machine that runs kopstack.

use jiff::{SignedDuration, Timestamp};

use super::Reply;

/// `Date` has whole seconds and takes time to arrive, so a smaller difference means nothing.
const NOISE: SignedDuration = SignedDuration::from_secs(10);
const WORTH_NAMING: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// How far it is ahead of ours.
    lead: SignedDuration,
}

impl Clock {
    pub(super) fn ahead_by(seconds: i64) -> Self {
        let lead = SignedDuration::from_secs(seconds);
        Self { lead: if lead.abs() > NOISE { lead } else { SignedDuration::ZERO } }
    }

    /// Ours, if the reply does not tell the time.
    pub(super) fn of(reply: &Reply) -> Self {
        Self::ahead_by(reply.clock_lead().unwrap_or(0))
    }

    pub fn now(self) -> Timestamp {
        let ours = Timestamp::now();
        ours.checked_add(self.lead).unwrap_or(ours)
    }

    /// The warning, if our clock is far from this one.
    pub(super) fn skew(self) -> Option<String> {
        let minutes = self.lead.abs().as_secs().saturating_add(30) / 60;
        let way = if self.lead.is_positive() { "behind" } else { "ahead of" };
        (self.lead.abs() > WORTH_NAMING).then(|| {
            format!(
                "this machine's clock is {:#} {way} the cloud's. Certificates take their time \
                 from the cloud; to set this one:  timedatectl set-ntp true",
                SignedDuration::from_mins(minutes)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_difference_counts_and_only_a_large_one_is_named() {
        assert!(Clock::ahead_by(-3).lead.is_zero());
        assert_eq!(Clock::ahead_by(40).skew(), None);
        assert!(Clock::ahead_by(7199).skew().unwrap().contains("is 2h behind the cloud's"));
        assert!(Clock::ahead_by(-300).skew().unwrap().contains("is 5m ahead of the cloud's"));
    }
}
