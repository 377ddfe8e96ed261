//! Between Images and texels.

use compute_nodes_runtime::data::{Numeric, TexelFormat};
use compute_nodes_runtime::{Fault, TextureKind, TextureShape, zeroed};
use godot::builtin::AnyArray;
use godot::classes::Image;
use godot::classes::image::Format;
use godot::global::Error;
use godot::prelude::*;

use super::formats::texels_of;
use super::{describe, enum_name, enum_number, image_format, new_packed};
use crate::convert::error::ImageError;

/// A copy of the image in a format that has plain texels, with nothing lost, and that format.
/// With `keeps_grey`, an L8 image stays as it is and has no format.
fn readable(
    image: &Gd<Image>,
    needs_mipmaps: bool,
    keeps_grey: bool,
) -> Result<(Gd<Image>, Option<TexelFormat>), Fault> {
    let refuse = |why: &str| {
        let name = enum_name("Image", "Format", enum_number(image, "get_format"));
        Fault::from(ImageError::Format {
            name: name.to_string(),
            why: why.into(),
        })
    };
    if image.is_empty() {
        return Err(ImageError::Empty.into());
    }
    let mut copy = Image::new_gd();
    copy.copy_from(image);
    if copy.is_compressed() && copy.decompress() != Error::OK {
        return Err(refuse("this build of the engine cannot decompress"));
    }
    let mut is_grey = false;
    match Format::try_from_ord(enum_number(&copy, "get_format")) {
        Some(Format::L8) if keeps_grey => is_grey = true,
        Some(Format::L8 | Format::LA8 | Format::RGBA4444 | Format::RGB565) => {
            copy.convert(Format::RGBA8)
        }
        Some(Format::RGBE9995) => copy.convert(Format::RGBF),
        _ => {}
    }
    let format = texels_of(enum_number(&copy, "get_format"));
    if format.is_none() && !is_grey {
        return Err(refuse("this add-on does not know; convert it first"));
    }
    if needs_mipmaps && !copy.has_mipmaps() {
        copy.generate_mipmaps();
    }
    Ok((copy, format.filter(|_| !is_grey)))
}

/// The engine's noise images are L8, and this saves them a copy in between.
fn spread_grey(greys: &[u8], rgba: &mut [u8]) {
    for (texel, grey) in rgba.as_chunks_mut().0.iter_mut().zip(greys) {
        *texel = ((u32::from(*grey) * 0x01_0101) | 0xff00_0000).to_le_bytes();
    }
}

/// The shape and texels of a texture made of these layers or slices, in `format` or else in
/// the first one's. It has mipmaps if any of them has; a volume's are left to be made.
pub fn from_images(
    images: &[Gd<Image>],
    kind: TextureKind,
    format: Option<TexelFormat>,
) -> Result<(TextureShape, Vec<u8>), Fault> {
    let has_mipmaps = images.iter().any(|image| image.has_mipmaps());
    let keeps_levels = has_mipmaps && kind != TextureKind::Volume;
    let layers = images
        .iter()
        .map(|image| readable(image, keeps_levels, format == Some(TexelFormat::RGBA8)))
        .collect::<Result<Vec<_>, _>>()?;
    let Some((first, own)) = layers.first() else {
        return Err(ImageError::NoImages.into());
    };
    if let Some(index) = images
        .iter()
        .position(|image| image.get_size() != first.get_size())
    {
        return Err(ImageError::Sizes {
            index,
            size: images[index].get_size(),
            first: first.get_size(),
        }
        .into());
    }
    let own = own.unwrap_or(TexelFormat::RGBA8);
    let storable = TexelFormat::plain(
        own.channels().next_power_of_two(),
        own.widths[0],
        own.numeric,
    );
    let shape = TextureShape {
        kind,
        size: [
            first.get_width() as u32,
            first.get_height() as u32,
            layers.len() as u32,
        ],
        format: format.unwrap_or(storable),
        levels: 1,
    };
    let given = shape.with_mipmaps(keeps_levels);
    let mut texels = zeroed(given.bytes())?;
    let mut rest = &mut texels[..];
    for level in 0..given.levels {
        let [width, height, _] = shape.level_size(level).map(|side| side as usize);
        for (image, own) in &layers {
            let (data, start) = (
                image.get_data(),
                image.get_mipmap_offset(level as i32) as usize,
            );
            let (layer, later) = rest.split_at_mut(width * height * shape.format.size());
            let given = &data.as_slice()[start..];
            match own {
                Some(own) => {
                    own.convert_into(&given[..width * height * own.size()], shape.format, layer)
                }
                None => spread_grey(given, layer),
            }
            rest = later;
        }
    }
    Ok((shape.with_mipmaps(has_mipmaps), texels))
}

