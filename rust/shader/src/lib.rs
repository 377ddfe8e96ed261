//! SPIR-V in, interface out: reflection, layout, rewriting and compiling. No Godot.

mod binary;
mod debug;
mod demands;
mod error;
#[cfg(feature = "glsl")]
mod glsl;
mod hints;
mod index;
mod interface;
mod lines;
mod module;
mod notes;
mod reflect;
mod rewrite;
#[cfg(feature = "sources")]
pub mod source;
mod specialize;
mod structure;
mod types;

pub use debug::{DebugLog, MAX_PRINTED_LINES};
pub use demands::{Capability, Demands};
pub use error::ShaderError;
#[cfg(feature = "glsl")]
pub use glsl::{CompileError, GlslOptions, Include, IncludeResolver, compile_glsl};
pub use hints::{Hinted, Hints, Range};
pub use interface::*;
pub use lines::SourceLine;
pub use module::Module;
pub use rewrite::{RewriteError, RewriteOptions, Rewritten};
pub use specialize::BakedMember;
pub use types::*;
