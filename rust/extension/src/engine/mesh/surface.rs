//! Packs triangles as the engine stores a surface. A helper thread does that, so the main thread
//! only hands the bytes over.

use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{MeshData, Triangles};
use godot::classes::ArrayMesh;
use godot::classes::rendering_server::{ArrayFormat, PrimitiveType};
use godot::prelude::*;

use crate::convert::new_packed;
use crate::shared::SharedValue;

/// With more vertices than this the engine takes 32-bit indices.
const MOST_FOR_SHORT_INDICES: usize = 1 << 16;

/// An ArrayMesh's `_surfaces`, as in a scene file: one surface, or none for no triangles.
pub struct SurfaceData(SharedValue);

impl SurfaceData {
    pub fn pack(mesh: &MeshData) -> Result<Self, Fault> {
        let surfaces = match mesh {
            MeshData::Triangles(mesh) if mesh.indices.is_empty() => VarArray::new(),
            MeshData::Triangles(mesh) => varray![&surface(mesh, frames_of_triangles)?],
            MeshData::Heights(field) => varray![&surface(&field.triangles(), frames_of_ground)?],
        };
        Ok(Self(SharedValue::new(surfaces.to_variant())))
    }

    pub fn to_mesh(&self) -> Gd<ArrayMesh> {
        let mut mesh = ArrayMesh::new_gd();
        mesh.set("_surfaces", &self.0);
        mesh
    }
}

pub fn corners(mesh: &Triangles, triangle: &[u32; 3]) -> [Vector3; 3] {
    triangle.map(|index| Vector3::from_array(mesh.positions[index as usize]))
}

/// Adds up something of each triangle at its three vertices.
fn gather(
    mesh: &Triangles,
    of_triangle: impl Fn(&[u32; 3], Vector3, Vector3) -> Vector3,
) -> Vec<Vector3> {
    let mut sums = vec![Vector3::ZERO; mesh.positions.len()];
    for triangle in mesh.indices.as_chunks().0 {
        let [a, b, c] = corners(mesh, triangle);
        let value = of_triangle(triangle, b - a, c - a);
        triangle
            .iter()
            .for_each(|index| sums[*index as usize] += value);
    }
    sums
}

/// The way in which one of the texture coordinates grows at each vertex; nothing without those.
fn texture_axis(mesh: &Triangles, axis: usize) -> Vec<Vector3> {
    if mesh.uvs.is_empty() {
        return Vec::new();
    }
    gather(mesh, |triangle, first, second| {
        let [a, b, c] = triangle.map(|index| Vector2::from_array(mesh.uvs[index as usize]));
        let (b, c) = (b - a, c - a);
        [first * c.y - second * b.y, second * b.x - first * c.x][axis] * b.cross(c).signum()
    })
}

fn unit(vector: Vector3) -> Option<Vector3> {
    Some(vector / vector.length()).filter(|unit| unit.is_finite() && *unit != Vector3::ZERO)
}

/// The engine's octahedral form of a direction.
fn folded(direction: Vector3) -> [f32; 2] {
    let Vector3 { x, y, z } =
        direction / (direction.x.abs() + direction.y.abs() + direction.z.abs());
    let sign = |value: f32| if value >= 0.0 { 1.0 } else { -1.0 };
    let flat = if z >= 0.0 {
        [x, y]
    } else {
        [(1.0 - y.abs()) * sign(x), (1.0 - x.abs()) * sign(y)]
    };
    flat.map(|value| value * 0.5 + 0.5)
}

/// A normal and a tangent. `along_u` and `along_v` may be zero.
fn frame(normal: Vector3, [along_u, along_v]: [Vector3; 2]) -> [u16; 4] {
    let normal = unit(normal).unwrap_or(Vector3::UP);
    let any = || {
        normal.cross(if normal.z.abs() < 0.9 {
            Vector3::BACK
        } else {
            Vector3::UP
        })
    };
    let tangent = unit(along_u - normal * normal.dot(along_u)).unwrap_or_else(any);
    packed_frame(normal, tangent, normal.cross(tangent).dot(along_v) > 0.0)
}

/// The two directions may have any length.
#[inline]
fn packed_frame(normal: Vector3, tangent: Vector3, is_mirrored: bool) -> [u16; 4] {
    let ([x, y], [u, v]) = (folded(normal), folded(tangent));
    // The engine's bitangent goes against v, and which half the last value is in says its side.
    let v = v.max(1.0 / 32767.0) * 0.5 + 0.5;
    let v = if is_mirrored { 1.0 - v } else { v };
    match [x, y, u, v].map(|value| (value * 65535.0) as u16) {
        // This pair marks a compressed vertex, and has the same direction as the other.
        [x, y, 0, u16::MAX] => [x, y, u16::MAX, u16::MAX],
        frame => frame,
    }
}

