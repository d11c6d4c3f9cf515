//! What is done about each kind of failure, and when.

use nodeup_bundle::SlotState;

use super::world::{Builds, Fault, Guest, World, server};
use crate::workers::repair::condition::{Power, reason_to_leave};

fn set_status(world: &mut World, status: &str) {
    world.machine(1).server.status = status.into();
}

#[test]
fn each_failure_gets_the_mildest_cure_that_works() {
    type Row = (fn(&mut World), &'static str);
    let rows: [Row; 11] = [
        (|_| (), ""),
        (|it| it.delete_by_hand(1), "0 taint, 0 create, 0 forget, 0 clear"),
        (|it| set_status(it, "SOFT_DELETED"), "0 taint, 0 delete, 0 forget, 0 create, 0 clear"),
        (|it| set_status(it, "SHUTOFF"), "0 start, 0 clear"),
        (|it| it.machine(1).guest = Guest::Hung, "5 reboot, 5 clear"),
        // It has run, so it may still be running.
        (|it| set_status(it, "ERROR"), "5 reboot, 5 clear"),
        (
            |it| it.machine(1).guest = Guest::Dead,
            "5 reboot, 10 stop, 10 taint, 10 delete, 11 forget, 11 create, 11 clear",
        ),
        (
            |it| (it.machine(1).guest, it.do_volumes_detach) = (Guest::Dead, false),
            "5 reboot, 10 stop, 10 taint, 12 delete, 12 forget, 12 create, 13 clear",
        ),
        (
            |it| {
                set_status(it, "SHUTOFF");
                it.machine(1).guest = Guest::PowersOff;
            },
            "0 start, 5 taint, 5 delete, 5 forget, 5 create, 6 clear",
        ),
        (
            |it| {
                it.view.nodes.remove("nodes-1-1");
                it.machine(1).server.launched_at = None;
                set_status(it, "ERROR");
            },
            "0 delete, 0 create, 0 clear",
        ),
        (
            |it| {
                it.view.nodes.remove("nodes-1-1");
                it.machine(1).guest = Guest::Dead;
            },
            "15 stop, 15 delete, 15 create, 15 clear",
        ),
    ];
    for (fail, expected) in rows {
        let mut world = World::new(3, 1);
        fail(&mut world);
        world.run(25).is_well();
        assert_eq!(world.deeds.join(", ").replace(" nodes-1", ""), expected);
    }
}

#[test]
fn a_server_that_nova_still_lists_as_deleted_is_on_its_way_out() {
    let server = server("id", "nodes-1", "DELETED");
    assert!(Power::of(&server, None) == Power::Deleting);
    assert_eq!(reason_to_leave(&server, None), None);
}

#[test]
fn a_node_that_is_ready_now_and_then_is_left_to_run() {
    let mut world = World::new(3, 1);
    for _ in 0..5 {
        world.machine(1).guest = Guest::Dead;
        world.run(4).machine(1).guest = Guest::Well;
        world.tick();
    }
    world.did(&[]).is_well();
}

#[test]
fn a_second_server_that_never_joins_is_kept_and_halts_its_group() {
    let mut world = World::new(10, 1);
    world.builds = Builds::Work(Guest::Dead);
    world.delete_by_hand(1);
    world.run(1).deeds.clear();
    world.run(59).did(&[
        "15 stop nodes-1",
        "15 delete nodes-1",
        "15 create nodes-1",
        "31 give up nodes-1",
    ]);
    world.says("openstack console log show nodes-1-12");

    world.change_leader();
    world.machine(2).guest = Guest::Hung;
    world.delete_by_hand(3);
    world
        .run(60)
        .did(&["60 taint nodes-3", "60 forget nodes-3"])
        .says("since nodes-1 does not join");

    world.builds = Builds::Work(Guest::Well);
    world.delete_by_hand(1);
    world.run(30).is_well();
}

#[test]
fn a_cloud_that_makes_no_server_is_asked_less_and_less_often() {
    for builds in [Builds::AreRefused, Builds::Fail] {
        let mut world = World::new(3, 1);
        world.builds = builds;
        world.delete_by_hand(1);
        for minutes in [1, 5, 10, 20, 31, 30] {
            let deeds = std::mem::take(&mut world.run(minutes).deeds);
            assert_eq!(deeds.iter().filter(|it| it.contains("create")).count(), 1, "{deeds:?}");
        }
        world.builds = Builds::Work(Guest::Well);
        world.run(31).is_well();
    }
}

fn stranded() -> World {
    let mut world = World::new(3, 3);
    world.machine(1).is_host_up = false;
    world.run(120).did(&["5 reboot nodes-1", "15 strand nodes-1", "15 add nodes-10001"]);
    world.says("It keeps its volumes");
    assert_eq!(
        (world.view.slots["nodes-10001"].zone.as_str(), world.view.size_of("nodes")),
        ("a", 3)
    );
    world
}

#[test]
fn a_stranded_server_goes_only_once_it_is_off_or_gone() {
    let mut world = stranded();
    world.delete_by_hand(1);
    world.run(1).did(&["120 taint nodes-1", "120 forget nodes-1", "120 remove nodes-1"]).is_well();

    let mut world = stranded();
    (world.machine(1).is_host_up, world.machine(1).guest) = (true, Guest::Dead);
    world.run(6).did(&["125 stop nodes-1", "125 taint nodes-1", "125 remove nodes-1"]).is_well();

    let mut world = stranded();
    world.machine(1).server.task_state = Some("powering-off".into());
    world.machine(1).is_host_up = true;
    world.run(1).did(&["120 taint nodes-1", "120 remove nodes-1"]).is_well();
}

#[test]
fn a_stranded_server_that_comes_back_counts_again_if_there_is_room() {
    let mut world = stranded();
    world.machine(1).is_host_up = true;
    world.run(30).did(&[]).says("delete instance nodes-1-1 --shrink");
    world.group().max_size = 4;
    world.run(1).did(&["150 clear nodes-1"]).is_well();
}

#[test]
fn a_stranded_server_is_made_up_for_once() {
    for (min_size, after) in [(1, 100), (3, 0), (3, 1), (3, 2)] {
        let mut world = World::new(3, 3);
        world.machine(1).is_host_up = false;
        world.run(15);
        (world.group().min_size, world.group().max_size) = (min_size, 9);
        world.fault = Some((after, Fault::Killed));
        world.run(60);
        assert_eq!((world.view.size_of("nodes"), world.machines.len()), (3, 4));
    }
}

#[test]
fn a_failed_slot_is_the_autoscalers_unless_its_group_has_none() {
    let mut world = World::new(2, 1);
    world.add_slot(10001, "a");
    world.slot(10001).state = Some(SlotState::Failed);
    world.group().max_size = 3;
    world.run(10).did(&[]);
    world.group().min_size = 3;
    world.run(1).did(&["10 create nodes-10001", "10 clear nodes-10001"]).is_well();
}

#[test]
fn a_control_plane_is_only_ever_started() {
    let mut world = World::new(1, 1);
    let statuses = ["ACTIVE", "ERROR", "PAUSED", "SHUTOFF", "SHUTOFF"];
    let servers =
        statuses.iter().zip('a'..).map(|(status, id)| server(&id.to_string(), "main-1-x", status));
    world.view.control_planes = servers.collect();
    world.view.control_planes[4].locked = true;
    world.run(20).did(&["0 start d", "5 start d", "15 start d"]).says("it is locked in Nova");
}

#[test]
fn a_replacement_ends_the_same_whichever_action_is_cut_short() {
    for fault in [Fault::RequestLost, Fault::ReplyLost, Fault::Killed] {
        for after in 0.. {
            let mut world = World::new(3, 1);
            (world.machine(1).guest, world.fault) = (Guest::Dead, Some((after, fault)));
            world.run(25).is_well();
            let creates = world.deeds.iter().filter(|deed| deed.contains("create")).count();
            assert_eq!(creates, 1, "{fault:?} after {after}: {:?}", world.deeds);
            if world.fault.is_some() {
                assert!(after > 12);
                break;
            }
        }
    }
}
