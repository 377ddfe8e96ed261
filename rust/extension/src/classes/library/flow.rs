use std::sync::Arc;

use compute_nodes_cpu::flow::{FLOW_OFFER, Flow, FlowArea, MAX_LAYERS, Solver};
use compute_nodes_graph::{Links, Stage};
use compute_nodes_runtime::library::{Algorithm, Offer};
use compute_nodes_runtime::{Fault, Handle, ResourceId};
use godot::global::Error;
use godot::prelude::*;
use parking_lot::Mutex;

use super::class::{Kept, Recipe, library_class};
use super::ground::{Costs, Obstacles};
use crate::convert::within;
use crate::device::runtime;
use crate::engine::{NodeList, Region, WallSettings, Walls};
use crate::registry;

library_class!(
    /// Leads agents round walls to the nearest goal, in 2D or on the ground plane (x and z) in 3D.
    ///
    /// A shader that includes `flow.glslinc` is bound to the last flow field before it.
    /// ```text
    /// #include "res://addons/compute_nodes/include/flow.glslinc"
    /// ...
    /// velocity = flow_direction(position) * speed;
    /// position += wall_normal(position) * max(radius - wall_distance(position), 0.0);
    /// ```
    /// A run solves a layer again only if the ground has changed or a goal has entered another cell. That
    /// happens on the CPU backend's thread, whatever [member backend] is.
    pub struct ComputeFlowField {
        /// The area that the field covers. Agents outside it are led in.
        #[export]
        bounds: Rect2,
        /// The side of a cell. Each cell is all wall or all open.
        #[export(range = (0.01, 128.0, 0.01, or_greater, or_less))]
        cell_size: f32 = 16.0,
        /// A [Texture2D] or a [ComputeTexture], stretched over [member bounds], in which red above 0.5 is wall.
        /// Or a [TileMapLayer], whose collision polygons are. Or a [NavigationRegion2D] or [NavigationRegion3D]:
        /// what its mesh does not cover is wall, and `flow_height()` gives its height. A node can be named by
        /// a [NodePath], and in a scene it reads back as one.
        #[export]
        obstacles: Variant as Obstacles,
        /// A [Texture2D] or a [ComputeTexture], stretched over [member bounds]. Its red multiplies the cost of
        /// distance, from 1 to 10,000, so it needs a float format such as [constant Image.FORMAT_RF].
        #[export]
        costs: Variant as Costs,
        /// The static collision shapes on these layers are walls too: those of bodies, tiles, CSG and GridMaps.
        #[export(flags_2d_physics)]
        collision_mask: i64,
        /// How many sets of goals it has, over one set of walls. See [method set_layer_goals].
        #[export(range = (1.0, 64.0))]
        layers: i64 = 1,
        /// Places that agents head for, in layer 0.
        #[export]
        goals: PackedVector2Array as Places,
        /// Nodes that agents head for: a [Node2D], or a [Node3D] by its x and z.
        #[export]
        goal_nodes: Array<Option<Gd<Node>>> as GoalNodes = GoalNodes(NodeList::new(Array::new())),
    }

    private {
        solver: Arc<Solver> = runtime().change(|state| Solver::new(state)),
        walls: Arc<Mutex<Walls>> = Arc::default(),
    }

    impl ComputeFlowField {
        /// Sets the places that `flow_direction(position, layer)` leads to. For layer 0 this sets [member goals].
        /// Those of other layers are not saved with the scene.
        #[func]
        fn set_layer_goals(&self, layer: i64, points: PackedVector2Array) -> Error {
            let (settings, places) = (self.settings.get(), Places::of(&points));
            self.stage.outcome(settings.layer(layer).map(|layer| match layer {
                0 => self.set_goals(points),
                _ => settings.solver.set_goals(layer, places.0),
            }))
        }

        /// What [method set_layer_goals] has set.
        #[func]
        fn get_layer_goals(&self, layer: i64) -> PackedVector2Array {
            let (settings, mut places) = (self.settings.get(), Places::default());
            self.stage.outcome(settings.layer(layer).map(|layer| match layer {
                0 => places = settings.goals.clone(),
                _ => places = Places(settings.solver.goals(layer)),
            }));
            Kept::<PackedVector2Array>::show(places)
        }
    }
);

