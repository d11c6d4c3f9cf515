//! When nothing is done, and what is said then.

use nodeup_bundle::SlotState;

use super::world::{Guest, World};
use crate::workers::Permit;

fn hang(world: &mut World, slots: &[u32]) {
    slots.iter().for_each(|slot| world.machine(*slot).guest = Guest::Hung);
}

#[test]
fn many_failures_or_most_of_a_zone_halt_the_reboots() {
    for (size, zones, failed, halt) in [
        (1, 1, &[1][..], None),
        (2, 1, &[1, 2], Some("2 of the 2 workers in zone a")),
        (9, 3, &[1, 2], Some("2 of the 9 workers are")),
        (10, 2, &[1, 2], None),
        (10, 2, &[1, 2, 3], Some("3 of the 10 workers are")),
        (15, 5, &[1, 6], Some("2 of the 3 workers in zone a")),
        (20, 5, &[1, 6], None),
    ] {
        let mut world = World::new(size, zones);
        hang(&mut world, failed);
        match halt {
            Some(why) => _ = world.run(20).did(&[]).says(why),
            None => world.run(15).is_well(),
        }
    }
}

#[test]
fn stopped_and_deleted_servers_come_back_even_in_an_outage() {
    let mut world = World::new(4, 1);
    hang(&mut world, &[1, 2]);
    world.machine(3).server.status = "SHUTOFF".into();
    world.delete_by_hand(4);
    world.run(30).says("2 of the 4 workers");
    assert!(world.node(3).is_ready && world.node(4).is_ready);
    assert!(world.deeds.iter().all(|deed| deed.ends_with(['3', '4'])));
}

#[test]
fn an_outage_halts_a_repair_that_is_under_way() {
    let mut world = World::new(4, 1);
    world.machine(1).guest = Guest::Dead;
    world.run(9).did(&["5 reboot nodes-1"]);
    hang(&mut world, &[2]);
    world.run(60).did(&[]);
}

#[test]
fn servers_that_are_still_joining_are_no_outage() {
    let mut world = World::new(2, 1);
    hang(&mut world, &[1]);
    for number in 10001..10010 {
        let slot = world.add_slot(number, "a");
        world.build(&slot);
        world.machine(number).guest = Guest::Dead;
    }
    world.run(14).did(&["5 reboot nodes-1", "5 clear nodes-1"]);
    world.run(60).did(&[]).says("9 of the 11 workers");
}

#[test]
fn doubt_halts_repairs_and_most_kinds_restart_the_timers() {
    type Row = (fn(&mut World, bool), &'static str, &'static str);
    let rows: [Row; 6] = [
        (|it, is_on| it.can_reach_api = !is_on, "at the address that workers use", "39"),
        (|it, is_on| it.set_nodes_known(!is_on), "the API's Nodes cannot be listed", "39"),
        (
            |it, is_on| it.machine(2).guest = if is_on { Guest::Dead } else { Guest::Well },
            "2 of the 5 workers",
            "39",
        ),
        // The Nodes were watched all the while.
        (|it, is_on| it.view.is_cloud_known = !is_on, "the cloud's servers cannot be listed", "34"),
        (
            |it, is_on| it.view.permit = if is_on { Permit::Growth } else { Permit::Everything },
            "holds the cluster's lock",
            "34",
        ),
        (
            |it, is_on| it.view.permit = if is_on { Permit::Nothing } else { Permit::Everything },
            "holds the cluster's lock",
            "34",
        ),
    ];
    for (doubt, why, minute) in rows {
        let mut world = World::new(5, 1);
        hang(&mut world, &[1]);
        doubt(world.run(4), true);
        doubt(world.run(30).did(&[]).says(why), false);
        world.run(10).is_well();
        assert_eq!(world.deeds[0], format!("{minute} reboot nodes-1"), "{why}");
    }
}

