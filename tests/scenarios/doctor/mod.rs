//! `doctor`: each hop is broken and must be named. No address of the cloud is ever dialled.

mod cures;
mod kubernetes;
mod paths;
mod services;

use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

struct Patient<'a> {
    world: &'a World,
    cluster: Cluster<'a>,
}

struct Diagnosis(Value);

impl Patient<'_> {
    #[track_caller]
    fn examine(&self, flags: &str) -> Diagnosis {
        self.diagnose(&format!("--cloudonly {flags}"))
    }

    #[track_caller]
    fn diagnose(&self, flags: &str) -> Diagnosis {
        let outcome = self.cluster.kopstack(&format!("doctor -o json {flags}")).run();
        let report = outcome.json();
        assert_eq!(outcome.code, i32::from(report["status"] == "fault"), "{report:#}");
        Diagnosis(report)
    }

    /// Follows the usual cure, which must leave no fault.
    #[track_caller]
    fn cure(&self) {
        self.cluster.kopstack("update cluster --yes").succeeds();
        self.examine("").breaks(&[]);
    }

    /// Sets fields of the cluster's Neutron resource, such as the `port` marked `workers-1`.
    #[track_caller]
    fn set(&self, kind: &str, name: &str, fields: Value) {
        let found = self.cluster.marked("network", &format!("/{kind}s"), name);
        self.set_on(kind, &found, fields);
    }

    #[track_caller]
    fn set_on(&self, kind: &str, found: &Value, fields: Value) {
        let path = format!("/{kind}s/{}", text(&found["id"]));
        self.world.api.put("network", &path, json!({kind: fields}));
    }

    /// The project's only one of this kind.
    #[track_caller]
    fn the(&self, kind: &str) -> Value {
        self.world.api.find(
            "network",
            &format!("/{kind}s"),
            self.cluster.name.split('.').next().unwrap(),
        )
    }

    #[track_caller]
    fn remove_rules(&self, group: &str, field: &str, value: impl Into<Value>) {
        let (group, value) =
            (self.cluster.marked("network", "/security-groups", group), value.into());
        let rules = group["security_group_rules"].as_array().unwrap();
        let doomed: Vec<_> = rules.iter().filter(|rule| rule[field] == value).collect();
        assert!(!doomed.is_empty(), "no rule has {field} {value}");
        for rule in doomed {
            self.world
                .api
                .delete("network", &format!("/security-group-rules/{}", text(&rule["id"])));
        }
    }

    /// Changes a balancer or a part of it, and waits until Octavia is done.
    #[track_caller]
    fn octavia(&self, balancer: &Value, method: &str, path: &str, body: Value) {
        self.world.api.call(method, "load-balancer", &format!("/lbaas{path}"), body).ok();
        self.settled(balancer);
    }

    #[track_caller]
    fn settled(&self, balancer: &Value) -> Value {
        let path = format!("/lbaas/loadbalancers/{}", text(&balancer["id"]));
        self.world.api.wait_for("load-balancer", &path, "ACTIVE")
    }
}

impl Diagnosis {
    fn hops(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0["paths"].as_array().unwrap().iter().flat_map(|path| {
            path["hops"].as_array().unwrap().iter().map(|hop| (text(&path["path"]), hop))
        })
    }

    /// Exactly these paths are broken, each first at this hop: `"ssh floating-ip"`.
    #[track_caller]
    fn breaks(&self, expected: &[&str]) -> &Self {
        let mut faults: Vec<_> = self.hops().filter(|(_, hop)| hop["status"] == "fault").collect();
        faults.dedup_by_key(|(path, _)| *path);
        let found: Vec<_> =
            faults.iter().map(|(path, hop)| format!("{path} {}", text(&hop["hop"]))).collect();
        assert_eq!(found, expected, "{:#}", self.0);
        self
    }

    /// A hop of this status has these words in its detail or its cure.
    #[track_caller]
    fn has(&self, status: &str, words: &str) -> &Self {
        let mut hops = self.hops().filter(|(_, hop)| hop["status"] == status);
        let found = hops.any(|(_, hop)| hop.to_string().contains(words));
        assert!(found, "no {status} with {words:?} in {:#}", self.0);
        self
    }
}