#[derive(Clone, Default)]
struct Places(Arc<[[f32; 2]]>);

impl Places {
    fn of(places: &PackedVector2Array) -> Self {
        Self(places.as_slice().iter().map(Vector2::to_array).collect())
    }
}

impl Kept<PackedVector2Array> for Places {
    fn keep(places: PackedVector2Array, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(Self::of(&places))
    }

    fn show(self) -> PackedVector2Array {
        self.0.iter().copied().map(Vector2::from_array).collect()
    }
}

#[derive(Clone)]
struct GoalNodes(Arc<NodeList>);

impl Kept<Array<Option<Gd<Node>>>> for GoalNodes {
    fn keep(nodes: Array<Option<Gd<Node>>>, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(Self(NodeList::new(nodes)))
    }

    fn show(self) -> Array<Option<Gd<Node>>> {
        self.0.array()
    }
}

impl Settings {
    fn layer(&self, layer: i64) -> Result<usize, Fault> {
        within("layer", layer, 0..=self.layers - 1).map(|layer| layer as usize)
    }

    fn goal_count(&self) -> usize {
        let others = (1..self.layers as usize).map(|layer| self.solver.goals(layer).len());
        self.goal_places().len() + others.sum::<usize>()
    }

    fn area(&self) -> FlowArea {
        FlowArea {
            origin: self.bounds.position.to_array(),
            size: self.bounds.size.to_array(),
            cell_size: self.cell_size,
        }
    }

    /// Those of layer 0. Nodes that are freed or outside the tree are no goals.
    fn goal_places(&self) -> Vec<[f32; 2]> {
        let nodes = compute_nodes_graph::StageList::items(&*self.goal_nodes.0)
            .into_iter()
            .flatten();
        let places = nodes
            .filter_map(registry::node)
            .filter(|node| node.is_inside_tree())
            .filter_map(|node| {
                let place = node.get("global_position");
                let ground = || place.try_to::<Vector3>().map(|place| [place.x, place.z]);
                place
                    .try_to::<Vector2>()
                    .map(|place| place.to_array())
                    .or_else(|_| ground())
                    .ok()
            });
        self.goals.0.iter().copied().chain(places).collect()
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let (obstacles, costs) = (self.obstacles.find(links)?, self.costs.find(links)?);
        let (goal_count, settings) = (self.goal_count(), self.clone());
        links
            .sources()
            .probe(move || settings.goal_count() == goal_count);
        let (settings, stage) = (self.clone(), Arc::downgrade(links.stage()));
        links.before_each_run(move || {
            let Some(stage) = stage.upgrade() else {
                return Ok(());
            };
            settings.solver.set_goals(0, settings.goal_places().into());
            let wanted = WallSettings {
                owner: stage.node,
                mask: settings.collision_mask as u32,
                named: obstacles.level,
                textures: [obstacles.engine_texture, costs.engine_texture],
                invalidations: stage.invalidations(),
            };
            // Taken out, since the engine may call a script meanwhile.
            let mut walls = std::mem::take(&mut *settings.walls.lock());
            let changed = walls.update(wanted);
            *settings.walls.lock() = walls;
            changed?
                .into_iter()
                .for_each(|obstacles| settings.solver.set_obstacles(obstacles));
            Ok(())
        });
        Ok(Box::new(Flow {
            area: self.area(),
            textures: [obstacles.own_texture, costs.own_texture],
            has_costs: !matches!(self.costs, Costs::None),
            has_heights: (obstacles.level.and_then(registry::node))
                .is_some_and(|level| Region::of(&level).is_some()),
            layers: self.layers as usize,
            goal_count,
            solver: self.solver.clone(),
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        compute_nodes_runtime::unsigned("collision_mask", self.collision_mask)?;
        within("layers", self.layers, 1..=MAX_LAYERS as i64)?;
        self.area().check()
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        Some((
            &FLOW_OFFER,
            self.solver.ports.iter().map(Handle::id).collect(),
        ))
    }
}
