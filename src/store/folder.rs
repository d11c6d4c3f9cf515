//! A store in a local folder: private files, replaced atomically, and an operating-system lock.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Folder {
    pub root: PathBuf,
}

impl Folder {
    pub fn path(&self, key: &str) -> PathBuf {
        self.root.join(key)
    }

    pub fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        or_missing(fs::read(self.path(key)))
    }

    pub fn exists(&self, key: &str) -> io::Result<bool> {
        self.path(key).try_exists()
    }

    pub fn put(&self, key: &str, mut content: impl Read) -> io::Result<()> {
        let (path, temporary) = (self.path(key), self.temporary_file(key));
        create_parent(&path)?;
        let mut file = private().truncate(true).open(&temporary)?;
        io::copy(&mut content, &mut file)?;
        file.sync_all()?;
        fs::rename(&temporary, &path)?;
        // The rename, and any new folder on the way, last only once their parents are synced.
        let mut folders = path.ancestors().skip(1).take_while(|path| path.starts_with(&self.root));
        folders.try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Writers hold the cluster's lock, so one name will do. What a crash leaves is overwritten.
    fn temporary_file(&self, key: &str) -> PathBuf {
        self.path(&format!("{key}.new"))
    }

    /// Also removes the folders that this leaves empty, as an object store would seem to.
    pub fn delete(&self, key: &str) -> io::Result<()> {
        let path = self.path(key);
        or_missing(fs::remove_file(self.temporary_file(key)))?;
        or_missing(fs::remove_file(&path))?;
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.root) {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let entries = or_missing(fs::read_dir(self.path(folder)))?.into_iter().flatten();
        let name = |entry: fs::DirEntry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            format!("{}{slash}", entry.file_name().to_string_lossy())
        };
        entries.map(|entry| entry.map(name)).collect()
    }

    /// `None` while another process has the lock. It ends with its process, however that ends.
    pub fn try_lock(&self, key: &str, content: &[u8]) -> io::Result<Option<FileLock>> {
        let path = self.path(key);
        create_parent(&path)?;
        // A leaving holder removes the file and perhaps its folder, at any point in between.
        let Some(file) = or_missing(private().open(&path))? else { return Ok(None) };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let mut lock = FileLock { folder: self.clone(), key: key.to_owned(), file };
        if !lock.is_held() {
            return Ok(None);
        }
        lock.file.set_len(0)?;
        lock.file.write_all(content)?;
        Ok(Some(lock))
    }
}

pub struct FileLock {
    folder: Folder,
    key: String,
    file: File,
}

impl FileLock {
    /// A lock on a file that has since been removed keeps nobody out.
    pub fn is_held(&self) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let named = fs::metadata(self.folder.path(&self.key)).map(identity).ok();
        named.is_some() && named == self.file.metadata().map(identity).ok()
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if self.is_held() {
            // A file that stays behind is harmless: closing it is what unlocks.
            self.folder.delete(&self.key).ok();
        }
    }
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}

fn create_parent(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))
}

fn or_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
