//! A cluster knows its project, its region, its store and its names, and is not deleted by mistake.

mod clock;
mod copies;
mod neighbours;
mod place;
mod protection;
mod released;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::backups::NAME;
use crate::faults::proxy::run_behind;
use crate::support::{Cluster, Outcome, Run, World, text};

const SWIFT: &str = "object-store";

/// Each uses the cloud, or writes to the store.
const VERBS: [&str; 20] = [
    "update cluster",
    "update cluster --yes",
    "reconcile cluster --cloudonly --yes",
    "rolling-update cluster --cloudonly",
    "rolling-update cluster --cloudonly --force --yes",
    "restore cluster --backup latest --yes",
    "rotate credentials --cloudonly --yes",
    "validate cluster",
    "doctor --cloudonly",
    "get instances",
    "export kubeconfig --admin",
    "create backup --wait 0",
    "create keypair kubernetes-ca",
    "edit ig workers --set spec.minSize=2",
    "delete instance workers-1 --cloudonly --yes",
    "delete ig workers --cloudonly --yes",
    "delete cluster",
    "delete cluster --yes",
    "delete cluster --unregister",
    "delete cluster --unregister --yes",
];

fn built(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, NAME);
    cluster.kopstack("update cluster --yes").succeeds();
    cluster
}

fn object(name: &str) -> String {
    format!("/kops/{NAME}/{name}")
}

/// The cluster's objects as they are now, but for the node agent and the bundles.
struct Snapshot(BTreeMap<String, String>);

impl Snapshot {
    fn take(world: &World) -> Self {
        let listed = world.api.list(SWIFT, &format!("/kops?prefix={NAME}/"));
        let names = listed.iter().map(|it| &text(&it["name"])[NAME.len() + 1..]);
        let documents = names.filter(|name| name.ends_with(".json") && *name != "lock.json");
        Self(documents.map(|name| (name.into(), read(world, name))).collect())
    }

    fn put_into(&self, world: &World, container: &str) {
        world.api.put(SWIFT, &format!("/{container}"), Value::Null);
        for (name, content) in &self.0 {
            world.api.put(SWIFT, &format!("/{container}/{NAME}/{name}"), content.as_str().into());
        }
    }

    fn put_back(&self, world: &World, name: &str) {
        world.api.put(SWIFT, &object(name), self.0[name].as_str().into());
    }

    /// Leaves nothing that came later.
    fn restore(&self, world: &World) {
        let later = Self::take(world).0.into_keys().filter(|name| !self.0.contains_key(name));
        later.for_each(|name| world.api.delete(SWIFT, &object(&name)));
        self.put_into(world, "kops");
    }
}

/// Byte for byte.
fn read(world: &World, name: &str) -> String {
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build();
    let request = client.unwrap().get(world.api.url(SWIFT) + &object(name));
    request.header("X-Auth-Token", world.api.token()).send().unwrap().text().unwrap()
}

/// With a login whose reply has `new` in place of `old`.
fn with_other_login(world: &World, run: Run, (old, new): (&str, &str)) -> Outcome {
    run_behind(world, run.without_env("OS_REGION_NAME"), |request, cloud| {
        let mut reply = cloud.send(&request);
        if request.is("POST", "/auth/tokens") {
            reply.body = String::from_utf8(reply.body).unwrap().replace(old, new).into();
        }
        Some(reply)
    })
}

/// A folder as the store, which stays the same whatever the login. It serves no servers.
struct Folder {
    url: String,
}

impl Folder {
    /// With the cluster's network and security groups built in `world`.
    fn built(world: &World) -> Self {
        let folder = Self::stored(world);
        folder.run(world, "update cluster --yes --phase security").succeeds();
        folder
    }

    fn stored(world: &World) -> Self {
        let folder = Self { url: format!("file://{}", world.path("state").display()) };
        let manifest = crate::support::fixture("two-servers.yaml").replace("two.k8s.local", NAME);
        folder.run(world, "create -f -").stdin(&manifest).succeeds();
        let key = crate::support::fixture("id.pub");
        folder.run(world, "create secret sshpublickey admin -i -").stdin(&key).succeeds();
        folder
    }

    fn run(&self, login: &World, args: &str) -> Run {
        Cluster::named(login, NAME).kopstack(args).env("KOPS_STATE_STORE", &self.url)
    }
}
