//! Solves one layer of a flow field whose cells have costs. All lengths are in cells.
//!
//! A cheapest way bends wherever the cost changes, so no waypoint serves for long. Dijkstra's search
//! goes over the cells' corners instead, in straight steps in 32 directions, which makes a way at most
//! 1.3% too long, and it lets a way bend between two corners too. Each cell then heads for the best
//! of the corners round it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f32::consts::FRAC_1_SQRT_2;

use compute_nodes_runtime::Slice;
use glam::{IVec2, Vec2, ivec2, vec2};
use smallvec::SmallVec;

use super::map::{CELLS_IN_A_STEP, CLEARANCE, Goal, Map, NO_WAY, Point};

/// The longest step along an axis.
const REACH: i32 = 3;
/// The cells of wall round the field, so that no step leaves the arrays.
const BORDER: i32 = REACH + 2;
/// A corner's `next` has this bit if it is a goal's index.
const TO_GOAL: u32 = 1 << 31;
const SIDES: [IVec2; 4] = [IVec2::X, IVec2::NEG_X, IVec2::Y, IVec2::NEG_Y];

/// A straight line, by offsets in the arrays.
struct Line {
    end: isize,
    length: f32,
    /// Each cell that it crosses, and for how far. Along an edge, it takes the cheaper of two.
    parts: Vec<([isize; 2], f32)>,
}

#[derive(Clone, Copy)]
struct Way {
    distance: f32,
    aim: Vec2,
    /// The number of the goal that it aims at, or 0.
    goal: u32,
}

/// A corner has the index of the cell whose first corner it is.
struct Search {
    stride: i32,
    /// Infinite for a wall.
    costs: Vec<f32>,
    goals: Vec<Goal>,
    /// For each corner, its distance and the next corner of its way.
    corners: Vec<(f32, u32)>,
    open: BinaryHeap<Reverse<(u32, u32)>>,
}

fn square(reach: i32) -> impl Iterator<Item = IVec2> + Clone {
    (-reach..=reach).flat_map(move |y| (-reach..=reach).map(move |x| ivec2(x, y)))
}

/// The corners round the middle of the cell at the origin.
fn corners_around() -> impl Iterator<Item = IVec2> + Clone {
    square(REACH).filter(|corner| corner.min_element() > -REACH)
}

impl Search {
    fn index(&self, cell: IVec2) -> usize {
        self.offset(cell + BORDER) as usize
    }

    fn offset(&self, step: IVec2) -> isize {
        (step.y * self.stride + step.x) as isize
    }

    fn cell(&self, index: usize) -> IVec2 {
        ivec2(index as i32 % self.stride, index as i32 / self.stride) - BORDER
    }

    /// Both points are measured from one cell's first corner.
    fn line(&self, from: Vec2, to: Vec2) -> Line {
        let (span, mut cuts) = (to - from, vec![0.0, 1.0]);
        for axis in (0..2).filter(|axis| span[*axis] != 0.0) {
            let edges = from.min(to)[axis].ceil() as i32..=from.max(to)[axis].floor() as i32;
            cuts.extend(edges.map(|edge| (edge as f32 - from[axis]) / span[axis]));
        }
        cuts.sort_by(f32::total_cmp);
        let pairs = cuts.windows(2).filter(|pair| pair[1] - pair[0] > 1e-6);
        let parts = pairs.map(|pair| {
            let middle = from + span * pair[0].midpoint(pair[1]);
            let sides = [middle.floor(), middle.ceil() - 1.0];
            let length = span.length() * (pair[1] - pair[0]);
            (sides.map(|cell| self.offset(cell.as_ivec2())), length)
        });
        Line {
            end: self.offset(to.floor().as_ivec2()),
            length: span.length(),
            parts: parts.filter(|part| part.1 > 0.0).collect(),
        }
    }

    fn cost_along(&self, line: &Line, start: usize) -> f32 {
        let cost = |offset| self.costs[start.wrapping_add_signed(offset)];
        let parts = line.parts.iter();
        parts
            .map(|([one, other], length)| cost(*one).min(cost(*other)) * length)
            .sum()
    }

    /// The costs of the four cells round a corner, row by row.
    fn costs_around(&self, corner: usize) -> [f32; 4] {
        let row = self.stride as usize;
        [corner - row - 1, corner - row, corner - 1, corner].map(|cell| self.costs[cell])
    }

    fn offer(&mut self, corner: usize, distance: f32, next: u32) {
        if distance >= self.corners[corner].0 {
            return;
        }
        // No way leads between two walls that touch.
        let [a, b, c, d] = self.costs_around(corner).map(f32::is_infinite);
        if !(a && d || b && c) {
            self.corners[corner] = (distance, next);
            self.open.push(Reverse((distance.to_bits(), corner as u32)));
        }
    }

