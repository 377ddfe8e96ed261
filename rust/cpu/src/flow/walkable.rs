//! Turns a navigation mesh into cells: those that it covers, and its height at their corners.
//! All lengths are in cells.

use std::collections::{BTreeMap, VecDeque};

use compute_nodes_runtime::Slice;
use glam::{Vec3, Vec3Swizzles, vec2};

use super::walls::{EDGE, edges};

/// Parts of a mesh that cover one cell are different floors if their heights differ by more than this.
const FLOOR_GAP: f32 = 0.5;

/// What one triangle covers of one cell.
struct Piece {
    cell: [usize; 2],
    area: f32,
    /// For each of the cell's corners, how far the nearest point of the piece is, and its height.
    corners: [(f32, f32); 4],
}

pub(super) struct Walkable {
    size: [usize; 2],
    /// For each cell, the share that is covered, and a height there.
    cells: Vec<(f32, f32)>,
    /// As in a piece.
    corners: Vec<(f32, f32)>,
}

/// The part of a convex polygon that lies in one row or column of cells.
fn within(corners: &[Vec3], axis: usize, cell: usize) -> Vec<Vec3> {
    let mut kept = corners.to_vec();
    for (edge, inwards) in [(cell as f32, 1.0), (cell as f32 + 1.0, -1.0)] {
        let whole = std::mem::take(&mut kept);
        for [from, to] in edges(&whole) {
            let [start, end] = [from, to].map(|point| (point[axis] - edge) * inwards);
            kept.extend((start >= 0.0).then_some(from));
            kept.extend((start * end < 0.0).then(|| from.lerp(to, start / (start - end))));
        }
    }
    kept
}

fn area_of(corners: &[Vec3]) -> f32 {
    let doubled = edges(corners).map(|[from, to]| {
        let [from, to] = [from, to].map(|point| (point - corners[0]).xz());
        from.perp_dot(to)
    });
    doubled.sum::<f32>().abs() / 2.0
}

/// The triangles of each connected part of a mesh, with the largest part first.
fn islands(vertices: &[Vec3], triangles: &[[usize; 3]]) -> Vec<Vec<[Vec3; 3]>> {
    let mut parents = Vec::from_iter(0..vertices.len());
    let root = |parents: &mut Vec<usize>, mut vertex: usize| {
        while parents[vertex] != vertex {
            parents[vertex] = parents[parents[vertex]];
            vertex = parents[vertex];
        }
        vertex
    };
    for triangle in triangles {
        let [first, second, third] = triangle.map(|vertex| root(&mut parents, vertex));
        (parents[second], parents[third]) = (first, first);
    }
    let mut islands = BTreeMap::<_, (f32, Vec<_>)>::new();
    for triangle in triangles {
        let corners = triangle.map(|vertex| vertices[vertex]);
        let island = islands.entry(root(&mut parents, triangle[0])).or_default();
        if corners.iter().all(|corner| corner.is_finite()) {
            island.0 += area_of(&corners);
            island.1.push(corners);
        }
    }
    let mut islands = Vec::from_iter(islands.into_values());
    islands.sort_by(|a, b| b.0.total_cmp(&a.0));
    islands.into_iter().map(|island| island.1).collect()
}

impl Walkable {
    pub async fn new(
        size: [usize; 2],
        (vertices, triangles): (&[Vec3], &[[usize; 3]]),
        slice: &Slice,
    ) -> Self {
        let mut walkable = Self {
            size,
            cells: vec![(0.0, 0.0); size[0] * size[1]],
            corners: vec![(f32::INFINITY, 0.0); (size[0] + 1) * (size[1] + 1)],
        };
        for (rank, island) in islands(vertices, triangles).into_iter().enumerate() {
            // A baked mesh has islands on roofs and under hills, which would cover the walls beside them.
            let mut is_other_floor = false;
            if rank > 0 {
                let look = |piece: Piece| is_other_floor |= walkable.is_other_floor(&piece);
                each_piece(size, &island, slice, look).await;
            }
            if !is_other_floor {
                each_piece(size, &island, slice, |piece| walkable.add(&piece)).await;
            }
        }
        walkable
    }

    fn is_other_floor(&self, piece: &Piece) -> bool {
        let (covered, height) = self.cells[piece.cell[1] * self.size[0] + piece.cell[0]];
        covered + piece.area > 1.0 + EDGE && (height - piece.corners[0].1).abs() > FLOOR_GAP
    }

    fn add(&mut self, piece: &Piece) {
        let [x, y] = piece.cell;
        let cell = &mut self.cells[y * self.size[0] + x];
        *cell = (cell.0 + piece.area, piece.corners[0].1);
        for (corner, new) in piece.corners.into_iter().enumerate() {
            let known = &mut self.corners[(y + corner / 2) * (self.size[0] + 1) + x + corner % 2];
            // The nearest point, and of two floors the lower.
            if new < *known {
                *known = new;
            }
        }
    }

    /// Whether each cell is a wall.
    pub fn walls(&self) -> impl Iterator<Item = bool> {
        self.cells.iter().map(|cell| cell.0 < 1.0 - EDGE)
    }

    /// A corner that is far from the mesh takes the height of one that is nearer.
    pub fn into_heights(mut self) -> impl Iterator<Item = f32> {
        let (row, corners) = (self.size[0] + 1, &mut self.corners);
        let mut known: VecDeque<_> = (0..corners.len())
            .filter(|index| corners[*index].0.is_finite())
            .collect();
        while let Some(index) = known.pop_front() {
            let sides = [
                index.checked_sub(row),
                Some(index + row).filter(|other| *other < corners.len()),
                index.checked_sub(1).filter(|_| index % row > 0),
                Some(index + 1).filter(|other| other % row > 0),
            ];
            for other in sides.into_iter().flatten() {
                if corners[other].0.is_infinite() {
                    corners[other] = corners[index];
                    known.push_back(other);
                }
            }
        }
        self.corners.into_iter().map(|corner| corner.1)
    }
}

async fn each_piece(
    size: [usize; 2],
    triangles: &[[Vec3; 3]],
    slice: &Slice,
    mut visit: impl FnMut(Piece),
) {
    let reached = |corners: &[Vec3], axis: usize, count: usize| {
        let sides = corners.iter().map(|corner| corner[axis]);
        let last = sides.clone().fold(f32::MIN, f32::max);
        sides.fold(f32::MAX, f32::min) as usize..(last.ceil() as usize).min(count)
    };
    for triangle in triangles {
        for y in reached(triangle, 2, size[1]) {
            slice.check().await;
            let row = within(triangle, 2, y);
            for x in reached(&row, 0, size[0]) {
                let outline = within(&row, 0, x);
                let nearest = |corner: usize| {
                    let place = vec2((x + corner % 2) as f32, (y + corner / 2) as f32);
                    // In hundredths, so that rounding does not choose between two floors.
                    let far = |point: &Vec3| (point.xz().distance(place) * 100.0).round();
                    let points = outline.iter().map(|point| (far(point), point.y));
                    points.fold((f32::INFINITY, 0.0), |a, b| if b < a { b } else { a })
                };
                visit(Piece {
                    cell: [x, y],
                    area: area_of(&outline),
                    corners: std::array::from_fn(nearest),
                });
            }
        }
    }
}
