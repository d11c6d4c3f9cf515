//! The builds of nodeup that new workers ask for. They are fetched ahead of need, so that a worker
//! can boot while the store is down.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::token::BOOT_WINDOW;
use crate::download::copy_and_hash;
use crate::files;

const OWN_PROGRAM: &str = "/proc/self/exe";

/// A folder whose files are named by their SHA-256.
pub struct Cache {
    folder: PathBuf,
    own_sha256: OnceLock<Option<String>>,
    /// Since when no template has named each file.
    unused_since: Mutex<BTreeMap<String, Instant>>,
}

fn is_sha256(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, own_sha256: OnceLock::new(), unused_since: Mutex::default() }
    }

    pub fn open(&self, sha256: &str) -> Option<File> {
        is_sha256(sha256).then(|| File::open(self.folder.join(sha256)).ok()).flatten()
    }

    /// `wanted` has each build's path in the store, by its hash. One that fails holds up no other.
    pub fn keep<R: Read>(
        &self,
        wanted: &BTreeMap<&str, &str>,
        open: impl Fn(&str) -> Result<R>,
        now: Instant,
    ) -> Result<()> {
        let missing = wanted.iter().filter(|(sha256, _)| self.open(sha256).is_none());
        let fetched = missing.map(|(sha256, path)| {
            let outcome = match self.own_sha256() == Some(sha256) {
                true => self.add(sha256, File::open(OWN_PROGRAM)?),
                false => open(path).and_then(|content| self.add(sha256, content)),
            };
            outcome.with_context(|| format!("cannot fetch {path} for new workers"))
        });
        let fetched = fetched.fold(Ok(()), Result::and);
        self.remove_unused(wanted, now).context("cannot remove an old nodeup").and(fetched)
    }

    fn own_sha256(&self) -> Option<&str> {
        let hash = || copy_and_hash(File::open(OWN_PROGRAM).ok()?, &mut io::sink()).ok();
        self.own_sha256.get_or_init(hash).as_deref()
    }

    fn add(&self, sha256: &str, content: impl Read) -> Result<()> {
        ensure!(is_sha256(sha256), "{sha256} is no SHA-256");
        files::replace(&self.folder.join(sha256), 0o600, |file| {
            let found = copy_and_hash(content, file)?;
            ensure!(
                found == sha256,
                "it has SHA-256 {found}; delete it from the store and run `kopstack update cluster \
                 --yes`"
            );
            Ok(())
        })
    }

    /// A server made just before its template changed may ask for as long as its token lasts.
    fn remove_unused(&self, wanted: &BTreeMap<&str, &str>, now: Instant) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut unused = self.unused_since.lock().unwrap_or_else(PoisonError::into_inner);
        unused.retain(|name, _| !wanted.contains_key(name.as_str()));
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !wanted.contains_key(name.as_str())
                && now - *unused.entry(name.clone()).or_insert(now) > BOOT_WINDOW
            {
                fs::remove_file(entry.path())?;
                unused.remove(&name);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use anyhow::bail;
    use nodeup_bundle::sha256;

    use super::*;

    fn store(path: &str) -> Result<io::Cursor<String>> {
        Ok(io::Cursor::new(path.to_owned()))
    }

    fn store_is_down(_: &str) -> Result<io::Empty> {
        bail!("the store is down")
    }

    #[test]
    fn a_build_is_checked_fetched_once_and_outlives_its_template_by_an_hour() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, start) = (Cache::new(folder.path().join("builds")), Instant::now());
        let minute = |minutes| start + Duration::from_mins(minutes);
        let (old, new) = (sha256(b"old"), sha256(b"new"));
        let error = cache.keep(&[(&*old, "old"), (&*new, "damaged")].into(), store, start);
        assert!(format!("{:#}", error.unwrap_err()).contains("it has SHA-256"));
        assert!(cache.open(&old).is_some() && cache.open(&new).is_none());

        let wanted = [(&*new, "new")].into();
        cache.keep(&wanted, store, minute(10)).unwrap();
        cache.keep(&wanted, store_is_down, minute(70)).unwrap();
        assert!(cache.open(&old).is_some());
        cache.keep(&wanted, store_is_down, minute(71)).unwrap();
        assert!(cache.open(&old).is_none());
        assert_eq!(io::read_to_string(cache.open(&new).unwrap()).unwrap(), "new");
    }

    #[test]
    fn its_own_build_needs_no_store() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into());
        let own = cache.own_sha256().unwrap();
        cache.keep(&[(own, "nodeup")].into(), store_is_down, Instant::now()).unwrap();
        assert!(cache.open(own).is_some());
    }
}
