//! Turns an algorithm into checked dispatches, and keeps its scratch memory from run to run.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compute_nodes_shader::{Scalar, Type};

use super::column::Column;
use super::source::Source;
use crate::data::{Data, Layout, Value};
use crate::{
    Bound, BoundKernel, Claim, Draft, Fault, Handle, Lane, Programs, Resource, ResourceId, Runtime,
    Size, Specialization, State,
};

/// Its `Debug` form tells it from one that gives another result.
pub trait Algorithm: Debug + Send + Sync {
    /// Checks the inputs, only then sizes the outputs, and adds the passes.
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault>;
}

/// What one stage keeps on the devices.
#[derive(Default)]
pub struct Workspace {
    programs: HashMap<&'static str, Programs>,
    scratch: HashMap<&'static str, Handle>,
    /// How often an output had to be fitted, which loses the last result.
    fittings: u64,
}

/// Dispatches that hold until a resource's shape changes.
pub struct Passes {
    kernels: Vec<(BoundKernel, Size)>,
    scratch: Vec<ResourceId>,
    shapes: u64,
    /// Differs if the sizes of the inputs or outputs have changed.
    pub sizes: u64,
}

pub struct Recipe<'a> {
    pub(super) state: &'a mut State,
    runtime: &'a Runtime,
    workspace: &'a mut Workspace,
    label: &'a Arc<str>,
    lane: Lane,
    kernels: Vec<(BoundKernel, Size)>,
    pub(super) sizes: DefaultHasher,
}

/// One dispatch. Constants and ports are in the order of their ids and bindings.
pub(super) struct Pass<'a> {
    pub source: &'a Source,
    pub constants: &'a [u32],
    pub ports: &'a [ResourceId],
    pub parameters: &'a [(&'a str, Value)],
    pub groups: [u32; 3],
}

/// How many elements are alive: the first word of `counter`, but at most `capacity`.
#[derive(Clone, Copy)]
pub(super) struct Live {
    pub counter: ResourceId,
    pub capacity: u32,
}

pub(super) fn uint(value: u32) -> Value {
    Value::Int(value.into())
}

pub(super) fn float(value: f32) -> Value {
    Value::Float(value.into())
}

pub(super) fn uvec<const N: usize>(components: [u32; N]) -> Value {
    Value::vector(components.map(f64::from), true)
}

pub(super) fn vec<const N: usize>(components: [f32; N]) -> Value {
    Value::vector(components.map(f64::from), false)
}

impl Workspace {
    pub fn compose(
        &mut self,
        runtime: &Runtime,
        state: &mut State,
        (label, lane): (&Arc<str>, Lane),
        algorithm: &dyn Algorithm,
    ) -> Result<Passes, Fault> {
        state.limits(lane)?;
        let mut recipe = Recipe {
            state,
            runtime,
            workspace: self,
            label,
            lane,
            kernels: Vec::new(),
            sizes: DefaultHasher::new(),
        };
        algorithm.compose(&mut recipe)?;
        let Recipe {
            mut kernels,
            mut sizes,
            ..
        } = recipe;
        for (kernel, size) in &mut kernels {
            kernel.prepare(state, *size)?;
        }
        self.fittings.hash(&mut sizes);
        Ok(Passes {
            kernels,
            scratch: self.scratch.values().map(Handle::id).collect(),
            shapes: state.shapes(),
            sizes: sizes.finish(),
        })
    }
}

impl Passes {
    pub fn are_current(&self, state: &State) -> bool {
        self.shapes == state.shapes()
    }

    pub fn commands(&self) -> u64 {
        self.kernels.len() as u64
    }

    pub fn record(&mut self, state: &mut State, draft: &mut Draft) -> Result<(), Fault> {
        for (kernel, size) in &mut self.kernels {
            kernel.dispatch(state, draft, *size)?;
        }
        // A run reads only scratch that it has written, so a cancelled run spoils no later one.
        draft.reads.retain(|id| !self.scratch.contains(id));
        Ok(())
    }
}

