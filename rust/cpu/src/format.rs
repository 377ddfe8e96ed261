//! Texel formats, and converting texels to and from the four words that a shader sees.

use std::sync::LazyLock;

use compute_nodes_runtime::data::{self, TexelFormat};

use crate::ops::math;
use crate::simd::{Chunk, Simd, lanes};

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Int,
    Float,
    /// Unorm, with the sRGB curve on all but alpha.
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The bits of each channel, red lowest; zero for one that is absent.
    widths: [u8; 4],
    numeric: Numeric,
}

static SRGB_TO_LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| match code as f64 / 255.0 {
        x if x <= 0.04045 => (x / 12.92) as f32,
        x => ((x + 0.055) / 1.055).powf(2.4) as f32,
    })
});

impl Format {
    pub const RGBA8: Self = Self {
        widths: [8; 4],
        numeric: Numeric::Unorm,
    };
    pub const RGBA16F: Self = Self {
        widths: [16; 4],
        numeric: Numeric::Float,
    };
    pub const RGBA32F: Self = Self {
        widths: [32; 4],
        numeric: Numeric::Float,
    };
    pub const RGB10_A2: Self = Self {
        widths: [10, 10, 10, 2],
        numeric: Numeric::Unorm,
    };
    pub const RGB10_A2_UINT: Self = Self {
        widths: [10, 10, 10, 2],
        numeric: Numeric::Uint,
    };
    pub const R11F_G11F_B10F: Self = Self {
        widths: [11, 11, 10, 0],
        numeric: Numeric::Float,
    };

    pub(crate) fn of(format: TexelFormat) -> Self {
        let numeric = match format.numeric {
            data::Numeric::Unorm => Numeric::Unorm,
            data::Numeric::Snorm => Numeric::Snorm,
            data::Numeric::Uint => Numeric::Uint,
            data::Numeric::Int => Numeric::Int,
            data::Numeric::Float => Numeric::Float,
        };
        Self {
            widths: format.widths,
            numeric,
        }
    }

    /// A format of 1, 2 or 4 channels of `bits` each, if there is one.
    pub const fn new(channels: u32, bits: u32, numeric: Numeric) -> Option<Self> {
        use Numeric::*;
        let width = match (numeric, bits) {
            (Unorm | Snorm, 8 | 16) | (Uint | Int, 8 | 16 | 32) | (Float, 16 | 32) | (Srgb, 8) => {
                bits as u8
            }
            _ => return None,
        };
        let widths = match channels {
            1 => [width, 0, 0, 0],
            2 => [width, width, 0, 0],
            4 => [width; 4],
            _ => return None,
        };
        Some(Self { widths, numeric })
    }

    #[inline(always)]
    pub const fn texel_bytes(self) -> u32 {
        let [r, g, b, a] = self.widths;
        (r as u32 + g as u32 + b as u32 + a as u32) / 8
    }

    #[inline(always)]
    pub(crate) fn is_integer(self) -> bool {
        matches!(self.numeric, Numeric::Uint | Numeric::Int)
    }

    /// Turns the words of texels into their channels, in place.
    #[inline(always)]
    pub(crate) fn decode<S: Simd>(self, simd: S, texels: &mut [Chunk; 4]) {
        if self.widths == [32; 4] {
            return;
        }
        if self.widths == [16; 4] && self.numeric == Numeric::Float {
            let [red_green, blue_alpha, ..] = *texels;
            for (pair, words) in texels.chunks_mut(2).zip([red_green, blue_alpha]) {
                pair[0] = simd.widen_halves(&words);
                pair[1] = simd.widen_halves(&lanes!(simd, lane => words[lane] >> 16));
            }
            return;
        }
        let mut shift = self.texel_bytes() * 8;
        // From the last channel down, a word is overwritten only after its last use.
        for channel in (0..4).rev() {
            let width = u32::from(self.widths[channel]);
            shift -= width;
            texels[channel] = match (width, channel) {
                (0, 3) if self.is_integer() => Chunk::splat(1),
                (0, 3) => Chunk::splat(1f32.to_bits()),
                (0, _) => Chunk::ZERO,
                _ => self.decode_channel(
                    simd,
                    channel,
                    &texels[shift as usize / 32 % 4],
                    shift % 32,
                    width,
                ),
            };
        }
    }

