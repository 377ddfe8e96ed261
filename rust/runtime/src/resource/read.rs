//! Reading a resource.

use std::sync::Arc;

use super::buffer::{BufferError, Field, column, find_field};
use super::error::ResourceError;
use super::{ResourceId, Shapes, unsigned};
use crate::data::{Meaning, Readout, Region};
use crate::{Bytes, Encoder, Fault, Fetch, Job, JobOptions, LiveRange, Locked, Place};

/// A part of a buffer. A `count` or `size` of -1 means up to the end.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Elements {
        first: i64,
        count: i64,
    },
    Field {
        name: &'a str,
        first: i64,
        count: i64,
    },
    Bytes {
        offset: i64,
        size: i64,
    },
}

impl Part<'_> {
    pub const ALL: Self = Self::Elements {
        first: 0,
        count: -1,
    };
    /// Every byte of a buffer or a texture.
    pub const BYTES: Self = Self::Bytes {
        offset: 0,
        size: -1,
    };
}

/// A checked read.
pub struct ReadPlan {
    resource: ResourceId,
    age: usize,
    region: Region,
    meaning: Meaning,
    /// The counter that cuts the read short, and the index of the first row.
    live: Option<(ResourceId, usize)>,
}

/// A read whose job may still be running.
pub struct Reading {
    rows: Fetch,
    region: Region,
    meaning: Meaning,
    live: Option<(Fetch, usize)>,
}

fn checked_range(
    unit: &'static str,
    (first_name, first): (&'static str, i64),
    (count_name, wanted): (&'static str, i64),
    count: usize,
) -> Result<(usize, usize), Fault> {
    let first = unsigned(first_name, first)?;
    let end = match wanted {
        -1 => count.max(first),
        _ => first + unsigned(count_name, wanted)?,
    };
    if end > count {
        return Err(BufferError::PastEnd {
            unit,
            first,
            end,
            count,
        }
        .into());
    }
    Ok((first, end - first))
}

impl ReadPlan {
    /// Rows of one age as bytes, cut short by a counter that has been checked.
    pub fn bytes(
        (resource, age): (ResourceId, usize),
        region: Region,
        counter: Option<ResourceId>,
    ) -> Self {
        Self {
            resource,
            age,
            region,
            meaning: Meaning::Bytes,
            live: counter.map(|counter| (counter, 0)),
        }
    }

    pub fn new(shapes: &impl Shapes, resource: ResourceId, part: Part) -> Result<Self, Fault> {
        let shape = shapes.shape(resource)?;
        let plan = |region, meaning, live| Self {
            resource,
            age: 0,
            region,
            meaning,
            live,
        };
        let (name, first, count) = match part {
            Part::Bytes { offset, size } => {
                let held = shape.byte_size;
                let (offset, size) =
                    checked_range("bytes", ("offset", offset), ("size", size), held)?;
                return Ok(plan(Region::range(offset, size), Meaning::Bytes, None));
            }
            Part::Elements { first, count } => (None, first, count),
            Part::Field { name, first, count } => (Some(name), first, count),
        };
        let is_all = (first, count) == (0, -1);
        let Some(layout) = shape.layout() else {
            let is_raw = shape.byte_size > 0 || shape.count() == 0;
            return match is_all && name.is_none() && is_raw {
                true => Self::new(shapes, resource, Part::BYTES),
                false => Err(BufferError::Untyped.into()),
            };
        };
        let member = match name.map(|name| find_field(layout, name)).transpose()? {
            Some(Field::Single(member, _)) if !is_all => {
                return Err(BufferError::NotAnArray(member.name.clone()).into());
            }
            Some(Field::Single(member, offset)) => {
                let region = Region::range(offset, member.ty.size() as usize);
                return Ok(plan(region, Meaning::One(member.ty.clone()), None));
            }
            Some(Field::Column(member)) => Some(member),
            None => None,
        };
        let (first, count) = checked_range(
            "elements",
            ("first", first),
            ("count", count),
            shape.count(),
        )?;
        let live = shapes
            .checked_counter(resource)?
            .map(|counter| (counter, first));
        let (region, ty) = match member {
            Some(member) => (column(layout, member, first, count), &member.ty),
            None => (layout.elements(first, count), &layout.element),
        };
        Ok(match layout.single && count == 1 {
            true => plan(region, Meaning::One(ty.clone()), None),
            false => plan(region, Meaning::Array(ty.clone()), live),
        })
    }
}

impl Locked<'_> {
    /// Starts a job that only reads.
    pub fn submit_read(
        &mut self,
        resource: ResourceId,
        part: Part,
    ) -> Result<(Arc<Job>, Reading), Fault> {
        self.submit_planned_read(ReadPlan::new(&**self, resource, part)?)
    }

    pub fn submit_planned_read(&mut self, plan: ReadPlan) -> Result<(Arc<Job>, Reading), Fault> {
        let mut encoder = self.begin(JobOptions {
            priority: None,
            commands: 1,
            ..JobOptions::default()
        })?;
        let reading = encoder.read(plan);
        Ok((encoder.finish(Ok(())), reading))
    }
}

impl Encoder<'_> {
    /// Makes a read part of the job.
    pub fn read(&mut self, plan: ReadPlan) -> Reading {
        let ReadPlan {
            resource,
            age,
            mut region,
            meaning,
            live,
        } = plan;
        let texture = self.state.storages[self.state.resources[resource].ages[age]]
            .spec
            .texture;
        if texture.is_some_and(|shape| region.span().end > shape.level_bytes(0)) {
            self.state.refresh_mipmaps(resource, age, crate::Lane::Cpu);
        }
        let storage = self.read_age(resource, age);
        let mut range = None;
        let live = live.map(|(counter, first)| {
            let counter = self.read_newest(counter);
            let lane = self.state.reading_lane(storage);
            let count = self.fetch(
                Place {
                    storage: counter,
                    region: Region::range(0, 4),
                },
                None,
            );
            if let Ok(alive) = count.live_rows(first) {
                region.count = region.count.min(alive);
            } else if let Some(lane) = lane {
                self.state.require(counter, lane);
                range = Some(LiveRange { counter, first });
            }
            (count, first)
        });
        let rows = self.fetch(Place { storage, region }, range);
        Reading {
            rows,
            region,
            meaning,
            live,
        }
    }
}

