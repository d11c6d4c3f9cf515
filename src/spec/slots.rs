//! A slot is one server's place in its group. Its ports and its floating IP outlive the server.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use super::Group;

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

/// The slots that each group is to have.
#[derive(Clone, Default)]
pub struct Members(BTreeMap<Rc<str>, BTreeSet<u32>>);

impl Members {
    /// As many as the spec asks for.
    pub fn of(groups: &[Group]) -> Self {
        Self(
            groups
                .iter()
                .map(|it| (it.name.as_str().into(), (1..=it.min_size).collect()))
                .collect(),
        )
    }

    pub fn contains(&self, slot: &SlotId) -> bool {
        self.0.get(&slot.group).is_some_and(|numbers| numbers.contains(&slot.number))
    }

    pub fn in_group(&self, group: &str) -> impl Iterator<Item = SlotId> {
        self.0.get_key_value(group).into_iter().flat_map(|(group, numbers)| {
            numbers.iter().map(|&number| SlotId { group: Rc::clone(group), number })
        })
    }

    /// The first `count` slots that the group does not have.
    pub fn spare(&self, group: &str, count: u32) -> impl Iterator<Item = SlotId> {
        let all = (1..).map(move |number| SlotId::new(group, number));
        all.filter(|slot| !self.contains(slot)).take(count as usize)
    }
}

impl Extend<SlotId> for Members {
    fn extend<T: IntoIterator<Item = SlotId>>(&mut self, slots: T) {
        for SlotId { group, number } in slots {
            self.0.entry(group).or_default().insert(number);
        }
    }
}
