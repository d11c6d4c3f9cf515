//! The names of containerd's settings. Version 3 of its file, which came with containerd 2, split
//! one plugin's table in three. A setting is known here by its name in version 3.

use std::fmt;

use serde_json::{Value, json};

pub const DROP_INS: &str = "/etc/containerd/conf.d";
pub const CRI: &str = "io.containerd.grpc.v1.cri";
pub const RUNTIME: &str = "io.containerd.cri.v1.runtime";
pub const IMAGES: &str = "io.containerd.cri.v1.images";
pub const NRI: &str = "io.containerd.nri.v1.nri";

/// From a name below [`CRI`] in version 2 to its plugin and name in version 3. The first that
/// fits counts, and `*` stands for any one part.
const MOVES: [(&str, &str, &str); 18] = [
    ("sandbox_image", IMAGES, "pinned_images.sandbox"),
    ("registry", IMAGES, "registry"),
    ("image_decryption", IMAGES, "image_decryption"),
    ("max_concurrent_downloads", IMAGES, "max_concurrent_downloads"),
    ("image_pull_progress_timeout", IMAGES, "image_pull_progress_timeout"),
    ("image_pull_with_sync_fs", IMAGES, "image_pull_with_sync_fs"),
    ("stats_collect_period", IMAGES, "stats_collect_period"),
    ("containerd.snapshotter", IMAGES, "snapshotter"),
    ("containerd.disable_snapshot_annotations", IMAGES, "disable_snapshot_annotations"),
    ("containerd.discard_unpacked_layers", IMAGES, "discard_unpacked_layers"),
    ("disable_tcp_service", CRI, "disable_tcp_service"),
    ("stream_server_address", CRI, "stream_server_address"),
    ("stream_server_port", CRI, "stream_server_port"),
    ("stream_idle_timeout", CRI, "stream_idle_timeout"),
    ("enable_tls_streaming", CRI, "enable_tls_streaming"),
    ("x509_key_pair_streaming", CRI, "x509_key_pair_streaming"),
    ("containerd.runtimes.*.sandbox_mode", RUNTIME, "containerd.runtimes.*.sandboxer"),
    ("", RUNTIME, ""),
];

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u64, pub u64);

impl Release {
    /// Reads the start of `v2.3.4`, `1.7.24~ds1` or a kernel's `6.1.0-18-amd64`.
    pub fn parse(version: &str) -> Option<Self> {
        let (major, rest) = version.trim_start_matches('v').split_once('.')?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

/// The parts of a dotted TOML key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub Vec<String>);

impl Key {
    pub fn parse(key: &str) -> Self {
        let mut quoted = false;
        let parts = key.split(|character| {
            quoted ^= matches!(character, '"' | '\'');
            character == '.' && !quoted
        });
        Self(parts.map(|part| part.trim().trim_matches(['"', '\'']).to_owned()).collect())
    }

    /// `name` has dots between its parts, and may be empty.
    pub fn of(plugin: &str, name: &str) -> Self {
        let parts = ["plugins", plugin].into_iter().chain(name.split_terminator('.'));
        Self(parts.map(String::from).collect())
    }

    /// Whether this is `pattern` or lies below it. There, `*` stands for any one part.
    pub fn is_within(&self, pattern: &Self) -> bool {
        self.0.len() >= pattern.0.len()
            && self.0.iter().zip(&pattern.0).all(|(part, wanted)| wanted == "*" || part == wanted)
    }

    fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        let rest = self.0.get(from.0.len()..).filter(|_| self.is_within(from))?;
        let head =
            to.0.iter()
                .zip(0..)
                .map(|(part, at)| self.0.get(at).filter(|_| part == "*").unwrap_or(part));
        Some(Self(head.chain(rest).cloned().collect()))
    }
}

/// Quotes exactly the parts that need it, so that two spellings of a key are one.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|part| {
            let is_bare = part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
            if is_bare && !part.is_empty() { part.clone() } else { json!(part).to_string() }
        });
        out.write_str(&Vec::from_iter(parts).join("."))
    }
}

fn moves() -> impl Iterator<Item = (Key, Key)> {
    MOVES.iter().map(|(old, plugin, new)| (Key::of(CRI, old), Key::of(plugin, new)))
}

/// A setting in either style, as the newest containerd names it.
pub fn newest(key: Key, value: Value) -> (Key, Value) {
    let key = moves().find_map(|(old, new)| key.moved(&old, &new)).unwrap_or(key);
    if key == Key::of(RUNTIME, "cni.bin_dir") {
        return (Key::of(RUNTIME, "cni.bin_dirs"), json!([value]));
    }
    (key, value)
}

/// The reverse of [`newest`], as far back as `release` needs it.
pub fn for_release(mut key: Key, mut value: Value, release: Release) -> (Key, Value) {
    if release < Release(2, 1) && key == Key::of(RUNTIME, "cni.bin_dirs") {
        (key, value) = (Key::of(RUNTIME, "cni.bin_dir"), value.get(0).cloned().unwrap_or(value));
    }
    if release < Release(2, 0) {
        key = moves().find_map(|(old, new)| key.moved(&new, &old)).unwrap_or(key);
    }
    (key, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_move_as_containerd_migrates_them_and_move_back() {
        for (old, plugin, new) in [
            ("sandbox_image", IMAGES, "pinned_images.sandbox"),
            ("containerd.snapshotter", IMAGES, "snapshotter"),
            ("registry.configs.r.auth.username", IMAGES, "registry.configs.r.auth.username"),
            ("stream_server_port", CRI, "stream_server_port"),
            ("containerd.runtimes.k.snapshotter", RUNTIME, "containerd.runtimes.k.snapshotter"),
            ("containerd.runtimes.k.sandbox_mode", RUNTIME, "containerd.runtimes.k.sandboxer"),
            ("cni.bin_dir", RUNTIME, "cni.bin_dirs"),
        ] {
            let (key, value) = newest(Key::of(CRI, old), json!("x"));
            assert_eq!(key, Key::of(plugin, new));
            assert_eq!(newest(key.clone(), value.clone()), (key.clone(), value.clone()));
            assert_eq!(for_release(key, value, Release(1, 7)), (Key::of(CRI, old), json!("x")));
        }
    }
}
