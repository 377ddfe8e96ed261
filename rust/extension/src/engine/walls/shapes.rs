//! The geometry of the engine's collision shapes.

use std::f32::consts::{FRAC_PI_2, TAU};

use compute_nodes_cpu::flow::Geometry;
use glam::{Affine3A, Vec2, Vec3, vec2, vec3};
use godot::classes::Resource;
use godot::prelude::*;

/// A round shape has this many sides, and so is too small by a quarter of a percent at most.
const SIDES: u16 = 48;

pub fn flat(point: Vector2) -> Vec2 {
    point.to_array().into()
}

fn spatial(point: Vector3) -> Vec3 {
    point.to_array().into()
}

pub fn affine_3d(Transform3D { basis, origin }: Transform3D) -> Affine3A {
    let [x, y, z] = basis.to_cols().map(|column| spatial(column).into());
    Affine3A::from_cols(x, y, z, spatial(origin).into())
}

/// The 2D world lies on the ground plane.
pub fn affine_2d(Transform2D { a, b, origin }: Transform2D) -> Affine3A {
    let [x, z, origin] = [a, b, origin].map(|column| vec3(column.x, 0.0, column.y).into());
    Affine3A::from_cols(x, glam::Vec3A::Y, z, origin)
}

/// The right half of a capsule's outline, from the top down. A circle is a capsule too.
fn half_capsule(radius: f32, height: f32) -> Vec<Vec2> {
    let quarter = (0..=SIDES / 4).map(|step| {
        Vec2::from_angle(FRAC_PI_2 - TAU * f32::from(step) / f32::from(SIDES)) * radius
            + Vec2::Y * (height / 2.0 - radius).max(0.0)
    });
    quarter
        .clone()
        .chain(quarter.rev().map(|point| vec2(point.x, -point.y)))
        .collect()
}

/// The solid that such an outline sweeps round the y axis.
fn lathe(outline: &[Vec2]) -> Geometry {
    let at = |point: Vec2, side: u16| {
        let way = Vec2::from_angle(TAU * f32::from(side % SIDES) / f32::from(SIDES)) * point.x;
        vec3(way.x, point.y, way.y)
    };
    let ring = |pair: &[Vec2]| {
        let (top, bottom) = (pair[0], pair[1]);
        (0..SIDES).flat_map(move |side| {
            [
                at(top, side),
                at(bottom, side),
                at(top, side + 1),
                at(top, side + 1),
                at(bottom, side),
                at(bottom, side + 1),
            ]
        })
    };
    Geometry::Faces {
        corners: outline.windows(2).flat_map(ring).collect(),
        is_hollow: false,
    }
}

/// With where it lies in the shape's own space. A ray has none.
pub fn geometry_of(shape: &Gd<Resource>) -> Option<(Geometry, Affine3A)> {
    let number = |name: &str| shape.get(name).try_to::<f32>().unwrap_or(0.0);
    let flats = |name: &str| {
        shape
            .get(name)
            .to::<PackedVector2Array>()
            .as_slice()
            .iter()
            .copied()
            .map(flat)
            .collect()
    };
    let spatials = |name: &str| {
        shape
            .get(name)
            .to::<PackedVector3Array>()
            .as_slice()
            .iter()
            .copied()
            .map(spatial)
            .collect()
    };
    let (radius, height) = (number("radius"), number("height"));
    let geometry = match shape.get_class().to_string().as_str() {
        "RectangleShape2D" => {
            let half = flat(shape.get("size").to()) / 2.0;
            Geometry::Polygons(vec![vec![
                -half,
                vec2(half.x, -half.y),
                half,
                vec2(-half.x, half.y),
            ]])
        }
        "CircleShape2D" | "CapsuleShape2D" => {
            let half = half_capsule(radius, height);
            Geometry::Polygons(vec![
                half.iter()
                    .copied()
                    .chain(half.iter().map(|point| -point))
                    .collect(),
            ])
        }
        "ConvexPolygonShape2D" => Geometry::Polygons(vec![flats("points")]),
        "ConcavePolygonShape2D" => Geometry::Lines(flats("segments")),
        "SegmentShape2D" => Geometry::Lines(["a", "b"].map(|end| flat(shape.get(end).to())).into()),
        "WorldBoundaryShape2D" => {
            let normal = flat(shape.get("normal").to());
            Geometry::HalfSpace {
                normal: vec3(normal.x, 0.0, normal.y),
                distance: number("distance"),
            }
        }
        "BoxShape3D" => {
            let size: Vector3 = shape.get("size").to();
            let bounds = Aabb::new(-size / 2.0, size);
            Geometry::Hull(
                (0..8)
                    .map(|corner| spatial(bounds.get_corner(corner)))
                    .collect(),
            )
        }
        "SphereShape3D" | "CapsuleShape3D" => lathe(&half_capsule(radius, height)),
        "CylinderShape3D" => lathe(
            &[(0.0, 0.5), (1.0, 0.5), (1.0, -0.5), (0.0, -0.5)]
                .map(|(x, y)| vec2(x * radius, y * height)),
        ),
        "ConvexPolygonShape3D" => Geometry::Hull(spatials("points")),
        "ConcavePolygonShape3D" => Geometry::Faces {
            corners: spatials("data"),
            is_hollow: shape.get("backface_collision").booleanize(),
        },
        "WorldBoundaryShape3D" => {
            let plane: Plane = shape.get("plane").to();
            Geometry::HalfSpace {
                normal: spatial(plane.normal),
                distance: plane.d,
            }
        }
        "HeightMapShape3D" => {
            let [width, depth] = ["map_width", "map_depth"].map(|side| shape.get(side).to::<u32>());
            let heights = shape.get("map_data").to::<PackedFloat32Array>().to_vec();
            let corner = vec3(1.0 - width as f32, 0.0, 1.0 - depth as f32) / 2.0;
            return Some((
                Geometry::Heights {
                    width: width as usize,
                    heights,
                },
                Affine3A::from_translation(corner),
            ));
        }
        _ => return None,
    };
    Some((geometry, Affine3A::IDENTITY))
}
