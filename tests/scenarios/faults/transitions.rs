//! From any valid spec to any other, the cloud ends up as if the second had been created afresh.

use fastrand::Rng;
use serde_json::{Value, json};

use super::census::{Census, assert_same};
use super::life::{self, NAME, kopstack};
use super::{check_each, setting};

fn one_of(rng: &mut Rng, choices: Value) -> Value {
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn some_of(rng: &mut Rng, choices: Value) -> Value {
    choices.as_array().unwrap().iter().filter(|_| rng.bool()).cloned().collect()
}

fn labels(rng: &mut Rng) -> Value {
    one_of(rng, json!([null, {"team": "core"}, {"team": "ops", "cost": "7"}]))
}

/// `entrance` is the balancer's type, or null for none.
fn any_spec(rng: &mut Rng, entrance: &Value) -> Vec<Value> {
    let mut documents = life::documents();
    let (template, has_b) = (documents.remove(2), rng.bool());
    let spec = &mut documents[0]["spec"];
    if entrance.is_null() {
        spec["api"] = Value::Null;
        spec["subnets"][0]["type"] = json!("Public");
        spec["cloudConfig"]["openstack"]["loadbalancer"] = Value::Null;
    } else {
        spec["api"]["loadBalancer"] = json!({
            "type": entrance,
            "additionalPorts": some_of(rng, json!([8132, 9345])),
            "monitor": one_of(rng, json!([null, {"delay": 10, "timeout": 5}])),
            "idleTimeoutSeconds": one_of(rng, json!([null, 600])),
        });
    }
    if has_b {
        let b = json!({"name": "b", "type": spec["subnets"][0]["type"], "zone": "muc5-b", "cidr": "10.20.1.0/24"});
        spec["subnets"].as_array_mut().unwrap().push(b);
    }
    spec["topology"]["dns"]["type"] = one_of(rng, json!(["None", "Public"]));
    spec["kubernetesApiAccess"] =
        one_of(rng, json!([["0.0.0.0/0"], ["192.0.2.0/24", "198.51.100.0/24"]]));
    spec["sshAccess"] = some_of(rng, json!(["192.0.2.7/32", "2001:db8::/32"]));
    spec["cloudLabels"] = labels(rng);
    let openstack = &mut spec["cloudConfig"]["openstack"];
    openstack["tags"] = some_of(rng, json!(["red", "green"]));
    openstack["network"] = json!({"mtu": one_of(rng, json!([1400, 1450]))});
    openstack["router"]["dnsServers"] =
        one_of(rng, json!([null, "192.0.2.53", "192.0.2.54,192.0.2.53"]));
    let rules = json!([
        {"protocol": "tcp", "portRangeMin": 9100, "remoteManagedGroups": ["controlPlane"]},
        {"protocol": "udp", "portRangeMin": 53, "remoteIPPrefix": "192.0.2.0/24"},
    ]);
    openstack["securityGroupRules"] = json!({"workers": some_of(rng, rules)});
    documents[1]["spec"]["machineType"] = one_of(rng, json!(["m1.medium", "m1.large"]));

    for (name, role) in [("workers", "Node"), ("spare", "Node"), ("jump", "Bastion")] {
        if name != "workers" && rng.bool() {
            continue;
        }
        let mut group = template.clone();
        let policy = one_of(rng, json!(["anti-affinity", "soft-anti-affinity"]));
        group["metadata"]["name"] = json!(name);
        group["metadata"]["annotations"] = json!({"openstack.kops.io/serverGroupAffinity": policy});
        group["spec"] = json!({
            "role": role, "minSize": rng.u8(0..3), "maxSize": 3,
            "image": one_of(rng, json!(["Debian 12", "ubuntu-24.04"])),
            "machineType": one_of(rng, json!(["m1.small", "m1.medium"])),
            "subnets": one_of(rng, if has_b { json!([["a"], ["b"], ["a", "b"]]) } else { json!([["a"]]) }),
            "associatePublicIp": one_of(rng, json!([null, false])),
            "rootVolumeSize": one_of(rng, json!([null, 30])),
            "volumes": some_of(rng, json!([{"name": "scratch", "size": 5}])),
            "cloudLabels": labels(rng),
        });
        documents.push(group);
    }
    documents
}

fn check(seed: usize) {
    let rng = &mut Rng::with_seed(seed as u64);
    let entrances = json!([null, "Public", "Internal"]);
    let first = one_of(rng, entrances.clone());
    let second = if rng.u8(..8) == 0 { one_of(rng, entrances) } else { first.clone() };
    let (from, to) = (any_spec(rng, &first), any_spec(rng, &second));
    let mut story =
        format!("seed {seed}, from\n{}to\n{}", life::manifest(&from), life::manifest(&to));

    let world = life::stored("", &from);
    let mut run = |args: &str| {
        let outcome = kopstack(&world, args).run();
        story += &outcome.to_string();
        (outcome, story.clone())
    };
    let mut succeed = |args: &str| {
        let (outcome, story) = run(args);
        assert!(outcome.code == 0, "{story}");
        (outcome, story)
    };
    succeed("update cluster --yes");
    let name = |document: &Value| document["metadata"]["name"].as_str().unwrap().to_owned();
    for gone in from.iter().map(name).filter(|old| to.iter().all(|new| name(new) != *old)) {
        succeed(&format!("delete ig {gone} --yes --cloudonly"));
    }
    life::store(&world, &to);
    if first != second {
        let before = world.holdings();
        kopstack(&world, "update cluster --yes").fails().says("API address").says("hint:");
        return assert_eq!(world.holdings(), before, "seed {seed}");
    }
    succeed("update cluster --yes --cloudonly");
    succeed(
        "rolling-update cluster --yes --cloudonly --control-plane-interval 0 --node-interval 0 --bastion-interval 0",
    );
    // What only the old servers used, such as their subnet.
    succeed("update cluster --yes");
    let (preview, story) = succeed("update cluster");
    assert_eq!(preview.stdout, "No changes need to be applied\n", "{story}");

    let fresh = life::stored("", &to);
    kopstack(&fresh, "update cluster --yes").succeeds();
    let [mut found, expected] = [&world, &fresh].map(|world| Census::take(world, NAME).lines(None));
    // Only a roll leaves its journal.
    found.retain(|line| !line.ends_with("/roll.json"));
    assert_same(&found, &expected, &story);
}

#[test]
fn any_change_of_spec_ends_as_a_fresh_create_would() {
    let first = setting("FAULT_SEED", 1);
    check_each((first..first + setting("TRANSITIONS", 3)).collect(), check);
}
