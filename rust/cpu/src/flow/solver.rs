//! What one flow field keeps from run to run.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use compute_nodes_runtime::{Handle, Milestone, State};
use parking_lot::Mutex;

use super::map::{Map, Point};
use super::{FLOW_OFFER, FRAME_WORDS, Obstacle, port_layouts};

pub struct Solver {
    /// The buffers for [`FLOW_OFFER`].
    pub ports: [Handle; 3],
    input: Mutex<Input>,
    /// For each layer and for the walls, the key of what was last solved for, and that solve.
    pub(super) solved: Mutex<BTreeMap<Option<usize>, (u64, Milestone)>>,
    /// The ground as cells, with its key. Goals move far more often than walls do.
    pub(super) map: Mutex<Option<(u64, Arc<Map>)>>,
}

#[derive(Clone, Default)]
pub(super) struct Input {
    /// By layer.
    goals: BTreeMap<usize, Arc<[Point]>>,
    pub obstacles: Arc<[Obstacle]>,
    /// Rises with each new list of obstacles.
    pub version: u64,
}

pub(super) fn key_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Input {
    pub fn goals_of(&self, layer: usize) -> &[Point] {
        self.goals.get(&layer).map_or(&[], |goals| goals)
    }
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

    pub(super) fn input(&self) -> Input {
        self.input.lock().clone()
    }

    pub fn goals(&self, layer: usize) -> Arc<[Point]> {
        (self.input.lock().goals.get(&layer).cloned()).unwrap_or_default()
    }

    pub fn set_goals(&self, layer: usize, goals: Arc<[Point]>) {
        self.input.lock().goals.insert(layer, goals);
    }

    pub fn set_obstacles(&self, obstacles: Arc<[Obstacle]>) {
        let mut input = self.input.lock();
        (input.obstacles, input.version) = (obstacles, input.version + 1);
    }
}
