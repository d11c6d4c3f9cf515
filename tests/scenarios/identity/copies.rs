//! Copies of the store: elsewhere, put back, and adopted.

use super::*;
use crate::backups::leave_backup;
use crate::support::Kubernetes;

const ADOPT: &str = "toolbox adopt --yes";
const OLDER: &str = "the state store is older than cluster";

fn store_secret(cluster: &Cluster, registry: &str) -> Run {
    let config = format!(r#"{{"auths": {{"{registry}": {{"auth": "YTpi"}}}}}}"#);
    cluster.kopstack("create secret dockerconfig --force -f -").stdin(&config)
}

/// Writes every document anew.
fn change_everything(cluster: &Cluster, number: u32) {
    store_secret(cluster, &format!("r{number}.example.org")).succeeds();
    cluster.kopstack("create keypair etcd-clients-ca").succeeds();
    cluster.kopstack("promote keypair etcd-clients-ca --force").succeeds();
    cluster.edit(&format!("ig workers --set spec.nodeLabels.number=n{number}"));
    cluster.kopstack("update cluster --yes").succeeds();
    cluster.kopstack("rotate credentials --cloudonly --yes").succeeds();
    let roll = "reconcile cluster --cloudonly --yes --control-plane-interval 0 --node-interval 0";
    cluster.kopstack(roll).succeeds();
}

#[test]
fn any_one_old_object_is_noticed_and_so_is_the_whole_old_store() {
    let world = World::sandbox("");
    let cluster = built(&world);
    change_everything(&cluster, 1);
    let old = Snapshot::take(&world);
    change_everything(&cluster, 2);
    let (new, before) = (Snapshot::take(&world), world.holdings());

    let documents = ["applied", "keys", "credentials", "secrets", "roll", "home"];
    let documents = documents.map(|name| format!("documents/{name}.json"));
    for name in
        documents.iter().map(String::as_str).chain(["manifests.json", "blobs/published.json"])
    {
        old.put_back(&world, name);
        for verb in ["update cluster", "delete cluster --yes"] {
            let evidence = if name.contains("home") { "the cloud has seen" } else { name };
            cluster.kopstack(verb).fails().says(OLDER).says(evidence).says("toolbox adopt");
        }
        new.put_back(&world, name);
    }
    for name in ["documents/secrets.json", "documents/home.json"] {
        world.api.delete(SWIFT, &object(name));
        cluster.kopstack("update cluster --yes").fails().says(OLDER);
        new.put_back(&world, name);
    }
    assert_eq!(world.holdings(), before);
    cluster.preview().prints("No changes").omits("outdated");

    old.restore(&world);
    for verb in VERBS {
        cluster.kopstack(verb).fails().says(OLDER);
    }
    let preview = cluster.kopstack("toolbox adopt").metered().succeeds();
    assert_eq!(preview.prints("older than the cluster").writes(), 0);
    cluster.kopstack(ADOPT).succeeds();
    change_everything(&cluster, 3);
    cluster.preview().prints("No changes").omits("outdated");
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_change_to_the_store_alone_makes_a_copy_old_and_so_does_a_restore() {
    let world = World::thorough();
    let cluster = built(&world);
    leave_backup(&world, "20260102-030405", &[]);
    for change in [
        cluster.kopstack("edit cluster --set spec.sshAccess=192.0.2.0/24"),
        cluster.kopstack("create keypair kubernetes-ca"),
        store_secret(&cluster, "r.example.org"),
        cluster.kopstack("restore cluster --backup latest --yes"),
    ] {
        let old = Snapshot::take(&world);
        change.succeeds();
        let new = Snapshot::take(&world);
        old.restore(&world);
        cluster.kopstack("update cluster").fails().says(OLDER);
        new.restore(&world);
    }
    cluster.preview().prints("No changes");
}

#[test]
fn edits_while_the_cloud_cannot_be_asked_do_not_make_an_old_copy_new() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let old = Snapshot::take(&world);
    cluster.kopstack("create keypair kubernetes-ca").succeeds();
    old.restore(&world);
    for size in 2..=3 {
        let edit = cluster.kopstack(&format!("edit ig workers --set spec.minSize={size}"));
        edit.fault("403:1-:/volumes").succeeds();
    }
    cluster.kopstack("update cluster").fails().says(OLDER);
}

#[test]
fn a_store_moves_only_on_request_and_then_the_old_one_is_refused() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, NAME);
    Snapshot::take(&world).put_into(&world, "draft");
    cluster.kopstack("update cluster --yes").succeeds();
    cluster.kopstack("delete cluster --yes --state swift://draft").fails().says("is swift://kops");
    cluster.kopstack("update cluster --state swift://kops/").succeeds().prints("No changes");
    cluster.kopstack(ADOPT).succeeds().prints("Nothing to adopt");

    cluster.edit("ig workers --set spec.nodeLabels.kops\\.k8s\\.io/moved=yes");
    Snapshot::take(&world).put_into(&world, "new");
    let at_new = |args: &str| cluster.kopstack(args).env("KOPS_STATE_STORE", "swift://new");
    let before = world.holdings();
    for verb in VERBS {
        at_new(verb).fails().says("is swift://kops").says("swift://new holds a copy");
    }
    assert_eq!(world.holdings(), before);

    at_new(ADOPT).succeeds().prints("they follow swift://kops");
    for verb in ["update cluster", "edit ig workers --set spec.minSize=2", "delete cluster --yes"] {
        cluster.kopstack(verb).fails().says("is swift://new").says("swift://kops holds a copy");
    }
    at_new("update cluster --yes").succeeds().prints("stateStore");
    // The control plane cannot read the new settings, and the roll must not wait for that.
    let kubernetes = Kubernetes::start(&world, &cluster);
    kubernetes.state().cut_off = text(&cluster.server("control-1")["name"]).into();
    let roll = kubernetes.roll(&cluster, "reconcile cluster --yes --validation-timeout 1m");
    roll.env("KOPS_STATE_STORE", "swift://new").succeeds();
    cluster.kopstack("delete cluster --unregister --force --yes").succeeds();
    at_new("update cluster").succeeds().prints("No changes").omits("outdated");
    assert!(world.read(".kube/config").contains(NAME));
}

