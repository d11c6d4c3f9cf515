//! The manual says what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{World, fixture};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let folders = ["docs", "docs/reference"].map(|folder| fs::read_dir(root().join(folder)));
    let files = folders.into_iter().flat_map(Result::unwrap).map(|entry| entry.unwrap().path());
    files.filter(|path| path.is_file()).chain([root().join("README.md")]).collect()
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
    for page in pages() {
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
fn the_commands_of_getting_started_work_as_written() {
    let world = World::sandbox("");
    world.write(".ssh/id_ed25519.pub", fixture("id.pub"));
    let page = fs::read_to_string(root().join("docs/getting-started.md")).unwrap();
    let page = page.replace("\\\n", "");
    let lines = page.lines().filter_map(|line| line.strip_prefix("kopstack "));
    // No server boots here.
    let lines: Vec<&str> = lines.filter(|line| !line.starts_with("validate")).collect();
    assert!(lines.len() > 5, "{lines:?}");
    for line in lines {
        let line = line.split(" > ").next().unwrap();
        world.kopstack(line).env("KOPS_CLUSTER_NAME", "prod.k8s.local").succeeds().omits("warning");
    }
    assert_eq!(world.holdings(), Vec::<String>::new());
}