impl Fetch {
    /// The bytes of `asked` and where they lie.
    pub(crate) fn resolve(&self, asked: Region) -> Result<(Bytes, Region), Fault> {
        match self {
            Self::Filled(pattern) => Ok((Arc::new(pattern.repeated(asked.size())?), asked.tight())),
            Self::Ready(bytes, region) => Ok((bytes.clone(), *region)),
            Self::Arriving(transfer, region) => match transfer.outcome() {
                Some(outcome) => Ok((outcome.clone()?, *region)),
                None => Err(ResourceError::NotArrived.into()),
            },
        }
    }

    /// How many elements from `first` on are alive, by the counter that this fetches.
    fn live_rows(&self, first: usize) -> Result<usize, Fault> {
        Ok((self.word()? as usize).saturating_sub(first))
    }

    /// The one `uint` that this fetches.
    pub(super) fn word(&self) -> Result<u32, Fault> {
        let (bytes, region) = self.resolve(Region::range(0, 4))?;
        Ok(bytemuck::pod_read_unaligned(&bytes[region.span()]))
    }
}

impl Reading {
    /// The result of a read of four bytes.
    pub fn word(&self) -> Result<u32, Fault> {
        self.rows.word()
    }

    /// The result, once the job has succeeded.
    pub fn finish(self) -> Result<Readout, Fault> {
        let (bytes, mut region) = self.rows.resolve(self.region)?;
        if let Some((counter, first)) = &self.live {
            region.count = region.count.min(counter.live_rows(*first)?);
        }
        if let Meaning::One(ty) | Meaning::Array(ty) = &self.meaning {
            region.width = ty.size() as usize;
        }
        let meaning = self.meaning;
        Ok(Readout {
            bytes,
            region,
            meaning,
        })
    }
}
