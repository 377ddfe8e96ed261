//! The editor's side. Its classes derive from editor classes, so an exported game has none of them.

mod buffer_view;
mod dispatch_preview;
mod freshness;
pub mod help;
mod importer;
mod inspector;
mod missing_nodes;
mod plugin;
mod scene_watch;
mod stage_view;
mod template;
mod texture_view;
mod widgets;
