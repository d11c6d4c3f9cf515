//! The layers of docs/contributing/architecture.md, held against the imports in the source.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may import only those before it.
const CLI: &str = "fuzz error file text crypto ranges yaml download wait interrupt ssh \
    spec channel template pki openstack kubernetes store engine bootstrap addons resources \
    model health guards decide ops report doctor sandbox cli";
const NODEUP: &str = "command endpoints log paths clock files join render containers volume \
    disks tls http image server download kube liveness keystone store published lease kubelets \
    ticket certificate boot addons programs configure back_off etcd workers control_plane";
/// These read and write nothing, wait for nothing, and have no clock.
const PURE: [&str; 7] = ["spec", "template", "addons", "model", "health", "guards", "decide"];

/// Each file below `folder`, by its path from there, without its tests.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut open, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        if ["tests", "lab"].contains(&path.file_stem().unwrap().to_str().unwrap()) {
            continue;
        } else if path.is_dir() {
            open.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            found.push((path.strip_prefix(&root).unwrap().with_extension(""), code.to_owned()));
        }
    }
    found
}

/// The first name of every path that follows `prefix`, as `a` and `b` in `crate::{a, b::C}`.
fn imports<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let name = |path: &'a str| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(name).filter(|name| !name.is_empty()).collect()
}

fn top(path: &Path) -> &str {
    path.iter().next().unwrap().to_str().unwrap()
}

#[test]
fn no_module_imports_one_above_it() {
    for (folder, order) in [("src", CLI), ("nodeup/src", NODEUP)] {
        let layer = |module: &str| {
            let found = order.split_whitespace().position(|it| it == module);
            found.unwrap_or_else(|| panic!("give {folder}/{module} a place among the layers"))
        };
        for (path, code) in sources(folder).iter().filter(|(path, _)| top(path) != "main") {
            for import in imports(code, "crate::") {
                assert!(layer(import) <= layer(top(path)), "{path:?} imports {import}");
            }
        }
    }
}

#[test]
fn no_verb_imports_another() {
    let families = ["access", "inspect", "lifecycle", "manifests", "tools", "verbs"];
    for (path, code) in
        sources("src/cli").iter().filter(|it| !["mod", "verbs"].contains(&top(&it.0)))
    {
        let mut imported = imports(code, "crate::cli::").into_iter();
        assert_eq!(imported.find(|it| families.contains(it)), None, "{path:?}");
        let is_verb = top(path) != "common" && (path.iter().count() == 2 || path.ends_with("mod"));
        assert!(!(is_verb && code.contains("super::")), "{path:?} imports a sibling");
    }
}

#[test]
fn the_core_is_pure_and_only_the_command_line_prints() {
    for (path, code) in sources("src") {
        let impure = ["async ", "::now()", "std::fs", "std::env", "fastrand", "random::"];
        let printing = ["stdout()", "stderr()", "indicatif"];
        let mut banned = Vec::from_iter(impure.iter().filter(|_| PURE.contains(&top(&path))));
        banned.extend(printing.iter().filter(|_| top(&path) != "cli"));
        assert_eq!(banned.into_iter().find(|it| code.contains(**it)), None, "{path:?}");
    }
}
