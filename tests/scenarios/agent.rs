//! `--nodeup`: the node agent from a file.

use aws_lc_rs::digest::{SHA256, digest};
use nodeup_bundle::AGENT;

use crate::support::{Cluster, World};

const AMD64: u16 = 62;
const ARM64: u16 = 183;
const LOAD: u32 = 1;
const LOADER: u32 = 3;

/// An ELF file of one segment, which spans all of it.
fn program(machine: u16, segment: u32, text: &str) -> Vec<u8> {
    let mut file = [&[0; 120], text.as_bytes()].concat();
    let length = file.len() as u64;
    let mut put = |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, b"\x7fELF\x02\x01");
    put(18, &machine.to_le_bytes());
    put(32, &64u64.to_le_bytes());
    put(54, &[56, 0, 1, 0]);
    put(64, &segment.to_le_bytes());
    put(96, &length.to_le_bytes());
    file
}

#[test]
fn a_file_that_servers_could_not_run_is_refused() {
    let world = World::offline();
    let good = program(ARM64, LOAD, AGENT);
    for (file, why) in [
        (b"#!/bin/sh".to_vec(), "not a 64-bit Linux program"),
        (good[..40].to_vec(), "cut short"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        ([&good[..32], &[0xff; 200]].concat(), "damaged"),
        (program(ARM64, LOADER, AGENT), "linked dynamically"),
        (program(243, LOAD, AGENT), "neither amd64 nor arm64"),
        (program(ARM64, LOAD, "nodeup 0.0.1 of kopstack"), "it is not nodeup"),
    ] {
        world.write("nodeup", file);
        world
            .kopstack("update cluster a --nodeup nodeup")
            .fails()
            .says(why)
            .says("release archive");
    }
    world.kopstack("update cluster a --nodeup absent").fails().says("cannot use absent as nodeup");
    world.write("nodeup", good);
    let twice = world.kopstack("update cluster a --nodeup nodeup --nodeup nodeup");
    twice.fails().says("two programs for arm64");
}

#[test]
fn each_server_gets_the_program_for_its_image() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "mixed.k8s.local");
    cluster.edit("ig workers --set spec.image=debian-12-arm64");
    let programs = [program(AMD64, LOAD, AGENT), program(ARM64, LOAD, AGENT)];
    world.write("amd64", &programs[0]);
    world.write("arm64", &programs[1]);

    // A build for arm64, or one that was given that nodeup, lacks nothing here.
    if cfg!(target_arch = "x86_64") && option_env!("KOPSTACK_NODEUP_ARM64").is_none() {
        let missing = "carries no nodeup for arm64";
        cluster.preview().says(missing);
        let apply = cluster.kopstack("update cluster --yes --nodeup amd64");
        apply.fails().says(missing).says("--nodeup FILE");
        assert!(world.holdings().iter().all(|line| line.starts_with("object ")));
    }

    cluster.kopstack("update cluster --yes --nodeup amd64 --nodeup arm64").succeeds();
    for program in programs {
        let name = format!("nodeup-{}", hex::encode(digest(&SHA256, &program)));
        assert_eq!(world.api.find("object-store", "/kops", &name)["bytes"], program.len());
    }
    for (slot, arch) in [("control-1", "amd64"), ("workers-1", "arm64")] {
        assert!(world.bundle(slot).to_string().contains(&format!("/{arch}/kubelet")), "{slot}");
    }
}