#[test]
fn killed_at_any_of_its_writes_the_same_command_finishes() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let writes = ["PUT .*/credentials.json", "PUT .*/home.json", "POST .*/metadata$"];
    let mut container = "kops".to_owned();
    let kill_and_repeat = |container: &str, args: &str, write: &str| {
        let run = || cluster.kopstack(args).env("KOPS_STATE_STORE", format!("swift://{container}"));
        assert_eq!(run().fault(&format!("kill:1:{write}")).run().code, 128 + 9, "{args}: {write}");
        world.api.delete(SWIFT, &format!("/{container}/{NAME}/lock.json"));
        run().succeeds();
    };
    for (size, write) in (2..).zip(&writes[1..]) {
        let old = Snapshot::take(&world);
        kill_and_repeat("kops", &format!("edit ig workers --set spec.minSize={size}"), write);
        let new = Snapshot::take(&world);
        old.restore(&world);
        cluster.kopstack("update cluster").fails().says(OLDER);
        new.restore(&world);
    }
    let copy = Snapshot::take(&world);
    for (number, write) in writes.into_iter().enumerate() {
        let former = std::mem::replace(&mut container, format!("move{number}"));
        copy.put_into(&world, &container);
        kill_and_repeat(&container, ADOPT, write);
        let preview =
            |container| cluster.kopstack(&format!("update cluster --state swift://{container}"));
        preview(&former).fails().says("holds a copy");
        preview(&container).succeeds().prints("stateStore");
    }
}

#[test]
fn a_damaged_home_is_written_anew() {
    let world = World::sandbox("");
    let cluster = built(&world);
    world.api.put(SWIFT, &object("documents/home.json"), "{".into());
    cluster.kopstack("update cluster").fails().says("home.json is damaged").says("toolbox adopt");
    cluster.kopstack(ADOPT).succeeds();
    cluster.apply().omits("outdated");
}
