//! `check cloud`: what it finds, and that the command it ends with builds a cluster.

use serde_json::{Value, json};

use crate::support::{Cluster, Outcome, Run, World, fixture, text};

fn check(world: &World) -> Run {
    world.kopstack("check cloud -o json").without_env("KOPS_STATE_STORE")
}

/// Asserts that a finding of this check has this status, and these words in its detail or cure.
#[track_caller]
fn finds(outcome: &Outcome, check: &str, status: &str, words: &str) {
    let report = outcome.json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let is_it = |it: &Value| {
        let said = format!("{} {}", it["detail"], it["cure"]);
        it["check"] == check && it["status"] == status && said.contains(words)
    };
    assert!(findings.any(is_it), "expected {status} of {check} with {words:?}\n{outcome}");
}

/// Runs the command with `--yes`, sees that nothing is left to do, and returns the servers' number.
#[track_caller]
fn build(world: &World, command: &str) -> usize {
    world.write(".ssh/id_ed25519.pub", fixture("id.pub"));
    let args = command.strip_prefix("kopstack ").unwrap();
    world.kopstack(args).arg("--yes").without_env("KOPS_STATE_STORE").succeeds();
    let preview = same_cluster(world, command, "update cluster").succeeds();
    assert_eq!(preview.stdout, "No changes need to be applied\n");
    world.api.list("compute", "/servers/detail").len()
}

fn same_cluster(world: &World, command: &str, verb: &str) -> Run {
    let words = shell_words::split(command).unwrap().into_iter();
    let shared = words.filter(|it| it.starts_with("--name=") || it.starts_with("--state="));
    shared.fold(world.kopstack(verb), Run::arg)
}

#[track_caller]
fn build_suggested(world: &World, outcome: &Outcome) -> usize {
    build(world, text(&outcome.json()["command"]))
}

#[test]
fn it_needs_no_store_writes_nothing_and_ends_with_a_command_that_works() {
    let world = World::new();
    let outcome =
        world.kopstack("check cloud").without_env("KOPS_STATE_STORE").metered().succeeds();
    assert_eq!((outcome.writes(), world.holdings()), (0, vec![]), "{outcome}");
    outcome.prints("muc5-a, muc5-b, muc5-d").prints("Swift announces them").omits("FAULT");
    let command = outcome.stdout.lines().last().unwrap();
    assert!(command.contains(" --image='Debian 12' "), "{command}");
    assert!(command.contains(&format!("swift://kops-{}", &world.api.project_id()[..12])));
    assert_eq!(build(&world, command), 6);
    assert_eq!(world.api.list("load-balancer", "/lbaas/loadbalancers").len(), 1);
    same_cluster(&world, command, "delete cluster --yes").succeeds();
}

#[test]
fn the_json_has_the_version_and_no_secret() {
    let world = World::sandbox("");
    let key = [("X-Account-Meta-Temp-URL-Key", "signing-key")];
    world.api.call_with("POST", "object-store", "", &key, Value::Null).ok();
    let outcome = check(&world).succeeds();
    outcome.omits(world.var("OS_PASSWORD")).omits("signing-key");
    let report = outcome.json();
    assert_eq!((&report["kind"], &report["format"]), (&json!("CloudCheck"), &json!(1)));
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    finds(&outcome, "roles", "ok", "load-balancer_member");
    finds(&outcome, "credentials", "unknown", "only a write tells");
    finds(&outcome, "temporary URLs", "unknown", "only a write tells");
}

fn fits(profile: &str) -> Outcome {
    let world = World::sandbox(&format!("--like {profile}"));
    let outcome = check(&world).succeeds();
    assert_eq!(build_suggested(&world, &outcome), 6);
    outcome
}

#[test]
fn it_fits_ovn() {
    let outcome = fits("ovn");
    finds(
        outcome.prints("--os-octavia-provider=ovn"),
        "name servers",
        "unknown",
        "--os-dns-servers",
    );
}

#[test]
fn it_fits_rgw() {
    finds(&fits("rgw"), "temporary URLs", "unknown", "Swift announces them");
}

#[test]
fn it_fits_openstack_helm() {
    finds(&fits("openstack-helm"), "volumes", "unknown", "none of Nova's");
}

#[test]
fn it_fits_ovhcloud() {
    finds(&fits("ovhcloud"), "store", "ok", "no cluster yet");
}

#[test]
fn it_fits_cinders_zones() {
    let world = World::sandbox("--volume-zones east,west");
    let outcome = check(&world).succeeds();
    build_suggested(&world, outcome.prints("override-volume-az=east"));

    let outcome = check(&World::sandbox("--volume-zones muc5-b,west")).succeeds();
    finds(outcome.prints("--zones=muc5-b "), "volumes", "warning", "but not muc5-a, muc5-d");
}

#[test]
fn of_several_external_networks_it_takes_one_that_is_in_use() {
    let world = World::sandbox("--external-networks backbone,internet");
    let network = world.api.find("network", "/networks", "internet");
    let router = json!({"router": {"external_gateway_info": {"network_id": network["id"]}}});
    world.api.post("network", "/routers", router);
    let outcome = check(&world).succeeds();
    finds(outcome.prints("--os-ext-net=internet "), "external", "unknown", "backbone, internet");
}

#[test]
fn without_an_external_network_the_balancer_is_internal() {
    let world = World::sandbox("--external-networks ''");
    let outcome = check(&world).succeeds();
    finds(outcome.prints("internal balancer"), "external", "warning", "no external network");
    assert_eq!(build_suggested(&world, &outcome), 6);
}

