//! Converting texels from one format to another.

use compute_nodes_shader::Scalar;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{Numeric, TexelFormat};
use crate::{Fault, zeroed};

/// The texels that go through the cache at once.
const BATCH: usize = 512;

impl TexelFormat {
    /// Converts texels by value, except that a normalised channel gives an integer format its
    /// steps: 0 to 255 for eight bits.
    pub fn convert(self, texels: &[u8], to: Self) -> Result<Vec<u8>, Fault> {
        let mut converted = zeroed(texels.len() / self.size() * to.size())?;
        self.convert_into(texels, to, &mut converted);
        Ok(converted)
    }

    /// As [`Self::convert`], into memory of the right size.
    pub fn convert_into(self, texels: &[u8], to: Self, out: &mut [u8]) {
        if self == to {
            return out.copy_from_slice(texels);
        }
        if !self.is_plain() || !to.is_plain() {
            return self.convert_each(texels, to, out);
        }
        // It has the values of the channels that the source lacks.
        let mut blank = [0; 16];
        self.convert_each(&[0; 16][..self.size()], to, &mut blank[..to.size()]);
        let [from_one, to_one] =
            [self, to].map(|format| Self::plain(1, format.widths[0], format.numeric));
        let (channels, table) = ([self.channels(), to.channels()], from_one.table(to_one));
        let mut staged = [0; BATCH * 16];
        for (texels, out) in texels
            .chunks(BATCH * self.size())
            .zip(out.chunks_mut(BATCH * to.size()))
        {
            if channels[0] == channels[1] {
                from_one.convert_channels(texels, to_one, &table, out);
            } else if from_one == to_one {
                regroup(texels, channels, &blank, out, to_one.size());
            } else {
                let staged = &mut staged[..texels.len() / from_one.size() * to_one.size()];
                from_one.convert_channels(texels, to_one, &table, staged);
                regroup(staged, channels, &blank, out, to_one.size());
            }
        }
    }

    fn is_plain(self) -> bool {
        self.widths[0].is_power_of_two()
    }

    /// What each value of an 8-bit channel becomes; nothing for a wider one.
    fn table(self, to: Self) -> Vec<u8> {
        let values: Vec<u8> = (0..=u8::MAX).filter(|_| self.size() == 1).collect();
        let mut table = vec![0; values.len() * to.size()];
        self.convert_each(&values, to, &mut table);
        table
    }

    /// Both formats have one channel, and there are at most four batches of those.
    fn convert_channels(self, values: &[u8], to: Self, table: &[u8], out: &mut [u8]) {
        let mut floats = [0.0; BATCH * 4];
        let floats = &mut floats[..values.len() / self.size()];
        match (self.size(), to.size()) {
            (1, 1) => look_up::<1>(values, table, out),
            (1, 2) => look_up::<2>(values, table, out),
            (1, _) => look_up::<4>(values, table, out),
            _ if to.scalar() == Scalar::Float
                && self.widen(values, floats)
                && to.narrow(floats, out) => {}
            _ => self.convert_each(values, to, out),
        }
    }

    /// Says whether it is one of the usual formats, which have a quick way.
    fn widen(self, values: &[u8], floats: &mut [f32]) -> bool {
        match (self.numeric, self.size()) {
            (Numeric::Float, 4) => bytemuck::cast_slice_mut(floats).copy_from_slice(values),
            (Numeric::Float, _) => {
                let halves = &mut [f16::ZERO; BATCH * 4][..floats.len()];
                bytemuck::cast_slice_mut(halves.reinterpret_cast_mut()).copy_from_slice(values);
                halves.convert_to_f32_slice(floats);
            }
            (Numeric::Unorm, _) => {
                (floats.iter_mut().zip(values.as_chunks().0)).for_each(|(float, value)| {
                    *float = f32::from(u16::from_le_bytes(*value)) / 65535.0
                })
            }
            _ => return false,
        }
        true
    }

    /// Likewise.
    fn narrow(self, floats: &[f32], out: &mut [u8]) -> bool {
        // Adding 2^23 leaves the rounded value in the low bits. `max` turns NaN into 0.
        let steps =
            |float: f32, most: f32| (f32::min(float.max(0.0), 1.0) * most + 8_388_608.0).to_bits();
        match (self.numeric, self.size()) {
            (Numeric::Float, 4) => out.copy_from_slice(bytemuck::cast_slice(floats)),
            (Numeric::Float, _) => {
                let halves = &mut [f16::ZERO; BATCH * 4][..floats.len()];
                halves.convert_from_f32_slice(floats);
                out.copy_from_slice(bytemuck::cast_slice(halves.reinterpret_cast()));
            }
            (Numeric::Unorm, 1) => (out.iter_mut().zip(floats))
                .for_each(|(out, float)| *out = steps(*float, 255.0) as u8),
            (Numeric::Unorm, _) => (out.as_chunks_mut().0.iter_mut().zip(floats))
                .for_each(|(out, float)| *out = (steps(*float, 65535.0) as u16).to_le_bytes()),
            _ => return false,
        }
        true
    }

