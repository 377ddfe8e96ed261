//! Wires, checks and plans stages. No Godot.
//!
//! ```text
//! scene -> describe -> plan(&shapes) -> prepare -> encode -> job
//! ```
//!
//! Describing resolves names, and planning checks the description against a preview of the
//! resources. Neither changes anything, so a run, the warnings and the editor share both. Only a
//! [`Runner`] commits: it types and sizes resources, and queues the work.

mod advice;
mod arguments;
mod bound;
mod clock;
mod declarations;
mod describe;
mod diagnostic;
mod error;
mod fixed_steps;
mod includes;
mod indexes;
mod kernel_plan;
mod offers;
mod one_call;
mod origins;
mod plan;
mod port;
mod renames;
mod revision;
mod runner;
mod saved;
mod scene;
mod scope;
mod size;
mod stage;
mod step;
mod structs;
mod survey;
mod throttle;
mod timings;
mod uses;
mod wire;

pub use advice::Preferences;
pub use arguments::{Given, NamedBinding, ParameterSetter, checked_age};
pub use clock::Clock;
pub use declarations::{Declarations, Declared};
pub use describe::{Description, Links, Phase};
pub use diagnostic::{Diagnostic, Severity};
pub use fixed_steps::FixedSteps;
pub use includes::{CAMERAS_PARAMETER, is_internal, is_internal_parameter, is_unused};
pub use offers::{Offered, offered};
pub use one_call::{lane_for_data, run_algorithm};
pub use origins::{MissingKind, MissingNode};
pub use plan::{Plan, Problem};
pub use port::{Bound, InstanceLayout, Resource};
pub use renames::{KeptBinding, bindings_for_rename};
pub use revision::{Revision, Sources, epoch};
pub use runner::{Request, Runner};
pub use saved::{Loaded, Restarted, Saved};
pub use scene::*;
pub use size::{Size, Tiling};
pub use stage::*;
pub use survey::{Report, Survey};
pub use throttle::{Throttle, Verdict};
pub use uses::Use;
