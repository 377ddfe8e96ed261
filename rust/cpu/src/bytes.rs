//! The only code that touches a buffer or an image. Every access goes through [`Elements`], which
//! knows how many elements fit, and compares each index with that after it has copied the index.
//!
//! Threads share this memory as a GPU's invocations do, and a shader may race on it. So no plain
//! reference to the bytes exists while they do, and every access goes through [`shared_memory`].

use std::hint::black_box;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;

use bytemuck::Pod;

use crate::shared_memory;
use crate::simd::{Chunk, LANES, LaneBits, Simd, each_lane, first_lane, lanes};

/// Borrowed memory. Copies alias each other, so one buffer can serve several ports.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a> {
    start: *mut u8,
    length: usize,
    writable: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: the memory is borrowed for `'a`, exclusively if it is writable; see the module's note.
unsafe impl Send for Bytes<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Bytes<'_> {}

impl<'a> Bytes<'a> {
    #[inline(always)]
    pub fn read_only(bytes: &'a [u8]) -> Self {
        let start = bytes.as_ptr().cast_mut();
        Self {
            start,
            length: bytes.len(),
            writable: false,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn writable(bytes: &'a mut [u8]) -> Self {
        let start = bytes.as_mut_ptr();
        Self {
            start,
            length: bytes.len(),
            writable: true,
            borrow: PhantomData,
        }
    }

    pub(crate) fn length(self) -> usize {
        self.length
    }

    pub(crate) fn is_writable(self) -> bool {
        self.writable
    }

    pub(crate) fn holds_atomics(self) -> bool {
        self.length == 0 || self.start.cast::<AtomicU32>().is_aligned()
    }

    /// As much of these `length` bytes as exists.
    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        let offset = offset.min(self.length);
        let length = length.min(self.length - offset);
        Self {
            start: self.start.wrapping_add(offset),
            length,
            ..self
        }
    }

    /// # Safety
    /// No other thread may be using the memory.
    pub(crate) unsafe fn clear(self) {
        if self.writable {
            // SAFETY: these are exactly the bytes that were borrowed for writing, and this thread's alone.
            unsafe { self.start.write_bytes(0, self.length) };
        }
    }

    /// Up to `wanted` elements, `stride` bytes apart from `offset` on: as many as fit.
    #[inline(always)]
    pub(crate) fn elements<T: Element>(
        self,
        offset: u32,
        stride: u32,
        wanted: u32,
    ) -> Elements<'a, T> {
        // Offsets are computed in 32 bits.
        let length = self.length.min(u32::MAX as usize) as u32;
        let room = length
            .checked_sub(offset)
            .and_then(|rest| rest.checked_sub(size_of::<T>() as u32));
        let count = match room {
            None => 0,
            Some(room)
                if u64::from(wanted.saturating_sub(1)) * u64::from(stride) <= room.into() =>
            {
                wanted
            }
            Some(room) => room / stride + 1,
        };
        let start = self.start.wrapping_add(offset as usize);
        Elements {
            start,
            stride,
            count,
            writable: self.writable,
            borrow: PhantomData,
        }
    }

    /// [`Self::elements`] of each run of `size` bytes.
    #[inline(always)]
    pub(crate) fn parts<T: Element>(
        self,
        size: usize,
        offset: u32,
        stride: u32,
        wanted: u32,
    ) -> Parts<'a, T> {
        let first = self.part(0, size);
        Parts {
            first: first.elements(offset, stride, wanted),
            size: first.length,
            room: self.length - first.length,
        }
    }

    /// The whole words, or none unless they are writable and aligned.
    pub(crate) fn atomics(self) -> &'a [AtomicU32] {
        if !self.writable || !self.start.cast::<AtomicU32>().is_aligned() {
            return &[];
        }
        // SAFETY: the words are aligned and borrowed for writing for `'a`, and atomics may be shared.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length / 4) }
    }
}

/// Invariant: `first` stays within the borrowed memory when it is moved by up to `room` bytes.
pub(crate) struct Parts<'a, T> {
    first: Elements<'a, T>,
    size: usize,
    room: usize,
}