/// Fills in each vertex's packed normal and tangent.
type Frames = fn(&Triangles, &mut [[u8; 8]]);

fn vertex_data(mesh: &Triangles, fill_frames: Frames) -> Result<PackedByteArray, Fault> {
    let mut data = new_packed(mesh.positions.len() * 20)?;
    let (positions, frames) = data.as_mut_slice().split_at_mut(mesh.positions.len() * 12);
    positions.copy_from_slice(bytemuck::cast_slice(&mesh.positions));
    fill_frames(mesh, frames.as_chunks_mut().0);
    Ok(data)
}

/// A height field's tangents follow from its normals, so chunks agree on those too.
fn frames_of_ground(mesh: &Triangles, frames: &mut [[u8; 8]]) {
    for (slot, &[x, y, z]) in frames.iter_mut().zip(&mesh.normals) {
        let (normal, tangent) = (Vector3::new(x, y, z), Vector3::new(y, -x, 0.0));
        *slot = bytemuck::cast(packed_frame(normal, tangent, false));
    }
}

fn frames_of_triangles(mesh: &Triangles, frames: &mut [[u8; 8]]) {
    let normals = match mesh.normals.is_empty() {
        true => gather(mesh, |_, first, second| second.cross(first)),
        false => mesh
            .normals
            .iter()
            .copied()
            .map(Vector3::from_array)
            .collect(),
    };
    let axes = [0, 1].map(|axis| texture_axis(mesh, axis));
    for (index, (slot, normal)) in frames.iter_mut().zip(normals).enumerate() {
        let axes = axes
            .each_ref()
            .map(|axis| axis.get(index).copied().unwrap_or_default());
        *slot = bytemuck::cast(frame(normal, axes));
    }
}

fn attribute_data(mesh: &Triangles) -> Result<PackedByteArray, Fault> {
    let color_size = if mesh.colors.is_empty() { 0 } else { 4 };
    let mut data = new_packed(mesh.colors.len() * 4 + mesh.uvs.len() * 8)?;
    let stride = (data.len() / mesh.positions.len()).max(1);
    for (slot, color) in data
        .as_mut_slice()
        .chunks_exact_mut(stride)
        .zip(&mesh.colors)
    {
        slot[..4].copy_from_slice(&color.map(|channel| (channel * 255.0).round() as u8));
    }
    for (slot, uv) in data.as_mut_slice().chunks_exact_mut(stride).zip(&mesh.uvs) {
        slot[color_size..].copy_from_slice(bytemuck::bytes_of(uv));
    }
    Ok(data)
}

fn index_data(mesh: &Triangles) -> Result<PackedByteArray, Fault> {
    let size = if mesh.positions.len() <= MOST_FOR_SHORT_INDICES {
        2
    } else {
        4
    };
    let mut data = new_packed(mesh.indices.len() * size)?;
    match size {
        2 => (data
            .as_mut_slice()
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(&mesh.indices))
        .for_each(|(slot, index)| *slot = (*index as u16).to_le_bytes()),
        _ => data
            .as_mut_slice()
            .copy_from_slice(bytemuck::cast_slice(&mesh.indices)),
    }
    Ok(data)
}

fn surface(mesh: &Triangles, frames: Frames) -> Result<VarDictionary, Fault> {
    use ArrayFormat as Format;
    let mut format = Format::FLAG_FORMAT_VERSION_2
        | Format::VERTEX
        | Format::NORMAL
        | Format::TANGENT
        | Format::INDEX;
    if !mesh.colors.is_empty() {
        format |= Format::COLOR;
    }
    if !mesh.uvs.is_empty() {
        format |= Format::TEX_UV;
    }
    let positions = || mesh.positions.iter().copied().map(Vector3::from_array);
    let low = positions().fold(Vector3::INF, Vector3::coord_min);
    let high = positions().fold(-Vector3::INF, Vector3::coord_max);
    Ok(vdict! {
        "primitive" => PrimitiveType::TRIANGLES.ord(),
        "format" => format.ord() as i64,
        // The engine takes bounds with no size for none.
        "aabb" => Aabb::new(low, (high - low).coord_max(Vector3::splat(1e-5))),
        "vertex_count" => mesh.positions.len() as i64,
        "vertex_data" => &vertex_data(mesh, frames)?,
        "attribute_data" => &attribute_data(mesh)?,
        "index_count" => mesh.indices.len() as i64,
        "index_data" => &index_data(mesh)?,
    })
}
