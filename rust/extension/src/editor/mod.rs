//! The editor's side. Its classes derive from editor classes, so an exported game has none of them.

mod advice;
mod buffer_view;
mod dispatch_preview;
mod freshness;
pub mod help;
mod importer;
mod inherited;
mod inspector;
mod plugin;
mod scene_watch;
mod stage_view;
mod survey;
mod template;
mod texture_view;
mod widgets;
mod wiring;

pub use inherited::inherited_value;
pub use survey::warnings;
