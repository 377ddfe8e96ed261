//! SPIR-V in, interface out: reflection, layout, rewriting and compiling. No Godot.

mod binary;
mod error;
#[cfg(feature = "glsl")]
mod glsl;
mod index;
mod interface;
mod module;
mod reflect;
mod rewrite;
#[cfg(feature = "sources")]
pub mod source;
mod specialize;
mod structure;
mod types;

pub use error::ShaderError;
#[cfg(feature = "glsl")]
pub use glsl::{CompileError, GlslOptions, Include, IncludeResolver, compile_glsl};
pub use interface::*;
pub use module::Module;
pub use rewrite::{RewriteError, RewriteOptions, Rewritten};
pub use types::*;
