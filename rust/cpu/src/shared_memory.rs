//! Loads and stores for memory that a shader's invocations share, and may race on.
//!
//! A race between plain accesses is undefined behaviour in Rust, and Rust has no atomic of a vector's
//! width. So these are the processor's own moves in inline assembly, which act as relaxed atomic
//! accesses to each byte. A race gives some mixture of the bytes that were stored.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

use bytemuck::Pod;

use crate::simd::Simd;

/// A number or a vector that one instruction moves, at any alignment.
pub trait Piece: Pod {
    /// # Safety
    /// The bytes must be readable, and other threads may store to them only through this module.
    unsafe fn load(from: *const u8) -> Self;

    /// # Safety
    /// The bytes must be writable, and other threads may reach them only through this module.
    unsafe fn store(self, to: *mut u8);
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! piece {
    ($type:ty, $held:ty, $class:ident, $load:literal, $store:literal $(, $feature:literal)?) => {
        impl Piece for $type {
            $(#[target_feature(enable = $feature)])?
            #[inline]
            unsafe fn load(from: *const u8) -> Self {
                let value: $held;
                // SAFETY: the caller's promise.
                unsafe { asm!($load, lateout($class) value, in(reg) from, options(pure, readonly, nostack, preserves_flags)) };
                value as _
            }

            $(#[target_feature(enable = $feature)])?
            #[inline]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: the caller's promise.
                unsafe { asm!($store, in($class) self as $held, in(reg) to, options(nostack, preserves_flags)) };
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod pieces {
    use std::arch::x86_64::{__m128i, __m256, __m512};

    use super::*;

    pub type Quad = __m128i;

    piece!(
        u8,
        u32,
        reg,
        "movzx {0:e}, byte ptr [{1}]",
        "mov [{1}], {0:l}"
    );
    piece!(
        u16,
        u32,
        reg,
        "movzx {0:e}, word ptr [{1}]",
        "mov [{1}], {0:x}"
    );
    piece!(u32, u32, reg, "mov {0:e}, [{1}]", "mov [{1}], {0:e}");
    piece!(u64, u64, reg, "mov {0}, [{1}]", "mov [{1}], {0}");
    piece!(
        Quad,
        Quad,
        xmm_reg,
        "movups {0}, [{1}]",
        "movups [{1}], {0}"
    );
    piece!(
        __m256,
        __m256,
        ymm_reg,
        "vmovups {0}, [{1}]",
        "vmovups [{1}], {0}",
        "avx"
    );
    piece!(
        __m512,
        __m512,
        zmm_reg,
        "vmovups {0}, [{1}]",
        "vmovups [{1}], {0}",
        "avx512f"
    );

    /// As a [`Quad`], in the encoding that is not slow beside AVX code. The processor must have AVX.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct AvxQuad(Quad);

    // SAFETY: it only wraps a vector, for which any bits are valid.
    unsafe impl bytemuck::Zeroable for AvxQuad {}
    // SAFETY: as for `Zeroable`.
    unsafe impl Pod for AvxQuad {}

    impl Piece for AvxQuad {
        #[inline(always)]
        unsafe fn load(from: *const u8) -> Self {
            let value;
            // SAFETY: the caller's promise.
            unsafe {
                asm!("vmovups {0}, [{1}]", lateout(xmm_reg) value, in(reg) from, options(pure, readonly, nostack, preserves_flags))
            };
            Self(value)
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut u8) {
            // SAFETY: the caller's promise.
            unsafe {
                asm!("vmovups [{1}], {0}", in(xmm_reg) self.0, in(reg) to, options(nostack, preserves_flags))
            };
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod pieces {
    use super::*;

    pub type Quad = std::arch::aarch64::uint32x4_t;

    piece!(u8, u32, reg, "ldrb {0:w}, [{1}]", "strb {0:w}, [{1}]");
    piece!(u16, u32, reg, "ldrh {0:w}, [{1}]", "strh {0:w}, [{1}]");
    piece!(u32, u32, reg, "ldr {0:w}, [{1}]", "str {0:w}, [{1}]");
    piece!(u64, u64, reg, "ldr {0}, [{1}]", "str {0}, [{1}]");
    piece!(Quad, Quad, vreg, "ldr {0:q}, [{1}]", "str {0:q}, [{1}]");
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod pieces {
    use std::sync::atomic::AtomicU8;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    pub type Quad = [u32; 4];

    impl<T: Pod> Piece for T {
        unsafe fn load(from: *const u8) -> Self {
            let mut value = T::zeroed();
            for (offset, byte) in bytemuck::bytes_of_mut(&mut value).iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                *byte = unsafe { AtomicU8::from_ptr(from.add(offset).cast_mut()) }.load(Relaxed);
            }
            value
        }

        unsafe fn store(self, to: *mut u8) {
            for (offset, byte) in bytemuck::bytes_of(&self).iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { AtomicU8::from_ptr(to.add(offset)) }.store(*byte, Relaxed);
            }
        }
    }
}

pub use pieces::*;

/// Moves the part of `value` from `done` on that is whole pieces of `P`, and gives where that ends.
///
/// # Safety
/// As for [`load`] or [`store`].
#[inline(always)]
unsafe fn transfer<P: Piece, const STORES: bool>(
    value: &mut [u8],
    shared: *mut u8,
    mut done: usize,
) -> usize {
    while done + size_of::<P>() <= value.len() {
        let part = &mut value[done..][..size_of::<P>()];
        // SAFETY: the caller's promise covers as many bytes as `value` has.
        unsafe {
            match STORES {
                true => bytemuck::pod_read_unaligned::<P>(part).store(shared.add(done)),
                false => part.copy_from_slice(bytemuck::bytes_of(&P::load(shared.add(done)))),
            }
        }
        done += size_of::<P>();
    }
    done
}

/// # Safety
/// As for [`load`] or [`store`].
#[inline(always)]
unsafe fn transfer_all<S: Simd, T: Pod, const STORES: bool>(mut value: T, shared: *mut u8) -> T {
    let bytes = bytemuck::bytes_of_mut(&mut value);
    // SAFETY: the caller's promise.
    unsafe {
        let done = transfer::<S::Vector, STORES>(bytes, shared, 0);
        let done = transfer::<S::Quad, STORES>(bytes, shared, done);
        let done = transfer::<u64, STORES>(bytes, shared, done);
        let done = transfer::<u32, STORES>(bytes, shared, done);
        let done = transfer::<u16, STORES>(bytes, shared, done);
        transfer::<u8, STORES>(bytes, shared, done);
    }
    value
}

/// # Safety
/// As for [`Piece::load`], for a whole `T`.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd, T: Pod>(_: S, from: *const T) -> T {
    // SAFETY: the caller's promise. A value of `S` proves that the processor has its instructions.
    unsafe { transfer_all::<S, T, false>(T::zeroed(), from.cast_mut().cast()) }
}

/// # Safety
/// As for [`Piece::store`], for a whole `T`.
#[inline(always)]
pub(crate) unsafe fn store<S: Simd, T: Pod>(_: S, to: *mut T, value: T) {
    // SAFETY: as in `load`.
    unsafe { transfer_all::<S, T, true>(value, to.cast()) };
}
