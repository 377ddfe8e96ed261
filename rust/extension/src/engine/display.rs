//! Keeps a ComputeTexture's view up to date.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use compute_nodes_graph::{Node as Entry, NodeId, Resource, Scene};
use compute_nodes_runtime::data::{Numeric, TexelFormat};
use compute_nodes_runtime::{
    Fault, Handle, Lane, Part, Presentation, Shapes, TextureKind, TextureShape,
};
use godot::classes::{ImageTexture, RenderingServer, Texture};
use godot::prelude::*;
use parking_lot::Mutex;

use super::follower::{Arrival, Follower};
use super::views::View;
use super::{Presenter, Tree, add_presenter};
use crate::convert::{image_format, images_in};
use crate::device;
use crate::device::{blank, runtime};
use crate::engine::error::ObjectError;
use crate::engine::presentation_of;
use crate::log::report;
use crate::registry::{self, Registration, id_of};
use crate::shared::SharedResource;

pub struct Display {
    pub texture: SharedResource,
    view: View,
    node: NodeId,
    resource: Arc<Handle>,
    follower: Mutex<Follower<TextureShape>>,
    /// The engine shows a device's r8 and rg8 as grey, so those are shown through a copy of floats.
    widened: Mutex<Option<(Handle, Follower<()>)>>,
    /// The view has another size or format than it last announced.
    is_reshaped: AtomicBool,
    presentation: Arc<Presentation>,
    /// A kernel that is given the view gets the resource itself, for as long as its node lives.
    registration: Mutex<Option<Registration>>,
}

pub fn check_displayable(shape: &TextureShape) -> Result<(), Fault> {
    image_format(shape.format)
        .map(drop)
        .ok_or_else(|| Fault::from(ObjectError::Undisplayable(shape.format)))
}

impl Display {
    /// Shows the resource through `texture`, or through a new view.
    pub fn new(
        node: NodeId,
        resource: &Arc<Handle>,
        texture: Option<Gd<Texture>>,
    ) -> Result<Arc<Self>, Fault> {
        let kind = runtime().look().texture_shape(resource.id()).kind;
        let texture = texture.unwrap_or_else(|| View::create(kind));
        let Some(view) = View::of(&texture).filter(|view| view.shape.lock().kind == kind) else {
            let (wanted, given) = (View::create(kind).get_class(), texture.get_class());
            return Err(ObjectError::ViewClass {
                wanted: wanted.into(),
                given: given.to_string(),
            }
            .into());
        };
        if registry::is_ours(&texture) {
            return Err(ObjectError::ViewTaken.into());
        }
        let orphan = super::KEPT.lock().remove(&id_of(&texture));
        drop(orphan);
        *view.source.lock() = Arc::downgrade(resource);
        let entry = Entry::Resource(Resource::Texture(resource.id()), Arc::default());
        let display = Arc::new_cyclic(|this| Self {
            registration: Mutex::new(Some(Registration::new(id_of(&texture), entry))),
            presentation: presentation_of(resource.id(), this),
            texture: SharedResource::new(texture),
            view,
            node,
            resource: resource.clone(),
            follower: Mutex::new(Follower::new()),
            widened: Mutex::default(),
            is_reshaped: AtomicBool::new(false),
        });
        add_presenter(Arc::downgrade(&display) as _);
        Ok(display)
    }

    /// For when the node is freed: whoever holds the view keeps the picture.
    pub fn outlive_node(self: Arc<Self>) {
        // A borrowed RID may be freed next.
        let is_own = runtime().change(|state| {
            state
                .shape(self.resource.id())
                .is_ok_and(|shape| !shape.is_borrowed())
                && state.set_history(self.resource.id(), 0).is_ok()
        });
        if is_own && self.is_wanted() {
            self.registration.lock().take();
            super::KEPT.lock().insert(id_of(&self.texture), self);
        }
    }

    /// For a script that asks for the view: shows all that has been written, even if that takes a read.
    pub fn catch_up(&self) -> Result<(), Fault> {
        self.presentation.is_watched.store(true, Relaxed);
        self.update()?;
        let (read, is_written) = (
            self.follower.lock().job(),
            !runtime().look().is_being_written(self.resource.id()),
        );
        match read.filter(|_| is_written) {
            Some(read) if device::wait(&read).is_ok() => self.update(),
            _ => Ok(()),
        }
    }

    /// Instancing a scene gives its ComputeTexture a copy of the saved view, but a material or an
    /// effect that is not local to the scene keeps the original. One copy at a time leads that.
    fn led_original(&self) -> Option<(Gd<Texture>, View)> {
        let original = self.view.original.lock().clone()?;
        // While only its copies hold the original, nobody can be looking at it.
        if !self.view.is_instanced.load(Relaxed) || original.get_reference_count() == 1 {
            return None;
        }
        let texture = original.to::<Texture>();
        let id = id_of(&texture);
        let view = View::of(&texture)?;
        let has_node = |view: NodeId| registry::find(view).is_some();
        let own = Some(id_of(&self.texture));
        let mut leader = view.leader.lock();
        if has_node(id) {
            *leader = None;
        } else if !leader.is_some_and(has_node) && own.is_some_and(has_node) {
            *leader = own;
            *view.source.lock() = Arc::downgrade(&self.resource);
            *self.follower.lock() = Follower::new();
        }
        let leads = *leader == own;
        drop(leader);
        leads.then_some((texture, view))
    }