impl<'a, T: Element> Parts<'a, T> {
    #[inline(always)]
    pub fn get(&self, part: u8) -> Option<Elements<'a, T>> {
        let shift = usize::from(part).wrapping_mul(self.size);
        (shift <= self.room).then_some(Elements {
            start: self.first.start.wrapping_add(shift),
            ..self.first
        })
    }
}

/// What one lane loads or stores at once: a byte, two bytes, or up to four words.
pub(crate) trait Element: Pod {
    const WORDS: usize = size_of::<Self>().div_ceil(4);
    fn words(self) -> [u32; 4];
    fn columns<S: Simd>(simd: S, rows: &[Self; LANES]) -> [Chunk; 4];
    fn rows<S: Simd>(simd: S, columns: &[Chunk; 4]) -> [Self; LANES];
}

macro_rules! each {
    ($type:ty, $lane:ident => $value:expr) => {{
        let mut rows: [$type; LANES] = bytemuck::Zeroable::zeroed();
        for ($lane, row) in rows.iter_mut().enumerate() {
            *row = $value;
        }
        rows
    }};
}

macro_rules! one_word_element {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn words(self) -> [u32; 4] {
                [self.into(), 0, 0, 0]
            }

            #[inline(always)]
            fn columns<S: Simd>(simd: S, rows: &[Self; LANES]) -> [Chunk; 4] {
                [lanes!(simd, lane => u32::from(rows[lane])), Chunk::ZERO, Chunk::ZERO, Chunk::ZERO]
            }

            #[inline(always)]
            fn rows<S: Simd>(_: S, [words, ..]: &[Chunk; 4]) -> [Self; LANES] {
                each!(Self, lane => words[lane] as Self)
            }
        }
    )*};
}
one_word_element!(u8, u16, u32);

impl Element for u64 {
    #[inline(always)]
    fn words(self) -> [u32; 4] {
        [self as u32, (self >> 32) as u32, 0, 0]
    }

    #[inline(always)]
    fn columns<S: Simd>(simd: S, rows: &[Self; LANES]) -> [Chunk; 4] {
        let [low, high] = simd.pair_columns(rows);
        [low, high, Chunk::ZERO, Chunk::ZERO]
    }

    #[inline(always)]
    fn rows<S: Simd>(_: S, [low, high, ..]: &[Chunk; 4]) -> [Self; LANES] {
        bytemuck::cast(each!([u32; 2], lane => [low[lane], high[lane]]))
    }
}

impl Element for [u32; 3] {
    #[inline(always)]
    fn words(self) -> [u32; 4] {
        [self[0], self[1], self[2], 0]
    }

    #[inline(always)]
    fn columns<S: Simd>(simd: S, rows: &[Self; LANES]) -> [Chunk; 4] {
        simd.columns(&each!([u32; 4], lane => rows[lane].words()))
    }

    #[inline(always)]
    fn rows<S: Simd>(_: S, [x, y, z, _]: &[Chunk; 4]) -> [Self; LANES] {
        each!(Self, lane => [x[lane], y[lane], z[lane]])
    }
}

impl Element for [u32; 4] {
    #[inline(always)]
    fn words(self) -> [u32; 4] {
        self
    }

    #[inline(always)]
    fn columns<S: Simd>(simd: S, rows: &[Self; LANES]) -> [Chunk; 4] {
        simd.columns(rows)
    }

    #[inline(always)]
    fn rows<S: Simd>(simd: S, columns: &[Chunk; 4]) -> [Self; LANES] {
        simd.rows(columns)
    }
}

