use std::sync::Arc;

use compute_nodes_cpu::flow::{FLOW_OFFER, Flow, FlowArea, Solver};
use compute_nodes_graph::{Links, NodeId, Resource, Stage};
use compute_nodes_runtime::library::{Algorithm, Offer};
use compute_nodes_runtime::{Fault, Handle, ResourceId};
use godot::classes::Texture2D;
use godot::prelude::*;
use parking_lot::Mutex;

use super::class::{Kept, Recipe, library_class};
use crate::convert::describe;
use crate::device::runtime;
use crate::engine::{NodeList, WallSettings, Walls};
use crate::registry::{self, id_of};
use crate::shared::SharedResource;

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
    /// A run solves the field again only if a wall has changed or a goal has entered another cell. That
    /// happens on the CPU backend's thread, whatever [member backend] is.
    pub struct ComputeFlowField {
        /// The area that the field covers. Agents outside it are led in.
        #[export]
        bounds: Rect2,
        /// The side of a cell. Each cell is all wall or all open.
        #[export(range = (0.01, 128.0, 0.01, or_greater, or_less))]
        cell_size: f32 = 16.0,
        /// A [Texture2D] or a [ComputeTexture], stretched over [member bounds], in which red above 0.5 is wall.
        /// Or a [TileMapLayer], whose collision polygons are. A node can be named by a [NodePath], and in a
        /// scene it reads back as one.
        #[export]
        obstacles: Variant as Obstacles,
        /// The static collision shapes on these layers are walls too: those of bodies, tiles, CSG and GridMaps.
        #[export(flags_2d_physics)]
        collision_mask: i64,
        /// Places that agents head for.
        #[export]
        goals: PackedVector2Array as Places,
        /// Nodes that agents head for: a [Node2D], or a [Node3D] by its x and z.
        #[export]
        goal_nodes: Array<Option<Gd<Node>>> as GoalNodes = GoalNodes(NodeList::new(Array::new())),
    }

    private {
        solver: Arc<Solver> = runtime().change(|state| Solver::new(state)),
walls: Arc<Mutex<Walls>> = Arc::default(),
} );

#[derive(Clone, Default)]
struct Places(Arc<[[f32; 2]]>);

impl Kept<PackedVector2Array> for Places {
    fn keep(places: PackedVector2Array, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(Self(
            places.as_slice().iter().map(Vector2::to_array).collect(),
        ))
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

#[derive(Clone, Default)]
enum Obstacles {
    #[default]
    None,
    Texture(SharedResource),
    /// The node, and the flow field's own.
    Node(NodeId, NodeId),
    Path(String),
}

impl Kept<Variant> for Obstacles {
    fn keep(value: Variant, stage: &Arc<Stage>) -> Result<Self, Fault> {
        if let Ok(texture) = value.try_to::<Gd<Texture2D>>() {
            return Ok(Self::Texture(SharedResource::new(texture)));
        }
        let node = value.try_to::<Gd<Node>>().ok();
        match (
            value.get_type(),
            node.filter(|node| node.is_class("TileMapLayer") || node.is_class("ComputeTexture")),
        ) {
            (_, Some(node)) => Ok(Self::Node(id_of(&node), stage.node)),
            (VariantType::NODE_PATH, _) if !value.to::<NodePath>().is_empty() => {
                Ok(Self::Path(value.to_string()))
            }
            (VariantType::NIL | VariantType::NODE_PATH, _) => Ok(Self::None),
            _ => Err(wrong_obstacles(&describe(&value))),
        }
    }

    fn show(self) -> Variant {
        match self {
            Self::None => Variant::nil(),
            Self::Texture(texture) => texture.to_variant(),
            // A scene cannot hold a node in a property of no fixed type, but it can hold its path.
            Self::Node(node, own) => {
                let (node, own) = (registry::node(node), registry::node(own));
                match node.clone().zip(own).filter(|(node, own)| {
                    own.get_owner().is_some() && registry::top_of(own) == registry::top_of(node)
                }) {
                    Some((node, own)) => own.get_path_to(&node).to_variant(),
                    None => node.to_variant(),
                }
            }
            Self::Path(path) => NodePath::from(&path).to_variant(),
        }
    }
}

fn wrong_obstacles(given: &str) -> Fault {
    Fault::must_be(
        "obstacles",
        "a Texture2D, a ComputeTexture or a TileMapLayer",
        given,
    )
}

impl Settings {
    fn area(&self) -> FlowArea {
        FlowArea {
            origin: self.bounds.position.to_array(),
            size: self.bounds.size.to_array(),
            cell_size: self.cell_size,
        }
    }

    /// Nodes that are freed or outside the tree are no goals.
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
        let object = match &self.obstacles {
            Obstacles::None => None,
            Obstacles::Texture(texture) => Some(id_of(&**texture)),
            Obstacles::Node(node, _) => Some(*node),
            Obstacles::Path(path) => Some(links.at_path("obstacles", path)?),
        };
        let tiles = object
            .filter(|node| registry::node(*node).is_some_and(|node| node.is_class("TileMapLayer")));
        // A ComputeTexture's view stands for the ComputeTexture.
        let picture = object.filter(|id| {
            matches!(self.obstacles, Obstacles::Texture(_)) && registry::find(*id).is_none()
        });
        let texture = match object
            .filter(|_| tiles.or(picture).is_none())
            .map(|node| links.resource("obstacles", Some(node)))
            .transpose()?
        {
            Some(Resource::Texture(texture)) => Some(texture),
            Some(_) => return Err(wrong_obstacles("a ComputeBuffer")),
            None => None,
        };
        let (goal_count, settings) = (self.goal_places().len(), self.clone());
        links
            .sources()
            .probe(move || settings.goal_places().len() == goal_count);
        let (settings, stage) = (self.clone(), Arc::downgrade(links.stage()));
        links.before_each_run(move || {
            let Some(stage) = stage.upgrade() else {
                return Ok(());
            };
            settings.solver.set_goals(settings.goal_places());
            let wanted = WallSettings {
                owner: stage.node,
                mask: settings.collision_mask as u32,
                tiles,
                texture: picture,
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
            texture,
            goal_count,
            solver: self.solver.clone(),
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        compute_nodes_runtime::unsigned("collision_mask", self.collision_mask)?;
        self.area().check()
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        Some((
            &FLOW_OFFER,
            self.solver.ports.iter().map(Handle::id).collect(),
        ))
    }
}
