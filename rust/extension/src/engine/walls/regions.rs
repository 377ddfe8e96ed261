//! A navigation region as the ground that agents can walk on. A build of the engine may lack its
//! classes, so they are called by name.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compute_nodes_cpu::flow::{Geometry, Obstacle};
use glam::{Affine3A, Vec3, vec3};
use godot::classes::{Node2D, Node3D, Resource};
use godot::prelude::*;

use super::colliders::Gatherer;
use super::shapes::{affine_2d, affine_3d};
use crate::registry::id_of;

pub struct Region(Gd<Node>);

impl Region {
    pub fn of(node: &Gd<Node>) -> Option<Self> {
        (node.is_class("NavigationRegion2D") || node.is_class("NavigationRegion3D"))
            .then(|| Self(node.clone()))
    }

    pub(super) fn placement(&self) -> Affine3A {
        match self.0.clone().try_cast::<Node3D>() {
            Ok(region) if region.is_inside_tree() => affine_3d(region.get_global_transform()),
            Ok(region) => affine_3d(region.get_transform()),
            Err(region) => affine_2d(region.cast::<Node2D>().get_global_transform()),
        }
    }

    fn mesh(&self) -> Option<Gd<Resource>> {
        let mut meshes = ["navigation_mesh", "navigation_polygon"].into_iter();
        let mesh = meshes.find_map(|property| self.0.get(property).try_to().ok());
        mesh.filter(|_| self.0.get("enabled").booleanize())
    }

    /// Hashes what can change with no signal, and gives what that took, in tiles.
    pub(super) fn digest(&self, hasher: &mut impl Hasher) -> usize {
        (self.placement().to_cols_array().map(f32::to_bits)).hash(hasher);
        self.mesh().map_or(0, |mesh| {
            let (vertices, polygons) = (vertices_of(&mesh), mesh.get("polygons"));
            let words = vertices
                .iter()
                .flat_map(|it| it.to_array().map(f32::to_bits));
            (id_of(&mesh), polygons.hash_u32(), Vec::from_iter(words)).hash(hasher);
            vertices.len()
        })
    }

    /// A region that is disabled or has no mesh covers nothing.
    pub(super) fn gather(&self, into: &mut Gatherer) {
        let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
        if let Some(mesh) = self.mesh() {
            vertices = vertices_of(&mesh);
            for polygon in mesh.get("polygons").to::<AnyArray>().iter_shared() {
                let polygon = polygon.to::<PackedInt32Array>();
                let corners = polygon.as_slice();
                let fan = (2..corners.len()).map(|n| [0, n - 1, n].map(|n| corners[n] as usize));
                triangles.extend(fan.filter(|fan| fan.iter().all(|n| *n < vertices.len())));
            }
            into.used.insert(id_of(&mesh), mesh);
        }
        into.obstacles.push(Obstacle {
            geometry: Arc::new(Geometry::Walkable {
                vertices,
                triangles,
            }),
            transform: self.placement(),
        });
    }
}

fn vertices_of(mesh: &Gd<Resource>) -> Vec<Vec3> {
    let vertices = mesh.get("vertices");
    if vertices.get_type() == VariantType::PACKED_VECTOR2_ARRAY {
        let flat = vertices.to::<PackedVector2Array>();
        return Vec::from_iter(flat.as_slice().iter().map(|it| vec3(it.x, 0.0, it.y)));
    }
    let solid = vertices.to::<PackedVector3Array>();
    Vec::from_iter(solid.as_slice().iter().map(|it| vec3(it.x, it.y, it.z)))
}
