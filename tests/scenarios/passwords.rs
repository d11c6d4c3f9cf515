//! A password in a proxy's or a mirror's URL is printed only as part of the manifest.

use crate::support::{Cluster, World};

const PASSWORD: &str = "s3cr3t";

#[test]
fn no_report_holds_the_password_of_a_proxy_or_a_mirror() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "login.k8s.local");
    cluster.apply();
    let edit = format!(
        "edit cluster --set spec.egressProxy.httpProxy.host=me:{PASSWORD}@proxy.test \
         --set spec.assets.fileRepository=https://me:{PASSWORD}@mirror.test/files"
    );
    cluster.kopstack(&edit).succeeds().omits(PASSWORD);
    cluster.preview().says("goes into user data");
    cluster.kopstack("get assets").succeeds().prints("https://REDACTED@mirror.test/files");
    for command in [
        "update cluster -v 9",
        "update cluster -o json --save-plan plan.json",
        "update cluster --plan plan.json --yes",
        "rolling-update cluster --cloudonly",
        "reconcile cluster --cloudonly --yes -v 9",
        "get assets -o json",
        "get assets -o yaml",
        "get revisions -o json",
        "rollback cluster --to 2",
        "toolbox graph",
        "toolbox dump",
    ] {
        cluster.kopstack(command).succeeds().omits(PASSWORD);
    }
    assert!(!world.read("plan.json").contains(PASSWORD));
    let mistake = format!("edit cluster --set spec.assets.fileRepository=ftp://me:{PASSWORD}@m");
    cluster.kopstack(&mistake).fails().omits(PASSWORD);
    let servers = world.api.list("compute", "/servers/detail");
    assert!(servers.iter().all(|it| !it["metadata"].to_string().contains(PASSWORD)));

    // What `get` prints can be stored again.
    let manifest = cluster.kopstack("get cluster login.k8s.local -o yaml").succeeds();
    assert_eq!(manifest.stdout.matches(PASSWORD).count(), 2);
}
