//! Solves one layer of a flow field with no costs: the shortest way from each cell to a goal.
//! `flow.glslinc` describes what it writes. All lengths are in cells.
//!
//! A shortest way is straight but for the corners that it bends round. So each cell keeps a
//! *waypoint*, which is the goal or the last such corner, and Dijkstra's search hands waypoints on
//! to the neighbours that can see them too.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use compute_nodes_runtime::Slice;

use super::map::{
    CELLS_IN_A_STEP, CLEARANCE, Cell, Goal, Map, NO_WAY, OFF_THE_WALL, Point, between, cell_at,
    middle,
};

const NO_WAYPOINT: u32 = u32::MAX;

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

    fn add_goal(&mut self, goal: Goal) {
        let waypoint = self.add(Waypoint {
            at: goal.at,
            aim: goal.aim,
            distance: goal.distance,
            next: NO_WAYPOINT,
            goal: goal.number,
        });
        let index = self.map.index(goal.cell).expect("it is inside");
        self.offer(index, self.via(waypoint, middle(goal.cell)), waypoint);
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
            return NO_WAY;
        };
        // An agent would come to rest at an aim in its own cell.
        while cell_at(waypoint.aim) == cell && waypoint.next != NO_WAYPOINT {
            waypoint = &self.waypoints[waypoint.next as usize];
        }
        let rest = distance - between(middle(cell), waypoint.aim);
        [waypoint.aim[0], waypoint.aim[1], rest, waypoint.goal as f32]
    }
}

/// Gives the bytes of one layer of `FlowCells`.
pub(super) async fn solve(map: &Map, goals: &[Point], slice: &Slice) -> Vec<u8> {
    let count = map.walls.len();
    let mut search = Search {
        map,
        waypoints: Vec::new(),
        corners: HashMap::new(),
        cells: vec![(f32::INFINITY, NO_WAYPOINT); count],
        open: BinaryHeap::new(),
    };
    map.place_goals(goals)
        .for_each(|goal| search.add_goal(goal));
    while !search.open.is_empty() {
        search.step();
        slice.check().await;
    }
    let mut ways = Vec::with_capacity(count * 16);
    for index in 0..count {
        if index % CELLS_IN_A_STEP == 0 {
            slice.check().await;
        }
        ways.extend(bytemuck::bytes_of(&search.way(index)));
    }
    ways
}
