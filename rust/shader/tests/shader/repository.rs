//! Finds and compiles every compute shader in the repository, as Godot's importer would.

use std::fs;
use std::path::{Path, PathBuf};

use compute_nodes_shader::{GlslOptions, Include, compile_glsl};

pub struct Shader {
    pub label: String,
    path: PathBuf,
    source: String,
}

fn root() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    root.canonicalize().unwrap()
}

/// One entry for each version of each `.glsl` file. Those in a `broken` folder are invalid on
/// purpose. `EXTRA_SHADERS` may name a further folder, such as another project's.
pub fn shaders() -> Vec<Shader> {
    let extra = std::env::var_os("EXTRA_SHADERS").map(PathBuf::from);
    shaders_in([root()].into_iter().chain(extra))
}

pub fn fixtures() -> Vec<Shader> {
    shaders_in([root().join("rust/shader/tests/fixtures")])
}

fn shaders_in(folders: impl IntoIterator<Item = PathBuf>) -> Vec<Shader> {
    let mut paths = Vec::new();
    for folder in folders {
        collect(&folder, &mut paths);
    }
    paths.sort();
    let shaders: Vec<_> = paths.iter().flat_map(|path| versions(path)).collect();
    assert!(!shaders.is_empty());
    shaders
}

fn collect(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        let skipped = name.starts_with('.') || ["target", "addons", "broken"].contains(&&*name);
        if entry.file_type().unwrap().is_dir() && !skipped {
            collect(&entry.path(), found);
        } else if name.ends_with(".glsl") {
            found.push(entry.path());
        }
    }
}

fn versions(path: &Path) -> Vec<Shader> {
    let text = fs::read_to_string(path).unwrap();
    let mut section = if text.contains("#[") { "" } else { "compute" };
    let mut versions = Vec::new();
    let mut code = String::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let header = line.trim().strip_prefix("#[");
        if let Some((name, _)) = header.and_then(|rest| rest.split_once(']')) {
            section = name;
        } else if section == "compute" {
            code += line;
        } else if section == "versions"
            && !line.trim().starts_with("//")
            && let Some((name, quoted)) = line.split_once('=')
        {
            let defines = quoted.split('"').nth(1).unwrap().replace("\\n", "\n");
            versions.push((name.trim(), defines));
        }
        code.push('\n');
    }
    if code.trim().is_empty() {
        return Vec::new();
    }
    if versions.is_empty() {
        versions.push(("", String::new()));
    }
    let shaders = versions.into_iter().map(|(name, defines)| Shader {
        label: format!("{} {name}", path.display()),
        path: path.to_owned(),
        source: code
            .replace("#VERSION_DEFINES", &defines)
            .replace("VERSION_DEFINES", &defines),
    });
    shaders.collect()
}

impl Shader {
    pub fn compile(&self, options: GlslOptions) -> Vec<u8> {
        let resolver = |path: &str, includer: &str| {
            let path = self.locate(path, includer);
            let read = |path: PathBuf| {
                Ok(Include {
                    name: path.canonicalize()?.display().to_string(),
                    source: fs::read_to_string(path)?,
                })
            };
            read(path).map_err(|error: std::io::Error| error.to_string())
        };
        let options = GlslOptions {
            include: Some(&resolver),
            ..options
        };
        compile_glsl(&self.source, &options).unwrap_or_else(|e| panic!("{}: {e}", self.label))
    }

    fn locate(&self, path: &str, includer: &str) -> PathBuf {
        if let Some(name) = path.strip_prefix("res://addons/compute_nodes/include/") {
            root().join("shaders/include").join(name)
        } else if let Some(name) = path.strip_prefix("res://") {
            let mut folders = self.path.ancestors();
            let project = folders.find(|folder| folder.join("project.godot").exists());
            project.expect("a res:// path needs a project").join(name)
        } else if includer.is_empty() {
            self.path.with_file_name(path)
        } else {
            Path::new(includer).with_file_name(path)
        }
    }
}
