//! A planned stage, and how a run goes through it.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{
    Encoder, Fault, KernelCall, Milestone, Operation, Placement, ProgramSource, ResourceId,
};

use crate::arguments::Cell;
use crate::clock::ClockReading;
use crate::describe::Described;
use crate::size::Sizer;
use crate::timings::TimedRun;
use crate::{Clock, Loaded, NodeId, Size, Stage};

/// A stage remembers its last run in this many pipelines. With more, it runs again in some.
const REMEMBERED_PIPELINES: usize = 1024;

pub(crate) struct Step {
    stage: Arc<Stage>,
    label: Arc<str>,
    name: Arc<str>,
    pub placement: Placement,
    only_when_changed: bool,
    pipeline: Option<NodeId>,
    editions: Vec<u64>,
    /// Whether it resizes or retypes an output. The later steps count on that, and the last result
    /// is lost, so it runs even if nothing else has changed.
    pub has_fits: bool,
    work: Work,
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly every step is a recording, and a box would slow each run"
)]
pub(crate) enum Work {
    Recording {
        operations: Vec<Operation>,
        /// A hash of all that counts as a change and that holds for as long as the plan does.
        identity: u64,
        kernel: Option<KernelStep>,
    },
    Sequence {
        /// The steps of each iteration; the last ones serve for all later iterations too.
        rounds: Vec<Vec<Step>>,
        iterations: u32,
        profile: bool,
        cleared: Vec<ResourceId>,
    },
}

/// What can change from one dispatch of a user's kernel to the next.
pub(crate) struct KernelStep {
    /// Which of the recording's operations is its call.
    index: usize,
    sizer: Sizer,
    size: Size,
    own_size: Result<Size, Fault>,
    /// Each parameter that has a value, with the version of it that the call holds.
    watched: Vec<(usize, Arc<Cell>, u64)>,
    pub clocked: Vec<(usize, ClockReading)>,
    /// Whether other passes depend on its size, as those for a MultiMesh do.
    pub is_sized_by_plan: bool,
}

/// What a plan has done about a size that it was asked for.
pub(crate) enum Resized {
    Same,
    /// It must be linked again.
    Changed,
    /// The size depends on a buffer that it has not checked.
    NeedsNewPlan,
}

impl KernelStep {
    pub fn new(sizer: Sizer, size: Size, own_size: Result<Size, Fault>) -> Self {
        Self {
            index: 0,
            sizer,
            size,
            own_size,
            watched: Vec::new(),
            clocked: Vec::new(),
            is_sized_by_plan: false,
        }
    }

    /// Finds its call.
    pub fn among(self, operations: &[Operation]) -> Self {
        let is_own = |operation: &Operation| matches!(operation, Operation::Call(call) if matches!(call.source, ProgramSource::User(_)));
        Self {
            index: operations
                .iter()
                .position(is_own)
                .expect("a kernel makes a call"),
            ..self
        }
    }

    pub fn watch(&mut self, parameter: usize, cell: Arc<Cell>) {
        self.watched.push((parameter, cell, 0));
    }

    #[inline]
    pub fn pass_parameters(&mut self, call: &mut KernelCall) -> Result<(), Fault> {
        for (index, cell, held) in &mut self.watched {
            let version = cell.version();
            if version != *held {
                cell.with_value(|value| call.set_parameter(*index, value))?;
                *held = version;
            }
        }
        Ok(())
    }

    #[inline]
    fn call<'a>(&self, operations: &'a mut [Operation]) -> &'a mut KernelCall {
        operations[self.index]
            .call_mut()
            .expect("it is the kernel's call")
    }
}

impl Step {
    pub fn new(described: &Described, work: Work, has_fits: bool) -> Self {
        Self {
            stage: described.stage.clone(),
            label: described.label.clone(),
            name: described.name.clone(),
            placement: described.placement,
            only_when_changed: described.only_when_changed,
            pipeline: described.pipeline,
            editions: described.editions.clone(),
            has_fits,
            work,
        }
    }

    /// About how many commands a run takes.
    pub fn commands(&self) -> u64 {
        match &self.work {
            Work::Recording { operations, .. } => operations
                .iter()
                .filter(|operation| {
                    matches!(
                        operation,
                        Operation::Call(_) | Operation::Host(..) | Operation::Continuation(_)
                    )
                })
                .count() as u64,
            Work::Sequence {
                rounds, iterations, ..
            } => {
                let each = rounds.last().into_iter().flatten().map(Self::commands);
                each.fold(0, u64::saturating_add)
                    .max(1)
                    .saturating_mul((*iterations).into())
            }
        }
    }

    /// Calls `visit` with each call, and the stage that makes it.
    pub fn try_each_call(
        &mut self,
        visit: &mut impl FnMut(&Stage, &mut KernelCall) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        match &mut self.work {
            Work::Recording { operations, .. } => {
                (operations.iter_mut().filter_map(Operation::call_mut))
                    .try_for_each(|call| visit(&self.stage, call))
            }
            Work::Sequence { rounds, .. } => rounds
                .iter_mut()
                .flatten()
                .try_for_each(|step| step.try_each_call(visit)),
        }
    }

