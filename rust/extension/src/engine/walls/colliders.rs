//! The kinds of node that have static collision shapes. The shapes are taken from the nodes, as the
//! physics server gets some only frames later, and answers only on its own thread.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compute_nodes_cpu::flow::{Geometry, Obstacle};
use compute_nodes_graph::NodeId;
use glam::Affine3A;
use godot::classes::node::ProcessMode;
use godot::classes::{
    CollisionObject2D, CollisionObject3D, Geometry2D, MeshLibrary, Node3D, Resource, TileMapLayer,
};
use godot::prelude::*;

use super::Region;
use super::shapes::{affine_2d, affine_3d, flat, geometry_of};
use crate::registry::id_of;

/// Looking at a body's shape takes about as long as looking at this many tiles.
const SHAPE_WEIGHT: usize = 32;
/// `tile_map_data` has a version, and then this many bytes for each cell.
const TILE_BYTES: usize = 12;

pub enum Collider {
    Body2D(Gd<CollisionObject2D>),
    Body3D(Gd<CollisionObject3D>),
    Tiles(Gd<TileMapLayer>),
    // A build of the engine may lack the classes of these two.
    Csg(Gd<Node3D>),
    GridMap(Gd<Node3D>),
    /// A region counts only if the flow field names it, as it has no collision layer.
    Region(Region),
}

/// The layers that count. With none, all that collides does.
pub type Mask = Option<u32>;

/// Makes obstacles, with one geometry for all that have the same shape.
#[derive(Default)]
pub struct Gatherer {
    known: HashMap<NodeId, Option<(Arc<Geometry>, Affine3A)>>,
    pub obstacles: Vec<Obstacle>,
    /// The resources that those come from.
    pub used: HashMap<NodeId, Gd<Resource>>,
}

impl Gatherer {
    fn add(&mut self, shape: Gd<Resource>, transform: Affine3A) {
        let known = self.known.entry(id_of(&shape)).or_insert_with(|| {
            geometry_of(&shape).map(|(geometry, offset)| (Arc::new(geometry), offset))
        });
        self.obstacles
            .extend(known.clone().map(|(geometry, offset)| Obstacle {
                geometry,
                transform: transform * offset,
            }));
        self.used.insert(id_of(&shape), shape);
    }
}

fn is_on(layers: &Variant, mask: Mask) -> bool {
    mask.is_none_or(|mask| layers.to::<u32>() & mask != 0)
}

/// Whether its process mode has taken a body out of physics, as it does by default.
fn is_removed(body: Gd<Node>) -> bool {
    let ancestors = std::iter::successors(Some(body.clone()), |node| node.get_parent());
    let mut modes = ancestors.map(|node| node.get_process_mode());
    !body.can_process()
        && modes.find(|mode| *mode != ProcessMode::INHERIT) == Some(ProcessMode::DISABLED)
        && body.get("disable_mode") == 0.to_variant()
}

/// The shapes of a 2D or a 3D body, if it is static and on those layers.
macro_rules! shapes_of {
    ($body:expr, $mask:expr, $affine:ident) => {{
        let is_static = match $body.get("freeze").try_to::<bool>() {
            Ok(is_frozen) => is_frozen && $body.get("freeze_mode") == 0.to_variant(),
            Err(_) => true,
        };
        let mut shapes = Vec::new();
        if is_static
            && is_on(&$body.get_collision_layer().to_variant(), $mask)
            && !is_removed($body.clone().upcast())
        {
            for owner in $body
                .get_shape_owners()
                .as_slice()
                .iter()
                .map(|owner| *owner as u32)
                .filter(|owner| !$body.is_shape_owner_disabled(*owner))
            {
                let transform =
                    $affine($body.get_global_transform() * $body.shape_owner_get_transform(owner));
                let own = (0..$body.shape_owner_get_shape_count(owner))
                    .filter_map(|index| $body.shape_owner_get_shape(owner, index));
                shapes.extend(own.map(|shape| (shape.upcast::<Resource>(), transform)));
            }
        }
        shapes
    }};
}

