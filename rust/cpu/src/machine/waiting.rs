//! The lanes that have gone ahead, and the blocks at which they wait for the others.

use super::mask::Mask;

#[derive(Default)]
pub struct Waiting {
    /// For each block; empty unless it is among `blocks`.
    lanes: Vec<Mask>,
    /// The earliest last.
    blocks: Vec<usize>,
}

impl Waiting {
    pub fn reset(&mut self, block_count: usize) {
        for block in self.blocks.drain(..) {
            self.lanes[block].chunks = 0;
        }
        self.lanes
            .resize(block_count.max(self.lanes.len()), Mask::NONE);
    }

    /// There must be some `lanes`.
    #[inline(always)]
    pub fn add(&mut self, block: usize, lanes: &Mask) {
        if !self.lanes[block].is_empty() {
            return self.lanes[block].add(lanes);
        }
        self.lanes[block].copy(lanes);
        let place = self.blocks.iter().rposition(|&other| other > block);
        self.blocks
            .insert(place.map_or(0, |place| place + 1), block);
    }

    /// Puts the lanes of the earliest block in `active`, and gives that block.
    #[inline(always)]
    pub fn take_earliest(&mut self, active: &mut Mask) -> Option<usize> {
        let block = self.blocks.pop()?;
        active.copy(&self.lanes[block]);
        self.lanes[block].chunks = 0;
        Some(block)
    }

    /// Sends the active lanes to `target`, and activates those of the earliest block.
    #[inline(always)]
    pub fn go_on(&mut self, target: usize, active: &mut Mask) -> usize {
        if self.blocks.last().is_none_or(|&earliest| earliest > target) {
            return target;
        }
        self.add(target, active);
        self.take_earliest(active).unwrap_or(target)
    }
}
