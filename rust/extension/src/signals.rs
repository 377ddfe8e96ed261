//! Connections from the engine's signals to Rust.

use godot::classes::object::ConnectFlags;
use godot::prelude::*;

use crate::shared::SharedValue;

pub fn callable(name: &'static str, function: fn()) -> Callable {
    Callable::from_sync_fn(name, move |_| function())
}

/// Connects a Rust callable past godot-rust, which in the editor would warn about it at exit.
/// The caller disconnects it before the library is unloaded.
pub fn connect_quietly(
    object: &mut Gd<Object>,
    signal: &str,
    handler: &Callable,
    flags: ConnectFlags,
) {
    object.call(
        "connect",
        vslice![signal, handler.clone(), flags.ord() as i64],
    );
}

/// A handler that is connected until this is dropped.
pub struct Connection {
    object: InstanceId,
    signal: &'static str,
    handler: SharedValue,
}

impl Connection {
    pub fn new(
        object: Gd<Object>,
        signal: &'static str,
        flags: ConnectFlags,
        handler: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self::with_arguments(object, signal, flags, move |_| handler())
    }

    pub fn with_arguments(
        mut object: Gd<Object>,
        signal: &'static str,
        flags: ConnectFlags,
        handler: impl Fn(&[&Variant]) + Send + Sync + 'static,
    ) -> Self {
        let handler = Callable::from_sync_fn(signal, handler);
        connect_quietly(&mut object, signal, &handler, flags);
        Self {
            object: object.instance_id(),
            signal,
            handler: SharedValue::new(handler.to_variant()),
        }
    }

    pub fn on_change(resource: Gd<Object>, handler: impl Fn() + Send + Sync + 'static) -> Self {
        Self::new(resource, "changed", ConnectFlags::default(), handler)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Ok(mut object) = Gd::<Object>::try_from_instance_id(self.object) {
            object.disconnect(self.signal, &self.handler.to());
        }
    }
}

/// Stands in for the engine's own handler of a signal, which is connected again when this is dropped.
pub struct Interception {
    engine_handler: Callable,
    ours: Connection,
}

impl Interception {
    /// `handler` gets the signal's arguments, and a function that passes them on to the engine.
    pub fn new(
        mut object: Gd<Object>,
        signal: &'static str,
        handler: impl Fn(&[&Variant], &dyn Fn()) + Send + Sync + 'static,
    ) -> Option<Self> {
        let first = object.get_signal_connection_list(signal).get(0)?;
        let engine_handler: Callable = first.get("callable")?.try_to().ok()?;
        object.disconnect(signal, &engine_handler);
        let original = SharedValue::new(engine_handler.to_variant());
        let ours =
            Connection::with_arguments(object, signal, ConnectFlags::default(), move |arguments| {
                let owned = Vec::from_iter(arguments.iter().copied().cloned());
                handler(arguments, &|| _ = original.to::<Callable>().call(&owned));
            });
        Some(Self {
            engine_handler,
            ours,
        })
    }
}

impl Drop for Interception {
    fn drop(&mut self) {
        if let Ok(mut object) = Gd::<Object>::try_from_instance_id(self.ours.object)
            && self.engine_handler.is_valid()
        {
            connect_quietly(
                &mut object,
                self.ours.signal,
                &self.engine_handler,
                ConnectFlags::default(),
            );
        }
    }
}
