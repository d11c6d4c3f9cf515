//! The manual says what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::backups::{folder_of, leave_backup_in};
use crate::from_kops::with_kops_cluster;
use crate::support::{Outcome, World, fixture};

/// The tutorial's names on the smallest cluster, at a version that can be upgraded.
const CREATE: &str = "create cluster --zones muc5-a --image 'Debian 12' --networking calico \
    --kubernetes-version 1.34.3 --admin-access 198.51.100.0/24 --yes";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// At any depth.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// The `--set` flags that merge `value` into a document.
fn edits(path: &str, value: &Value) -> Vec<String> {
    let is_word = |key: &String| key.starts_with(char::is_alphabetic);
    let text = match value {
        Value::Object(fields) if fields.keys().all(is_word) => {
            let nested = fields.iter().map(|(key, value)| edits(&format!("{path}.{key}"), value));
            return nested.flatten().collect();
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    vec![format!("--set={path}={text}")]
}

/// What a reader of the page types. docs/contributing/testing.md has the conventions.
fn script(page: &str) -> String {
    let mut script = fixture("manual.sh");
    let parts = Vec::from_iter(page.split("```"));
    for pair in parts.chunks_exact(2) {
        let before = pair[0].lines().last().unwrap_or_default();
        let (language, block) = pair[1].split_once('\n').unwrap();
        if let Some(command) = before.strip_prefix("<!-- first: ") {
            script += &format!("{}\n", command.trim_end_matches("-->"));
        }
        script += &match language {
            "sh" if before.starts_with("<!-- not run: ") => {
                format!("(\nkopstack() {{ only_flags \"$@\"; }}\n{block})\n")
            }
            "sh" => block.to_owned(),
            "yaml" if block.starts_with("spec:") => {
                let document: Value = serde_yaml::from_str(block).unwrap();
                let flags = shell_words::join(edits("spec", &document["spec"]));
                format!("kopstack edit cluster {flags}\n")
            }
            "yaml" | "text" => String::new(),
            other => panic!("a block in {other:?} would not be run"),
        };
    }
    script
}

fn new_user() -> World {
    let mut world = World::sandbox("");
    world.write(".ssh/id_ed25519.pub", fixture("id.pub"));
    world.set_var("FIXTURES", root().join("tests/fixtures").display().to_string());
    world
}

#[track_caller]
fn follow(world: &World, page: &Path) -> Outcome {
    world.write("page.sh", script(&fs::read_to_string(page).unwrap()));
    let outcome = world.kopstack("").under(&["bash", "page.sh"]).run();
    assert!(outcome.code == 0, "{} fails at its last `+` line\n{outcome}", page.display());
    outcome
}

fn follow_on_a_built_cluster(page: &Path) {
    let (mut world, name) = (new_user(), "prod.k8s.local");
    if page.ends_with("from-kops.md") {
        world = with_kops_cluster(world, |_| ());
    }
    world.set_var("KOPS_CLUSTER_NAME", name.into());
    world.kopstack(CREATE).succeeds();
    if page.ends_with("restore.md") {
        leave_backup_in(&world, &folder_of(&world, name), "20260102-030405", &[]);
    }
    follow(&world, page);
}

#[test]
fn the_reference_is_what_the_code_generates() {
    let world = World::offline();
    world.kopstack("toolbox manual . -o markdown").succeeds();
    for page in ["commands.md", "fields.md"] {
        let committed = fs::read_to_string(root().join("docs/reference").join(page)).unwrap();
        assert!(
            committed == world.read(page),
            "{page} is stale; run:  cargo run -- toolbox manual docs/reference -o markdown"
        );
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |line: &str| {
        let words = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
        Some(words.replace(' ', "-").chars().filter(is_kept).collect::<String>())
    };
    let mut broken = Vec::new();
    for page in [pages_in(&root().join("docs")), vec![root().join("README.md")]].concat() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter_map(anchor)
                    .any(|it| it == heading)
            };
            if !target.exists() || !(heading.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_tutorial_works_as_written() {
    let world = new_user();
    follow(&world, &root().join("docs/tutorial.md")).prints("Deleted cluster").omits("warning:");
    assert_eq!(world.holdings(), Vec::<String>::new());
}

#[test]
fn every_how_to_page_works_as_written() {
    let pages = pages_in(&root().join("docs/how-to"));
    assert!(pages.len() > 10, "{pages:?}");
    // Most of a page's time is spent waiting.
    std::thread::scope(|scope| {
        for share in pages.chunks(pages.len().div_ceil(3)) {
            scope.spawn(move || share.iter().for_each(|page| follow_on_a_built_cluster(page)));
        }
    });
}
