//! The checks on a module's shape that everything else relies on. This is no full validator.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::reflect::is_block_terminator;
use spirv::{ExecutionModel, Op, Word};

use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands};

/// No name is longer, so copying one for each use of a type stays cheap.
const MAX_NAME_BYTES: usize = 1024;

pub fn check(index: &Index, bound: Word) -> Result<()> {
    check_functions(index.code)?;
    check_entry_point(index)?;
    check_calls(index)?;
    check_ids(index, bound)?;
    check_globals(index)
}

fn check_functions(code: &[Instruction]) -> Result<()> {
    enum Place {
        Outside,
        Parameters,
        InBlock,
        BetweenBlocks,
    }
    use Place::*;

    let mut place = Outside;
    for instruction in code {
        place = match (place, instruction.op()) {
            (place, Op::Line | Op::NoLine) => place,
            (Outside, Op::ExtInst) => Outside,
            (Outside, Op::Function) | (Parameters, Op::FunctionParameter) => Parameters,
            (Parameters | BetweenBlocks, Op::Label) => InBlock,
            (BetweenBlocks, Op::FunctionEnd) => Outside,
            (InBlock, op) if is_block_terminator(op) => BetweenBlocks,
            (InBlock, op) if belongs_in_block(op) => InBlock,
            _ => return Err(out_of_place(instruction)),
        };
    }
    match place {
        Outside if !code.is_empty() => Ok(()),
        _ => Err(ShaderError::Truncated),
    }
}

fn belongs_in_block(op: Op) -> bool {
    let frames_code = matches!(
        op,
        Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Label
    );
    let is_mode = matches!(op, Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId);
    !(frames_code || is_mode || op.is_type() || op.is_constant() || op.is_annotation())
}

fn out_of_place(instruction: &Instruction) -> ShaderError {
    let name = instruction.class.opname;
    ShaderError::malformed(format!("an Op{name} is out of place"))
}

fn check_entry_point(index: &Index) -> Result<()> {
    let entries: Vec<_> = index.all(Op::EntryPoint).collect();
    let compute = Operand::ExecutionModel(ExecutionModel::GLCompute);
    if !entries.iter().any(|e| e.operands.first() == Some(&compute)) {
        return Err(ShaderError::NotCompute);
    }
    let [entry] = entries[..] else {
        return Err(ShaderError::SeveralEntryPoints(entries.len()));
    };
    check_callee(index, entry.id_at(1)?)
}

fn check_calls(index: &Index) -> Result<()> {
    let mut calls = index.code.iter().filter(|i| i.op() == Op::FunctionCall);
    calls.try_for_each(|call| check_callee(index, call.id_at(0)?))
}

/// A file that was cut between two functions shows only in a call to a missing one.
fn check_callee(index: &Index, id: Word) -> Result<()> {
    match index.get(id).map_err(|_| ShaderError::Truncated)?.op() {
        Op::Function => Ok(()),
        _ => Err(ShaderError::malformed(format!("id {id} is not a function"))),
    }
}

fn check_ids(index: &Index, bound: Word) -> Result<()> {
    let mut defined = HashSet::new();
    for instruction in index.globals.iter().chain(index.code) {
        if let Some(id) = instruction.result_id
            && (id == 0 || id >= bound || !defined.insert(id))
        {
            return Err(ShaderError::malformed(format!(
                "id {id} is out of range or defined twice"
            )));
        }
        if let Some(ty) = instruction.result_type
            && !index.get(ty)?.op().is_type()
        {
            return Err(ShaderError::malformed(format!("id {ty} is not a type")));
        }
        for id in instruction.ids() {
            index.get(id)?;
        }
    }
    Ok(())
}

/// Types and constants may refer only to earlier ones, which rules out cycles.
fn check_globals(index: &Index) -> Result<()> {
    let mut declared = HashSet::new();
    for instruction in index.globals {
        let op = instruction.op();
        match op {
            Op::DecorationGroup => {
                return Err(ShaderError::Unsupported("a decoration group".into()));
            }
            Op::Label | Op::FunctionParameter | Op::FunctionEnd => {
                return Err(out_of_place(instruction));
            }
            Op::Name | Op::MemberName => {
                if let Some(Operand::LiteralString(name)) = instruction.operands.last()
                    && name.len() > MAX_NAME_BYTES
                {
                    return Err(ShaderError::Unsupported(format!(
                        "a name of more than {MAX_NAME_BYTES} bytes"
                    )));
                }
            }
            Op::TypeForwardPointer => {
                let pointer = instruction.id_at(0)?;
                if index.get(pointer)?.op() != Op::TypePointer {
                    return Err(out_of_place(instruction));
                }
                declared.insert(pointer);
            }
            _ if op.is_type() || op.is_constant() || op == Op::Variable => {
                let mut used = instruction.ids().chain(instruction.result_type);
                if used.any(|id| !declared.contains(&id)) {
                    return Err(out_of_place(instruction));
                }
            }
            _ => {}
        }
        declared.extend(instruction.result_id);
    }
    Ok(())
}
