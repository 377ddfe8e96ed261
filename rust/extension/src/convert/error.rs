//! Why an `Image` cannot be used.

use godot::builtin::Vector2i;

use compute_nodes_runtime::data::TexelFormat;

compute_nodes_runtime::causes! {
    ImageError {
        InvalidData {
            #[error("the Image is {name}, which {why}")]
            Format { name: String, why: String },
            #[error("the Image is empty")]
            Empty,
            #[error("there are no images")]
            NoImages,
            #[error("image {index} is {size}, but the first is {first}")]
            Sizes { index: usize, size: Vector2i, first: Vector2i },
            #[error("an Image holds {format} as floats, which cannot hold {value}; use read_bytes()")]
            Inexact { format: TexelFormat, value: f64 },
        }
        InvalidParameter {
            #[error("a 2D texture takes one Image, but got {0}; set type first")]
            Layers(usize),
        }
    }
}
