//! A slot is one server's place in its group. Its ports and its floating IP outlive the server.

use std::rc::Rc;

use derive_more::Display;
use nodeup_bundle::stem;
use serde::{Deserialize, Serialize};

use super::{Group, Role};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize)]
#[display("{group}-{number}")]
#[serde(into = "String", try_from = "String")]
pub struct SlotId {
    pub group: Rc<str>,
    /// From 1.
    pub number: u32,
}

impl SlotId {
    pub fn new(group: &str, number: u32) -> Self {
        Self { group: group.into(), number }
    }

    /// Marks and a roll's journal store a slot as `<group>-<number>`, and the marks of its further
    /// ports as `<group>/<subnet>-<number>`. Only their readers call this.
    pub fn decode(stored: &str) -> Option<Self> {
        let (group, number) = stored.rsplit_once('-')?;
        Some(Self::new(group.split('/').next()?, number.parse().ok()?))
    }

    /// That of its group, if `groups` has it.
    pub fn role(&self, groups: &[Group]) -> Option<Role> {
        groups.iter().find(|it| *it.name == *self.group).map(|it| it.role)
    }

    /// Slots take their group's subnets and zones in turn, so a gap moves no other slot.
    pub fn pick<'a, T>(&self, choices: &'a [T]) -> Option<&'a T> {
        choices.get((self.number.checked_sub(1)? as usize).checked_rem(choices.len())?)
    }
}

impl From<SlotId> for String {
    fn from(slot: SlotId) -> Self {
        slot.to_string()
    }
}

impl TryFrom<String> for SlotId {
    type Error = &'static str;

    fn try_from(stored: String) -> Result<Self, Self::Error> {
        Self::decode(&stored).ok_or("expected the name of a slot")
    }
}

/// Whether the names of the servers in some slot of this group start with `given`.
pub fn is_stem_in(group: &str, given: &str) -> bool {
    let Some((start, end)) = given.rsplit_once('-') else { return false };
    // A stem that is too long ends in a hash, and keeps only the start of the group's name.
    let hashed = stem(&format!("{group}-{}", u32::MAX));
    match end.parse::<u32>() {
        Ok(number) if stem(&format!("{group}-{number}")) == given => true,
        _ => hashed.rsplit_once('-').is_some_and(|it| (it.0, it.1.len()) == (start, end.len())),
    }
}
