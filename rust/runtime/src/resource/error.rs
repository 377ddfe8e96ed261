//! Why a buffer or a texture refuses a call.

use crate::TextureShape;
use std::sync::Arc;

crate::causes! {
    ResourceError {
        InvalidData {
            #[error("holds {port}, but {label} holds {holds}")]
            OtherType { port: String, label: String, holds: String },
            #[error("field \"{name}\" has {values} values, but \"{first}\" has {count}")]
            UnevenFields { name: String, values: usize, first: String, count: usize },
            #[error("{shape} takes {size} bytes, but got {given}")]
            TexelBytes { shape: TextureShape, size: usize, given: usize },
        }
        InvalidParameter {
            #[error("a borrowed RID can have no history")]
            HistoryOfBorrowed,
            #[error("it is the counter of the buffer that it should copy")]
            CopyIntoCounter,
            #[error("it shares its counter with {0}, which took it first; append to {0}, and write() the same indices here")]
            AppendToFollower(Arc<str>),
            #[error("it follows {leader}, so {change} there")]
            Follower { leader: Arc<str>, change: &'static str },
            #[error("it follows {leader}, so it holds {capacity} elements and not {count}; set the count of {leader}")]
            FollowerCount { leader: Arc<str>, capacity: usize, count: usize },
            #[error("a counter cannot follow a buffer that it counts")]
            CounterFollows,
            #[error("a borrowed RID can have no history; set history to 0 first")]
            BorrowWithHistory,
            #[error("field \"{0}\" is no part of the elements; set it with write_field()")]
            HeaderField(String),
            #[error("its borrowed RID is {own}, and cannot become {shape}")]
            BorrowedShape { own: TextureShape, shape: TextureShape },
            #[error("a region must have a size and lie within {shape}, but it is {size:?} texels at {at:?}")]
            OutsideTexture { at: [i32; 2], size: [i32; 2], shape: TextureShape },
            #[error("{0} is past the device's limit of {1:?}")]
            TooLarge(TextureShape, [u32; 3]),
        }
        Unconfigured {
            #[error("swap() needs a history of at least 1, but it is 0")]
            NoHistory,
            #[error("mark_gpu_modified() needs get_rid() or borrow_rid() first")]
            NotShared,
        }
        CyclicLink {
            #[error("a buffer cannot follow itself: {0}")]
            FollowsCycle(String),
        }
        Busy {
            #[error("the read has not arrived")]
            NotArrived,
        }
    }
}
