//! `edit`, with shell scripts for editors.

use serde_json::{Value, json};

use crate::manifests::{NAME, documents, stored};
use crate::support::{Run, World};

/// Runs kopstack with an editor that performs one step each time it is opened. It saves what it was
/// shown as `seen-N`; `change` is a `sed -i` on the file.
fn with_editor(world: &World, args: &str, steps: &[&str]) -> Run {
    let cases: String =
        steps.iter().zip(1..).map(|(step, n)| format!("{n}) {step} ;;\n")).collect();
    let script = format!(
        r#"file=$1; n=1
        while [ -e seen-$n ]; do n=$((n + 1)); done
        cp "$file" seen-$n
        change() {{ sed "$1" "$file" >changed && cp changed "$file"; }}
        case $n in {cases} *) exit 99 ;; esac"#
    );
    world.write("my editor", script);
    let run = world
        .kopstack(args)
        .env("KOPS_CLUSTER_NAME", NAME)
        .env("KOPSTACK", env!("CARGO_BIN_EXE_kopstack"));
    run.env("EDITOR", "sh 'my editor'")
}

fn edit_workers(world: &World, steps: &[&str]) -> Run {
    with_editor(world, "edit ig workers", steps)
}

fn workers(world: &World) -> Value {
    documents(world)[2]["spec"].take()
}