impl Collider {
    pub fn of(node: Gd<Node>) -> Option<Self> {
        let is_body = |[fixed, moving, rigid]: [&str; 3]| {
            node.is_class(fixed) && !node.is_class(moving) || node.is_class(rigid)
        };
        if let Some(region) = Region::of(&node) {
            return Some(Self::Region(region));
        }
        Some(match node.clone().try_cast::<Node3D>() {
            Ok(spatial) if is_body(["StaticBody3D", "AnimatableBody3D", "RigidBody3D"]) => {
                Self::Body3D(spatial.cast())
            }
            Ok(spatial) if spatial.is_class("CSGShape3D") => Self::Csg(spatial),
            Ok(spatial) => Self::GridMap(Some(spatial).filter(|node| node.is_class("GridMap"))?),
            Err(_) if is_body(["StaticBody2D", "AnimatableBody2D", "RigidBody2D"]) => {
                Self::Body2D(node.cast())
            }
            Err(_) => Self::Tiles(node.try_cast().ok()?),
        })
    }

    pub fn is_3d(&self) -> bool {
        !matches!(self, Self::Body2D(_) | Self::Tiles(_))
    }

    fn body_shapes(&self, mask: Mask) -> Vec<(Gd<Resource>, Affine3A)> {
        match self {
            Self::Body2D(body) => shapes_of!(body, mask, affine_2d),
            Self::Body3D(body) => shapes_of!(body, mask, affine_3d),
            _ => Vec::new(),
        }
    }

    /// What is quick to look at even in a large tile layer or GridMap.
    pub fn placement(&self) -> Option<Affine3A> {
        match self {
            Self::Tiles(layer) => Some(affine_2d(layer.get_global_transform())),
            Self::GridMap(map) => Some(affine_3d(map.get_global_transform())),
            Self::Region(region) => Some(region.placement()),
            _ => None,
        }
    }

    /// A hash of all that can change with no signal, and what that took, in tiles.
    pub fn digest(&self, mask: Mask) -> (u64, usize) {
        let mut hasher = DefaultHasher::new();
        let mut hash = |node: &Gd<Node>, transform: Affine3A, properties: &[&str]| {
            transform
                .to_cols_array()
                .map(f32::to_bits)
                .hash(&mut hasher);
            properties
                .iter()
                .for_each(|name| node.get(*name).hash_u32().hash(&mut hasher));
        };
        let weight = match self {
            Self::Tiles(layer) => {
                hash(
                    &layer.clone().upcast(),
                    affine_2d(layer.get_global_transform()),
                    &[],
                );
                let data = layer.get_tile_map_data_as_array();
                hasher.write(data.as_slice());
                data.len() / TILE_BYTES
            }
            Self::Csg(shape) => {
                hash(
                    &shape.clone().upcast(),
                    affine_3d(shape.get_global_transform()),
                    &["use_collision", "collision_layer"],
                );
                // Each change makes a new mesh.
                let mesh = shape
                    .clone()
                    .call("get_meshes", &[])
                    .to::<VarArray>()
                    .get(1);
                mesh.and_then(|mesh| mesh.object_id()).hash(&mut hasher);
                0
            }
            Self::GridMap(map) => {
                hash(
                    &map.clone().upcast(),
                    affine_3d(map.get_global_transform()),
                    &[
                        "collision_layer",
                        "mesh_library",
                        "cell_size",
                        "cell_scale",
                        "cell_center_x",
                        "cell_center_y",
                        "cell_center_z",
                    ],
                );
                let cells = map
                    .get("data")
                    .to::<VarDictionary>()
                    .at("cells")
                    .to::<PackedInt32Array>();
                cells.as_slice().hash(&mut hasher);
                cells.len() / 3
            }
            Self::Region(region) if mask.is_none() => region.digest(&mut hasher),
            _ => {
                let shapes = self.body_shapes(mask);
                shapes.iter().for_each(|(shape, transform)| {
                    (id_of(shape), transform.to_cols_array().map(f32::to_bits)).hash(&mut hasher)
                });
                // A body that is no wall, such as one that moves, has been quick to dismiss.
                return (
                    hasher.finish(),
                    (shapes.len() * SHAPE_WEIGHT).max(SHAPE_WEIGHT / 8),
                );
            }
        };
        (hasher.finish(), weight + SHAPE_WEIGHT)
    }

    pub fn gather(&self, mask: Mask, into: &mut Gatherer) {
        match self {
            Self::Tiles(layer) => _ = gather_tiles(layer, mask, into),
            Self::Csg(shape) => _ = gather_csg(shape.clone(), mask, into),
            Self::GridMap(map) => _ = gather_grid_map(map.clone(), mask, into),
            Self::Region(region) if mask.is_none() => region.gather(into),
            _ => self
                .body_shapes(mask)
                .into_iter()
                .for_each(|(shape, transform)| into.add(shape, transform)),
        }
    }
}

