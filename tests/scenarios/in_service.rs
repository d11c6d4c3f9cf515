//! What a cluster's control planes rely on is guarded from the first of them on.

use serde_json::Value;

use crate::support::{Cluster, World, text};

const NAME: &str = "live.k8s.local";
const APPLIED: &str = "/kops/live.k8s.local/documents/applied.json";

fn delete_server(world: &World, cluster: &Cluster, slot: &str) {
    let path = format!("/servers/{}", text(&cluster.server(slot)["id"]));
    world.api.delete("compute", &path);
    world.api.wait_gone("compute", &path);
}

/// Edits the stored applied state into what an earlier release, or a killed run, leaves.
fn edit_applied(world: &World, edit: impl FnOnce(&mut Value)) {
    let mut applied = world.api.call("GET", "object-store", APPLIED, Value::Null).body;
    edit(&mut applied["data"]);
    world.api.call("PUT", "object-store", APPLIED, applied.to_string().into()).ok();
}

fn assert_address_stays(cluster: &Cluster) {
    cluster.edit(
        "cluster --set spec.api.loadBalancer.type=Internal \
         --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true",
    );
    cluster.kopstack("update cluster --yes").fails().says("would move the API address");
    cluster.edit("cluster --unset spec.api --unset spec.cloudConfig.openstack.loadbalancer");
}

#[test]
fn a_part_of_a_first_build_is_guarded_even_when_its_control_plane_is_gone() {
    let world = World::new();
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("update cluster --yes --instance-group control").succeeds();
    delete_server(&world, &cluster, "control-1");
    assert_address_stays(&cluster);

    let volume = cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    let path = format!("/volumes/{}", text(&volume["id"]));
    world.api.wait_for("volumev3", &path, "available");
    world.api.delete("volumev3", &path);
    world.api.wait_gone("volumev3", &path);
    cluster.kopstack("update cluster --yes").fails().says("lost its quorum");
    cluster.delete();
}

#[test]
fn a_first_build_that_failed_is_guarded_whether_or_not_it_recorded_its_control_plane() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("update cluster --yes").fault("400:1-:PUT .*/published.json").fails();
    let applied = world.api.call("GET", "object-store", APPLIED, Value::Null).body;
    assert_eq!(applied["data"]["pins"]["founders"].as_array().unwrap().len(), 1);
    edit_applied(&world, |it| {
        let pins = &mut it["pins"];
        (pins["inService"], pins["founders"]) = (false.into(), Value::Array(Vec::new()));
        pins["etcdMembers"] = Value::Object(Default::default());
    });
    assert_address_stays(&cluster);
    cluster.apply();
}

#[test]
fn a_first_build_without_a_control_plane_can_still_change_its_address() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("update cluster --yes").fault("400:1-:POST .*/servers$").fails();
    cluster.edit(
        "cluster --set spec.api.loadBalancer.type=Internal \
         --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true",
    );
    cluster.apply();
}

#[test]
fn a_group_that_holds_a_live_member_stays_whatever_the_spec_says() {
    let world = World::new();
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    let second = "{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: second, \
                  labels: {kops.k8s.io/cluster: live.k8s.local}}, \
                  spec: {role: Master, image: Debian 12, machineType: m1.medium, subnets: [a]}}";
    cluster.kopstack("create -f -").stdin(second).succeeds();
    let delete = || cluster.kopstack("delete ig control --yes --cloudonly").fails();
    delete().says("holds members of the live etcd").omits("take it out");
    cluster.edit("cluster --set spec.etcdClusters[0].etcdMembers[0].instanceGroup=second");
    delete().says("holds members of the live etcd");
    delete_server(&world, &cluster, "control-1");
    delete().says("holds members of the live etcd");
    cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    cluster.delete();
}

fn config(resources: &str, names: &[&str]) -> String {
    let key = |name| format!("{{name: {name}, secret: {name}ecretsecretsecretsecretsecretse}}");
    format!(
        "{{kind: EncryptionConfiguration, resources: [{{resources: [{resources}], \
         providers: [{{aescbc: {{keys: [{}]}}}}]}}]}}",
        Vec::from_iter(names.iter().map(key)).join(", ")
    )
}

#[test]
fn an_encryption_key_that_a_control_plane_has_had_goes_only_on_request() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let store = |flags, config: String| {
        cluster.kopstack(&format!("create secret encryptionconfig -f - {flags}")).stdin(&config)
    };
    cluster.apply();
    store("", config("secrets", &["x"])).succeeds();
    cluster.edit("cluster --set spec.encryptionConfig=true");
    cluster.kopstack("update cluster --yes").succeeds();
    // No control plane has had that key.
    store("--force", config("secrets, configmaps", &["a"])).succeeds();
    cluster.kopstack("reconcile cluster --yes --cloudonly").succeeds();

    for is_recorded in [true, false] {
        if !is_recorded {
            edit_applied(&world, |it| drop(it.as_object_mut().unwrap().remove("encryptionKeys")));
        }
        let refused = store("--force", config("secrets, configmaps", &["b"])).fails();
        refused.says("aescbc key \"a\" of secrets").says("--drop-keys").omits("aecret");
        store("--force", config("secrets", &["a"])).fails().says("of configmaps");
        cluster.edit("cluster --set spec.encryptionConfig=false");
        cluster.kopstack("reconcile cluster --yes --cloudonly").fails().says("would lack the");
        cluster.kopstack("delete secret encryptionconfig").fails().says("would lose the");
        cluster.edit("cluster --set spec.encryptionConfig=true");
    }

    store("--force", config("'*.'", &["b", "a"])).succeeds();
    cluster.kopstack("reconcile cluster --yes --cloudonly").succeeds();
    // Backups from before still need it, even when no server is left to tell.
    delete_server(&world, &cluster, "control-1");
    store("--force", config("'*.'", &["b"])).fails().says("backups");
    store("--force --drop-keys", config("'*.'", &["b"])).succeeds();
    cluster.apply();
}
