//! Atomics on buffers, shared memory and images.

use rspirv::dr::Instruction;
use spirv::Op as Spv;

use super::Lowering;
use super::operands::Operands;
use super::pointers::Place;
use crate::error::{Result, feature};
use crate::ir::{Access, Atomic, Memory, Op};
use crate::ops::Alu::*;

impl Lowering<'_> {
    pub(super) fn atomic(&mut self, i: &Instruction) -> Result<bool> {
        let b = self.b;
        let given = || self.scalar(i, 3);
        let (atomic, value) = match i.class.opcode {
            Spv::AtomicLoad => (Atomic::Load, b.word(0)),
            Spv::AtomicStore | Spv::AtomicExchange => (Atomic::Exchange, given()?),
            Spv::AtomicCompareExchange => (Atomic::CompareExchange, self.scalar(i, 4)?),
            Spv::AtomicIIncrement => (Atomic::Combine(IAdd), b.word(1)),
            Spv::AtomicIDecrement => (Atomic::Combine(IAdd), b.word(u32::MAX)),
            Spv::AtomicIAdd => (Atomic::Combine(IAdd), given()?),
            Spv::AtomicISub => (Atomic::Combine(IAdd), b.op(ISub, [b.word(0), given()?])),
            Spv::AtomicSMin => (Atomic::Combine(SMin), given()?),
            Spv::AtomicSMax => (Atomic::Combine(SMax), given()?),
            Spv::AtomicUMin => (Atomic::Combine(UMin), given()?),
            Spv::AtomicUMax => (Atomic::Combine(UMax), given()?),
            Spv::AtomicAnd => (Atomic::Combine(And), given()?),
            Spv::AtomicOr => (Atomic::Combine(Or), given()?),
            Spv::AtomicXor => (Atomic::Combine(Xor), given()?),
            Spv::AtomicFAddEXT => (Atomic::Combine(FAdd), given()?),
            Spv::AtomicFMinEXT => (Atomic::Combine(FMin), given()?),
            Spv::AtomicFMaxEXT => (Atomic::Combine(FMax), given()?),
            _ => return Ok(false),
        };
        let comparator = if atomic == Atomic::CompareExchange {
            self.scalar(i, 5)?
        } else {
            value
        };
        let pointer = self.pointer(i.id(0)?)?;
        if pointer.ty.holds_doubles() {
            return Err(feature("atomics on doubles"));
        }
        let old = match pointer.place {
            Place::Memory(memory @ (Memory::Buffer(_) | Memory::Shared)) => {
                let (stride, [index, length]) = self.address(&pointer);
                let access = Access {
                    memory,
                    offset: pointer.offset,
                    stride,
                };
                b.emit(
                    Op::Atomic(access, atomic),
                    &[index, length, value, comparator],
                    1,
                )
            }
            Place::Texel([slot, x, y, z]) => b.emit(
                Op::ImageAtomic(atomic),
                &[slot, x, y, z, value, comparator],
                1,
            ),
            _ => return Err(i.invalid()),
        };
        self.storage.uses_atomics = true;
        if i.result_id.is_some() {
            self.define(i, [old[0]])?;
        }
        Ok(true)
    }
}
