//! Saves a texture's contents as a picture or as a resource.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use compute_nodes_runtime::data::{Numeric, Readout, TexelFormat};
use compute_nodes_runtime::{
    ContinuationWork, Fault, Flush, MainStep, NoiseRange, TextureKind, TextureShape, zeroed,
};
use godot::classes::{
    DirAccess, FileAccess, Image, ImageTexture, ImageTexture3D, ProjectSettings, ResourceSaver,
    Texture2DArray,
};
use godot::global::Error;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::convert::{enum_number, image_format, images_in, to_images};
use crate::device::runtime;
use crate::engine::error::SaveError;
use crate::shared::SharedValue;
use crate::{device, log};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Png,
    Exr,
    Resource,
}

/// How long quitting waits for saves. The work ahead of one may never end.
const PATIENCE: Duration = Duration::from_secs(30);

/// The files with a save under way, by their absolute paths.
static PENDING: Mutex<BTreeMap<String, Weak<Turns>>> = Mutex::new(BTreeMap::new());

/// Helper threads finish in any order, so the saves to one file are numbered.
#[derive(Default)]
struct Turns {
    given: AtomicU64,
    /// The newest that is in the file. It is locked while the file is written.
    written: Mutex<u64>,
}

fn take_turn(path: &GString) -> (Arc<Turns>, u64) {
    let path = ProjectSettings::singleton().globalize_path(path);
    let mut pending = PENDING.lock();
    pending.retain(|_, turns| turns.strong_count() > 0);
    let entry = pending.entry(path.simplify_path().to_string()).or_default();
    let turns = entry.upgrade().unwrap_or_default();
    *entry = Arc::downgrade(&turns);
    let turn = turns.given.fetch_add(1, Relaxed) + 1;
    (turns, turn)
}