#[test]
fn a_cluster_can_do_without_octavia_and_designate() {
    let world = World::sandbox("--without octavia,designate");
    let outcome = check(&world).succeeds();
    finds(&outcome, "balancers", "warning", "offers no Octavia");
    finds(&outcome, "DNS", "warning", "offers no Designate");
    assert_eq!(build_suggested(&world, &outcome), 6);

    for (status, state) in [(403, "is forbidden"), (503, "does not answer")] {
        let fault = format!("{status}:1-:^(load-balancer|dns) ");
        let outcome = check(&World::sandbox("")).fault(&fault).succeeds();
        finds(&outcome, "balancers", "warning", &format!("Octavia {state}"));
        finds(&outcome, "DNS", "warning", &format!("Designate {state}"));
        assert!(!text(&outcome.json()["command"]).contains("loadbalancer"));
    }
}

#[test]
fn without_a_service_that_every_cluster_needs_there_is_no_command() {
    let checks = ["flavors", "external", "images", "volumes", "store"];
    let all = "^(compute|network|image|volumev3|object-store) ";
    let world = World::sandbox("");
    for run in [
        check(&World::sandbox("--without nova,neutron,glance,cinder,swift")).fails(),
        check(&world).fault(&format!("403:1-:{all}")).fails(),
        check(&world).fault(&format!("503:1-:{all}")).fails(),
    ] {
        checks.iter().for_each(|check| finds(&run, check, "fault", ""));
        finds(&run, "balancers", "ok", "amphora");
        assert_eq!((run.code, &run.json()["command"]), (1, &Value::Null));
    }
    let outcome = World::sandbox("--without cinder").kopstack("check cloud").fails();
    outcome.prints("No cluster can be built until this is mended: volumes.");
}

#[test]
fn what_may_not_be_asked_is_unknown() {
    let fault = "403:1-:availability-zone|quota|limits|providers|/info|extensions|application_cred";
    let outcome = check(&World::sandbox("")).fault(fault).succeeds();
    for check in ["zones", "volumes", "quotas", "balancers", "temporary URLs", "network"] {
        finds(&outcome, check, "unknown", "403");
    }
    finds(&outcome, "credentials", "warning", "create secret cloudcredential");
}

#[test]
fn a_login_that_fails_is_a_finding_too() {
    let outcome = check(&World::sandbox("")).env("OS_PASSWORD", "not-it").fails();
    finds(outcome.omits("not-it"), "login", "fault", "could not log in");
    finds(&check(&World::offline()).fails(), "login", "fault", "");
}

#[test]
fn a_restricted_credential_cannot_make_others() {
    let world = World::sandbox("");
    let path = format!("/users/{}/application_credentials", world.api.user_id());
    let wanted = json!({"application_credential": {"name": "mine"}});
    let made = world.api.post("identity", &path, wanted);
    let run = check(&world).without_env("OS_").env("OS_AUTH_URL", world.var("OS_AUTH_URL"));
    let run = run.env("OS_APPLICATION_CREDENTIAL_ID", text(&made["id"]));
    let outcome = run.env("OS_APPLICATION_CREDENTIAL_SECRET", text(&made["secret"])).succeeds();
    finds(outcome.omits(text(&made["secret"])), "credentials", "warning", "may not make others");
}

#[test]
fn the_cluster_shrinks_to_the_quotas() {
    // The listing of groups makes `default`, with its four rules.
    let smallest = "instances=2,cores=4,ram=8192,server_groups=2,key_pairs=1,volumes=2,gigabytes=40,\
        network=1,subnet=1,router=1,port=3,floatingip=0,security_group=3,security_group_rule=36,\
        load_balancer=0";
    for (quotas, servers, words) in [
        ("instances=5", 2, "behind a public balancer"),
        ("load_balancer=0", 6, "a floating IP each"),
        ("floatingip=0", 6, "behind an internal balancer"),
        (smallest, 2, "no address outside"),
    ] {
        let world = World::sandbox(&format!("--quota {quotas}"));
        let outcome = check(&world).succeeds();
        finds(outcome.prints(words), "quotas", "warning", "too small for 3 control planes");
        assert_eq!(build_suggested(&world, &outcome), servers);
    }
    let outcome = check(&World::sandbox("--quota instances=0")).fails();
    finds(&outcome, "quotas", "fault", "instances: 2 needed, 0 left of 0");
    let outcome = check(&World::sandbox("--quota key_pairs=0,cores=0")).succeeds();
    finds(&outcome, "quotas", "unknown", "a limit of 0 for cores, key_pairs");
}

#[test]
fn a_named_store_is_kept_if_servers_can_boot_from_it() {
    let world = World::sandbox("");
    Cluster::small(&world, "prod.k8s.local");
    let outcome = world.kopstack("check cloud").succeeds();
    outcome.prints("holds prod.k8s.local").prints("--name=prod2.k8s.local --state=swift://kops ");
    world.kopstack("check cloud --name mine.test").succeeds().prints("--name=mine.test ");

    let outcome = check(&world).arg("--state=file://drafts").succeeds();
    finds(outcome.prints("--state=swift://kops-"), "store", "warning", "servers cannot read");
    let foreign = check(&world).arg("--state=swift://theirs").fault("403:1-:/theirs").succeeds();
    finds(foreign.prints("--state=swift://kops-"), "store", "warning", "swift://theirs");
}
