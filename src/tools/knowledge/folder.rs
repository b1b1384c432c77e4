//! The files of a folder.

use std::collections::BTreeMap;
use std::fs::Metadata;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::{DirEntry, WalkDir};

/// What Office and Windows leave beside documents.
const LITTER: [&str; 3] = ["~$", "Thumbs.db", "desktop.ini"];

/// Changes whenever a file is written.
pub(super) type Stamp = (u64, Option<SystemTime>, [i64; 2]);

fn stamp_of(about: &Metadata) -> Stamp {
    // An archive can give a new file an old one's size and time.
    #[cfg(unix)]
    let replaced_at = [MetadataExt::ctime(about), MetadataExt::ctime_nsec(about)];
    #[cfg(not(unix))]
    let replaced_at = [0; 2];
    (about.len(), about.modified().ok(), replaced_at)
}

/// Any other could show one customer's files in another's folder, or a hidden file. Kubernetes mounts files as links
/// into `..data`.
fn leads_downward(link: &Path) -> bool {
    let is_hidden = |name: &std::ffi::OsStr| matches!(name.as_encoded_bytes(), [b'.', next, ..] if *next != b'.');
    let Some((Ok(own_folder), Ok(target))) = link.parent().map(|parent| (parent.canonicalize(), link.canonicalize()))
    else {
        return false;
    };
    target.strip_prefix(own_folder).is_ok_and(|rest| !rest.iter().any(is_hidden))
}

/// By their path within it, with `/`. The error is for one that cannot be looked at.
pub(super) type Files = BTreeMap<String, Result<(PathBuf, Stamp), String>>;

/// Fails if the folder itself is gone, which must not empty its index.
pub(super) fn list(folder: &Path, indexes: &Path) -> std::io::Result<Files> {
    folder.read_dir()?;
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || LITTER.iter().any(|start| name.starts_with(start)) || entry.path() == indexes)
    };
    let name_of = |path: &Path| {
        Vec::from_iter(path.strip_prefix(folder).unwrap_or(path).iter().map(|name| name.to_string_lossy())).join("/")
    };
    let (mut entries, mut files) =
        (WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_wanted), Files::new());
    while let Some(entry) = entries.next() {
        let (path, file) = match entry {
            Err(error) => (
                error.path().unwrap_or(folder).into(),
                Err(error.io_error().map_or("it links to a folder that it is in".into(), ToString::to_string)),
            ),
            Ok(entry) if entry.path_is_symlink() && !leads_downward(entry.path()) => {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                (entry.into_path(), Err("it links to a hidden file, or out of its own folder".into()))
            }
            Ok(entry) if !entry.file_type().is_file() => continue,
            Ok(entry) => {
                let stamp = entry.path().metadata().map(|about| (entry.path().into(), stamp_of(&about)));
                (entry.into_path(), stamp.map_err(|error| error.to_string()))
            }
        };
        files.insert(name_of(&path), file);
    }
    Ok(files)
}
