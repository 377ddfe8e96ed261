//! Turns an algorithm into a checked recording. It changes only a preview of the resources.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compute_nodes_shader::{Scalar, Type};

use super::column::Column;
use crate::data::{Layout, Region};
use crate::kernels::Arguments;
use crate::{
    Continuation, Counted, Fault, Geometry, Input, KernelCall, Lane, Limits, MOST_IDLE_GROUPS,
    Operation, Placement, Preview, ReadPlan, Reshape, ResourceId, Shape, Shapes, Workspace,
};

/// Its `Debug` form tells it from one that gives another result.
pub trait Algorithm: Debug + Send + Sync {
    /// Checks the inputs, fits the outputs and adds the passes.
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault>;

    /// A buffer whose elements it lists by their index, and the buffer that holds that list.
    fn indexes(&self) -> Option<(ResourceId, ResourceId)> {
        None
    }

    /// Whether it moves the elements of this buffer to other indices.
    fn reorders(&self, _shapes: &dyn Shapes, _buffer: ResourceId) -> bool {
        false
    }
}

/// A resource that a stage needs and that does not exist yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    Scratch(String),
    /// A counter for this buffer, and how many of its elements are alive at first.
    Counter(ResourceId, usize),
}

#[derive(Default)]
pub struct Composed {
    /// It can be submitted only if nothing is missing.
    pub operations: Vec<Operation>,
    pub missing: Vec<Missing>,
    /// Differs if the sizes of the inputs or outputs have changed.
    pub sizes: u64,
}

