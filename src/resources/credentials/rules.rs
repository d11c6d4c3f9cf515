//! What the control planes' store credential may ask of Swift, as Keystone's access rules.

use std::collections::BTreeSet;

use nodeup_bundle::{Backup, BackupAnswer, BackupIndex, BackupRequest, Report};

use crate::openstack::keystone::AccessRule;
use crate::store::Object;

/// Keystone keeps no more of a rule's path.
const LONGEST: usize = 128;
/// What comes before the container. `*` stands for a part of one segment, and `**` for anything.
const ACCOUNT: &str = "/**v1/*/";

/// What they may do among their own backups, in whichever container. The keys that lie beside the
/// backups' folders match none of these. With a form they get no PUT.
const ON_BACKUPS: [(&str, &[&str]); 6] = [
    ("*/*", &["GET", "PUT", "DELETE"]),
    (BackupRequest::OBJECT, &["GET"]),
    (BackupAnswer::OBJECT, &["GET", "PUT"]),
    (BackupIndex::OBJECT, &["GET", "PUT"]),
    (Backup::LATEST, &["PUT"]),
    (Report::ALARM_OBJECT, &["PUT", "DELETE"]),
];

/// Empty unless the store is in Swift.
#[derive(Clone, Default)]
pub struct StoreRules {
    /// The cluster's, as `container/name/`.
    pub(super) folder: String,
    /// The paths that they read, besides their own backups.
    pub(super) reads: BTreeSet<String>,
    /// That of the container, while a control plane has the first release's nodeup. It takes no
    /// scheduled backup without a listing, and knows no forms.
    pub(super) listing: Option<String>,
}

impl StoreRules {
    /// `folder` is the cluster's, as `container/name/`. `restored` is the id of an earlier cluster
    /// whose backup they start from.
    pub fn new<'a>(
        folder: &str,
        addons: impl Iterator<Item = &'a str>,
        restored: Option<&str>,
        needs_listing: bool,
    ) -> Self {
        let own = [Object::Published, Object::Lock, Object::Nodeup { sha256: "*" }];
        let mut reads = BTreeSet::from(own.map(|object| rule(folder, &object.path())));
        for path in addons.filter_map(|url| url.strip_prefix("swift://")) {
            // An index names its neighbours, but no folder that holds the state may be opened.
            match path.rsplit_once('/').map(|(parent, _)| format!("{parent}/")) {
                Some(parent) if !folder.starts_with(&parent) => {
                    reads.extend(["*", "**/*"].map(|below| rule(&parent, below)));
                }
                _ => reads.extend([rule(path, "")]),
            }
        }
        reads.extend(restored.map(|id| format!("/**/backups/{id}/*/*.db.gz")));
        let container = folder.split('/').next().filter(|_| needs_listing);
        Self { folder: folder.into(), reads, listing: container.map(|it| rule(it, "")) }
    }

    pub fn allow_listing(&self) -> bool {
        self.listing.is_some()
    }

    pub fn without_listing(self) -> Self {
        Self { listing: None, ..self }
    }

    pub(super) fn all(&self, cluster_id: &str, has_form: bool) -> Vec<AccessRule> {
        let reads = self.reads.iter().chain(&self.listing).map(|path| ("GET", path.clone()));
        let on_backups = ON_BACKUPS.iter().flat_map(|(object, methods)| {
            methods.iter().map(move |it| (*it, format!("/**/backups/{cluster_id}/{object}")))
        });
        let on_backups = on_backups.filter(|(method, _)| !(has_form && *method == "PUT"));
        let rule = |(method, path)| AccessRule { service: "object-store", method, path };
        reads.chain(on_backups).map(rule).collect()
    }
}

/// A rule's path is a pattern with no way to quote, so unusual characters of `path` become `*`.
/// One that is too long keeps its end, which has the cluster's name.
fn rule(path: &str, pattern: &str) -> String {
    let mut whole = String::from(ACCOUNT);
    for c in percent_encoding::percent_decode_str(path).decode_utf8_lossy().chars() {
        if c.is_ascii_alphanumeric() || "/-._".contains(c) {
            whole.push(c);
        } else if !whole.ends_with('*') {
            whole.push('*');
        }
    }
    whole += pattern;
    match whole.len().checked_sub(LONGEST) {
        None | Some(0) => whole,
        Some(excess) => format!("/**{}", whole[excess + 3..].trim_start_matches('*')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(folder: &str, addon: &str) -> Vec<String> {
        let rules = StoreRules::new(folder, [addon].into_iter(), None, false);
        Vec::from_iter(rules.reads.into_iter().map(|it| it.replace(ACCOUNT, "")))
    }

    #[test]
    fn an_addon_opens_its_folder_unless_that_holds_the_state() {
        let own = ["kops/a/blobs/nodeup-*", "kops/a/blobs/published.json", "kops/a/lock.json"];
        for (addon, more) in [
            ("https://example.org/x.yaml", &[][..]),
            ("swift://more/x.yaml", &["more/*", "more/**/*"]),
            ("swift://kops/x.yaml", &["kops/x.yaml"]),
            ("swift://kops/a/x.yaml", &["kops/a/x.yaml"]),
        ] {
            assert_eq!(reads("kops/a/", addon), [&own, more].concat());
        }
    }

    #[test]
    fn any_folder_gives_a_pattern_that_fits() {
        assert_eq!(rule("a%20%7Bb%7D/%C3%A4%2A/", "x"), format!("{ACCOUNT}a*b*/*/x"));
        let long = rule(&format!("kops/{}/prod.k8s.local/", "p".repeat(200)), "lock.json");
        assert!(long.len() == LONGEST && long.starts_with("/**p"), "{long}");
        assert!(long.ends_with("/prod.k8s.local/lock.json"));
    }
}
