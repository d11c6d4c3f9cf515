//! A terminal that closes under a run.

use super::life::{self, NAME, kopstack};
use super::proxy::run_behind;
use crate::support::World;

const UPDATE: &str = "update cluster --yes";

/// Runs its arguments on a terminal, and closes that once a port is made.
const TERMINAL: &str = "
import os, pty, signal, sys
child, terminal = pty.fork()
if not child:
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.execv(sys.argv[1], sys.argv[1:])
shown = b''
while b' port ' not in shown.partition(b'created')[2]:
    shown += os.read(terminal, 4096)
os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
";

fn is_locked(world: &World) -> bool {
    world.holdings().iter().any(|line| line.contains(&format!("{NAME}/lock.json")))
}

#[test]
fn the_lock_is_released_though_nothing_can_be_printed() {
    let world = life::stored("--build-time server=1h", &life::documents());
    let run = kopstack(&world, &format!("{UPDATE} -v 2")).env("TERM", "xterm");
    let ended = run.under(&["python3", "-c", TERMINAL]).run();
    assert_eq!((ended.code, &*ended.stderr), (1, ""));
    assert!(!is_locked(&world));
}

#[test]
fn further_hangups_do_not_cut_the_release_short() {
    let world = life::stored("--build-time server=1h", &life::documents());
    let stopped =
        run_behind(&world, kopstack(&world, UPDATE).heeding_hangups(), |request, cloud| {
            if request.is("POST", "/ports") {
                (0..3).for_each(|_| cloud.signal("HUP"));
            }
            Some(cloud.send(&request))
        });
    stopped.says("interrupted");
    assert!(!is_locked(&world));
}

#[test]
fn under_nohup_the_run_goes_on() {
    let world = life::stored("", &life::documents());
    let ended = run_behind(&world, kopstack(&world, UPDATE).under(&["nohup"]), |request, cloud| {
        if request.is("POST", "/ports") {
            cloud.signal("HUP");
        }
        Some(cloud.send(&request))
    });
    ended.prints("have been applied");
}
