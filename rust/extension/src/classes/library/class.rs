//! Makes a library stage's class from a list of its properties, each written once.

use std::sync::Arc;

use compute_nodes_graph::{Library, Links, NodeId, Resource, Stage};
use compute_nodes_runtime::library::{Algorithm, Offer};
use compute_nodes_runtime::{Fault, ResourceId};
use godot::prelude::*;
use parking_lot::Mutex;

use crate::registry::{self, id_of};

/// What is particular to one library stage. `Self` holds its properties.
pub trait Recipe: Clone + Send + Sync + 'static {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault>;

    /// The properties that name a field, and the buffer that has those fields.
    fn fields(&self) -> (&'static [&'static str], Link) {
        (&[], Link(None))
    }

    /// Says how a property is shown and saved, where that depends on its value.
    fn adjust(&self, _: &mut godot::register::info::PropertyInfo) {}

    /// Refuses a property's new value.
    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        None
    }
}

pub struct Properties<S>(pub Mutex<S>);

impl<S: Recipe> Properties<S> {
    pub fn get(&self) -> S {
        self.0.lock().clone()
    }

    /// Changes a copy, and keeps that if it passes the check.
    pub fn change(
        &self,
        stage: &Stage,
        change: impl FnOnce(&mut S) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut changed = self.get();
        change(&mut changed)?;
        changed.check()?;
        std::mem::swap(&mut *self.0.lock(), &mut changed);
        stage.touch();
        Ok(())
    }
}

impl<S: Recipe> Library for Properties<S> {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        self.get().algorithm(links)
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        self.0.lock().offer()
    }
}

/// The form in which a property that scripts see as a `T` is kept.
pub trait Kept<T>: Sized {
    fn keep(value: T, stage: &Arc<Stage>) -> Result<Self, Fault>;
    fn show(self) -> T;
}

impl<T: Copy> Kept<T> for T {
    fn keep(value: T, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(value)
    }

    fn show(self) -> T {
        self
    }
}

impl Kept<GString> for String {
    fn keep(text: GString, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(text.to_string())
    }

    fn show(self) -> GString {
        self.as_str().into()
    }
}

/// A property that holds a node.
#[derive(Clone, Copy, Default)]
pub struct Link(pub Option<NodeId>);

impl Link {
    /// What a property that takes either kind of resource node holds.
    pub fn buffer_or_texture(self, property: &str, links: &mut Links) -> Result<ResourceId, Fault> {
        match links.resource(property, self.0)? {
            Resource::Texture(texture) => Ok(texture),
            _ => links.buffer(property, self.0),
        }
    }

    /// For a property that takes either kind of resource node.
    pub fn check_resource(self, property: &str) -> Result<(), Fault> {
        let other = self
            .0
            .filter(|node| registry::find_resource(*node).is_none());
        other.and_then(registry::node).map_or(Ok(()), |node| {
            let given = crate::convert::describe(&node.to_variant());
            Err(Fault::must_be(
                property,
                "a ComputeBuffer or a ComputeTexture",
                given,
            ))
        })
    }
}

impl<T: GodotClass> Kept<Option<Gd<T>>> for Link {
    fn keep(node: Option<Gd<T>>, _: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(Self(node.as_ref().map(id_of)))
    }

    fn show(self) -> Option<Gd<T>> {
        registry::object(self.0?)
    }
}

/// The first of what it is given.
macro_rules! first {
    ({ $($first:tt)* } $($rest:tt)*) => { $($first)* };
}

/// Declares a library class and its `Settings`, which must implement [`Recipe`]. A property is
/// `name: Type`, then `as Form` if it is kept in another form, then `= value` if that form's
/// default is not its own. `name(argument)` gives the setter's argument another name.
/// `private` lists the settings that are no property.
macro_rules! library_class {
    (
        $(#[$($meta:tt)*])*
        pub struct $class:ident {
            $($(#[$($attribute:tt)*])* $name:ident $(($argument:ident))?: $ty:ty $(as $kept:ty)? $(= $default:expr)?,)*
        }
        $(private { $($private:ident: $private_ty:ty = $private_value:expr,)* })?
        $(impl $_class:ident { $($members:tt)* })?
    ) => {
        use $crate::classes::library::class::first;

        #[derive(Clone)]
        struct Settings {
            $($name: first!($({ $kept })? { $ty }),)*
            $($($private: $private_ty,)*)?
        }

        pastey::paste! {
            $crate::classes::stage_class::stage_class! {
                $(#[$($meta)*])*
                pub struct $class {
                    $($(#[$($attribute)*])* #[var(get, set)] $name: PhantomVar<$ty>,)*
                    settings: std::sync::Arc<$crate::classes::library::class::Properties<Settings>>,
                }

                impl $class {
                    $($($members)*)?

                    $(
                        #[func]
                        fn [<get_ $name>](&self) -> $ty {
                            $crate::classes::library::class::Kept::show(self.settings.get().$name)
                        }

                        #[func]
                        fn [<set_ $name>](&self, [<$name $(:replace($name, $argument))?>]: $ty) {
                            self.stage.outcome(self.settings.change(&self.stage, |settings| {
                                $crate::classes::library::class::Kept::keep([<$name $(:replace($name, $argument))?>], &self.stage).map(|kept| settings.$name = kept)
                            }));
                        }
                    )*
                }
            }
        }

        #[godot_api]
        impl INode for $class {
            fn init(base: Base<Node>) -> Self {
                let settings = Settings {
                    $($name: first!($({ $default })? { Default::default() }),)*
                    $($($private: $private_value,)*)?
                };
                let settings = std::sync::Arc::new($crate::classes::library::class::Properties(settings.into()));
                let kind = compute_nodes_graph::Kind::Library(settings.clone());
                $crate::classes::stage_class::new_stage!(base, kind, { settings, $($name: PhantomVar::default(),)* })
            }

            fn on_notification(&mut self, what: godot::classes::notify::NodeNotification) {
                self.stage.notify(what);
            }

            fn on_validate_property(&self, property: &mut godot::register::info::PropertyInfo) {
                $crate::classes::library::class::Recipe::adjust(&*self.settings.0.lock(), property);
                let (names, buffer) = $crate::classes::library::class::Recipe::fields(&*self.settings.0.lock());
                if names.iter().any(|name| property.property_name == *name) {
                    $crate::classes::suggestions::suggest_fields(property, buffer.0);
                }
            }

            fn get_configuration_warnings(&self) -> PackedStringArray {
                self.get_warnings()
            }
        }
    };
}
pub(super) use first;
pub(super) use library_class;
