//! A planned kernel: it passes changed parameters on and dispatches.

use std::hash::{DefaultHasher, Hash};
use std::sync::Arc;

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::{
    Bound, BoundKernel, Claim, Dispatch, Fault, Home, Lane, Parameter, Programs, Resource, Shader,
    Size, Specialization, State,
};

use super::{Cell, Clock, Run, Scope, Step};
use crate::context::runtime;
use crate::drawing::Attachments;

/// A shader with what fills its ports.
pub struct Call {
    pub shader: Arc<Shader>,
    pub label: Arc<str>,
    pub lane: Lane,
    pub guard: bool,
    /// These two have an entry for each port.
    pub ports: Vec<Option<Bound>>,
    pub claims: Vec<Claim>,
    pub attachments: Attachments,
}

/// Bakes the constants in and fits the resources to their ports.
pub fn bind_kernel(
    mut call: Call,
    mut constants: Vec<(u32, u64)>,
    programs: &mut Programs,
    warnings: &mut Vec<String>,
) -> Result<(BoundKernel, Attachments), Fault> {
    call.attachments
        .finish(&call.shader, &call.ports, &mut constants)?;
    let is_native = |port: &usize| {
        matches!(
            call.ports[*port],
            Some(Bound {
                resource: Resource::Native(_),
                ..
            })
        )
    };
    let native_ports = (0..call.ports.len()).filter(is_native).collect();
    let program = programs.get(
        runtime(),
        &call.shader,
        &Specialization {
            constants,
            native_ports,
        },
    )?;
    let kernel = BoundKernel::new(
        program.clone(),
        call.label.clone(),
        call.lane,
        call.guard,
        call.ports.clone(),
    )?;
    if call.lane == Lane::Cpu {
        compute_nodes_cpu::check_code(&program.code)?;
    } else {
        warnings.extend(
            program
                .code
                .take_warning()
                .map(|warning| format!("{}: {warning}", call.label)),
        );
    }
    let mut state = runtime().lock();
    for ((port, bound), claim) in program
        .code
        .signature
        .ports
        .iter()
        .zip(&call.ports)
        .zip(&call.claims)
    {
        if let Some(bound) = bound {
            port.adopt(&mut state, &bound.resource, claim)?;
        }
    }
    warnings.extend(kernel.format_warnings(&state));
    Ok((kernel, call.attachments))
}

/// The id and bits of each specialization constant that has a value.
pub(super) fn constants(
    shader: &Shader,
    cells: &[Option<Arc<Cell>>],
) -> Result<Vec<(u32, u64)>, Fault> {
    let set = shader
        .signature
        .parameters
        .iter()
        .zip(cells)
        .filter_map(|(p, cell)| Some((p, cell.as_ref()?)));
    set.filter_map(|(parameter, cell)| cell.with_value(|value| parameter.as_constant(value)))
        .collect()
}

type ClockReading = fn(&Clock) -> Value;

/// How a pipeline fills this parameter in, if its name and type say that it does.
fn clock_reading(parameter: &Parameter) -> Option<ClockReading> {
    let reading: ClockReading = match parameter.member.as_str() {
        "delta" => |clock| Value::Float(clock.delta),
        "time" => |clock| Value::Float(clock.time),
        "frame" => |clock| Value::Int(clock.frame.into()),
        "iteration" => |clock| Value::Int(clock.iteration.into()),
        _ => return None,
    };
    let latest = Clock {
        frame: i32::MAX as u32,
        iteration: i32::MAX as u32,
        ..Clock::default()
    };
    parameter
        .check(&reading(&latest))
        .is_ok()
        .then_some(reading)
}

pub fn is_clocked(parameter: &Parameter) -> bool {
    clock_reading(parameter).is_some()
}

pub struct KernelStep {
    pub kernel: BoundKernel,
    attachments: Attachments,
    /// A fault only matters to a run that brings no size of its own.
    pub size: Result<Size, Fault>,
    /// Each parameter that has a value, with the version of it that the kernel holds.
    watched: Vec<(usize, Arc<Cell>, u64)>,
    clocked: Vec<(usize, ClockReading)>,
}

