//! Keeps each imported shader as new as the files that it is made from. The engine looks at no
//! includes, and at nothing while another program has the focus.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use compute_nodes_shader::source::{Files, included_files, included_path};
use godot::classes::resource_loader::CacheMode;
use godot::classes::{ConfigFile, EditorInterface, RdShaderFile, ResourceLoader};
use godot::global::Error;
use godot::prelude::*;

use super::files::{self, Stamp, is_shader, native, stamp};
use crate::device::engine_version;
use crate::sources::{self, ProjectFiles};

/// What a shader was imported from.
struct Inputs {
    digest: u64,
    /// The shader itself first.
    files: Vec<(String, PathBuf, Stamp)>,
}

#[derive(Default)]
pub struct Freshness {
    shaders: BTreeMap<String, Inputs>,
    /// Those that wait for their import.
    stale: BTreeSet<String>,
}

/// Holds a `digest path` line for each shader, from one run of the editor to the next.
fn record_file() -> Option<PathBuf> {
    let paths = EditorInterface::singleton().get_editor_paths()?;
    let folder = native(&paths.get_project_settings_dir().to_string());
    Some(folder.join("compute_nodes_shaders.txt"))
}

/// Has the engine's next scan import a file again: it looks at one whose `.import` file has another
/// time, and imports it if its checksums are gone. The old result stays, since a scene that loaded
/// in between would lose its shader.
fn forget_import(shader: &str) {
    let (mut notes, notes_path) = (ConfigFile::new_gd(), format!("{shader}.import"));
    if notes.load(&notes_path) == Error::OK && notes.has_section_key("remap", "path") {
        let result = notes.get_value("remap", "path").to_string();
        // They are already gone if the last scan has not got to it.
        let _ = fs::remove_file(native(&result).with_extension("md5"));
        let long_ago = SystemTime::now() - Duration::from_secs(24 * 60 * 60);
        let notes = fs::File::options().write(true).open(native(&notes_path));
        if let Err(error) = notes.and_then(|notes| notes.set_modified(long_ago)) {
            godot_error!("Cannot have {shader} imported again: {notes_path}: {error}.");
        }
    }
}

impl Inputs {
    fn of(shader: &str) -> Self {
        let (mut hasher, mut files) = (DefaultHasher::new(), Vec::new());
        for path in included_files(shader, &ProjectFiles) {
            let file = native(&path);
            // Stamped before it is read, so that a save in between is noticed.
            let stamp = stamp(&file);
            files.push((path.clone(), file, stamp));
            if let Ok(text) = ProjectFiles.read(&path) {
                // The engine's own includes change from one version of it to the next.
                let mut included = text.lines().filter_map(included_path);
                if included.any(|path| path.starts_with("godot/")) {
                    engine_version().hash(&mut hasher);
                }
                (path, text).hash(&mut hasher);
            }
        }
        let digest = hasher.finish();
        Self { digest, files }
    }
}

impl Freshness {
    /// Call it before the first scan, which then takes in what changed while the editor was closed.
    pub fn resume() -> Self {
        let record = record_file().and_then(|file| fs::read_to_string(file).ok());
        let mut shaders = BTreeMap::new();
        for line in record.unwrap_or_default().lines() {
            if let Some((digest, shader)) = line.split_once(' ') {
                let inputs = Inputs::of(shader);
                if digest.parse() != Ok(inputs.digest) {
                    forget_import(shader);
                }
                shaders.insert(shader.to_owned(), inputs);
            }
        }
        Self {
            shaders,
            ..Self::default()
        }
    }

    fn save(&self) {
        let lines = self.shaders.iter();
        let lines = lines.map(|(shader, inputs)| format!("{} {shader}\n", inputs.digest));
        if let Some(file) = record_file() {
            // Without the record, only changes made while the editor is closed go unnoticed.
            let _ = fs::write(file, lines.collect::<String>());
        }
    }

    pub fn note_imports(&mut self, paths: &PackedStringArray) {
        let paths = paths.as_slice().iter().map(GString::to_string);
        for shader in paths.filter(|path| is_shader(path)) {
            self.stale.remove(&shader);
            self.shaders.insert(shader.clone(), Inputs::of(&shader));
        }
        self.save();
    }

    /// Takes in shaders that were imported without us, and drops those that are gone.
    pub fn note_files(&mut self) {
        let (mut known, mut has_news) = (std::mem::take(&mut self.shaders), false);
        for path in files::sources().into_iter().filter(|path| is_shader(path)) {
            has_news |= !known.contains_key(&path);
            let inputs = known.remove(&path).unwrap_or_else(|| Inputs::of(&path));
            self.shaders.insert(path, inputs);
        }
        self.stale
            .retain(|shader| self.shaders.contains_key(shader));
        if has_news || !known.is_empty() {
            self.save();
        }
    }

    /// A shader that includes this file.
    pub fn includer_of(&self, path: &str) -> Option<String> {
        let includes = |inputs: &Inputs| inputs.files[1..].iter().any(|file| file.0 == path);
        let (shader, _) = self.shaders.iter().find(|(_, inputs)| includes(inputs))?;
        Some(shader.clone())
    }

    /// Every file that a shader is made from.
    pub fn inputs(&self) -> impl Iterator<Item = String> {
        let files = self.shaders.values().flat_map(|inputs| &inputs.files);
        files.map(|file| file.0.clone())
    }

    pub fn stale(&self) -> PackedStringArray {
        self.stale.iter().map(GString::from).collect()
    }

    /// Says whether a shader is out of date, and needs a scan.
    pub fn look_for_changes(&mut self) -> bool {
        let mut needs_scan = false;
        for (shader, inputs) in &mut self.shaders {
            if inputs
                .files
                .iter()
                .any(|(_, file, was)| stamp(file) != *was)
            {
                let old = std::mem::replace(inputs, Inputs::of(shader));
                // An editor that saves by renaming leaves no file for a moment.
                if old.digest != inputs.digest && inputs.files[0].2.is_some() {
                    self.stale.insert(shader.clone());
                    forget_import(shader);
                    needs_scan = true;
                }
            }
        }
        needs_scan
    }
}

/// Logs why each of these shaders did not compile.
pub fn report_errors(paths: &PackedStringArray) {
    for path in paths
        .as_slice()
        .iter()
        .filter(|p| is_shader(&p.to_string()) && godot::classes::FileAccess::file_exists(*p))
    {
        let mut loader = ResourceLoader::singleton();
        let file = loader.load_ex(path).cache_mode(CacheMode::IGNORE).done();
        let Some(mut file) = file.and_then(|file| file.try_cast::<RdShaderFile>().ok()) else {
            continue;
        };
        file.set_path_cache(path);
        sources::hints::forget(&file);
        let versions = file.get_version_list();
        let mut versions = versions.iter_shared().chain([StringName::default()]);
        sources::forget_logged(&path.to_string());
        if let Some(error) = versions.find_map(|version| sources::compile_error(&file, &version)) {
            sources::log_once(&path.to_string(), &error);
        }
    }
}
