//! Gets the compute shader out of an RDShaderFile.

use std::sync::Arc;

use compute_nodes_runtime::{Fault, Shader, quoted};
use compute_nodes_shader::source::locate_assertions;
use godot::classes::{Engine, Os, RdShaderFile};
use godot::prelude::*;

use super::ProjectFiles;
use crate::log::report_in_shader;

/// The file's name, for messages.
pub fn file_name(file: &Gd<RdShaderFile>) -> String {
    let names = [file.get_path().get_file(), file.get_name()];
    names
        .iter()
        .find(|name| !name.is_empty())
        .map_or("unnamed shader".into(), GString::to_string)
}

/// A version that the file lacks is `Unconfigured`; a broken shader still imports and loads.
/// `setting` is what the user chooses the version with.
pub fn load(
    file: &Gd<RdShaderFile>,
    version: &StringName,
    setting: &str,
) -> Result<Arc<Shader>, Fault> {
    if let Some(error) = super::compile_error(file, version) {
        let error = error.trim().trim_end_matches('.');
        return Err(FileError::Uncompiled(error.into()).into());
    }
    let versions = file.get_version_list();
    let spirv = versions
        .contains(version)
        .then(|| file.get_spirv_ex().version(version).done());
    let Some(spirv) = spirv.flatten() else {
        if versions.is_empty() {
            return Err(FileError::Empty.into());
        }
        let offered = quoted(versions.iter_shared());
        let remedy = match offered == "\"\"" {
            true => format!("it has none at all, so leave {setting} empty"),
            false => format!("set {setting} to one of {offered}"),
        };
        return Err(FileError::NoVersion {
            version: version.to_string(),
            remedy,
        }
        .into());
    };
    let bytecode: PackedByteArray = spirv.get("bytecode_compute").to();
    if bytecode.is_empty() {
        return Err(FileError::NotCompute.into());
    }
    let is_debug = Os::singleton().is_debug_build();
    let path = file.get_path().to_string();
    let hinted = path
        .ends_with(".glsl")
        .then(|| super::hints::add(bytecode.as_slice(), &path, &version.to_string()))
        .flatten();
    let shader =
        Shader::load_for_build(hinted.as_deref().unwrap_or(bytecode.as_slice()), is_debug)?;
    if !(is_debug && path.ends_with(".glsl") && shader.module().has_debug_statements()) {
        return Ok(shader);
    }
    Shader::load(&locate_assertions(
        shader.module(),
        &path,
        &version.to_string(),
        &ProjectFiles,
    )?)
}

/// Logs why a node cannot use the file. If it did not compile, the link leads to the mistake.
pub fn report(file: &Gd<RdShaderFile>, version: &StringName, fault: &Fault) {
    let (mistakes, path) = (
        super::compile_error(file, version),
        file.get_path().to_string(),
    );
    match mistakes {
        Some(mistakes) if Engine::singleton().is_editor_hint() && !file.is_built_in() => {
            super::log_once(&path, &mistakes)
        }
        mistakes => report_in_shader(&format!("{fault}."), &mistakes.unwrap_or_default()),
    }
}

compute_nodes_runtime::causes! {
    FileError {
        Unconfigured {
            #[error("the shader has no version \"{version}\"; {remedy}")]
            NoVersion { version: String, remedy: String },
        }
        InvalidData {
            #[error("the shader did not compile: {0}")]
            Uncompiled(String),
            #[error("the shader file holds no code")]
            Empty,
            #[error("it is not a compute shader; its file needs a #[compute] section")]
            NotCompute,
        }
    }
}
