//! `toolbox graph`

use serde_json::json;

use crate::manifests::NAME;
use crate::support::{Cluster, World, fixture};

/// The first row of each box's label, and the edges between those.
fn outline(mermaid: &str) -> (Vec<String>, Vec<String>) {
    let titles = mermaid.lines().filter_map(|line| {
        let (id, label) = line.trim().split_once("[\"<b>")?;
        Some((id, label.split_once("</b>")?.0))
    });
    let titles: Vec<_> = titles.collect();
    let plain = |text: &str| {
        let entities =
            [("#91;", "["), ("#93;", "]"), ("#123;", "{"), ("#125;", "}"), ("#58;", ":")];
        entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
    };
    let title = |id: &str| plain(titles.iter().find(|(known, _)| *known == id).unwrap().1);
    let edges = mermaid.lines().filter_map(|line| line.trim().split_once(" --> "));
    let edges = edges.map(|(from, to)| format!("{} > {}", title(from), title(to))).collect();
    (titles.iter().map(|(_, text)| plain(text)).collect(), edges)
}

#[test]
fn seven_servers_make_few_boxes_and_changes_stand_out() {
    let world = World::sandbox("");
    let cluster = Cluster::stored(&world, "internal.k8s.local", &fixture("internal-balancer.yaml"));
    cluster.apply();
    cluster.edit("ig nodes-muc5-a --set spec.minSize=5 --set spec.maxSize=5");
    cluster.edit("ig nodes-muc5-b --set spec.machineType=m1.large");
    cluster.edit("ig nodes-muc5-d --set spec.minSize=0");
    let drawn = cluster.kopstack("toolbox graph").metered().succeeds();
    assert_eq!(drawn.writes(), 0);
    let (boxes, edges) = outline(&drawn.stdout);
    assert!(boxes.len() <= 20 && edges.len() <= 20, "{drawn}");
    for expected in [
        "your network external > router",
        "subnet muc5-a > [create] server nodes-muc5-a-{2..5}",
        "subnet muc5-b > [outdated] server nodes-muc5-b-1",
        "subnet muc5-d > [drain] server nodes-muc5-d-1",
        "subnet utility-muc5-a > server bastions-1",
        "load-balancer api > server control-plane-muc5-d-1",
    ] {
        assert!(edges.iter().any(|edge| edge.starts_with(expected)), "{expected}: {edges:#?}");
    }
    let dot = cluster.kopstack("toolbox graph -o dot").succeeds();
    assert_eq!(dot.prints("digraph").stdout.matches(" -> n").count(), edges.len());
}

#[test]
fn names_from_the_cloud_stay_text() {
    let world = World::sandbox("");
    let name = "a\"] --> <b>&amp;`#1;";
    let network = world.api.post("network", "/networks", json!({"network": {"name": name}}));
    let cluster = Cluster::small(&world, NAME);
    cluster.edit(&format!("cluster --set spec.networkID={}", network["id"]));
    for (language, expected) in [("mermaid", "a#34;#93; --#62;"), ("dot", "a&#34;&#93; --&#62;")] {
        let drawn = cluster.kopstack(&format!("toolbox graph -o {language}")).succeeds();
        drawn.prints(&format!("your network {expected}")).omits("&amp;").omits("`");
    }
}
