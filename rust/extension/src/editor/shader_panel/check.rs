//! Compiles what is being typed, on a helper thread.

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_runtime::{Continuation, Job};
use compute_nodes_shader::source::{self, Files, Language, Symbol};
use parking_lot::Mutex;

use crate::device::runtime;
use crate::editor::files::is_include;
use crate::sources::ProjectFiles;

/// The project's files, with the open ones as they are in the panel.
pub struct OpenFiles(pub HashMap<String, String>);

impl Files for OpenFiles {
    fn read(&self, path: &str) -> Result<String, String> {
        self.0
            .get(path)
            .cloned()
            .map_or_else(|| ProjectFiles.read(path), Ok)
    }

    fn built_in(&self, path: &str) -> Option<String> {
        ProjectFiles.built_in(path)
    }
}

#[derive(Default)]
pub struct Findings {
    /// A `file:line: message` line for each mistake.
    pub errors: String,
    pub symbols: Vec<Symbol>,
}

pub struct Check(Arc<Job>, Arc<Mutex<Findings>>);

impl Check {
    /// An include is compiled as a part of `includer`, as it may rely on what stands before it.
    pub fn start(path: String, includer: Option<String>, files: OpenFiles) -> Option<Self> {
        let findings = Arc::<Mutex<Findings>>::default();
        let result = findings.clone();
        let work = Box::new(move |_| {
            let text = files.read(&path).unwrap_or_default();
            let compiled = match includer {
                _ if !is_include(&path) => {
                    source::compile(&text, Language::of(&path), &path, &files)
                }
                Some(shader) => source::compile(
                    &files.read(&shader).unwrap_or_default(),
                    Language::Glsl,
                    &shader,
                    &files,
                ),
                None => source::compile(
                    &format!("#version 450\n#line 1\n{text}\nvoid main() {{}}"),
                    Language::Glsl,
                    &path,
                    &files,
                ),
            };
            *result.lock() = Findings {
                errors: compiled.err().unwrap_or_default(),
                symbols: source::symbols(&text, &path, &files),
            };
            Ok(None)
        });
        let job = runtime().change(|state| {
            state.submit_continuation(
                Continuation {
                    reads: Vec::new(),
                    work,
                },
                &[],
            )
        });
        Some(Self(job.ok()?, findings))
    }

    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    pub fn finish(self) -> Findings {
        std::mem::take(&mut self.1.lock())
    }
}
