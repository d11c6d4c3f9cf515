//! `rotate credentials`, against a mock of Kubernetes.

use nodeup_bundle::{AddonStatus, CREDENTIAL_ANNOTATION};
use serde_json::{Value, json};

use crate::keypairs::replace;
use crate::support::{Cluster, Run, World, text};
use crate::validate::mock_api::MockApi;

const NAME: &str = "keys.k8s.local";
const CONTROLLER: &str =
    "/apis/apps/v1/namespaces/kube-system/daemonsets/openstack-cloud-controller-manager";

struct Rig<'a> {
    world: &'a World,
    cluster: Cluster<'a>,
    api: MockApi,
}

impl<'a> Rig<'a> {
    fn new(world: &'a World) -> Self {
        let cluster = Cluster::small(world, NAME);
        cluster.apply();
        let api = MockApi::start(world, NAME, &format!("api.internal.{NAME}"));
        let rig = Self { world, cluster, api };
        rig.catch_up();
        rig
    }

    fn rotate(&self, flags: &str) -> Run {
        let server = format!("--api-server 127.0.0.1:{}", self.api.port);
        self.cluster.kopstack(&format!("rotate credentials --wait 0 {server} {flags}"))
    }

    fn published(&self) -> Value {
        let path = format!("/kops/{NAME}/blobs/published.json");
        self.world.api.call("GET", "object-store", &path, Value::Null).body["content"].clone()
    }

    fn published_ids(&self) -> Vec<String> {
        let published = self.published();
        sorted([&published["store_credential"], &published["credential"]])
    }

    /// Kubernetes shows what is published as taken up.
    fn catch_up(&self) {
        let (published, server) = (self.published(), self.cluster.server("control-1"));
        let node = json!({
            "metadata": {"annotations": {CREDENTIAL_ANNOTATION: published["store_credential"]["id"]}},
            "spec": {"providerID": format!("openstack:///{}", text(&server["id"]))},
        });
        self.api.serve("/api/v1/nodes", json!([node]));
        let status = json!({"revision": published["revision"]}).to_string();
        self.api.serve(AddonStatus::PATH, json!({"data": {"status": status}}));
        self.controller_pods_updated(1);
    }

    fn controller_pods_updated(&self, count: u32) {
        let status = json!({"desiredNumberScheduled": 1, "numberAvailable": 1, "updatedNumberScheduled": count});
        self.api.serve(CONTROLLER, json!({ "status": status }));
    }

    fn path(&self) -> String {
        format!("/users/{}/application_credentials", self.world.api.user_id())
    }

    fn existing_ids(&self) -> Vec<String> {
        sorted(&self.world.api.list("identity", &self.path()))
    }
}

fn sorted<'a>(credentials: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let ids = credentials.into_iter().map(|it| text(&it["id"]).to_owned());
    Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
}

#[test]
fn the_old_credentials_go_only_when_nothing_uses_them() {
    let world = World::sandbox("");
    let rig = Rig::new(&world);
    let old = rig.existing_ids();
    let preview = rig.rotate("").metered().succeeds();
    assert_eq!(preview.prints(&old[0]).prints("Must specify --yes").writes(), 0);

    let killed = rig.rotate("--yes").fault("kill:2:POST .*/application_credentials$").run();
    assert_eq!((killed.code, rig.published_ids()), (137, old.clone()), "{killed}");
    world.api.delete("object-store", &format!("/kops/{NAME}/lock.json"));
    let waiting = rig.rotate("--yes -v9").fails();
    waiting.says("were kept").says("control plane control-1-").says("add-on cinder-csi");
    waiting.omits(text(&rig.published()["store_credential"]["secret"]));
    let new = rig.published_ids();
    assert!(new.iter().all(|id| !old.contains(id)));
    assert_eq!(rig.existing_ids().len(), 4);

    rig.catch_up();
    rig.controller_pods_updated(0);
    rig.rotate("--yes").fails().says("waiting for add-on cloud-controller\n");
    rig.catch_up();
    rig.rotate("--yes").succeeds().prints("Finishing the rotation");
    assert_eq!((rig.existing_ids(), rig.published_ids()), (new.clone(), new));
    rig.cluster.preview().prints("No changes need to be applied").omits("outdated");

    rig.cluster.edit("cluster --set spec.metricsServer.enabled=true");
    rig.rotate("--yes").fails().says("has changes that are not applied");
    rig.cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_control_plane_whose_credential_was_revoked_is_replaced() {
    let world = World::sandbox("");
    let rig = Rig::new(&world);
    rig.rotate("--yes --cloudonly").succeeds().prints("reconcile cluster");
    assert_eq!(rig.existing_ids(), rig.published_ids());
    rig.cluster.preview().prints("revoked").prints("1 outdated");
    let bundle = replace(&world, &rig.cluster, "control-1");
    let held = &bundle["control_plane"]["store"]["credential_id"];
    assert_eq!(*held, rig.published()["store_credential"]["id"]);
    rig.cluster.preview().omits("outdated");

    world.api.delete("identity", &format!("{}/{}", rig.path(), text(held)));
    rig.rotate("--yes").fails().says("a revoked credential keeps control-1-");
    replace(&world, &rig.cluster, "control-1");
    rig.catch_up();
    rig.rotate("--yes").succeeds();
    assert_eq!(rig.existing_ids(), rig.published_ids());
}

#[test]
fn a_supplied_credential_comes_and_goes_without_a_roll_and_is_never_deleted() {
    let world = World::sandbox("");
    let rig = Rig::new(&world);
    let change_over = || {
        rig.rotate("--yes").fails().says("were kept");
        rig.catch_up();
        rig.rotate("--yes").succeeds()
    };
    let wanted = json!({"application_credential": {"name": "mine"}});
    let mine = world.api.post("identity", &rig.path(), wanted);
    let file = json!({"application_credential_id": mine["id"], "application_credential_secret": mine["secret"]});
    rig.cluster.kopstack("create secret cloudcredential -f -").stdin(&file.to_string()).succeeds();
    change_over();
    assert_eq!(rig.existing_ids(), [text(&mine["id"])]);
    rig.rotate("--yes").fails().says("supply a new one");

    rig.cluster.kopstack("delete secret cloudcredential").succeeds();
    change_over().says(&format!("credential delete {}", text(&mine["id"])));
    assert_eq!(rig.existing_ids().len(), 3);
    rig.cluster.preview().omits("outdated");
}