    /// The call of a user's kernel.
    pub fn kernel_call(&mut self) -> Option<&mut KernelCall> {
        match &mut self.work {
            Work::Recording {
                operations,
                kernel: Some(kernel),
                ..
            } => Some(kernel.call(operations)),
            _ => None,
        }
    }

    /// Gives a kernel this size, or with `None` its own.
    #[inline]
    pub fn resize(&mut self, size: Option<Size>) -> Result<Resized, Fault> {
        let Work::Recording {
            operations,
            kernel: Some(kernel),
            ..
        } = &mut self.work
        else {
            return Ok(Resized::Same);
        };
        let at_stage = |fault: Fault| fault.at(&self.label);
        match size
            .map_or_else(|| kernel.own_size.clone(), Ok)
            .map_err(at_stage)?
        {
            size if size == kernel.size => Ok(Resized::Same),
            Size::Indirect(..) => Ok(Resized::NeedsNewPlan),
            _ if kernel.is_sized_by_plan => Ok(Resized::NeedsNewPlan),
            size => {
                let tiling = kernel
                    .sizer
                    .apply(size, kernel.call(operations))
                    .map_err(at_stage)?;
                kernel.size = size;
                kernel.is_sized_by_plan = tiling.counted.is_some()
                    && kernel
                        .sizer
                        .short_inputs(&tiling)
                        .any(|short| short.is_used);
                Ok(if kernel.is_sized_by_plan {
                    Resized::NeedsNewPlan
                } else {
                    Resized::Changed
                })
            }
        }
    }

