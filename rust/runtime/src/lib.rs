//! Compute Nodes.
