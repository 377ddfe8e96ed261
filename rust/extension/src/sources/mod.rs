//! Turns source text into an RDShaderFile, and follows one that changes.

pub mod hints;
pub mod link;
pub mod reload;
pub mod shader_file;

use std::collections::BTreeMap;

use compute_nodes_shader::source::{self, Files, Language};
use godot::classes::rendering_device::ShaderStage;
use godot::classes::{FileAccess, RdShaderFile, RdShaderSpirv, ShaderIncludeDb};
use godot::prelude::*;
use parking_lot::Mutex;

/// The project's files, and the engine's built-in includes.
pub struct ProjectFiles;

impl Files for ProjectFiles {
    fn read(&self, path: &str) -> Result<String, String> {
        if !FileAccess::file_exists(path) {
            return Err(format!("there is no file {path}"));
        }
        let bytes = FileAccess::get_file_as_bytes(path);
        Ok(source::decode(bytes.as_slice()))
    }

    fn built_in(&self, path: &str) -> Option<String> {
        ShaderIncludeDb::has_built_in_include_file(path)
            .then(|| ShaderIncludeDb::get_built_in_include_file(path).to_string())
    }
}

/// As from the engine's importer, text that does not compile gives a file that holds the error.
pub fn compile(text: &str, language: Language, path: &str) -> Gd<RdShaderFile> {
    let versions = match source::compile(text, language, path, &ProjectFiles) {
        Ok(versions) => versions,
        Err(error) => return broken(&error),
    };
    let mut file = RdShaderFile::new_gd();
    for version in versions {
        let mut spirv = RdShaderSpirv::new_gd();
        spirv.set_stage_bytecode(ShaderStage::COMPUTE, &version.spirv.into());
        file.set_bytecode_ex(&spirv).version(&version.name).done();
    }
    file
}

pub fn broken(error: &str) -> Gd<RdShaderFile> {
    let (mut file, mut spirv) = (RdShaderFile::new_gd(), RdShaderSpirv::new_gd());
    spirv.set_stage_compile_error(ShaderStage::COMPUTE, error);
    file.set_bytecode(&spirv);
    file.set_base_error(error);
    file
}

/// Why a version of the file did not compile, with file and line where the source is at hand.
pub fn compile_error(file: &Gd<RdShaderFile>, version: &StringName) -> Option<String> {
    let mut error = file.get_base_error().to_string();
    let is_base_error = !error.is_empty();
    if !is_base_error && file.get_version_list().contains(version) {
        let spirv = file.get_spirv_ex().version(version).done()?;
        error = spirv
            .get_stage_compile_error(ShaderStage::COMPUTE)
            .to_string();
    }
    if error.is_empty() {
        return None;
    }
    let path = file.get_path().to_string();
    Some(match (path.ends_with(".glsl"), is_base_error) {
        (false, _) => error,
        (true, true) => source::explain_base_error(&error, &path, &ProjectFiles),
        (true, false) => {
            source::explain_compile_error(&error, &path, &version.to_string(), &ProjectFiles)
        }
    })
}

/// The error that the editor has last logged for each file.
static LOGGED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// For the editor, which meets a broken file at its import and in each node that has it.
pub fn log_once(path: &str, error: &str) {
    let last = LOGGED.lock().insert(path.into(), error.into());
    if last.as_deref() != Some(error) {
        crate::log::report_in_shader(error, error);
    }
}

pub fn forget_logged(path: &str) {
    LOGGED.lock().remove(path);
}
