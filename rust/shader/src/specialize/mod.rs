//! Turns specialization constants into plain ones.

mod arithmetic;
mod fold;
mod members;

use std::collections::{BTreeMap, HashMap};

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Decoration, ExecutionMode, Op, Word};

use crate::SpecializationConstant;
use crate::binary::Header;
use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands, bad_operands};
use fold::Folder;
pub use members::BakedMember;

pub struct Baked {
    pub header: Header,
    pub instructions: Vec<Instruction>,
    pub local_size: [u32; 3],
}

/// One entry for each constant id. `local_size_x_id` and a `constant_id` with the same number are
/// two constants in SPIR-V; the named one speaks for both.
pub fn constants(index: &Index) -> Result<Vec<SpecializationConstant>> {
    let size_ids = workgroup_size_ids(index);
    let mut by_id = BTreeMap::new();
    for instruction in index.globals {
        let Some(id) = index.number(instruction.id(), Decoration::SpecId) else {
            continue;
        };
        let declared_name = index.name(instruction.id());
        let axis = size_ids.iter().position(|&side| side == instruction.id());
        let (rank, name) = match (declared_name, axis) {
            ("", None) => (0, format!("constant_{id}")),
            ("", Some(axis)) => (1, format!("local_size_{}", ["x", "y", "z"][axis])),
            _ => (2, declared_name.to_owned()),
        };
        let scalar = index.scalar(instruction.result_type.unwrap_or(0))?;
        let bits = fold::literal_bits(instruction).ok_or_else(|| bad_operands(instruction))?;
        let constant = SpecializationConstant {
            id,
            name,
            scalar,
            default: scalar.truncate(bits),
        };
        if by_id.get(&id).is_none_or(|(best, _)| rank > *best) {
            by_id.insert(id, (rank, constant));
        }
    }
    Ok(by_id.into_values().map(|(_, constant)| constant).collect())
}

pub fn has_open_lengths(index: &Index) -> bool {
    let mut lengths = index
        .all(Op::TypeArray)
        .filter_map(|array| index.get(array.id_at(1).ok()?).ok());
    lengths.any(|length| length.op() != Op::Constant)
}

fn workgroup_size_composite<'a>(index: &Index<'a>) -> Option<&'a Instruction> {
    let mut globals = index.globals.iter();
    globals.find(|i| index.built_in(i.id()) == Some(BuiltIn::WorkgroupSize))
}

fn is_local_size(instruction: &Instruction) -> bool {
    matches!(
        instruction.operands.get(1),
        Some(Operand::ExecutionMode(
            ExecutionMode::LocalSize | ExecutionMode::LocalSizeId
        ))
    )
}

/// The constants that set the workgroup's sides; none if they are literals.
fn workgroup_size_ids(index: &Index) -> Vec<Word> {
    let mode = || index.globals.iter().find(|i| is_local_size(i));
    match (workgroup_size_composite(index), mode()) {
        (Some(composite), _) => composite.ids().take(3).collect(),
        (None, Some(mode)) => mode.ids().skip(1).take(3).collect(),
        (None, None) => Vec::new(),
    }
}

/// `values` must hold the bits of every constant id.
pub fn bake(header: Header, index: &Index, values: &HashMap<u32, u64>) -> Result<Baked> {
    let mut folder = Folder::new(header, index);
    for instruction in index.globals {
        let describes_specialization = matches!(
            instruction.operands.as_slice(),
            [_, Operand::Decoration(Decoration::SpecId), _]
                | [_, _, Operand::BuiltIn(BuiltIn::WorkgroupSize)]
        );
        if !describes_specialization && !is_local_size(instruction) {
            let id = index.number(instruction.id(), Decoration::SpecId);
            folder.push(instruction, id.and_then(|id| values.get(&id).copied()))?;
        }
    }
    let local_size = local_size(index, &mut folder)?;
    let (header, mut instructions) = folder.finish()?;

    let entry = instructions.iter().position(|i| i.op() == Op::EntryPoint);
    let entry = entry.ok_or(ShaderError::NotCompute)?;
    let mut operands = vec![
        Operand::IdRef(instructions[entry].id_at(1)?),
        Operand::ExecutionMode(ExecutionMode::LocalSize),
    ];
    operands.extend(local_size.map(Operand::LiteralBit32));
    let mode = Instruction::new(Op::ExecutionMode, None, None, operands);
    instructions.insert(entry + 1, mode);
    instructions.extend_from_slice(index.code);
    Ok(Baked {
        header,
        instructions,
        local_size,
    })
}

fn local_size(index: &Index, folder: &mut Folder) -> Result<[u32; 3]> {
    let missing = || ShaderError::malformed("it declares no workgroup size");
    // The built-in overrides the execution mode.
    let ids = match workgroup_size_composite(index) {
        Some(composite) => folder.parts(composite.id())?,
        None => workgroup_size_ids(index),
    };
    let mut size = [0; 3];
    for (axis, side) in size.iter_mut().enumerate() {
        *side = if let Some(&id) = ids.get(axis) {
            u32::try_from(folder.scalar(id)?.bits).unwrap_or(u32::MAX)
        } else {
            let mode = index.globals.iter().find(|i| is_local_size(i));
            mode.ok_or_else(missing)?.literal_at(2 + axis)?
        };
    }
    match size.into_iter().try_fold(1, u32::checked_mul) {
        _ if size.contains(&0) => Err(ShaderError::EmptyWorkgroup(size)),
        None => Err(ShaderError::WorkgroupTooLarge(size)),
        Some(_) => Ok(size),
    }
}
