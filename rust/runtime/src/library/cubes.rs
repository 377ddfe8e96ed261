//! The triangles of marching cubes (Lorensen and Cline, 1987), worked out from one rule: on each face
//! of a cell, solid corners that share no edge stay apart. Two cells agree on the face between them,
//! so the surface has no holes.
//!
//! Bit 0, 1 and 2 of a corner's number are its x, y and z, and bit `c` of a case says that corner
//! `c` is solid.

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const MOST_TRIANGLES_IN_A_CELL: u32 = 5;
pub const CASE_WORDS: usize = 1 + MOST_TRIANGLES_IN_A_CELL as usize;

/// An edge's lower corner, plus eight times its axis.
type Edge = u8;

/// For each case, the number of triangles and then a word for each, whose low three bytes are edges.
pub static CASES: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let words = |case| {
        let triangles = triangles(case);
        let mut words = [0; CASE_WORDS];
        words[0] = triangles.len() as u32;
        for (word, [a, b, c]) in words[1..].iter_mut().zip(triangles) {
            *word = u32::from_le_bytes([a, b, c, 0]);
        }
        words
    };
    (0..=u8::MAX).flat_map(words).collect()
});

fn edge(corner: u8, other: u8) -> Edge {
    corner & other | ((corner ^ other).trailing_zeros() as u8) << 3
}

/// Each face's corners, anticlockwise as seen from outside.
fn faces() -> impl Iterator<Item = [u8; 4]> {
    (0..3).flat_map(|axis| {
        let [far, u, v] = [0, 1, 2].map(|turn| 1 << ((axis + turn) % 3));
        [
            [0, v, u | v, u],
            [0, u, u | v, v].map(|corner| corner | far),
        ]
    })
}

/// They are clockwise as seen from the open side, which is Godot's front.
fn triangles(case: u8) -> Vec<[Edge; 3]> {
    let mut next = BTreeMap::new();
    for face in faces() {
        let is_solid = |place: &usize| case >> face[place % 4] & 1 == 1;
        let edge_after = |place: usize| edge(face[place % 4], face[(place + 1) % 4]);
        for before in (0..4).filter(|place| !is_solid(place) && is_solid(&(place + 1))) {
            let last = (before + 1..).take_while(is_solid).last().unwrap_or(before);
            next.insert(edge_after(last), edge_after(before));
        }
    }
    let mut triangles = Vec::new();
    while let Some(first) = next.keys().next().copied() {
        let mut outline: Vec<_> =
            std::iter::successors(Some(first), |edge| next.remove(edge)).collect();
        outline.pop();
        triangles.extend(fill(&outline).1);
    }
    triangles
}

/// The triangles in an outline that have the shortest diagonals, and the cost of those.
fn fill(outline: &[Edge]) -> (u32, Vec<[Edge; 3]>) {
    let last = outline.len() - 1;
    let with_apex = |apex: usize| {
        let (mut cost, mut triangles) = (0, vec![[outline[0], outline[apex], outline[last]]]);
        for part in [&outline[..=apex], &outline[apex..]]
            .into_iter()
            .filter(|part| part.len() > 2)
        {
            let filled = fill(part);
            cost += filled.0 + diagonal_cost(part[0], part[part.len() - 1]);
            triangles.extend(filled.1);
        }
        (cost, triangles)
    };
    (1..last).map(with_apex).min().unwrap_or_default()
}

/// A diagonal within a face could be the neighbouring cell's too, and would then have four triangles.
const WITHIN_A_FACE: u32 = 1000;

fn diagonal_cost(from: Edge, to: Edge) -> u32 {
    // In half cells.
    let middle =
        |edge: Edge| [0, 1, 2].map(|axis| (edge >> axis & 1) * 2 + u8::from(edge >> 3 == axis));
    let pairs = || middle(from).into_iter().zip(middle(to));
    match pairs().any(|(a, b)| a == b && a != 1) {
        true => WITHIN_A_FACE,
        false => pairs().map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_fits_the_table_and_has_no_diagonal_within_a_face() {
        for case in 1..u8::MAX {
            let triangles = triangles(case);
            assert!(
                (1..=MOST_TRIANGLES_IN_A_CELL as usize).contains(&triangles.len()),
                "{case}"
            );
            let sides: Vec<_> = triangles
                .iter()
                .flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)])
                .collect();
            for &(from, to) in &sides {
                let is_diagonal = sides.contains(&(to, from));
                assert_ne!(
                    is_diagonal,
                    diagonal_cost(from, to) == WITHIN_A_FACE,
                    "{case}"
                );
            }
        }
    }
}
