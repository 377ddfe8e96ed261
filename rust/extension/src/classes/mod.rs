//! The classes that scripts and scenes use. Their `///` comments are the editor's help.

mod buffer;
mod effect;
mod job;
mod kernel;
mod one_call;
mod pipeline;
mod resource_node;
mod server;
mod texture;
mod watch;

pub use buffer::ComputeBuffer;
pub use job::ComputeJob;
pub use one_call::expire_cache;
pub use server::{add_monitors, remove_monitors};
pub use texture::{ComputeTexture, is_linear, repeat_mode};
pub use watch::watch_resources;
