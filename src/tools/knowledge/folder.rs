//! The files of a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::{DirEntry, WalkDir};

/// What Office and Windows leave beside documents.
const LITTER: [&str; 3] = ["~$", "Thumbs.db", "desktop.ini"];

/// Changes whenever a file is written.
pub(super) type Stamp = (u64, Option<SystemTime>);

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
            Ok(entry)
                if entry.path_is_symlink()
                    && !entry.path().canonicalize().is_ok_and(|target| target.starts_with(folder)) =>
            {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                (entry.into_path(), Err("it links to a place outside the folder".into()))
            }
            Ok(entry) if !entry.file_type().is_file() => continue,
            Ok(entry) => {
                let stamp = entry.metadata().map(|about| (entry.path().into(), (about.len(), about.modified().ok())));
                (entry.into_path(), stamp.map_err(|error| error.to_string()))
            }
        };
        files.insert(name_of(&path), file);
    }
    Ok(files)
}
