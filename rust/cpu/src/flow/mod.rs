//! The flow field. Only the CPU can solve one, so it is a pass on the host, whatever the backend.

mod area;
mod costs;
pub(crate) mod error;
mod map;
mod search;
mod solver;
mod walkable;
mod walls;

use std::fmt;
use std::sync::Arc;

use compute_nodes_runtime::data::{Layout, Region};
use compute_nodes_runtime::library::{Algorithm, Offer, Recipe, words};
use compute_nodes_runtime::{
    Bytes, Encoder, Fault, Handle, HostPass, Lane, Operation, Placement, Reshape, ResourceId,
    Slice, TextureKind, TextureShape, check_room,
};

pub use area::{FlowArea, MAX_LAYERS};
use error::FlowError;
use map::{Map, Point};
pub use solver::Solver;
use solver::{Input, key_of};
use walls::Raster;
pub use walls::{Geometry, Obstacle};

pub const FLOW_OFFER: Offer = Offer {
    name: "flow",
    blocks: &["FlowFrame", "FlowCells", "FlowWalls"],
    class: "ComputeFlowField",
};

/// The words of `FlowFrame` before its goals.
const FRAME_WORDS: usize = 10;
/// What `FlowCells` holds for each cell of a layer.
const WAY_BYTES: usize = 16;
/// About what a solve holds for each cell.
const BYTES_PER_CELL: usize = 64;

#[derive(Clone)]
pub struct Flow {
    pub area: FlowArea,
    /// Textures of ours that add walls, and that give costs.
    pub textures: [Option<ResourceId>; 2],
    pub has_costs: bool,
    pub has_heights: bool,
    pub layers: usize,
    /// In all layers.
    pub goal_count: usize,
    pub solver: Arc<Solver>,
}

/// All that a [`Map`] is made from, but for the texels of the flow field's textures.
#[derive(Clone)]
struct Ground {
    flow: Flow,
    obstacles: Arc<[Obstacle]>,
    textures: [Option<TextureShape>; 2],
    key: u64,
}

impl fmt::Debug for Flow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Flow{:?}", (self.area, self.textures, self.layers))
    }
}

fn port_layouts() -> [Arc<Layout>; 3] {
    [words(), Layout::floats(4), words()].map(Arc::new)
}

impl Flow {
    /// Where the costs and the heights start among the words of `FlowWalls`, and where those end.
    fn ground_words(&self, [width, height]: [usize; 2]) -> [usize; 3] {
        let heights = width * height * (1 + usize::from(self.has_costs));
        let corners = (width + 1) * (height + 1) * usize::from(self.has_heights);
        [width * height, heights, heights + corners]
    }

    /// The words of `FlowFrame` before its goals.
    fn frame_words(&self, size: [usize; 2]) -> Vec<u32> {
        let ([left, top], cell) = (self.area.origin, self.area.cell_size);
        let [costs, heights, _] = self.ground_words(size);
        let counts = [
            size[0],
            size[1],
            self.layers,
            costs * usize::from(self.has_costs),
            heights * usize::from(self.has_heights),
            0,
        ];
        let floats = [left, top, cell, cell].map(f32::to_bits).into_iter();
        floats.chain(counts.map(|count| count as u32)).collect()
    }

    /// What `FlowFrame` goes on with: where each layer's goals start, and then the goals.
    fn goal_list(&self, input: &Input) -> Vec<Point> {
        let mut list = vec![[0.0; 2]; self.layers];
        for layer in 0..self.layers {
            list[layer][0] = list.len() as f32;
            list.extend(input.goals_of(layer));
        }
        list
    }
}

impl Algorithm for Flow {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let size = self.area.cells()?;
        let counts = [
            FRAME_WORDS + 2 * (self.layers + self.goal_count),
            area::cells_in_layers(size, self.layers)?,
            self.ground_words(size)[2],
        ];
        for ((buffer, layout), count) in self.solver.ports.iter().zip(port_layouts()).zip(counts) {
            if recipe.shape(buffer.id())?.count() != count {
                recipe.fit(buffer.id(), Reshape::Retype(layout, count))?;
            }
        }
        for (texture, property) in self.textures.into_iter().zip(["obstacles", "costs"]) {
            if let Some(texture) = texture
                && !recipe.shape(texture)?.texture().is_some_and(|shape| {
                    shape.kind == TextureKind::Flat && shape.format.scalar().is_float()
                })
            {
                return Err(FlowError::BadTexture(property).into());
            }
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
        let input = self.solver.input();
        let goals = self.goal_list(&input);
        key_of((input.version, bytemuck::cast_slice::<_, u32>(&goals)))
    }

