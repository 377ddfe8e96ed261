//! The classes that scripts and scenes use. Their `///` comments are the editor's help.

mod arguments;
mod automatic;
mod buffer;
mod effect;
mod effect_pass;
mod effect_ports;
mod effect_views;
mod elements;
mod host;
pub mod hot_calls;
mod inherited;
mod job;
mod kernel;
mod library;
mod one_call;
mod pipeline;
mod properties;
pub mod pump;
mod resource_node;
mod server;
mod stage_class;
mod stage_node;
mod state;
mod texture;
pub mod warnings;
mod watch;

pub use buffer::ComputeBuffer;
pub use job::ComputeJob;
pub use resource_node::wire_parent_of;
pub use texture::ComputeTexture;
