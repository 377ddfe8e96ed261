//! Plans one dispatch of a user's kernel, with the passes that go round it.

use std::hash::{DefaultHasher, Hash, Hasher};

use compute_nodes_runtime::library::{Recipe, Shown};
use compute_nodes_runtime::{
    Counted, Fault, Input, KernelCall, Populations, ProgramSource, Reshape, ResourceId, Shapes,
    Slot, Specialization, quoted, volume,
};

use crate::bound::BoundKernel;
use crate::clock::clock_reading;
use crate::describe::KernelDescription;
use crate::error::WiringError;
use crate::plan::Finding;
use crate::size::{Sizer, check_indirect, counted_buffer, counted_buffers};
use crate::step::KernelStep;
use crate::{Diagnostic, InstanceLayout, Resource, Severity, Size};

impl BoundKernel<'_> {
    /// Adds the passes, and gives what it takes to run them again.
    pub fn compose(
        &self,
        recipe: &mut Recipe,
        kernel: &KernelDescription,
        size: Size,
        finding: &mut Finding,
    ) -> Result<KernelStep, Fault> {
        let ((label, placement), settings) = (recipe.place, &kernel.settings);
        // First, for its messages about what is bound.
        let mut call = self.call(recipe.preview, label, placement)?;
        let appended = self.filled_ports().filter(|it| it.0.is_append_buffer());
        for (port, bound) in appended {
            if let Some(buffer) = bound.and_then(|bound| bound.resource.id()) {
                let checked = recipe.preview.check_follows_none(buffer, "append");
                checked.map_err(|fault| fault.at(format_args!("port \"{}\"", port.name)))?;
            }
        }
        let max_groups = recipe.preview.devices.limits(placement.lane)?.max_groups;
        let sizer = Sizer::new(
            self,
            recipe.preview,
            size,
            max_groups,
            settings.bounds_guard,
        );
        if let Size::Indirect(buffer, offset) = size {
            check_indirect(recipe.preview, buffer, offset)?;
        }
        // An effect's size is that of the screen, and comes with the frame.
        let drawn = sizer
            .cover(size)?
            .invocations
            .filter(|_| !settings.has_clock)
            .map(volume);
        for (buffer, _, is_appended) in self.written_instances() {
            match (drawn, recipe.shape(buffer)?.count() as u64) {
                (Some(drawn), count) if drawn > count => {
                    recipe
                        .fit(buffer, Reshape::Count(drawn as usize))
                        .map_err(|fault| fault.at("its MultiMesh"))?;
                    call = self.call(recipe.preview, label, placement)?;
                }
                (Some(drawn), count)
                    if drawn < count
                        && !is_appended
                        && size == Size::Auto
                        && self.counted_ports(recipe.preview).is_empty() =>
                {
                    finding.diagnostics.push(Severity::Caution.says(format!("its MultiMesh has {count} instances, but its buffers have only {drawn} elements, so the rest are hidden")));
                }
                _ => {}
            }
            if is_appended {
                recipe.show_instances(buffer, 0);
            }
        }
        finding
            .diagnostics
            .extend(self.check_counters(recipe.preview, size));
        let tiling = sizer.apply(size, &mut call)?;
        finding.tiling = Some(tiling);
        let mut has_short_input = false;
        for short in sizer.short_inputs(&tiling) {
            has_short_input |= short.is_used && tiling.counted.is_some();
            finding.diagnostics.push(Severity::Caution.says(&short));
            if let (true, Some(Counted::Live(counter))) = (short.is_used, tiling.counted) {
                recipe.check_word((counter, 0), move |alive| match alive <= short.length {
                    true => Ok(()),
                    false => Err(WiringError::TooManyAlive(alive, short.clone()).into()),
                });
            }
        }

        self.bind_live_lengths(recipe.preview, &mut call)?;
        let read_log = recipe.bind_log(&mut call)?;
        if settings.checks.values {
            for (port, counter) in self.counted_ports(recipe.preview) {
                // The count belongs to the state that the dispatch reads.
                let age = usize::from(call.rotating.contains(&counter));
                call.slots
                    .push(Slot::of(Input::Buffer(counter, age), false));
                call.counted_ports.push(port);
            }
        }

        let mut step = KernelStep::new(sizer, size, kernel.size.clone());
        step.is_sized_by_plan =
            !settings.has_clock && self.written_instances().next().is_some() || has_short_input;
        for (index, (parameter, cell)) in kernel
            .shader
            .signature
            .parameters
            .iter()
            .zip(&kernel.cells)
            .enumerate()
        {
            match cell {
                _ if parameter.is_constant() => {}
                Some(cell) => step.watch(index, cell.clone()),
                None => step.clocked.extend(
                    clock_reading(parameter)
                        .filter(|_| kernel.has_clock)
                        .map(|reading| (index, reading)),
                ),
            }
        }
        step.pass_parameters(&mut call)?;
        recipe.add_kernel(call)?;

        let counter = counted_buffer(self, recipe.preview, size)
            .and_then(|buffer| recipe.preview.counter_of(buffer));
        // A size that was given as a number may be meant for a part of the instances.
        let most = drawn
            .filter(|_| matches!(size, Size::Auto | Size::Port(_)))
            .map_or(u32::MAX, |drawn| drawn as u32);
        for (buffer, layout, is_appended) in self.written_instances() {
            recipe.hide_instances(
                buffer,
                [layout.rows(), layout.transform_rows()].map(|rows| rows as u32),
                match is_appended {
                    true => Shown::Appended,
                    false => Shown::Alive(counter, most),
                },
            )?;
        }
        read_log.into_iter().for_each(|read| recipe.push(read));
        Ok(step)
    }

    /// A hash of all that counts as a change, but for the parameters and the size.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.code.shader.digest, &self.code.specialization).hash(&mut hasher);
        self.ports
            .iter()
            .flatten()
            .for_each(|bound| bound.hash_identity(&mut hasher));
        hasher.finish()
    }

    /// Each with whether the kernel appends to it.
    fn written_instances(&self) -> impl Iterator<Item = (ResourceId, InstanceLayout, bool)> {
        self.filled_ports()
            .filter_map(|(port, bound)| match bound?.resource {
                Resource::Instances(buffer, layout) if port.port.access.stores => {
                    Some((buffer, layout, port.is_append_buffer()))
                }
                _ => None,
            })
    }

    /// For a kernel that fills a MultiMesh from buffers with different counters.
    fn check_counters(&self, shapes: &impl Shapes, size: Size) -> Option<Diagnostic> {
        self.written_instances()
            .find(|(.., is_appended)| !is_appended)?;
        let counted = counted_buffers(self, shapes);
        let first = shapes.counter_of(counted.first()?.1);
        let disagree = counted
            .iter()
            .any(|(_, buffer)| shapes.counter_of(*buffer) != first);
        let is_chosen = counted.iter().any(|(port, _)| size == Size::Port(*port));
        let ports = quoted(
            counted
                .iter()
                .map(|(port, _)| &self.code.signature.ports[*port].name),
        );
        let message = format!(
            "the ports {ports} have different counters, and the MultiMesh follows the first; set size_port to the one that it should follow"
        );
        (disagree && !is_chosen).then(|| Severity::Caution.says(message))
    }

    /// Each port whose buffer has a counter, with that.
    fn counted_ports(&self, shapes: &impl Shapes) -> Vec<(usize, ResourceId)> {
        let counted =
            self.ports
                .iter()
                .enumerate()
                .filter_map(|(port, bound)| match (*bound)?.resource {
                    Resource::Buffer(buffer) => Some((port, shapes.checked_counter(buffer).ok()??)),
                    _ => None,
                });
        counted.collect()
    }

    /// No guard can keep surplus invocations out of a shader in which they cooperate. It has to test
    /// its index against `.length()` itself, so that must not count the dead.
    fn bind_live_lengths(&self, shapes: &impl Shapes, call: &mut KernelCall) -> Result<(), Fault> {
        let mut counted = self.counted_ports(shapes);
        counted.retain(|(port, counter)| {
            let is_array = self.code.interface().ports[*port]
                .block()
                .is_some_and(|block| block.array.is_some());
            is_array && !call.outputs().any(|output| output == *counter)
        });
        if self.code.interface().cooperates() && !counted.is_empty() {
            let live_lengths = counted.iter().map(|(port, _)| *port).collect();
            call.source = ProgramSource::User(self.code.shader.specialize(&Specialization {
                live_lengths,
                ..self.code.specialization.clone()
            })?);
            counted
                .into_iter()
                .for_each(|(_, counter)| call.add_port(counter.into(), 4, false));
        }
        Ok(())
    }
}
