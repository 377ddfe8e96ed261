//! The flow field: its cells, its goals, and the passes that solve it when either has changed.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::recipe::{Pass, uint, uvec, vec, words};
use super::{Algorithm, Offer, Recipe, THREADS};
use crate::data::Layout;
use crate::{
    BuiltIn, Bytes, Code, Fault, Feed, Fit, Handle, Input, Lane, ResourceId, Sampling, State,
    TextureKind,
};

pub const FLOW_OFFER: Offer = Offer {
    ports: &["flow_frame", "flow_cells", "flow_walls"],
    include: "flow.glslinc",
    class: "ComputeFlowField",
};

const MAX_SIDE: f32 = 4096.0;
const MAX_CELLS: f32 = 2048.0 * 2048.0;
/// The words of `flow_frame` before its goals.
const FRAME_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlowArea {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    pub cell_size: f32,
}

pub struct Flow {
    pub area: FlowArea,
    /// A `uint` for each cell, which is not zero for a wall.
    pub walls: Bytes,
    /// A texture that adds walls.
    pub texture: Option<ResourceId>,
    pub goal_count: usize,
    /// It has been given the goals, through [`FlowArea::feed`].
    pub feed: Arc<Feed>,
    /// The buffers for [`FLOW_OFFER`].
    pub ports: [ResourceId; 3],
}

impl fmt::Debug for Flow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Flow({:?}, {:?})", self.area, self.texture)
    }
}

impl FlowArea {
    /// Refuses a setting that is wrong whatever the others are.
    pub fn check(&self) -> Result<(), Fault> {
        let Self {
            origin,
            size,
            cell_size,
        } = self;
        if !(1e-6..=1e9).contains(cell_size) {
            return Err(Fault::invalid(format!(
                "cell_size must be from 1e-6 to 1e9, but got {cell_size}"
            )));
        }
        match origin.iter().chain(size).all(|side| side.abs() <= 1e12)
            && size.iter().all(|side| *side >= 0.0)
        {
            true => Ok(()),
            false => Err(Fault::invalid(format!(
                "bounds must lie within 1e12 and have no negative size, but got position {origin:?} and size {size:?}"
            ))),
        }
    }

    /// How many cells it has on each axis.
    pub fn cells(&self) -> Result<[usize; 2], Fault> {
        // Rounding alone must not add a cell.
        let [width, height] = self
            .size
            .map(|side| (side / self.cell_size * (1.0 - 1e-6)).ceil());
        if width * height == 0.0 {
            return Err(Fault::new(Code::Unconfigured, "bounds has no size"));
        }
        if width.max(height) > MAX_SIDE || width * height > MAX_CELLS {
            return Err(Fault::invalid(format!(
                "bounds holds {width} x {height} cells, past the limit of {MAX_SIDE} a side and {MAX_CELLS} in all; raise cell_size"
            )));
        }
        Ok([width as usize, height as usize])
    }

    /// Hands over the goals for the next run. That solves the field again only if one of them has
    /// entered another cell, or if `walls_version` has changed.
    pub fn feed(&self, feed: &Feed, goals: &[[f32; 2]], walls_version: u64) {
        let [width, height] = self.cells().unwrap_or_default().map(|side| side as u32);
        let lengths = [
            self.origin[0],
            self.origin[1],
            self.cell_size,
            self.cell_size,
        ]
        .map(f32::to_bits);
        let mut frame: Vec<u32> = lengths.into_iter().chain([width, height]).collect();
        let mut hasher = DefaultHasher::new();
        (&frame, self.size.map(f32::to_bits), walls_version).hash(&mut hasher);
        for goal in goals {
            let cell = [0, 1].map(|axis| {
                ((goal[axis] - self.origin[axis]) / self.cell_size)
                    .floor()
                    .to_bits()
            });
            cell.hash(&mut hasher);
            frame.extend(goal.map(f32::to_bits));
        }
        feed.set(
            Arc::new(bytemuck::cast_slice(&frame).to_vec()),
            hasher.finish(),
        );
    }
}

fn port_layouts() -> [Arc<Layout>; 3] {
    [words(), Layout::floats(4), words()].map(Arc::new)
}

impl Flow {
    /// The buffers of a field that has not been solved, and so leads nowhere.
    pub fn new_ports(state: &mut State) -> [Handle; 3] {
        let layouts = port_layouts();
        std::array::from_fn(|port| {
            state.new_typed_buffer(
                FLOW_OFFER.ports[port],
                layouts[port].clone(),
                [FRAME_WORDS, 0, 0][port],
            )
        })
    }
}

impl Algorithm for Flow {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let [width, height] = self.area.cells()?;
        let counts = [
            FRAME_WORDS + 2 * self.goal_count,
            width * height,
            width * height,
        ];
        for ((buffer, layout), count) in self.ports.into_iter().zip(port_layouts()).zip(counts) {
            if recipe.shape(buffer)?.count() != count {
                recipe.fit(buffer, Fit::Retype(layout, count))?;
            }
        }
        recipe.place.1.lane = Lane::Cpu;
        recipe.only_when_fed(&self.feed, self.ports[0], self.texture);
        let mut walls = recipe.shared_table("walls", self.walls.clone())?;
        if let Some(texture) = self.texture {
            let shape = recipe.shape(texture)?.texture();
            if !shape.is_some_and(|shape| {
                shape.kind == TextureKind::Flat && shape.format.scalar().is_float()
            }) {
                return Err(Fault::invalid(
                    "obstacles must be a 2D texture with a format that is no integer one",
                ));
            }
            let all = recipe
                .scratch("all walls", (width * height) as u32, 1)?
                .buffer;
            let pass = Pass {
                kernel: &BuiltIn::FLOW_WALLS,
                constants: &[],
                ports: &[walls, all],
                parameters: &[
                    uvec([width as u32, height as u32]),
                    vec(self.area.size.map(|side| self.area.cell_size / side)),
                ],
                groups: [((width * height) as u32).div_ceil(THREADS), 1, 1],
            };
            recipe.add_variant(
                pass,
                String::new(),
                Some(Input::Texture(texture, 0, Sampling::default())),
            )?;
            walls = all;
        }
        self.ports[1..]
            .iter()
            .for_each(|port| recipe.overwrite_from_here(*port));
        recipe.add(Pass {
            kernel: &BuiltIn::FLOW_SOLVE,
            constants: &[],
            ports: &[self.ports[0], walls, self.ports[1], self.ports[2]],
            parameters: &[uint(self.goal_count as u32)],
            groups: [1; 3],
        })
    }
}
