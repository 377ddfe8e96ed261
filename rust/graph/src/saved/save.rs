//! Reads all that lies under a pipeline, in one job.

use std::sync::Arc;

use compute_nodes_runtime::data::{Readout, Region};
use compute_nodes_runtime::{Encoder, Fault, Job, JobOptions, ReadPlan, Reading, Shape, Shapes};

use super::format::{self, Blob, Entry, Saved};
use super::{Part, TEXTURE_KINDS, fields_of, parts};
use crate::{Scene, Stage};

/// A save whose job may still be running.
pub struct Saving {
    pub job: Arc<Job>,
    stages: Vec<(String, Entry<'static>)>,
    resources: Vec<Read>,
}

struct Read {
    path: String,
    shape: Arc<Shape>,
    is_counted: bool,
    /// For each age, the header and then the live elements. A texture is all header.
    readings: Vec<Reading>,
}

impl Stage {
    /// The job ends after these reads.
    pub fn save_state(
        self: &Arc<Self>,
        scene: &dyn Scene,
        after: &[Arc<Job>],
    ) -> Result<Saving, Fault> {
        self.wire_if_changed(scene);
        let (mut stages, mut planned) = (Vec::new(), Vec::new());
        let parts = parts(scene, self.node);
        for (path, _, part) in &parts {
            if let Part::Stage(stage) = part {
                stages.push((path.clone(), stage.saved()));
            }
        }
        let mut state = scene.runtime().lock();
        for (path, _, part) in parts {
            let Part::Resource(id) = part else { continue };
            let shape = state.shape(id)?;
            let elements = shape.layout().filter(|layout| !layout.single);
            let counter = state
                .checked_counter(id)
                .map_err(|fault| fault.at(&path))?
                .filter(|_| elements.is_some());
            let (header, rows) = match shape.layout() {
                Some(layout) => (
                    layout.offset,
                    Region {
                        width: layout.stride,
                        ..layout.elements(0, shape.count())
                    },
                ),
                None => (shape.byte_size, Region::range(0, 0)),
            };
            let of_age = |age| {
                [
                    ReadPlan::bytes((id, age), Region::range(0, header), None),
                    ReadPlan::bytes((id, age), rows, counter),
                ]
            };
            let plans: Vec<_> = (0..=shape.history()).flat_map(of_age).collect();
            planned.push((path, shape, counter.is_some(), plans));
        }
        let commands = planned.iter().map(|(.., plans)| plans.len() as u64).sum();
        let mut encoder = state.begin(JobOptions {
            commands,
            ..JobOptions::default()
        })?;
        after.iter().for_each(|read| encoder.await_read(read));
        let resources = planned.into_iter().map(|(path, shape, is_counted, plans)| {
            let readings = plans
                .into_iter()
                .map(|plan| Encoder::read(&mut encoder, plan))
                .collect();
            Read {
                path,
                shape,
                is_counted,
                readings,
            }
        });
        let resources = resources.collect();
        Ok(Saving {
            job: encoder.finish(Ok(())),
            stages,
            resources,
        })
    }

    fn saved(&self) -> Entry<'static> {
        let clock = self.pipeline().map(|pipeline| *pipeline.clock.lock());
        let has_run = self
            .last_runs
            .lock()
            .values()
            .any(|(_, job)| job.fault().is_none());
        Entry::Stage {
            has_run: has_run || self.restored.lock().is_some(),
            clock: clock.map(|clock| format::Clock {
                frame: clock.frame,
                time: clock.time,
                delta: clock.delta,
                is_time_set: clock.is_time_set,
            }),
        }
    }
}

impl Saving {
    /// The state's bytes, once the job has succeeded.
    pub fn finish(mut self) -> Result<Vec<u8>, Fault> {
        let finish = |read: &mut Read| read.readings.drain(..).map(Reading::finish).collect();
        let readouts: Vec<Vec<Readout>> = self
            .resources
            .iter_mut()
            .map(finish)
            .collect::<Result<_, _>>()?;
        let mut nodes = self.stages;
        for (read, readouts) in self.resources.into_iter().zip(&readouts) {
            nodes.push((read.path.clone(), read.entry(readouts)));
        }
        Saved { nodes }.encode()
    }
}

impl Read {
    fn entry<'a>(&self, readouts: &'a [Readout]) -> Entry<'a> {
        let blob = |readout: &'a Readout| match readout.region.size() {
            0 => Blob(Default::default()),
            _ => Blob(readout.bytes[readout.region.span()].into()),
        };
        let ages = readouts.chunks(2).map(|age| (blob(&age[0]), blob(&age[1])));
        if let Some(shape) = self.shape.texture() {
            return Entry::Texture(format::Texture {
                kind: TEXTURE_KINDS
                    .iter()
                    .position(|kind| *kind == shape.kind)
                    .map_or(u8::MAX, |kind| kind as u8),
                size: shape.size,
                format: shape.format.to_string(),
                levels: shape.levels,
                ages: ages.map(|(texels, _)| texels).collect(),
            });
        }
        let layout = self.shape.layout();
        let [header_fields, element_fields] =
            layout.map(|layout| fields_of(layout)).unwrap_or_default();
        Entry::Buffer(format::Buffer {
            capacity: self.shape.count() as u32,
            live: self.is_counted.then_some(readouts[1].region.count as u32),
            stride: layout.map_or(0, |layout| layout.stride as u32),
            header_fields,
            element_fields,
            ages: ages.collect(),
        })
    }
}
