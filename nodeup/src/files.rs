//! Reads and writes the server's files. A power cut leaves a write either undone or whole.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

use crate::paths;

/// The file's content, or `None` if there is no such file.
pub fn read(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    match fs::read(&path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).context(format!("cannot read {}", path.as_ref().display())),
    }
}

/// The image's CA bundle, wherever its distribution keeps it.
pub fn ca_bundle() -> Option<&'static str> {
    let places = [
        paths::HOST_CERTIFICATES,
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    places.into_iter().find(|path| fs::metadata(path).is_ok_and(|file| file.len() > 0))
}

pub fn is_current(path: impl AsRef<Path>, content: &[u8], mode: u32) -> bool {
    fs::metadata(&path).is_ok_and(|found| found.permissions().mode() & 0o7777 == mode)
        && fs::read(&path).is_ok_and(|found| found == content)
}

/// Leaves a file alone that is right already.
pub fn write(path: impl AsRef<Path>, content: &[u8], mode: u32) -> Result<()> {
    if is_current(&path, content, mode) {
        return Ok(());
    }
    replace(path.as_ref(), mode, |file| Ok(file.write_all(content)?))
}

/// It is no error if there is no such file.
pub fn remove(path: impl AsRef<Path>) -> Result<()> {
    match fs::remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context(format!("cannot remove {}", path.as_ref().display()))
        }
        _ => Ok(()),
    }
}

/// Puts what `fill` writes at `path`, unless it fails.
pub fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let (directory, name) = path.parent().zip(path.file_name()).context("not a file's path")?;
        fs::create_dir_all(directory)?;
        // The kubelet and systemd ignore names that start with a dot.
        let draft = directory.join(format!(".{}.new", name.display()));
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        fill(&mut file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        Ok(File::open(directory)?.sync_all()?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn rewrites_only_for_a_new_content_or_mode() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("new/file");
        let written = |content: &[u8], mode| {
            write(&path, content, mode).unwrap();
            assert!(is_current(&path, content, mode));
            fs::metadata(&path).unwrap().ino()
        };
        let first = written(b"a", 0o644);
        assert_eq!(written(b"a", 0o644), first);
        assert_ne!(written(b"a", 0o600), first);
        written(b"b", 0o600);
    }

    #[test]
    fn a_failed_write_keeps_the_old_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        write(&path, b"old", 0o644).unwrap();
        let outcome = replace(&path, 0o644, |file| {
            file.write_all(b"half")?;
            anyhow::bail!("cut off")
        });
        assert!(outcome.is_err());
        assert_eq!(read(&path).unwrap().unwrap(), b"old");
    }
}
