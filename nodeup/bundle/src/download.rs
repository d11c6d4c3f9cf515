//! A file to download, and how its checksum is found.

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Download {
    pub url: String,
    pub checksum: Checksum,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checksum {
    Sha256(String),
    /// The URL of the publisher's checksum file: a bare hash, or the output of `sha256sum`.
    File(String),
}

/// In lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

impl Download {
    pub fn file_name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    /// Finds this file's hash in a checksum file. Publishers write a bare hash, lines of
    /// `sha256sum`, or helm's `name: sha256:hash`.
    pub fn hash_in(&self, checksums: &[u8]) -> Option<String> {
        String::from_utf8_lossy(checksums).lines().find_map(|line| {
            let words = || line.split([' ', '\t', ':', '*', '/']).filter(|word| !word.is_empty());
            let hash = words().find(|word| word.len() == 64 && hex::decode(word).is_ok())?;
            let is_ours = line.trim() == hash || words().any(|word| word == self.file_name());
            is_ours.then(|| hash.to_owned())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_hash(text: &str, name: &str) -> Option<String> {
        let checksum = Checksum::File("https://a.test/SUMS".into());
        Download { url: format!("https://a.test/{name}"), checksum }.hash_in(text.as_bytes())
    }

    #[test]
    fn finds_the_hash_of_the_right_file() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        assert_eq!(find_hash(&a, "kubelet"), Some(a.clone()));
        let signed = format!("-----BEGIN PGP\nHash: SHA256\n\n{a}  runc.amd64\n{b} *runc.arm64\n");
        assert_eq!(find_hash(&signed, "runc.arm64"), Some(b));
        let provenance = format!("files:\n  chart-1.tgz: sha256:{a}\n");
        assert_eq!(find_hash(&provenance, "chart-1.tgz"), Some(a));
        assert_eq!(find_hash(&signed, "runc.s390x"), None);
        assert_eq!(find_hash(&signed, ""), None);
        assert_eq!(find_hash("<html>Not found</html>", "kubelet"), None);
    }
}
