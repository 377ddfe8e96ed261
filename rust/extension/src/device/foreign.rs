//! Checks on RIDs that are not ours, which their owner may have freed or mistaken.

use std::collections::VecDeque;
use std::sync::Arc;

use compute_nodes_runtime::{
    Binding, Bytecode, Dispatch, Fault, Native, TextureKind, TextureShape,
};
use godot::classes::rendering_device::{DataFormat, DriverResource, TextureUsageBits};
use godot::classes::{Engine, RdTextureView, RenderingDevice};
use godot::global::Error;
use godot::prelude::*;

use super::gpu::Gpu;
use super::textures::TYPES;
use super::{frame, main_device};
use crate::convert::{enum_number, texel_format};
use crate::device::error::DeviceError;

/// Someone else's texture, as the engine describes it.
pub struct Foreign {
    pub kind: Option<TextureKind>,
    pub size: [u32; 3],
    /// Absent for one that only a newer engine has.
    pub format: Option<DataFormat>,
    pub usage: TextureUsageBits,
    pub levels: u32,
}

impl Foreign {
    pub fn of(rd: &mut RenderingDevice, rid: Rid) -> Result<Self, Fault> {
        let format = rd
            .texture_is_valid(rid)
            .then(|| rd.texture_get_format(rid))
            .flatten();
        let format = format.ok_or_else(|| Fault::from(DeviceError::NoTexture))?;
        let kind = enum_number(&format, "get_texture_type");
        Ok(Self {
            kind: TYPES
                .iter()
                .find(|pair| pair.1.ord() == kind)
                .map(|pair| pair.0),
            size: [
                format.get_width(),
                format.get_height(),
                format.get_depth() * format.get_array_layers(),
            ],
            format: DataFormat::try_from_ord(enum_number(&format, "get_format")),
            usage: format.get_usage_bits(),
            levels: format.get_mipmaps(),
        })
    }

    /// Its shape, if it can stand in for a texture of ours.
    pub fn shape(&self) -> Result<TextureShape, Fault> {
        use TextureUsageBits as Usage;
        let needed = Usage::CAN_UPDATE_BIT
            | Usage::CAN_COPY_FROM_BIT
            | Usage::CAN_COPY_TO_BIT
            | Usage::SAMPLING_BIT;
        let kind = self
            .kind
            .filter(|kind| !matches!(kind, TextureKind::Cube | TextureKind::CubeArray));
        match (kind, self.format.and_then(texel_format)) {
            (Some(kind), Some(format))
                if self.levels == 1 && self.usage.ord() & needed.ord() == needed.ord() =>
            {
                Ok(TextureShape {
                    kind,
                    size: self.size,
                    format,
                    levels: 1,
                })
            }
            _ => Err(DeviceError::UnfitTexture.into()),
        }
    }
}

/// The engine has no quiet way to ask about a buffer. A debugger still gets the errors.
fn muted<R>(ask: impl FnOnce() -> R) -> R {
    let mut engine = Engine::singleton();
    let was_printing = engine.is_printing_error_messages();
    engine.set_print_error_messages(false);
    let answer = ask();
    engine.set_print_error_messages(was_printing);
    answer
}

/// A buffer's size in whole words. The engine tells it only by refusing to update nothing past its
/// end, so this goes in long strides and then in short ones, and is refused twice.
fn buffer_size(rd: &mut RenderingDevice, rid: Rid) -> u32 {
    let nothing = PackedByteArray::from(&[0]);
    let mut reaches = |end: &u32| rd.buffer_update(rid, *end, 0, &nothing) == Error::OK;
    let last = |from: u32, stride: usize| {
        let ends = (from..=u32::MAX).step_by(stride).skip(1);
        ends.take_while(&mut reaches).last().unwrap_or(from)
    };
    muted(|| [1 << 15, 4].into_iter().fold(0, last))
}

/// The sizes of the raw buffers whose lengths a kernel has lately asked for.
#[derive(Default)]
pub(super) struct RawSizes(VecDeque<(Native, u32)>);

impl RawSizes {
    const KEPT: usize = 64;

    /// The bytes at each port, if the launch does not know all that the shader needs.
    #[inline]
    pub fn port_bytes(
        &mut self,
        gpu: &mut Gpu,
        code: &Bytecode,
        dispatch: &Dispatch,
    ) -> Option<Arc<[u32]>> {
        let mut all = None;
        for &port in &code.rewritten().ok()?.lengths {
            if let Binding::Native(buffer) = dispatch.bindings[code.signature.ports[port].slot] {
                all.get_or_insert_with(|| dispatch.launch.port_bytes.to_vec())[port] =
                    self.of(gpu, buffer);
            }
        }
        all.map(Arc::from)
    }

    fn of(&mut self, gpu: &mut Gpu, buffer: Native) -> u32 {
        if let Some((_, size)) = self.0.iter().find(|known| known.0 == buffer) {
            return *size;
        }
        let size = buffer_size(&mut gpu.rd, Rid::new(buffer.0));
        // An open compute list gives 0 too.
        if size > 0 {
            self.0.truncate(Self::KEPT - 1);
            self.0.push_front((buffer, size));
        }
        size
    }
}

pub(super) fn check_buffer(rd: &mut RenderingDevice, rid: Rid) -> Result<(), Fault> {
    match muted(|| rd.get_driver_resource(DriverResource::BUFFER, rid, 0)) {
        0 => Err(DeviceError::NoBuffer.into()),
        _ => Ok(()),
    }
}

/// Checks a buffer that a script wants us to borrow.
pub fn check_loan(buffer: Rid) -> Result<(), Fault> {
    ask(move |rd| check_buffer(rd, buffer))
}

/// The shape of a texture that a script wants us to borrow.
pub fn shape_of(texture: Rid) -> Result<TextureShape, Fault> {
    ask(move |rd| {
        let shape = Foreign::of(rd, texture)?.shape()?;
        match !rd.texture_is_shared(texture) || owner_size(rd, texture)? == shape.size {
            true => Ok(shape),
            false => Err(DeviceError::PartialView.into()),
        }
    })
}

/// The size of the texture that a view looks into. A view of a view takes in all of that.
fn owner_size(rd: &mut RenderingDevice, view: Rid) -> Result<[u32; 3], Fault> {
    let whole = rd.texture_create_shared(&RdTextureView::new_gd(), view);
    let size = Foreign::of(rd, whole)?.size;
    rd.free_rid(whole);
    Ok(size)
}

/// Only for the render thread.
pub fn can_store_to(texture: Rid) -> bool {
    let described = main_device().and_then(|mut rd| Foreign::of(&mut rd, texture).ok());
    described.is_some_and(|texture| texture.usage.is_set(TextureUsageBits::STORAGE_BIT))
}

fn ask<T: Send + 'static>(
    question: impl FnOnce(&mut RenderingDevice) -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let (sender, answer) = std::sync::mpsc::channel();
    let look = move || _ = sender.send(main_device().map(|mut rd| question(&mut rd)));
    frame::on_render_thread(look, true);
    answer
        .try_recv()
        .ok()
        .flatten()
        .unwrap_or_else(|| Err(DeviceError::BorrowedElsewhere.into()))
}
