//! Reads the interface of a module that has no specialization constants left.

mod every_path;
mod indexing;
mod layout;
mod shared;
mod usage;

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Capability, Decoration, Dim, Op, StorageClass, Word};

use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands, bad_operands};
use crate::{
    Access, Block, Hinted, Image, Interface, OwnElement, Port, PortKind, PushConstants, Scalar,
    Type,
};
use layout::{LayoutReader, array_length};
use usage::Usage;

const MAX_ARRAY_DIMENSIONS: usize = 32;

/// The interface, and the variable of each port.
pub fn reflect(index: &Index, local_size: [u32; 3]) -> Result<(Interface, Vec<Word>)> {
    let shared_bytes = shared::shared_bytes(index)?;
    let usage = Usage::of(index)?;
    let mut layouts = LayoutReader::new(index);
    let mut ports = Vec::new();
    let mut push_constants = None;
    let mut reads_group_count = false;
    for variable in index.all(Op::Variable) {
        let id = variable.id();
        match index.pointer(variable)? {
            (
                class @ (StorageClass::Uniform
                | StorageClass::UniformConstant
                | StorageClass::StorageBuffer),
                ty,
            ) => ports.push((port(index, &mut layouts, &usage, id, class, ty)?, id)),
            (StorageClass::PushConstant, ty) => {
                let block = unwrapped(layouts.block(ty)?, index.name(id));
                if push_constants.is_some() || block.array.is_some() {
                    return Err(ShaderError::malformed(
                        "its push constants are not one block of fixed size",
                    ));
                }
                push_constants = Some(PushConstants {
                    name: index.name(id).to_owned(),
                    block: block.fixed,
                });
            }
            _ if index.built_in(id) == Some(BuiltIn::NumWorkgroups) => {
                reads_group_count |= usage.loaded.contains(&id);
            }
            _ => {}
        }
    }
    ports.sort_by_key(|(port, _)| (port.set, port.binding));
    let (ports, variables): (Vec<_>, _) = ports.into_iter().unzip();
    check_bindings(&ports)?;

    let is_double = |ty: &Instruction| ty.literal_at(0) == Ok(64);
    let interface = Interface {
        local_size,
        ports,
        push_constants,
        constants: Vec::new(),
        shared_bytes,
        uses_barriers: index.code.iter().any(is_barrier),
        uses_subgroups: index.globals.iter().chain(index.code).any(needs_subgroup),
        uses_doubles: index.all(Op::TypeFloat).any(is_double),
        reads_group_count,
        has_open_lengths: false,
        hints: Hinted::read_all(index),
    };
    Ok((interface, variables))
}

/// A memory barrier alone makes no invocation wait.
fn is_barrier(instruction: &Instruction) -> bool {
    instruction.class.opname.starts_with("ControlBarrier")
}

/// Derivatives and cooperative matrices need their neighbours just as subgroup operations do.
fn needs_subgroup(instruction: &Instruction) -> bool {
    let derivatives = matches!(
        instruction.operands.as_slice(),
        [Operand::Capability(
            Capability::ComputeDerivativeGroupLinearKHR
                | Capability::ComputeDerivativeGroupQuadsKHR
        )]
    );
    let families = ["Group", "Subgroup", "CooperativeMatrix"];
    let name = instruction.class.opname;
    derivatives || families.iter().any(|family| name.starts_with(family))
}

