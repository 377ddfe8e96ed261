//! A whole GLSL file, with or without Godot's `#[versions]` and `#[compute]` sections.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::comments::hints_note;
use super::includes::{included_by, included_path, resolve};
use super::{Files, Language, Version, limits, tidy_log, with_notes};
use crate::glsl::{compile_preprocessed, preprocess};
use crate::lines::MAIN_FILE;
use crate::{CompileError, GlslOptions, Include};

/// A file's code, with a blank for each line that is not GLSL, and its versions' defines.
pub(super) struct Sections {
    pub code: String,
    pub versions: Vec<(String, String)>,
}

pub(super) fn section_name(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix("#[")?.split_once(']')?.0.trim())
}

impl Sections {
    pub fn of(text: &str, path: &str) -> Result<Self, String> {
        let (mut code, mut versions) = (String::new(), Vec::new());
        let mut is_in_versions = false;
        for (number, line) in (1..).zip(text.lines()) {
            match section_name(line) {
                Some("versions") => is_in_versions = true,
                Some("compute") => is_in_versions = false,
                Some(other) => {
                    return Err(format!(
                        "{path}:{number}: a compute shader cannot have a #[{other}] section"
                    ));
                }
                None if !is_in_versions => code += line,
                None if line.trim().is_empty() || line.trim().starts_with("//") => {}
                None => versions.push(version(line).ok_or_else(|| {
                    format!("{path}:{number}: a version is written as name = \"#define NAME\";")
                })?),
            }
            code.push('\n');
        }
        if versions.is_empty() {
            versions.push(Default::default());
        }
        Ok(Self { code, versions })
    }

    fn code_with(&self, defines: &str) -> String {
        let lines = (1..).zip(self.code.lines()).map(|(number, line)| {
            let is_token = |line: &str| line.trim().trim_start_matches('#') == "VERSION_DEFINES";
            match is_token(line) {
                true => format!("{defines}\n#line {}\n", number + 1),
                false => format!("{line}\n"),
            }
        });
        lines.collect()
    }
}

fn version(line: &str) -> Option<(String, String)> {
    let (name, defines) = line.split_once('=')?;
    let (defines, _) = defines.trim().strip_prefix('"')?.rsplit_once('"')?;
    let defines = defines.replace("\\n", "\n").replace("\\\"", "\"");
    Some((name.trim().into(), defines))
}

pub fn compile(text: &str, path: &str, files: &dyn Files) -> Result<Vec<Version>, String> {
    let sections = Sections::of(text, path)?;
    let is_version = |line: &str| line.replace([' ', '\t'], "").contains("#version");
    if !sections.code.lines().any(is_version) {
        return Err(format!(
            "{path}:1: there is no #version line; start the shader with \"#version 450\""
        ));
    }
    let included = included_by(path, text.into(), files);
    for (file, text) in &included[1..] {
        limits::check(text, |_| file.clone())?;
    }
    limits::check_macros(
        &Vec::from_iter(included.into_iter().map(|(_, text)| text)),
        path,
    )?;
    let versions = sections.versions.iter().map(|(name, defines)| {
        let spirv = compile_code(&sections.code_with(defines), text, path, files);
        let spirv = spirv.map_err(|error| match name.as_str() {
            "" => error,
            _ => format!("{error} (in version \"{name}\")"),
        })?;
        let name = name.clone();
        Ok(Version { name, spirv })
    });
    versions.collect()
}

/// glslang accepts `#pragma once` and does nothing about it.
fn is_for_once(source: &str) -> bool {
    source.lines().any(|line| {
        let directive = line.trim_start().strip_prefix('#').unwrap_or_default();
        let code = directive.split('/').next().unwrap_or_default();
        code.split_whitespace().eq(["pragma", "once"])
    })
}

fn compile_code(code: &str, text: &str, main: &str, files: &dyn Files) -> Result<Vec<u8>, String> {
    let includers = RefCell::new(HashMap::<String, String>::new());
    let failure = RefCell::new(None);
    let read_once = RefCell::new(HashSet::new());
    let sources = RefCell::new(HashMap::new());
    let read = |path: &str, includer: &str| {
        if let Some(source) = files.built_in(path) {
            let name = path.into();
            return Ok(Include { name, source });
        }
        let name = resolve(path, includer);
        if read_once.borrow().contains(&name) {
            // Under its own name it could pass for a cycle.
            let (name, source) = (format!("{name} again"), "\n".into());
            return Ok(Include { name, source });
        }
        let mut open = vec![includer.to_owned()];
        while let Some(outer) = includers.borrow().get(&open[0]) {
            open.insert(0, outer.clone());
        }
        if let Some(start) = open.iter().position(|file| *file == name) {
            let cycle = open[start..].join(" -> ");
            return Err(format!("the includes form a cycle: {cycle} -> {name}"));
        }
        let source = files.read(&name).map_err(|reason| match path.starts_with("godot/") {
            true => format!(
                "cannot include \"{path}\": the engine has no such file; it offers its own only \
                 with the Forward+ and Mobile renderers, and not with --headless"
            ),
            false => format!("cannot include \"{path}\": {reason}"),
        })?;
        if is_for_once(&source) {
            read_once.borrow_mut().insert(name.clone());
        }
        includers.borrow_mut().insert(name.clone(), includer.into());
        sources.borrow_mut().insert(name.clone(), source.clone());
        Ok(Include { name, source })
    };
    let include = |path: &str, includer: &str| {
        let includer = if includer.is_empty() { main } else { includer };
        read(path, includer).inspect_err(|reason| {
            let own = (includer == main).then(|| text.to_owned());
            let text = own.or_else(|| files.read(includer).ok());
            let text = text.unwrap_or_default();
            let line = text.lines().position(|l| included_path(l) == Some(path));
            let line = line.unwrap_or(0) + 1;
            failure.replace(Some(format!("{includer}:{line}: {reason}")));
        })
    };
    let options = GlslOptions {
        include: Some(&include),
        line_numbers: true,
        ..Default::default()
    };
    let is_main = |file: &str| ["", MAIN_FILE].contains(&file);
    let file_of = |file: &str| if is_main(file) { main } else { file }.to_owned();
    let explain = |error| match (failure.take(), error) {
        (Some(failure), _) => failure,
        (None, CompileError::Source(log)) => {
            tidy_log(&log, main, |file, line| (file_of(file), line))
        }
        (None, other) => format!("{main}: {other}"),
    };
    let code = preprocess(code, &options).map_err(explain)?;
    limits::check(&code, file_of)?;
    let spirv = compile_preprocessed(&code, &options).map_err(explain)?;
    let sources = sources.borrow();
    with_notes(spirv, |interface| {
        hints_note((&code, Language::Glsl), interface, |file| {
            match is_main(file) {
                true => Some((main, text)),
                false => sources
                    .get_key_value(file)
                    .map(|(path, text)| (&**path, &**text)),
            }
        })
    })
}
