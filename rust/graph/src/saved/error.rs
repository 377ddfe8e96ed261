//! Why a state cannot be saved or loaded.

use super::format::{MAX_NODES, VERSION};
use compute_nodes_runtime::data::TexelFormat;

compute_nodes_runtime::causes! {
    StateError {
        InvalidData {
            #[error("the state has format version {0}, but this release reads only up to version {VERSION}")]
            Newer(u32),
            #[error("the state is damaged: {0}")]
            Damaged(String),
            #[error("the state is of another scene: it holds {0}, but no node has that path")]
            OtherScene(String),
            #[error("it was saved as another class of node")]
            OtherClass,
            #[error("it was saved as another type of texture")]
            OtherKind,
            #[error("it holds {0}, but was saved as {1}")]
            OtherFormat(TexelFormat, TexelFormat),
            #[error("it holds {0}, but was saved with {1}")]
            OtherType(String, String),
            #[error("field \"{0}\" is {1}, but was saved as {2}")]
            OtherField(String, String, String),
            #[error("its shader fixes it at {room} elements, but {live} were saved")]
            FixedCount { room: usize, live: usize },
        }
        InvalidParameter {
            #[error("it has {0} nodes to save, past the limit of {MAX_NODES}")]
            TooManyNodes(usize),
        }
    }
}
