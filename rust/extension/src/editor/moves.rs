//! Keeps `#include` lines right when the FileSystem dock renames or moves files.

use std::collections::{BTreeMap, BTreeSet};

use compute_nodes_shader::source::{Files, decode, relative_path, resolve, with_included_paths};
use godot::classes::FileAccess;

use super::files::write;
use crate::sources::ProjectFiles;

/// The old and the new path of each file of one move.
#[derive(Default)]
pub struct Moves(pub BTreeMap<String, String>);

impl Moves {
    pub fn new_path(&self, path: &str) -> String {
        self.0.get(path).map_or(path, String::as_str).into()
    }

    /// The contents of the file that is now at `path`, with each include leading where it did.
    pub fn mended(&self, path: &str, bytes: &[u8]) -> Vec<u8> {
        let moved_here = self.0.iter().find(|(_, new)| *new == path);
        let old_path = moved_here.map_or(path, |(old, _)| old);
        with_included_paths(bytes, |included| {
            let file = self.new_path(&resolve(included, old_path));
            let is_lost = resolve(included, path) != file
                && ProjectFiles.built_in(included).is_none()
                && FileAccess::file_exists(&file);
            is_lost.then(|| match included.contains("://") {
                true => file,
                false => relative_path(&file, path),
            })
        })
    }

    /// `sources` may have their old paths or their new ones.
    pub fn mend_files(&self, sources: impl Iterator<Item = String>) {
        let paths = BTreeSet::from_iter(sources.map(|path| self.new_path(&path)));
        for path in paths.iter().filter(|path| FileAccess::file_exists(*path)) {
            let bytes = FileAccess::get_file_as_bytes(path).to_vec();
            // A file in UTF-16 shows its includes only as text.
            let text = decode(&bytes).into_bytes();
            let mut versions = [bytes, text].into_iter();
            if let Some(mended) =
                versions.find_map(|old| Some(self.mended(path, &old)).filter(|new| *new != old))
            {
                write(path, mended);
            }
        }
    }
}
