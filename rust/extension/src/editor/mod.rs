//! The editor's side. Its classes derive from editor classes, so an exported game has none of them.

mod freshness;
mod importer;
mod plugin;
mod template;
mod widgets;
