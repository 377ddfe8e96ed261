//! Solves a flow field: the shortest way from each cell to a goal, and each cell's nearest wall.
//! `flow.glslinc` describes what it writes. All lengths are in cells.
//!
//! A shortest way is straight but for the corners that it bends round. So each cell keeps a
//! *waypoint*, which is the goal or the last such corner, and Dijkstra's search hands waypoints on
//! to the neighbours that can see them too.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::flow::FlowArea;
use compute_nodes_runtime::Slice;

/// How many cells are searched between two looks at the clock.
const CELLS_IN_A_STEP: usize = 1024;

type Point = [f32; 2];
type Cell = [i32; 2];

/// How far a corner's waypoint lies off its wall, so that no line of sight runs along an edge.
const OFF_THE_WALL: f32 = 0.01;
/// How far off the corner agents are told to pass.
const CLEARANCE: f32 = 0.3;
const NO_WAYPOINT: u32 = u32::MAX;
const NO_CELL: u32 = 0x7FFF_FFFF;

pub(super) struct Map {
    size: Cell,
    walls: Vec<bool>,
    /// For each cell, the nearest one of the other kind.
    nearest: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Waypoint {
    at: Point,
    /// Where agents head instead.
    aim: Point,
    /// To the goal.
    distance: f32,
    next: u32,
    /// If it is a goal itself, its number from 1.
    goal: u32,
}

struct Search<'a> {
    map: &'a Map,
    waypoints: Vec<Waypoint>,
    /// The best waypoint so far at each corner.
    corners: HashMap<Cell, u32>,
    /// For each cell, its distance and its waypoint.
    cells: Vec<(f32, u32)>,
    open: BinaryHeap<Reverse<u64>>,
}

fn between(a: Point, b: Point) -> f32 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (x * x + y * y).sqrt()
}

fn middle(cell: Cell) -> Point {
    cell.map(|side| side as f32 + 0.5)
}

fn cell_at(point: Point) -> Cell {
    point.map(|side| side.floor() as i32)
}

impl Map {
    pub async fn new(size: [usize; 2], walls: Vec<bool>, slice: &Slice) -> Self {
        let mut map = Self {
            size: size.map(|side| side as i32),
            walls,
            nearest: Vec::new(),
        };
        map.nearest = map.nearest_of_other_kind(slice).await;
        map
    }
    fn index(&self, [x, y]: Cell) -> Option<usize> {
        let [width, height] = self.size;
        ((0..width).contains(&x) && (0..height).contains(&y)).then(|| (y * width + x) as usize)
    }

    fn cell(&self, index: usize) -> Cell {
        [index as i32 % self.size[0], index as i32 / self.size[0]]
    }

    /// No way leads outside the bounds.
    fn is_blocked(&self, cell: Cell) -> bool {
        self.index(cell).is_none_or(|index| self.walls[index])
    }

