use rexpect::process::WaitStatus;
use rexpect::session::spawn_command;
use serde_json::json;

use super::{change, replaced, running, servers};
use crate::support::{World, text};

const ROLL: &str = "rolling-update cluster --yes";
const BIGGER: &str = "ig workers --set spec.machineType=m1.large";

#[test]
fn only_servers_whose_inputs_changed_are_rolled_and_the_field_is_named() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    change(&cluster, "cluster --set spec.sshAccess=198.51.100.7/32");
    kubernetes.roll(&cluster, ROLL).succeeds().prints("No rolling-update required.");

    cluster.edit(BIGGER);
    kubernetes.roll(&cluster, ROLL).fails().says("update cluster --yes");
    cluster.kopstack("update cluster --yes").succeeds().prints("rolling-update cluster");
    let (before, holdings) = (servers(&world), world.holdings());
    let address = cluster.fixed_ip("workers-1");
    let preview = kubernetes.roll(&cluster, "rolling-update cluster").succeeds();
    preview
        .prints("machineType  m1.small -> m1.large")
        .prints("Must specify --yes to rolling-update.");
    let row = preview.stdout.lines().find(|line| line.starts_with("workers")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()).join(" "), "workers NeedsUpdate 2 0 2 2 3 2");
    cluster.kopstack(ROLL).fails().says("--cloudonly");
    assert_eq!(world.holdings(), holdings);

    kubernetes.roll(&cluster, ROLL).succeeds().prints("Rolling update completed");
    let steps = |slot| ["cordon", "evict", "delete"].map(|verb| format!("{verb} workers-{slot}"));
    assert_eq!(kubernetes.diary(), [steps(1), steps(2)].concat());
    assert_eq!(replaced(&world, &before), ["workers-1", "workers-2"]);
    assert_eq!(cluster.fixed_ip("workers-1"), address);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn with_a_surge_the_group_never_has_fewer_ready_nodes_than_its_size() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "--set spec.rollingUpdate.maxSurge=60%");
    let before = servers(&world);
    change(&cluster, BIGGER);
    // Killed when the first old server has gone.
    kubernetes.roll(&cluster, ROLL).fault("kill:3:POST .*/servers$").run();
    assert!(servers(&world).contains_key("workers-4"));
    kubernetes.roll(&cluster, ROLL).succeeds();
    let cordons = kubernetes.state().cordons.clone();
    assert_eq!(cordons.len(), 4);
    assert!(cordons.iter().all(|(_, ready, _)| *ready >= 2), "{cordons:?}");
    assert_eq!(replaced(&world, &before), ["workers-1", "workers-2"]);
    assert_eq!(kubernetes.state().nodes.len(), 3);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn an_extra_server_that_never_joins_costs_no_old_one_and_goes_with_the_surge() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "--set spec.rollingUpdate.maxSurge=1");
    let before = servers(&world);
    kubernetes.state().broken_flavor = "m1.large";
    change(&cluster, BIGGER);
    kubernetes.roll(&cluster, &format!("{ROLL} --validation-timeout 0")).fails().says("workers-2");
    assert_eq!((replaced(&world, &before), kubernetes.diary()), (vec!["workers-2".into()], vec![]));

    cluster.edit("ig workers --set spec.machineType=m1.medium");
    kubernetes.roll(&cluster, "reconcile cluster --yes").succeeds();
    assert_eq!(replaced(&world, &before), ["workers-1"]);
}

#[test]
fn a_replacement_that_fails_stops_the_roll_until_the_spec_is_mended() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let before = servers(&world);
    kubernetes.state().broken_flavor = "m1.large";
    change(&cluster, BIGGER);
    let impatient = "--validation-timeout 0 --fail-on-validate-error=false";
    for _ in 0..2 {
        kubernetes.roll(&cluster, &format!("{ROLL} {impatient}")).fails().says("did not come up");
        assert_eq!(replaced(&world, &before), ["workers-1"]);
    }
    change(&cluster, "ig workers --set spec.machineType=m1.small");
    kubernetes.roll(&cluster, ROLL).succeeds();
    assert_eq!(replaced(&world, &before), ["workers-1"]);
    assert_eq!(cluster.server("workers-1")["flavor"]["original_name"], "m1.small");
    assert_eq!(kubernetes.state().nodes.len(), 3);
}

