//! All work is recorded as a list of operations, and an encoder is the one way to submit them.

mod call;
mod dispatch;
mod encoder;
mod host_work;
mod milestone;
mod workspace;

pub use call::*;
pub use encoder::*;
pub use milestone::{Milestone, Progress};
pub use workspace::*;

use std::sync::Arc;

use compute_nodes_shader::DebugLog;

use crate::{Bytes, Fault, NoiseRange, Placement, Reshape, ResourceId};

/// One step of a recording. It has been checked against the shapes that it will meet.
pub enum Operation {
    Reshape(ResourceId, Reshape),
    /// Gives a buffer these contents, which have its size.
    Upload(ResourceId, Bytes),
    /// The operations that follow replace all that the resource holds, so they do not depend on
    /// the jobs that wrote it before.
    Overwrite(ResourceId),
    /// The calls in the rest of the recording all run, or none does. A stage that works
    /// in place has this before its first write, so that a cancel leaves no half-done work.
    Atomic,
    /// Makes all of a buffer alive, if it leads a counter.
    ReviveAll(ResourceId),
    /// Notes that a texture now holds noise of this kind.
    MarkNoise(ResourceId, NoiseRange),
    /// Makes a counter's first word the contents of a buffer of that one word.
    CopyCount(ResourceId, ResourceId, Placement),
    Call(Box<KernelCall>),
    Host(Arc<dyn HostPass>, Placement),
    Continuation(crate::ContinuationSource),
    /// Reads the log that the call before it has written to this buffer, with that call's label.
    ReadLog(ResourceId, Arc<str>, Arc<DebugLog>),
}

/// Work that only the CPU can do, on input that changes from run to run with no new plan.
pub trait HostPass: Send + Sync {
    fn outputs(&self) -> Vec<ResourceId>;
    /// Differs when its input does.
    fn fingerprint(&self) -> u64;
    /// Queues the work through [`Encoder::run_on_host`], if it has to be done again.
    fn encode(&self, encoder: &mut Encoder, placement: Placement) -> Result<(), Fault>;
}

impl Operation {
    /// The resources that it stores to.
    pub fn outputs(&self) -> Vec<ResourceId> {
        match self {
            Self::Call(call) => call.outputs().collect(),
            Self::Host(pass, _) => pass.outputs(),
            Self::CopyCount(_, copy, _) => vec![*copy],
            _ => Vec::new(),
        }
    }
    pub fn call_mut(&mut self) -> Option<&mut KernelCall> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }
}
