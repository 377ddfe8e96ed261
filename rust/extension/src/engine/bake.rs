//! Saves a texture's contents as a picture or as a resource.

use compute_nodes_runtime::data::{Numeric, Readout, TexelFormat};
use compute_nodes_runtime::{Code, Fault, Finale, SequelWork, TextureKind, TextureShape};
use godot::classes::{
    DirAccess, FileAccess, Image, ImageTexture, ImageTexture3D, ResourceSaver, Texture2DArray,
};
use godot::global::Error;
use godot::prelude::*;

use crate::convert::{enum_number, image_format, images_in, to_images};
use crate::device::runtime;
use crate::shared::SharedValue;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Png,
    Exr,
    Resource,
}

pub struct Bake {
    path: String,
    kind: Kind,
    shape: TextureShape,
}

impl Bake {
    pub fn new(path: &GString, shape: TextureShape) -> Result<Self, Fault> {
        let kind = match path.get_extension().to_lower().to_string().as_str() {
            "png" => Kind::Png,
            "exr" => Kind::Exr,
            "res" | "tres" => Kind::Resource,
            _ => {
                return Err(Fault::invalid(format!(
                    "\"{path}\" must end in .png, .exr, .res or .tres"
                )));
            }
        };
        if kind != Kind::Resource && shape.kind != TextureKind::Flat {
            return Err(Fault::invalid(format!(
                "a picture cannot hold {shape}; save it as .res or .tres"
            )));
        }
        let folder = path.get_base_dir();
        if !DirAccess::dir_exists_absolute(&folder) && !folder.is_empty() {
            return Err(Fault::new(
                Code::CantCreate,
                format!("cannot save \"{path}\", as its folder does not exist"),
            ));
        }
        Ok(Self {
            path: path.to_string(),
            kind,
            shape,
        })
    }

    /// What saves the texels, once they have been read. Its faults name `label`.
    pub fn into_work(self, label: String) -> SequelWork {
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
            Ok(Some(Finale {
                is_free: Box::new(|| false),
                run: Box::new(move || {
                    self.save_resource(&images.to())
                        .map_err(|fault| fault.at(label))
                }),
            }))
        })
    }

    fn checked(&self, error: Error) -> Result<(), Fault> {
        match error {
            Error::OK => Ok(()),
            _ => Err(Fault::new(
                Code::CantCreate,
                format!(
                    "cannot save \"{}\": {}",
                    self.path,
                    godot::global::error_string(error.ord().into())
                ),
            )),
        }
    }

    fn save_picture(&self, texels: &[u8]) -> Result<(), Fault> {
        let shape = self.shape.with_mipmaps(false);
        let bytes = match (self.kind, shape.format.widths[0]) {
            (Kind::Png, _) => images_in(TexelFormat::RGBA8, &shape, texels)?
                .at(0)
                .save_png_to_buffer(),
            (_, 8) => exr_of(images_in(TexelFormat::RGBA16F, &shape, texels)?.at(0))?,
            _ => exr_of(to_images(&shape, texels)?.at(0))?,
        };
        let file = FileAccess::open(&self.path, godot::classes::file_access::ModeFlags::WRITE);
        let Some(mut file) = file else {
            return self.checked(FileAccess::get_open_error());
        };
        self.checked(if file.store_buffer(&bytes) {
            Error::OK
        } else {
            Error::ERR_FILE_CANT_WRITE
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
                let message = "the engine cannot save layers or slices without a RenderingDevice";
                return Err(Fault::new(Code::Unavailable, message));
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
        self.checked(
            ResourceSaver::singleton()
                .save_ex(&texture)
                .path(&self.path)
                .done(),
        )
    }
}

fn exr_of(image: Gd<Image>) -> Result<PackedByteArray, Fault> {
    let missing = || {
        Fault::new(
            Code::Unavailable,
            "this build of the engine cannot write EXR, as only the editor can; save it as .res",
        )
    };
    Some(image.save_exr_to_buffer())
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(missing)
}
