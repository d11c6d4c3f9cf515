//! `toolbox template`, from files on disk to a stored cluster.

use crate::manifests::{NAME, manifest};
use crate::support::World;

fn folders() -> World {
    let world = World::offline();
    world.write("values/1-common.yaml", "groups:\n  small: {size: 1, flavor: m1.small}\n");
    world.write("values/2-site.json", r#"{"groups": {"small": {"size": 2}}}"#);
    world.write("snippets/deep/size", "minSize: {{ .size }}\nmaxSize: {{ add .size 1 }}");
    world.write("templates/a/cluster.yaml", "name: {{ .clusterName }}");
    world.write(
        "templates/b.yaml",
        "{{ range $name, $group := .groups -}}\n{{ $name }}:\n  flavor: {{ .flavor | quote }}\n  \
         {{ include \"size\" $group | indent 2 }}\n{{ end -}}\n",
    );
    world.write("templates/c.yaml.j2", "total: {{ groups.small.size * 2 }}\n");
    world
}

const FOLDERS: &str = "toolbox template --template templates --values values --snippets snippets";

#[test]
fn folders_of_templates_values_and_snippets_make_one_stream() {
    let world = folders();
    world.write("snippets/.DS_Store", [0, 0x80, 0xff]);
    let outcome = world.kopstack(&format!("{FOLDERS} a.test --set-string groups.small.flavor=007"));
    let outcome = outcome.succeeds();
    outcome.warns_only(".DS_Store");
    assert_eq!(
        outcome.stdout,
        "name: a.test\n---\nsmall:\n  flavor: \"007\"\n  minSize: 2\n  maxSize: 3\n---\ntotal: 4\n"
    );

    let flags = "--name a.test --set clusterName=b.test --format-yaml=true --output out.yaml";
    assert_eq!(world.kopstack(&format!("{FOLDERS} {flags}")).succeeds().stdout, "");
    assert_eq!(
        world.read("out.yaml"),
        "name: b.test\n---\nsmall:\n  flavor: m1.small\n  maxSize: 3\n  minSize: 2\n---\ntotal: 4\n"
    );
    let value = world.kopstack("toolbox template --values values --config-value groups").succeeds();
    assert_eq!(value.stdout, "map[small:map[flavor:m1.small size:2]]\n");
}

#[test]
fn a_failure_names_its_place_and_keeps_the_former_file() {
    let world = folders();
    world.write("out.yaml", "former");
    let run = |flags: &str| world.kopstack(&format!("{FOLDERS} --out out.yaml {flags}"));
    run("").fails().says("templates/a/cluster.yaml:1: there is no value `.clusterName`");
    run("a.test --set password=one,hunter2").fails().says("assignment 2").omits("hunter2");
    run("a.test --values absent.yaml").fails().says("could not read absent.yaml");
    world.kopstack("toolbox template a.test").fails().says("pass --template");
    assert_eq!(world.read("out.yaml"), "former");

    run("--fail-on-missing=false").succeeds();
    assert!(world.read("out.yaml").starts_with("name: <no value>\n"));
}

#[test]
fn templates_see_the_channel_and_the_environment() {
    let world = World::offline();
    let channel = world.write("channel", "format: 1\ndefaultKubernetes: 1.34.2\n");
    world.write("t", "{{ ChannelRecommendedKopsKubernetesVersion }} {{ env \"SITE\" }}");
    let line = format!("toolbox template --template t --channel file://{}", channel.display());
    assert_eq!(world.kopstack(&line).env("SITE", "north").succeeds().stdout, "1.34.2 north");
}

#[test]
fn a_template_saved_on_windows_renders_to_a_cluster_that_can_be_stored() {
    let world = World::offline();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write("t.yaml", windows(&manifest().replace(NAME, "{{ .site }}.test")));
    let values = windows("site: north\n");
    world.write("v.yaml", Vec::from_iter(values.encode_utf16().flat_map(u16::to_le_bytes)));
    let line = "toolbox template --template t.yaml --values v.yaml --format-yaml";
    let rendered = world.kopstack(line).succeeds().stdout;
    world.kopstack("create -f -").stdin(&rendered).succeeds();
    world.kopstack("get clusters").succeeds().prints("north.test");
}
