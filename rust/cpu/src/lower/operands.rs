//! Reading an instruction's operands without trusting that they are there.

use rspirv::dr::{Instruction, Operand};
use spirv::Word as Id;

use crate::error::{Result, Unsupported, malformed};

pub trait Operands {
    fn invalid(&self) -> Unsupported;
    fn result(&self) -> Result<Id>;
    fn id(&self, operand: usize) -> Result<Id>;
    fn number(&self, operand: usize) -> Result<u32>;
    fn text(&self, operand: usize) -> Result<&str>;
}

impl Operands for Instruction {
    fn invalid(&self) -> Unsupported {
        let id = self
            .result_id
            .map(|id| format!(" %{id}"))
            .unwrap_or_default();
        malformed(format!(
            "Op{}{id} has operands that do not fit it",
            self.class.opname
        ))
    }

    fn result(&self) -> Result<Id> {
        self.result_id.ok_or_else(|| self.invalid())
    }

    fn id(&self, operand: usize) -> Result<Id> {
        self.operands
            .get(operand)
            .and_then(Operand::id_ref_any)
            .ok_or_else(|| self.invalid())
    }

    fn number(&self, operand: usize) -> Result<u32> {
        match self.operands.get(operand) {
            Some(&(Operand::LiteralBit32(n) | Operand::LiteralExtInstInteger(n))) => Ok(n),
            _ => Err(self.invalid()),
        }
    }

    fn text(&self, operand: usize) -> Result<&str> {
        match self.operands.get(operand) {
            Some(Operand::LiteralString(text)) => Ok(text),
            _ => Err(self.invalid()),
        }
    }
}
