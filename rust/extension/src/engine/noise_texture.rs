//! The images of a noise texture that the engine has not generated yet.

use godot::classes::image::Format;
use godot::classes::{Gradient, Image, Noise, Texture};
use godot::prelude::*;

/// What a noise texture will hold once the engine gets round to generating it.
pub(super) fn ungenerated_noise(texture: &Gd<Texture>) -> Option<Vec<Gd<Image>>> {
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