fn port(
    index: &Index,
    layouts: &mut LayoutReader,
    usage: &Usage,
    variable: Word,
    class: StorageClass,
    ty: Word,
) -> Result<Port> {
    let name = index.name(variable);
    let unsupported = |kind| ShaderError::UnsupportedPort {
        port: name.to_owned(),
        kind,
    };
    let (ty, count) = descriptor_type(index, ty, name)?;
    let kind = match (class, ty.op()) {
        (_, Op::TypeRuntimeArray) => return Err(unsupported("an array of no fixed length")),
        (_, Op::TypeAccelerationStructureKHR) => {
            return Err(unsupported("an acceleration structure"));
        }
        (StorageClass::Uniform, _) if !index.has(ty.id(), Decoration::BufferBlock) => {
            let block = unwrapped(layouts.block(ty.id())?, name);
            if block.array.is_some() {
                return Err(unsupported("a uniform block of no fixed size"));
            }
            PortKind::UniformBuffer(block)
        }
        (StorageClass::Uniform | StorageClass::StorageBuffer, _) => {
            PortKind::StorageBuffer(unwrapped(layouts.block(ty.id())?, name))
        }
        (_, Op::TypeSampler) => PortKind::Sampler,
        (_, Op::TypeSampledImage) => {
            PortKind::SampledTexture(image(index, index.get(ty.id_at(0)?)?, name)?)
        }
        (_, Op::TypeImage) if ty.literal_at(5)? == 2 => {
            PortKind::StorageImage(image(index, ty, name)?)
        }
        (_, Op::TypeImage) => PortKind::Texture(image(index, ty, name)?),
        _ => return Err(unsupported("neither a block, an image nor a sampler")),
    };

    let is_storage = matches!(kind, PortKind::StorageBuffer(_) | PortKind::StorageImage(_));
    // One `readonly` member is enough for the engine to take the whole block as read-only.
    let mut members = (0..).zip(&ty.operands).map(|(member, _)| (ty.id(), member));
    let read_only = !is_storage
        || index.has(variable, Decoration::NonWritable)
        || members.any(|member| index.has(member, Decoration::NonWritable));
    let location = |decoration| {
        let missing = || ShaderError::malformed(format!("port \"{name}\" has no set or binding"));
        index.number(variable, decoration).ok_or_else(missing)
    };
    Ok(Port {
        set: location(Decoration::DescriptorSet)?,
        binding: location(Decoration::Binding)?,
        name: name.to_owned(),
        kind,
        count,
        access: Access {
            read_only,
            loads: usage.loaded.contains(&variable),
            stores: is_storage && usage.stored.contains(&variable),
            only_accumulates: usage.stored.contains(&variable)
                && !usage.assigned.contains(&variable),
            own_element: match variable {
                _ if usage.every_path.reads(variable) => OwnElement::AlwaysRead,
                _ if usage.read_unguarded.contains(&variable) => OwnElement::ReadUnguarded,
                _ if usage.read_at_invocation.contains(&variable) => OwnElement::Read,
                _ => OwnElement::NotRead,
            },
            replaces_own: usage.stored.contains(&variable)
                && count == 1
                && usage.every_path.replaces(index, variable, ty),
        },
    })
}

/// naga wraps a WGSL variable in a nameless block of one nameless member. This gives the block that
/// the author wrote: the struct itself, or one member with the variable's name.
fn unwrapped(mut block: Block, variable: &str) -> Block {
    if !block.fixed.name.is_empty() || variable.is_empty() {
        return block;
    }
    match (&mut block.fixed.members[..], &mut block.array) {
        ([], Some(array)) if array.name == "_0" => array.name = variable.into(),
        ([only], None) if only.name == "_0" && only.offset == 0 => match &mut only.ty {
            Type::Struct(fields) => block.fixed = std::mem::take(fields),
            _ => only.name = variable.into(),
        },
        _ => {}
    }
    block
}

/// The type of one descriptor, and how many of them there are.
fn descriptor_type<'a>(index: &Index<'a>, ty: Word, name: &str) -> Result<(&'a Instruction, u32)> {
    let mut ty = index.get(ty)?;
    let mut count = 1_u32;
    for _ in 0..MAX_ARRAY_DIMENSIONS {
        if ty.op() != Op::TypeArray {
            return Ok((ty, count));
        }
        let total = array_length(index, ty)?.saturating_mul(count.into());
        count = u32::try_from(total).map_err(|_| ShaderError::TypeTooLarge(name.to_owned()))?;
        ty = index.get(ty.id_at(0)?)?;
    }
    Err(ShaderError::TypeTooDeep {
        name: name.to_owned(),
        limit: MAX_ARRAY_DIMENSIONS as u32,
    })
}

fn image(index: &Index, ty: &Instruction, port: &str) -> Result<Image> {
    let &[
        Operand::IdRef(sampled),
        Operand::Dim(dimension),
        Operand::LiteralBit32(depth),
        Operand::LiteralBit32(arrayed),
        Operand::LiteralBit32(multisampled),
        _,
        Operand::ImageFormat(format),
        ..,
    ] = ty.operands.as_slice()
    else {
        return Err(bad_operands(ty));
    };
    let sampled = index.scalar(sampled)?;
    let kind = match (dimension, sampled) {
        (Dim::DimBuffer, _) => "a texel buffer",
        (Dim::DimSubpassData | Dim::DimTileImageDataEXT, _) => "an input attachment",
        (_, Scalar::Float | Scalar::Int | Scalar::Uint) => {
            return Ok(Image {
                dimension,
                arrayed: arrayed != 0,
                multisampled: multisampled != 0,
                shadow: depth == 1,
                sampled,
                format,
            });
        }
        _ => "an image whose texels are not read as 32-bit numbers",
    };
    let port = port.to_owned();
    Err(ShaderError::UnsupportedPort { port, kind })
}

fn check_bindings(sorted: &[Port]) -> Result<()> {
    let label = |port: &Port| match port.block() {
        Some(block) if port.name.is_empty() => block.fixed.name.clone(),
        _ => port.name.clone(),
    };
    for [first, second] in sorted.array_windows() {
        if (first.set, first.binding) == (second.set, second.binding) {
            return Err(ShaderError::SharedBinding {
                first: label(first),
                second: label(second),
                set: first.set,
                binding: first.binding,
            });
        }
    }
    Ok(())
}
