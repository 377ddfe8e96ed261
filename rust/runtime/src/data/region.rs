//! Evenly spaced rows of bytes: a range, or one field of every element.

use std::ops::Range;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;

/// One core cannot use all of the memory's bandwidth, and a few can.
static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));
/// Enough work to pay for starting a thread.
const BYTES_PER_THREAD: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub offset: usize,
    /// Bytes in a row.
    pub width: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
    pub count: usize,
}

impl Region {
    pub fn range(offset: usize, size: usize) -> Self {
        Self {
            offset,
            width: size,
            stride: size,
            count: 1,
        }
    }

    /// Bytes in all rows, without the gaps.
    pub fn size(&self) -> usize {
        self.width * self.count
    }

    pub fn is_contiguous(&self) -> bool {
        self.count <= 1 || self.width == self.stride
    }

    /// From the first byte of the first row to the last byte of the last.
    pub fn span(&self) -> Range<usize> {
        let last_row = self.offset + self.count.saturating_sub(1) * self.stride;
        self.offset..last_row + self.width * self.count.min(1)
    }

    /// The same rows from byte zero on, with no gaps.
    #[must_use]
    pub fn tight(&self) -> Self {
        Self {
            offset: 0,
            stride: self.width,
            ..*self
        }
    }
}

/// Copies the rows of `from` in `source` to those of `to` in `target`, which are as many and
/// as wide.
pub fn copy_rows(target: &mut [u8], to: Region, source: &[u8], from: Region) {
    if to.size() == 0 {
        return;
    }
    let (target, source) = (&mut target[to.span()], &source[from.span()]);
    let threads = ((target.len() + source.len()) / BYTES_PER_THREAD).min(*MOST_THREADS);
    if threads < 2 || to.count < threads {
        return copy_span(target, to, source, from);
    }
    let rows = to.count.div_ceil(threads);
    let parts = target
        .chunks_mut(rows * to.stride)
        .zip(source.chunks(rows * from.stride));
    let parts = Mutex::new(parts);
    let work = || {
        for (target, source) in std::iter::from_fn(|| parts.lock().next()) {
            let count = target.len().div_ceil(to.stride);
            let [to, from] = [to, from].map(|region| Region {
                offset: 0,
                count,
                ..region
            });
            copy_span(&mut target[to.span()], to, &source[from.span()], from);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread is to be had, this one does its part too.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

fn copy_span(target: &mut [u8], to: Region, source: &[u8], from: Region) {
    if to.is_contiguous() && from.is_contiguous() {
        return target.copy_from_slice(source);
    }
    // A constant width turns each row's copy into one or two moves.
    match to.width {
        4 => copy_strided(target, to.stride, source, from.stride, 4),
        8 => copy_strided(target, to.stride, source, from.stride, 8),
        12 => copy_strided(target, to.stride, source, from.stride, 12),
        16 => copy_strided(target, to.stride, source, from.stride, 16),
        width => copy_strided(target, to.stride, source, from.stride, width),
    }
}

#[inline(always)]
fn copy_strided(target: &mut [u8], to: usize, source: &[u8], from: usize, width: usize) {
    // The last row may be shorter than a stride.
    let (target, last_target) = target.split_at_mut(target.len() - width);
    let (source, last_source) = source.split_at(source.len() - width);
    for (target, source) in target.chunks_exact_mut(to).zip(source.chunks_exact(from)) {
        target[..width].copy_from_slice(&source[..width]);
    }
    last_target.copy_from_slice(last_source);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_threads_share_reaches_every_row_and_no_gap() {
        let from = Region {
            offset: 4,
            width: 12,
            stride: 32,
            count: 700_001,
        };
        let to = Region {
            offset: 8,
            stride: 16,
            ..from
        };
        let source: Vec<u8> = (0..from.span().end).map(|at| (at % 251) as u8).collect();
        let mut target = vec![255; to.span().end];
        let mut expected = target.clone();
        for row in 0..from.count {
            expected[8 + row * 16..][..12].copy_from_slice(&source[4 + row * 32..][..12]);
        }
        copy_rows(&mut target, to, &source, from);
        assert!(target == expected);
    }
}
