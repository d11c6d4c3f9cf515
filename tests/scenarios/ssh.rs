//! `ssh`, `logs` and the journals of a dump. The lab's `nodes` suite runs them with OpenSSH.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Cluster, World, text};

/// Prints its arguments, and refuses the control plane.
const SSH: &str = "#!/bin/sh\nprintf '%s\\n' \"$@\"\ncase $* in *\"-- $REFUSED\"*) echo denied >&2; exit 7;; esac";

#[test]
fn a_server_is_reached_directly_or_through_the_bastion() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "two.k8s.local");
    cluster.kopstack("ssh workers-1").fails().says("to build it");
    cluster.apply();
    std::fs::set_permissions(world.write("bin/ssh", SSH), PermissionsExt::from_mode(0o755))
        .unwrap();
    let (path, plane) = (
        format!("{}:{}", world.path("bin").display(), world.var("PATH")),
        cluster.fixed_ip("control-1"),
    );
    let run =
        |args: &str| cluster.kopstack(args).env("PATH", &path).env("REFUSED", format!("{plane} "));

    let direct = run("ssh workers -- uptime -p").succeeds();
    direct
        .prints(&format!("-l\ndebian\n--\n{}\nuptime\n-p\n", cluster.floating_ip("workers-1")))
        .omits("Proxy");
    run("ssh workers-2").fails().says("control-1, workers-1");

    cluster.kopstack("create ig gate --role bastion --subnet a --edit=false").succeeds();
    cluster.apply();
    let name = text(&cluster.server("workers-1")["name"]).to_owned();
    (run(&format!("ssh {name} -l me -i key")).succeeds())
        .prints(&format!("-l me -i key -- {}\n", cluster.floating_ip("gate-1")))
        .prints(&format!("-l\nme\n-i\nkey\n--\n{}\n", cluster.fixed_ip("workers-1")));
    assert_eq!(run("ssh control-1 -- true").run().code, 7);
    run("ssh gate").succeeds().omits("Proxy");

    let dump = run("toolbox dump --dir dump --journals").succeeds();
    dump.says("the dump lacks the journal of control-1").says("ssh said: denied");
    assert!(world.read(&format!("dump/{name}.journal")).contains("journalctl"));
    run("toolbox dump --dir kops --ssh-user me").succeeds();
    assert!(world.read(&format!("kops/{name}.journal")).contains("\nme\n"));

    let console = world.read(&format!("dump/{name}.log"));
    assert_eq!(run(&format!("logs {name}")).succeeds().stdout.trim(), console.trim());
}
