//! Finds the cells that collision shapes cover. Everything is first brought into cells, with the
//! ground plane along x and z, and ends as convex polygons on that plane.

use std::sync::Arc;

use compute_nodes_runtime::{Slice, TextureShape};
use glam::{Affine3A, Vec2, Vec3, Vec3Swizzles, vec2, vec3};

use super::FlowArea;
use super::walkable::Walkable;

/// A shape that reaches no further than this into a cell does not cover it.
pub(super) const EDGE: f32 = 0.05;
/// A sum of dearer cells would round cheap ones away.
const MAX_COST: f32 = 1e4;
/// What is thinner is made this thick, or it could hide between the edges of two cells.
const LEAST_THICKNESS: f32 = 2.2 * EDGE;
/// A 3D shape is a wall where it lies between these heights over the ground plane.
const SLAB: [f32; 2] = [0.25, 1.0];

/// A shape in its own space. Those of 2D lie in the plane of x and z.
pub enum Geometry {
    /// Convex and filled.
    Polygons(Vec<Vec<Vec2>>),
    /// The two ends of each. What they enclose stays open.
    Lines(Vec<Vec2>),
    /// All that lies behind a plane, which has this normal and this distance from the origin.
    HalfSpace { normal: Vec3, distance: f32 },
    /// The convex hull of these.
    Hull(Vec<Vec3>),
    /// Three corners for each triangle, clockwise from the front. What they enclose is solid, unless
    /// they have no inside since both sides collide.
    Faces { corners: Vec<Vec3>, is_hollow: bool },
    /// Ground with a sample at each whole x and z from the origin on, solid underneath. NaN is a hole.
    Heights { width: usize, heights: Vec<f32> },
    /// Stretched over the field's bounds, wherever it is put. Red above 0.5 is wall.
    Picture(TextureShape, Vec<u8>),
    /// The same for costs, which make no walls.
    Costs(TextureShape, Vec<u8>),
    /// A navigation mesh. All that it does not cover is wall.
    Walkable {
        vertices: Vec<Vec3>,
        triangles: Vec<[usize; 3]>,
    },
}

#[derive(Clone)]
pub struct Obstacle {
    pub geometry: Arc<Geometry>,
    pub transform: Affine3A,
}

pub(super) struct Raster<'a> {
    area: FlowArea,
    size: [usize; 2],
    slice: &'a Slice,
    pub walls: Vec<bool>,
    /// For each cell, unless all are 1.
    pub costs: Vec<f32>,
    /// For each corner, if there is a navigation mesh.
    pub heights: Vec<f32>,
}

/// Each corner of a polygon with the next.
pub(super) fn edges<T: Copy>(corners: &[T]) -> impl Iterator<Item = [T; 2]> {
    corners
        .iter()
        .zip(corners.iter().cycle().skip(1))
        .map(|(from, to)| [*from, *to])
}

/// The ends of the part of a line whose y lies within a range, each as its x and z.
fn clipped([from, to]: [Vec3; 2], [low, high]: [f32; 2]) -> Option<[Vec2; 2]> {
    let end = |own: Vec3, other: Vec3| match own.y.clamp(low, high) {
        height if height == own.y => own.xz(),
        height => own.lerp(other, (height - own.y) / (other.y - own.y)).xz(),
    };
    (from.y.max(to.y) > low && from.y.min(to.y) < high).then(|| [end(from, to), end(to, from)])
}

/// Andrew's monotone chain.
fn hull(mut points: Vec<Vec2>) -> Vec<Vec2> {
    points.sort_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    let mut hull = Vec::new();
    for _ in 0..2 {
        let start = hull.len();
        for &point in &points {
            while let [.., a, b] = hull[start..]
                && Vec2::perp_dot(b - a, point - a) <= 0.0
            {
                hull.pop();
            }
            hull.push(point);
        }
        hull.pop();
        points.reverse();
    }
    hull
}

impl<'a> Raster<'a> {
    pub fn new(area: FlowArea, size: [usize; 2], slice: &'a Slice) -> Self {
        Self {
            area,
            size,
            slice,
            walls: vec![false; size[0] * size[1]],
            costs: Vec::new(),
            heights: Vec::new(),
        }
    }