#[test]
fn a_new_leader_and_one_that_was_paused_watch_for_themselves() {
    let mut world = World::new(5, 1);
    world.machine(1).guest = Guest::Dead;
    world.run(4).change_leader();
    world.run(9).did(&["9 reboot nodes-1"]).skip(60);
    world.run(5).did(&[]).tick();
    world.did(&["78 stop nodes-1"]);
}

#[test]
fn what_its_operator_has_taken_in_hand_is_left_alone() {
    type Row = (fn(&mut World), &'static str);
    let rows: [Row; 8] = [
        (|it| it.node(1).may_repair = false, "kopstack.io/auto-repair=false"),
        (|it| it.machine(1).server.locked = true, "locked in Nova"),
        (|it| it.machine(1).server.status = "PAUSED".into(), "PAUSED"),
        (|it| it.machine(1).server.status = "SUSPENDED".into(), "SUSPENDED"),
        (|it| it.machine(1).server.status = "SHELVED_OFFLOADED".into(), "SHELVED_OFFLOADED"),
        (|it| it.machine(1).server.status = "RESCUE".into(), "RESCUE"),
        (|it| it.machine(1).server.status = "UNKNOWN".into(), "UNKNOWN"),
        (|it| it.machine(1).server.task_state = Some("migrating".into()), "migrating"),
    ];
    for (take, why) in rows {
        for status in ["ACTIVE", "SHUTOFF"] {
            let mut world = World::new(3, 1);
            (world.machine(1).guest, world.machine(1).server.status) = (Guest::Dead, status.into());
            take(&mut world);
            world.run(30).did(&[]).says(why);
        }
        let mut world = World::new(3, 1);
        world.machine(1).guest = Guest::Dead;
        take(world.run(6).did(&["5 reboot nodes-1"]));
        world.run(30).did(&["6 clear nodes-1"]).says(why);
    }
}

#[test]
fn running_servers_are_repaired_one_at_a_time_with_growing_pauses() {
    let mut world = World::new(30, 1);
    hang(&mut world, &[2, 3, 4, 5, 6]);
    world.machine(1).guest = Guest::Dead;
    world.run(8).says("waits for the repair of nodes-1");
    world.run(4).says("waits for the pause after the last repair");
    world.run(120).is_well();
    let reboots = world.deeds.iter().filter_map(|deed| Some(deed.split_once(" reboot")?.0));
    assert_eq!(Vec::from_iter(reboots), ["5", "15", "25", "45", "75", "105"]);
}

#[test]
fn a_slot_that_is_on_its_way_out_is_not_refilled() {
    let mut world = World::new(3, 1);
    world.slot(1).state = Some(SlotState::Leaving);
    world.delete_by_hand(1);
    world.run(30).did(&[]);

    // An update has lowered the size to 2, so there is room for one of the two.
    let mut world = World::new(3, 1);
    (world.group().min_size, world.group().max_size) = (2, 2);
    world.delete_by_hand(2);
    world.delete_by_hand(3);
    world.run(30).says("its group is at its maximum");
    assert_eq!(Vec::from_iter(world.machines.keys()), ["nodes-1", "nodes-2"]);

    let mut world = World::new(1, 1);
    world.slot(1).group = "removed".into();
    world.delete_by_hand(1);
    world.run(30).did(&[]);
}

#[test]
fn a_server_that_only_a_listing_lacks_keeps_its_node_and_its_volumes() {
    let mut world = World::new(3, 1);
    (world.machine(1).is_unlisted, world.machine(1).guest) = (true, Guest::Dead);
    world.run(31).did(&[]).says("its server exists");
    assert_eq!(world.slot(1).state, None);
}

#[test]
fn no_server_is_given_up_that_could_not_be_made_again() {
    let mut world = World::new(3, 1);
    (world.group().template, world.machine(1).guest) = (None, Guest::Dead);
    world.run(60).did(&["5 reboot nodes-1"]).says("has retired the flavor or the image");
}