    fn convert_each(self, texels: &[u8], to: Self, out: &mut [u8]) {
        let counts_steps = self.numeric == Numeric::Unorm && to.scalar() != Scalar::Float;
        let scale = if counts_steps {
            f64::from(u32::MAX >> (32 - self.widths[0]))
        } else {
            1.0
        };
        for (from, into) in texels
            .chunks_exact(self.size())
            .zip(out.chunks_exact_mut(to.size()))
        {
            to.encode(self.decode(from).map(|channel| channel * scale), into);
        }
    }
}

fn look_up<const N: usize>(values: &[u8], table: &[u8], out: &mut [u8]) {
    let table: &[[u8; N]; 256] = table.as_chunks().0.try_into().expect("it has every value");
    (out.as_chunks_mut().0.iter_mut().zip(values))
        .for_each(|(out, value)| *out = table[usize::from(*value)]);
}

/// Drops channels of `size` bytes from each texel, or adds those of `blank`.
fn regroup(texels: &[u8], [from, to]: [usize; 2], blank: &[u8; 16], out: &mut [u8], size: usize) {
    if (from * size, to * size) == (4, 1) {
        // As whole words, which the compiler packs many at a time.
        let firsts = texels
            .as_chunks()
            .0
            .iter()
            .map(|texel| u32::from_le_bytes(*texel) as u8);
        return out
            .iter_mut()
            .zip(firsts)
            .for_each(|(out, first)| *out = first);
    }
    // Constant sizes turn each texel into a move or two.
    macro_rules! of_sizes {
        ($(($from:literal, $to:literal))*) => {
            match (from * size, to * size) {
                $(($from, $to) => regroup_sized::<$from, $to>(texels, blank, out),)*
                _ => unreachable!("a texel has 1 to 4 channels of 1, 2 or 4 bytes, and a target never 3"),
            }
        };
    }
    of_sizes!(
        (1, 2)(1, 4)(2, 1)(2, 4)(3, 1)(3, 2)(3, 4)(4, 2)(2, 8)(4, 8)(6, 2)(6, 4)(6, 8)(8, 2)(8, 4)(
            4, 16
        )(8, 16)(12, 4)(12, 8)(12, 16)(16, 4)(16, 8)
    );
}

fn regroup_sized<const FROM: usize, const TO: usize>(
    texels: &[u8],
    blank: &[u8; 16],
    out: &mut [u8],
) {
    let blank: [u8; TO] = std::array::from_fn(|byte| blank[byte]);
    for (out, texel) in out
        .as_chunks_mut::<TO>()
        .0
        .iter_mut()
        .zip(texels.as_chunks::<FROM>().0)
    {
        *out = blank;
        out[..FROM.min(TO)].copy_from_slice(&texel[..FROM.min(TO)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_ways_convert_as_each_texel_alone_does() {
        let triples = [
            (8, Numeric::Unorm),
            (16, Numeric::Unorm),
            (16, Numeric::Float),
            (32, Numeric::Float),
        ];
        let triples = triples.map(|(bits, numeric)| TexelFormat::plain(3, bits, numeric));
        for from in TexelFormat::all().chain(triples) {
            let mut texels = vec![0; from.size() * (BATCH + 3)];
            for (index, texel) in texels.chunks_exact_mut(from.size()).enumerate() {
                from.encode(
                    [0, 1, 2, 3]
                        .map(|channel| ((index * 37 + channel * 11) % 301) as f64 / 190.0 - 0.2),
                    texel,
                );
            }
            for to in TexelFormat::all().filter(|to| *to != from) {
                let quick = from.convert(&texels, to).unwrap();
                let mut plain = vec![0; quick.len()];
                from.convert_each(&texels, to, &mut plain);
                // The quick ways round a float where the plain one rounds a double.
                let step = match (to.numeric, to.widths[0]) {
                    _ if from.widths[0] == 8 => 0.0,
                    (Numeric::Unorm, bits) => 1.01 / f64::from((1 << bits) - 1),
                    (Numeric::Float, bits) => {
                        if bits == 32 {
                            1e-7
                        } else {
                            1e-3
                        }
                    }
                    _ => 0.0,
                };
                for (quick, plain) in quick
                    .chunks_exact(to.size())
                    .zip(plain.chunks_exact(to.size()))
                {
                    let mut pairs = to.decode(quick).into_iter().zip(to.decode(plain));
                    assert!(pairs.all(|(a, b)| (a - b).abs() <= step), "{from} to {to}");
                }
            }
        }
    }
}
