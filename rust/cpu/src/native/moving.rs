//! `move.glsl`.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::TILE;

use super::Pass;

/// The shader takes tiles of words; here an element goes whole with its first word.
pub fn move_elements(pass: &Pass, tiles: Range<u32>, _: [u32; 2]) {
    let moved: kernels::Move<_> = pass.arguments();
    let count = moved.counter.live_count(moved.capacity);
    let (source, target) = (
        moved.source.words_at(moved.from, 0),
        moved.target.words_at(moved.to, 0),
    );
    let first_of = |tile: u32| (tile * TILE).div_ceil(moved.words.max(1)).min(count) as usize;
    for place in first_of(tiles.start)..first_of(tiles.end) {
        let element = if moved.gathers {
            moved.indices.get(place) as usize
        } else {
            place
        };
        target.copy_from(place, source, element, moved.words);
    }
}
