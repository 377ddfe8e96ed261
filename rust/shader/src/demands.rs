//! What finished SPIR-V asks of a driver, beyond its interface.

use rspirv::dr::Operand;
pub use spirv::Capability;
use spirv::{BuiltIn, Op};

use crate::index::Operands;
use crate::{ShaderError, binary};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demands {
    pub capabilities: Vec<Capability>,
    /// It declares `gl_NumWorkGroups`.
    pub group_count: bool,
    /// It asks the device for a buffer's length.
    pub array_length: bool,
    pub image_atomics: bool,
}

impl Demands {
    pub fn of(spirv: &[u8]) -> Result<Self, ShaderError> {
        let mut demands = Self::default();
        for instruction in binary::decode(spirv)?.1 {
            match instruction.operands.last() {
                Some(Operand::Capability(capability)) => demands.capabilities.push(*capability),
                Some(Operand::BuiltIn(BuiltIn::NumWorkgroups)) => demands.group_count = true,
                _ => {
                    demands.array_length |= instruction.op() == Op::ArrayLength;
                    demands.image_atomics |= instruction.op() == Op::ImageTexelPointer;
                }
            }
        }
        Ok(demands)
    }
}