    #[inline(always)]
    fn decode_channel<S: Simd>(
        self,
        simd: S,
        channel: usize,
        words: &Chunk,
        shift: u32,
        width: u32,
    ) -> Chunk {
        let (above, unused) = (32 - shift - width, 32 - width);
        let most = u32::MAX >> unused;
        let unsigned = lanes!(simd, lane => words[lane] >> shift & most);
        match self.numeric {
            _ if width == 32 => unsigned,
            Numeric::Uint => unsigned,
            Numeric::Int => lanes!(simd, lane => words.int(lane) << above >> unused),
            Numeric::Srgb if channel < 3 => {
                let table = &*SRGB_TO_LINEAR;
                lanes!(simd, lane => table[unsigned[lane] as usize % 256])
            }
            Numeric::Unorm | Numeric::Srgb => {
                lanes!(simd, lane => unsigned.int(lane) as f32 / most as f32)
            }
            Numeric::Snorm => lanes!(simd, lane => {
                ((words.int(lane) << above >> unused) as f32 / (most >> 1) as f32).max(-1.0)
            }),
            // The narrower floats are halves without the sign and the last bits.
            Numeric::Float => {
                let dropped = 15u32.saturating_sub(width);
                simd.widen_halves(&lanes!(simd, lane => unsigned[lane] << dropped))
            }
        }
    }

    /// Turns channels into the words of texels, in place.
    #[inline(always)]
    pub(crate) fn encode<S: Simd>(self, simd: S, texels: &mut [Chunk; 4]) {
        if self.widths[0] == 32 {
            return;
        }
        let mut shift = 0;
        for channel in 0..4 {
            let width = u32::from(self.widths[channel]);
            if width == 0 {
                break;
            }
            let bits = self.encode_channel(simd, channel, &texels[channel], width);
            let word = &mut texels[shift as usize / 32 % 4];
            *word = match shift % 32 {
                0 => bits,
                place => lanes!(simd, lane => word[lane] | bits[lane] << place),
            };
            shift += width;
        }
    }

    #[inline(always)]
    fn encode_channel<S: Simd>(self, simd: S, channel: usize, values: &Chunk, width: u32) -> Chunk {
        let most = u32::MAX >> (32 - width);
        let half = (most >> 1) as i32;
        match self.numeric {
            Numeric::Uint => lanes!(simd, lane => values[lane].min(most)),
            Numeric::Int => {
                lanes!(simd, lane => values.int(lane).max(-half - 1).min(half) as u32 & most)
            }
            Numeric::Srgb if channel < 3 => lanes!(simd, lane => {
                let x = values.float(lane);
                let curved = 1.055 * math::exp2::<S>(math::log2::<S>(x) / 2.4) - 0.055;
                quantise(if x <= 0.003_130_8 { x * 12.92 } else { curved }, 0.0, 255.0)
            }),
            Numeric::Unorm | Numeric::Srgb => {
                lanes!(simd, lane => quantise(values.float(lane), 0.0, most as f32))
            }
            Numeric::Snorm => {
                lanes!(simd, lane => quantise(values.float(lane), -1.0, half as f32) & most)
            }
            Numeric::Float if width == 16 => simd.narrow_to_halves(values),
            Numeric::Float => lanes!(simd, lane => {
                let x = values.float(lane);
                let x = if x.is_finite() { x.min(65504.0) } else { x };
                math::to_half(if x < 0.0 { 0.0 } else { x }) >> (15 - width) & most
            }),
        }
    }
}

/// NaN becomes zero.
#[inline(always)]
fn quantise(x: f32, lowest: f32, steps: f32) -> u32 {
    let x = if x < lowest { lowest } else { x };
    let x = if x > 1.0 { 1.0 } else { x };
    math::to_int((x * steps).round_ties_even()) as u32
}
