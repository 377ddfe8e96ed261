//! One layer of a texture as a picture.

use compute_nodes_runtime::data::{Readout, TexelFormat};
use compute_nodes_runtime::{Fault, Part, ReadPlan, ResourceId, State, TextureKind, TextureShape};

use super::{Recipe, Request, Snapshot, not_finite_text, size_text};

/// A larger texture is thinned out, as the debugger's messages must stay small.
pub(crate) const MAX_SIDE: usize = 512;
/// A texel with NaN or infinity is drawn in stripes of these, which no picture is likely to have.
const MARKS: [[u8; 4]; 2] = [[255, 0, 255, 255], [0, 255, 0, 255]];

pub fn recipe(state: &State, id: ResourceId, request: Request) -> Result<Recipe, Fault> {
    let shape = state.texture_shape(id);
    Ok(Recipe {
        reads: vec![ReadPlan::new(state, id, Part::BYTES)?],
        bytes: shape.bytes(),
        make: Box::new(move |readouts| snapshot(&shape, &readouts[0], request.page)),
    })
}

fn snapshot(shape: &TextureShape, readout: &Readout, layer: usize) -> Snapshot {
    let [width, height, depth] = shape.size.map(|side| side as usize);
    let (format, step): (TexelFormat, _) =
        (shape.format, width.max(height).div_ceil(MAX_SIDE).max(1));
    let start = layer.min(depth.saturating_sub(1)) * width * height * format.size();
    let texels = readout.bytes[readout.region.span()]
        .get(start..)
        .unwrap_or_default();
    let shown_width = width.div_ceil(step);
    let (mut pixels, mut marked) = (vec![[0; 4]; shown_width * height.div_ceil(step)], 0);
    for (index, texel) in texels
        .chunks_exact(format.size())
        .take(width * height)
        .enumerate()
    {
        let (x, y, channels) = (index % width, index / width, format.decode(texel));
        let pixel = &mut pixels[y / step * shown_width + x / step];
        if !channels.iter().all(|channel| channel.is_finite()) {
            (*pixel, marked) = (MARKS[(x / step + y / step) / 4 % 2], marked + 1);
        } else if x % step == 0 && y % step == 0 {
            *pixel = channels.map(|channel| (channel * 255.0).round() as u8);
        }
    }
    let is_flat = shape.kind == TextureKind::Flat;
    let sides = shape.size.map(|side| side.to_string())[..3 - usize::from(is_flat)].join(" × ");
    Snapshot {
        summary: format!(
            "{sides} {format}, {}{}",
            size_text(shape.bytes()),
            not_finite_text(marked)
        ),
        pages: depth,
        picture: Some((shown_width, pixels.into_flattened())),
        ..Snapshot::default()
    }
}
