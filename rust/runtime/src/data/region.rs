//! Evenly spaced rows of bytes: a range, or one field of every element.

use std::ops::Range;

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