#[test]
fn a_forced_roll_that_is_run_again_spares_the_servers_that_it_made() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let (before, force) = (servers(&world), format!("{ROLL} --force --role node"));
    kubernetes.state().protected.insert("workers-2");
    kubernetes.roll(&cluster, &format!("{force} --drain-timeout 1ms")).fails().says("keep-web");
    assert_eq!(replaced(&world, &before), ["workers-1"]);
    let midway = servers(&world);
    let regardless = format!("{force} --drain-timeout 1ms --fail-on-drain-error=false");
    kubernetes.roll(&cluster, &regardless).succeeds().says("goes undrained");
    assert_eq!(replaced(&world, &midway), ["workers-2"]);

    let after = servers(&world);
    kubernetes.roll(&cluster, &format!("{force} --cloudonly")).succeeds().omits("NODES");
    assert_eq!(replaced(&world, &after), ["workers-1", "workers-2"]);
}

#[test]
fn one_server_is_replaced_on_request_or_for_its_annotation() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let (before, name) = (servers(&world), cluster.server("workers-2")["name"].clone());
    let delete = |what: &str| kubernetes.roll(&cluster, &format!("delete instance {what}"));
    delete("nobody --yes").fails().says("get instances");
    delete(text(&name)).succeeds().prints("workers-2").prints("Must specify --yes");
    delete(&format!("{} --yes", before["workers-2"])).succeeds();
    assert_eq!(replaced(&world, &before), ["workers-2"]);
    assert_eq!(kubernetes.state().cordons[0], ("workers-2".into(), 2, 0));

    let (before, name) = (servers(&world), cluster.server("workers-1")["name"].clone());
    kubernetes.state().nodes.get_mut(text(&name)).unwrap()["metadata"]["annotations"] =
        json!({"kops.k8s.io/needs-update": ""});
    kubernetes.roll(&cluster, ROLL).succeeds().prints("needs-update");
    assert_eq!(replaced(&world, &before), ["workers-1"]);
}

#[test]
fn a_worker_that_moves_to_another_subnet_gets_a_new_port() {
    let world = World::sandbox("");
    let cluster = crate::support::Cluster::small(&world, "move.k8s.local");
    cluster.edit(
        "cluster --set spec.subnets[0].cidr=10.20.1.0/24 --set spec.subnets[1].name=b \
         --set spec.subnets[1].zone=muc5-b --set spec.subnets[1].type=Public \
         --set spec.subnets[1].cidr=10.20.2.0/24",
    );
    change(&cluster, "ig workers --unset spec.subnets --set spec.subnets=a");
    change(&cluster, "ig workers --unset spec.subnets --set spec.subnets=b");
    cluster.kopstack(&format!("{ROLL} --cloudonly --node-interval 0")).succeeds();
    assert!(cluster.fixed_ip("workers-1").starts_with("10.20.2."));
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn saying_no_ends_an_interactive_roll_with_3() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let before = servers(&world);
    let roll = || kubernetes.roll(&cluster, &format!("{ROLL} --force --ig workers -i"));
    roll().fails().says("needs a terminal");
    let mut terminal = spawn_command(roll().command(), None).unwrap();
    terminal.exp_string("always").unwrap();
    terminal.send_line("j").unwrap();
    terminal.exp_eof().unwrap();
    assert!(matches!(terminal.process().wait().unwrap(), WaitStatus::Exited(_, 3)));
    assert_eq!(replaced(&world, &before), ["workers-1"]);
}