    /// Gives what to show in place of new contents, or of none.
    fn widen(
        &self,
        contents: Option<Arrival<TextureShape>>,
    ) -> Result<Option<Arrival<TextureShape>>, Fault> {
        let (mut widened, id) = (self.widened.lock(), self.resource.id());
        match contents {
            Some(Arrival::OnMainDevice(_, shape))
                if shape.format.widths[0] == 8
                    && shape.format.channels() < 4
                    && shape.format.numeric == Numeric::Unorm =>
            {
                runtime().change(|state| {
                    let (copy, _) = widened.get_or_insert_with(|| {
                        (state.new_texture("view", [1; 2]), Follower::new())
                    });
                    let halves = TexelFormat::plain(shape.format.channels(), 16, Numeric::Float);
                    let can_store =
                        runtime().limits(Lane::Frame)?.storage_formats & halves.bit() != 0;
                    state.convert_texture(
                        id,
                        copy.id(),
                        if can_store {
                            halves
                        } else {
                            TexelFormat::RGBA16F
                        },
                    )
                })?
            }
            Some(contents) => {
                *widened = None;
                return Ok(Some(contents));
            }
            None => {}
        }
        let Some((copy, follower)) = &mut *widened else {
            return Ok(None);
        };
        Ok(
            match follower.poll(copy.id(), Part::BYTES, |_| (), |()| true)? {
                Some(Arrival::OnMainDevice(storage, ())) => Some(Arrival::OnMainDevice(
                    storage,
                    runtime().look().texture_shape(id),
                )),
                _ => None,
            },
        )
    }

    fn update(&self) -> Result<(), Fault> {
        let (id, original) = (self.resource.id(), self.led_original());
        // The engine takes no array of one layer from a device.
        let can_share =
            |shape: &TextureShape| shape.kind != TextureKind::Array || shape.size[2] > 1;
        let is_unwatched = runtime().change(|state| {
            if state.on_main_device(id).is_some() {
                state.refresh_mipmaps(id, 0, Lane::Frame);
            }
            // What is shown is a copy for these formats, and a script may have written through the RID.
            state.is_shared(id) && state.texture_shape(id).format.widths[0] == 8
        });
        if is_unwatched {
            self.follower.lock().forget();
        }
        let contents = self.follower.lock().poll(
            id,
            Part::BYTES,
            |state| state.texture_shape(id),
            can_share,
        )?;
        let Some(contents) = self.widen(contents)? else {
            return Ok(());
        };
        // A fault is the same for both, and reported once.
        if let Some((mut texture, view)) = original
            && show(&texture, &view, &contents) == Ok(true)
        {
            texture.call_deferred("emit_changed", &[]);
        }
        let is_reshaped = show(&self.texture.to(), &self.view, &contents)?;
        self.is_reshaped.fetch_or(is_reshaped, Relaxed);
        Ok(())
    }
}

/// Says whether the size or the format has changed.
fn show(
    texture: &Gd<Texture>,
    view: &View,
    contents: &Arrival<TextureShape>,
) -> Result<bool, Fault> {
    let (Arrival::OnMainDevice(_, shape) | Arrival::OnHost(_, shape)) = contents;
    let is_new = std::mem::replace(&mut *view.shape.lock(), *shape) != *shape;
    match (check_displayable(shape), contents) {
        (Ok(()), Arrival::OnMainDevice(storage, _)) => view.screen.show_storage(*storage),
        (Ok(()), Arrival::OnHost(texels, _)) => view
            .screen
            .show_images((*shape, images_in(shape.format, shape, &texels.bytes)?)),
        (Err(fault), _) if is_new => return Err(fault),
        _ => {}
    }
    // This also asks for a redraw in low-processor mode.
    let [width, height, _] = shape.size.map(|side| side as i32);
    match texture.clone().try_cast::<ImageTexture>() {
        Ok(mut flat) => flat.set_size_override(Vector2i::new(width, height)),
        Err(_) => {
            RenderingServer::singleton().texture_set_force_redraw_if_visible(view.screen.rid, false)
        }
    }
    Ok(is_new)
}

impl Presenter for Display {
    fn present(&self) {
        let is_watched = self.is_wanted();
        self.presentation.is_watched.store(is_watched, Relaxed);
        if !is_watched {
            return;
        }
        let updated = self.update();
        let is_widened = self.widened.lock().as_ref().is_none_or(|(copy, follower)| {
            follower.caught_up() == Some(runtime().look().write_count(copy.id()))
        });
        let shown = match updated {
            Ok(()) => self.follower.lock().caught_up().filter(|_| is_widened),
            Err(_) => Some(runtime().look().write_count(self.resource.id())),
        };
        self.presentation
            .shown
            .fetch_max(shown.unwrap_or(0), Relaxed);
        match updated {
            Ok(()) if self.is_reshaped.swap(false, Relaxed) => {
                self.texture.to::<Texture>().emit_changed()
            }
            Ok(()) => {}
            Err(fault) => _ = report(&fault.at(Tree.label(self.node))),
        }
    }

    /// While only this holds the view, nobody can be looking.
    fn is_wanted(&self) -> bool {
        self.texture.get_reference_count() > 1 || self.led_original().is_some()
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        let own = (self.texture.get_reference_count() > 1).then(|| self.view.clone());
        for view in own
            .into_iter()
            .chain(self.led_original().map(|(_, view)| view))
        {
            *view.source.lock() = Weak::new();
            let kind = view.shape.lock().kind;
            view.screen.show_images(blank(kind));
        }
    }
}
