//! How plans, progress and mistakes read.

use rexpect::session::spawn_command;

use crate::support::{Cluster, World};

#[test]
fn a_plan_shows_fields_reasons_and_disruption() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "plan.k8s.local", "Internal");
    cluster.edit("cluster --set spec.sshAccess=0.0.0.0/0");
    cluster.apply();
    cluster.edit(
        "cluster --unset spec.sshAccess --set spec.sshAccess=192.0.2.0/24 \
         --unset spec.kubernetesApiAccess --set spec.kubernetesApiAccess=192.0.2.0/24",
    );
    cluster.edit(
        "ig workers --set spec.minSize=4 --set spec.maxSize=4 --set spec.machineType=m1.large",
    );
    let counts = r"\d+ unchanged";
    insta::with_settings!({filters => vec![(counts, "N unchanged")]}, {
        insta::assert_snapshot!(cluster.preview().stdout);
    });
}

#[test]
fn each_pod_network_opens_what_it_needs_and_no_more() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "cni.k8s.local");
    for (settings, expected) in [
        ("calico.ipipMode=Always", "ipip,tcp 179"),
        ("calico.encapsulationMode=vxlan calico.wireguardEnabled=true", "udp 4789,udp 51820"),
        ("calico.ipipMode=CrossSubnet", "everything,ipip,tcp 179"),
        ("cilium.tunnel=vxlan", "icmp,tcp 4240,udp 8472"),
        ("cilium.tunnel=geneve", "icmp,tcp 4240,udp 6081"),
        ("flannel.backend=vxlan", "udp 8472"),
    ] {
        let sets: Vec<_> =
            settings.split(' ').map(|it| format!("--set spec.networking.{it}")).collect();
        cluster.edit(&format!("cluster --unset spec.networking {}", sets.join(" ")));
        let plan = cluster.preview().stdout;
        let lines =
            plan.lines().skip_while(|line| !(line.contains("firewall") && line.contains("nodes")));
        let rules = lines.skip(1).take_while(|line| !line.contains("+ create"));
        let opened: Vec<&str> =
            rules.filter_map(|line| Some(line.trim().split_once(" from ")?.0)).collect();
        let for_nodes = |it: &&str| *it == "tcp 10250" || it.ends_with(" 30000-32767");
        let for_pods: Vec<&str> = opened.into_iter().filter(|it| !for_nodes(it)).collect();
        assert_eq!(for_pods.join(","), expected, "{settings}\n{plan}");
    }
}

#[test]
fn a_failure_keeps_the_services_words_and_blocks_only_what_depends_on_it() {
    let world = World::sandbox("--quota volumes=0");
    let cluster = Cluster::small(&world, "quota.k8s.local");
    // A quota that cannot be read is only a warning.
    let failed = cluster.kopstack("update cluster --yes").fault("403:1:os-quota-sets").fails();
    failed.says("could not check Cinder's quotas");
    failed.says("could not create volume etcd-main-a").says("Cinder said").says("req-");
    failed.says("1 failed, 2 not started");
    assert_eq!(world.api.list("network", "/floatingips").len(), 2);
}

#[test]
fn a_terminal_gets_colour_and_live_progress() {
    let world = World::sandbox("--latency 20ms");
    let cluster = Cluster::small(&world, "tty.k8s.local");
    let on_terminal = |args: &str, no_color: &str| {
        let mut command = cluster.kopstack(args).env("TERM", "xterm").command();
        command.envs(Some(("NO_COLOR", no_color)).filter(|_| !no_color.is_empty()));
        spawn_command(command, Some(300_000)).unwrap().exp_eof().unwrap()
    };
    let plain = on_terminal("update cluster", "1");
    assert!(plain.contains("+ create") && !plain.contains('\u{1b}'), "{plain}");
    let screen = on_terminal("update cluster --yes", "");
    assert!(screen.contains("\u{1b}[32m+ create"), "{screen}");
    assert!(screen.contains(" running: "), "{screen}");
}
