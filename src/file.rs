//! Writes a file so that a reader, a crash or a full disk finds the old content or the new.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// Linux's own limit.
const MAX_SYMLINKS: usize = 40;

/// The file keeps its mode, and a new one gets what the umask allows.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    match fs::metadata(path) {
        // A pipe or a device, such as /dev/stdout, has no content to keep.
        Ok(former) if !former.is_file() => fs::write(path, content),
        Ok(former) if former.permissions().readonly() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        former => swap(path, content.as_ref(), former.ok().map(|it| it.permissions())),
    }
}

/// Only its owner can read the file afterwards.
pub fn replace_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    swap(path, content.as_ref(), Some(Permissions::from_mode(0o600)))
}

fn swap(path: &Path, content: &[u8], mode: Option<Permissions>) -> io::Result<()> {
    let target = behind_links(path);
    let first_mode = mode.clone().unwrap_or(Permissions::from_mode(0o666));
    let mut file =
        tempfile::Builder::new().permissions(first_mode).tempfile_in(folder_of(&target))?;
    mode.map_or(Ok(()), |mode| file.as_file().set_permissions(mode))?;
    if let Ok(former) = fs::metadata(&target) {
        // Under sudo the file must stay its owner's; anyone else may not, and need not, do this.
        let _ = fchown(file.as_file(), Some(former.uid()), Some(former.gid()));
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file.persist(target).map(drop)?)
}

/// The real file behind any symbolic links. It need not exist yet.
pub fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    let links = std::iter::successors(Some(path.to_owned()), follow);
    links.take(MAX_SYMLINKS).last().unwrap_or_else(|| path.to_owned())
}

/// The shell leaves the `~` of `--flag=~/file` alone.
pub fn expand_home(path: &Path) -> PathBuf {
    let rest = path.strip_prefix("~").ok();
    rest.and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_keeps_the_old_content_and_the_file_its_mode_and_links() {
        let folder = tempfile::tempdir().unwrap();
        let (path, link) = (folder.path().join("plan"), folder.path().join("link"));
        std::os::unix::fs::symlink("plan", &link).unwrap();
        replace(&link, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o660)).unwrap();
        let reader = fs::File::open(&path).unwrap();
        let mode = || fs::metadata(&path).unwrap().mode() & 0o777;

        replace(&link, "new").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert_eq!((fs::read_to_string(&path).unwrap(), mode()), ("new".into(), 0o660));
        replace_private(&link, "secret").unwrap();
        assert!(link.is_symlink() && mode() == 0o600);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
