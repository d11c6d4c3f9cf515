//! All that the cloud holds, and what is due to happen to it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::http::{Fault, Result};
use super::schema::Kind;
use super::{Options, Service, keystone, quota, swift};

/// Shared, so that a snapshot of all tables is cheap.
pub type Row = Arc<Value>;
type Event = Box<dyn FnOnce(&mut Cloud) + Send>;
/// Two services may use the same plural.
type Table = (&'static str, &'static str);

fn table(kind: &Kind) -> Table {
    (kind.title, kind.many)
}

pub struct Cloud {
    pub options: Options,
    pub origins: Vec<(Service, String)>,
    pub project_id: String,
    pub identity: keystone::Identity,
    pub account: swift::Account,
    /// By kind, then by id: lists come in no order that a client could rely on.
    tables: BTreeMap<Table, BTreeMap<String, Row>>,
    pending: VecDeque<(Instant, Event)>,
}

impl Cloud {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            origins: Vec::new(),
            project_id: new_token(),
            identity: keystone::Identity::new(),
            account: swift::Account::default(),
            tables: BTreeMap::new(),
            pending: VecDeque::new(),
        }
    }

    pub fn origin(&self, service: Service) -> &str {
        self.origins.iter().find(|entry| entry.0 == service).map_or("", |entry| &entry.1)
    }

    pub fn owns(&self, item: &Value) -> bool {
        item["project_id"] == self.project_id || item["_project_id"] == self.project_id
    }

    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Row> + use<'_> {
        self.tables.get(&table(kind)).into_iter().flat_map(BTreeMap::values)
    }

    /// The resources whose `key` has this value.
    pub fn having(&self, kind: &Kind, key: &str, value: &Value) -> Vec<Row> {
        self.all(kind).filter(|item| item[key] == *value).cloned().collect()
    }

    pub fn find(&self, kind: &Kind, id: &str) -> Option<Row> {
        self.tables.get(&table(kind))?.get(id).cloned()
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
        self.tables.entry(table(kind)).or_default().insert(row.id().into(), row.clone());
        row
    }

    /// Overwrites some keys of a resource, if it still exists.
    pub fn set(&mut self, kind: &Kind, id: &str, changes: Value) {
        if let Some(row) = self.tables.get_mut(&table(kind)).and_then(|rows| rows.get_mut(id)) {
            Row::make_mut(row).merge(changes);
        }
    }

    pub fn remove(&mut self, kind: &Kind, id: &str) {
        self.tables.entry(table(kind)).or_default().remove(id);
    }

    pub fn remove_having(&mut self, kind: &Kind, key: &str, value: &Value) {
        self.tables.entry(table(kind)).or_default().retain(|_, item| item[key] != *value);
    }

    /// Lets `event` happen once the build time has passed.
    pub fn later(&mut self, event: impl FnOnce(&mut Cloud) + Send + 'static) {
        self.pending.push_back((Instant::now(), Box::new(event)));
    }

    /// Nobody can look between requests, so what is due happens when the next one arrives.
    pub fn catch_up(&mut self) {
        let wait = self.options.build_time;
        while let Some((_, event)) = self.pending.pop_front_if(|(since, _)| since.elapsed() >= wait)
        {
            event(self);
        }
    }

    /// Keeps nothing of a write that fails half way or ends up over the service's quota.
    pub fn atomically<T>(
        &mut self,
        service: Service,
        write: impl FnOnce(&mut Cloud) -> Result<T>,
    ) -> Result<T> {
        let (tables, pending) = (self.tables.clone(), self.pending.len());
        let before = quota::usage(self, service);
        let outcome =
            write(self).and_then(|done| quota::check(self, service, &before).map(|()| done));
        if outcome.is_err() {
            self.tables = tables;
            self.pending.truncate(pending);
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
