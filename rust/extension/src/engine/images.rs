//! The pixels of the engine's textures. With `--headless` the engine keeps a texture's first image
//! and drops every later one, so those that are made from settings are made again here.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::{Fault, Shapes};
use godot::classes::image::Format;
use godot::classes::{
    AtlasTexture, Curve, Gradient, Image, ImageTexture, Noise, Texture, Texture2D, Texture3D,
    TextureLayered,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::views::read_images;
use crate::device::runtime;
use crate::engine::error::ObjectError;
use crate::engine::{Generator, is_headless};
use crate::registry;
use crate::registry::id_of;
use crate::signals::Connection;

/// The textures whose new image the engine has dropped.
static OUTDATED: Mutex<BTreeSet<NodeId>> = Mutex::new(BTreeSet::new());

/// The resources that one of the engine's textures is made from, at any depth.
pub(super) fn parts_of(texture: &Gd<Object>) -> Vec<Gd<Object>> {
    let (mut found, mut next) = (vec![texture.clone()], 0);
    while let Some(whole) = found.get(next).cloned() {
        for name in ["gradient", "diffuse_texture", "atlas"] {
            let part = whole.get(name).try_to().ok();
            found.extend(part.filter(|part| !found.contains(part)));
        }
        next += 1;
    }
    found.split_off(1)
}

/// For a texture or a buffer of ours, a number that rises when its contents change.
pub(super) fn own_edition(object: NodeId) -> Option<u64> {
    if let Some(generator) = Generator::of(object) {
        return Some(generator.edition());
    }
    let (id, state) = (registry::find_resource(object)?.id()?, runtime().look());
    state.shape(id).is_ok().then(|| state.write_count(id))
}

/// The engine's own way takes the picture that is shown, and cannot crop a compressed one.
fn atlas_image(atlas: &Gd<AtlasTexture>) -> Result<Option<Gd<Image>>, Fault> {
    let Some(whole) = atlas.get_atlas() else {
        return Ok(None);
    };
    let mut image = images_of(&whole.upcast())?.swap_remove(0);
    if image.is_compressed() {
        image = image.duplicate_resource();
        image.decompress();
    }
    let (mut region, size) = (atlas.get_region().to_rect2i(), image.get_size());
    for (side, whole) in [(&mut region.size.x, size.x), (&mut region.size.y, size.y)] {
        *side = if *side == 0 { whole } else { *side };
    }
    Ok(image.get_region(region).filter(|_| !image.is_compressed()))
}

/// Calls `handler` when the texture changes, or what it is made from, whose changes it does not pass on.
pub fn watch_texture(
    texture: &Gd<Texture>,
    handler: impl Fn() + Clone + Send + Sync + 'static,
) -> Vec<Connection> {
    let own = texture.clone().upcast();
    let changing = parts_of(&own).into_iter().chain([own]);
    let mut watches: Vec<_> = changing
        .map(|resource| Connection::on_change(resource, handler.clone()))
        .collect();
    if let Ok(plain) = texture.clone().try_cast::<ImageTexture>()
        && is_headless()
    {
        let (id, has_image) = (id_of(texture), AtomicBool::new(plain.get_width() > 0));
        watches.push(Connection::on_change(plain.upcast(), move || {
            let mut outdated = OUTDATED.lock();
            outdated.retain(|texture| registry::exists(*texture));
            outdated.extend(has_image.swap(true, Relaxed).then_some(id));
        }));
    }
    watches
}

/// A texture's layers or slices. With a device, the engine waits for it to get them.
pub fn images_of(texture: &Gd<Texture>) -> Result<Vec<Gd<Image>>, Fault> {
    if let Some(generator) = Generator::of(id_of(texture)) {
        return generator.images();
    }
    if let Some(own) = registry::find_resource(id_of(texture)).and_then(|own| own.id()) {
        return Ok(read_images(own)?.iter_shared().collect());
    }
    let class = texture.get_class();
    let mut images: Vec<_> = if let Ok(atlas) = texture.clone().try_cast() {
        atlas_image(&atlas)?.into_iter().collect()
    } else if class.begins_with("Curve") {
        curve_image(texture).into_iter().collect()
    } else if class.begins_with("Noise") && is_headless() {
        Vec::new()
    } else if let Ok(flat) = texture.clone().try_cast::<Texture2D>() {
        let fresh = if class.begins_with("Gradient") && is_headless() {
            flat.duplicate_resource()
        } else {
            flat.clone()
        };
        let image = fresh.get_image().filter(|image| !image.is_empty());
        let is_resized = |image: &Gd<Image>| {
            is_headless()
                && flat.is_class("ImageTexture")
                && image.get_size() != flat.get_size().to_vector2i()
        };
        if OUTDATED.lock().contains(&id_of(texture)) || image.as_ref().is_some_and(is_resized) {
            return Err(ObjectError::DroppedImage(class.to_string()).into());
        }
        image.into_iter().collect()
    } else if let Ok(layered) = texture.clone().try_cast::<TextureLayered>() {
        (0..layered.get_layers())
            .filter_map(|layer| layered.get_layer_data(layer))
            .collect()
    } else if let Ok(volume) = texture.clone().try_cast::<Texture3D>() {
        volume
            .get_data()
            .iter_shared()
            .take(volume.get_depth() as usize)
            .collect()
    } else {
        Vec::new()
    };
    if images.is_empty() {
        images = noise_images(texture).unwrap_or_default();
    }
    match images.is_empty() {
        true => Err(ObjectError::NoImage(class.to_string()).into()),
        false => Ok(images),
    }
}

/// The resources that a port samples as a row of texels.
pub const RAMPS: [&str; 2] = ["Curve", "Gradient"];
/// The widest texture that every device has.
pub const RAMP_WIDTH: i32 = 4096;

/// The image of a Curve, over its domain, or of a Gradient. Each texel holds the value at its centre,
/// so that a sample gives the resource's own; those at the ends hold the ends.
pub fn ramp_image(ramp: &Gd<Resource>) -> Option<Gd<Image>> {
    let offsets = (0..RAMP_WIDTH).map(|x| match x {
        0 => 0.0,
        _ if x == RAMP_WIDTH - 1 => 1.0,
        _ => (x as f32 + 0.5) / RAMP_WIDTH as f32,
    });
    let texels: Vec<[f32; 4]> = match ramp.clone().try_cast::<Curve>() {
        Ok(curve) => {
            let (start, end) = (curve.get_min_domain(), curve.get_max_domain());
            let values = offsets.map(|offset| curve.sample(start + (end - start) * offset));
            values.map(|value| [value, value, value, 1.0]).collect()
        }
        Err(other) => {
            let mut gradient = other.try_cast::<Gradient>().ok()?;
            let colors = offsets.map(|offset| gradient.sample(offset));
            colors.map(|Color { r, g, b, a }| [r, g, b, a]).collect()
        }
    };
    let bytes = texels.into_iter().flatten().flat_map(f32::to_le_bytes);
    Image::create_from_data(RAMP_WIDTH, 1, false, Format::RGBAF, &bytes.collect())
}

/// The image of a CurveTexture or a CurveXYZTexture.
fn curve_image(texture: &Gd<Texture>) -> Option<Gd<Image>> {
    let (names, format): (&[_], _) = match texture.get("texture_mode").try_to::<i64>() {
        Ok(0) => (&["curve"; 3], Format::RGBF),
        Ok(_) => (&["curve"], Format::RF),
        Err(_) => (&["curve_x", "curve_y", "curve_z"], Format::RGBF),
    };
    let curves = Vec::from_iter(
        names
            .iter()
            .map(|name| texture.get(*name).try_to::<Gd<Curve>>().ok()),
    );
    let width = texture.get("width").try_to::<i32>().ok()?;
    let samples = (0..width).flat_map(|x| {
        curves.iter().map(move |curve| {
            curve
                .as_ref()
                .map_or(0.0, |curve| curve.sample_baked(x as f32 / width as f32))
        })
    });
    Image::create_from_data(
        width,
        1,
        false,
        format,
        &samples.flat_map(f32::to_le_bytes).collect(),
    )
}

/// What a noise texture holds once the engine has got round to generating it.
fn noise_images(texture: &Gd<Texture>) -> Option<Vec<Gd<Image>>> {
    let mut noise = texture.get("noise").try_to::<Gd<Noise>>().ok()?;
    let is_on = |name: &str| texture.get(name).booleanize();
    let (method, names): (_, &[&str]) = match (texture.is_class("Texture3D"), is_on("seamless")) {
        (false, false) => ("get_image", &["invert", "in_3d_space"]),
        (false, true) => (
            "get_seamless_image",
            &["invert", "in_3d_space", "seamless_blend_skirt"],
        ),
        (true, false) => ("get_image_3d", &["depth", "invert"]),
        (true, true) => (
            "get_seamless_image_3d",
            &["depth", "invert", "seamless_blend_skirt"],
        ),
    };
    let names = ["width", "height"]
        .iter()
        .chain(names)
        .chain(&["normalize"]);
    let made = noise.call(
        method,
        &names.map(|name| texture.get(*name)).collect::<Vec<_>>(),
    );
    let mut images: Vec<Gd<Image>> = match made.try_to::<Array<Gd<Image>>>() {
        Ok(slices) => slices.iter_shared().collect(),
        Err(_) => vec![made.try_to().ok()?],
    };
    for image in &mut images {
        if let Ok(mut ramp) = texture.get("color_ramp").try_to::<Gd<Gradient>>() {
            let greys = image.get_data();
            image.convert(Format::RGBA8);
            for (index, grey) in (0..).zip(greys.as_slice()) {
                let width = image.get_width();
                image.set_pixel(
                    index % width,
                    index / width,
                    ramp.sample(f32::from(*grey) / 255.0),
                );
            }
        }
        if is_on("as_normal_map") {
            image.call("bump_map_to_normal_map", &[texture.get("bump_strength")]);
        }
        if is_on("generate_mipmaps") {
            image.generate_mipmaps();
        }
    }
    Some(images)
}
