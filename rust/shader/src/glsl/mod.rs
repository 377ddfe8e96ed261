//! GLSL to SPIR-V, with no device.

mod includes;
mod native;

use includes::Includes;
pub(crate) use native::compile as compile_preprocessed;

use crate::lines::MAIN_FILE;

/// An included file. `name` identifies it: in messages, in cycles, and as the includer of the files
/// that it includes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    pub name: String,
    pub source: String,
}

/// Takes the path in an `#include` and the name of the file that holds it, which is empty for the
/// main source. An error says why the file cannot be read.
pub type IncludeResolver<'a> = &'a dyn Fn(&str, &str) -> Result<Include, String>;

/// The defaults match Godot's importer: SPIR-V 1.3, names kept, nothing optimised.
#[derive(Clone, Copy)]
pub struct GlslOptions<'a> {
    pub spirv_version: (u8, u8),
    /// Embeds the source and line numbers, as Godot's `--generate-spirv-debug-info` does.
    pub debug_info: bool,
    /// Embeds line numbers alone.
    pub line_numbers: bool,
    pub include: Option<IncludeResolver<'a>>,
}

impl Default for GlslOptions<'_> {
    fn default() -> Self {
        Self {
            spirv_version: (1, 3),
            debug_info: false,
            line_numbers: false,
            include: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    /// The compiler's own log, with lines such as `ERROR: 0:12: ...`.
    #[error("{0}")]
    Source(String),
    #[error("cannot include \"{path}\": {reason}")]
    Include { path: String, reason: String },
    #[error("the includes form a cycle: {}", .0.join(" -> "))]
    IncludeCycle(Vec<String>),
    #[error("the source holds a null character")]
    NullCharacter,
    #[error("SPIR-V {0}.{1} is not one of 1.0 to 1.6")]
    Version(u8, u8),
    #[error("the GLSL compiler could not start")]
    Unavailable,
}

/// Compiles a compute shader. It may hold Godot's `#[compute]` line, which counts as a line.
pub fn compile_glsl(source: &str, options: &GlslOptions) -> Result<Vec<u8>, CompileError> {
    match source.lines().any(|line| is_directive(line, "include")) {
        true => compile_preprocessed(&preprocess(source, options)?, options),
        false => compile_preprocessed(&clean(source), options),
    }
}

pub(crate) fn preprocess(source: &str, options: &GlslOptions) -> Result<String, CompileError> {
    let mut includes = Includes::new(options.include);
    let text = native::preprocess(&enable_extensions(&clean(source)), options, &mut includes);
    text.map_err(|error| includes.failure().unwrap_or(error))
}

fn clean(source: &str) -> String {
    let lines = source.trim_start_matches('\u{feff}').lines();
    let lines = lines.map(|line| match line.trim_start().strip_prefix("#[compute]") {
        Some(rest) => rest,
        None => line,
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn is_directive(line: &str, name: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#');
    directive.is_some_and(|rest| rest.trim_start().starts_with(name))
}

/// Godot needs no extension for `#include`, but glslang does. Printing and float atomics need none here either.
fn enable_extensions(source: &str) -> String {
    let mut enabled = String::new();
    for (number, line) in (1..).zip(source.lines()) {
        enabled.extend([line, "\n"]);
        if is_directive(line, "version") {
            for extension in [
                "GOOGLE_include_directive",
                "EXT_debug_printf",
                "EXT_shader_atomic_float",
                "EXT_shader_atomic_float2",
            ] {
                enabled += &format!("#extension GL_{extension} : enable\n");
            }
            // With no name, the code after an include would get that file's.
            enabled += &format!("#line {} \"{MAIN_FILE}\"\n", number + 1);
        }
    }
    enabled
}
