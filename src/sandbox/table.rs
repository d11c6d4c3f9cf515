//! The resources of one kind, indexed by whichever keys they are looked up by.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::cloud::{Json, Row};

/// Ids by the text under one key. `list/key` stands for that key of each item of a list.
type Index = HashMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Table {
    /// By id: lists come in no order that a client could rely on.
    rows: BTreeMap<String, Row>,
    /// Each is built when its key is first asked for.
    indexes: RefCell<BTreeMap<String, Index>>,
}

impl Table {
    pub fn all(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    pub fn find(&self, id: &str) -> Option<&Row> {
        self.rows.get(id)
    }

    pub fn having(&self, key: &str, value: &Value) -> Vec<Row> {
        let Some(text) = value.as_str() else {
            return self.all().filter(|row| row[key] == *value).cloned().collect();
        };
        self.look_up(key, text, |ids| ids.iter().filter_map(|id| self.find(id)).cloned().collect())
    }

    pub fn count(&self, key: &str, text: &str) -> usize {
        self.look_up(key, text, BTreeSet::len)
    }

    fn look_up<T: Default>(
        &self,
        key: &str,
        text: &str,
        read: impl FnOnce(&BTreeSet<String>) -> T,
    ) -> T {
        let mut indexes = self.indexes.borrow_mut();
        let index = indexes.entry(key.into()).or_insert_with(|| {
            let mut index = Index::new();
            self.all().for_each(|row| enter(&mut index, key, row));
            index
        });
        index.get(text).map(read).unwrap_or_default()
    }

    /// Stores `new` under `id`, or nothing, and returns what was there.
    pub fn replace(&mut self, id: &str, new: Option<Row>) -> Option<Row> {
        let old = self.rows.remove(id);
        for (key, index) in self.indexes.get_mut() {
            for text in old.iter().flat_map(|old| texts(old, key)) {
                index.entry(text.into()).or_default().remove(id);
            }
            new.iter().for_each(|new| enter(index, key, new));
        }
        self.rows.extend(new.map(|new| (id.into(), new)));
        old
    }
}

fn enter(index: &mut Index, key: &str, row: &Value) {
    for text in texts(row, key) {
        index.entry(text.into()).or_default().insert(row.id().into());
    }
}

fn texts<'a>(row: &'a Value, key: &'a str) -> impl Iterator<Item = &'a str> {
    let (holders, key) = match key.split_once('/') {
        Some((list, key)) => (row[list].items(), key),
        None => (std::slice::from_ref(row), key),
    };
    holders.iter().filter_map(move |holder| holder[key].as_str())
}
