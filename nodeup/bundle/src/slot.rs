//! How a slot names its servers, and how its port says that the cluster is working on it.

use std::fmt;

/// The cluster numbers its slots from here and kopstack stays below, so they never make the same one.
pub const FIRST_CLUSTER_SLOT: u32 = 10001;

const LONGEST_HOST_NAME: usize = 63;
/// A server is named `<stem>-<suffix>`, with this many random digits of base 36.
pub const SUFFIX_LENGTH: usize = 6;

/// A DNS label that leaves room for the suffix. One that is too long ends in its hash, so that
/// slots stay apart.
pub fn stem(slot: &str) -> String {
    let room = LONGEST_HOST_NAME - SUFFIX_LENGTH - 1;
    let label = slot.to_ascii_lowercase().replace(['_', '.'], "-");
    if label.len() <= room {
        return label;
    }
    let hash = format!("-{:.12}", crate::sha256(slot.as_bytes()));
    format!("{label:.0$}{hash}", room - hash.len())
}

/// What the cluster is doing with a slot. A slot at rest has no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotState {
    /// Its first server is being made.
    Building,
    /// The cloud refused its server. The autoscaler will remove it.
    Failed,
    /// It is being removed, and no longer counts towards its group's size.
    Leaving,
    /// Its server is being started, rebooted or replaced.
    Healing,
    /// Its server could not be stopped, and may still be writing. It no longer counts either.
    Stranded,
}

impl SlotState {
    const ALL: [Self; 5] =
        [Self::Building, Self::Failed, Self::Leaving, Self::Healing, Self::Stranded];

    /// These words are a stored format.
    fn word(self) -> &'static str {
        match self {
            Self::Building => "building",
            Self::Failed => "failed",
            Self::Leaving => "leaving",
            Self::Healing => "healing",
            Self::Stranded => "stranded",
        }
    }

    /// The state in the description of a slot's own port, with the reason that follows it.
    pub fn read(description: &str) -> Option<(Self, &str)> {
        // The mark has four words.
        let mut parts = description.splitn(6, ' ').skip(4);
        let word = parts.next()?.strip_prefix("state=")?;
        let state = Self::ALL.into_iter().find(|state| state.word() == word)?;
        Some((state, parts.next().unwrap_or_default()))
    }

    /// The description for a slot with this mark. Neutron takes 255 characters.
    pub fn describe(self, mark: &str, reason: &str) -> String {
        let words = Vec::from_iter(reason.split_whitespace());
        format!("{:.255}", format!("{mark} state={self} {}", words.join(" "))).trim_end().into()
    }

    /// Whether the slot counts towards its group's size.
    pub fn counts(self) -> bool {
        !matches!(self, Self::Leaving | Self::Stranded)
    }
}

impl fmt::Display for SlotState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.word())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARK: &str = "kopstack/v1 a.example.org 0123456789ab nodes-10001";

    #[test]
    fn a_state_follows_the_mark_and_is_told_from_a_persons_note() {
        let description = SlotState::Failed.describe(MARK, "No valid\n host");
        assert_eq!(description, format!("{MARK} state=failed No valid host"));
        assert_eq!(SlotState::read(&description), Some((SlotState::Failed, "No valid host")));
        for state in SlotState::ALL {
            assert_eq!(SlotState::read(&state.describe(MARK, "")), Some((state, "")));
        }
        assert_eq!(SlotState::read(MARK), None);
        assert_eq!(SlotState::read(&format!("{MARK} failed last week")), None);
        assert_eq!(SlotState::Failed.describe(MARK, &"é".repeat(300)).chars().count(), 255);
    }

    #[test]
    fn stems_are_dns_labels_that_stay_apart() {
        assert_eq!(stem("GPU_pool.a-1"), "gpu-pool-a-1");
        let long = |number| stem(&format!("{}-{number}", "x".repeat(60)));
        assert_eq!(long(1).len() + 1 + SUFFIX_LENGTH, 63);
        assert_ne!(long(1), long(2));
    }
}
