//! Why a flow field is refused.

use super::area::{MAX_CELLS, MAX_CELLS_IN_LAYERS, MAX_SIDE};

compute_nodes_runtime::causes! {
    FlowError {
        InvalidParameter {
            #[error("bounds must lie within 1e12 and have no negative size, but got position {origin:?} and size {size:?}")]
            BadBounds { origin: [f32; 2], size: [f32; 2] },
            #[error("bounds holds {width} x {height} cells, past the limit of {MAX_SIDE} a side and {MAX_CELLS} in all; raise cell_size")]
            TooManyCells { width: f32, height: f32 },
            #[error("its {layers} layers have {cells} cells in all, past the limit of {MAX_CELLS_IN_LAYERS}; raise cell_size")]
            TooManyLayers { layers: usize, cells: usize },
            #[error("{0} must be a 2D texture with a format that is no integer one")]
            BadTexture(&'static str),
        }
        Unconfigured {
            #[error("bounds has no size")]
            NoBounds,
        }
    }
}
