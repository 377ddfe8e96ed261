//! Avoids instructions that Godot's SPIR-V optimiser, re-spirv, does not know. For each of those it
//! prints "... is not supported yet" to the user's console.

use std::collections::HashSet;
use std::mem;

use rspirv::dr::{Instruction, Operand};
use spirv::{Op, Word};

use super::Result;
use super::editor::{Editor, ids};
use crate::index::{Operands, bad_operands};

pub fn simplify(editor: &mut Editor) -> Result<()> {
    strip_debug_info(editor);
    for instruction in mem::take(&mut editor.code) {
        let (op, operands) = match instruction.op() {
            Op::InBoundsAccessChain => (Op::AccessChain, instruction.operands),
            Op::CopyMemory if instruction.operands.len() == 2 => {
                let (target, source) = (instruction.id_at(0)?, instruction.id_at(1)?);
                let (_, ty) = editor.index.pointer(editor.index.get(source)?)?;
                let value = editor.compute(Op::Load, ty, ids([source]));
                (Op::Store, ids([target, value]))
            }
            Op::VectorExtractDynamic => extract_by_selecting(editor, &instruction)?,
            Op::VectorInsertDynamic => insert_by_selecting(editor, &instruction)?,
            _ => {
                editor.code.push(instruction);
                continue;
            }
        };
        let (ty, id) = (instruction.result_type, instruction.result_id);
        editor.code.push(Instruction::new(op, ty, id, operands));
    }
    Ok(())
}

/// Keeps names. A `debugPrintfEXT` that is still here is one that a release build drops.
pub fn strip_debug_info(editor: &mut Editor) {
    let index = editor.index;
    let is_debug_info = |instruction: &Instruction| match instruction.op() {
        Op::Extension => instruction.text() == Some("SPV_KHR_non_semantic_info"),
        Op::Nop | Op::DecorateString | Op::MemberDecorateString => true,
        op => op.is_debug() || index.is_non_semantic(instruction),
    };
    let mut removed = HashSet::new();
    for section in [
        &mut editor.preamble,
        &mut editor.annotations,
        &mut editor.declarations,
        &mut editor.code,
    ] {
        removed.extend(section.extract_if(.., |i| is_debug_info(i)).map(|i| i.id()));
    }
    for section in [&mut editor.names, &mut editor.annotations] {
        section.retain(|instruction| !instruction.ids().any(|id| removed.contains(&id)));
    }
}

fn extract_by_selecting(editor: &mut Editor, extract: &Instruction) -> Result<(Op, Vec<Operand>)> {
    let (ty, lanes) = lanes(editor, extract.id_at(0)?, extract.id_at(1)?)?;
    let mut result = lanes[0].value;
    for lane in &lanes[1..] {
        result = editor.compute(Op::Select, ty, ids([lane.is_chosen, lane.value, result]));
    }
    Ok((Op::CopyObject, ids([result])))
}

fn insert_by_selecting(editor: &mut Editor, insert: &Instruction) -> Result<(Op, Vec<Operand>)> {
    let (ty, lanes) = lanes(editor, insert.id_at(0)?, insert.id_at(2)?)?;
    let new = insert.id_at(1)?;
    let select =
        |lane: Lane| editor.compute(Op::Select, ty, ids([lane.is_chosen, new, lane.value]));
    Ok((Op::CompositeConstruct, ids(lanes.into_iter().map(select))))
}

struct Lane {
    value: Word,
    is_chosen: Word,
}

/// A vector's component type, and its two to four components.
fn lanes(editor: &mut Editor, vector: Word, chosen: Word) -> Result<(Word, Vec<Lane>)> {
    let index = editor.index;
    let type_of = |id| index.get(index.get(id)?.result_type.unwrap_or(0));
    let (component, count) = index.components(type_of(vector)?)?;
    let integer = type_of(chosen)?;
    if integer.op() != Op::TypeInt {
        return Err(bad_operands(integer).into());
    }
    let is_wide = index.scalar(integer.id())?.size() == 8;
    let bool_type = editor.bool_type();
    let lanes = (0..count).map(|lane| {
        let literal = if is_wide {
            Operand::LiteralBit64(lane.into())
        } else {
            Operand::LiteralBit32(lane)
        };
        let number = editor.share(Op::Constant, Some(integer.id()), vec![literal]);
        Lane {
            value: editor.extract(component, vector, lane),
            is_chosen: editor.compute(Op::IEqual, bool_type, ids([chosen, number])),
        }
    });
    Ok((component, lanes.collect()))
}
