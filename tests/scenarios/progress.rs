//! What a long operation shows while it runs, and when it has ended.

use rexpect::session::spawn_command;

use crate::support::{Cluster, World};

#[test]
fn a_terminal_gets_an_estimate_and_everyone_the_longest_chain() {
    let world = World::sandbox("--build-time server=2s");
    let cluster = Cluster::small(&world, "progress.k8s.local");
    let update = cluster.kopstack("update cluster --yes").env("TERM", "xterm");
    let mut terminal = spawn_command(update.command(), Some(300_000)).unwrap();
    terminal.exp_regex(r"\d+/\d+, \d+s, about \d+s left; \d+ running").unwrap();
    terminal.exp_regex(r"The longest chain took [^:]+: .*server \S+-1 \d").unwrap();
    terminal.exp_eof().unwrap();

    cluster.edit("ig workers --set spec.minSize=3");
    let piped = cluster.kopstack("update cluster --yes").succeeds();
    piped.says("The longest chain took").omits(" left");
}
