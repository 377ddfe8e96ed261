//! The editor's side. Its classes derive from editor classes, so an exported game has none of them.

mod branches;
mod debugger;
mod dispatch_preview;
mod files;
mod freshness;
mod graph_model;
mod graph_panel;
pub mod help;
mod importer;
mod includes;
mod inspector;
mod missing_nodes;
mod moves;
mod plugin;
mod renames;
mod resource_view;
mod scene_watch;
mod self_test;
mod shader_panel;
mod stage_view;
mod starters;
mod texture_view;
mod transport;
mod viewer;
mod widgets;
