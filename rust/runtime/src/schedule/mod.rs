//! The scheduler: where each storage's newest contents are, what each lane has to do, and
//! when each job ends.

mod cancel;
mod job;
mod lane;
mod residency;
mod runtime;
mod state;
mod timing;
mod transfer;

pub(crate) use cancel::Lineage;
pub use job::*;
pub use lane::{Lane, Limits};
pub(crate) use residency::Fetch;
pub use runtime::*;
pub use state::*;
pub use timing::*;
pub use transfer::*;
