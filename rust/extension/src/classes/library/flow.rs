use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compute_nodes_graph::{Links, NodeId, Resource, Revision, Sources, Stage};
use compute_nodes_runtime::library::{Algorithm, FLOW_OFFER, Flow, FlowArea, Offer};
use compute_nodes_runtime::{Bytes, Fault, Feed, Handle, ResourceId};
use godot::classes::{Texture2D, TileMapLayer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::class::{Kept, Recipe, library_class};
use crate::convert::describe;
use crate::device::runtime;
use crate::engine::{NodeList, Walls};
use crate::registry::{self, id_of};
use crate::shared::SharedResource;
use crate::signals::Connection;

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
        /// Or a [TileMapLayer], whose tiles with collision are. A node can be named by a [NodePath], and in a
        /// scene it reads back as one.
        #[export]
        obstacles: Variant as Obstacles,
        /// Static physics bodies on these layers are walls too. Call [method invalidate] when they have changed.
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
        solver: Arc<Solver> = Arc::new(Solver {
            ports: Flow::new_ports(&mut runtime().lock()),
            feed: Arc::default(),
            walls: Mutex::default(),
        }),
    }
);

struct Solver {
    ports: [Handle; 3],
    feed: Arc<Feed>,
    walls: Mutex<Option<Arc<KnownWalls>>>,
}

/// The walls that were last found, which takes a while, and what they were found from.
struct KnownWalls {
    from: u64,
    texture: Sources,
    words: Bytes,
    version: u64,
}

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
    Texture(SharedResource, Arc<(Arc<Revision>, Connection)>),
    /// The node, and the flow field's own.
    Node(NodeId, NodeId),
    Path(String),
}

impl Kept<Variant> for Obstacles {
    fn keep(value: Variant, stage: &Arc<Stage>) -> Result<Self, Fault> {
        if let Ok(texture) = value.try_to::<Gd<Texture2D>>() {
            let own = Arc::<Revision>::default();
            let revisions = [own.clone(), stage.revision.clone()];
            let touch = move || revisions.iter().for_each(|revision| revision.touch());
            let connection = Connection::on_change(texture.clone().upcast(), touch);
            return Ok(Self::Texture(
                SharedResource::new(texture),
                Arc::new((own, connection)),
            ));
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
            Self::Texture(texture, _) => texture.to_variant(),
            // A scene cannot hold a node in a property of no fixed type, but it can hold its path.
            Self::Node(node, own) => {
                let (node, own) = (registry::node(node), registry::node(own));
                let root = |node: &Gd<Node>| {
                    std::iter::successors(Some(node.clone()), |node| node.get_parent()).last()
                };
                match node
                    .clone()
                    .zip(own)
                    .filter(|(node, own)| own.get_owner().is_some() && root(own) == root(node))
                {
                    Some((node, own)) => own.get_path_to(&node).to_variant(),
                    None => node.to_variant(),
                }
            }
            Self::Path(path) => NodePath::from(&path).to_variant(),
        }
    }
}

fn wrong_obstacles(given: &str) -> Fault {
    Fault::invalid(format!(
        "obstacles must be a Texture2D, a ComputeTexture or a TileMapLayer, but got {given}"
    ))
}

/// A TileMapLayer has no signal for a changed cell.
fn tiles_digest(layer: NodeId) -> Option<[u32; 3]> {
    let layer = registry::object::<TileMapLayer>(layer)?;
    let parts = [
        layer.get("tile_map_data"),
        layer.get_global_transform().to_variant(),
        layer.get("tile_set"),
    ];
    Some(parts.map(|part| part.hash_u32()))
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

    fn walls(&self, stage: &Stage, layer: Option<NodeId>) -> Result<Arc<KnownWalls>, Fault> {
        let viewport = registry::node(stage.node)
            .and_then(|node| node.get_viewport())
            .filter(|_| self.collision_mask != 0);
        let texture = match &self.obstacles {
            Obstacles::Texture(texture, changes) if registry::find(id_of(&**texture)).is_none() => {
                Some((texture, &changes.0))
            }
            _ => None,
        };
        let mut hasher = DefaultHasher::new();
        (
            format!("{:?}", self.area()),
            self.collision_mask,
            stage.invalidations(),
        )
            .hash(&mut hasher);
        (
            layer.map(tiles_digest),
            viewport.as_ref().map(id_of),
            texture.map(|(texture, _)| id_of(&**texture)),
        )
            .hash(&mut hasher);
        let (from, known) = (hasher.finish(), self.solver.walls.lock().clone());
        if let Some(known) = known
            .clone()
            .filter(|known| known.from == from && known.texture.are_unchanged())
        {
            return Ok(known);
        }
        let (mut walls, mut sources) = (Walls::new(self.area())?, Sources::default());
        if let Some((texture, revision)) = texture {
            sources.add(revision);
            walls.add_texture(&texture.to())?;
        }
        layer
            .and_then(registry::object)
            .inspect(|layer| walls.add_tiles(layer));
        viewport.inspect(|viewport| walls.add_bodies(viewport, self.collision_mask as u32));
        let version = known.map_or(0, |known| {
            known.version + u64::from(*known.words != walls.words)
        });
        let found = Arc::new(KnownWalls {
            from,
            texture: sources,
            words: Arc::new(walls.words),
            version,
        });
        *self.solver.walls.lock() = Some(found.clone());
        Ok(found)
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let stage = links.stage().clone();
        let node = match &self.obstacles {
            Obstacles::None => None,
            // A ComputeTexture's view stands for the ComputeTexture.
            Obstacles::Texture(texture, _) => {
                Some(id_of(&**texture)).filter(|view| registry::find(*view).is_some())
            }
            Obstacles::Node(node, _) => Some(*node),
            Obstacles::Path(path) => Some(links.at_path("obstacles", path)?),
        };
        let layer = node
            .filter(|node| registry::node(*node).is_some_and(|node| node.is_class("TileMapLayer")));
        let texture = match node
            .filter(|_| layer.is_none())
            .map(|node| links.resource("obstacles", Some(node)))
            .transpose()?
        {
            Some(Resource::Texture(texture)) => Some(texture),
            Some(_) => return Err(wrong_obstacles("a ComputeBuffer")),
            None => None,
        };
        let (walls, goal_count) = (self.walls(&stage, layer)?, self.goal_places().len());
        let (settings, version, stage) = (self.clone(), walls.version, Arc::downgrade(&stage));
        let seen = move || {
            (
                layer.map(tiles_digest),
                stage.upgrade().map(|stage| stage.invalidations()),
            )
        };
        let first_seen = seen();
        // Before each run this hands over where the goals are now, which needs no new plan.
        let follow = move || {
            let goals = settings.goal_places();
            let is_same = goals.len() == goal_count && seen() == first_seen;
            if is_same {
                settings.area().feed(&settings.solver.feed, &goals, version);
            }
            is_same
        };
        follow();
        links.sources().probe(follow);
        Ok(Box::new(Flow {
            area: self.area(),
            walls: walls.words.clone(),
            texture,
            goal_count,
            feed: self.solver.feed.clone(),
            ports: self.solver.ports.each_ref().map(Handle::id),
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
