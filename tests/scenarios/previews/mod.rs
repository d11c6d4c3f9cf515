//! Whatever has been edited or changed by hand, each verb with `--yes` writes what its preview
//! named, and nothing else. `PREVIEW_SEEDS=N` plays more lives than the usual few.

mod named;
mod written;

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use self::named::Named;
use crate::backups::{NAME, leave_backup};
use crate::encryption::{Person, world_of};
use crate::faults::{check_each, setting};
use crate::support::{Cluster, Kubernetes, Run, World, text};

const FIRST: &str = "create cluster";
const LAST: &str = "delete cluster";
/// It comes last but one, since other steps count on the first worker.
const SHRINK: &str = "delete instance --shrink";
const HIBERNATE: &str = "hibernate cluster";
const WAKE: &str = "wake cluster";
/// They come between the first and the last, in any order, but a wake follows the hibernation.
const VERBS: [&str; 13] = [
    "update cluster",
    "rolling-update cluster",
    "reconcile cluster",
    "upgrade cluster",
    "rollback cluster",
    "restore cluster",
    "rotate credentials",
    "delete instance",
    "delete instancegroup",
    "delete",
    "toolbox adopt",
    HIBERNATE,
    WAKE,
];
/// They rewrite the store's objects, and name no resource.
const OF_THE_STORE: [&str; 5] =
    ["encrypt cluster", "delete recipient", "rotate state-key", "decrypt cluster", "move cluster"];

#[test]
fn every_verb_with_yes_is_played() {
    let world = World::offline();
    let (mut found, mut verbs) = (BTreeSet::new(), vec![String::new()]);
    while let Some(verb) = verbs.pop() {
        let help = world.kopstack(&format!("{verb} --help")).succeeds().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let listed = listed.take_while(|line| !line.is_empty()).filter(|it| !it.starts_with("   "));
        let names = listed.filter_map(|line| line.split_whitespace().next());
        verbs.extend(names.filter(|name| *name != "help").map(|name| format!("{verb} {name}")));
        let flags = help.lines().map(|line| line.trim_start().trim_start_matches("-y, "));
        if flags.into_iter().any(|line| line.starts_with("--yes")) {
            found.insert(verb.trim().to_owned());
        }
    }
    let played = VERBS.into_iter().chain(OF_THE_STORE).chain([FIRST, LAST]);
    assert_eq!(found, played.map(String::from).collect());
}

#[test]
fn the_verbs_of_the_store_leave_an_edit_unapplied_and_the_cloud_alone() {
    let (ann, bob) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    cluster.edit("ig workers --set spec.minSize=2");
    let both = format!("--recipient {} --recipient {}", ann.public, bob.public);
    for (verb, flags) in OF_THE_STORE.iter().zip([&both, &bob.public, "", "", "--to swift://new"]) {
        let command = format!("{verb} {flags}");
        assert_eq!(cluster.kopstack(&command).metered().succeeds().writes(), 0, "{verb}");
        let (outcome, writes) = written::by(&world, cluster.kopstack(&command).arg("--yes"));
        let is_in_store = writes.iter().all(|it| ["keys", "settings"].contains(&it.kind));
        assert!(outcome.code == 0 && is_in_store, "{writes:#?}\n{outcome}");
    }
}

#[test]
fn the_cloud_sees_only_the_writes_that_the_preview_named() {
    check_each(Vec::from_iter(0..setting("PREVIEW_SEEDS", 2) as u64), |seed| {
        let world = World::sandbox("");
        // Three control planes take long to stand down, so they are rolled without Kubernetes.
        let planes = [1, 3][seed as usize % 2];
        let cluster = Cluster::named(&world, NAME);
        let mut life =
            Life { world: &world, cluster, kubernetes: None, rng: Rng::with_seed(seed), seed };
        life.create(planes);
        life.kubernetes = (planes == 1).then(|| Kubernetes::start(&world, &life.cluster));
        let mut verbs = VERBS;
        life.rng.shuffle(&mut verbs);
        for verb in verbs.into_iter().filter(|verb| *verb != WAKE) {
            life.play(verb);
            if verb == HIBERNATE {
                life.play("update cluster");
                life.play(WAKE);
            }
        }
        life.play(SHRINK);
        assert!(life.check(|| life.cluster.kopstack(LAST), ""));
    });
}

