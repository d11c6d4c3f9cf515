//! A live cluster gains a balancer.

use crate::support::{Cluster, Kubernetes, World};

const DIRECT: &str = "tcp 443 198.51.100.0/24";
const BALANCER: &str = "cluster --unset spec.api --set spec.api.loadBalancer.type=Public \
    --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true";

fn is_open(cluster: &Cluster) -> bool {
    cluster.ingress("control-plane").contains(&DIRECT.into())
}

#[test]
fn the_old_address_works_until_every_server_is_new() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "grow.k8s.local");
    cluster.apply();
    cluster
        .kopstack("update cluster --add-balancer")
        .fails()
        .says("needs a spec that asks for one");
    cluster.edit(BALANCER);
    cluster.kopstack("update cluster --yes").fails().says("--add-balancer");
    let old = cluster.floating_ip("control-1");

    let add = || cluster.kopstack("update cluster --add-balancer --yes");
    add().fault("kill:1:POST .*/loadbalancers$").run();
    cluster.apply().prints("apiAddresses").says("export kubeconfig");
    add().succeeds().prints("nothing to apply");
    assert_eq!(cluster.exported_url(""), format!("https://{}:443", cluster.floating_ip("api")));
    let roll =
        "rolling-update cluster --cloudonly --yes --control-plane-interval 0 --node-interval 0";
    for group in ["control", "workers"] {
        assert!(is_open(&cluster));
        cluster.apply();
        assert!(is_open(&cluster) && cluster.floating_ip("control-1") == old);
        cluster.kopstack(&format!("{roll} --instance-group {group}")).succeeds();
    }
    assert!(is_open(&cluster));
    assert_eq!(world.bundle("workers-1")["api_addresses"][0], cluster.fixed_ip("api"));
    cluster.apply().prints("every server uses the balancer now").prints("need a new kubeconfig");
    assert!(!is_open(&cluster));
    cluster.preview().prints("No changes").omits("export kubeconfig");
}

#[test]
fn it_can_be_taken_back_until_a_server_uses_it_and_a_saved_plan_carries_the_consent() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "grow.k8s.local");
    cluster.apply();
    let (before, rules) = (
        cluster.kopstack("get cluster -o yaml").succeeds().stdout,
        cluster.ingress("control-plane"),
    );
    let go_back = || cluster.kopstack("replace -f -").stdin(&before).succeeds();
    cluster.edit(BALANCER);
    cluster.kopstack("update cluster --add-balancer --yes").succeeds();
    go_back();
    cluster.apply().omits("outdated");
    assert!(world.api.list("load-balancer", "/lbaas/loadbalancers").is_empty());
    assert_eq!(cluster.ingress("control-plane"), rules);

    cluster.edit(BALANCER);
    cluster.kopstack("update cluster").fails().says("--add-balancer");
    cluster.edit("ig control --set spec.associatePublicIp=false");
    cluster.kopstack("update cluster --add-balancer").fails().says("a control plane's floating IP");
    cluster.edit("ig control --unset spec.associatePublicIp");
    let kubernetes = Kubernetes::start(&world, &cluster);
    kubernetes.roll(&cluster, "reconcile cluster --add-balancer --save-plan plan.json").succeeds();
    kubernetes.roll(&cluster, "reconcile cluster --plan plan.json --yes").succeeds();
    assert!(is_open(&cluster));
    go_back();
    cluster.kopstack("update cluster").fails().says("would move the API address");
}
