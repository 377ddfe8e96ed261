//! Storage images and sampling.

use std::rc::Rc;

use rspirv::dr::{Instruction, Operand};
use spirv::{ImageOperands, Op as Spv};

use super::glsl::length;
use super::operands::Operands;
use super::pointers::Place;
use super::types::Kind;
use super::{Lowering, Object};
use crate::error::{IndexKind, Owner, Result, feature};
use crate::ir::{Op, Shape, Value, ValueList};
use crate::ops::Alu::*;

/// An image, a sampler or both.
#[derive(Clone)]
pub struct Handle {
    pub owner: Rc<Owner>,
    pub slot: Value,
    /// None for a sampler alone.
    pub shape: Option<Shape>,
    /// The sampler's slot.
    pub sampler: Option<Value>,
}

/// The optional operands at the end of an image instruction.
#[derive(Default)]
struct Options {
    level: Option<Value>,
    gradients: Option<[Rc<[Value]>; 2]>,
    offset: Option<Rc<[Value]>>,
    /// One for each of the four texels that are gathered.
    offsets: Option<[Value; 8]>,
}

impl Shape {
    /// How many coordinates name a point, leaving out the layer.
    fn axes(self) -> usize {
        match self {
            Self::Flat | Self::Layers => 2,
            Self::Volume | Self::Cube | Self::Cubes => 3,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn image(&mut self, i: &Instruction) -> Result<bool> {
        let b = self.b;
        let mut parts = match i.class.opcode {
            Spv::SampledImage => {
                let handle = Handle {
                    sampler: self.handle(i, 1)?.sampler,
                    ..self.handle(i, 0)?
                };
                return self.define_object(i, Object::Handle(handle)).map(|()| true);
            }
            Spv::Image => {
                return self
                    .define_object(i, Object::Handle(self.handle(i, 0)?))
                    .map(|()| true);
            }
            Spv::ImageTexelPointer => return self.texel_pointer(i).map(|()| true),
            Spv::ImageWrite => {
                let (image, options) = (self.handle(i, 0)?, self.options(i, 3)?);
                if options.level.is_some() {
                    return Err(feature("storing to a mip level of an image"));
                }
                let mut args = self.texel(i, &image, &options)?.to_vec();
                let texel = self.data(i, 2)?;
                self.check_finite(&image.owner, &texel.ty, &texel.parts);
                args.extend_from_slice(&texel.parts);
                args.resize(8, b.word(0));
                b.emit(Op::ImageStore, &args, 0);
                return Ok(true);
            }
            Spv::ImageRead | Spv::ImageFetch => {
                let (image, options) = (self.handle(i, 0)?, self.options(i, 2)?);
                let [slot, x, y, z] = self.texel(i, &image, &options)?;
                let level = options.level.unwrap_or(b.word(0));
                b.emit(
                    Op::ImageLoad(shape_of(i, &image)?),
                    &[slot, level, x, y, z],
                    4,
                )
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod | Spv::ImageQueryLevels => {
                let image = self.handle(i, 0)?;
                let level = if i.operands.len() > 1 {
                    self.scalar(i, 1)?
                } else {
                    b.word(0)
                };
                let mut size = self.image_size(i, &image, level)?;
                if i.class.opcode == Spv::ImageQueryLevels {
                    size[0] = size[3];
                } else if image.shape == Some(Shape::Cubes) {
                    size[2] = b.op(UDiv, [size[2], b.word(6)]);
                }
                size
            }
            Spv::ImageSampleExplicitLod | Spv::ImageSampleImplicitLod => self.sample(i, false)?,
            Spv::ImageSampleProjExplicitLod | Spv::ImageSampleProjImplicitLod => {
                self.sample(i, true)?
            }
            Spv::ImageGather => self.gather(i)?,
            _ => return Ok(false),
        };
        parts.truncate(self.result_type(i)?.parts as usize);
        self.define(i, &parts[..])?;
        Ok(true)
    }

    fn handle(&self, i: &Instruction, operand: usize) -> Result<Handle> {
        match self.object(i.id(operand)?)? {
            Object::Handle(handle) => Ok(handle.clone()),
            _ => Err(i.invalid()),
        }
    }

    fn options(&self, i: &Instruction, at: usize) -> Result<Options> {
        let mut options = Options::default();
        let Some(Operand::ImageOperands(flags)) = i.operands.get(at) else {
            return Ok(options);
        };
        let mut next = at + 1;
        for flag in (0..32).filter_map(|bit| ImageOperands::from_bits(flags.bits() & 1 << bit)) {
            match flag {
                ImageOperands::LOD => options.level = Some(self.scalar(i, next)?),
                ImageOperands::GRAD => {
                    options.gradients = Some([self.parts(i, next)?, self.parts(i, next + 1)?]);
                    next += 1;
                }
                ImageOperands::OFFSET | ImageOperands::CONST_OFFSET => {
                    options.offset = Some(self.parts(i, next)?)
                }
                ImageOperands::CONST_OFFSETS => options.offsets = Some(self.vector(i, next)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {}
                ImageOperands::NONE
                | ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::SIGN_EXTEND
                | ImageOperands::ZERO_EXTEND
                | ImageOperands::NONTEMPORAL => continue,
                other => return Err(feature(format!("the image operand {other:?}"))),
            }
            next += 1;
        }
        Ok(options)
    }

    fn image_size(&self, i: &Instruction, image: &Handle, level: Value) -> Result<ValueList> {
        Ok(self
            .b
            .emit(Op::ImageSize(shape_of(i, image)?), &[image.slot, level], 4))
    }

    fn padded(&self, values: Option<&[Value]>) -> [Value; 3] {
        [0, 1, 2].map(|n| {
            values
                .and_then(|values| values.get(n).copied())
                .unwrap_or(self.b.word(0))
        })
    }

    /// The slot and the coordinates of the texel that operand 1 names.
    fn texel(&mut self, i: &Instruction, image: &Handle, options: &Options) -> Result<[Value; 4]> {
        let b = self.b;
        let given = self.parts(i, 1)?;
        let (at, offset) = (
            self.padded(Some(&given)),
            self.padded(options.offset.as_deref()),
        );
        let [x, y, z] = [0, 1, 2].map(|axis| b.op(IAdd, [at[axis], offset[axis]]));
        let size = self.image_size(i, image, options.level.unwrap_or(b.word(0)))?;
        if let Some(level) = options.level {
            self.check_index(&image.owner, (IndexKind::Level, true), level, size[3]);
        }
        let axes = [(IndexKind::X, x), (IndexKind::Y, y), (IndexKind::Z, z)];
        for ((kind, coordinate), side) in axes.into_iter().zip(size).take(given.len()) {
            self.check_index(&image.owner, (kind, true), coordinate, side);
        }
        Ok([image.slot, x, y, z])
    }

    fn texel_pointer(&mut self, i: &Instruction) -> Result<()> {
        let mut pointer = self.pointer(i.id(0)?)?;
        let result_type = self.result_type(i)?;
        let (Object::Handle(image), Kind::Pointer(_, ty)) =
            (self.load(&pointer)?, &result_type.kind)
        else {
            return Err(i.invalid());
        };
        pointer.place = Place::Texel(self.texel(i, &image, &Options::default())?);
        pointer.ty = ty.clone();
        self.define_object(i, Object::Pointer(pointer))
    }

    fn sample(&self, i: &Instruction, projects: bool) -> Result<ValueList> {
        let b = self.b;
        let (image, options) = (self.handle(i, 0)?, self.options(i, 2)?);
        let mut point = self.parts(i, 1)?.to_vec();
        if projects {
            let divisor = *point
                .get(shape_of(i, &image)?.axes())
                .ok_or_else(|| i.invalid())?;
            point
                .iter_mut()
                .for_each(|x| *x = b.op(FDiv, [*x, divisor]));
        }
        let level = match &options.gradients {
            Some(gradients) => self.level_for_gradients(i, &image, &point, gradients)?,
            None => options.level.unwrap_or(b.float(0.0)),
        };
        self.emit_sample(i, &point, level, options.offset.as_deref(), None)
    }

    fn level_for_gradients(
        &self,
        i: &Instruction,
        image: &Handle,
        point: &[Value],
        gradients: &[Rc<[Value]>; 2],
    ) -> Result<Value> {
        let b = self.b;
        let size = self.image_size(i, image, b.word(0))?;
        let mut texels_per_unit = [0, 1, 2].map(|axis| b.op(UToF, [size[axis]]));
        if matches!(image.shape, Some(Shape::Cube | Shape::Cubes)) {
            // A face spans twice the direction's largest component.
            let major = b.fold(FMax, point.iter().take(3).map(|&x| b.op(FAbs, [x])));
            texels_per_unit = [b.op(FDiv, [texels_per_unit[0], b.op(FAdd, [major, major])]); 3];
        }
        let footprint = gradients.iter().map(|gradient| {
            let in_texels = gradient
                .iter()
                .zip(texels_per_unit)
                .map(|(&d, n)| b.op(FMul, [d, n]));
            length(b, &in_texels.collect::<Vec<_>>())
        });
        Ok(b.op(Log2, [b.fold(FMax, footprint)]))
    }

    fn gather(&self, i: &Instruction) -> Result<ValueList> {
        let (point, options) = (self.parts(i, 1)?, self.options(i, 3)?);
        let (level, channel) = (self.b.float(0.0), Some(self.literal(i, 2)? as u8 % 4));
        let Some(offsets) = options.offsets else {
            return self.emit_sample(i, &point, level, options.offset.as_deref(), channel);
        };
        // The last of four gathered texels is the one at the offset itself.
        let each = |offset| Ok(self.emit_sample(i, &point, level, Some(offset), channel)?[3]);
        offsets.chunks(2).map(each).collect()
    }

    fn emit_sample(
        &self,
        i: &Instruction,
        point: &[Value],
        level: Value,
        offset: Option<&[Value]>,
        gather: Option<u8>,
    ) -> Result<ValueList> {
        let image = self.handle(i, 0)?;
        let (shape, sampler) = (
            shape_of(i, &image)?,
            image.sampler.ok_or_else(|| i.invalid())?,
        );
        let (at, rest) = point
            .split_at_checked(shape.axes())
            .ok_or_else(|| i.invalid())?;
        let [u, v, w] = self.padded(Some(at));
        let [layer, ..] =
            self.padded(matches!(shape, Shape::Layers | Shape::Cubes).then_some(rest));
        let [dx, dy, dz] = self.padded(offset);
        let args = [image.slot, sampler, level, u, v, w, layer, dx, dy, dz];
        Ok(self.b.emit(Op::Sample { shape, gather }, &args, 4))
    }
}

fn shape_of(i: &Instruction, image: &Handle) -> Result<Shape> {
    image.shape.ok_or_else(|| i.invalid())
}
