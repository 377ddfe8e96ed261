//! Reads all that lies under a pipeline, in one job.

use std::sync::Arc;

use compute_nodes_runtime::data::{Readout, Region};
use compute_nodes_runtime::{Continuation, Fault, Job, Milestone, ReadPlan, Shape, Shapes};

use super::format::{self, Blob, Entry, Saved};
use super::{Part, TEXTURE_KINDS, parts};
use crate::saved::error::StateError;
use crate::saved::fields::{fields_of, types_of};
use crate::saved::format::MAX_NODES;
use crate::{Scene, Stage};

struct Read {
    path: String,
    shape: Arc<Shape>,
    is_counted: bool,
}

impl Stage {
    /// The job ends after these reads, once a helper thread has given the state to `deliver`.
    pub fn save_state(
        self: &Arc<Self>,
        scene: &dyn Scene,
        after: &[Arc<Job>],
        deliver: impl FnOnce(&Saved) -> Result<(), Fault> + Send + 'static,
    ) -> Result<Arc<Job>, Fault> {
        self.wire_if_changed(scene);
        let (mut stages, mut resources, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        let parts = parts(scene, self.node);
        if parts.len() > MAX_NODES {
            return Err(StateError::TooManyNodes(parts.len()).into());
        }
        for (path, _, part) in &parts {
            if let Part::Stage(stage) = part {
                stages.push((path.clone(), stage.saved()));
            }
        }
        scene.runtime().change(|state| {
            for (path, _, part) in parts {
                let Part::Resource(id) = part else { continue };
                let shape = state.shape(id)?;
                let is_one_block = shape.layout().is_some_and(|layout| layout.single);
                let counter = state
                    .checked_counter(id)
                    .map_err(|fault| fault.at(&path))?
                    .filter(|_| !is_one_block);
                let (header, rows) = match shape.layout() {
                    Some(layout) => (
                        layout.offset,
                        Region {
                            width: layout.stride,
                            ..layout.elements(0, shape.count())
                        },
                    ),
                    None => (
                        shape.byte_size,
                        Region {
                            count: 0,
                            ..Region::range(0, 0)
                        },
                    ),
                };
                let of_age = |age| {
                    [
                        ReadPlan::bytes((id, age), Region::range(0, header), None),
                        ReadPlan::bytes((id, age), rows, counter),
                    ]
                };
                reads.extend((0..=shape.history()).flat_map(of_age));
                resources.push(Read {
                    path,
                    shape,
                    is_counted: counter.is_some(),
                });
            }
            let label = self.label(scene);
            let work = move |readouts: Vec<Readout>| {
                let (mut saved, mut readouts) = (
                    Saved {
                        nodes: stages,
                        shrunk: Vec::new(),
                    },
                    &readouts[..],
                );
                for read in resources {
                    let own;
                    (own, readouts) = readouts.split_at((read.shape.history() + 1) * 2);
                    saved.shrunk.extend(
                        (read.shape.count() < read.shape.scene_count())
                            .then_some(saved.nodes.len() as u32),
                    );
                    saved.nodes.push((read.path.clone(), read.entry(own)));
                }
                deliver(&saved)
                    .map(|()| None)
                    .map_err(|fault| fault.at(label))
            };
            state.submit_continuation(
                Continuation {
                    reads,
                    work: Box::new(work),
                },
                after,
            )
        })
    }

    fn saved(&self) -> Entry<'static> {
        let clock = self.pipeline().map(|pipeline| *pipeline.clock.lock());
        let has_run = self
            .last_runs
            .lock()
            .values()
            .any(|(_, work)| !work.as_ref().is_some_and(Milestone::is_missed));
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

impl Read {
    /// `readouts` has the header and then the live elements of each age. A texture is all header.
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
        let [header_fields, element_fields] = layout
            .map(|layout| types_of(layout).map(|ty| fields_of(&ty, &|_| false)))
            .unwrap_or_default();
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
