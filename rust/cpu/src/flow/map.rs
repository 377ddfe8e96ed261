//! The ground of a flow field as cells, which all its layers share. All lengths are in cells.

use compute_nodes_runtime::Slice;

use super::walls::Raster;

/// How many cells are searched between two looks at the clock.
pub(super) const CELLS_IN_A_STEP: usize = 1024;

pub(super) type Point = [f32; 2];
pub(super) type Cell = [i32; 2];

/// How far a corner's waypoint lies off its wall, so that no line of sight runs along an edge.
pub(super) const OFF_THE_WALL: f32 = 0.01;
/// How far off the corner agents are told to pass.
pub(super) const CLEARANCE: f32 = 0.3;
/// What `FlowCells` holds for a cell with no way to a goal.
pub(super) const NO_WAY: [f32; 4] = [0.0, 0.0, 0.0, -1.0];
const NO_CELL: u32 = 0x7FFF_FFFF;

pub(super) struct Map {
    pub size: Cell,
    pub walls: Vec<bool>,
    /// These two are as in a [`Raster`].
    pub costs: Vec<f32>,
    heights: Vec<f32>,
    /// For each cell, the nearest one of the other kind.
    nearest: Vec<u32>,
}

/// A goal, where it is reached.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub cell: Cell,
    pub at: Point,
    /// Where agents head instead.
    pub aim: Point,
    /// From there to the goal itself.
    pub distance: f32,
    /// From 1, or 0 for one that is not reached where it is.
    pub number: u32,
}

pub(super) fn between(a: Point, b: Point) -> f32 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (x * x + y * y).sqrt()
}

pub(super) fn middle(cell: Cell) -> Point {
    cell.map(|side| side as f32 + 0.5)
}

pub(super) fn cell_at(point: Point) -> Cell {
    point.map(|side| side.floor() as i32)
}

impl Map {
    pub async fn new(size: [usize; 2], raster: Raster<'_>, slice: &Slice) -> Self {
        let mut map = Self {
            size: size.map(|side| side as i32),
            walls: raster.walls,
            costs: raster.costs,
            heights: raster.heights,
            nearest: Vec::new(),
        };
        map.nearest = map.nearest_of_other_kind(slice).await;
        map
    }

    /// The words of `FlowWalls`.
    pub fn to_words(&self, has_costs: bool) -> Vec<u32> {
        let cells = self.nearest.iter().zip(&self.walls);
        let mut words =
            Vec::from_iter(cells.map(|(nearest, is_wall)| nearest | u32::from(*is_wall) << 31));
        words.extend(self.costs.iter().map(|cost| cost.to_bits()));
        let count = self.walls.len() * (1 + usize::from(has_costs));
        words.resize(count, 1_f32.to_bits());
        words.extend(self.heights.iter().map(|height| height.to_bits()));
        words
    }

    /// Those of the goals that can be reached at all.
    pub fn place_goals(&self, goals: &[Point]) -> impl Iterator<Item = Goal> {
        let numbered = goals.iter().zip(1..);
        numbered
            .filter(|(goal, _)| goal.iter().all(|side| side.abs() < 1e9))
            .filter_map(|(goal, number)| self.place_goal(*goal, number))
    }

    /// A goal in a wall or outside the bounds is reached at the nearest open cell.
    fn place_goal(&self, goal: Point, number: u32) -> Option<Goal> {
        let clamped = [0, 1].map(|axis| cell_at(goal)[axis].clamp(0, self.size[axis] - 1));
        let wall = self.index(clamped).filter(|index| self.walls[*index]);
        let cell = match wall.map(|index| self.nearest[index]) {
            None => clamped,
            Some(NO_CELL) => return None,
            Some(packed) => [(packed & 0x7FFF) as i32, (packed >> 15) as i32],
        };
        let at = [0, 1].map(|axis| {
            let start = cell[axis] as f32;
            goal[axis].clamp(start + OFF_THE_WALL, start + 1.0 - OFF_THE_WALL)
        });
        let (aim, distance, number) = match cell == cell_at(goal) {
            true => (at, 0.0, number),
            false => (middle(cell), between(at, goal), 0),
        };
        Some(Goal {
            cell,
            at,
            aim,
            distance,
            number,
        })
    }

