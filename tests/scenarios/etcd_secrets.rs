//! Rotating the key that encrypts Secrets in etcd, against a mock of Kubernetes.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::encryption::{RECONCILE, take_backup};
use crate::support::{Cluster, World, text};
use crate::validate::mock_api::{self, Request};

const NAME: &str = "keys.k8s.local";

/// The names of the control plane's keys. The first encrypts.
fn held(world: &World) -> Vec<String> {
    let config = world.bundle("control-1")["control_plane"]["encryption_config"].take();
    let config: Value = serde_json::from_str(text(&config)).unwrap();
    let keys = config["resources"][0]["providers"][0]["secretbox"]["keys"].as_array().unwrap();
    keys.iter().map(|key| text(&key["name"]).into()).collect()
}

#[test]
fn a_key_goes_only_once_nothing_needs_it_and_comes_back_for_an_older_backup() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    take_backup(&world, "20260102-030405", "etcd");
    let format = || {
        world.api.get("object-store", &format!("/kops/{NAME}/documents/keys.json"))["format"]
            .clone()
    };
    let patched = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&patched);
    let port =
        mock_api::listen(&world, NAME, &format!("api.internal.{NAME}"), move |request: Request| {
            log.lock().unwrap().extend((request.method == "PATCH").then_some(request.path));
            let secret = |namespace| json!({"metadata": {"namespace": namespace, "name": "s"}});
            json!({"metadata": {}, "items": [secret("a"), secret("b")]})
        });
    let run = |verb: &str| cluster.kopstack(&format!("{verb} keypair etcd-secrets"));
    let distrust = |port: u16| run("distrust").arg(format!("--api-server=127.0.0.1:{port}"));
    cluster.kopstack("get keypairs").succeeds().omits("etcd-secrets");
    assert_eq!((held(&world), format()), (vec!["kopstack".into()], json!(1)));

    run("create").succeeds().prints("Created etcd-secrets 2");
    run("promote").fails().says("not yet trusted by control-1-");
    cluster.preview().prints("keypairs.etcd-secrets").prints("1 outdated");
    cluster.kopstack(RECONCILE).succeeds();
    assert_eq!((held(&world), format()), (vec!["kopstack".into(), "kopstack-2".into()], json!(2)));

    run("promote").succeeds();
    distrust(port).fails().says("still used by control-1-");
    cluster.kopstack(RECONCILE).succeeds();
    assert_eq!(held(&world), ["kopstack-2", "kopstack"]);

    distrust(1).fails().says("the key is still trusted");
    distrust(port).succeeds().says("Rewrote 2 Secrets").prints("Distrusted etcd-secrets 1");
    patched.lock().unwrap().sort();
    assert_eq!(
        *patched.lock().unwrap(),
        ["a", "b"].map(|it| format!("/api/v1/namespaces/{it}/secrets/s"))
    );
    cluster.kopstack(RECONCILE).succeeds();
    assert_eq!(held(&world), ["kopstack-2"]);

    cluster.kopstack("restore cluster --backup latest --yes").succeeds();
    assert_eq!(held(&world), ["kopstack-2", "kopstack"]);
    cluster.preview().prints("No changes need to be applied");
}