    fn encode(&self, encoder: &mut Encoder, placement: Placement) -> Result<(), Fault> {
        let [frame, ways, walls] = self.solver.ports.each_ref().map(Handle::id);
        let (input, size) = (self.solver.input(), self.area.cells()?);
        let (mut words, goals) = (self.frame_words(size), self.goal_list(&input));
        if goals.len() != self.layers + self.goal_count {
            // Another thread has added or taken away a goal since the plan, and the next run sees that.
            return Ok(());
        }
        let state = encoder.state();
        let textures = (self.textures)
            .map(|id| id.map(|id| (id, state.texture_shape(id), state.write_count(id))));
        let bounds = self.area.size.map(f32::to_bits);
        let ground = Ground {
            flow: self.clone(),
            key: key_of((&words, bounds, input.version, textures)),
            obstacles: input.obstacles.clone(),
            textures: textures.map(|texture| Some(texture?.1)),
        };
        words.extend(bytemuck::cast_slice::<_, u32>(&goals));
        encoder.upload(frame, &Arc::new(bytemuck::cast_slice(&words).to_vec()));

        let all_walls = Region::range(0, self.ground_words(size)[2] * 4);
        ground.solve_part(encoder, placement, (walls, all_walls), None)?;
        let layer_bytes = size[0] * size[1] * WAY_BYTES;
        (0..self.layers).try_for_each(|layer| {
            let part = (ways, Region::range(layer * layer_bytes, layer_bytes));
            let goals = input.goals_of(layer).iter();
            let goals = goals.map(|goal| self.area.in_cells(*goal)).collect();
            ground.solve_part(encoder, placement, part, Some((layer, goals)))
        })
    }
}

impl Ground {
    /// Queues the solve of one layer for its goals, or else of the walls, unless that has been done.
    fn solve_part(
        &self,
        encoder: &mut Encoder,
        placement: Placement,
        part: (ResourceId, Region),
        layer: Option<(usize, Arc<[Point]>)>,
    ) -> Result<(), Fault> {
        let (layer, goals) = layer.unzip();
        let sides = goals.iter().flat_map(|goals| goals.as_flattened());
        let cells = Vec::from_iter(sides.map(|side| side.floor().to_bits()));
        let (key, mut solved) = (key_of((self.key, cells)), self.flow.solver.solved.lock());
        // One layer of several is in its place only after a copy, which a milestone does not count.
        let is_copied = layer.is_some() && self.flow.layers > 1;
        if let Some((known, solve)) = solved.get(&layer)
            && *known == key
            && !(solve.is_missed() || is_copied && solve.job.fault().is_some())
        {
            let lane = if is_copied { placement.lane } else { Lane::Cpu };
            encoder.await_milestone(solve, [part.0], lane);
            return Ok(());
        }
        let (ground, start) = (self.clone(), encoder.progress());
        let work =
            move |read, slice| Box::pin(ground.clone().solve(read, goals.clone(), slice)) as _;
        let inputs = Vec::from_iter(self.flow.textures.into_iter().flatten());
        encoder.run_on_host(placement, &inputs, part, Box::new(work))?;
        solved.retain(|layer, _| layer.is_none_or(|layer| layer < self.flow.layers));
        solved.insert(layer, (key, encoder.milestone(start)));
        Ok(())
    }

    async fn solve(
        self,
        texels: Vec<Bytes>,
        goals: Option<Arc<[Point]>>,
        slice: Slice,
    ) -> Result<Vec<Vec<u8>>, Fault> {
        let size = self.flow.area.cells()?;
        check_room(size[0] * size[1] * BYTES_PER_CELL)?;
        let known = self.flow.solver.map.lock().clone();
        let map = match known.filter(|(key, _)| *key == self.key) {
            Some((_, map)) => map,
            None => Arc::new(self.map(size, texels, &slice).await),
        };
        *self.flow.solver.map.lock() = Some((self.key, map.clone()));
        Ok(vec![match goals {
            None => {
                let mut words = map.to_words(self.flow.has_costs);
                words.resize(self.flow.ground_words(size)[2], 0);
                bytemuck::cast_slice(&words).to_vec()
            }
            Some(goals) if map.costs.is_empty() => search::solve(&map, &goals, &slice).await,
            Some(goals) => costs::solve(&map, &goals, &slice).await,
        }])
    }

    async fn map(&self, size: [usize; 2], texels: Vec<Bytes>, slice: &Slice) -> Map {
        let (mut raster, mut texels) = (Raster::new(self.flow.area, size, slice), texels.iter());
        for obstacle in &*self.obstacles {
            raster.add(obstacle).await;
        }
        let [walls, costs] = self.textures.map(|shape| Some((shape?, texels.next()?)));
        if let Some((shape, texels)) = walls {
            raster.add_picture(&shape, texels).await;
        }
        if let Some((shape, texels)) = costs {
            raster.add_costs(&shape, texels).await;
        }
        Map::new(size, raster, slice).await
    }
}