pub struct Recipe<'a, 'b> {
    pub preview: &'a mut Preview<'b>,
    workspace: &'a Workspace,
    pub place: (&'a Arc<str>, Placement),
    /// What must come before every pass: fits, tables and overwrites.
    setup: Vec<Operation>,
    passes: Vec<Operation>,
    scratch: Vec<(String, ResourceId)>,
    missing: Vec<Missing>,
    pub(super) sizes: DefaultHasher,
}

/// How many elements are alive: the first word of `counter`, but at most `capacity`.
#[derive(Clone, Copy)]
pub(super) struct Live {
    pub counter: ResourceId,
    pub capacity: u32,
}

pub fn words() -> Layout {
    Layout::array(Type::Scalar(Scalar::Uint))
}

impl<'a, 'b> Recipe<'a, 'b> {
    /// `place` is the stage's label and where it runs.
    pub fn compose(
        preview: &'a mut Preview<'b>,
        workspace: &'a Workspace,
        place: (&'a Arc<str>, Placement),
        compose: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<Composed, Fault> {
        let mut recipe = Self {
            preview,
            workspace,
            place,
            setup: Vec::new(),
            passes: Vec::new(),
            scratch: Vec::new(),
            missing: Vec::new(),
            sizes: DefaultHasher::new(),
        };
        recipe.limits()?;
        compose(&mut recipe)?;
        recipe.setup.append(&mut recipe.passes);
        Ok(Composed {
            operations: recipe.setup,
            missing: recipe.missing,
            sizes: recipe.sizes.finish(),
        })
    }

    pub(super) fn limits(&self) -> Result<&Limits, Fault> {
        self.preview.devices.limits(self.place.1.lane)
    }

    pub fn shape(&self, id: ResourceId) -> Result<Arc<Shape>, Fault> {
        self.preview.shape(id)
    }

    pub(super) fn add(
        &mut self,
        groups: [u32; 3],
        kernel: impl Arguments<Input>,
    ) -> Result<(), Fault> {
        self.add_variant(groups, String::new(), kernel)
    }

    /// As `add`, with an invocation for each live element, and perhaps some more.
    pub(super) fn add_for_each(
        &mut self,
        live: Live,
        kernel: impl Arguments<Input>,
    ) -> Result<(), Fault> {
        let groups = super::linear(live.capacity);
        let mut call =
            KernelCall::built_in(self.preview, self.place, kernel, String::new(), groups)?;
        let follows_count = match self.place.1.lane {
            Lane::Cpu => true,
            Lane::Frame => u64::from(groups[0]) > MOST_IDLE_GROUPS,
            // Slicing it would take a round trip to read the count.
            Lane::Background => false,
        };
        if follows_count && self.scratch.iter().all(|(_, own)| *own != live.counter) {
            let geometry = Geometry {
                capacity: live.capacity,
                ..*call.geometry()
            };
            call.set_size(geometry, Some(Counted::Live(live.counter)));
        }
        self.add_call(call);
        Ok(())
    }

    /// As `add`, with lines for the preprocessor.
    pub(super) fn add_variant(
        &mut self,
        groups: [u32; 3],
        defines: String,
        kernel: impl Arguments<Input>,
    ) -> Result<(), Fault> {
        let call = KernelCall::built_in(self.preview, self.place, kernel, defines, groups)?;
        self.add_call(call);
        Ok(())
    }

    pub fn add_call(&mut self, call: KernelCall) {
        self.push(Operation::Call(Box::new(call)));
    }

    pub fn push(&mut self, operation: Operation) {
        self.passes.push(operation);
    }

    pub(super) fn add_continuation(&mut self, source: crate::ContinuationSource) {
        self.passes.push(Operation::Continuation(source));
    }

    /// Reads a word of a buffer at this place in each run, and fails the job if `check` does.
    pub fn check_word(
        &mut self,
        (buffer, word): (ResourceId, usize),
        check: impl Fn(u32) -> Result<(), Fault> + Clone + Send + Sync + 'static,
    ) {
        let label = self.place.0.clone();
        self.add_continuation(Arc::new(move |_| {
            let (label, check) = (label.clone(), check.clone());
            Some(Continuation {
                reads: vec![ReadPlan::bytes(
                    (buffer, 0),
                    Region::range(word * 4, 4),
                    None,
                )],
                work: Box::new(move |read| {
                    check(read[0].word(0, 0))
                        .map(|()| None)
                        .map_err(|fault| fault.at(label))
                }),
            })
        }));
    }

    /// The passes from here on change an input, so a cancel lets them all run or none.
    pub(super) fn work_in_place(&mut self) {
        self.passes.push(Operation::Atomic);
    }

    pub fn fit(&mut self, id: ResourceId, fit: Reshape) -> Result<(), Fault> {
        self.preview.fit(id, &fit)?;
        self.setup.push(Operation::Reshape(id, fit));
        Ok(())
    }

    /// Notes that the passes use nothing that the resource held before.
    pub(super) fn overwrite(&mut self, id: ResourceId) {
        self.setup.push(Operation::Overwrite(id));
    }

    /// Gives a buffer a counter unless it has one. This many elements are alive until the stage has run.
    pub(super) fn require_counter(
        &mut self,
        buffer: ResourceId,
        alive: usize,
    ) -> Result<ResourceId, Fault> {
        if let Some(counter) = self.preview.counter_of(buffer) {
            return Ok(counter);
        }
        let counter = self.preview.imagine_buffer("its counter");
        self.preview
            .fit(counter, &Reshape::Retype(Arc::new(words()), 1))?;
        self.preview.fit(buffer, &Reshape::Counter(Some(counter)))?;
        self.missing.push(Missing::Counter(buffer, alive));
        Ok(counter)
    }

    /// The stage's own buffer of that name, and whether this is the first time that it is asked for.
    fn own_buffer(&mut self, name: &str) -> (ResourceId, bool) {
        if let Some((_, buffer)) = self.scratch.iter().find(|(known, _)| known == name) {
            return (*buffer, false);
        }
        let buffer = self.workspace.scratch(name).unwrap_or_else(|| {
            self.missing.push(Missing::Scratch(name.into()));
            self.preview.imagine_buffer(name)
        });
        self.scratch.push((name.into(), buffer));
        (buffer, true)
    }

    fn size_own(&mut self, buffer: ResourceId, count: usize) -> Result<(), Fault> {
        let fitted = self.fit(buffer, Reshape::Retype(Arc::new(words()), count));
        fitted.map_err(|fault| fault.at("its scratch memory"))
    }

    /// Room for `count` elements of `stride` words, with undefined contents.
    pub(super) fn scratch(&mut self, name: &str, count: u32, stride: u32) -> Result<Column, Fault> {
        let (buffer, is_first) = self.own_buffer(name);
        let words = (count as usize * stride as usize).max(1);
        if !(words..=words * 2).contains(&self.shape(buffer)?.count()) {
            self.size_own(buffer, words)?;
        }
        if is_first {
            self.overwrite(buffer);
        }
        Ok(Column {
            stride,
            ..Column::words(buffer)
        })
    }

    /// A buffer that the host fills.
    pub(super) fn table<T: bytemuck::Pod>(
        &mut self,
        name: &str,
        values: &[T],
    ) -> Result<ResourceId, Fault> {
        self.shared_table(name, Arc::new(crate::copied(bytemuck::cast_slice(values))?))
    }

    /// As [`Self::table`], with no copy.
    pub(super) fn shared_table(
        &mut self,
        name: &str,
        bytes: crate::Bytes,
    ) -> Result<ResourceId, Fault> {
        let (buffer, is_first) = self.own_buffer(name);
        if is_first {
            if self.shape(buffer)?.byte_size != bytes.len() {
                self.size_own(buffer, bytes.len() / 4)?;
            }
            self.setup.push(Operation::Upload(buffer, bytes));
        }
        Ok(buffer)
    }

    /// All of `capacity` elements. Its counter also fills read-only ports that a pass ignores.
    pub(super) fn all(&mut self, capacity: u32) -> Result<Live, Fault> {
        let counter = self.table("no counter", &[u32::MAX])?;
        Ok(Live { counter, capacity })
    }

    pub(super) fn live(&mut self, buffer: ResourceId) -> Result<Live, Fault> {
        let (counter, capacity) = (
            self.preview.checked_counter(buffer)?,
            self.shape(buffer)?.count() as u32,
        );
        (counter, capacity).hash(&mut self.sizes);
        counter.map_or_else(
            || self.all(capacity),
            |counter| Ok(Live { counter, capacity }),
        )
    }
}
