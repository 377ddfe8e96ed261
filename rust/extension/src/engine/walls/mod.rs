//! Follows the walls of one flow field. Signals tell of nodes that come and go and of resources that
//! change. The engine has none for a move, a disabled shape or a new tile, so each run also looks at
//! as many of the nodes as it can afford to, in turn.

mod colliders;
mod regions;
mod shapes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use compute_nodes_cpu::flow::{Geometry, Obstacle};
use compute_nodes_graph::NodeId;
use compute_nodes_runtime::{Fault, TextureKind};
use godot::classes::object::ConnectFlags;
use godot::classes::{Texture, Viewport};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{images_of, scene_tree, watch_texture};
use crate::convert::from_images;
use crate::registry::{self, id_of};
use crate::signals::Connection;
use colliders::{Collider, Gatherer, Mask};
pub use regions::Region;

/// What a run spends on looking, in tiles.
const BUDGET: usize = 2048;
/// A node that is past that budget by itself gets this small a share of the time.
const HEAVY_SHARE: u32 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub struct WallSettings {
    /// The flow field, whose worlds `mask` applies to.
    pub owner: NodeId,
    pub mask: u32,
    /// A tile layer or a navigation region, which counts whatever its layers and its world.
    pub named: Option<NodeId>,
    /// For walls, and for costs.
    pub textures: [Option<NodeId>; 2],
    pub invalidations: u64,
}

#[derive(Default)]
pub struct Walls {
    /// With the 2D and the 3D world.
    settings: Option<(WallSettings, [Option<NodeId>; 2])>,
    sources: BTreeMap<NodeId, Source>,
    /// The last light source that was looked at, and the heavy ones.
    cursor: Option<NodeId>,
    heavy: BTreeSet<NodeId>,
    /// The objects that signals have told of.
    touched: Arc<Mutex<BTreeSet<NodeId>>>,
    _tree: Vec<Connection>,
}

struct Source {
    obstacles: Vec<Obstacle>,
    digest: u64,
    placement: Option<glam::Affine3A>,
    weight: usize,
    /// When a heavy one is next looked at.
    due: Instant,
    _watches: Vec<Connection>,
}

fn worlds_of(viewport: Option<Gd<Viewport>>) -> [Option<NodeId>; 2] {
    viewport.map_or([None; 2], |viewport| {
        [
            viewport.find_world_2d().as_ref().map(id_of),
            viewport.find_world_3d().as_ref().map(id_of),
        ]
    })
}

/// A TileMapLayer keeps its used rectangle until a cell is set, and then goes through all cells to
/// find it again. So the time that this takes tells of a change, for the price of one call.
fn seems_edited(collider: &Collider, weight: usize) -> bool {
    let started = Instant::now();
    matches!(collider, Collider::Tiles(layer) if { layer.get_used_rect(); started.elapsed() > Duration::from_nanos(weight as u64 / 2) })
}

impl Walls {
    /// Gives all the obstacles if any has changed.
    pub fn update(&mut self, settings: WallSettings) -> Result<Option<Arc<[Obstacle]>>, Fault> {
        let owner = registry::node(settings.owner)
            .filter(|owner| settings.mask != 0 && owner.is_inside_tree());
        let worlds = worlds_of(owner.and_then(|owner| owner.get_viewport()));
        let mut has_changed = self.settings != Some((settings, worlds));
        if has_changed {
            self.start(settings, worlds);
        }
        let mut touched = std::mem::take(&mut *self.touched.lock());
        touched.extend(self.look(settings));
        let mut gatherer = Gatherer::default();
        for id in touched {
            // After a fault, the next run starts again.
            let new = self
                .source(id, (settings, worlds), &mut gatherer)
                .inspect_err(|_| self.settings = None)?;
            self.heavy.remove(&id);
            self.heavy
                .extend(new.as_ref().filter(|new| new.weight > BUDGET).map(|_| id));
            has_changed |= self
                .sources
                .remove(&id)
                .iter()
                .chain(&new)
                .any(|source| !source.obstacles.is_empty());
            self.sources.extend(new.map(|new| (id, new)));
        }
        Ok(has_changed.then(|| {
            self.sources
                .values()
                .flat_map(|source| source.obstacles.iter().cloned())
                .collect()
        }))
    }

