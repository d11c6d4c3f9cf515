//! A sample of the sweep that real services can run, through `api-meter --fail`.

use crate::support::{Cluster, Run, World};

fn kinds(world: &World) -> Vec<String> {
    let holdings = world.holdings().into_iter().filter(|line| !line.starts_with("object "));
    holdings.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn killed_and_refused_runs_are_finished_on_real_services() {
    let (calm, world) = (World::sandbox(""), World::thorough());
    let [undisturbed, cluster] =
        [&calm, &world].map(|it| Cluster::behind_balancer(it, "struck.k8s.local", "Public"));
    undisturbed.kopstack("update cluster --yes").succeeds();
    let kill = |args: &str, at: &str| {
        let killed = cluster.kopstack(args).fault(&format!("kill:1:{at}")).run();
        assert_eq!(killed.code, 128 + 9, "{killed}");
        // The meter has ended, but real services may still be at work on what it had passed on.
        if world.is_real() {
            std::thread::sleep(std::time::Duration::from_secs(10));
        }
        world.api.delete("object-store", "/kops/struck.k8s.local/lock.json");
    };
    let survive = |args: &str, faults: &[&str]| {
        faults.iter().copied().fold(cluster.kopstack(args), Run::fault).succeeds();
    };

    kill("update cluster --yes", "POST .*/ports$");
    kill("update cluster --yes", "POST .*/servers$");
    let keys = world.api.get("object-store", "/kops/struck.k8s.local/documents/keys.json");
    let reads = [
        "500:1:GET .*/ports",
        "503:1:GET .*/servers/detail",
        "429:1:GET .*/volumes",
        "401:1:GET .*/routers",
    ];
    survive("update cluster --yes", &reads);
    assert_eq!(kinds(&world), kinds(&calm));

    cluster.edit(
        "cluster --set spec.kubernetesApiAccess=192.0.2.0/24 --set spec.cloudLabels=team=core",
    );
    cluster.edit("ig workers --set spec.minSize=2");
    survive(
        "update cluster --yes",
        &[
            "drop:1:PUT .*/listeners/",
            "503:1:POST .*/ports$",
            "drop:1:POST .*/servers$",
            "401:1:POST .*/metadata$",
        ],
    );
    cluster.edit("ig workers --set spec.minSize=1");
    survive(
        "update cluster --yes --cloudonly",
        &["drop:1:DELETE .*/servers/", "429:1:DELETE .*/ports/"],
    );
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    assert_eq!(kinds(&world), kinds(&calm));
    assert_eq!(world.api.get("object-store", "/kops/struck.k8s.local/documents/keys.json"), keys);

    kill("delete cluster --yes", "DELETE .*/servers/");
    survive("delete cluster --yes", &["drop:1:DELETE .*/volumes/", "500:1:DELETE .*/subnets/"]);
    assert_eq!(world.holdings(), [""; 0]);
}
