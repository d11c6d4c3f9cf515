//! The lives that the sweep takes a cluster through.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::life::{self, NAME, SAVE, kopstack, lighten};
use super::strike::{Life, Trace};
use crate::support::{Cluster, Kubernetes, Run, World};

pub struct Story {
    pub name: &'static str,
    pub steps: &'static [Step],
    pub is_on_s3: bool,
    undisturbed: OnceLock<Vec<Trace>>,
}

pub struct Step {
    pub name: &'static str,
    command: &'static str,
    /// What it stores, if it does.
    stores: Option<fn() -> Vec<Value>>,
}

const fn store(name: &'static str, documents: fn() -> Vec<Value>) -> Step {
    Step { name, command: SAVE, stores: Some(documents) }
}

const fn run(name: &'static str, command: &'static str) -> Step {
    Step { name, command, stores: None }
}

const UPDATE: &str = "update cluster --yes";
const RESTORE: &str = "restore cluster --backup latest --yes";
const DELETE: &str = "delete cluster --yes";
const RECONCILE: &str =
    "reconcile cluster --yes --cloudonly --control-plane-interval 0 --node-interval 0";

pub static GROWTH: Story = Story::new(
    "growth",
    false,
    &[
        store("store", life::documents),
        run("create", UPDATE),
        store("edit", || changed(2)),
        run("change", UPDATE),
        run("roll", "rolling-update cluster --yes"),
        store("resize", || changed(1)),
        run("scale-down", UPDATE),
        run("delete", DELETE),
    ],
);

pub static RECOVERY: Story = Story::new(
    "recovery",
    false,
    &[
        store("store", || three_control_planes("m1.medium")),
        run("create", UPDATE),
        run("backup", "create backup"),
        run("restore", RESTORE),
        store("edit", || three_control_planes("m1.large")),
        run("change", UPDATE),
        run("roll", "rolling-update cluster --yes"),
        run("rotate", "rotate credentials --yes --cloudonly"),
        run("delete", "delete cluster --yes --delete-backups"),
    ],
);

pub static ON_S3: Story = Story::new(
    "s3",
    true,
    &[
        store("store", plain),
        run("create", UPDATE),
        run("backup", "create backup"),
        run("delete", DELETE),
        store("store again", plain),
        run("inherit", RESTORE),
        run("new key", "create keypair kubernetes-ca"),
        run("spread it", RECONCILE),
        run("promote", "promote keypair kubernetes-ca"),
        run("use it", RECONCILE),
        run("distrust", "distrust keypair kubernetes-ca"),
    ],
);

pub static HIBERNATION: Story = Story::new(
    "hibernation",
    false,
    &[
        store("store", plain),
        run("create", UPDATE),
        run("hibernate", "hibernate cluster --yes"),
        store("edit", larger),
        run("change", UPDATE),
        run("wake", "--yes"),
        run("cloudonly", "hibernate cluster --yes --cloudonly"),
        run("delete", "delete cluster --yes --delete-backups"),
    ],
);

pub static SHRINKING: Story = Story::new(
    "shrinking",
    false,
    &[
        store("store", || workers(3, "m1.small")),
        run("create", UPDATE),
        run("shrink", "delete instance workers-2 --shrink --yes"),
        store("edit", || workers(2, "m1.medium")),
        run("shrink", "delete instance workers-1 --shrink --yes"),
    ],
);

pub static STORIES: [&Story; 5] = [&GROWTH, &RECOVERY, &ON_S3, &HIBERNATION, &SHRINKING];

impl Story {
    const fn new(name: &'static str, is_on_s3: bool, steps: &'static [Step]) -> Self {
        Self { name, steps, is_on_s3, undisturbed: OnceLock::new() }
    }

    /// For each step, what it sends and leaves when nothing goes wrong.
    pub fn undisturbed(&'static self) -> &'static [Trace] {
        self.undisturbed.get_or_init(|| {
            let mut life = Life::begin(self, "");
            (0..self.steps.len()).map(|step| life.trace(step)).collect()
        })
    }
}

impl Step {
    /// `kubernetes` is started by the first step that drains.
    pub fn run(&self, world: &World, kubernetes: &OnceLock<Kubernetes>) -> Run {
        let cluster = &Cluster::named(world, NAME);
        let kubernetes = || kubernetes.get_or_init(|| Kubernetes::start(world, cluster));
        match self.name {
            "roll" => lighten(kubernetes().roll(cluster, self.command)),
            "scale-down" | "hibernate" | "shrink" => {
                lighten(kubernetes().drain(cluster, self.command))
            }
            "wake" => lighten(kubernetes().wake(cluster, self.command)),
            _ => {
                let documents = self.stores.map(|documents| documents()).unwrap_or_default();
                kopstack(world, self.command).stdin(&life::manifest(&documents))
            }
        }
    }

    /// Whether a preview after it tells anything of the step.
    pub fn has_preview(&self) -> bool {
        self.stores.is_none() && !matches!(self.name, "delete" | "backup")
    }
}

/// It changes something in place in every service, and outdates the servers.
fn changed(workers: u32) -> Vec<Value> {
    let mut documents = life::documents();
    let spec = &mut documents[0]["spec"];
    spec["kubernetesApiAccess"] = json!(["192.0.2.0/24"]);
    spec["cloudLabels"] = json!({"owner": "ops"});
    spec["cloudConfig"]["openstack"]["tags"] = json!(["swept"]);
    spec["masterPublicName"] = json!("door.faults.test");
    documents[1]["spec"]["machineType"] = json!("m1.large");
    documents[2]["spec"]["machineType"] = json!("m1.medium");
    documents[2]["spec"]["minSize"] = json!(workers);
    documents
}

/// Two of them have this flavor.
pub fn three_control_planes(flavor: &str) -> Vec<Value> {
    let mut documents = life::documents();
    for name in ["b", "c"] {
        let mut group = documents[1].clone();
        group["metadata"]["name"] = json!(format!("control-{name}"));
        group["spec"]["machineType"] = json!(flavor);
        let members =
            documents[0]["spec"]["etcdClusters"][0]["etcdMembers"].as_array_mut().unwrap();
        members.push(json!({"name": name, "instanceGroup": group["metadata"]["name"]}));
        documents.push(group);
    }
    documents
}

fn workers(size: u32, flavor: &str) -> Vec<Value> {
    let mut documents = plain();
    let spec = &mut documents[2]["spec"];
    (spec["minSize"], spec["maxSize"]) = (json!(size), json!(size));
    spec["machineType"] = json!(flavor);
    documents
}

/// Without the balancer and DNS, which the other lives have.
fn plain() -> Vec<Value> {
    let mut documents = life::documents();
    let spec = documents[0]["spec"].as_object_mut().unwrap();
    spec.remove("api");
    spec["cloudConfig"]["openstack"].as_object_mut().unwrap().remove("loadbalancer");
    spec["topology"]["dns"]["type"] = json!("None");
    spec["subnets"][0]["type"] = json!("Public");
    documents
}

fn larger() -> Vec<Value> {
    let mut documents = plain();
    documents[2]["spec"]["minSize"] = json!(2);
    documents
}