impl Recipe<'_> {
    pub(super) fn add(&mut self, pass: Pass) -> Result<(), Fault> {
        self.add_variant(pass, "", None)
    }

    /// As `add`, with lines for the preprocessor and a port after the pass's buffers.
    pub(super) fn add_variant(
        &mut self,
        pass: Pass,
        defines: &str,
        last: Option<Resource>,
    ) -> Result<(), Fault> {
        let specialization = Specialization {
            constants: (0..)
                .zip(pass.constants.iter().map(|bits| u64::from(*bits)))
                .collect(),
            ..Specialization::default()
        };
        let programs = self.workspace.programs.entry(pass.source.name).or_default();
        let program = programs.get(self.runtime, &pass.source.shader(defines)?, &specialization)?;
        let resources = pass
            .ports
            .iter()
            .map(|id| Resource::Buffer(*id))
            .chain(last);
        let ports = resources.map(|resource| Some(Bound::new(resource)));
        let mut kernel = BoundKernel::new(
            program,
            self.label.clone(),
            self.lane,
            false,
            ports.collect(),
        )?;
        for (name, value) in pass.parameters {
            kernel.set_parameter(kernel.signature().parameter(name)?, value)?;
        }
        self.kernels.push((kernel, Size::Groups(pass.groups)));
        Ok(())
    }

    fn scratch_id(&mut self, name: &'static str) -> ResourceId {
        let new = || self.state.new_buffer(&format!("{} {name}", self.label));
        self.workspace.scratch.entry(name).or_insert_with(new).id()
    }

    /// Room for `count` elements of `stride` words, with undefined contents.
    pub(super) fn scratch(
        &mut self,
        name: &'static str,
        count: u32,
        stride: u32,
    ) -> Result<Column, Fault> {
        let buffer = self.scratch_id(name);
        let words = (count as usize * stride as usize).max(1);
        if !(words..=words * 2).contains(&self.state.count(buffer)) {
            let layout = Arc::new(Layout::array(Type::Scalar(Scalar::Uint)));
            self.retype(buffer, &layout, words)
                .map_err(|fault| fault.at("its scratch memory"))?;
        }
        Ok(Column {
            buffer,
            first: 0,
            stride,
        })
    }

    /// A buffer that the host fills.
    pub(super) fn table(
        &mut self,
        name: &'static str,
        values: &[f32],
    ) -> Result<ResourceId, Fault> {
        let buffer = self.scratch_id(name);
        self.state.set_data(buffer, &Data::Floats(values, 1))?;
        Ok(buffer)
    }

    /// A buffer that the host fills once.
    pub(super) fn constant(
        &mut self,
        name: &'static str,
        bytes: &[u8],
    ) -> Result<ResourceId, Fault> {
        let buffer = self.scratch_id(name);
        if self.state.byte_size(buffer) == 0 {
            self.state.write_bytes(buffer, bytes, 0)?;
        }
        Ok(buffer)
    }

    /// All of `capacity` elements. Its counter also fills read-only ports that a pass ignores.
    pub(super) fn all(&mut self, capacity: u32) -> Result<Live, Fault> {
        let counter = self.constant("no counter", &u32::MAX.to_le_bytes())?;
        Ok(Live { counter, capacity })
    }

    pub(super) fn live(&mut self, buffer: ResourceId) -> Result<Live, Fault> {
        let (counter, capacity) = (
            self.state.checked_counter(buffer)?,
            self.state.count(buffer) as u32,
        );
        (counter, capacity).hash(&mut self.sizes);
        counter.map_or_else(
            || self.all(capacity),
            |counter| Ok(Live { counter, capacity }),
        )
    }

    /// Gives a buffer this layout and count, and zeros.
    pub(super) fn retype(
        &mut self,
        buffer: ResourceId,
        layout: &Arc<Layout>,
        count: usize,
    ) -> Result<(), Fault> {
        layout.size(count)?;
        self.state.clear(buffer)?;
        if self
            .state
            .layout(buffer)
            .is_none_or(|old| old.fixed_count.is_none())
        {
            self.state.set_count(buffer, 0)?;
        }
        self.state.adopt(buffer, layout, &Claim::default())?;
        self.state.set_count(buffer, count as i64)
    }

    pub(super) fn note_fitting(&mut self) {
        self.workspace.fittings += 1;
    }
}
