//! The Texture classes through which a ComputeTexture is drawn. They save no pixels.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::{Fault, Handle, Part, ResourceId, TextureKind, TextureShape};
use godot::classes::image::Format;
use godot::classes::notify::ObjectNotification;
use godot::classes::texture_layered::LayeredType;
use godot::classes::{
    IImageTexture, ITexture3D, ITextureLayered, Image, ImageTexture, RenderingServer, Texture,
    Texture3D, TextureLayered,
};
use godot::prelude::*;
use parking_lot::Mutex;

use crate::convert::{image_format, images_in, to_images};
use crate::device::{Screen, blank, runtime, wait};
use crate::log::report;
use crate::registry::{self, base_in_init};
use crate::shared::SharedResource;

/// What the three classes share.
#[derive(Clone)]
pub struct View {
    pub screen: Arc<Screen>,
    pub shape: Arc<Mutex<TextureShape>>,
    /// The texture that it shows.
    pub source: Arc<Mutex<Weak<Handle>>>,
    /// The view that this one was copied from. A mere id would not do, as another thread may be
    /// freeing that view.
    pub original: Arc<Mutex<Option<Arc<SharedResource>>>>,
    /// The one reference to this view that all its copies share.
    held_by_copies: Arc<Mutex<Weak<SharedResource>>>,
    /// Whether it was copied for an instance of a scene. Asking the engine for that scene is not
    /// safe, as another thread may be freeing it.
    pub is_instanced: Arc<AtomicBool>,
    /// The copy whose contents this one shows, for want of a ComputeTexture of its own.
    pub leader: Arc<Mutex<Option<NodeId>>>,
}

impl View {
    fn new(kind: TextureKind, rid: Option<Rid>, resource: &mut Resource) -> Self {
        // Each instance of a scene has its own ComputeTexture, and so needs its own view.
        resource.set_local_to_scene(true);
        Self::on_screen(kind, rid)
    }

    /// Takes over `rid`, or makes a texture that [`Self::free`] frees.
    pub(super) fn on_screen(kind: TextureKind, rid: Option<Rid>) -> Self {
        Self {
            screen: Screen::new(kind, rid),
            shape: Arc::new(Mutex::new(blank(kind).0)),
            source: Arc::default(),
            original: Arc::default(),
            is_instanced: Arc::default(),
            held_by_copies: Arc::default(),
            leader: Arc::default(),
        }
    }

    /// A new texture of the class that shows this kind.
    pub fn create(kind: TextureKind) -> Gd<Texture> {
        match kind {
            TextureKind::Flat => ComputeView2D::new_gd().upcast(),
            TextureKind::Volume => ComputeView3D::new_gd().upcast(),
            _ => ComputeView2DArray::new_gd().upcast(),
        }
    }

    pub fn of(texture: &Gd<Texture>) -> Option<Self> {
        let flat = texture
            .clone()
            .try_cast::<ComputeView2D>()
            .map(|texture| texture.bind().view.clone());
        let volume = |texture: Gd<Texture>| {
            texture
                .try_cast::<ComputeView3D>()
                .map(|texture| texture.bind().view.clone())
        };
        let array = |texture: Gd<Texture>| {
            texture
                .try_cast::<ComputeView2DArray>()
                .map(|texture| texture.bind().view.clone())
        };
        flat.or_else(volume).or_else(array).ok()
    }

    /// A copy's hold on the view that it is being copied from.
    fn hold(original: NodeId) -> Option<Arc<SharedResource>> {
        let texture = registry::object::<Texture>(original)?;
        let view = Self::of(&texture)?;
        let mut known = view.held_by_copies.lock();
        let held = known
            .upgrade()
            .unwrap_or_else(|| Arc::new(SharedResource::new(texture)));
        *known = Arc::downgrade(&held);
        Some(held)
    }

    fn side(&self, axis: usize) -> i32 {
        self.shape.lock().size[axis] as i32
    }

