//! The scheduler: where each storage's newest contents are, which tasks wait for which, and
//! when each job ends.

mod continuation;
mod error;
mod host;
mod job;
mod lane;
mod lineage;
mod presentation;
mod printing;
mod residency;
mod runtime;
mod scheduler;
mod tasks;
mod timing;
mod transfer;
mod waiting;

pub use continuation::{Continuation, ContinuationSource, ContinuationWork, MainStep};
pub(crate) use error::JobError;
pub(crate) use host::Host;
pub(crate) use job::QueuedJob;
pub use job::{Job, JobId};
pub use lane::{Lane, Limits, Placement};
pub use presentation::Presentation;
pub(crate) use printing::Expected;
pub use printing::Printed;
pub use residency::FRAME_UPLOAD_BYTES;
pub(crate) use residency::{Access, Fetch, UPLOAD_PIECE_BYTES};
pub use runtime::*;
pub use scheduler::*;
pub(crate) use tasks::{Rank, Started, TaskId, TaskKind};
pub use timing::*;
pub use transfer::*;
