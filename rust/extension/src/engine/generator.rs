//! Makes the picture of a texture resource with its kernel, and again when that would differ.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use compute_nodes_graph::{Bound, NodeId, Request, Resource, Runner, Size, Sources, Stage, Target};
use compute_nodes_runtime::{
    Code, Fault, Handle, Job, Part, PortInfo, Reading, Shader, TextureKind, TextureShape, quoted,
};
use compute_nodes_shader::PortKind;
use godot::classes::{Image, ImageTexture, RenderingServer, Texture};
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use super::error::GeneratorError;
use super::images::{own_edition, parts_of};
use super::texture::EngineTexture;
use super::views::View;
use super::{Presenter, Tree, add_presenter, check_displayable, is_headless, ticks};
use crate::convert::images_in;
use crate::device::{blank, runtime};
use crate::log::LastFault;
use crate::registry::{self, id_of};

/// What refused a run may be mended with no signal, so it is tried again after this many frames.
const RETRY_TICKS: u64 = 15;
/// A loading thread sets one property after another, so a run waits until it has paused this long.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// That thread may also wait for a file, so what is still unset is no error for this long.
const LOADING_TIME: Duration = Duration::from_secs(2);
/// A script's resource changes with no signal, so about this many textures read theirs in a frame.
const LOOKS_PER_FRAME: u64 = 16;

static ALL: Mutex<BTreeMap<NodeId, Weak<Generator>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// What one look has found of the textures that it reached, since several may be made from one.
    static LOOKED_AT: RefCell<Option<BTreeMap<NodeId, bool>>> = const { RefCell::new(None) };
}

pub struct Generator {
    runner: Runner,
    pub view: View,
    pub(super) output: Arc<Handle>,
    format: Mutex<Format>,
    progress: Mutex<Progress>,
    logged: LastFault,
    serial: u64,
    /// Whether one of its own settings has been set since it last looked for changes.
    is_edited: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    pub kind: TextureKind,
    pub size: [u32; 3],
    pub mipmaps: bool,
}

#[derive(Default)]
struct Progress {
    runs: u64,
    /// The fingerprint of the last run, and `edited_on_thread` as it was before that.
    made: Option<([u64; 2], Option<Instant>)>,
    edited_on_thread: Option<Instant>,
    pending: Option<Pending>,
    /// Why there is no picture.
    fault: Option<Fault>,
    /// What the last run was refused for, and in which frame.
    refused: Option<(Sources, u64)>,
}

/// A run whose picture has not been shown yet.
struct Pending {
    run: Arc<Job>,
    read: Arc<Job>,
    reading: Reading,
    shape: TextureShape,
}

