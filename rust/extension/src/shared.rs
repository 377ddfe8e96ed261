//! The two kinds of engine value that live in state which threads share.

use godot::prelude::*;

/// Keeps a resource alive.
#[derive(Clone)]
pub struct SharedResource(Gd<Resource>);

// SAFETY: the engine counts references atomically, and itself passes resources between threads.
// They are the engine's classes, so no Rust state is reached through the handle.
unsafe impl Send for SharedResource {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedResource {}

impl SharedResource {
    pub fn new(resource: Gd<impl Inherits<Resource>>) -> Self {
        Self(resource.upcast())
    }

    /// `T` must be its class, or a base of that.
    pub fn to<T: Inherits<Resource>>(&self) -> Gd<T> {
        self.0.clone().cast()
    }
}

impl std::ops::Deref for SharedResource {
    type Target = Gd<Resource>;

    fn deref(&self) -> &Gd<Resource> {
        &self.0
    }
}

/// A value that we only copy, read and drop.
#[derive(Clone)]
pub struct SharedValue(Variant);

// SAFETY: a Variant is plain data or an atomically counted reference, and this gives no way to
// change it.
unsafe impl Send for SharedValue {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedValue {}

impl SharedValue {
    pub fn new(value: Variant) -> Self {
        Self(value)
    }
}

impl std::ops::Deref for SharedValue {
    type Target = Variant;

    fn deref(&self) -> &Variant {
        &self.0
    }
}
