//! Hot reload. The editor imports a saved shader again and tells a game that it runs; in both, the
//! same RDShaderFile then takes the new code and emits `changed`.

use godot::classes::RdShaderFile;
use godot::classes::object::ConnectFlags;
use godot::init::is_main_thread;
use godot::prelude::*;

use crate::signals::connect_quietly;

/// Has the `_reload_shader` method of `owner` follow `new` in place of `old`.
pub fn follow(owner: &Gd<Object>, old: Option<&Gd<RdShaderFile>>, new: Option<&Gd<RdShaderFile>>) {
    if old == new {
        return;
    }
    new.into_iter().for_each(super::link::remember);
    let handler = Callable::from_object_method(owner, "_reload_shader");
    let ids = [old, new].map(|file| file.map(Gd::instance_id));
    if is_main_thread() {
        return move_connection(&handler, ids);
    }
    // Its thread may free a node at any moment, so that one follows once it enters the tree.
    if owner.is_class("Node") {
        return;
    }
    // Scenes that load on threads share the file, and its connections are not locked.
    let owner = owner.instance_id();
    let later = move |_: &[&Variant]| {
        if let Ok(owner) = Gd::<Object>::try_from_instance_id(owner) {
            move_connection(&Callable::from_object_method(&owner, "_reload_shader"), ids);
        }
    };
    Callable::from_sync_fn("ComputeNodes.follow", later).call_deferred(&[]);
}

fn move_connection(handler: &Callable, ids: [Option<InstanceId>; 2]) {
    let [old, new] = ids.map(|id| Gd::<Object>::try_from_instance_id(id?).ok());
    if let Some(mut old) = old.filter(|old| old.is_connected("changed", handler)) {
        old.disconnect("changed", handler);
    }
    if let Some(mut new) = new.filter(|new| !new.is_connected("changed", handler)) {
        // Deferred, as a file that is being refilled emits before it is whole.
        connect_quietly(&mut new, "changed", handler, ConnectFlags::DEFERRED);
    }
}
