//! What OpenStack does, asked through its raw API. Each of these must pass on the lab as well as
//! on the sandbox; where the two differ, the sandbox is wrong.

mod cinder;
mod designate;
mod glance;
mod keystone;
mod neutron;
mod nova;
mod octavia;
mod rgw;
mod swift;

use std::cell::RefCell;
use std::fmt::Debug;
use std::ops::Deref;
use std::panic::Location;

use serde_json::{Value, json};

use crate::support::{Api, Reply, World, text};

const NONE: Value = Value::Null;
const UNKNOWN_ID: &str = "00000000-0000-4000-8000-000000000000";

/// Puts questions to one service. The lab is slow, so all wrong answers are reported together,
/// when the probe is dropped.
struct Probe {
    world: World,
    service: &'static str,
    differences: RefCell<Vec<String>>,
}

impl Probe {
    fn of(service: &'static str) -> Self {
        Self::within(World::new(), service)
    }

    fn within(world: World, service: &'static str) -> Self {
        Self { world, service, differences: RefCell::default() }
    }

    /// `expected` is a status, followed by the error's type if that matters: `409 NetworkInUse`.
    #[track_caller]
    fn answers(&self, request: &str, body: Value, expected: &str) -> Reply {
        let (method, path) = request.split_once(' ').unwrap();
        self.check(self.call(method, self.service, path, body), expected)
    }

    #[track_caller]
    fn check(&self, reply: Reply, expected: &str) -> Reply {
        let kind = reply.body.get("NeutronError").unwrap_or(&reply.body)["type"].as_str();
        let status = reply.status.to_string();
        if expected != status && expected != format!("{status} {}", kind.unwrap_or_default()) {
            self.differs(format!("expected {expected}, got {status} {}", reply.body));
        }
        reply
    }

    /// Each key of `expected` has that value in `item`.
    #[track_caller]
    fn shows(&self, item: &Value, expected: Value) {
        for (key, value) in expected.as_object().unwrap() {
            self.equal((key, item.get(key)), (key, Some(value)));
        }
    }

    #[track_caller]
    fn equal<T: PartialEq + Debug>(&self, found: T, expected: T) {
        if found != expected {
            self.differs(format!("expected {expected:?}, got {found:?}"));
        }
    }

    #[track_caller]
    fn differs(&self, how: String) {
        self.differences.borrow_mut().push(format!("{}: {how}", Location::caller()));
    }

    /// Creates a Neutron resource: `neutron("port", …)`.
    #[track_caller]
    fn neutron(&self, kind: &str, fields: Value) -> Value {
        self.post("network", &format!("/{}s", kind.replace('_', "-")), json!({kind: fields}))
    }

    /// A subnet, on a network of its own.
    fn subnet(&self, cidr: &str) -> Value {
        let network = self.neutron("network", json!({"name": "net"}));
        self.neutron("subnet", json!({"network_id": network["id"], "cidr": cidr, "ip_version": 4}))
    }

    fn port(&self, subnet: &Value) -> Value {
        self.neutron("port", json!({"network_id": subnet["network_id"]}))
    }

    /// The resource as it is now.
    fn reread(&self, service: &str, collection: &str, item: &Value) -> Value {
        self.get(service, &at(collection, item))
    }
}

impl Deref for Probe {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.world.api
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let differences = self.differences.borrow().join("\n");
        eprintln!("{differences}");
        assert!(differences.is_empty() || std::thread::panicking(), "{} differs", self.service);
    }
}

/// `at("DELETE /ports", &port)` is `DELETE /ports/ID`.
fn at(collection: &str, item: &Value) -> String {
    format!("{collection}/{}", text(&item["id"]))
}

fn with(base: &Value, changes: Value) -> Value {
    let entries = [base, &changes].into_iter().flat_map(|part| part.as_object().unwrap().clone());
    entries.collect()
}
