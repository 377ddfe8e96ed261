//! Finds the variables that a loop may change. The others keep their values through it, so a
//! constant stays one and still decides branches.

use std::collections::{HashMap, HashSet};

use rspirv::dr::Instruction;
use spirv::{Op as Spv, Word as Id};

#[derive(Default)]
pub struct Changes {
    /// Includes every variable and pointer parameter that the loop stores to or passes on.
    pub roots: HashSet<Id>,
    /// A function that it calls may change any global variable.
    pub calls: bool,
}

/// The pointer that an instruction makes another from.
fn base_of(i: &Instruction) -> Option<Id> {
    let derives = matches!(
        i.class.opcode,
        Spv::AccessChain | Spv::InBoundsAccessChain | Spv::CopyObject
    );
    i.operands.first().filter(|_| derives)?.id_ref_any()
}

/// The variable or parameter behind each pointer that a function derives.
pub fn find_roots(function: &[Instruction]) -> HashMap<Id, Id> {
    let mut roots = HashMap::new();
    for i in function {
        if let Some((derived, base)) = i.result_id.zip(base_of(i)) {
            roots.insert(derived, roots.get(&base).copied().unwrap_or(base));
        }
    }
    roots
}

impl Changes {
    pub fn add(&mut self, code: &[Instruction], roots: &HashMap<Id, Id>) {
        let may_store = |i: &&Instruction| i.class.opcode != Spv::Load && base_of(i).is_none();
        for i in code.iter().filter(may_store) {
            self.calls |= i.class.opcode == Spv::FunctionCall;
            let ids = i.operands.iter().filter_map(|operand| operand.id_ref_any());
            self.roots
                .extend(ids.map(|id| roots.get(&id).copied().unwrap_or(id)));
        }
    }
}
