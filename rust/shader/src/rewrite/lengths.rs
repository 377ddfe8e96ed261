//! Replaces `.length()`, which the engine pads, with a variable for each port.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use rspirv::dr::Instruction;
use spirv::{Op, StorageClass, Word};

use super::editor::{Editor, ids};
use super::{Result, RewriteError};
use crate::Module;
use crate::index::Operands;

/// The private variable that holds each port's length, by port index.
pub fn redirect(editor: &mut Editor, module: &Module) -> Result<BTreeMap<usize, Word>> {
    let ports = &module.interface().ports;
    let mut port_of: HashMap<Word, usize> =
        module.port_variables().iter().copied().zip(0..).collect();
    let mut variables = BTreeMap::new();
    let mut code = mem::take(&mut editor.code);
    for instruction in &mut code {
        let port = instruction
            .ids()
            .next()
            .and_then(|id| port_of.get(&id).copied());
        match (instruction.op(), port) {
            (Op::AccessChain | Op::CopyObject, Some(port)) => {
                port_of.insert(instruction.id(), port);
            }
            (Op::ArrayLength, Some(port)) if ports[port].count == 1 => {
                let uint = editor.uint_type();
                let variable = variables.entry(port);
                let variable =
                    *variable.or_insert_with(|| editor.variable(StorageClass::Private, uint));
                let id = instruction.result_id;
                *instruction = Instruction::new(Op::Load, Some(uint), id, ids([variable]));
            }
            (Op::ArrayLength, _) => return Err(RewriteError::UntraceableLength),
            _ => {}
        }
    }
    editor.code = code;
    Ok(variables)
}
