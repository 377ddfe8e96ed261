//! Between Images and texels.

use compute_nodes_runtime::data::{Numeric, TexelFormat};
use compute_nodes_runtime::{Code, Fault, TextureKind, TextureShape, zeroed};
use godot::builtin::AnyArray;
use godot::classes::Image;
use godot::classes::image::Format;
use godot::classes::rendering_device::DataFormat;
use godot::global::Error;
use godot::prelude::*;

use super::{describe, new_packed};

/// The formats that every supported engine version can show.
const IMAGE_FORMATS: [(Format, TexelFormat); 9] = [
    (Format::R8, TexelFormat::plain(1, 8, Numeric::Unorm)),
    (Format::RG8, TexelFormat::plain(2, 8, Numeric::Unorm)),
    (Format::RGBA8, TexelFormat::RGBA8),
    (Format::RH, TexelFormat::plain(1, 16, Numeric::Float)),
    (Format::RGH, TexelFormat::plain(2, 16, Numeric::Float)),
    (Format::RGBAH, TexelFormat::RGBA16F),
    (Format::RF, TexelFormat::plain(1, 32, Numeric::Float)),
    (Format::RGF, TexelFormat::plain(2, 32, Numeric::Float)),
    (Format::RGBAF, TexelFormat::RGBA32F),
];

pub fn image_format(format: TexelFormat) -> Option<Format> {
    IMAGE_FORMATS
        .iter()
        .find(|pair| pair.1 == format)
        .map(|pair| pair.0)
}

pub fn data_format(format: TexelFormat) -> DataFormat {
    let kind = match format.numeric {
        Numeric::Unorm => "UNORM",
        Numeric::Snorm => "SNORM",
        Numeric::Uint => "UINT",
        Numeric::Int => "SINT",
        Numeric::Float => "SFLOAT",
    };
    let name = match format.widths[0] {
        11 => "B10G11R11_UFLOAT_PACK32".into(),
        10 => format!("A2B10G10R10_{kind}_PACK32"),
        bits => {
            "RGBA"
                .chars()
                .take(format.channels())
                .map(|c| format!("{c}{bits}"))
                .collect::<String>()
                + "_"
                + kind
        }
    };
    let named = DataFormat::values()
        .iter()
        .find(|format| format.as_str() == name);
    *named.expect("the engine has every storage format")
}

pub fn texel_format(format: DataFormat) -> Option<TexelFormat> {
    TexelFormat::all().find(|known| data_format(*known) == format)
}

/// A copy of the image in a format that has texels, with nothing lost, and that format.
fn readable(image: &Gd<Image>, keep_mipmaps: bool) -> Result<(Gd<Image>, TexelFormat), Fault> {
    if image.is_empty() {
        return Err(Fault::new(Code::InvalidData, "the Image is empty"));
    }
    let mut copy = Image::new_gd();
    copy.copy_from(image);
    if copy.is_compressed() && copy.decompress() != Error::OK {
        return Err(Fault::new(
            Code::InvalidData,
            "this build of the engine cannot decompress the Image",
        ));
    }
    if !keep_mipmaps {
        copy.clear_mipmaps();
    }
    let same = IMAGE_FORMATS
        .into_iter()
        .find(|pair| pair.0 == copy.get_format());
    let (wider, format) = same.unwrap_or(match copy.get_format() {
        Format::L8 | Format::LA8 | Format::RGB8 | Format::RGBA4444 | Format::RGB565 => {
            (Format::RGBA8, TexelFormat::RGBA8)
        }
        Format::RGBH => (Format::RGBAH, TexelFormat::RGBA16F),
        _ => (Format::RGBAF, TexelFormat::RGBA32F),
    });
    copy.convert(wider);
    Ok((copy, format))
}

/// The shape and texels of a texture made of these layers or slices, in `format` or else in
/// the first one's.
pub fn from_images(
    images: &[Gd<Image>],
    kind: TextureKind,
    format: Option<TexelFormat>,
    keep_mipmaps: bool,
) -> Result<(TextureShape, Vec<u8>), Fault> {
    let keep_mipmaps = keep_mipmaps && images.iter().all(|image| image.has_mipmaps());
    let layers = images
        .iter()
        .map(|image| readable(image, keep_mipmaps))
        .collect::<Result<Vec<_>, _>>()?;
    let Some((first, own_format)) = layers.first() else {
        return Err(Fault::new(Code::InvalidData, "there are no images"));
    };
    if let Some(index) = images
        .iter()
        .position(|image| image.get_size() != first.get_size())
    {
        let message = format!(
            "image {index} is {}, but the first is {}",
            images[index].get_size(),
            first.get_size()
        );
        return Err(Fault::new(Code::InvalidData, message));
    }
    let shape = TextureShape {
        kind,
        size: [
            first.get_width() as u32,
            first.get_height() as u32,
            layers.len() as u32,
        ],
        format: format.unwrap_or(*own_format),
        levels: first.get_mipmap_count() as u32 + 1,
    };
    let mut texels = zeroed(shape.bytes())?;
    let mut rest = &mut texels[..];
    for level in 0..shape.levels {
        let [width, height, _] = shape.level_size(level).map(|side| side as usize);
        for (image, own) in &layers {
            let (data, start) = (
                image.get_data(),
                image.get_mipmap_offset(level as i32) as usize,
            );
            let (layer, later) = rest.split_at_mut(width * height * shape.format.size());
            own.convert_into(
                &data.as_slice()[start..][..width * height * own.size()],
                shape.format,
                layer,
            );
            rest = later;
        }
    }
    Ok((shape, texels))
}

/// An Image for each layer or slice. A format that Image lacks becomes floats.
pub fn to_images(shape: &TextureShape, texels: &[u8]) -> Result<Array<Gd<Image>>, Fault> {
    let floats = TexelFormat::plain(shape.format.channels(), 32, Numeric::Float);
    let format = if image_format(shape.format).is_some() {
        shape.format
    } else {
        floats
    };
    let [width, height, depth] = shape.size;
    let mut images = Array::new();
    for layer in texels.chunks_exact(texels.len() / depth as usize) {
        let mut data = new_packed(layer.len() / shape.format.size() * format.size())?;
        shape
            .format
            .convert_into(layer, format, data.as_mut_slice());
        let create =
            |format| Image::create_from_data(width as i32, height as i32, false, format, &data);
        images.extend(image_format(format).and_then(create));
    }
    Ok(images)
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
        return Err(Fault::invalid(format!(
            "a 2D texture takes one Image, but got {}; set type first",
            items.len()
        )));
    }
    let image = |item: &Variant| {
        item.try_to()
            .map_err(|_| Fault::invalid(format!("expected an Image, but got {}", describe(item))))
    };
    items.iter().map(image).collect()
}