    pub fn format(&self) -> Format {
        // The bindings cannot name the 16-bit formats.
        image_format(self.shape.lock().format).map_or(Format::RGBA8, |format| {
            Format::try_from_ord(format)
                .filter(|known| *known != Format::MAX)
                .unwrap_or(Format::RGBAF)
        })
    }

    /// Reads the texture itself, as the engine cannot read a volume that it has from a device.
    pub fn slices(&self) -> Result<Array<Gd<Image>>, Fault> {
        let source = self.source.lock().upgrade();
        source.map_or_else(
            || Ok(blank(TextureKind::Volume).1),
            |source| read_images(source.id()),
        )
    }

    pub fn free(&self) {
        self.screen.close();
        if self.screen.rid.is_valid() {
            RenderingServer::singleton().free_rid(self.screen.rid);
        }
    }
}

/// Waits for a texture's newest contents.
pub(super) fn read_images(id: ResourceId) -> Result<Array<Gd<Image>>, Fault> {
    let (shape, read) =
        runtime().change(|state| (state.texture_shape(id), state.submit_read(id, Part::BYTES)));
    let (job, reading) = read?;
    wait(&job)?;
    if let Some(fault) = job.fault() {
        return Err(fault.clone());
    }
    let texels = reading.finish()?.bytes;
    match image_format(shape.format) {
        Some(_) => images_in(shape.format, &shape, &texels),
        None => to_images(&shape, &texels),
    }
}

/// Shows a 2D [ComputeTexture] wherever a [Texture2D] goes.
///
/// Get it from [method ComputeTexture.get_texture], or make one in
/// [member ComputeTexture.view] and copy it to the slots that should show it.
/// ```gdscript
/// $Sprite2D.texture = $Field.get_texture()
/// ```
/// [b]Note:[/b] Each instance of a scene has its own view. A material that the instances share
/// shows that of the first; turn on its [member Resource.resource_local_to_scene] to give each its own.
#[derive(GodotClass)]
#[class(tool, base = ImageTexture)]
pub struct ComputeView2D {
    #[var(rename = _original, get = _get_original, set = _set_original, usage_flags = [STORAGE, INTERNAL])]
    original: PhantomVar<bool>,
    view: View,
    base: Base<ImageTexture>,
}

#[godot_api]
impl IImageTexture for ComputeView2D {
    fn init(base: Base<ImageTexture>) -> Self {
        // SAFETY: it is only borrowed, and only in this function.
        let mut texture = unsafe { base_in_init(&base) };
        texture.set_image(&blank(TextureKind::Flat).1.at(0));
        let view = View::new(TextureKind::Flat, Some(texture.get_rid()), &mut texture);
        Self {
            original: PhantomVar::default(),
            view,
            base,
        }
    }

    fn setup_local_to_scene(&mut self) {
        self.view.is_instanced.store(true, Relaxed);
    }

    fn on_notification(&mut self, what: ObjectNotification) {
        if what == ObjectNotification::PREDELETE {
            self.view.screen.close();
        }
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        (property == "image").then(Variant::nil)
    }

    fn on_set(&mut self, property: StringName, _value: Variant) -> bool {
        property == "image"
    }

    // ImageTexture answers these itself.
    fn get_width(&self) -> i32 {
        self.view.side(0)
    }

    fn get_height(&self) -> i32 {
        self.view.side(1)
    }
}

/// Shows a 3D [ComputeTexture] at a `sampler3D` of a material.
///
/// ```gdscript
/// material.set_shader_parameter("density", $Fog.get_texture())
/// ```
#[derive(GodotClass)]
#[class(tool, base = Texture3D)]
pub struct ComputeView3D {
    #[var(rename = _original, get = _get_original, set = _set_original, usage_flags = [STORAGE, INTERNAL])]
    original: PhantomVar<bool>,
    view: View,
    base: Base<Texture3D>,
}

#[godot_api]
impl ITexture3D for ComputeView3D {
    fn init(base: Base<Texture3D>) -> Self {
        Self {
            original: PhantomVar::default(),
            // SAFETY: it is only borrowed, and only for this call.
            view: View::new(TextureKind::Volume, None, &mut *unsafe {
                base_in_init(&base)
            }),
            base,
        }
    }

