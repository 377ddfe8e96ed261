//! Shows what kernels have printed.

use godot::classes::Engine;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::device::started_runtime;

/// A script that waits in a loop lets no signal out. Lines past this many are only printed.
const MAX_UNANNOUNCED: usize = 1 << 16;

static UNANNOUNCED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// On any thread, so that a job's lines are out when `wait()` returns.
pub fn print_arrived() {
    let printed = started_runtime().map(|runtime| runtime.change(|state| state.take_printed()));
    for line in printed.unwrap_or_default().into_lines() {
        godot_print!("{line}");
        let mut lines = UNANNOUNCED.lock();
        if lines.len() < MAX_UNANNOUNCED {
            lines.push(line);
        }
    }
}

/// Emits `ComputeServer.printed` for each line.
pub fn announce() {
    print_arrived();
    let lines = std::mem::take(&mut *UNANNOUNCED.lock());
    for line in lines {
        if let Some(mut server) = Engine::singleton().get_singleton("ComputeServer") {
            server.emit_signal("printed", vslice![line]);
        }
    }
}

/// The server outlives the script languages, and could not let go of a lambda after them.
pub fn disconnect_all() {
    let Some(mut server) = Engine::singleton()
        .has_singleton("ComputeServer")
        .then(|| Engine::singleton().get_singleton("ComputeServer"))
        .flatten()
    else {
        return;
    };
    for connection in server.get_signal_connection_list("printed").iter_shared() {
        server.disconnect("printed", &connection.at("callable").to());
    }
}
