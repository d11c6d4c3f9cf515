//! Random storms of failures. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make it go on.

use nodeup_bundle::SlotState;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner, contextualize_config};

use super::world::{Builds, Fault, Guest, World};
use crate::workers::Permit;

#[derive(Clone, Debug)]
enum Blow {
    Guest(Guest),
    Host(bool),
    /// Someone gives Nova a task for the server.
    Task(&'static str),
    Lock(bool),
    OptOut(bool),
    Unlisted(bool),
    Builds(Builds),
    Permit(Permit),
    Api(bool),
    NodesKnown(bool),
    CloudKnown(bool),
    Fault(usize, Fault),
    NewLeader,
}

fn blow() -> impl Strategy<Value = Blow> {
    let guest = || select(vec![Guest::Well, Guest::Hung, Guest::Dead, Guest::Dead]);
    let seldom = || prop::bool::weighted(0.3);
    let builds =
        [Builds::Work(Guest::Well), Builds::Work(Guest::Dead), Builds::AreRefused, Builds::Fail];
    let fault = select(vec![Fault::RequestLost, Fault::ReplyLost, Fault::Killed]);
    prop_oneof![
        4 => guest().prop_map(Blow::Guest),
        3 => any::<bool>().prop_map(Blow::Host),
        4 => select(vec!["powering-off", "powering-on", "deleting"]).prop_map(Blow::Task),
        1 => seldom().prop_map(Blow::Lock),
        1 => seldom().prop_map(Blow::OptOut),
        1 => seldom().prop_map(Blow::Unlisted),
        1 => select(builds.to_vec()).prop_map(Blow::Builds),
        1 => select(vec![Permit::Everything, Permit::Everything, Permit::Growth, Permit::Nothing]).prop_map(Blow::Permit),
        1 => seldom().prop_map(|it| Blow::Api(!it)),
        1 => seldom().prop_map(|it| Blow::NodesKnown(!it)),
        1 => seldom().prop_map(|it| Blow::CloudKnown(!it)),
        3 => (0..12_usize, fault).prop_map(|(after, fault)| Blow::Fault(after, fault)),
        1 => Just(Blow::NewLeader),
    ]
}

/// Blows fall on the first slots, so that they meet repairs that are under way.
fn strike(world: &mut World, blow: &Blow, target: Index) {
    let Some(machine) = world.machines.values_mut().nth(target.index(3)) else { return };
    match *blow {
        Blow::Guest(guest) => machine.guest = guest,
        Blow::Host(is_up) => machine.is_host_up = is_up,
        Blow::Task(task) if machine.server.task_state.is_none() => {
            machine.server.task_state = Some(task.into());
        }
        Blow::Task(_) => {}
        Blow::Lock(is_locked) => machine.server.locked = is_locked,
        Blow::OptOut(is_out) => {
            let node = world.view.nodes.get_mut(&machine.server.id);
            node.into_iter().for_each(|node| node.may_repair = !is_out);
        }
        // The leader drops a server that it knows only when Nova denies its id.
        Blow::Unlisted(is_unlisted) => {
            machine.is_unlisted = is_unlisted && world.view.nodes.contains_key(&machine.server.id);
            world.change_leader();
        }
        Blow::Builds(builds) => world.builds = builds,
        Blow::Permit(permit) => world.view.permit = permit,
        Blow::Api(is_up) => world.can_reach_api = is_up,
        Blow::NodesKnown(are_known) => world.set_nodes_known(are_known),
        Blow::CloudKnown(is_known) => world.view.is_cloud_known = is_known,
        Blow::Fault(after, fault) => world.fault = Some((after, fault)),
        Blow::NewLeader => world.change_leader(),
    }
}

fn calm(world: &mut World) {
    for machine in world.machines.values_mut() {
        (machine.guest, machine.is_host_up) = (Guest::Well, true);
        (machine.server.locked, machine.is_unlisted) = (false, false);
    }
    world.view.nodes.values_mut().for_each(|node| node.may_repair = true);
    (world.view.permit, world.view.is_cloud_known) = (Permit::Everything, true);
    (world.builds, world.can_reach_api, world.fault) = (Builds::Work(Guest::Well), true, None);
    world.set_nodes_known(true);
    world.change_leader();
}

/// The world itself refuses a taint or a deletion while the server may be writing.
#[test]
fn no_storm_frees_the_volumes_of_a_running_server_and_each_ends_in_a_whole_group() {
    let config = ProptestConfig {
        cases: 50,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let ticks = prop_oneof![0..4_usize, 28..34_usize, 58..66_usize, 0..100_usize];
    let storms = prop::collection::vec((blow(), any::<Index>(), ticks), 1..12);
    let cases = (select(vec![3, 10]), storms);
    let outcome = TestRunner::new(contextualize_config(config)).run(&cases, |(size, storm)| {
        let mut world = World::new(size, 2);
        for (blow, target, ticks) in storm {
            strike(&mut world, &blow, target);
            (0..ticks).for_each(|_| world.tick());
            assert!(world.view.size_of("nodes") <= size);
        }
        calm(&mut world);
        world.run(8);
        assert_eq!(world.view.size_of("nodes"), size);
        for slot in world.view.slots.values().filter(|it| it.state != Some(SlotState::Stranded)) {
            let node = world.view.node_of(slot).filter(|it| it.is_ready && it.taints.is_empty());
            assert!(slot.state.is_none() && node.is_some(), "{}: {:?}", slot.name, world.deeds);
        }
        Ok(())
    });
    outcome.unwrap();
}