    /// The first wall on the line between two points.
    fn obstruction(&self, from: Point, to: Point) -> Option<Cell> {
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
    fn outward(&self, [x, y]: Cell) -> Option<Point> {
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

impl Search<'_> {
    fn add(&mut self, waypoint: Waypoint) -> u32 {
        self.waypoints.push(waypoint);
        self.waypoints.len() as u32 - 1
    }

    fn via(&self, waypoint: u32, point: Point) -> f32 {
        let Waypoint { at, distance, .. } = self.waypoints[waypoint as usize];
        distance + between(at, point)
    }

    fn offer(&mut self, index: usize, distance: f32, waypoint: u32) {
        if distance < self.cells[index].0 {
            self.cells[index] = (distance, waypoint);
            self.open
                .push(Reverse(u64::from(distance.to_bits()) << 32 | index as u64));
        }
    }

    /// A goal in a wall or outside the bounds is reached at the nearest open cell.
    fn add_goal(&mut self, goal: Point, number: u32) {
        let clamped = [0, 1].map(|axis| cell_at(goal)[axis].clamp(0, self.map.size[axis] - 1));
        let cell = match self
            .map
            .index(clamped)
            .filter(|index| self.map.walls[*index])
            .map(|index| self.map.nearest[index])
        {
            None => clamped,
            Some(NO_CELL) => return,
            Some(packed) => [(packed & 0x7FFF) as i32, (packed >> 15) as i32],
        };
        let is_open = cell == cell_at(goal);
        let inside = |axis: usize| {
            goal[axis].clamp(
                cell[axis] as f32 + OFF_THE_WALL,
                cell[axis] as f32 + 1.0 - OFF_THE_WALL,
            )
        };
        let at = [0, 1].map(inside);
        let (distance, goal) = if is_open {
            (0.0, number)
        } else {
            (between(at, goal), 0)
        };
        let aim = if is_open { at } else { middle(cell) };
        let waypoint = self.add(Waypoint {
            at,
            aim,
            distance,
            next: NO_WAYPOINT,
            goal,
        });
        let index = self.map.index(cell).expect("it is inside");
        self.offer(index, self.via(waypoint, middle(cell)), waypoint);
    }

    /// The first wall between a cell and a waypoint. There is none if the cells on both sides of
    /// the line see that waypoint, as no wall fits between their lines.
    fn obstruction(&self, cell: Cell, waypoint: u32) -> Option<Cell> {
        let (from, to) = (middle(cell), self.waypoints[waypoint as usize].at);
        let offset = [to[0] - from[0], to[1] - from[1]];
        let major = usize::from(offset[1].abs() > offset[0].abs());
        let sees = |cell| {
            self.map
                .index(cell)
                .is_some_and(|index| self.cells[index].1 == waypoint)
        };
        let mut ahead = cell;
        ahead[major] += offset[major].signum() as i32;
        let mut aside = ahead;
        aside[1 - major] += offset[1 - major].signum() as i32;
        match sees(ahead) && (offset[1 - major].abs() < 0.5 || sees(aside)) {
            true => None,
            false => self.map.obstruction(from, to),
        }
    }

    /// The waypoint at this grid point, if that is a corner which can be reached from `next`.
    fn corner(&mut self, point: Cell, next: u32) -> Option<u32> {
        let outward = self.map.outward(point)?;
        let off = |by: f32| [0, 1].map(|axis| point[axis] as f32 + outward[axis] * by);
        let (at, known) = (off(OFF_THE_WALL), self.corners.get(&point).copied());
        let distance = self.via(next, at);
        let is_no_better =
            known.is_some_and(|known| self.waypoints[known as usize].distance <= distance + 1e-3);
        if is_no_better
            || self
                .map
                .obstruction(at, self.waypoints[next as usize].at)
                .is_some()
        {
            return known;
        }
        let waypoint = self.add(Waypoint {
            at,
            aim: off(CLEARANCE),
            distance,
            next,
            goal: 0,
        });
        self.corners.insert(point, waypoint);
        Some(waypoint)
    }

    /// Offers a waypoint to a cell, or else the corners round which it can be reached. Says
    /// whether a wall was in the way.
    fn try_waypoint(&mut self, waypoint: u32, (cell, index): (Cell, usize)) -> bool {
        let (here, (best, own)) = (middle(cell), self.cells[index]);
        let straight = self.via(waypoint, here);
        if own == waypoint || straight >= best {
            return false;
        }
        let Some(wall) = self.obstruction(cell, waypoint) else {
            self.offer(index, straight, waypoint);
            return false;
        };
        for [x, y] in [wall, cell] {
            for point in [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]] {
                if let Some(corner) = self.corner(point, waypoint)
                    && self.via(corner, here) < self.cells[index].0
                    && self.obstruction(cell, corner).is_none()
                {
                    self.offer(index, self.via(corner, here), corner);
                }
            }
        }
        true
    }

    /// Offers a cell's way to an open neighbour.
    fn extend(&mut self, from: Cell, waypoint: u32, (cell, index): (Cell, usize)) {
        // A cell that touches a corner may be past it already, and must not be sent back.
        let Waypoint { at, next, .. } = self.waypoints[waypoint as usize];
        if next != NO_WAYPOINT && between(at, middle(cell)) < 1.6 {
            self.try_waypoint(next, (cell, index));
        }
        if !self.try_waypoint(waypoint, (cell, index)) {
            return;
        }
        // Where no one corner is in sight of both, the way leads through the middle of the cell.
        let (at, distance) = (middle(from), self.via(waypoint, middle(from)));
        if distance + 1.01 < self.cells[index].0 {
            let through = self.add(Waypoint {
                at,
                aim: at,
                distance,
                next: waypoint,
                goal: 0,
            });
            self.offer(index, distance + 1.0, through);
        }
    }

    fn step(&mut self) {
        for _ in 0..CELLS_IN_A_STEP {
            let Some(Reverse(entry)) = self.open.pop() else {
                return;
            };
            let index = entry as u32 as usize;
            let ((distance, waypoint), [x, y]) = (self.cells[index], self.map.cell(index));
            if u64::from(distance.to_bits()) != entry >> 32 {
                continue;
            }
            for cell in [[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]] {
                if let Some(index) = self.map.index(cell).filter(|index| !self.map.walls[*index]) {
                    self.extend([x, y], waypoint, (cell, index));
                }
            }
        }
    }

    fn way(&self, index: usize) -> [f32; 4] {
        let ((distance, waypoint), cell) = (self.cells[index], self.map.cell(index));
        let Some(mut waypoint) = self.waypoints.get(waypoint as usize) else {
            return [0.0, 0.0, 0.0, -1.0];
        };
        // An agent would come to rest at an aim in its own cell.
        while cell_at(waypoint.aim) == cell && waypoint.next != NO_WAYPOINT {
            waypoint = &self.waypoints[waypoint.next as usize];
        }
        let rest = distance - between(middle(cell), waypoint.aim);
        [waypoint.aim[0], waypoint.aim[1], rest, waypoint.goal as f32]
    }
}

/// Gives the bytes of `FlowCells` and of `FlowWalls`.
pub(super) async fn solve(
    map: &Map,
    area: FlowArea,
    goals: &[Point],
    slice: &Slice,
) -> Vec<Vec<u8>> {
    let count = map.walls.len();
    let mut search = Search {
        map,
        waypoints: Vec::new(),
        corners: HashMap::new(),
        cells: vec![(f32::INFINITY, NO_WAYPOINT); count],
        open: BinaryHeap::new(),
    };
    for (goal, number) in goals.iter().zip(1..) {
        let goal = area.in_cells(*goal);
        if goal.iter().all(|side| side.abs() < 1e9) {
            search.add_goal(goal, number);
        }
    }
    while !search.open.is_empty() {
        search.step();
        slice.check().await;
    }
    let (mut ways, mut walls) = (
        Vec::with_capacity(count * 16),
        Vec::with_capacity(count * 4),
    );
    for (index, nearest) in map.nearest.iter().enumerate() {
        if index % CELLS_IN_A_STEP == 0 {
            slice.check().await;
        }
        walls.extend((nearest | u32::from(map.walls[index]) << 31).to_le_bytes());
        ways.extend(bytemuck::bytes_of(&search.way(index)));
    }
    vec![ways, walls]
}
