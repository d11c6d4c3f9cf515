//! All that the cloud holds, and what is due to happen to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::http::{Fault, Result};
use super::schema::Kind;
use super::table::Table;
use super::{Options, Service, Work, keystone, quota, swift};

pub type Row = Arc<Value>;
type Event = Box<dyn FnOnce(&mut Cloud) + Send>;

#[derive(Default)]
pub struct Cloud {
    pub options: Options,
    pub origins: Vec<(Service, String)>,
    pub project_id: String,
    pub identity: keystone::Identity,
    pub account: swift::Account,
    /// By the kind's title, since two services may use the same wrapper.
    tables: BTreeMap<&'static str, Table>,
    /// What each change replaced, since the current write began.
    replaced: Vec<(&'static str, String, Option<Row>)>,
    /// By when each is due, and then by its number.
    pending: BTreeMap<(Instant, u64), Event>,
    events_so_far: u64,
}

impl Cloud {
    pub fn new(options: Options) -> Self {
        Self { options, project_id: new_token(), ..Self::default() }
    }

    pub fn origin(&self, service: Service) -> &str {
        self.origins.iter().find(|entry| entry.0 == service).map_or("", |entry| &entry.1)
    }

    pub fn owns(&self, item: &Value) -> bool {
        item["project_id"] == self.project_id || item["_project_id"] == self.project_id
    }

    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Row> + use<'_> {
        self.tables.get(kind.title).into_iter().flat_map(Table::all)
    }

    /// The resources whose `key` has this value.
    pub fn having(&self, kind: &Kind, key: &str, value: &Value) -> Vec<Row> {
        self.tables.get(kind.title).map(|table| table.having(key, value)).unwrap_or_default()
    }

    pub fn has(&self, kind: &Kind, key: &str, value: &Value) -> bool {
        !self.having(kind, key, value).is_empty()
    }

    /// How many resources have this text under `key`.
    pub fn count(&self, kind: &Kind, key: &str, text: &str) -> usize {
        self.tables.get(kind.title).map_or(0, |table| table.count(key, text))
    }

    pub fn find(&self, kind: &Kind, id: &str) -> Option<Row> {
        self.tables.get(kind.title)?.find(id).cloned()
    }

    pub fn get(&self, kind: &Kind, id: &str) -> Result<Row> {
        self.find(kind, id).ok_or_else(|| kind.not_found(id))
    }

    /// For an id in a request's body, which Nova and Cinder refuse with 400 rather than 404.
    pub fn referenced(&self, kind: &Kind, id: &str) -> Result<Row> {
        self.get(kind, id).map_err(Fault::into_bad)
    }

    pub fn put(&mut self, kind: &Kind, item: Value) -> Row {
        let row = Row::new(item);
        self.replace(kind, row.id(), Some(row.clone()));
        row
    }

    /// Overwrites some keys of a resource, if it still exists.
    pub fn set(&mut self, kind: &Kind, id: &str, changes: Value) {
        if let Some(row) = self.find(kind, id) {
            self.put(kind, row.with(changes));
        }
    }

    pub fn set_having(&mut self, kind: &Kind, key: &str, value: &Value, changes: Value) {
        self.having(kind, key, value)
            .iter()
            .for_each(|it| self.set(kind, it.id(), changes.clone()));
    }

    pub fn remove(&mut self, kind: &Kind, id: &str) {
        self.replace(kind, id, None);
    }

    pub fn remove_having(&mut self, kind: &Kind, key: &str, value: &Value) {
        self.having(kind, key, value).iter().for_each(|row| self.remove(kind, row.id()));
    }

    fn replace(&mut self, kind: &Kind, id: &str, new: Option<Row>) {
        let old = self.tables.entry(kind.title).or_default().replace(id, new);
        self.replaced.push((kind.title, id.into(), old));
    }

    /// Lets `event` happen once the build time has passed.
    pub fn later(&mut self, event: impl FnOnce(&mut Cloud) + Send + 'static) {
        self.after(Work::Other, event);
    }

    /// Lets `event` happen once the time that this work takes has passed.
    pub fn after(&mut self, work: Work, event: impl FnOnce(&mut Cloud) + Send + 'static) {
        if let Some(due) = Instant::now().checked_add(self.options.build_time(work)) {
            self.pending.insert((due, self.events_so_far), Box::new(event));
            self.events_so_far += 1;
        }
    }

    /// Nobody can look between requests, so what is due happens when the next one arrives.
    pub fn catch_up(&mut self) {
        while let Some(next) = self.pending.first_entry().filter(|it| it.key().0 <= Instant::now())
        {
            next.remove()(self);
        }
        self.replaced.clear();
    }

    /// Keeps nothing of a write that fails half way or ends up over the service's quota.
    pub fn atomically<T>(
        &mut self,
        service: Service,
        write: impl FnOnce(&mut Cloud) -> Result<T>,
    ) -> Result<T> {
        let (changes, events) = (self.replaced.len(), self.events_so_far);
        let before = quota::usage(self, service);
        let outcome =
            write(self).and_then(|done| quota::check(self, service, &before).map(|()| done));
        if outcome.is_err() {
            for (table, id, old) in self.replaced.drain(changes..).rev() {
                self.tables.entry(table).or_default().replace(&id, old);
            }
            self.pending.retain(|&(_, number), _| number < events);
        }
        outcome
    }
}

/// Reading JSON whose shape has been checked already. What is absent reads as empty.
pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn number(&self) -> u64;
    fn id(&self) -> &str;
    fn merge(&mut self, changes: Value);
    fn with(&self, changes: Value) -> Value;
    /// `None` if there is no such key.
    fn without(&self, key: &str) -> Option<Value>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn number(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn id(&self) -> &str {
        self["id"].text()
    }

    fn merge(&mut self, changes: Value) {
        if let (Value::Object(entries), Value::Object(changes)) = (self, changes) {
            entries.extend(changes);
        }
    }

    fn with(&self, changes: Value) -> Value {
        let mut merged = self.clone();
        merged.merge(changes);
        merged
    }

    fn without(&self, key: &str) -> Option<Value> {
        let mut entries = self.as_object()?.clone();
        entries.remove(key).map(|_| entries.into())
    }
}

pub fn new_token() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub fn new_id() -> String {
    let hex = |digits: usize| format!("{:0digits$x}", fastrand::u64(..1 << (4 * digits)));
    format!("{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12))
}

/// No two services write a time alike, and several leave out the zone.
pub fn now(service: Service) -> String {
    let format = match service {
        Service::Neutron | Service::Nova | Service::Glance => "%FT%TZ",
        Service::Octavia => "%FT%T",
        Service::Cinder | Service::Designate | Service::Swift => "%FT%T%.6f",
        Service::Keystone => "%FT%T%.6fZ",
    };
    jiff::Timestamp::now().strftime(format).to_string()
}
