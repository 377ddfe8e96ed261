//! Gives a CollisionShape3D a mesh's shape. A helper thread packs it.

use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{HeightField, HeightGrid, MeshData, Triangles};
use godot::classes::{CollisionShape3D, ConcavePolygonShape3D, HeightMapShape3D, Node3D, Shape3D};
use godot::prelude::*;

use super::UNSAVED;
use super::surface::corners;
use crate::convert::new_packed;
use crate::engine::error::ObjectError;
use crate::shared::SharedValue;

/// The square of twice the area of the largest triangle that Jolt throws away.
const JOLT_SLIVER: f32 = 1e-12;
/// Metadata of a node that holds a height map: the transform that the user gave it, and the one that
/// it has instead. A scene saves this with the node, so an opened or a duplicated one is not moved twice.
const MOVED: &str = "_compute_nodes_moved";

pub enum ShapeData {
    Faces(SharedValue),
    /// In units of the grid's step.
    Heights(SharedValue, HeightGrid),
}

impl ShapeData {
    pub fn pack(mesh: &MeshData) -> Result<Self, Fault> {
        Ok(match mesh {
            MeshData::Triangles(mesh) => Self::Faces(faces(mesh)?),
            MeshData::Heights(field) => Self::Heights(heights(field)?, field.grid),
        })
    }

    /// `target` is the node that shows the mesh.
    pub fn place(
        &self,
        mut collision: Gd<CollisionShape3D>,
        target: Option<Gd<Node3D>>,
    ) -> Result<(), Fault> {
        let (old, own) = (collision.get_shape(), own_transform(&collision));
        let mut shape: Gd<Shape3D> = match self {
            Self::Faces(faces) => {
                let mut shape = ConcavePolygonShape3D::new_gd();
                if let Some(Ok(old)) = old.clone().map(Gd::try_cast::<ConcavePolygonShape3D>) {
                    shape.set_backface_collision_enabled(old.is_backface_collision_enabled());
                }
                shape.set_faces(&faces.to());
                if collision.has_meta(MOVED) {
                    collision.remove_meta(MOVED);
                    collision.set_transform(own);
                }
                shape.upcast()
            }
            Self::Heights(..)
                if target
                    .as_ref()
                    .is_some_and(|it| collision.is_ancestor_of(it)) =>
            {
                return Err(ObjectError::TargetUnderCollision.into());
            }
            Self::Heights(heights, grid) => {
                let (mut shape, [width, depth]) = (HeightMapShape3D::new_gd(), grid.inner());
                shape.set_map_width(width as i32);
                shape.set_map_depth(depth as i32);
                shape.set_map_data(&heights.to());
                let origin = target.map_or(own, |target| relative(&target, &collision));
                let moved = origin * centred(grid);
                collision.set_meta(MOVED, &varray![own, moved].to_variant());
                // Each change makes the physics engine build the body anew, old shape and all.
                if collision.get_transform() != moved {
                    collision.set_transform(moved);
                }
                shape.upcast()
            }
        };
        shape.set_meta(UNSAVED, &true.to_variant());
        if let Some(old) = old {
            shape.set_margin(old.get_margin());
            shape.set_custom_solver_bias(old.get_custom_solver_bias());
        }
        collision.set_shape(&shape);
        Ok(())
    }
}

/// The engine centres a height map on its node, with one unit between samples.
fn centred(grid: &HeightGrid) -> Transform3D {
    let [x, z] = grid.extent();
    let scale = Basis::from_scale(Vector3::splat(grid.step as f32));
    Transform3D::new(scale, Vector3::new(x, 0.0, z) / 2.0)
}

/// A node's transform without what a height map has added. A move since then has taken the grid along.
fn own_transform(collision: &Gd<CollisionShape3D>) -> Transform3D {
    let now = collision.get_transform();
    let noted = collision.has_meta(MOVED).then(|| collision.get_meta(MOVED));
    let noted = noted.and_then(|noted| noted.try_to::<VarArray>().ok());
    let part = |index| noted.as_ref()?.get(index)?.try_to::<Transform3D>().ok();
    match part(0).zip(part(1)) {
        Some((own, moved)) if now == moved => own,
        Some((own, moved)) if moved.basis.determinant().is_normal() => {
            now * moved.affine_inverse() * own
        }
        _ => now,
    }
}

/// The transform that puts `collision` where `target` is. It leaves out the ancestors that both have,
/// so it is as precise far from the origin, and needs no scene tree.
fn relative(target: &Gd<Node3D>, collision: &Gd<CollisionShape3D>) -> Transform3D {
    let line = |first| Vec::from_iter(std::iter::successors(first, parent_space));
    let mut lines = [
        line(Some(target.clone())),
        line(parent_space(&collision.clone().upcast())),
    ];
    while lines[0].last().is_some() && lines[0].last() == lines[1].last() {
        lines.iter_mut().for_each(|line| drop(line.pop()));
    }
    let [to_target, to_parent] = lines.map(|line| {
        let transforms = line.iter().map(|node| node.get_transform());
        transforms.fold(Transform3D::IDENTITY, |inner, outer| outer * inner)
    });
    match to_parent.basis.determinant().is_normal() {
        true => to_parent.affine_inverse() * to_target,
        false => Transform3D::IDENTITY,
    }
}

/// The node that a node's transform is relative to.
fn parent_space(node: &Gd<Node3D>) -> Option<Gd<Node3D>> {
    let parent = node.get_parent().filter(|_| !node.is_set_as_top_level());
    parent?.try_cast().ok()
}

fn heights(field: &HeightField) -> Result<SharedValue, Fault> {
    let ([width, depth], step) = (field.grid.inner(), field.grid.step as f32);
    let mut heights = new_packed::<f32>(width as usize * depth as usize)?;
    let rows = heights.as_mut_slice().chunks_exact_mut(width as usize);
    for (slots, row) in rows.zip(field.rows()) {
        (slots.iter_mut().zip(row)).for_each(|(slot, height)| *slot = height / step);
    }
    Ok(SharedValue::new(heights.to_variant()))
}

/// A ConcavePolygonShape3D's faces. Those with no area are left out. Jolt refuses a shape of only
/// slivers, so that has no faces at all.
fn faces(mesh: &Triangles) -> Result<SharedValue, Fault> {
    let triangles = mesh
        .indices
        .as_chunks()
        .0
        .iter()
        .map(|triangle| corners(mesh, triangle));
    let (mut faces, mut count) = (new_packed::<Vector3>(mesh.indices.len())?, 0);
    let slots = faces.as_mut_slice().as_chunks_mut().0.iter_mut();
    for (face, slot) in triangles
        .filter(|[a, b, c]| (*b - *a).cross(*c - *a) != Vector3::ZERO)
        .zip(slots)
    {
        (*slot, count) = (face, count + 3);
    }
    let is_sliver =
        |[a, b, c]: &[Vector3; 3]| (*b - *a).cross(*c - *a).length_squared() <= JOLT_SLIVER;
    let has_substance = !faces.as_slice().as_chunks().0.iter().all(is_sliver);
    faces.resize(if has_substance { count } else { 0 });
    Ok(SharedValue::new(faces.to_variant()))
}
