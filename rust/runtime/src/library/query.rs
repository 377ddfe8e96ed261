//! The agents near a point or a ray or in a box, for a script. A query looks at every live agent,
//! so it sees them as they are now and not as the grid last did.

use std::sync::Arc;

use compute_nodes_shader::{Scalar, Type};

use super::column::{Number, Role};
use super::recipe::words;
use super::{Agents, Algorithm, GridSettings, Recipe};
use crate::data::{Layout, Meaning, Readout, Region};
use crate::library::error::LibraryError;
use crate::library::linear;
use crate::{Fault, Input, Reshape, ResourceId, kernels};

/// How many times a ray may go round a wrapped world.
pub(crate) const MAX_TURNS: f32 = 16.0;

/// The most results that `select.glsl` can keep.
const MOST_SELECTED: u32 = 1024;
/// Fewer distances are not worth a workgroup of their own.
const LEAST_SHARE: u32 = 2048;

#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Nearest,
    Radius(f32),
    /// To this point, with this radius.
    Ray([f32; 3], f32),
    /// Between two corners, both included. A flat box suits only 2D agents.
    Box {
        corners: [[f32; 3]; 2],
        is_flat: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Query {
    pub agents: Agents,
    pub settings: GridSettings,
    pub start: [f32; 3],
    pub probe: Probe,
    pub most: usize,
    /// An empty buffer, for [`Matches::of`].
    pub result: ResourceId,
}

/// What a query has found, nearest first.
pub struct Matches {
    pub total: u32,
    pub indices: Readout,
    pub distances: Readout,
    pub agents: Readout,
}

impl Matches {
    /// From the bytes of a query's result, and the layout of its agents.
    pub fn of(result: Readout, agents: Option<&Layout>) -> Self {
        let untyped = words();
        let (agents, span) = (agents.unwrap_or(&untyped), result.region.span());
        let total: u32 = bytemuck::pod_read_unaligned(&result.bytes[span.start..][..4]);
        let stride = 8 + agents.stride;
        let count = (total as usize).min((span.len() - 4) / stride);
        let column = |offset: usize, ty: Type| Readout {
            bytes: result.bytes.clone(),
            region: Region {
                offset: if count > 0 {
                    span.start + 4 + offset
                } else {
                    0
                },
                width: ty.size() as usize,
                stride,
                count,
            },
            meaning: Meaning::Array(ty),
        };
        Self {
            total,
            indices: column(0, Type::Scalar(Scalar::Int)),
            distances: column(4, Type::Scalar(Scalar::Float)),
            agents: column(8, agents.element.clone()),
        }
    }
}

impl Algorithm for Query {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (positions, number) = self.agents.positions(recipe)?;
        let (agents, live) = (
            recipe.elements(Role("agents", self.agents.buffer))?,
            recipe.live(self.agents.buffer)?,
        );
        let dimensions = number.components.min(3) as usize;
        let flat =
            |v: [f32; 3]| std::array::from_fn(|axis| if axis < dimensions { v[axis] } else { 0.0 });
        let start: [f32; 3] = flat(self.start);
        let period = flat(
            self.settings
                .size
                .map(|side| if self.settings.wrap { side } else { 0.0 }),
        );
        let [low, high] = match self.probe {
            Probe::Box { is_flat: true, .. } if dimensions > 2 => {
                return Err(LibraryError::FlatBox.into());
            }
            Probe::Box { corners, .. } => corners.map(flat),
            _ => [[f32::MIN; 3], [f32::MAX; 3]],
        };
        let (radius, ray) = match self.probe {
            Probe::Nearest | Probe::Box { .. } => (-1.0, None),
            Probe::Radius(radius) => (radius, None),
            Probe::Ray(end, radius) => (
                radius,
                Some(flat(std::array::from_fn(|axis| end[axis] - start[axis]))),
            ),
        };
        let span = ray.unwrap_or_default();
        let length = span[0].hypot(span[1]).hypot(span[2]);
        let wrapped = (0..3).filter(|axis| period[*axis] > 0.0);
        let turns = wrapped
            .map(|axis| span[axis].abs() / period[axis])
            .fold(1.0, f32::max);
        if turns > MAX_TURNS {
            return Err(LibraryError::LongRay(turns).into());
        }

        let most = self.most.min(live.capacity as usize);
        recipe.fit(
            self.result,
            Reshape::Retype(Arc::new(words()), 1 + most * (2 + agents.stride as usize)),
        )?;
        let distances = recipe.scratch("distances", live.capacity, 1)?;
        let (most, sorts) = (most as u32, most > MOST_SELECTED as usize);
        let indices = recipe.scratch("order", if sorts { live.capacity } else { 0 }, 1)?;
        let measure = kernels::Query {
            counter: live.counter.into(),
            agents: agents.port(),
            distances: distances.port(),
            indices: indices.port(),
            result: self.result.into(),
            mode: sorts.into(),
            start,
            radius,
            direction: span.map(|side| if length > 0.0 { side / length } else { 0.0 }),
            ray_length: length,
            period,
            pieces: ray.map_or(0, |_| turns.ceil() as u32),
            low,
            high,
            wanted: self.agents.filter(recipe)?,
            column: positions.place(),
            dimensions: dimensions as u32,
            capacity: live.capacity,
            most,
        };
        recipe.add_for_each(live, measure)?;
        let measure = kernels::Query {
            column: agents.place(),
            ..measure
        };
        if sorts {
            recipe.sort((distances, Number::UINT), &[indices], live, false)?;
            recipe.add(linear(most), kernels::Query { mode: 2, ..measure })
        } else {
            select_nearest(recipe, measure)
        }
    }
}

fn select_nearest(recipe: &mut Recipe, measure: kernels::Query<Input>) -> Result<(), Fault> {
    let kernels::Query {
        counter,
        agents,
        result,
        column,
        capacity,
        most,
        ..
    } = measure;
    // Each of the first workgroups then reads about as much as the last one does.
    let groups = (capacity / most.max(1)).isqrt().min(capacity / LEAST_SHARE);
    let listed = if groups > 1 { groups * most } else { 0 };
    let candidates = recipe.scratch("candidates", listed, 2)?.port();
    let mut last = kernels::Select {
        counter,
        agents,
        result,
        source: measure.distances,
        candidates,
        has_candidates: false,
        is_last: true,
        column,
        capacity,
        groups: 1,
        most,
    };
    if groups > 1 {
        recipe.add(
            [groups, 1, 1],
            kernels::Select {
                is_last: false,
                groups,
                ..last
            },
        )?;
        (last.source, last.candidates) = (candidates, measure.distances);
        (last.has_candidates, last.capacity) = (true, listed);
    }
    recipe.add([1; 3], last)
}