/// The text of each draft left behind.
fn drafts(world: &World) -> Vec<String> {
    let names = std::fs::read_dir(world.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    names.filter(|name| name.starts_with("kopstack-edit-")).map(|name| world.read(&name)).collect()
}

const GROW: &str = "change 's/minSize: 1/minSize: 2/'";

#[test]
fn an_edit_is_stored_and_its_file_removed() {
    let world = stored(World::new());
    edit_workers(&world, &[GROW]).succeeds().prints("Edited instancegroup/workers");
    assert_eq!(workers(&world)["minSize"], 2);
    assert!(drafts(&world).is_empty());
}

#[test]
fn an_unchanged_or_emptied_file_cancels() {
    for step in [":", ": >\"$file\"", "echo '# only a comment' >>\"$file\""] {
        let world = stored(World::offline());
        with_editor(&world, "edit cluster", &[step]).succeeds().says("Edit cancelled");
        assert!(drafts(&world).is_empty());
    }
}

#[test]
fn editors_are_chosen_in_order() {
    let world = stored(World::offline());
    let edit = || world.kopstack("edit cluster two.k8s.local").env("EDITOR", "third");
    edit().env("VISUAL", "second").env("KUBE_EDITOR", "first").fails().says("`first`");
    edit().env("VISUAL", "second").env("KUBE_EDITOR", "").fails().says("`second`");
    edit().fails().says("`third`").omits("kept");
    assert!(drafts(&world).is_empty());
}

#[test]
fn any_error_reopens_the_file_and_points_at_its_line() {
    let world = stored(World::offline());
    let steps = [
        "change 's/minSize: 1/minSize: a: b/'",
        "change 's/minSize: a: b/minSzie: 9/'",
        "change 's/minSzie: 9/minSize: 9/'",
        "change 's/maxSize: 3/maxSize: 9/'",
    ];
    edit_workers(&world, &steps).succeeds();
    for (seen, culprit) in [("seen-2", "minSize: a: b"), ("seen-3", "minSzie"), ("seen-4", "Size:")]
    {
        let text = world.read(seen);
        assert_eq!(text.matches("# error:").count(), 1, "{text}");
        let place = text.split_once("edited:").unwrap_or_else(|| panic!("{text}")).1;
        let line: usize = place.split(':').next().unwrap().parse().unwrap();
        let line = text.lines().nth(line - 1).unwrap();
        assert!(line.contains(culprit) && !line.starts_with('#'), "{text}");
    }
    assert_eq!(workers(&world)["minSize"], 9);
}

#[test]
fn a_failed_edit_is_kept() {
    let cases: [(&[&str], &str); 4] = [
        (&["change 's/minSize: 1/minSize: 2x/'", ":"], "minSize"),
        (&["change 's/minSize: 1/minSize: 2/; s/name: workers/name: other/'", ":"], "name"),
        (&[&format!("{GROW}; exit 3")], "editor"),
        (&[&format!("{GROW}; rm -r state; touch state")], "state"),
    ];
    for (steps, cause) in cases {
        let world = stored(World::offline());
        edit_workers(&world, steps).fails().says(cause).says("your edit is kept in");
        assert!(drafts(&world)[0].contains("minSize: 2"));
    }
}

#[test]
fn ctrl_c_meant_for_the_editor_does_not_end_the_edit() {
    let world = stored(World::offline());
    edit_workers(&world, &[&format!("kill -INT $PPID; {GROW}")]).succeeds();
    assert_eq!(workers(&world)["minSize"], 2);
}

#[test]
fn a_newer_edit_of_the_same_document_is_never_overwritten() {
    let world = stored(World::new());
    let rival = "$KOPSTACK edit ig workers --set spec.maxSize=5 --lock-timeout 0";
    let outcome = edit_workers(&world, &[&format!("{GROW}; {rival}")]).fails();
    outcome.says("while you were editing").says("+  maxSize: 5");
    let spec = workers(&world);
    assert_eq!((&spec["minSize"], &spec["maxSize"]), (&json!(1), &json!(5)));
    assert!(drafts(&world)[0].contains("minSize: 2"));
}

#[test]
fn an_edit_of_another_document_is_no_conflict() {
    let world = stored(World::offline());
    let other = "$KOPSTACK edit cluster --set spec.kubernetesVersion=1.33.5 --lock-timeout 0";
    edit_workers(&world, &[&format!("{GROW}; {other}")]).succeeds();
    assert_eq!(workers(&world)["minSize"], 2);
    assert_eq!(documents(&world)[0]["spec"]["kubernetesVersion"], "1.33.5");
}

#[test]
fn set_and_unset_need_no_editor() {
    let world = stored(World::offline());
    let edit = |flags: &str| world.kopstack(&format!("edit cluster {NAME} {flags}"));
    edit("--set spec.api.access=192.0.2.0/25,192.0.2.128/25 --unset spec.kubernetesApiAccess")
        .succeeds();
    let edited = documents(&world);
    assert_eq!(edited[0]["spec"]["kubernetesApiAccess"], json!(["192.0.2.0/25", "192.0.2.128/25"]));
    edit("--set spec.sshAcess=192.0.2.0/24").fails().says("sshAccess");
    edit("--set spec.networkCIDR=nowhere").fails().says("networkCIDR");
    assert_eq!(documents(&world), edited);
}

#[test]
fn a_new_group_goes_through_the_editor() {
    let world = stored(World::offline());
    let steps = ["change 's/role: Node/role: Nod/'", "change 's/role: Nod$/role: Node/'"];
    with_editor(&world, "create ig batch", &steps).succeeds().prints("Created instancegroup/batch");
    assert_eq!(documents(&world)[1]["spec"]["image"], "Debian 12");

    let create = |args: &str| world.kopstack(&format!("create ig --name {NAME} {args}"));
    let dry = create("gate --role Bastions --subnet a --dry-run -o json").succeeds().json();
    assert_eq!(dry["spec"]["role"], "Bastion");
    create("spare --edit=false").succeeds();
    create("spare").env("EDITOR", "false").fails().says("already exists");
    assert_eq!(documents(&world).as_array().unwrap().len(), 5);
}

#[test]
fn an_edit_that_cannot_get_the_lock_is_kept() {
    for (timeout, cause) in [("0", "is locked by"), ("1h", "interrupted")] {
        let world = stored(World::offline());
        let lock = std::fs::File::create(world.path("state/two.k8s.local/lock.json")).unwrap();
        lock.lock().unwrap();
        let mut edit =
            edit_workers(&world, &[GROW]).arg(format!("--lock-timeout={timeout}")).spawn();
        if cause == "interrupted" {
            edit.wait_for("Waiting for the lock");
            edit.signal("INT");
        }
        assert_eq!(edit.finish().says(cause).says("your edit is kept in").code, 1);

        drop(lock);
        world.kopstack("replace -f -").stdin(&drafts(&world)[0]).succeeds();
        assert_eq!(workers(&world)["minSize"], 2);
    }
}
