//! The formats that a storage image can have.

use std::fmt;

use compute_nodes_shader::Scalar;
use half::f16;
use spirv::ImageFormat;

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Int,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TexelFormat {
    /// The bits of each channel, red lowest; zero for one that is absent.
    pub widths: [u8; 4],
    pub numeric: Numeric,
}

impl TexelFormat {
    pub const RGBA8: Self = Self::plain(4, 8, Numeric::Unorm);
    pub const RGBA16F: Self = Self::plain(4, 16, Numeric::Float);
    pub const RGBA32F: Self = Self::plain(4, 32, Numeric::Float);

    pub const fn plain(channels: usize, bits: u8, numeric: Numeric) -> Self {
        let widths = match channels {
            1 => [bits, 0, 0, 0],
            2 => [bits, bits, 0, 0],
            // Only an Image has three.
            3 => [bits, bits, bits, 0],
            _ => [bits; 4],
        };
        Self { widths, numeric }
    }

    /// Every format, in a fixed order.
    pub fn all() -> impl Iterator<Item = Self> {
        use Numeric::*;
        let kinds: [(u8, &[Numeric]); 3] = [
            (8, &[Unorm, Snorm, Uint, Int]),
            (16, &[Unorm, Snorm, Uint, Int, Float]),
            (32, &[Uint, Int, Float]),
        ];
        let kinds = kinds
            .into_iter()
            .flat_map(|(bits, all)| all.iter().map(move |numeric| (bits, *numeric)));
        let plain = kinds.flat_map(|(bits, numeric)| {
            [1, 2, 4].map(|channels| Self::plain(channels, bits, numeric))
        });
        let packed = [
            ([10, 10, 10, 2], Unorm),
            ([10, 10, 10, 2], Uint),
            ([11, 11, 10, 0], Float),
        ];
        plain.chain(packed.map(|(widths, numeric)| Self { widths, numeric }))
    }

    /// The format that a shader declares, if it declares one.
    pub fn of(declared: ImageFormat) -> Option<Self> {
        // SPIR-V spells GLSL's names without the underscores.
        let name = format!("{declared:?}").to_lowercase();
        Self::all().find(|format| format.to_string().replace('_', "") == name)
    }

    /// This format's bit in a set of formats.
    pub fn bit(self) -> u64 {
        Self::all()
            .position(|format| format == self)
            .map_or(0, |index| 1 << index)
    }

    pub fn channels(self) -> usize {
        self.widths.iter().filter(|width| **width > 0).count()
    }

    pub fn size(self) -> usize {
        self.widths
            .iter()
            .map(|width| usize::from(*width))
            .sum::<usize>()
            / 8
    }

    /// What a shader reads a channel as.
    pub fn scalar(self) -> Scalar {
        match self.numeric {
            Numeric::Uint => Scalar::Uint,
            Numeric::Int => Scalar::Int,
            _ => Scalar::Float,
        }
    }

    pub fn decode(self, texel: &[u8]) -> [f64; 4] {
        let mut bytes = [0; 16];
        bytes[..self.size()].copy_from_slice(&texel[..self.size()]);
        let mut rest = u128::from_le_bytes(bytes);
        let mut channels = [0.0, 0.0, 0.0, 1.0];
        for (channel, width) in channels
            .iter_mut()
            .zip(self.widths)
            .filter(|(_, width)| *width > 0)
        {
            let most = u32::MAX >> (32 - width);
            let bits = rest as u32 & most;
            let signed = (bits << (32 - width)) as i32 >> (32 - width);
            rest >>= width;
            *channel = match self.numeric {
                Numeric::Unorm => f64::from(bits) / f64::from(most),
                Numeric::Snorm => (f64::from(signed) / f64::from(most >> 1)).max(-1.0),
                Numeric::Uint => bits.into(),
                Numeric::Int => signed.into(),
                Numeric::Float if width == 32 => f32::from_bits(bits).into(),
                // The narrower floats are halves without the sign and the last bits.
                Numeric::Float => {
                    f16::from_bits((bits << 15_u8.saturating_sub(width)) as u16).into()
                }
            };
        }
        channels
    }

    /// Values are clamped to what the format holds.
    pub fn encode(self, channels: [f64; 4], texel: &mut [u8]) {
        let mut all = 0_u128;
        for (value, width) in channels
            .into_iter()
            .zip(self.widths)
            .rev()
            .filter(|(_, width)| *width > 0)
        {
            let most = u32::MAX >> (32 - width);
            let half = f64::from(most >> 1);
            let bits = match self.numeric {
                Numeric::Unorm => (value.clamp(0.0, 1.0) * f64::from(most)).round() as u32,
                Numeric::Snorm => (value.clamp(-1.0, 1.0) * half).round() as i32 as u32,
                Numeric::Uint => (value.round() as u32).min(most),
                Numeric::Int => value.round().clamp(-half - 1.0, half) as i32 as u32,
                Numeric::Float if width == 32 => (value as f32).to_bits(),
                Numeric::Float if width == 16 => f16::from_f64(value).to_bits().into(),
                Numeric::Float => {
                    u32::from(f16::from_f64(value.max(0.0)).to_bits()) >> (15 - width)
                }
            };
            all = all << width | u128::from(bits & most);
        }
        texel[..self.size()].copy_from_slice(&all.to_le_bytes()[..self.size()]);
    }
}

/// GLSL's name for the format.
impl fmt::Display for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.widths {
            [11, ..] => return f.write_str("r11f_g11f_b10f"),
            [10, ..] => f.write_str("rgb10_a2")?,
            [bits, ..] => write!(f, "{}{bits}", &"rgba"[..self.channels()])?,
        }
        f.write_str(match self.numeric {
            Numeric::Unorm => "",
            Numeric::Snorm => "_snorm",
            Numeric::Uint => "ui",
            Numeric::Int => "i",
            Numeric::Float => "f",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_declarable_format_is_known() {
        let declared = (1..=39).map(|number| ImageFormat::from_u32(number).unwrap());
        let bits = declared.map(|format| TexelFormat::of(format).unwrap().bit());
        assert_eq!(bits.sum::<u64>(), (1 << 39) - 1);
        assert_eq!(TexelFormat::of(ImageFormat::Unknown), None);
    }

    #[test]
    fn texels_survive_a_round_trip() {
        for format in TexelFormat::all() {
            let values = match format.numeric {
                Numeric::Unorm => [1.0, 0.0, 1.0, 1.0],
                Numeric::Snorm => [-1.0, 1.0, 0.0, -1.0],
                Numeric::Uint => [200.0, 7.0, 0.0, 3.0],
                Numeric::Int => [-128.0, 127.0, -1.0, 2.0],
                Numeric::Float => [0.5, 1024.0, 3.0, -0.25],
            };
            let mut texel = [0; 16];
            format.encode(values, &mut texel);
            let kept = format.channels();
            assert_eq!(format.decode(&texel)[..kept], values[..kept], "{format}");
        }
    }
}