fn gather_csg(mut shape: Gd<Node3D>, mask: Mask, into: &mut Gatherer) -> Option<()> {
    (shape.get("use_collision").booleanize()
        && shape.call("is_root_shape", &[]).booleanize()
        && is_on(&shape.get("collision_layer"), mask))
    .then_some(())?;
    // A new one would build itself only at the end of the frame.
    if shape.call("get_meshes", &[]).to::<VarArray>().is_empty() {
        shape.call("_update_shape", &[]);
    }
    into.add(
        shape.call("bake_collision_shape", &[]).try_to().ok()?,
        affine_3d(shape.get_global_transform()),
    );
    Some(())
}

fn gather_grid_map(mut map: Gd<Node3D>, mask: Mask, into: &mut Gatherer) -> Option<()> {
    let library = map
        .get("mesh_library")
        .try_to::<Gd<MeshLibrary>>()
        .ok()
        .filter(|_| is_on(&map.get("collision_layer"), mask))?;
    let (items, scale) = (
        library.get_item_list(),
        Vector3::splat(map.get("cell_scale").to()),
    );
    for cell in map
        .call("get_used_cells", &[])
        .to::<AnyArray>()
        .iter_shared()
    {
        let [item, basis, origin] = ["get_cell_item", "get_cell_item_basis", "map_to_local"]
            .map(|method| map.call(method, std::slice::from_ref(&cell)));
        if items.contains(item.to::<i32>()) {
            let transform = map.get_global_transform()
                * Transform3D::new(basis.to::<Basis>().scaled(scale), origin.to());
            for [shape, offset] in Vec::from_iter(library.get_item_shapes(item.to()).iter_shared())
                .as_chunks()
                .0
            {
                shape.try_to().into_iter().for_each(|shape| {
                    into.add(shape, affine_3d(transform * offset.to::<Transform3D>()))
                });
            }
        }
    }
    into.used.insert(id_of(&library), library.upcast());
    Some(())
}

fn gather_tiles(layer: &Gd<TileMapLayer>, mask: Mask, into: &mut Gatherer) -> Option<()> {
    let collides = layer.is_enabled()
        && layer.is_collision_enabled()
        && (mask.is_none() || !layer.is_using_kinematic_bodies());
    let tiles = layer.get_tile_set().filter(|_| collides)?;
    let physics_layers = Vec::from_iter((0..tiles.get_physics_layers_count()).filter(|index| {
        is_on(
            &tiles.get_physics_layer_collision_layer(*index).to_variant(),
            mask,
        )
    }));
    let geometry_at = |cell: Vector2i| {
        let data = layer.get_cell_tile_data(cell)?;
        let sign = |is_flipped| if is_flipped { -1.0 } else { 1.0 };
        let (flip, is_transposed) = (
            Vector2::new(
                sign(layer.is_cell_flipped_h(cell)),
                sign(layer.is_cell_flipped_v(cell)),
            ),
            layer.is_cell_transposed(cell),
        );
        let turn = |point: &Vector2| {
            flat(
                if is_transposed {
                    Vector2::new(point.y, point.x)
                } else {
                    *point
                } * flip,
            )
        };
        let outlines = physics_layers.iter().flat_map(|&index| {
            Vec::from_iter(
                (0..data.get_collision_polygons_count(index))
                    .map(|polygon| data.get_collision_polygon_points(index, polygon)),
            )
        });
        let parts = outlines
            .filter(|outline| outline.len() >= 3)
            .flat_map(|outline| {
                Vec::from_iter(
                    Geometry2D::singleton()
                        .decompose_polygon_in_convex(&outline)
                        .iter_shared(),
                )
            });
        let polygons = Vec::from_iter(parts.map(|part| part.as_slice().iter().map(turn).collect()));
        (!polygons.is_empty()).then(|| Arc::new(Geometry::Polygons(polygons)))
    };
    let (data, transform, mut kinds) = (
        layer.get_tile_map_data_as_array(),
        layer.get_global_transform(),
        HashMap::new(),
    );
    for [x0, x1, y0, y1, kind @ ..] in data.as_slice().get(2..)?.as_chunks::<TILE_BYTES>().0 {
        let cell = Vector2i::new(
            i16::from_le_bytes([*x0, *x1]).into(),
            i16::from_le_bytes([*y0, *y1]).into(),
        );
        if let Some(geometry) = kinds
            .entry(*kind)
            .or_insert_with(|| geometry_at(cell))
            .clone()
        {
            into.obstacles.push(Obstacle {
                geometry,
                transform: affine_2d(transform.translated_local(layer.map_to_local(cell))),
            });
        }
    }
    Some(())
}