    /// The goal's index in the arrays, and its place from there. That is on no line through two corners.
    fn locate(&self, goal: &Goal) -> (usize, Vec2) {
        let cell = IVec2::from(goal.cell);
        let place = Vec2::from(goal.at) - cell.as_vec2() + vec2(1e-3, 3e-4);
        (self.index(cell), place)
    }

    fn add_goal(&mut self, number: usize) {
        let goal = self.goals[number];
        let (start, place) = self.locate(&goal);
        let mut bends = vec![place];
        // From dear ground the cheapest way leads straight out, and only then on to a corner.
        for (axis, edge) in (1 - REACH..REACH).flat_map(|edge| [(0, edge), (1, edge)]) {
            let mut bend = place;
            bend[axis] = edge as f32 + 0.01_f32.copysign(edge as f32 - place[axis]);
            let beyond = start.wrapping_add_signed(self.offset(bend.floor().as_ivec2()));
            bends.extend(Some(bend).filter(|_| self.costs[beyond] < self.costs[start]));
        }
        for bend in bends {
            let so_far = goal.distance + self.cost_along(&self.line(place, bend), start);
            for corner in corners_around() {
                let line = self.line(bend, corner.as_vec2());
                let distance = so_far + self.cost_along(&line, start);
                let corner = start.wrapping_add_signed(line.end);
                self.offer(corner, distance, TO_GOAL | number as u32);
            }
        }
    }

    /// Offers the ways that cross a cell to a point on an edge between this corner and a nearer one.
    fn cross_to_edges(&mut self, corner: usize) {
        let (distance, at) = (self.corners[corner].0, |step| self.offset(step));
        let turns = SIDES.map(|along| [along.perp(), -along.perp()].map(|across| (along, across)));
        let offers = turns.as_flattened().iter().map(|&(along, across)| {
            let fall = distance - self.corners[corner.wrapping_add_signed(at(along))].0;
            let cost =
                self.costs[corner.wrapping_add_signed(at((along + across).min(IVec2::ZERO)))];
            let crossing = match fall > 0.0 && fall < cost * FRAC_1_SQRT_2 {
                true => (cost * cost - fall * fall).sqrt(),
                false => f32::INFINITY,
            };
            (corner.wrapping_add_signed(at(across)), distance + crossing)
        });
        for (start, distance) in SmallVec::<[_; 8]>::from_iter(offers) {
            self.offer(start, distance, corner as u32);
        }
    }

    async fn spread(&mut self, slice: &Slice) {
        let is_shortest = |step: &IVec2| {
            *step != IVec2::ZERO && (2..=REACH).all(|factor| step % factor != IVec2::ZERO)
        };
        let steps = square(REACH).filter(is_shortest);
        let steps = Vec::from_iter(steps.map(|step| self.line(Vec2::ZERO, step.as_vec2())));
        let mut count = 0;
        while let Some(Reverse((bits, corner))) = self.open.pop() {
            let (start, distance) = (corner as usize, self.corners[corner as usize].0);
            if distance.to_bits() != bits {
                continue;
            }
            for step in &steps {
                let end = start.wrapping_add_signed(step.end);
                if distance + step.length < self.corners[end].0 {
                    self.offer(end, distance + self.cost_along(step, start), corner);
                }
            }
            self.cross_to_edges(start);
            count += 1;
            if count % CELLS_IN_A_STEP == 0 {
                slice.check().await;
            }
        }
    }

    /// Where agents head from a cell whose way leads to this corner: past it on its cheaper side, and
    /// outside their own cell, in which they would come to rest.
    fn aim(&self, cell: IVec2, mut corner: u32) -> Vec2 {
        while corner & TO_GOAL == 0 {
            let costs = self.costs_around(corner as usize);
            let dearest = costs.into_iter().fold(0.0, f32::max);
            let [a, b, c, d] = costs.map(|cost| f32::from(cost * 1.1 >= dearest));
            let away = vec2(a - b + c - d, a + b - c - d).clamp(Vec2::NEG_ONE, Vec2::ONE);
            let offset = (self.cell(corner as usize) - cell).as_vec2() + away * CLEARANCE;
            if (offset - 0.5).abs().max_element() > 0.51 {
                return cell.as_vec2() + offset;
            }
            corner = self.corners[corner as usize].1;
        }
        self.goals[(corner & !TO_GOAL) as usize].aim.into()
    }

