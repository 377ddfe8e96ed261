//! All work is recorded as a list of operations, and an encoder is the one way to submit them.

mod call;
mod encoder;
mod feed;
mod workspace;

pub use call::*;
pub use encoder::*;
pub use feed::Feed;
pub use workspace::*;

use std::sync::Arc;

use compute_nodes_shader::DebugLog;

use crate::{Bytes, Fit, ResourceId};

/// One step of a recording. It has been checked against the shapes that it will meet.
pub enum Operation {
    Fit(ResourceId, Fit),
    /// Gives a buffer these contents, which have its size.
    Table(ResourceId, Bytes),
    /// The operations that follow replace all that the resource holds, so they do not depend on
    /// the jobs that wrote it before.
    Overwrite(ResourceId),
    /// The calls in the rest of the recording all run, or none does. A stage that works
    /// in place has this before its first write, so that a cancel leaves no half-done work.
    Atomic,
    /// Gives a buffer the feed's table. The rest of the recording is left out unless the feed's key
    /// or the watched resource has changed since it last ran.
    Feed {
        feed: Arc<Feed>,
        buffer: ResourceId,
        watched: Option<ResourceId>,
    },
    Call(Box<KernelCall>),
    Sequel(crate::SequelSource),
    /// Reads the log that the call before it has written to this buffer, with that call's label.
    ReadLog(ResourceId, Arc<str>, Arc<DebugLog>),
}

impl Operation {
    pub fn call_mut(&mut self) -> Option<&mut KernelCall> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }
}
