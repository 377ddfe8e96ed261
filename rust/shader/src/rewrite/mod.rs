//! Makes a shader read its sizes from a hidden uniform block.
//!
//! A new entry point loads what the shader needs from that block into private variables, and then
//! calls the old one, unless the invocation is surplus. The built-ins that a dispatch in pieces
//! would falsify become such variables, so the shader's own control flow stays as it is.

mod declarations;
mod editor;
mod entry;
mod float_atomics;
mod lengths;
mod simplify;

use std::collections::HashSet;

use crate::index::Index;
use crate::{Interface, Module, ShaderError, binary};
pub(crate) use editor::{Editor, ids, literals};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RewriteOptions {
    /// The hidden block's set must be below this.
    pub max_sets: u32,
}

impl Default for RewriteOptions {
    fn default() -> Self {
        Self { max_sets: 4 }
    }
}

/// A shader with one more binding, this std140 uniform block:
///
/// ```glsl
/// uvec4 size;        // invocations at or past it do not run, if `guarded`
/// uvec4 first_group; // added to gl_WorkGroupID, and so to gl_GlobalInvocationID
/// uvec4 group_count; // read as gl_NumWorkGroups
/// uvec4 lengths[];   // slot i, at byte 48 + 4 * i, is read as a port's .length()
/// ```
///
/// `size.y` and `size.z` are tested only where the workgroup's side is above 1. `size.w` is a second
/// limit along x, to which a live count can be copied as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewritten {
    pub bytes: Vec<u8>,
    pub set: u32,
    pub binding: u32,
    /// The port index of each length slot, ascending.
    pub lengths: Vec<usize>,
    /// False if invocations cooperate, so that none may be left out.
    pub guarded: bool,
}

impl Rewritten {
    pub fn block_size(&self) -> usize {
        entry::LENGTHS_OFFSET as usize + self.lengths.len().div_ceil(4) * 16
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RewriteError {
    #[error("its specialization constants have not been given values")]
    NotSpecialized,
    #[error("its lowest set is {set}, but the sizes must go in a set below {max_sets}")]
    NoSet { set: u32, max_sets: u32 },
    #[error("it takes the length of a buffer that is chosen as it runs")]
    UntraceableLength,
    #[error("it uses {0} other than by reading it")]
    UntraceableBuiltIn(&'static str),
    #[error("it has a pointer that cannot be followed")]
    UntraceablePointer,
    #[error("it is too large to add to")]
    TooLarge,
    #[error(transparent)]
    Shader(#[from] ShaderError),
}

/// What a rewritten module names as its generator. The test driver knows ours by it.
const UNREGISTERED_TOOL: u32 = 0;

type Result<T> = std::result::Result<T, RewriteError>;

impl Module {
    /// Gives a specialized module exact lengths, a bounds guard and an offset for its workgroups.
    /// Debug info other than names is dropped.
    pub fn rewrite(&self, options: &RewriteOptions) -> Result<Rewritten> {
        self.rewrite_with(options, !self.interface().cooperates())
    }

    /// As [`rewrite`](Self::rewrite), with the same hidden block, but with no guard: for dispatches
    /// of whole workgroups. On lavapipe any branch around a short kernel costs it over 10%.
    pub fn rewrite_unguarded(&self, options: &RewriteOptions) -> Result<Rewritten> {
        self.rewrite_with(options, false)
    }

    /// All of the rewrite but the hidden block and what needs that.
    pub fn portable(&self) -> Result<Vec<u8>> {
        let module = self.specialize(&[])?.with_integer_atomics();
        let index = Index::new(module.instructions());
        Ok(module.start_rewrite(&index)?.into_bytes()?)
    }

    fn start_rewrite<'a>(&self, index: &'a Index<'a>) -> Result<Editor<'a>> {
        let mut editor = Editor::new(self.header(), index);
        editor.header.generator = UNREGISTERED_TOOL;
        simplify::simplify(&mut editor)?;
        declarations::correct_read_only(&mut editor, self)?;
        Ok(editor)
    }

    fn rewrite_with(&self, options: &RewriteOptions, guarded: bool) -> Result<Rewritten> {
        if !self.interface().constants.is_empty() {
            return Err(RewriteError::NotSpecialized);
        }
        // Even with no constants, the workgroup size may be in a form that the engine ignores.
        let module = self.specialize(&[])?.with_integer_atomics();
        let interface = module.interface();
        let (set, binding) = free_binding(interface, options.max_sets)?;

        let index = Index::new(module.instructions());
        let mut editor = module.start_rewrite(&index)?;
        let lengths = lengths::redirect(&mut editor, &module)?;
        let built_ins = declarations::privatize_built_ins(&mut editor)?;
        let plan = entry::Plan {
            set,
            binding,
            local_size: interface.local_size,
            guarded,
            built_ins,
            lengths: lengths.values().copied().collect(),
        };
        entry::wrap(&mut editor, &plan)?;

        let (header, instructions) = editor.finish()?;
        Ok(Rewritten {
            bytes: binary::encode(header, &instructions),
            set,
            binding,
            lengths: lengths.into_keys().collect(),
            guarded,
        })
    }
}

/// Joining a set that is bound anyway saves binding another for each dispatch.
fn free_binding(interface: &Interface, max_sets: u32) -> Result<(u32, u32)> {
    let set = interface.ports.first().map_or(0, |port| port.set);
    if set >= max_sets {
        return Err(RewriteError::NoSet { set, max_sets });
    }
    let in_set = interface.ports.iter().filter(|port| port.set == set);
    let taken: HashSet<u32> = in_set.map(|port| port.binding).collect();
    let binding = (0..u32::MAX).find(|binding| !taken.contains(binding));
    Ok((set, binding.ok_or(RewriteError::TooLarge)?))
}