    pub async fn add(
        &mut self,
        Obstacle {
            geometry,
            transform,
        }: &Obstacle,
    ) {
        let [left, top] = self.area.origin;
        let to_cells = Affine3A::from_scale(Vec3::splat(self.area.cell_size.recip()))
            * Affine3A::from_translation(vec3(-left, 0.0, -top))
            * *transform;
        let place = |point: &Vec3| to_cells.transform_point3(*point);
        let place_flat = |point: &Vec2| place(&vec3(point.x, 0.0, point.y)).xz();
        self.slice.check().await;
        match &**geometry {
            Geometry::Polygons(polygons) => polygons
                .iter()
                .for_each(|corners| self.add_solid(corners.iter().map(place_flat).collect())),
            Geometry::Lines(ends) => self.add_lines(&Vec::from_iter(ends.iter().map(place_flat))),
            Geometry::HalfSpace { normal, distance } => {
                self.add_half_space(to_cells.inverse(), *normal, *distance)
                    .await
            }
            Geometry::Hull(points) => {
                self.add_hull(&Vec::from_iter(points.iter().map(place)))
                    .await
            }
            Geometry::Faces { corners, is_hollow } => {
                let mut corners = Vec::from_iter(corners.iter().map(place));
                if to_cells.matrix3.determinant() < 0.0 {
                    corners.reverse();
                }
                self.add_faces(corners.as_chunks().0, *is_hollow).await;
            }
            Geometry::Heights { width, heights } => {
                let sample = |index: usize| {
                    place(&vec3(
                        (index % width) as f32,
                        heights[index],
                        (index / width) as f32,
                    ))
                };
                for first in (0..heights.len().saturating_sub(width + 1))
                    .filter(|first| (first + 1) % width > 0)
                {
                    if first % width == 0 {
                        self.slice.check().await;
                    }
                    let [a, b, c, d] = [0, 1, *width, width + 1].map(|step| sample(first + step));
                    for triangle in [[a, b, c], [b, d, c]]
                        .iter()
                        .filter(|corners| corners.iter().all(|corner| corner.is_finite()))
                    {
                        self.fill(
                            &hull(
                                edges(triangle)
                                    .filter_map(|edge| clipped(edge, [SLAB[0], f32::MAX]))
                                    .flatten()
                                    .collect(),
                            ),
                            0.0,
                        );
                    }
                }
            }
            Geometry::Picture(shape, texels) => self.add_picture(shape, texels).await,
            Geometry::Costs(shape, texels) => self.add_costs(shape, texels).await,
            Geometry::Walkable {
                vertices,
                triangles,
            } => {
                let vertices = Vec::from_iter(vertices.iter().map(place));
                let mesh = Walkable::new(self.size, (&vertices, triangles), self.slice).await;
                self.add_walls(mesh.walls());
                self.heights = (mesh.into_heights().map(|y| y * self.area.cell_size)).collect();
            }
        }
    }

    fn add_walls(&mut self, walls: impl Iterator<Item = bool>) {
        (self.walls.iter_mut().zip(walls)).for_each(|(own, new)| *own |= new);
    }

    pub async fn add_picture(&mut self, shape: &TextureShape, texels: &[u8]) {
        let reds = self.reds(shape, texels).await;
        self.add_walls(reds.into_iter().map(|red| red > 0.5));
    }

    pub async fn add_costs(&mut self, shape: &TextureShape, texels: &[u8]) {
        self.costs = self.reds(shape, texels).await;
        for cost in &mut self.costs {
            *cost = if *cost > 1.0 { cost.min(MAX_COST) } else { 1.0 };
        }
        if self.costs.iter().all(|cost| *cost == 1.0) {
            self.costs = Vec::new();
        }
    }

    /// A texture's red in the middle of each cell.
    async fn reds(&self, shape: &TextureShape, texels: &[u8]) -> Vec<f32> {
        let texel = |cell: usize, axis: usize| {
            let side = shape.size[axis] as usize;
            (((cell as f32 + 0.5) * self.area.cell_size / self.area.size[axis] * side as f32)
                as usize)
                .min(side - 1)
        };
        let mut reds = Vec::with_capacity(self.walls.len());
        for y in 0..self.size[1] {
            let row = &texels[texel(y, 1) * shape.row_bytes()..];
            let red = |x| {
                shape
                    .format
                    .decode(&row[texel(x, 0) * shape.format.size()..])[0]
            };
            reds.extend((0..self.size[0]).map(|x| red(x) as f32));
            self.slice.check().await;
        }
        reds
    }

    async fn add_half_space(&mut self, to_own: Affine3A, normal: Vec3, distance: f32) {
        let depth = |point: Vec3| distance - normal.dot(to_own.transform_point3(point));
        let slopes = Vec3::from(to_own.matrix3.transpose() * glam::Vec3A::from(normal));
        let reach = slopes
            .abs()
            .dot(vec3(0.5 - EDGE, (SLAB[1] - SLAB[0]) / 2.0, 0.5 - EDGE));
        for (y, row) in self.walls.chunks_mut(self.size[0]).enumerate() {
            for (x, is_wall) in row.iter_mut().enumerate() {
                *is_wall |= depth(vec3(
                    x as f32 + 0.5,
                    SLAB[0].midpoint(SLAB[1]),
                    y as f32 + 0.5,
                )) + reach
                    > 0.0;
            }
            self.slice.check().await;
        }
    }

    /// Each grows towards what they enclose.
    fn add_lines(&mut self, ends: &[Vec2]) {
        let lines = ends.as_chunks().0;
        let area: f32 = lines
            .iter()
            .map(|[from, to]| (from - ends[0]).perp_dot(to - ends[0]))
            .sum();
        for &[from, to] in lines {
            self.add_thickened(vec![from, to], (to - from).perp() * area.signum());
        }
    }

