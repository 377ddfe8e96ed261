//! A compiled shader, and running it.

use compute_nodes_runtime::Checks;
use compute_nodes_shader::{Module, Port};

use crate::code::{Code, assemble};
use crate::grid::{Grid, Layout};
use crate::lower::{Lowered, Storage, lower};
use crate::machine::{Context, MAX_CHUNKS};
use crate::optimize::optimize;
use crate::simd::LANES;
use crate::{Binding, Counter, InstructionSet, Pool, RunError, Unsupported, bindings};

pub const MAX_WORKGROUP_INVOCATIONS: u32 = (MAX_CHUNKS * LANES) as u32;
/// What `gl_SubgroupSize` reads.
pub const SUBGROUP_SIZE: u32 = 32;

#[derive(Debug)]
pub struct Program {
    pub(crate) code: Code,
    pub(crate) layout: Layout,
    pub(crate) storage: Storage,
    pub(crate) checks: Checks,
    ports: Vec<Port>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch<'a> {
    /// `Port::count` bindings for each port, in the order of `Interface::ports`.
    pub bindings: &'a [Binding<'a>],
    pub push_constants: &'a [u8],
    /// The workgroups to run now, which may be a piece of a larger dispatch.
    pub first_group: [u32; 3],
    pub groups: [u32; 3],
    /// What `gl_NumWorkGroups` reads.
    pub group_count: [u32; 3],
    /// Invocations past this do not run, unless the shader uses barriers or subgroups.
    pub size: Option<[u32; 3]>,
    /// For a program that checks values.
    pub counters: &'a [Counter<'a>],
}

/// Says whether the shader uses anything that the CPU backend lacks. It does not optimise.
pub fn check(module: &Module) -> Result<(), Unsupported> {
    specialized_and_lowered(module, Checks::default()).map(drop)
}

fn specialized_and_lowered(module: &Module, checks: Checks) -> Result<Lowered, Unsupported> {
    let is_open = |i: &rspirv::dr::Instruction| i.class.opname.starts_with("SpecConstant");
    if !module.instructions().iter().any(is_open) {
        return lower(module, checks);
    }
    lower(
        &module
            .specialize(&[])
            .map_err(|error| Unsupported::Malformed(error.to_string()))?,
        checks,
    )
}

impl Program {
    /// Specialization constants that the module still has take their defaults.
    pub fn compile(module: &Module) -> Result<Self, Unsupported> {
        Self::compile_for(module, InstructionSet::detect(), Checks::default())
    }

    /// Without checks, a load out of range gives zero, and such a store is dropped.
    pub fn compile_for(
        module: &Module,
        set: InstructionSet,
        checks: Checks,
    ) -> Result<Self, Unsupported> {
        let Lowered {
            function,
            layout,
            storage,
            has_volatile_memory,
        } = specialized_and_lowered(module, checks)?;
        let optimized = optimize(function, &layout, has_volatile_memory)?;
        let code = assemble(&optimized, &layout, storage.private_words, set)?;
        Ok(Self {
            code,
            layout,
            storage,
            checks,
            ports: module.interface().ports.clone(),
        })
    }

    /// Returns when every workgroup has run. `stop` is asked between batches and in loops; once it
    /// says yes the dispatch ends, and what it has written stays.
    pub fn run(
        &self,
        pool: &Pool,
        dispatch: &Dispatch,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), RunError> {
        bindings::check_all(&self.ports, dispatch.bindings, self.storage.uses_atomics)?;
        let grid = Grid::new(&self.layout, dispatch)?;
        pool.run(
            &Context {
                program: self,
                dispatch,
                grid,
            },
            stop,
        )
    }
}