/// Invariant: for every index under `count`, a whole `T` at `start + index * stride` lies in the
/// borrowed memory, and that product fits in 32 bits.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a, T> {
    start: *mut u8,
    stride: u32,
    count: u32,
    writable: bool,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Element> Elements<'a, T> {
    #[inline(always)]
    fn address(&self, index: u32) -> *mut T {
        self.start
            .wrapping_add(index as usize * self.stride as usize)
            .cast()
    }

    /// The words of one element; zeros if it is out of range.
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, index: u32) -> [u32; 4] {
        if index >= self.count {
            return [0; 4];
        }
        // SAFETY: the index is under `count`.
        unsafe { shared_memory::load(simd, self.address(index)) }.words()
    }

    /// The index of lane 0, if the active lanes name consecutive elements and all sixteen exist.
    #[inline(always)]
    fn run_start<S: Simd>(&self, simd: S, indices: &Chunk, active: LaneBits) -> Option<u32> {
        let lane = first_lane(active);
        let start = indices[lane].wrapping_sub(lane as u32);
        let (indices, run) = (simd.pin(*indices), Chunk::counting_from(simd, start));
        let follows = simd.true_lanes(&lanes!(simd, lane => indices[lane] == run[lane]));
        let fits = u64::from(start) + LANES as u64 <= self.count.into();
        (follows & active == active && fits).then_some(start)
    }

    /// How many of these chunks, from the first on, name adjacent elements that all exist.
    #[inline(always)]
    pub fn adjacent_chunks<S: Simd>(&self, simd: S, indices: &[Chunk]) -> usize {
        let Some(first) = indices
            .first()
            .filter(|_| self.stride as usize == size_of::<T>())
        else {
            return 0;
        };
        let most = indices
            .len()
            .min(self.count.saturating_sub(first[0]) as usize / LANES);
        let mut expected = Chunk::counting_from(simd, first[0]);
        for (count, indices) in indices[..most].iter().enumerate() {
            if simd.true_lanes(&lanes!(simd, lane => indices[lane] == expected[lane]))
                != LaneBits::MAX
            {
                return count;
            }
            expected = lanes!(simd, lane => expected[lane].wrapping_add(LANES as u32));
        }
        most
    }

    #[inline(always)]
    fn adjacent(&self, start: usize) -> Option<*mut [T; LANES]> {
        let exists = self.stride as usize == size_of::<T>()
            && start.saturating_add(LANES) <= self.count as usize;
        exists.then(|| self.start.cast::<T>().wrapping_add(start).cast())
    }

    /// Sixteen elements from `start` on, if they exist and are adjacent.
    #[inline(always)]
    pub fn load_adjacent<S: Simd>(&self, simd: S, start: usize) -> Option<[Chunk; 4]> {
        // SAFETY: `adjacent` found all sixteen in range.
        Some(T::columns(simd, &unsafe {
            shared_memory::load(simd, self.adjacent(start)?)
        }))
    }

    /// Starts fetching sixteen elements that will be needed soon. A batch reaches memory in bursts,
    /// which the processor's own prefetcher does not follow.
    #[inline(always)]
    pub fn prefetch(&self, start: usize) {
        #[cfg(target_arch = "x86_64")]
        for line in 0..T::WORDS {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            let address = self
                .start
                .cast::<T>()
                .wrapping_add(start)
                .wrapping_byte_add(line * size_of::<Chunk>());
            // SAFETY: a prefetch is a hint, and may name any address.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) };
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = start;
    }

    /// Says whether it could.
    #[inline(always)]
    pub fn store_adjacent<S: Simd>(&self, simd: S, start: usize, columns: &[Chunk; 4]) -> bool {
        let Some(address) = self.adjacent(start).filter(|_| self.writable) else {
            return false;
        };
        // SAFETY: the memory is writable, and `adjacent` found all sixteen elements in range.
        unsafe { shared_memory::store(simd, address, T::rows(simd, columns)) };
        true
    }

    /// As `store_adjacent`, for the active lanes. The others put back what is there, which would undo
    /// another thread's store to those elements.
    #[inline(always)]
    pub fn merge_adjacent<S: Simd>(
        &self,
        simd: S,
        start: usize,
        active: LaneBits,
        columns: &[Chunk; 4],
    ) -> bool {
        if active == LaneBits::MAX {
            return self.store_adjacent(simd, start, columns);
        }
        let Some(mut merged) = self.load_adjacent(simd, start) else {
            return false;
        };
        for word in 0..T::WORDS {
            merged[word] = columns[word].or_else(simd, active, &merged[word]);
        }
        self.store_adjacent(simd, start, &merged)
    }

    /// A chunk for each word of the elements. Active lanes that are out of range get zeros.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, indices: &Chunk, active: LaneBits) -> [Chunk; 4] {
        match self.load_regular(simd, indices, active) {
            Some(columns) => columns,
            None => self.gather(simd, indices, active),
        }
    }

    /// As [`Self::load`], if the active lanes name consecutive elements or all the same one.
    #[inline(always)]
    pub fn load_regular<S: Simd>(
        &self,
        simd: S,
        indices: &Chunk,
        active: LaneBits,
    ) -> Option<[Chunk; 4]> {
        // Two lanes tell which of the quick ways is worth checking.
        let first = indices[first_lane(active)];
        let last = indices[(active | 1).ilog2() as usize % LANES];
        if first != last
            && let Some(start) = self.run_start(simd, indices, active)
        {
            if let Some(columns) = self.load_adjacent(simd, start as usize) {
                return Some(columns);
            }
            let rows = each!(T, lane => {
                // SAFETY: `run_start` found sixteen elements in range.
                unsafe { shared_memory::load(simd, self.address(start + lane as u32)) }
            });
            return Some(T::columns(simd, &rows));
        }
        let indices = simd.pin(*indices);
        let is_same = first == last
            && simd.true_lanes(&lanes!(simd, lane => indices[lane] == first)) & active == active;
        if !is_same {
            return None;
        }
        let [x, y, z, w] = self.get(simd, first);
        Some([
            lanes!(simd, _lane => x),
            lanes!(simd, _lane => y),
            lanes!(simd, _lane => z),
            lanes!(simd, _lane => w),
        ])
    }

    /// As [`Self::load`], one lane at a time.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, indices: &Chunk, active: LaneBits) -> [Chunk; 4] {
        if self.count == 0 {
            return [Chunk::ZERO; 4];
        }
        let indices = simd.pin(*indices);
        // Idle lanes hold stray indices, which would miss the cache.
        let inside =
            lanes!(simd, lane => indices[lane] < self.count).or_else(simd, active, &Chunk::ZERO);
        let offsets =
            lanes!(simd, lane => (indices[lane] & inside[lane]).wrapping_mul(self.stride));
        // Reading them back from memory is cheaper than extracting each from a vector. They go in
        // halves, as Intel's processors stall on a word from the upper half of a 64-byte store.
        let [low, high]: [[u32; LANES / 2]; 2] = bytemuck::cast(offsets.0);
        let halves = [black_box(&low), black_box(&high)];
        let rows = each!(T, lane => {
            let offset = halves[lane / (LANES / 2)][lane % (LANES / 2)];
            // SAFETY: each offset is that of an index under `count`, or of 0, and `count` is not 0.
            unsafe { shared_memory::load(simd, self.start.add(offset as usize).cast::<T>()) }
        });
        let mut columns = T::columns(simd, &rows);
        if simd.true_lanes(&inside) != active {
            for column in &mut columns[..T::WORDS] {
                *column = lanes!(simd, lane => column[lane] & inside[lane]);
            }
        }
        columns
    }

    /// Drops what is out of range. Where lanes collide, the last one wins.
    #[inline(always)]
    pub fn store<S: Simd>(&self, simd: S, indices: &Chunk, active: LaneBits, columns: &[Chunk; 4]) {
        if !self.writable {
            return;
        }
        if active == LaneBits::MAX
            && let Some(start) = self.run_start(simd, indices, active)
            && self.store_adjacent(simd, start as usize, columns)
        {
            return;
        }
        let rows = T::rows(simd, columns);
        for lane in each_lane(active) {
            let index = indices[lane % LANES];
            if index < self.count {
                // SAFETY: the memory is writable, and the index is under `count`.
                unsafe { shared_memory::store(simd, self.address(index), rows[lane % LANES]) };
            }
        }
    }
}

impl<'a> Elements<'a, u32> {
    #[inline(always)]
    pub fn atomic(&self, index: u32) -> Option<&'a AtomicU32> {
        let address = self.address(index.min(self.count));
        let usable =
            self.writable && index < self.count && address.cast::<AtomicU32>().is_aligned();
        // SAFETY: the word is writable, in range and aligned, and it is borrowed for `'a`.
        usable.then(|| unsafe { AtomicU32::from_ptr(address) })
    }
}