struct Life<'a> {
    world: &'a World,
    cluster: Cluster<'a>,
    kubernetes: Option<Kubernetes>,
    rng: Rng,
    seed: u64,
}

impl Life<'_> {
    fn create(&self, planes: u32) {
        let create = format!(
            "{FIRST} --zones muc5-a --control-plane-count {planes} --image 'Debian 12' \
             --topology private --api-loadbalancer-type public --os-octavia --os-ext-net external \
             --kubernetes-version 1.33.4 --ssh-public-key {}/tests/fixtures/id.pub",
            env!("CARGO_MANIFEST_DIR")
        );
        // As in kops, this preview stores the spec.
        let preview = self.cluster.kopstack(&create).succeeds();
        self.cluster.delete();
        let (outcome, writes) =
            written::by(self.world, self.cluster.kopstack(&create).arg("--yes"));
        assert_eq!(outcome.code, 0, "{outcome}");
        let faults = Named::read(&preview.stdout, FIRST).faults(&writes);
        assert!(faults.is_empty(), "{faults:#?}\n{preview}");
    }

    /// A verb that refuses is tried again on a cluster that is in line with its spec.
    fn play(&mut self, verb: &str) {
        let line = self.prepare(verb);
        for _ in 0..self.rng.u32(1..4) {
            self.disturb();
        }
        if !self.check(|| self.command(verb, &line), verb) {
            let cure = if verb == WAKE { "update cluster" } else { "reconcile cluster" };
            assert!(self.check(|| self.command(cure, ""), ""), "seed {}", self.seed);
            assert!(self.check(|| self.command(verb, &line), verb), "seed {}: {verb}", self.seed);
        }
    }

    /// Returns the verb's arguments.
    fn prepare(&mut self, verb: &str) -> String {
        match verb {
            "update cluster" => ["", "", "--phase security", "--instance-group nodes-muc5-a"]
                [self.rng.usize(..4)]
            .into(),
            "rolling-update cluster" => "--force".into(),
            "rollback cluster" => {
                let newest = self.cluster.kopstack("get revisions -o json --last 1").succeeds();
                format!("--to {}", newest.json()["revisions"][0]["revision"])
            }
            "restore cluster" => {
                leave_backup(self.world, "20260102-030405", &[]);
                "--backup latest".into()
            }
            "delete instance" => {
                let servers = self.world.api.list("compute", "/servers/detail");
                let slots = servers.iter().map(|it| text(&it["name"]).rsplit_once('-').unwrap().0);
                let slots = BTreeSet::from_iter(slots.filter(|slot| slot.ends_with("-1")));
                self.rng.choice(slots).unwrap().into()
            }
            SHRINK => "nodes-muc5-a-1".into(),
            "delete instancegroup" | "delete" => {
                let role = ["node", "bastion"][self.rng.usize(..2)];
                let create = format!("create ig spare --role {role} --edit=false");
                self.cluster.kopstack(&create).succeeds();
                assert!(self.check(|| self.command("update cluster", ""), ""));
                let group = self.cluster.kopstack("get ig spare -o yaml").succeeds();
                self.world.write("spare.yaml", group.stdout);
                if verb == "delete" { "-f spare.yaml" } else { "spare" }.into()
            }
            _ => String::new(),
        }
    }

    fn command(&self, verb: &str, arguments: &str) -> Run {
        let (cluster, line) = (&self.cluster, format!("{verb} {arguments}"));
        match (verb, &self.kubernetes) {
            ("upgrade cluster" | "rollback cluster" | "restore cluster" | "toolbox adopt", _) => {
                cluster.kopstack(&line)
            }
            ("rolling-update cluster" | "reconcile cluster" | "delete instance", Some(api)) => {
                api.roll(cluster, &line)
            }
            ("rolling-update cluster" | "reconcile cluster" | "delete instance", None) => cluster
                .kopstack(&format!(
                    "{line} --cloudonly --control-plane-interval 0 --node-interval 0 \
                     --bastion-interval 0"
                )),
            (WAKE, Some(api)) => api.wake(cluster, arguments),
            ("rotate credentials", _) | (_, None) => cluster.kopstack(&line).arg("--cloudonly"),
            (_, Some(api)) => api.drain(cluster, &line),
        }
    }

    /// An edit, perhaps applied in part, or a change by hand.
    fn disturb(&mut self) {
        let (api, cluster, number) = (&self.world.api, &self.cluster, self.rng.u32(1..250));
        let workers = |field: String| cluster.edit(&format!("ig nodes-muc5-a --set spec.{field}"));
        let edit = |field: String| cluster.edit(&format!("cluster --set spec.{field}"));
        let flavor = ["m1.medium", "m1.large"][number as usize % 2];
        let size = number % 2 + 1;
        match self.rng.u32(..10) {
            0 => edit(format!("sshAccess=192.0.2.{number}/32")),
            1 => edit(format!("cloudConfig.openstack.router.dnsServers=192.0.2.{number}")),
            2 => edit(format!("etcdClusters[0].manager.backupRetentionDays={number}")),
            3 => workers(format!("machineType={flavor}")),
            4 => workers(format!("minSize={size} --set spec.maxSize=2")),
            5 => workers(format!("rollingUpdate.maxSurge={size}")),
            6 => {
                edit(format!("nodePortAccess=192.0.2.{number}/32"));
                edit(format!("cloudConfig.openstack.router.dnsServers=192.0.2.{number}"));
                assert!(self.check(|| self.command("update cluster", "--phase network"), ""));
            }
            7 => {
                let group = cluster.marked("network", "/security-groups", "nodes");
                let rule = json!({
                    "security_group_id": group["id"], "direction": "ingress", "protocol": "tcp",
                    "remote_ip_prefix": format!("198.51.100.{number}/32"),
                });
                api.call(
                    "POST",
                    "network",
                    "/security-group-rules",
                    json!({"security_group_rule": rule}),
                );
            }
            8 => {
                let listener = &api.list("load-balancer", "/lbaas/listeners")[0];
                let path = format!("/lbaas/listeners/{}", text(&listener["id"]));
                api.put(
                    "load-balancer",
                    &path,
                    json!({"listener": {"timeout_client_data": number}}),
                );
                let balancer = text(&listener["loadbalancers"][0]["id"]);
                api.wait_for(
                    "load-balancer",
                    &format!("/lbaas/loadbalancers/{balancer}"),
                    "ACTIVE",
                );
            }
            _ => {
                let port = cluster.marked("network", "/ports", "nodes-muc5-a-1");
                let path = format!("/ports/{}", text(&port["id"]));
                api.put("network", &path, json!({"port": {"name": format!("by hand {number}")}}));
            }
        }
    }

    /// Previews the command and runs it. `false` if both refuse.
    fn check(&self, command: impl Fn() -> Run, verb: &str) -> bool {
        let seed = self.seed;
        let (preview, writes) = written::by(self.world, command());
        assert!(writes.is_empty(), "seed {seed}: the preview wrote {writes:#?}\n{preview}");
        let (outcome, mut writes) = written::by(self.world, command().arg("--yes"));
        assert_eq!(preview.code, outcome.code, "seed {seed}\n{preview}\n{outcome}");
        let mut diary = Vec::from_iter(self.kubernetes.iter().flat_map(Kubernetes::diary));
        if preview.stdout.contains("Nodes that a hibernation has left are removed") {
            diary.retain(|entry| !entry.starts_with("delete "));
        }
        writes.extend(diary.into_iter().map(written::on_node));
        let named = Named::read(if preview.code == 0 { &preview.stdout } else { "" }, verb);
        let faults = named.faults(&writes);
        assert!(faults.is_empty(), "seed {seed}: {faults:#?}\n{preview}\n{outcome}");
        preview.code == 0
    }
}
