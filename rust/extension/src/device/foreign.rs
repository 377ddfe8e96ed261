//! Checks on RIDs that are not ours, which their owner may have freed or mistaken.

use compute_nodes_runtime::{Fault, TextureShape};
use godot::classes::rendering_device::{DriverResource, TextureUsageBits};
use godot::classes::{Engine, RenderingDevice};
use godot::prelude::*;

use super::textures::Foreign;
use super::{frame, main_device};

/// The engine has no quiet way to ask about a buffer, so its errors are muted for the one call.
pub(super) fn check_buffer(rd: &mut RenderingDevice, rid: Rid) -> Result<(), Fault> {
    let mut engine = Engine::singleton();
    let was_printing = engine.is_printing_error_messages();
    engine.set_print_error_messages(false);
    let handle = rd.get_driver_resource(DriverResource::BUFFER, rid, 0);
    engine.set_print_error_messages(was_printing);
    match handle {
        0 => Err(Fault::invalid(
            "the RID has been freed, or is no buffer of the main RenderingDevice",
        )),
        _ => Ok(()),
    }
}

/// Checks a buffer that a script wants us to borrow.
pub fn check_loan(buffer: Rid) -> Result<(), Fault> {
    ask(move |rd| check_buffer(rd, buffer))
}

/// The shape of a texture that a script wants us to borrow.
pub fn shape_of(texture: Rid) -> Result<TextureShape, Fault> {
    ask(move |rd| Foreign::of(rd, texture)?.shape())
}

/// Only for the render thread.
pub fn can_store_to(texture: Rid) -> bool {
    let described = main_device().and_then(|mut rd| Foreign::of(&mut rd, texture).ok());
    described.is_some_and(|texture| texture.usage.is_set(TextureUsageBits::STORAGE_BIT))
}

fn ask<T: Send + 'static>(
    question: impl FnOnce(&mut RenderingDevice) -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let (sender, answer) = std::sync::mpsc::channel();
    let look = move || _ = sender.send(main_device().map(|mut rd| question(&mut rd)));
    frame::on_render_thread(look, true);
    answer.try_recv().ok().flatten().unwrap_or_else(|| {
        Err(Fault::invalid(
            "a RID can be borrowed only on the main thread, and only if there is a RenderingDevice",
        ))
    })
}
