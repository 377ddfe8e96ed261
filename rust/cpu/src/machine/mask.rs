//! A set of lanes.

use crate::simd::{LANES, LaneBits, Simd};

pub const MAX_CHUNKS: usize = 64;

/// For each number from 0 to `invocations`, the lanes of a batch whose local index is less.
pub fn lanes_below(invocations: usize, chunks_in_a_group: usize) -> Vec<[LaneBits; MAX_CHUNKS]> {
    let mut lanes = [0; MAX_CHUNKS];
    let mut table = vec![lanes];
    for index in 0..invocations {
        for chunk in (index / LANES..MAX_CHUNKS).step_by(chunks_in_a_group) {
            lanes[chunk] |= 1 << (index % LANES);
        }
        table.push(lanes);
    }
    table
}

#[derive(Clone, Copy)]
pub struct Mask {
    /// A bit for each chunk that has a lane in the set.
    pub chunks: u64,
    lanes: [LaneBits; MAX_CHUNKS],
}

impl Mask {
    pub const NONE: Self = Self {
        chunks: 0,
        lanes: [0; MAX_CHUNKS],
    };

    pub const FIRST_CHUNK: Self = {
        let mut lanes = [0; MAX_CHUNKS];
        lanes[0] = LaneBits::MAX;
        Self { chunks: 1, lanes }
    };

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.chunks == 0
    }

    /// One more than the last chunk in the set.
    pub fn chunk_span(&self) -> usize {
        MAX_CHUNKS - self.chunks.leading_zeros() as usize
    }

    #[inline(always)]
    pub fn lanes(&self, chunk: usize) -> LaneBits {
        self.lanes[chunk % MAX_CHUNKS]
    }

    /// To the lanes of all chunks.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const LaneBits {
        self.lanes.as_ptr()
    }

    /// Changes a chunk's lanes and not `chunks`, which [`Self::recount`] then puts right.
    #[inline(always)]
    pub fn set_lanes(&mut self, chunk: usize, lanes: LaneBits) {
        self.lanes[chunk % MAX_CHUNKS] = lanes;
    }

    /// Sets `count` lanes from the start of `chunk` on.
    pub fn set_run(&mut self, chunk: usize, count: usize) {
        let end = chunk + count / LANES;
        self.lanes[chunk..end].fill(LaneBits::MAX);
        if !count.is_multiple_of(LANES) {
            self.lanes[end] = (1 << (count % LANES)) - 1;
        }
    }

    #[inline(always)]
    pub fn recount<S: Simd>(&mut self, simd: S) {
        self.chunks = !simd.sets_equal_to(&self.lanes, 0);
    }

    /// A bit for each chunk whose lanes are all in the set.
    #[inline(always)]
    pub fn full_chunks<S: Simd>(&self, simd: S) -> u64 {
        simd.sets_equal_to(&self.lanes, LaneBits::MAX)
    }

    /// The lanes of the set that `chosen` has, and the rest.
    #[inline(always)]
    pub fn split<S: Simd>(
        &self,
        simd: S,
        chosen: &[LaneBits; MAX_CHUNKS],
        [with, without]: &mut [Self; 2],
    ) {
        let [mut taken, mut rest] = [self.lanes; 2];
        for chunk in 0..MAX_CHUNKS {
            taken[chunk] &= chosen[chunk];
            rest[chunk] &= !chosen[chunk];
        }
        (with.lanes, without.lanes) = (taken, rest);
        with.recount(simd);
        without.recount(simd);
    }

    /// Unlike an assignment, this is short enough to be inlined.
    #[inline(always)]
    pub fn copy(&mut self, other: &Self) {
        (self.chunks, self.lanes) = (other.chunks, other.lanes);
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.chunks |= other.chunks;
        for (lanes, other) in self.lanes.iter_mut().zip(&other.lanes) {
            *lanes |= other;
        }
    }
}
