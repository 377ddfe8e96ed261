//! The ports and parameters that the add-on's include files declare, and that fill themselves.

use compute_nodes_runtime::PortInfo;

use crate::offered;

/// The specialization constant by which `multimesh.glslinc` learns the layout of an instance.
const LAYOUT_CONSTANT: &str = "multimesh_layout";
/// The parameter that `camera.glslinc` declares.
pub const CAMERAS_PARAMETER: &str = "current_cameras";

fn is_block(port: &PortInfo, name: &str) -> bool {
    (port.port.block()).is_some_and(|block| block.fixed.name == name)
}

/// The constant that takes the layout of a MultiMesh at this port, if the shader has it.
pub(crate) fn layout_constant(port: &PortInfo) -> String {
    match port.is_append_buffer() {
        true => format!("{LAYOUT_CONSTANT}_{}", port.name),
        false => LAYOUT_CONSTANT.into(),
    }
}

/// Whether a user has nothing to bind to the port, or binds it under another name.
pub fn is_internal(port: &PortInfo) -> bool {
    offered(port).is_some()
        || port.is_for_append() && !port.is_append_buffer()
        || is_block(port, "CurrentCameras")
        || is_unused(port)
}

pub fn is_internal_parameter(name: &str) -> bool {
    name.starts_with(LAYOUT_CONSTANT) || name == CAMERAS_PARAMETER
}

/// Whether the port has only come with an include, for functions that the shader does not call.
pub fn is_unused(port: &PortInfo) -> bool {
    let access = port.port.access;
    !(access.loads || access.stores)
        && (offered(port).is_some() || is_block(port, "MultiMeshInstances"))
}
