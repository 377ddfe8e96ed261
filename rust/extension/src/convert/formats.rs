//! The engine's formats, and ours.

use std::sync::LazyLock;

use compute_nodes_runtime::data::{Numeric, TexelFormat};
use godot::classes::ClassDb;
use godot::classes::rendering_device::DataFormat;
use godot::prelude::*;

use Numeric::{Float, Uint, Unorm};

/// A number of `Image.Format`. A newer engine has some that the bindings lack.
pub type ImageFormat = i32;

/// Each name, with the channels, their bits and how they are read.
const PLAIN_FORMATS: [(&str, usize, u8, Numeric); 20] = [
    ("R8", 1, 8, Unorm),
    ("RG8", 2, 8, Unorm),
    ("RGB8", 3, 8, Unorm),
    ("RGBA8", 4, 8, Unorm),
    ("RH", 1, 16, Float),
    ("RGH", 2, 16, Float),
    ("RGBH", 3, 16, Float),
    ("RGBAH", 4, 16, Float),
    ("RF", 1, 32, Float),
    ("RGF", 2, 32, Float),
    ("RGBF", 3, 32, Float),
    ("RGBAF", 4, 32, Float),
    ("R16", 1, 16, Unorm),
    ("RG16", 2, 16, Unorm),
    ("RGB16", 3, 16, Unorm),
    ("RGBA16", 4, 16, Unorm),
    ("R16I", 1, 16, Uint),
    ("RG16I", 2, 16, Uint),
    ("RGB16I", 3, 16, Uint),
    ("RGBA16I", 4, 16, Uint),
];

/// Those that the running engine has.
static IMAGE_FORMATS: LazyLock<Vec<(ImageFormat, TexelFormat)>> = LazyLock::new(|| {
    let classes = ClassDb::singleton();
    let known = PLAIN_FORMATS
        .into_iter()
        .filter_map(|(name, channels, bits, numeric)| {
            let name = format!("FORMAT_{name}");
            let number = || classes.class_get_integer_constant("Image", &name) as ImageFormat;
            (classes.class_has_integer_constant("Image", &name))
                .then(|| (number(), TexelFormat::plain(channels, bits, numeric)))
        });
    known.collect()
});

/// The Image format with the same bytes, which is what the engine can display.
pub fn image_format(format: TexelFormat) -> Option<ImageFormat> {
    IMAGE_FORMATS
        .iter()
        .find(|pair| pair.1 == format)
        .map(|pair| pair.0)
}

pub(super) fn texels_of(format: ImageFormat) -> Option<TexelFormat> {
    IMAGE_FORMATS
        .iter()
        .find(|pair| pair.0 == format)
        .map(|pair| pair.1)
}

/// The number of an enum that a method gives. The bindings' own getters panic on a value that only
/// a newer engine has.
pub fn enum_number(object: &Gd<impl Inherits<Object>>, getter: &str) -> i32 {
    object.clone().upcast::<Object>().call(getter, &[]).to()
}

/// The running engine's name for a value of a class's enum.
pub fn enum_name(class: &str, name: &str, number: i32) -> String {
    let classes = ClassDb::singleton();
    let constants = classes.class_get_enum_constants(class, name);
    let is_meant = |constant: &&GString| {
        classes.class_get_integer_constant(class, &StringName::from(*constant)) == i64::from(number)
    };
    constants
        .as_slice()
        .iter()
        .find(is_meant)
        .map_or(number.to_string(), GString::to_string)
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
