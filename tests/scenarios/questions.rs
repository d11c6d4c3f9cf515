//! `create cluster` on a terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::support::{World, fixture};

const DOWN: &str = "j";

fn terminal(world: &World, line: &str) -> PtySession {
    spawn_command(world.kopstack(line).env("TERM", "xterm").command(), Some(300_000)).unwrap()
}

/// Types `keys` once `cue` is on the screen.
fn answer(terminal: &mut PtySession, cue: &str, keys: &str) {
    terminal.exp_string(cue).unwrap();
    terminal.send_line(keys).unwrap();
}

#[test]
fn what_is_missing_is_asked_and_the_printed_command_does_the_same() {
    let world = World::new();
    world.write("my key.pub", fixture("id.pub"));
    let mut terminal = terminal(&world, "create cluster --networking calico");
    answer(&mut terminal, "Name of the cluster", "Prod");
    answer(&mut terminal, "error", "asked.k8s.local");
    answer(&mut terminal, "Trying it out", "");
    answer(&mut terminal, "muc5-d", &format!("{DOWN}{DOWN} "));
    answer(&mut terminal, "ubuntu-24.04", "");
    answer(&mut terminal, "Flavor of the control planes", "");
    answer(&mut terminal, "Flavor of the workers", "k");
    answer(&mut terminal, "External network", "");
    answer(&mut terminal, "Who may reach", "the office");
    answer(&mut terminal, "expected a range", "192.0.2.7, 198.51.100.0/24");
    answer(&mut terminal, "SSH public key", "my key.pub");
    terminal.exp_string("cannot be changed").unwrap();
    terminal.exp_string("The same without questions:\r\n").unwrap();
    let command = terminal.read_line().unwrap();
    let flags = "--name=asked.k8s.local --zones=muc5-a,muc5-b --image=Debian 12 \
        --control-plane-size=m1.medium --node-size=m1.small --os-ext-net=external \
        --control-plane-count=3 --api-loadbalancer-type=public --topology=private --bastion \
        --admin-access=192.0.2.7/32,198.51.100.0/24 \
        --ssh-public-key=my key.pub";
    let words = shell_words::split(&command).unwrap().join(" ");
    assert_eq!(words, format!("kopstack create cluster --networking calico {flags}"));
    assert!(terminal.exp_eof().unwrap().contains("to create"));

    let stored = || world.kopstack("get all asked.k8s.local -o yaml").succeeds().stdout;
    let asked = stored();
    assert_eq!(asked.matches("soft-anti-affinity").count(), 4, "{asked}");
    world.kopstack("delete cluster asked.k8s.local --yes").succeeds();
    world.kopstack(command.trim().strip_prefix("kopstack ").unwrap()).succeeds();
    assert_eq!(stored(), asked);
}

#[test]
fn a_complete_command_asks_nothing_and_neither_does_one_without_a_terminal() {
    let world = World::offline();
    let complete = "create cluster a.test --zones a --image b --os-ext-net c --dry-run";
    assert!(terminal(&world, complete).exp_eof().unwrap().contains("kind: Cluster"));
    world.kopstack("create cluster a.test").stdin("\n\n\n").fails().says("--zones is required");
}

#[test]
fn ctrl_c_stores_nothing_and_shows_the_cursor_again() {
    let world = World::sandbox("");
    let mut terminal = terminal(&world, "create cluster a.test");
    terminal.exp_string("Trying it out").unwrap();
    terminal.send_control('c').unwrap();
    let rest = terminal.exp_eof().unwrap();
    assert!(rest.contains("\u{1b}[?25h") && rest.contains("nothing was saved"), "{rest:?}");
    assert_eq!(world.holdings(), [""; 0]);
}