    /// What `only_when_changed` compares.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.stage.invalidations.load(Relaxed).hash(&mut hasher);
        match &self.work {
            Work::Recording {
                identity,
                kernel,
                operations,
            } => {
                (identity, &self.editions).hash(&mut hasher);
                for operation in operations {
                    if let Operation::Host(pass, _) = operation {
                        pass.fingerprint().hash(&mut hasher);
                    }
                }
                if let Some(kernel) = kernel
                    && let Operation::Call(call) = &operations[kernel.index]
                {
                    kernel
                        .watched
                        .iter()
                        .for_each(|(_, cell, _)| cell.version().hash(&mut hasher));
                    (kernel.size, call.geometry()).hash(&mut hasher);
                }
            }
            Work::Sequence {
                rounds, iterations, ..
            } => {
                iterations.hash(&mut hasher);
                rounds
                    .last()
                    .into_iter()
                    .flatten()
                    .for_each(|step| step.fingerprint().hash(&mut hasher));
            }
        }
        hasher.finish()
    }

    /// Calls `visit` with each recording, and the step that it belongs to.
    fn each_recording(&self, visit: &mut impl FnMut(&Self, &[Operation])) {
        match &self.work {
            Work::Recording { operations, .. } => visit(self, operations),
            Work::Sequence { rounds, .. } => rounds
                .iter()
                .flatten()
                .for_each(|step| step.each_recording(visit)),
        }
    }

    pub fn has_host_work(&self) -> bool {
        let mut found = false;
        self.each_recording(&mut |_, operations| {
            found |= operations
                .iter()
                .any(|operation| matches!(operation, Operation::Host(..)))
        });
        found
    }

    /// For a step that had run before a state was saved. What the state holds stays as it is, and
    /// the step's other outputs, such as a grid or a MultiMesh, are made again.
    pub fn remake(
        &mut self,
        encoder: &mut Encoder,
        clock: Clock,
        loaded: &Loaded,
    ) -> Result<(), Fault> {
        let start = encoder.progress();
        let mut has_work = true;
        match &mut self.work {
            Work::Sequence {
                rounds,
                iterations,
                cleared,
                ..
            } => {
                cleared
                    .iter()
                    .filter(|buffer| !loaded.holds(**buffer))
                    .try_for_each(|buffer| encoder.clear(*buffer))?;
                let last = rounds.len() - 1;
                for iteration in 0..*iterations {
                    let clock = if *iterations > 1 {
                        Clock { iteration, ..clock }
                    } else {
                        clock
                    };
                    rounds[last.min(iteration as usize)]
                        .iter_mut()
                        .try_for_each(|step| step.remake(encoder, clock, loaded))?;
                }
            }
            Work::Recording { operations, .. } => {
                let mut outputs =
                    BTreeSet::from_iter(operations.iter().flat_map(Operation::outputs));
                outputs.retain(|id| !self.stage.workspace.owns(*id));
                let mut kept =
                    Vec::from_iter(outputs.iter().copied().filter(|id| loaded.holds(*id)));
                // Later steps count on the shapes, whether or not this one runs.
                for operation in &*operations {
                    if let Operation::Reshape(id, fit) = operation {
                        kept.retain(|other| other != id || loaded.survives(*id, fit));
                        encoder
                            .encode(std::slice::from_ref(operation))
                            .map_err(|fault| fault.at(&self.label))?;
                    }
                }
                has_work = kept.is_empty() || kept.len() < outputs.len();
                if has_work {
                    encoder.preserving(&kept, |encoder| self.encode(encoder, clock))?;
                }
            }
        }
        if self.only_when_changed {
            self.note_run(
                self.fingerprint(),
                has_work.then(|| encoder.milestone(start)),
            );
            // If the job is cancelled, the next run must spare the state too.
            *self.stage.restored.lock() = has_work.then(|| loaded.clone());
        }
        Ok(())
    }

    fn note_run(&self, fingerprint: u64, work: Option<Milestone>) {
        let mut last_runs = self.stage.last_runs.lock();
        if last_runs.len() >= REMEMBERED_PIPELINES && !last_runs.contains_key(&self.pipeline) {
            last_runs.pop_first();
        }
        last_runs.insert(self.pipeline, (fingerprint, work));
    }

    /// Encodes the step, unless it runs only when changed and has not changed.
    #[inline]
    pub fn run(&mut self, encoder: &mut Encoder, clock: Clock) -> Result<(), Fault> {
        match self.only_when_changed {
            true => self.run_if_changed(encoder, clock),
            false => self.encode(encoder, clock),
        }
    }

    fn run_if_changed(&mut self, encoder: &mut Encoder, clock: Clock) -> Result<(), Fault> {
        let (fingerprint, last) = (
            self.fingerprint(),
            self.stage.last_runs.lock().get(&self.pipeline).cloned(),
        );
        let is_changed = last.as_ref().is_some_and(|(last, _)| *last != fingerprint);
        // Work that has been done counts, whatever became of the rest of its job.
        let done = last.filter(|(_, work)| !work.as_ref().is_some_and(Milestone::is_missed));
        let loaded = self.stage.restored.lock().clone();
        match (done, loaded) {
            (None, Some(loaded)) if !is_changed => return self.remake(encoder, clock, &loaded),
            (Some((_, work)), _) if !is_changed && !self.has_fits => {
                if let Some(work) = work.filter(|work| !work.job.is_done()) {
                    self.each_recording(&mut |step, operations| {
                        encoder.await_milestone(
                            &work,
                            operations.iter().flat_map(Operation::outputs),
                            step.placement.lane,
                        )
                    });
                }
            }
            _ => {
                let start = encoder.progress();
                *self.stage.restored.lock() = None;
                self.encode(encoder, clock)?;
                self.note_run(fingerprint, Some(encoder.milestone(start)));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn encode(&mut self, encoder: &mut Encoder, clock: Clock) -> Result<(), Fault> {
        let Work::Recording {
            operations, kernel, ..
        } = &mut self.work
        else {
            return self.encode_sequence(encoder, clock);
        };
        let mut encode = || {
            if let Some(kernel) = kernel {
                let call = kernel.call(operations);
                kernel.pass_parameters(call)?;
                (kernel.clocked.iter()).try_for_each(|(index, reading)| {
                    call.set_parameter(*index, &reading(&clock))
                })?;
            }
            encoder.encode(operations)
        };
        encode().map_err(|fault| fault.at(&self.label))
    }

    fn encode_sequence(&mut self, encoder: &mut Encoder, mut clock: Clock) -> Result<(), Fault> {
        let Work::Sequence {
            rounds,
            iterations,
            profile,
            cleared,
        } = &mut self.work
        else {
            return Ok(());
        };
        for buffer in cleared {
            encoder
                .clear(*buffer)
                .map_err(|fault| fault.at("clear_on_run").at(&self.label))?;
        }
        let timings = self.stage.pipeline().map(|pipeline| &pipeline.timings);
        let timings = timings.filter(|timings| *profile && timings.lock().has_room());
        let mut timed = timings.map(|_| TimedRun::new(rounds[0].len(), *iterations));
        let last = rounds.len() - 1;
        for iteration in 0..*iterations {
            // A pipeline that only groups stages shows them the loop that they are really in.
            if *iterations > 1 {
                clock.iteration = iteration;
            }
            let mut timed = timed
                .as_mut()
                .filter(|timed| iteration < timed.timed_iterations);
            for step in &mut rounds[last.min(iteration as usize)] {
                let Some(timed) = &mut timed else {
                    step.run(encoder, clock)?;
                    continue;
                };
                let start = encoder.timestamp(step.placement);
                step.run(encoder, clock)?;
                timed
                    .spans
                    .push((step.name.clone(), start, encoder.timestamp(step.placement)));
            }
        }
        if let Some((timings, timed)) = timings.zip(timed) {
            timings.lock().add(timed);
        }
        Ok(())
    }
}
