//! Parts of a texture: as blocks of texels, and as the rows of bytes that transfers move.

use super::error::ResourceError;
use super::{ResourceId, Shapes, TextureKind, TextureShape};
use crate::data::{Region, Rows};
use crate::schedule::Host;
use crate::{Cause, Fault, Locked, State};

/// A box of texels in one level. It is more than one deep only in a volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TexelBlock {
    pub level: u32,
    pub corner: [u32; 3],
    pub size: [u32; 3],
}

impl TextureShape {
    /// The bytes of a rectangle in one layer or slice of the first level.
    pub fn region(&self, at: [i32; 2], size: [i32; 2], layer: i64) -> Result<Region, Fault> {
        if !(0..i64::from(self.size[2])).contains(&layer) {
            let range = format_args!("from 0 to {}", self.size[2] - 1);
            return Err(Fault::must_be("layer", range, layer));
        }
        let fits = |axis: usize| {
            let end = i64::from(at[axis]) + i64::from(size[axis]);
            at[axis] >= 0 && size[axis] > 0 && end <= i64::from(self.size[axis])
        };
        if !(fits(0) && fits(1)) {
            let shape = *self;
            return Err(ResourceError::OutsideTexture { at, size, shape }.into());
        }
        let row = layer as usize * self.size[1] as usize + at[1] as usize;
        Ok(Region {
            offset: row * self.row_bytes() + at[0] as usize * self.format.size(),
            width: size[0] as usize * self.format.size(),
            stride: self.row_bytes(),
            count: size[1] as usize,
        })
    }

    /// The blocks whose texels, one block after another, are a region's bytes. That region is a
    /// rectangle, or whole rows.
    pub fn blocks(&self, region: Region) -> Vec<TexelBlock> {
        let (mut span, mut blocks) = (region.span(), Vec::new());
        let texel = self.format.size();
        while !span.is_empty() {
            let starts_earlier = |level: &u32| self.level_offset(*level) <= span.start;
            let level = (1..self.levels).filter(starts_earlier).count() as u32;
            let (shape, offset) = (self.level(level), span.start - self.level_offset(level));
            let (row_bytes, [width, height, depth]) = (shape.row_bytes(), shape.size);
            let (row, rows) = ((offset / row_bytes) as u32, (span.len() / row_bytes) as u32);
            let corner = [
                (offset % row_bytes / texel) as u32,
                row % height,
                row / height,
            ];
            let block = |size| TexelBlock {
                level,
                corner,
                size,
            };
            if !region.is_contiguous() {
                return vec![block([
                    (region.width / texel) as u32,
                    region.count as u32,
                    1,
                ])];
            }
            let size = match corner {
                _ if rows == 0 => [(span.len() / texel) as u32, 1, 1],
                [_, 0, z] if self.kind == TextureKind::Volume && rows >= height => {
                    [width, height, (rows / height).min(depth - z)]
                }
                [_, y, _] => [width, rows.min(height - y), 1],
            };
            blocks.push(block(size));
            span.start += crate::volume(size) as usize * texel;
        }
        blocks
    }
}

impl State {
    /// Whether nothing has given a texture its format yet: no setting, no port and no image.
    pub fn takes_any_format(&self, id: ResourceId) -> bool {
        self.shape(id).is_ok_and(|shape| {
            let is_plain = |age: &Host| matches!(age, Host::Filled(_));
            !shape.is_settled() && shape.ages.iter().all(is_plain)
        })
    }
}

impl Locked<'_> {
    /// Replaces a rectangle of the newest contents with the first level of a flat texture.
    pub fn write_region(
        &mut self,
        id: ResourceId,
        (given, texels): (TextureShape, &[u8]),
        (at, layer): ([i32; 2], i64),
    ) -> Result<(), Fault> {
        let shape = TextureShape {
            format: given.format,
            ..self.texture_shape(id)
        };
        let region = shape.region(at, [0, 1].map(|axis| given.size[axis] as i32), layer)?;
        self.admit(1)?;
        if self.takes_any_format(id) {
            self.reshape_texture(id, shape)?;
        }
        if self.texture_shape(id) != shape {
            return Err(Cause::ChangedMeanwhile.into());
        }
        let storage = self.newest(id);
        let rows = Rows::bytes(&texels[..region.size()], region.width)?;
        self.put(id, region, rows)?;
        self.forget_noise(id);
        self.outdate_mipmaps(storage);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::TexelFormat;

    #[test]
    fn a_rectangle_is_one_block_and_a_whole_texture_is_covered_in_order() {
        for kind in [TextureKind::Array, TextureKind::Volume] {
            let shape = TextureShape {
                kind,
                size: [7, 5, 3],
                format: TexelFormat::RGBA8,
                levels: 1,
            }
            .with_mipmaps(true);
            for (at, size) in [([2, 1], [3, 4]), ([6, 4], [1, 1]), ([0, 2], [7, 3])] {
                let blocks = shape.blocks(shape.region(at, size, 2).unwrap());
                let expected = TexelBlock {
                    level: 0,
                    corner: [at[0] as u32, at[1] as u32, 2],
                    size: [size[0] as u32, size[1] as u32, 1],
                };
                assert_eq!(blocks, [expected]);
            }
            let mut offset = 0;
            for block in shape.blocks(Region::range(0, shape.bytes())) {
                let [width, height, _] = shape.level_size(block.level);
                let before = (block.corner[2] * width * height) as usize * 4;
                assert_eq!(offset, shape.level_offset(block.level) + before);
                offset += crate::volume(block.size) as usize * 4;
            }
            assert_eq!(offset, shape.bytes());
        }
    }
}
