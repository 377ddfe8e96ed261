//! The flow field. Only the CPU can solve one, so it is a pass on the host, whatever the backend.

mod area;
pub(crate) mod error;
mod search;
mod walls;

use crate::flow::error::FlowError;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use compute_nodes_runtime::data::Layout;
use compute_nodes_runtime::library::{Algorithm, Offer, Recipe, words};
use compute_nodes_runtime::{
    Bytes, Encoder, Fault, Handle, HostPass, Lane, Milestone, Operation, Placement, Reshape,
    ResourceId, Slice, State, TextureKind, TextureShape, check_room,
};
use parking_lot::Mutex;

pub use area::FlowArea;
use search::Map;
use walls::Raster;
pub use walls::{Geometry, Obstacle};

pub const FLOW_OFFER: Offer = Offer {
    name: "flow",
    blocks: &["FlowFrame", "FlowCells", "FlowWalls"],
    class: "ComputeFlowField",
};

/// The words of `FlowFrame` before its goals.
const FRAME_WORDS: usize = 6;
/// About what a solve holds for each cell.
const BYTES_PER_CELL: usize = 48;

/// What one flow field keeps from run to run.
pub struct Solver {
    /// The buffers for [`FLOW_OFFER`].
    pub ports: [Handle; 3],
    input: Mutex<Input>,
    /// The key of what was last solved for, and that solve.
    solved: Mutex<Option<(u64, Milestone)>>,
    /// The walls as cells, with their key. Goals move far more often than walls do.
    map: Mutex<Option<(u64, Arc<Map>)>>,
}

#[derive(Clone, Default)]
struct Input {
    goals: Vec<[f32; 2]>,
    obstacles: Arc<[Obstacle]>,
    /// Rises with each new list of obstacles.
    version: u64,
}

#[derive(Clone)]
pub struct Flow {
    pub area: FlowArea,
    /// A texture that adds walls.
    pub texture: Option<ResourceId>,
    pub goal_count: usize,
    pub solver: Arc<Solver>,
}

impl fmt::Debug for Flow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Flow({:?}, {:?})", self.area, self.texture)
    }
}

fn port_layouts() -> [Arc<Layout>; 3] {
    [words(), Layout::floats(4), words()].map(Arc::new)
}

fn key_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Solver {
    /// Until it has been solved, a field leads nowhere.
    pub fn new(state: &mut State) -> Arc<Self> {
        let layouts = port_layouts();
        let ports = std::array::from_fn(|port| {
            state.new_typed_buffer(
                FLOW_OFFER.blocks[port],
                layouts[port].clone(),
                [FRAME_WORDS, 0, 0][port],
            )
        });
        Arc::new(Self {
            ports,
            input: Mutex::default(),
            solved: Mutex::default(),
            map: Mutex::default(),
        })
    }

    pub fn set_goals(&self, goals: Vec<[f32; 2]>) {
        self.input.lock().goals = goals;
    }

    pub fn set_obstacles(&self, obstacles: Arc<[Obstacle]>) {
        let mut input = self.input.lock();
        (input.obstacles, input.version) = (obstacles, input.version + 1);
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
        for ((buffer, layout), count) in self.solver.ports.iter().zip(port_layouts()).zip(counts) {
            if recipe.shape(buffer.id())?.count() != count {
                recipe.fit(buffer.id(), Reshape::Retype(layout, count))?;
            }
        }
        if let Some(texture) = self.texture
            && !recipe.shape(texture)?.texture().is_some_and(|shape| {
                shape.kind == TextureKind::Flat && shape.format.scalar().is_float()
            })
        {
            return Err(FlowError::BadObstacles.into());
        }
        recipe.push(Operation::Host(Arc::new(self.clone()), recipe.place.1));
        Ok(())
    }
}

impl HostPass for Flow {
    fn outputs(&self) -> Vec<ResourceId> {
        self.solver.ports.iter().map(Handle::id).collect()
    }

    fn fingerprint(&self) -> u64 {
        let input = self.solver.input.lock();
        key_of((input.version, bytemuck::cast_slice::<_, u32>(&input.goals)))
    }

    fn encode(&self, encoder: &mut Encoder, placement: Placement) -> Result<(), Fault> {
        let [frame, outputs @ ..] = self.solver.ports.each_ref().map(Handle::id);
        let mut input = self.solver.input.lock().clone();
        // A goal that another thread has added or taken away since the plan waits for the next one.
        input.goals.resize(self.goal_count, [f32::NAN; 2]);
        let FlowArea {
            origin: [left, top],
            size,
            cell_size,
        } = self.area;
        let mut words = [left, top, cell_size, cell_size].map(f32::to_bits).to_vec();
        words.extend(self.area.cells()?.map(|side| side as u32));

        let texture = self.texture.map(|id| {
            (
                id,
                encoder.state().texture_shape(id),
                encoder.state().write_count(id),
            )
        });
        let walls_key = key_of((&words, size.map(f32::to_bits), input.version, texture));
        let cells = input
            .goals
            .iter()
            .map(|goal| self.area.in_cells(*goal).map(|side| side.floor().to_bits()));
        let key = key_of((walls_key, Vec::from_iter(cells)));
        words.extend(input.goals.as_flattened().iter().map(|side| side.to_bits()));
        encoder.upload(frame, &Arc::new(bytemuck::cast_slice(&words).to_vec()));

        let mut solved = self.solver.solved.lock();
        if let Some((_, solve)) = solved
            .as_ref()
            .filter(|(known, solve)| *known == key && !solve.is_missed())
        {
            encoder.await_milestone(solve, outputs, Lane::Cpu);
            return Ok(());
        }
        let (flow, start) = (self.clone(), encoder.progress());
        let work = move |mut read: Vec<Bytes>, slice| {
            let picture = texture.map(|(_, shape, _)| shape).zip(read.pop());
            Box::pin(flow.clone().solve(input.clone(), picture, walls_key, slice)) as _
        };
        encoder.run_on_host(placement, self.texture.as_slice(), &outputs, Box::new(work));
        *solved = Some((key, encoder.milestone(start)));
        Ok(())
    }
}

impl Flow {
    async fn solve(
        self,
        input: Input,
        picture: Option<(TextureShape, Bytes)>,
        walls_key: u64,
        slice: Slice,
    ) -> Result<Vec<Vec<u8>>, Fault> {
        let size = self.area.cells()?;
        check_room(size[0] * size[1] * BYTES_PER_CELL)?;
        let known = self.solver.map.lock().clone();
        let map = match known.filter(|(key, _)| *key == walls_key) {
            Some((_, map)) => map,
            None => {
                let mut raster = Raster::new(self.area, size, &slice);
                for obstacle in &*input.obstacles {
                    raster.add(obstacle).await;
                }
                if let Some((shape, texels)) = picture {
                    raster.add_picture(&shape, &texels).await;
                }
                Arc::new(Map::new(size, raster.walls, &slice).await)
            }
        };
        *self.solver.map.lock() = Some((walls_key, map.clone()));
        Ok(search::solve(&map, self.area, &input.goals, &slice).await)
    }
}