/// Call as the scene tree ends, while the devices still work.
pub fn finish_saves() {
    let started = Instant::now();
    while PENDING
        .lock()
        .values()
        .any(|turns| turns.strong_count() > 0)
        && started.elapsed() < PATIENCE
    {
        device::frame::run(Flush::Drain);
        runtime().run_main_steps(PATIENCE);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Call at exit. Waits for a file that is being written, so that none is left cut.
pub fn warn_of_unsaved() {
    let pending = std::mem::take(&mut *PENDING.lock());
    for (path, turns) in pending {
        if turns.upgrade().is_some_and(|turns| {
            std::mem::replace(&mut *turns.written.lock(), u64::MAX) < turns.given.load(Relaxed)
        }) {
            log::warn(&format!(
                "\"{path}\" was not saved, as the game quit first; await the job of save()"
            ));
        }
    }
}

pub struct Bake {
    path: String,
    turn: (Arc<Turns>, u64),
    kind: Kind,
    shape: TextureShape,
    noise: Option<NoiseRange>,
}

impl Bake {
    pub fn new(
        path: &GString,
        shape: TextureShape,
        noise: Option<NoiseRange>,
    ) -> Result<Self, Fault> {
        let kind = match path.get_extension().to_lower().to_string().as_str() {
            "png" => Kind::Png,
            "exr" => Kind::Exr,
            "res" | "tres" => Kind::Resource,
            _ => {
                return Err(SaveError::Extension(path.to_string()).into());
            }
        };
        if kind != Kind::Resource && shape.kind != TextureKind::Flat {
            return Err(SaveError::NotFlat(shape).into());
        }
        let folder = path.get_base_dir();
        if !DirAccess::dir_exists_absolute(&folder) && !folder.is_empty() {
            return Err(SaveError::NoFolder(path.to_string()).into());
        }
        Ok(Self {
            path: path.to_string(),
            turn: take_turn(path),
            kind,
            shape,
            noise,
        })
    }

    /// What saves the texels, once they have been read. Its faults name `label`.
    pub fn into_work(self, label: String) -> ContinuationWork {
        Box::new(move |read: Vec<Readout>| {
            if self.kind != Kind::Resource {
                return self
                    .save_picture(&read[0].bytes)
                    .map(|()| None)
                    .map_err(|fault| fault.at(label));
            }
            let images = match image_format(self.shape.format) {
                Some(_) => images_in(self.shape.format, &self.shape, &read[0].bytes),
                None => images_in(
                    TexelFormat::plain(self.shape.format.channels(), 32, Numeric::Float),
                    &self.shape,
                    &read[0].bytes,
                ),
            };
            let images = SharedValue::new(images.map_err(|fault| fault.at(&label))?.to_variant());
            // The saver asks the renderer for the texture's images, which only the main thread may do.
            Ok(Some(MainStep::once(
                || false,
                move || {
                    self.save_resource(&images.to())
                        .map_err(|fault| fault.at(label))
                },
            )))
        })
    }

    /// Does nothing if a later save has already written the file.
    fn in_turn(&self, write: impl FnOnce() -> Error) -> Result<(), Fault> {
        let (turns, turn) = &self.turn;
        let mut written = turns.written.lock();
        if *written > *turn {
            return Ok(());
        }
        match write() {
            Error::OK => {
                *written = *turn;
                Ok(())
            }
            error => Err(SaveError::Unwritten {
                path: self.path.clone(),
                reason: godot::global::error_string(error.ord().into()).into(),
            }
            .into()),
        }
    }

    /// Noise becomes grey, as the engine's own is. An integer keeps its value as a byte.
    fn png_texels(&self, texels: &[u8]) -> Result<Vec<u8>, Fault> {
        let format = self.shape.format;
        let most = if format.scalar().is_float() {
            1.0
        } else {
            255.0
        };
        let mut bytes = zeroed(texels.len() / format.size() * 4)?;
        for (texel, out) in texels
            .chunks_exact(format.size())
            .zip(bytes.as_chunks_mut::<4>().0)
        {
            let mut color = format.decode(texel);
            if format.channels() < 4 {
                color[3] = most;
            }
            if let Some(range) = self.noise {
                let grey = if range == NoiseRange::Signed {
                    color[0] * 0.5 + 0.5
                } else {
                    color[0]
                };
                color[..3].fill(grey.clamp(0.0, 1.0));
            }
            let steps = color.map(|channel| (channel / most * 255.0).round());
            if let Some((value, _)) = color
                .iter()
                .zip(steps)
                .find(|(_, step)| !(0.0..=255.0).contains(step))
            {
                return Err(SaveError::OutOfRange {
                    most,
                    value: *value as f32,
                }
                .into());
            }
            *out = steps.map(|step| step as u8);
        }
        Ok(bytes)
    }

    fn save_picture(&self, texels: &[u8]) -> Result<(), Fault> {
        let shape = self.shape.with_mipmaps(false);
        let bytes = match (self.kind, shape.format.widths[0]) {
            (Kind::Png, _) => images_in(
                TexelFormat::RGBA8,
                &TextureShape {
                    format: TexelFormat::RGBA8,
                    ..shape
                },
                &self.png_texels(&texels[..shape.bytes()])?,
            )?
            .at(0)
            .save_png_to_buffer(),
            (_, 8) => exr_of(images_in(TexelFormat::RGBA16F, &shape, texels)?.at(0))?,
            _ => exr_of(to_images(&shape, texels)?.at(0))?,
        };
        self.in_turn(|| {
            let file = FileAccess::open(&self.path, godot::classes::file_access::ModeFlags::WRITE);
            match file.map(|mut file| file.store_buffer(&bytes)) {
                Some(true) => Error::OK,
                Some(false) => Error::ERR_FILE_CANT_WRITE,
                None => FileAccess::get_open_error(),
            }
        })
    }

    fn save_resource(&self, images: &Array<Gd<Image>>) -> Result<(), Fault> {
        let (first, [width, height, depth]) = (images.at(0), self.shape.size);
        let texture: Gd<Resource> = match self.shape.kind {
            TextureKind::Flat => {
                let mut texture = ImageTexture::new_gd();
                texture.set_image(&first);
                texture.upcast()
            }
            _ if !runtime().has_device() => {
                return Err(SaveError::NoDevice.into());
            }
            TextureKind::Volume => {
                let (mut texture, format) =
                    (ImageTexture3D::new_gd(), enum_number(&first, "get_format"));
                texture.call(
                    "create",
                    vslice![format, width, height, depth, self.shape.levels > 1, *images],
                );
                texture.upcast()
            }
            _ => {
                let mut texture = Texture2DArray::new_gd();
                texture.create_from_images(images);
                texture.upcast()
            }
        };
        self.in_turn(|| {
            ResourceSaver::singleton()
                .save_ex(&texture)
                .path(&self.path)
                .done()
        })
    }
}

fn exr_of(image: Gd<Image>) -> Result<PackedByteArray, Fault> {
    let missing = || Fault::from(SaveError::NoExr);
    Some(image.save_exr_to_buffer())
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(missing)
}