impl Generator {
    /// `rid` is the engine's texture, if the resource's class has one of its own.
    pub fn new(stage: &Arc<Stage>, format: Format, rid: Option<Rid>) -> Arc<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let output = runtime().change(|state| state.new_texture("the picture", [1; 2]));
        let generator = Arc::new(Self {
            runner: Runner::new(stage.clone()),
            view: View::on_screen(format.kind, rid),
            output: Arc::new(output),
            format: Mutex::new(format),
            progress: Mutex::default(),
            logged: LastFault::default(),
            serial: SERIALS.fetch_add(1, Relaxed),
            is_edited: AtomicBool::new(true),
        });
        ALL.lock().insert(stage.node, Arc::downgrade(&generator));
        add_presenter(Arc::downgrade(&generator) as _);
        generator
    }

    pub fn of(texture: NodeId) -> Option<Arc<Self>> {
        ALL.lock().get(&texture)?.upgrade()
    }

    fn stage(&self) -> &Arc<Stage> {
        &self.runner.stage
    }

    pub fn format(&self) -> Format {
        *self.format.lock()
    }

    pub fn change_format(&self, change: impl FnOnce(&mut Format)) {
        let old = self.format();
        change(&mut self.format.lock());
        if self.format() != old {
            self.stage().touch();
            self.note_edit();
        }
    }

    /// Call after each change to the stage.
    pub fn note_edit(&self) {
        self.is_edited.store(true, Relaxed);
        if !is_main_thread() {
            self.progress.lock().edited_on_thread = Some(Instant::now());
        }
    }

    pub fn set_shader(&self, shader: Option<Result<Arc<Shader>, Fault>>, file_name: String) {
        let working = shader.iter().flatten();
        let provided = working
            .flat_map(|shader| stored_images(shader))
            .map(|port| {
                let output = Bound::new(Resource::Texture(self.output.id()));
                (port.name.clone(), output)
            });
        let provided = provided.collect();
        self.stage().set_shader(shader, file_name);
        (self.stage()).change_kernel(|settings| settings.provided = provided);
        self.note_edit();
    }

    /// The nodes and the engine's objects at its ports.
    fn inputs(&self) -> Vec<NodeId> {
        let bindings = self.stage().bindings().into_iter();
        (bindings
            .filter_map(|binding| binding.target)
            .flat_map(objects_in))
        .collect()
    }

    /// Refuses a texture that is made from this one.
    pub fn check_input(&self, target: Target) -> Result<(), Fault> {
        self.check_inputs(objects_in(target))
    }

    fn check_inputs(&self, mut open: Vec<NodeId>) -> Result<(), Fault> {
        let mut seen = BTreeSet::new();
        while let Some(id) = open.pop() {
            if id == self.stage().node {
                return Err(GeneratorError::Cycle.into());
            }
            match (Self::of(id), registry::object(id)) {
                _ if !seen.insert(id) => {}
                (Some(generator), _) => open.extend(generator.inputs()),
                (None, other) => open.extend(other.iter().flat_map(parts_of).map(|it| id_of(&it))),
            }
        }
        Ok(())
    }

    /// The shape of the picture, and whether a run stores to all of it.
    pub(super) fn shape(&self) -> Result<(TextureShape, bool), Fault> {
        let shader = self.stage().kernel().expect("it is a kernel").shader()?;
        let (format, stored) = (self.format(), Vec::from_iter(stored_images(&shader)));
        let image = match format.kind {
            TextureKind::Flat => "image2D",
            _ => "image3D",
        };
        let port = match stored[..] {
            [port] if port.texture_kind() == Some(format.kind) && port.port.count == 1 => port,
            [] => return Err(GeneratorError::NoOutput(image).into()),
            _ => {
                let ports = quoted(stored.iter().map(|port| &port.name));
                return Err(GeneratorError::WrongOutputs { image, ports }.into());
            }
        };
        let binding = self.stage().binding(|name| port.is_named(name));
        if binding.is_some_and(|binding| binding.target.is_some()) {
            return Err(GeneratorError::BoundOutput(port.name.clone()).into());
        }
        let shape = TextureShape {
            kind: format.kind,
            size: format.size,
            format: (port.format()).ok_or_else(|| GeneratorError::NoFormat(port.name.clone()))?,
            levels: 1,
        };
        check_displayable(&shape)?;
        let is_replaced = port.port.access.replaces_own && !port.port.access.loads;
        Ok((shape.with_mipmaps(format.mipmaps), is_replaced))
    }

    /// Differs whenever the picture would. Unlike a kernel, this follows the contents of its inputs.
    fn fingerprint(&self) -> Option<[u64; 2]> {
        let changes = (self.inputs().into_iter())
            .filter_map(|id| own_edition(id).or_else(|| Some(EngineTexture::known(id)?.changes())));
        Some([self.runner.fingerprint(runtime())?, changes.sum()])
    }

    /// Whether the last run had the settings of now.
    fn is_current(&self) -> bool {
        let id = self.stage().node;
        if let Some(known) = LOOKED_AT.with_borrow(|all| all.as_ref()?.get(&id).copied()) {
            return known;
        }
        let is_outermost = LOOKED_AT.with_borrow(Option::is_none);
        // A cycle that has not been refused yet ends at this entry.
        LOOKED_AT.with_borrow_mut(|all| all.get_or_insert_default().insert(id, false));
        let fingerprint = self.fingerprint();
        let progress = self.progress.lock();
        let is_current =
            fingerprint.is_some_and(|now| progress.made == Some((now, progress.edited_on_thread)));
        LOOKED_AT.with_borrow_mut(|all| match all {
            Some(all) if !is_outermost => _ = all.insert(id, is_current),
            _ => *all = None,
        });
        is_current
    }

    /// Whether to look for changes in this frame. Many textures at rest take turns.
    fn has_turn(&self) -> bool {
        let period = (ALL.lock().len() as u64 / LOOKS_PER_FRAME + 1).next_power_of_two();
        self.is_edited.swap(false, Relaxed) || (ticks() + self.serial).is_multiple_of(period)
    }

    /// The number of the run that has, or will have, the settings of now.
    pub(super) fn edition(&self) -> u64 {
        let is_due = !self.is_current();
        self.progress.lock().runs + u64::from(is_due)
    }

    pub fn is_ready(&self) -> bool {
        let is_current = self.is_current();
        let progress = self.progress.lock();
        is_current && progress.pending.is_none() && progress.fault.is_none()
    }

    /// Whether a picture that the shader has made is shown.
    pub fn has_picture(&self) -> bool {
        self.view.source.lock().strong_count() > 0
    }

    pub fn fault(&self) -> Option<Fault> {
        self.progress.lock().fault.clone()
    }

    /// Queues a run and the read of its picture.
    fn run(&self) -> Result<(), Fault> {
        let edited_on_thread = self.progress.lock().edited_on_thread;
        let at_stage = |fault: Fault| fault.at(self.stage().label(&Tree));
        // An AtlasTexture may have been given this texture since it was bound.
        self.check_inputs(self.inputs()).map_err(at_stage)?;
        let (id, (shape, is_replaced)) = (self.output.id(), self.shape().map_err(at_stage)?);
        let prepared = runtime().change(|state| {
            if state.texture_shape(id) != shape {
                state.set_mipmaps(id, false)?;
                state.reshape_texture(id, shape.level(0))?;
                state.set_mipmaps(id, shape.levels > 1)
            } else if is_replaced {
                Ok(())
            } else {
                state.fill_texture(id, [0.0; 4])
            }
        });
        prepared.map_err(at_stage)?;
        let size = Some(Size::Invocations(shape.size));
        let run = self.runner.submit(&Tree, Request::Dispatch(size))?;
        let read = runtime().change(|state| state.submit_read(id, Part::BYTES));
        let (read, reading) = read.map_err(at_stage)?;
        let fingerprint = self.fingerprint();
        let mut progress = self.progress.lock();
        progress.runs += 1;
        progress.made = fingerprint.map(|fingerprint| (fingerprint, edited_on_thread));
        progress.refused = None;
        let overtaken = progress.pending.replace(Pending {
            run,
            read,
            reading,
            shape,
        });
        drop(progress);
        drop(overtaken);
        Ok(())
    }

    /// Brings the output up to date for work that is queued next.
    pub(super) fn catch_up(&self) -> Result<(), Fault> {
        if !self.is_current() {
            return self.run();
        }
        let progress = self.progress.lock();
        let fault = progress.fault.clone();
        (fault.filter(|_| progress.pending.is_none())).map_or(Ok(()), Err)
    }

    /// Waits for the picture that the settings of now give.
    pub fn images(&self) -> Result<Vec<Gd<Image>>, Fault> {
        self.catch_up()?;
        let layers = self.format().size[2] as usize;
        let images = super::views::read_images(self.output.id())?;
        Ok(images.iter_shared().take(layers).collect())
    }

    fn start_if_due(&self) {
        let has_shader = (self.stage().kernel()).is_some_and(|kernel| kernel.shader.is_some());
        let mut progress = self.progress.lock();
        if !has_shader {
            let was_shown = progress.fault.take().is_some() | self.has_picture();
            progress.pending = None;
            drop(progress);
            if was_shown {
                self.logged.clear();
                self.show(Weak::new(), blank(self.format().kind));
            }
            return;
        }
        let is_refused = (progress.refused.as_ref())
            .is_some_and(|(sources, tick)| ticks() < tick + RETRY_TICKS && sources.are_unchanged());
        let pause = progress.edited_on_thread.map(|at| at.elapsed());
        let is_within = |time: Duration| pause.is_some_and(|pause| pause < time);
        let is_busy = progress.pending.is_some() || is_within(SETTLING_TIME);
        drop(progress);
        if is_refused || is_busy || !self.has_turn() || self.is_current() {
            return;
        }
        let mut sources = Sources::default();
        sources.add(&self.stage().revision);
        if let Err(fault) = self.run() {
            self.progress.lock().refused = Some((sources, ticks()));
            if !(is_within(LOADING_TIME) && fault.code == Code::Unconfigured) {
                self.fail(fault);
            }
        }
    }

    fn show_if_done(&self) {
        let done = (self.progress.lock().pending).take_if(|pending| pending.read.is_done());
        let Some(Pending {
            run,
            read,
            reading,
            shape,
        }) = done
        else {
            return;
        };
        if run.was_skipped() || run.fault().is_none() && read.was_skipped() {
            self.progress.lock().made = None;
            return;
        }
        let images = match run.fault().or(read.fault()) {
            Some(fault) => Err(fault.clone()),
            None => (reading.finish())
                .and_then(|texels| images_in(shape.format, &shape, &texels.bytes))
                .map_err(|fault| fault.at(self.stage().label(&Tree))),
        };
        match images {
            Ok(images) => {
                self.progress.lock().fault = None;
                self.logged.clear();
                self.show(Arc::downgrade(&self.output), (shape, images));
            }
            Err(fault) => self.fail(fault),
        }
    }

    fn fail(&self, fault: Fault) {
        let last = self.progress.lock().fault.replace(fault.clone());
        self.logged.report(&fault);
        if last != Some(fault) {
            self.show(Weak::new(), checkerboard(self.format().kind));
        }
    }

    /// Emits `changed`, so no lock may be held.
    fn show(&self, source: Weak<Handle>, (shape, images): (TextureShape, Array<Gd<Image>>)) {
        let Some(texture) = registry::object::<Texture>(self.stage().node) else {
            return;
        };
        *self.view.source.lock() = source;
        *self.view.shape.lock() = shape;
        let (rid, mut server) = (self.view.screen.rid, RenderingServer::singleton());
        match texture.clone().try_cast::<ImageTexture>() {
            Ok(mut flat) => {
                // With --headless the engine keeps a texture's first image, but hands out that very one.
                if let Some(mut kept) = is_headless().then(|| server.texture_2d_get(rid)).flatten()
                {
                    kept.copy_from(&images.at(0));
                }
                // Its signals would come too early. Only `update` forgets which pixels were opaque.
                let (was_blocking, tiny) = (flat.is_blocking_signals(), blank(shape.kind).1.at(0));
                flat.set_block_signals(true);
                flat.set_image(&tiny);
                flat.update(&tiny);
                flat.set_image(&images.at(0));
                flat.set_block_signals(was_blocking);
                let [width, height, _] = self.format().size.map(|side| side as i32);
                flat.set_size_override(Vector2i::new(width, height));
            }
            Err(_) => {
                self.view.screen.show_images((shape, images));
                // This asks for a redraw in low-processor mode.
                server.texture_set_force_redraw_if_visible(rid, false);
            }
        }
        texture.clone().emit_changed();
    }
}