    pub fn index(&self, [x, y]: Cell) -> Option<usize> {
        let [width, height] = self.size;
        ((0..width).contains(&x) && (0..height).contains(&y)).then(|| (y * width + x) as usize)
    }

    pub fn cell(&self, index: usize) -> Cell {
        [index as i32 % self.size[0], index as i32 / self.size[0]]
    }

    /// No way leads outside the bounds.
    fn is_blocked(&self, cell: Cell) -> bool {
        self.index(cell).is_none_or(|index| self.walls[index])
    }

    /// The first wall on the line between two points.
    pub fn obstruction(&self, from: Point, to: Point) -> Option<Cell> {
        let (mut cell, last) = (cell_at(from), cell_at(to));
        let step = [0, 1].map(|axis| (last[axis] - cell[axis]).signum());
        let pace = [0, 1].map(|axis| (to[axis] - from[axis]).abs().recip());
        let mut next = [0, 1]
            .map(|axis| ((cell[axis] + step[axis].max(0)) as f32 - from[axis]).abs() * pace[axis]);
        while cell != last {
            let axis = usize::from(cell[0] == last[0] || cell[1] != last[1] && next[1] < next[0]);
            cell[axis] += step[axis];
            next[axis] += pace[axis];
            if self.is_blocked(cell) {
                return Some(cell);
            }
        }
        None
    }

    /// If exactly one of the four cells round a grid point is a wall, the diagonal away from it.
    pub fn outward(&self, [x, y]: Cell) -> Option<Point> {
        let around = [[0, 0], [1, 0], [0, 1], [1, 1]].into_iter();
        let mut walls = around.filter(|[left, up]| self.is_blocked([x - left, y - up]));
        let only = walls.next().filter(|_| walls.next().is_none())?;
        Some(only.map(|side| side as f32 * 2.0 - 1.0))
    }

    /// For each cell, the nearest one of the other kind, by handing them on in two sweeps.
    async fn nearest_of_other_kind(&self, slice: &Slice) -> Vec<u32> {
        let [width, height] = self.size;
        let mut best = vec![(i32::MAX, [0_i16; 2]); self.walls.len()];
        let mut offer = |cell: Cell, index: usize, [right, down]: Cell| {
            let neighbor = [cell[0] + right, cell[1] + down];
            let Some(other) = self.index(neighbor) else {
                return;
            };
            let found = match (self.walls[other] != self.walls[index], best[other]) {
                (true, _) => neighbor,
                (false, (i32::MAX, _)) => return,
                (false, (_, found)) => found.map(i32::from),
            };
            let far = (found[0] - cell[0]).pow(2) + (found[1] - cell[1]).pow(2);
            if far < best[index].0 {
                best[index] = (far, found.map(|side| side as i16));
            }
        };
        for back in [-1, 1] {
            let along = |step, length| if back < 0 { step } else { length - 1 - step };
            for y in (0..height).map(|step| along(step, height)) {
                slice.check().await;
                for x in (0..width).map(|step| along(step, width)) {
                    for neighbor in [[back, 0], [0, back], [back, back], [-back, back]] {
                        offer([x, y], (y * width + x) as usize, neighbor);
                    }
                }
                for x in (0..width).rev().map(|step| along(step, width)) {
                    offer([x, y], (y * width + x) as usize, [-back, 0]);
                }
            }
        }
        let packed = |(far, [x, y]): (i32, [i16; 2])| {
            if far == i32::MAX {
                NO_CELL
            } else {
                x as u32 | (y as u32) << 15
            }
        };
        best.into_iter().map(packed).collect()
    }
}
