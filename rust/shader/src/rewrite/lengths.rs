//! Changes what `.length()` gives: the engine pads it, and it knows of no live count.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use rspirv::dr::Instruction;
use spirv::{Op, StorageClass, Word};

use super::editor::{Editor, ids};
use super::{Result, RewriteError};
use crate::Module;
use crate::index::{Index, Operands};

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

impl Module {
    /// Has `.length()` of these ports stop at a live count. Each gets a port for its counter, in the
    /// same order, after all others.
    pub fn with_live_lengths(&self, ports: &[usize]) -> crate::error::Result<Self> {
        let index = Index::new(self.instructions());
        let mut editor = Editor::new(self.header(), &index);
        let (uint, boolean, zero) = (editor.uint_type(), editor.bool_type(), editor.uint(0));
        let pointer_type = editor.pointer_type(StorageClass::StorageBuffer, uint);
        let mut counter_of = HashMap::new();
        for (number, &port) in (0..).zip(ports) {
            let name = format!("compute_nodes_live_{number}");
            let counter = editor.add_port(self, number, &name, uint);
            editor.decorate(counter, spirv::Decoration::NonWritable, None);
            counter_of.insert(self.port_variables()[port], counter);
        }
        for mut instruction in mem::take(&mut editor.code) {
            let first = instruction.ids().next();
            match (
                instruction.op(),
                first.and_then(|id| counter_of.get(&id).copied()),
            ) {
                (Op::AccessChain | Op::CopyObject, Some(counter)) => {
                    counter_of.insert(instruction.id(), counter);
                }
                (Op::ArrayLength, Some(counter)) => {
                    let capacity = editor.compute(Op::ArrayLength, uint, instruction.operands);
                    let pointer =
                        editor.compute(Op::AccessChain, pointer_type, ids([counter, zero]));
                    let live = editor.compute(Op::Load, uint, ids([pointer]));
                    let fits = editor.compute(Op::ULessThan, boolean, ids([live, capacity]));
                    let operands = ids([fits, live, capacity]);
                    instruction =
                        Instruction::new(Op::Select, Some(uint), instruction.result_id, operands);
                }
                _ => {}
            }
            editor.code.push(instruction);
        }
        Self::parse(&editor.into_bytes()?)
    }
}