    fn start(&mut self, settings: WallSettings, worlds: [Option<NodeId>; 2]) {
        *self = Self {
            settings: Some((settings, worlds)),
            ..Self::default()
        };
        self.touched.lock().extend(
            settings
                .textures
                .into_iter()
                .flatten()
                .chain(settings.named),
        );
        let Some((root, tree)) = scene_tree()
            .filter(|_| worlds != [None; 2])
            .and_then(|tree| Some((tree.get_root()?, tree)))
        else {
            return;
        };
        let touched = self.touched.clone();
        let note = move |node: Gd<Node>| {
            let is_shape = [
                "CollisionShape2D",
                "CollisionShape3D",
                "CollisionPolygon2D",
                "CollisionPolygon3D",
            ]
            .iter()
            .any(|class| node.is_class(*class));
            let node = if is_shape {
                node.get_parent()
            } else {
                Some(node)
            };
            let id = node
                .filter(|node| Collider::of(node.clone()).is_some())
                .map(|node| id_of(&node));
            let mut touched = touched.lock();
            // A field that seldom runs must not remember every bullet. Looking finds the walls that are gone.
            if id.is_some_and(|id| touched.insert(id))
                && touched.len() > BUDGET
                && touched.len().is_power_of_two()
            {
                touched.retain(|id| registry::exists(*id));
            }
        };
        registry::branch_of(root.upcast()).for_each(&note);
        self._tree = ["node_added", "node_removed"]
            .map(|signal| {
                let note = note.clone();
                Connection::with_arguments(
                    tree.clone().upcast(),
                    signal,
                    ConnectFlags::default(),
                    move |arguments| note(arguments[0].to()),
                )
            })
            .into();
    }

    /// The sources among those whose turn it is that have changed with no signal.
    fn look(&mut self, settings: WallSettings) -> Vec<NodeId> {
        let collider = |id: NodeId| {
            registry::node(id)
                .filter(|node| Some(id) == settings.named || node.is_inside_tree())
                .and_then(Collider::of)
        };
        let (mut due, mut spent) = (Vec::new(), 0);
        let after = self.cursor.unwrap_or(NodeId(i64::MIN));
        let in_turn = self
            .sources
            .range(NodeId(after.0 + 1)..)
            .chain(self.sources.range(..=after));
        for (id, source) in in_turn
            .filter(|(id, _)| !self.heavy.contains(id) && !settings.textures.contains(&Some(**id)))
        {
            if spent >= BUDGET {
                break;
            }
            (self.cursor, spent) = (Some(*id), spent + source.weight);
            due.push(*id);
        }
        due.extend(self.heavy.iter().filter(|id| {
            let source = &self.sources[id];
            collider(**id).is_none_or(|collider| {
                seems_edited(&collider, source.weight) || collider.placement() != source.placement
            }) || Instant::now() > source.due
        }));
        due.retain(|id| {
            let started = Instant::now();
            let digest = collider(*id).map(|collider| collider.digest(mask_for(*id, settings)).0);
            self.sources.get_mut(id).is_some_and(|source| {
                source.due = started + started.elapsed() * HEAVY_SHARE;
                digest != Some(source.digest)
            })
        });
        due
    }

    fn source(
        &self,
        id: NodeId,
        (settings, worlds): (WallSettings, [Option<NodeId>; 2]),
        gatherer: &mut Gatherer,
    ) -> Result<Option<Source>, Fault> {
        let touched = self.touched.clone();
        let touch = move || _ = touched.lock().insert(id);
        if settings.textures.contains(&Some(id))
            && let Some(texture) = registry::object::<Texture>(id)
        {
            let kinds: [(_, fn(_, _) -> _); 2] =
                [("obstacles", Geometry::Picture), ("costs", Geometry::Costs)];
            let mut obstacles = Vec::new();
            for ((property, kind), used) in kinds.into_iter().zip(settings.textures) {
                if used == Some(id) {
                    let (shape, texels) = images_of(&texture)
                        .and_then(|images| from_images(&images, TextureKind::Flat, None))
                        .map_err(|fault| fault.at(property))?;
                    obstacles.push(Obstacle {
                        geometry: Arc::new(kind(shape, texels)),
                        transform: Default::default(),
                    });
                }
            }
            return Ok(Some(Source {
                obstacles,
                digest: 0,
                placement: None,
                weight: 0,
                due: Instant::now(),
                _watches: watch_texture(&texture, touch),
            }));
        }
        let Some((node, collider)) =
            registry::node(id).and_then(|node| Some((node.clone(), Collider::of(node)?)))
        else {
            return Ok(None);
        };
        let (mask, world) = (mask_for(id, settings), usize::from(collider.is_3d()));
        if mask.is_some()
            && !(node.is_inside_tree() && worlds_of(node.get_viewport())[world] == worlds[world])
        {
            return Ok(None);
        }
        collider.gather(mask, gatherer);
        seems_edited(&collider, 0);
        let started = Instant::now();
        let (digest, weight) = collider.digest(mask);
        let changing = gatherer
            .used
            .drain()
            .map(|(_, resource)| resource.upcast())
            .chain(node.has_signal("changed").then(|| node.upcast()));
        Ok(Some(Source {
            digest,
            placement: collider.placement(),
            weight,
            due: started + started.elapsed() * HEAVY_SHARE,
            _watches: changing
                .map(|object| Connection::on_change(object, touch.clone()))
                .collect(),
            obstacles: std::mem::take(&mut gatherer.obstacles),
        }))
    }
}

fn mask_for(id: NodeId, settings: WallSettings) -> Mask {
    (Some(id) != settings.named).then_some(settings.mask)
}