/// An Image for each layer, with its mipmaps, or for each slice of each level of a volume. `format`
/// must be one that Image has.
pub fn images_in(
    format: TexelFormat,
    shape: &TextureShape,
    texels: &[u8],
) -> Result<Array<Gd<Image>>, Fault> {
    let number = image_format(format).expect("Image has the format");
    if shape.format.widths[0] == 32 && !shape.format.scalar().is_float() {
        let one = TexelFormat::plain(1, 32, shape.format.numeric);
        let mut values = texels[..shape.bytes()]
            .chunks_exact(4)
            .map(|value| one.decode(value)[0]);
        if let Some(value) = values.find(|value| f64::from(*value as f32) != *value) {
            return Err(ImageError::Inexact {
                format: shape.format,
                value,
            }
            .into());
        }
    }
    let create = |first: u32, levels: u32, layer: u32| {
        let [width, height, _] = shape.level_size(first);
        let flat = TextureShape {
            kind: TextureKind::Flat,
            size: [width, height, 1],
            format,
            levels,
        };
        let mut data = new_packed(flat.bytes())?;
        for level in 0..levels {
            let size = flat.level_bytes(level) / format.size() * shape.format.size();
            let source =
                &texels[shape.level_offset(first + level) + size * layer as usize..][..size];
            let target =
                &mut data.as_mut_slice()[flat.level_offset(level)..][..flat.level_bytes(level)];
            shape.format.convert_into(source, format, target);
        }
        let mut image = Image::new_gd();
        image.call("set_data", vslice![width, height, levels > 1, number, data]);
        Ok(image)
    };
    match shape.kind {
        TextureKind::Volume => (0..shape.levels)
            .flat_map(|level| {
                (0..shape.level_size(level)[2]).map(move |slice| create(level, 1, slice))
            })
            .collect(),
        _ => (0..shape.size[2])
            .map(|layer| create(0, shape.levels, layer))
            .collect(),
    }
}

/// An Image for each layer or slice. A format that not every engine version's Image has becomes floats.
pub fn to_images(shape: &TextureShape, texels: &[u8]) -> Result<Array<Gd<Image>>, Fault> {
    let format = match (shape.format.numeric, shape.format.widths[0]) {
        (Numeric::Unorm, 8) | (Numeric::Float, 16) => shape.format,
        _ => TexelFormat::plain(
            shape.format.channels().next_power_of_two(),
            32,
            Numeric::Float,
        ),
    };
    let has_mipmaps = shape.levels > 1 && shape.kind != TextureKind::Volume;
    images_in(format, &shape.with_mipmaps(has_mipmaps), texels)
}

/// An Image for a 2D texture, else an array of them.
pub fn images_to_variant(shape: &TextureShape, texels: &[u8]) -> Result<Variant, Fault> {
    Ok(match (to_images(shape, texels)?, shape.kind) {
        (images, TextureKind::Flat) => images.get(0).to_variant(),
        (images, _) => images.to_variant(),
    })
}

/// An Image, or the Images of an Array.
pub fn to_image_list(images: &Variant, kind: TextureKind) -> Result<Vec<Gd<Image>>, Fault> {
    let items = images.try_to::<AnyArray>().map_or_else(
        |_| vec![images.clone()],
        |array| array.iter_shared().collect(),
    );
    if kind == TextureKind::Flat && items.len() > 1 {
        return Err(ImageError::Layers(items.len()).into());
    }
    let image = |item: &Variant| {
        item.try_to()
            .map_err(|_| Fault::expected("an Image", describe(item)))
    };
    items.iter().map(image).collect()
}
