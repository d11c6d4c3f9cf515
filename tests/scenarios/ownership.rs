//! Only what carries the cluster's mark is changed or deleted.

use serde_json::json;

use crate::support::{Cluster, World, fixture, text};

#[test]
fn a_delete_spares_neighbours_names_blockers_and_works_without_state() {
    let world = World::new();
    // Its name is the end of the other's, which is enough for kops to delete its resources.
    let neighbour = Cluster::small(&world, "a.k8s.local");
    neighbour.kopstack("update cluster --yes --phase security").succeeds();
    let neighbours = world.holdings();
    let cluster = Cluster::small(&world, "b.a.k8s.local");
    cluster.apply();

    let network = cluster.marked("network", "/networks", "main");
    let squatter = json!({"port": {"network_id": network["id"], "name": "not ours"}});
    let squatter = world.api.post("network", "/ports", squatter);
    let blocked = cluster.kopstack("delete cluster --yes").fails();
    blocked.says("could not delete subnet a").says("state is kept");
    blocked.says(&format!(r#"port "not ours" ({}) is not the cluster's"#, text(&squatter["id"])));
    assert!(world.api.list("compute", "/servers/detail").is_empty());
    world.api.delete("network", &format!("/ports/{}", text(&squatter["id"])));

    cluster.kopstack("delete cluster --unregister --yes").succeeds();
    let id = text(&network["description"]).split(' ').nth(2).unwrap();
    let cure = format!("kopstack delete cluster b.a.k8s.local --id {id}");
    cluster.kopstack("delete cluster --yes").fails().says("was not found").says(&cure);
    cluster.kopstack("delete cluster --id 000000000000 --yes").fails().says("holds nothing");

    let namesake = Cluster::small(&world, "b.a.k8s.local");
    namesake.kopstack("update cluster --yes").fails().says("another cluster named").says(&cure);
    cluster.kopstack(&format!("delete cluster --id {id}")).succeeds().prints("Must specify --yes");
    cluster.kopstack(&format!("delete cluster --id {id} --yes")).succeeds();
    namesake.preview().prints("to create");
    namesake.delete();

    assert_eq!(world.holdings(), neighbours);
    neighbour.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn supplied_resources_are_used_and_left_as_they_were() {
    let world = World::new();
    let api = &world.api;
    let network = api.post("network", "/networks", json!({"network": {"name": "theirs"}}));
    let subnet = json!({"network_id": network["id"], "ip_version": 4, "cidr": "10.20.0.0/24"});
    let subnet = api.post("network", "/subnets", json!({"subnet": subnet}));
    let group =
        api.post("network", "/security-groups", json!({"security_group": {"name": "extra"}}));
    let key = json!({"name": "laptop", "public_key": fixture("id.pub").trim()});
    api.post("compute", "/os-keypairs", json!({"keypair": key}));
    let theirs = || {
        let subnet = api.get("network", &format!("/subnets/{}", text(&subnet["id"])));
        (world.holdings(), subnet["dns_nameservers"].clone(), subnet["name"].clone())
    };
    let before = theirs();

    let cluster = Cluster::small(&world, "guest.k8s.local");
    cluster.edit(&format!(
        "cluster --set spec.networkID={} --set spec.subnets[0].id={} --set spec.sshKeyName=laptop \
         --set spec.subnets[0].cidr=10.20.0.0/24 --set spec.subnets[0].type=Private \
         --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53",
        text(&network["id"]),
        text(&subnet["id"]),
    ));
    cluster.edit(
        "ig workers --set spec.additionalSecurityGroups=extra \
         --set metadata.annotations=openstack.kops.io/osVolumeBoot=true \
         --set metadata.annotations=openstack.kops.io/allowedAddressPair/0=10.20.0.200",
    );
    cluster.apply().says("never changed").omits("router ");
    let (port, server) =
        (cluster.marked("network", "/ports", "workers-1"), cluster.server("workers-1"));
    assert!(port["security_groups"].as_array().unwrap().contains(&group["id"]));
    assert_eq!(port["allowed_address_pairs"][0]["ip_address"], "10.20.0.200/32");
    assert_eq!((&server["key_name"], &server["image"]), (&json!("laptop"), &json!("")));
    assert_eq!(cluster.exported_url(""), format!("https://{}:443", cluster.fixed_ip("control-1")));

    let root =
        format!("/volumes/{}", text(&server["os-extended-volumes:volumes_attached"][0]["id"]));
    cluster.delete();
    api.wait_gone("volumev3", &root);
    assert_eq!(theirs(), before);
}

#[test]
fn a_key_pair_that_this_user_lacks_is_made_only_for_new_servers() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "keys.k8s.local");
    cluster.apply();
    let key_pair = text(&cluster.server("workers-1")["key_name"]).to_owned();
    world.api.delete("compute", &format!("/os-keypairs/{key_pair}"));

    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    cluster.kopstack("delete cluster").succeeds().says(&format!("{key_pair} is another user's"));
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.apply().prints("key-pair");
}

#[test]
fn a_store_that_does_not_match_the_servers_stops_an_update() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "old.k8s.local");
    let object = |name: &str| format!("/kops/old.k8s.local/{name}.json");
    let old = world.api.call("GET", "object-store", &object("manifests"), json!(null)).body;
    cluster.edit("cluster --set spec.sshAccess=198.51.100.0/24");
    cluster.apply();

    world.api.delete("object-store", &object("documents/keys"));
    cluster.kopstack("update cluster --yes").fails().says("keys of old.k8s.local are missing");
    world.api.put("object-store", &object("manifests"), old);
    cluster.kopstack("update cluster --yes").fails().says("older than cluster old.k8s.local");
}
