//! Makes up for what Godot's own importer loses of a `.glsl` file: its true lines, and its hints.

use super::glsl::{Sections, section_name};
use super::includes::{included_path, resolve};
use super::{Files, tidy_log};
use crate::{Module, ShaderError, SourceLine};

const RENAME: &str = "give the file the extension .comp";

/// For a file that the importer could not divide into sections.
pub fn explain_base_error(error: &str, path: &str, files: &dyn Files) -> String {
    let text = files.read(path).unwrap_or_default();
    let line_of = |test: &dyn Fn(&str) -> bool| text.lines().position(test).unwrap_or(0) + 1;
    if let Some((_, stray)) = error.split_once("does not belong to a valid section: ") {
        let line = line_of(&|line| line.trim() == stray.trim());
        let has_section = text.lines().any(|l| section_name(l) == Some("compute"));
        let mut code = text.lines().map(str::trim);
        let first = code.find(|line| !line.is_empty() && !line.starts_with("//"));
        return match has_section {
            true if first.and_then(section_name).is_some() => format!(
                "{path}: Godot cannot read this file's encoding or line endings; save it as UTF-8 \
                 with LF or CRLF, or {RENAME}"
            ),
            true => format!(
                "{path}:{line}: Godot allows only one-line comments before #[compute]; make \
                 #[compute] the first line, or {RENAME}"
            ),
            false => format!(
                "{path}:{line}: the file has no #[compute] line; add that as its first line, or \
                 {RENAME} (or .glslinc, if it is only included)"
            ),
        };
    }
    if let Some(missing) = error.strip_prefix("#include failed for file '") {
        let missing = missing.trim_end_matches(['\'', '.']);
        let line = line_of(&|line| included_path(line) == Some(missing));
        let file = resolve(missing, path);
        let before: String = text.lines().take(line - 1).collect();
        let cure = match before.rfind("/*") > before.rfind("*/") {
            true => format!(
                ", and Godot follows an #include even inside /* */; put // before it, or {RENAME}"
            ),
            false => String::new(),
        };
        return format!(
            "{path}:{line}: cannot include \"{missing}\": {file} is missing or empty{cure}"
        );
    }
    match error.contains(path) || !path.ends_with(".glsl") {
        true => error.into(),
        false => format!("{path}: {error}"),
    }
}

/// For a version that did not compile. The importer numbers the lines after it has pasted the
/// includes in, and appends a listing of them.
pub fn explain_compile_error(error: &str, path: &str, version: &str, files: &dyn Files) -> String {
    let log = error.split("\nStage '").next().unwrap_or(error);
    let origins = origins(path, version, files);
    let explained = tidy_log(log, path, |_, line| {
        let origin = line.checked_sub(1).and_then(|index| origins.get(index));
        origin.cloned().unwrap_or((path.into(), line))
    });
    let nested = explained.lines().find_map(|l| l.split_once("'#include'"));
    match nested {
        Some((place, _)) => format!(
            "{place}Godot does not follow an #include inside an included file; {RENAME}, or move \
             this line into {path}"
        ),
        None => explained,
    }
}

/// Gives each `ASSERT` its true line in place of the importer's, if the source is at hand.
pub fn locate_assertions(
    module: &Module,
    path: &str,
    version: &str,
    files: &dyn Files,
) -> Result<Vec<u8>, ShaderError> {
    let origins = origins(path, version, files);
    module.with_assertions_at(|line| match origins.get((line as usize).wrapping_sub(1)) {
        Some((file, number)) => SourceLine {
            include: (file != path).then(|| file.clone()),
            number: *number as u32,
        },
        None => SourceLine {
            include: Some("the shader with its includes pasted in".into()),
            number: line,
        },
    })
}

/// The importer keeps no comments. This gives the hints in each version of its file, as notes for
/// [`with_hints`]. It runs the compiler if there are any.
pub fn hints_in(path: &str, files: &dyn Files) -> Result<Vec<(String, String)>, String> {
    let sources = super::included_files(path, files);
    if !sources.iter().any(|file| {
        files
            .read(file)
            .is_ok_and(|text| super::comments::has_hints(&text))
    }) {
        return Ok(Vec::new());
    }
    let versions = super::compile(&files.read(path)?, super::Language::Glsl, path, files)?;
    let note = |version: super::Version| {
        let (_, instructions) =
            crate::binary::decode(&version.spirv).map_err(|error| error.to_string())?;
        Ok((
            version.name,
            crate::notes::Note::Hints.read(&crate::index::Index::new(&instructions)),
        ))
    };
    versions.into_iter().map(note).collect()
}

pub fn with_hints(spirv: Vec<u8>, note: &str) -> Vec<u8> {
    super::edited(spirv, |editor| {
        crate::notes::Note::Hints.write(editor, note)
    })
}

/// The file and line behind each line that the importer compiles.
fn origins(path: &str, version: &str, files: &dyn Files) -> Vec<(String, usize)> {
    let text = files.read(path).unwrap_or_default();
    let versions = Sections::of(&text, path).map(|sections| sections.versions);
    let defines = versions.iter().flatten().find(|(name, _)| name == version);
    // The importer puts two line breaks after a version's defines and one before them.
    let added = defines
        .filter(|(name, _)| !name.is_empty())
        .map_or(0, |(_, defines)| defines.matches('\n').count() + 3);
    let mut origins = Vec::new();
    let mut add = |file: &str, number: usize, line: &str| {
        let copies = 1 + added * line.matches("VERSION_DEFINES").count();
        origins.extend(std::iter::repeat_n((file.to_owned(), number), copies));
    };
    let lines = (1..).zip(text.lines());
    let code = lines.skip_while(|(_, line)| section_name(line) != Some("compute"));
    for (number, line) in code.skip(1) {
        add(path, number, line);
        if let Some(included) = included_path(line) {
            let (file, text) = match files.built_in(included) {
                Some(text) => (included.to_owned(), text),
                None => {
                    let file = resolve(included, path);
                    let text = files.read(&file).unwrap_or_default();
                    (file, text)
                }
            };
            for (number, line) in (1..).zip(text.split('\n')) {
                add(&file, number, line);
            }
        }
    }
    origins
}
