//! `delete instancegroup` and `delete -f`.

use rexpect::session::spawn_command;

use crate::manifests::{NAME, built, documents, manifest, stored};
use crate::support::{Run, World};

fn delete(world: &World, args: &str) -> Run {
    world.kopstack(&format!("delete {args}")).env("KOPS_CLUSTER_NAME", NAME)
}

fn document_count(world: &World) -> usize {
    documents(world).as_array().unwrap().len()
}

#[test]
fn a_group_goes_with_its_servers_but_undrained_only_when_told() {
    let world = built(World::new());
    let before = world.holdings();
    delete(&world, "ig workers").succeeds().prints("server").prints("Must specify --yes");
    delete(&world, "ig workers --yes").fails().says("--cloudonly");
    delete(&world, "ig control --yes --cloudonly").fails().says("etcd");
    assert_eq!(world.holdings(), before);

    delete(&world, "ig workers --yes --cloudonly").succeeds().prints("Deleted InstanceGroup");
    // No server boots here, so its bundle stays in the store until it expires.
    let is_left = |holding: &String| holding.contains("workers") && !holding.starts_with("object");
    assert!(!world.holdings().iter().any(is_left));
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 1);
    delete(&world, "ig workers --yes").fails().says("no instance group");

    delete(&world, "-f - --yes").stdin(&manifest()).succeeds().prints("Deleted cluster");
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_terminal_is_asked() {
    let world = stored(World::offline());
    for (answer, reply, left) in
        [("n", "nothing was deleted", 3), ("y", "Deleted InstanceGroup", 2)]
    {
        let mut terminal = spawn_command(delete(&world, "ig workers").command(), None).unwrap();
        terminal.exp_string("Delete instance group workers?").unwrap();
        terminal.send_line(answer).unwrap();
        assert!(terminal.exp_eof().unwrap().contains(reply));
        assert_eq!(document_count(&world), left);
    }
}

#[test]
fn a_file_of_parts_deletes_those_parts() {
    let world = stored(World::offline());
    world.kopstack("create sshpublickey two.k8s.local -i id.pub").succeeds();
    let all = documents(&world);
    world.write("parts.json", serde_json::json!([all[2], all[3]]).to_string());
    delete(&world, "-f parts.json").succeeds().prints("Must specify --yes");
    assert_eq!(documents(&world), all);
    delete(&world, "-f parts.json --yes").succeeds();
    assert_eq!(document_count(&world), 2);
}
