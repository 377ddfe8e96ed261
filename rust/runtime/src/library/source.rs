//! The built-in kernels. Each is compiled on first use.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use compute_nodes_shader::{GlslOptions, Include, compile_glsl};
use parking_lot::Mutex;

use crate::{Bytecode, Code, Fault, Shader};

pub(super) struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! source {
    ($name:literal) => {
        Source {
            name: $name,
            text: include_str!(concat!("../../../../shaders/library/", $name)),
        }
    };
}

pub(super) const GRID: Source = source!("grid.glsl");
pub(super) const MOVE: Source = source!("move.glsl");
pub(super) const NOISE: Source = source!("noise.glsl");
pub(super) const NOISE_IMAGE: Source = source!("noise_image.glsl");
pub(super) const REDUCE: Source = source!("reduce.glsl");
pub(super) const SCAN: Source = source!("scan.glsl");
pub(super) const SORT_COUNT: Source = source!("sort_count.glsl");
pub(super) const SORT_SCATTER: Source = source!("sort_scatter.glsl");

pub(super) const NOISE_INCLUDE: Source = source!("../include/noise.glslinc");
const INCLUDES: [Source; 5] = [
    source!("number.glslinc"),
    source!("sort.glslinc"),
    source!("tile.glslinc"),
    source!("../include/grid.glslinc"),
    NOISE_INCLUDE,
];

type Compiled = HashMap<(&'static str, String), Arc<Shader>>;
static COMPILED: LazyLock<Mutex<Compiled>> = LazyLock::new(Mutex::default);

/// A form of a built-in kernel, for a backend that has a quicker way to its results.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// Its file in `shaders/library`.
    pub name: &'static str,
    /// The first specialization constants, by id; zero where they are not set.
    pub constants: [u32; 3],
}

impl BuiltIn {
    pub fn of(code: &Bytecode) -> Option<Self> {
        let compiled = COMPILED.lock();
        let ((name, _), _) = compiled
            .iter()
            .find(|(_, shader)| Arc::ptr_eq(shader, &code.shader))?;
        let constants = [0, 1, 2].map(|wanted| {
            let found = code
                .specialization
                .constants
                .iter()
                .find(|(id, _)| *id == wanted);
            found.map_or(0, |(_, bits)| *bits as u32)
        });
        Some(Self { name, constants })
    }
}

impl Source {
    /// `defines` are lines for the preprocessor, for what no specialization constant can say.
    pub fn shader(&self, defines: &str) -> Result<Arc<Shader>, Fault> {
        let key = (self.name, defines.to_owned());
        if let Some(shader) = COMPILED.lock().get(&key) {
            return Ok(shader.clone());
        }
        let include = |path: &str, _: &str| {
            let found = INCLUDES.iter().find(|include| include.name == path);
            found
                .ok_or_else(|| "it is not built in".to_owned())
                .map(|include| Include {
                    name: path.into(),
                    source: include.text.into(),
                })
        };
        let options = GlslOptions {
            include: Some(&include),
            ..GlslOptions::default()
        };
        let text = self
            .text
            .replacen("#version 450", &format!("#version 450\n{defines}"), 1);
        let spirv = compile_glsl(&text, &options)
            .map_err(|error| Fault::new(Code::CantCreate, error).at(self.name))?;
        let shader = Shader::load(&spirv)?;
        COMPILED.lock().insert(key, shader.clone());
        Ok(shader)
    }
}
