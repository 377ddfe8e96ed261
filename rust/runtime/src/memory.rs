//! Allocations that fail with a fault where Rust's own would end the process.

use std::sync::Arc;

use crate::{Cause, Fault};

/// Host memory that queued work can share. A write to shared bytes copies them first.
pub type Bytes = Arc<Vec<u8>>;

pub fn zeroed(size: usize) -> Result<Vec<u8>, Fault> {
    bytemuck::try_zeroed_vec(size).map_err(|()| out_of_memory(size))
}

/// An empty vector with room for `size` bytes.
pub fn reserved(size: usize) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size)
        .map_err(|_| out_of_memory(size))?;
    Ok(bytes)
}

pub fn copied(source: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut bytes = reserved(source.len())?;
    bytes.extend_from_slice(source);
    Ok(bytes)
}

/// Asks whether the system has `size` bytes, ahead of an allocation that cannot report failure.
pub fn check_room(size: usize) -> Result<(), Fault> {
    // Without the black box, the compiler would remove an allocation that nothing uses.
    reserved(size).map(|room| drop(std::hint::black_box(room)))
}

pub fn out_of_memory(size: usize) -> Fault {
    Fault::from(Cause::NoMemory(size))
}

/// The bytes that a cleared storage repeats: one texel, or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Every texel's size divides this one's, so the texel is repeated to fill it.
    bytes: [u8; 16],
}

impl Pattern {
    pub const ZERO: Self = Self { bytes: [0; 16] };

    pub fn of(texel: &[u8]) -> Self {
        let bytes = std::array::from_fn(|index| texel[index % texel.len()]);
        Self { bytes }
    }

    /// It starts with the texel.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn fill(&self, target: &mut [u8]) {
        let (chunks, rest) = target.as_chunks_mut();
        chunks.fill(self.bytes);
        rest.copy_from_slice(&self.bytes[..rest.len()]);
    }

    pub fn repeated(&self, size: usize) -> Result<Vec<u8>, Fault> {
        let mut bytes = zeroed(size)?;
        if *self != Self::ZERO {
            self.fill(&mut bytes);
        }
        Ok(bytes)
    }
}