    fn way_by_corners(&self, cell: IVec2, lines: &[Line]) -> Option<Way> {
        let (start, mut best) = (self.index(cell), (f32::INFINITY, 0));
        for line in lines.iter().filter(|_| self.costs[start].is_finite()) {
            let corner = start.wrapping_add_signed(line.end);
            let rest = self.corners[corner].0;
            if rest + line.length < best.0 {
                let distance = rest + self.cost_along(line, start);
                best = Some((distance, corner))
                    .filter(|_| distance < best.0)
                    .unwrap_or(best);
            }
        }
        best.0.is_finite().then(|| Way {
            distance: best.0,
            aim: self.aim(cell, best.1 as u32),
            goal: 0,
        })
    }

    fn head_for_goal(&self, goal: &Goal, ways: &mut [Option<Way>]) {
        let (start, place) = self.locate(goal);
        for step in square(REACH) {
            let line = self.line(place, step.as_vec2() + 0.5);
            let distance = goal.distance + self.cost_along(&line, start);
            let way = &mut ways[start.wrapping_add_signed(line.end)];
            if way.is_some_and(|way| distance < way.distance + 0.01) {
                *way = Some(Way {
                    distance,
                    aim: goal.aim.into(),
                    goal: goal.number,
                });
            }
        }
    }

    /// From dear ground, the cheapest way leads straight out, where no corner lies.
    fn head_for_neighbor(&self, index: usize, ways: &mut [Option<Way>]) {
        for side in SIDES {
            let other = index.wrapping_add_signed(self.offset(side));
            if let (Some(theirs), Some(own)) = (ways[other], &mut ways[index]) {
                let (cost, their_cost) = (self.costs[index], self.costs[other]);
                let mut distance = theirs.distance + cost.midpoint(their_cost);
                if their_cost * 2.0 < cost && theirs.distance < own.distance {
                    // The way need not go on to their middle.
                    let first = side.max(IVec2::ZERO);
                    let [a, b] = [first, first + side.perp().abs()]
                        .map(|end| self.corners[index.wrapping_add_signed(self.offset(end))].0);
                    distance = distance.min(a.midpoint(b) + cost / 2.0);
                }
                if distance < own.distance - 0.01 {
                    let aim = self.cell(other).as_vec2() + 0.5;
                    *own = Way {
                        distance,
                        aim,
                        goal: 0,
                    };
                }
            }
        }
    }
}

/// Gives the bytes of one layer of `FlowCells`.
pub(super) async fn solve(map: &Map, goals: &[Point], slice: &Slice) -> Vec<u8> {
    let padded = IVec2::from(map.size) + 2 * BORDER;
    let count = padded.element_product() as usize;
    let mut search = Search {
        stride: padded.x,
        costs: vec![f32::INFINITY; count],
        goals: map.place_goals(goals).collect(),
        corners: vec![(f32::INFINITY, 0); count],
        open: BinaryHeap::new(),
    };
    let cells = || (0..map.walls.len()).map(|index| IVec2::from(map.cell(index)));
    for ((cell, cost), is_wall) in cells().zip(&map.costs).zip(&map.walls) {
        let index = search.index(cell);
        search.costs[index] = if *is_wall { f32::INFINITY } else { *cost };
    }
    for number in 0..search.goals.len() {
        search.add_goal(number);
        slice.check().await;
    }
    search.spread(slice).await;

    // A line along a diagonal would pass through a corner.
    let middle = Vec2::splat(0.5);
    let ends = corners_around()
        .map(|corner| corner.as_vec2())
        .filter(|end| {
            let span = (end - middle).abs();
            span.x != span.y || span.x < 1.0
        });
    let lines = Vec::from_iter(ends.map(|end| search.line(middle, end)));
    let mut ways = vec![None; count];
    for cell in cells() {
        ways[search.index(cell)] = search.way_by_corners(cell, &lines);
        if cell.x == 0 {
            slice.check().await;
        }
    }
    for goal in &search.goals {
        search.head_for_goal(goal, &mut ways);
        slice.check().await;
    }
    let reached = ways.iter().zip(0_u32..);
    let reached =
        reached.filter_map(|(way, index)| Some((way.as_ref()?.distance.to_bits(), index)));
    let mut nearest_first = BinaryHeap::from_iter(reached.map(Reverse));
    while let Some(Reverse((_, index))) = nearest_first.pop() {
        search.head_for_neighbor(index as usize, &mut ways);
        if nearest_first.len() % CELLS_IN_A_STEP == 0 {
            slice.check().await;
        }
    }
    let words = cells().map(|cell| {
        let index = search.index(cell);
        ways[index].map_or(NO_WAY, |way| {
            let first = search.costs[index] * way.aim.distance(cell.as_vec2() + middle);
            [way.aim.x, way.aim.y, way.distance - first, way.goal as f32]
        })
    });
    words.flatten().flat_map(f32::to_le_bytes).collect()
}