impl KernelStep {
    pub fn new(
        call: Call,
        size: Result<Size, Fault>,
        cells: Vec<Option<Arc<Cell>>>,
        programs: &mut Programs,
        scope: &mut Scope,
    ) -> Result<Self, Fault> {
        let shader = call.shader.clone();
        let has_clock = scope.has_clock || scope.nearest_pipeline().is_some();
        let (mut watched, mut clocked) = (Vec::new(), Vec::new());
        for (index, (parameter, cell)) in shader.signature.parameters.iter().zip(&cells).enumerate()
        {
            match (parameter.home, cell) {
                (Home::Constant { .. }, Some(cell)) => cell.bake(&mut scope.sources.dependencies),
                (Home::Constant { .. }, None) => {}
                (_, Some(cell)) => watched.push((index, cell.clone(), 0)),
                (_, None) => clocked.extend(
                    clock_reading(parameter)
                        .filter(|_| has_clock)
                        .map(|r| (index, r)),
                ),
            }
        }
        let (kernel, attachments) = bind_kernel(
            call,
            constants(&shader, &cells)?,
            programs,
            &mut scope.warnings,
        )?;
        let mut step = Self {
            kernel,
            attachments,
            size,
            watched,
            clocked,
        };
        step.pass_parameters()?;
        Ok(step)
    }

    pub fn checking_bounds(mut self, enabled: bool) -> Self {
        self.kernel.set_check_bounds(enabled);
        self
    }

    #[inline]
    fn pass_parameters(&mut self) -> Result<(), Fault> {
        for (index, cell, held) in &mut self.watched {
            let version = cell.version();
            if version != *held {
                cell.with_value(|value| self.kernel.set_parameter(*index, value))?;
                *held = version;
            }
        }
        Ok(())
    }

    /// Brings the parameters up to date, checks the dispatch and gives its size.
    #[inline]
    fn ready(&mut self, run: &Run) -> Result<Size, Fault> {
        self.pass_parameters()?;
        for (index, reading) in &self.clocked {
            self.kernel.set_parameter(*index, &reading(&run.clock))?;
        }
        let size = match run.size {
            Some(size) => size,
            None => self.size.clone()?,
        };
        self.kernel.prepare(run.state, size)?;
        Ok(size)
    }

    #[inline]
    fn dispatch(&mut self, run: &mut Run) -> Result<(), Fault> {
        let size = self.ready(run)?;
        self.attachments
            .around(run.state, run.draft, |state, draft| {
                self.kernel.dispatch(state, draft, size)
            })
    }

    /// Gives the dispatch to a caller that records it out of turn.
    pub fn gather(&mut self, run: &mut Run) -> Result<Option<Dispatch>, Fault> {
        let size = self.ready(run)?;
        self.attachments
            .around(run.state, run.draft, |state, draft| {
                self.kernel.gather(state, draft, size)
            })
    }
}

impl Step for KernelStep {
    fn prepare(&mut self, state: &mut State) -> Result<u64, Fault> {
        let prepared = self
            .size
            .clone()
            .and_then(|size| self.kernel.prepare(state, size).map(|_| 1));
        prepared.map_err(|fault| fault.at(self.kernel.label()))
    }

    fn record(&mut self, run: &mut Run) -> Result<(), Fault> {
        self.dispatch(run)
            .map_err(|fault| fault.at(self.kernel.label()))
    }

    fn fingerprint(&mut self, state: &mut State, hasher: &mut DefaultHasher) {
        self.kernel.hash_identity(hasher);
        self.watched
            .iter()
            .for_each(|(_, cell, _)| cell.version().hash(hasher));
        if let Ok(size) = self.size
            && let Ok(launch) = self.kernel.prepare(state, size)
        {
            (size, launch.groups, launch.guard, launch.capacity).hash(hasher);
        }
    }
}