fn objects_in(target: Target) -> Vec<NodeId> {
    match target {
        Target::List(items) => items.into_iter().flat_map(objects_in).collect(),
        Target::Object(object) => vec![object.id()],
        Target::Node(node) => vec![node],
        _ => Vec::new(),
    }
}

/// The images that a shader stores to.
pub fn stored_images(shader: &Shader) -> impl Iterator<Item = &PortInfo> {
    let ports = shader.signature.ports.iter();
    ports.filter(|info| {
        matches!(info.port.kind, PortKind::StorageImage(_)) && info.port.access.stores
    })
}

/// Magenta and black, for a texture that cannot be made.
fn checkerboard(kind: TextureKind) -> (TextureShape, Array<Gd<Image>>) {
    const SIDE: u32 = 64;
    let shape = TextureShape {
        size: [SIDE, SIDE, 1],
        ..blank(kind).0
    };
    let texels =
        (0..SIDE * SIDE).flat_map(|index| match (index % SIDE / 8 + index / SIDE / 8) % 2 {
            0 => [255, 0, 255, 255],
            _ => [0, 0, 0, 255],
        });
    let images = images_in(shape.format, &shape, &Vec::from_iter(texels));
    images.map_or_else(|_| blank(kind), |images| (shape, images))
}

impl Presenter for Generator {
    fn present(&self) {
        self.show_if_done();
        self.start_if_due();
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        ALL.lock().remove(&self.stage().node);
    }
}