    fn setup_local_to_scene(&mut self) {
        self.view.is_instanced.store(true, Relaxed);
    }

    fn get_rid(&self) -> Rid {
        self.view.screen.rid
    }

    fn get_format(&self) -> Format {
        self.view.format()
    }

    fn get_width(&self) -> i32 {
        self.view.side(0)
    }

    fn get_height(&self) -> i32 {
        self.view.side(1)
    }

    fn get_depth(&self) -> i32 {
        self.view.side(2)
    }

    fn has_mipmaps(&self) -> bool {
        self.view.shape.lock().levels > 1
    }

    fn get_data(&self) -> Array<Gd<Image>> {
        (self.view.slices())
            .map_err(|fault| report(&fault.at("ComputeView3D")))
            .unwrap_or_default()
    }
}

impl Drop for ComputeView3D {
    fn drop(&mut self) {
        self.view.free();
    }
}

/// Shows a 2D array [ComputeTexture] at a `sampler2DArray` of a material.
///
/// ```gdscript
/// material.set_shader_parameter("layers", $Splat.get_texture())
/// ```
#[derive(GodotClass)]
#[class(tool, base = TextureLayered)]
pub struct ComputeView2DArray {
    #[var(rename = _original, get = _get_original, set = _set_original, usage_flags = [STORAGE, INTERNAL])]
    original: PhantomVar<bool>,
    view: View,
    base: Base<TextureLayered>,
}

#[godot_api]
impl ITextureLayered for ComputeView2DArray {
    fn init(base: Base<TextureLayered>) -> Self {
        Self {
            original: PhantomVar::default(),
            // SAFETY: it is only borrowed, and only for this call.
            view: View::new(TextureKind::Array, None, &mut *unsafe {
                base_in_init(&base)
            }),
            base,
        }
    }

    fn setup_local_to_scene(&mut self) {
        self.view.is_instanced.store(true, Relaxed);
    }

    fn get_rid(&self) -> Rid {
        self.view.screen.rid
    }

    fn get_layered_type(&self) -> u32 {
        LayeredType::TYPE_2D_ARRAY.ord() as u32
    }

    fn get_layers(&self) -> i32 {
        self.view.side(2)
    }

    fn get_layer_data(&self, layer: i32) -> Option<Gd<Image>> {
        RenderingServer::singleton().texture_2d_layer_get(self.view.screen.rid, layer)
    }

    fn get_format(&self) -> Format {
        self.view.format()
    }

    fn has_mipmaps(&self) -> bool {
        self.view.shape.lock().levels > 1
    }

    fn get_width(&self) -> i32 {
        self.view.side(0)
    }

    fn get_height(&self) -> i32 {
        self.view.side(1)
    }
}

impl Drop for ComputeView2DArray {
    fn drop(&mut self) {
        self.view.free();
    }
}

thread_local! {
    /// The view whose `_original` was read last.
    static BEING_COPIED: Cell<Option<NodeId>> = const { Cell::new(None) };
}

/// The accessors of a view's `_original` property, by which a copy learns what it was copied from.
/// The engine copies a property by reading it and at once writing it. This one always has its
/// default value, so it is never saved.
macro_rules! remember_original {
    ($($class:ident),*) => {$(
        #[godot_api]
        impl $class {
            #[func]
            fn _get_original(&self) -> bool {
                BEING_COPIED.set(Some(NodeId(self.base().instance_id().to_i64())));
                false
            }

            #[func]
            fn _set_original(&self, _value: bool) {
                // Only a new view is a copy. For any other this could close a cycle of references.
                let own = NodeId(self.base().instance_id().to_i64());
                let is_new = self.view.held_by_copies.lock().strong_count() == 0;
                let original = BEING_COPIED.take().filter(|original| is_new && *original != own);
                *self.view.original.lock() = original.and_then(View::hold);
            }
        }
    )*};
}
remember_original!(ComputeView2D, ComputeView3D, ComputeView2DArray);