    /// The hull's edges are among the lines between all pairs of its points.
    async fn add_hull(&mut self, points: &[Vec3]) {
        let mut outline = Vec::new();
        for (index, &from) in points.iter().enumerate() {
            outline.extend(
                points[..index]
                    .iter()
                    .filter_map(|&to| clipped([from, to], SLAB))
                    .flatten(),
            );
            outline = hull(outline);
            self.slice.check().await;
        }
        self.add_solid(outline);
    }

    async fn add_faces(&mut self, triangles: &[[Vec3; 3]], is_hollow: bool) {
        // Where the faces cross each row's middle line halfway up the slab, and whether that leads in.
        let (mut crossings, height) = (Vec::new(), SLAB[0].midpoint(SLAB[1]));
        for (index, triangle @ &[a, b, c]) in triangles.iter().enumerate() {
            if index % 256 == 0 {
                self.slice.check().await;
            }
            let inward = (b - a).cross(c - a).xz();
            self.add_thickened(
                edges(triangle)
                    .filter_map(|edge| clipped(edge, SLAB))
                    .flatten()
                    .collect(),
                inward,
            );
            // From the lower end, so that two triangles agree on the edge that they share.
            let cut = edges(triangle).map(|[from, to]| {
                if from.y < to.y {
                    [from, to]
                } else {
                    [to, from]
                }
            });
            let mut cut = cut
                .filter(|[from, to]| from.y <= height && height < to.y)
                .map(|[from, to]| from.lerp(to, (height - from.y) / (to.y - from.y)).xz());
            if let (false, Some(from), Some(to)) = (is_hollow, cut.next(), cut.next()) {
                for row in self.cells_between(from.y.min(to.y), from.y.max(to.y), 1) {
                    let x = from
                        .lerp(to, (row as f32 + 0.5 - from.y) / (to.y - from.y))
                        .x;
                    crossings.push((row, x, if inward.x > 0.0 { 1 } else { -1 }));
                }
            }
        }
        crossings.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        for row in crossings.chunk_by(|a, b| a.0 == b.0) {
            // A row that does not leave as often as it enters has met an open surface, which has no inside.
            if row.iter().map(|crossing| crossing.2).sum::<i32>() != 0 {
                continue;
            }
            let mut depth = 0;
            for pair in row.windows(2) {
                depth += pair[0].2;
                if depth > 0 {
                    let cells = self.cells_between(pair[0].1, pair[1].1, 0);
                    self.walls[row[0].0 * self.size[0]..][cells].fill(true);
                }
            }
        }
    }

    /// The cells along an axis whose middles are at or past `low`, and before `high`.
    fn cells_between(&self, low: f32, high: f32, axis: usize) -> std::ops::Range<usize> {
        let [first, end] =
            [low, high].map(|side| ((side - 0.5).ceil() as usize).min(self.size[axis]));
        first..end.max(first)
    }

    fn add_solid(&mut self, corners: Vec<Vec2>) {
        let along = edges(&corners)
            .map(|[from, to]| to - from)
            .max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
        let across = along.unwrap_or_default().perp().normalize_or_zero();
        let depths = corners.iter().map(|corner| across.dot(corner - corners[0]));
        match depths.clone().fold(0.0, f32::max) - depths.fold(0.0, f32::min) < LEAST_THICKNESS {
            true => self.add_thickened(corners, across),
            false => self.fill(&corners, EDGE),
        }
    }

    fn add_thickened(&mut self, mut corners: Vec<Vec2>, towards: Vec2) {
        let shift = towards.normalize_or_zero() * LEAST_THICKNESS;
        corners.extend(corners.clone().iter().map(|corner| corner + shift));
        self.fill(&hull(corners), EDGE);
    }

    /// Marks the cells that a convex polygon reaches into by more than `edge`.
    fn fill(&mut self, corners: &[Vec2], edge: f32) {
        let span = |points: &mut dyn Iterator<Item = f32>| {
            points.fold(vec2(f32::MAX, f32::MIN), |span, at| {
                vec2(span.x.min(at), span.y.max(at))
            })
        };
        let reach = 0.5 - edge.max(1e-3);
        let rows = span(&mut corners.iter().map(|corner| corner.y));
        for row in self.cells_between(rows.x - reach, rows.y + reach, 1) {
            let band = [row as f32 + 0.5 - reach, row as f32 + 0.5 + reach];
            let within =
                edges(corners).filter_map(|ends| clipped(ends.map(|end| end.extend(0.0)), band));
            let columns = span(&mut within.flatten().map(|end| end.x));
            let cells = self.cells_between(columns.x - reach, columns.y + reach, 0);
            self.walls[row * self.size[0]..][cells].fill(true);
        }
    }
}
