//! Pointers exist only while compiling: a load or a store becomes an offset and one checked index.

use std::rc::Rc;

use rspirv::dr::Instruction;

use super::images::Handle;
use super::operands::Operands;
use super::types::{Kind, Packing, Type, advance};
use super::{Data, Lowering, Object};
use crate::error::{IndexKind, Owner, Result, malformed};
use crate::ir::{Access, Memory, Op, Value};
use crate::ops::Alu::*;

#[derive(Clone)]
pub struct Pointer {
    pub ty: Rc<Type>,
    pub owner: Rc<Owner>,
    pub place: Place,
    pub packing: Packing,
    /// In bytes, with every index at zero.
    pub offset: u32,
    indices: Vec<Index>,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// An entry of `Lowering::variables`.
    Variable(usize),
    Memory(Memory),
    /// An image or a sampler, or the first of an array of them.
    Slot(Value),
    /// The slot and the coordinates of a texel.
    Texel([Value; 4]),
}

/// An index that is not known to be in range.
#[derive(Clone, Copy)]
struct Index {
    value: Value,
    signed: bool,
    length: Value,
    stride: u32,
}

impl Pointer {
    pub fn new(ty: Rc<Type>, owner: Owner) -> Self {
        let (place, packing) = (Place::Memory(Memory::Private), Packing::Tight);
        Self {
            ty,
            owner: Rc::new(owner),
            place,
            packing,
            offset: 0,
            indices: Vec::new(),
        }
    }

    /// The offset of each of its words.
    fn word_offsets(&self) -> Result<Vec<u32>> {
        self.ty.check_holdable()?;
        let mut offsets = Vec::with_capacity(self.ty.words as usize);
        self.ty
            .word_offsets(self.packing, self.offset, &mut offsets)?;
        Ok(offsets)
    }
}

/// Splits offsets into runs of up to four adjacent words.
fn runs(offsets: &[u32]) -> impl Iterator<Item = &[u32]> {
    offsets
        .chunk_by(|a, b| a.wrapping_add(4) == *b)
        .flat_map(|run| run.chunks(4))
}

impl Lowering<'_> {
    pub(super) fn access_chain(&mut self, i: &Instruction) -> Result<()> {
        let mut pointer = self.pointer(i.id(0)?)?;
        for operand in 1..i.operands.len() {
            let ty = pointer.ty.clone();
            let Some((element, length)) = ty.elements() else {
                let (member, offset, packing) =
                    ty.member(self.literal(i, operand)?, pointer.packing)?;
                pointer.offset = advance(pointer.offset, 1, offset)?;
                (pointer.ty, pointer.packing) = (member.clone(), packing);
                continue;
            };
            let (value, signed) = (
                self.scalar(i, operand)?,
                self.data(i, operand)?.ty.is_signed(),
            );
            if let Place::Slot(first) = pointer.place {
                let (b, length) = (self.b, self.b.word(length.ok_or_else(|| i.invalid())?));
                self.check_indices(
                    &pointer.owner,
                    &[Index {
                        value,
                        signed,
                        length,
                        stride: 0,
                    }],
                );
                let (exists, slot) = (b.op(ULess, [value, length]), b.op(IAdd, [first, value]));
                pointer.place = Place::Slot(b.op(Select, [exists, slot, b.word(u32::MAX)]));
            } else {
                let stride = ty.stride(pointer.packing)?;
                match (self.b.bits(value), length) {
                    (Some(index), Some(length)) if index < length => {
                        pointer.offset = advance(pointer.offset, index, stride)?;
                    }
                    _ => {
                        let length = self.length(&pointer)?;
                        pointer.indices.push(Index {
                            value,
                            signed,
                            length,
                            stride,
                        });
                    }
                }
            }
            pointer.ty = element.clone();
        }
        self.define_object(i, Object::Pointer(pointer))
    }

    fn length(&self, array: &Pointer) -> Result<Value> {
        match (array.ty.elements(), array.place) {
            (Some((_, Some(length))), _) => Ok(self.b.word(length)),
            (Some(_), Place::Memory(Memory::Buffer(slot))) => {
                let (offset, stride) = (array.offset, array.ty.stride(array.packing)?);
                Ok(self.b.emit(
                    Op::ArrayLength {
                        slot,
                        offset,
                        stride,
                    },
                    &[],
                    1,
                )[0])
            }
            _ => Err(malformed("an unsized array lies outside a buffer")),
        }
    }

    pub(super) fn array_length(&mut self, i: &Instruction) -> Result<()> {
        let block = self.pointer(i.id(0)?)?;
        let (ty, offset, packing) = block.ty.member(i.number(1)?, block.packing)?;
        let length = self.length(&Pointer {
            ty: ty.clone(),
            offset,
            packing,
            ..block.clone()
        })?;
        self.define(i, [length])
    }

    fn check_indices(&mut self, owner: &Owner, indices: &[Index]) {
        for index in indices {
            self.check_index(
                owner,
                (IndexKind::Element, index.signed),
                index.value,
                index.length,
            );
        }
    }

    /// The stride, and the index and length arguments, of an access through this pointer.
    pub(super) fn address(&mut self, pointer: &Pointer) -> (u32, [Value; 2]) {
        let b = self.b;
        self.check_indices(&pointer.owner, &pointer.indices);
        match pointer.indices[..] {
            [] => (4, [b.word(0), b.word(1)]),
            [index] => (index.stride, [index.value, index.length]),
            ref indices => {
                let inside = b.fold(
                    And,
                    indices.iter().map(|i| b.op(ULess, [i.value, i.length])),
                );
                let word = b.fold(
                    IAdd,
                    indices
                        .iter()
                        .map(|i| b.op(IMul, [i.value, b.word(i.stride / 4)])),
                );
                let nowhere = b.word(u32::MAX);
                (4, [b.op(Select, [inside, word, nowhere]), nowhere])
            }
        }
    }

    /// Each place in a variable that the pointer may name: its first word, and when it does.
    fn candidates(&mut self, pointer: &Pointer) -> Vec<(usize, Value)> {
        let b = self.b;
        self.check_indices(&pointer.owner, &pointer.indices);
        let mut candidates = vec![(pointer.offset as usize / 4, b.word(u32::MAX))];
        for index in &pointer.indices {
            let mut longer = Vec::new();
            for element in 0..b.bits(index.length).unwrap_or(0) {
                let chosen = b.op(IEqual, [index.value, b.word(element)]);
                let step = (element * index.stride / 4) as usize;
                longer.extend(
                    candidates
                        .iter()
                        .map(|&(word, when)| (word + step, b.op(And, [when, chosen]))),
                );
            }
            candidates = longer;
        }
        candidates
    }

    fn variable_words(&self, variable: usize, first: usize, count: usize) -> Result<&[Value]> {
        let words = self
            .variables
            .get(variable)
            .and_then(|words| words.get(first..first + count));
        words.ok_or_else(|| malformed("a pointer outlives its variable"))
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Object> {
        let b = self.b;
        let ty = pointer.ty.clone();
        let mut words = Vec::new();
        match pointer.place {
            Place::Slot(slot) => {
                let (shape, has_sampler) = match ty.kind {
                    Kind::Image(shape) => (Some(shape), false),
                    Kind::SampledImage(shape) => (Some(shape), true),
                    Kind::Sampler => (None, true),
                    _ => return Err(malformed("a whole array of images is loaded")),
                };
                let (owner, sampler) = (pointer.owner.clone(), has_sampler.then_some(slot));
                return Ok(Object::Handle(Handle {
                    owner,
                    slot,
                    shape,
                    sampler,
                }));
            }
            Place::Variable(variable) => {
                words.resize(ty.words as usize, b.word(0));
                for (first, when) in self.candidates(pointer) {
                    let held = self.variable_words(variable, first, words.len())?;
                    for (word, &held) in words.iter_mut().zip(held) {
                        *word = b.op(Select, [when, held, *word]);
                    }
                }
            }
            Place::Memory(memory) => {
                let offsets = pointer.word_offsets()?;
                let (stride, args) = self.address(pointer);
                // Only a port's runtime array has a length that is no constant.
                if let Some(index) = pointer.indices.iter().find(|i| b.bits(i.length).is_none()) {
                    self.check_alive(&pointer.owner, index.value);
                }
                for run in runs(&offsets) {
                    let access = Access {
                        memory,
                        offset: run[0],
                        stride,
                    };
                    words.extend(b.emit(Op::Load(access), &args, run.len()));
                }
            }
            Place::Texel(_) => return Err(malformed("a texel pointer is loaded from")),
        }
        Ok(Object::Data(Data {
            parts: ty.assemble(b, &words)?.into(),
            ty,
        }))
    }

    pub(super) fn store(&mut self, pointer: &Pointer, parts: &[Value]) -> Result<()> {
        let b = self.b;
        // A constant array already holds the one value that is ever stored in it.
        if matches!(pointer.place, Place::Memory(Memory::Constants)) {
            return Ok(());
        }
        let words = b.words(parts);
        if words.len() != pointer.ty.words as usize {
            return Err(malformed(
                "a value is stored through a pointer of another type",
            ));
        }
        match pointer.place {
            Place::Variable(variable) => {
                for (first, when) in self.candidates(pointer) {
                    self.variable_words(variable, first, words.len())?;
                    let held = &mut Rc::make_mut(&mut self.variables[variable])[first..];
                    for (held, &word) in held.iter_mut().zip(&words) {
                        *held = b.op(Select, [when, word, *held]);
                    }
                }
            }
            Place::Memory(memory) => {
                let offsets = pointer.word_offsets()?;
                let (stride, [index, length]) = self.address(pointer);
                if matches!(memory, Memory::Buffer(_)) {
                    self.check_finite(&pointer.owner, &pointer.ty, parts);
                }
                let mut words = words.into_iter();
                for run in runs(&offsets) {
                    let args: Vec<_> = [index, length]
                        .into_iter()
                        .chain(words.by_ref().take(run.len()))
                        .collect();
                    b.emit(
                        Op::Store(Access {
                            memory,
                            offset: run[0],
                            stride,
                        }),
                        &args,
                        0,
                    );
                }
            }
            Place::Slot(_) | Place::Texel(_) => {
                return Err(malformed("an image is stored to as if it were a buffer"));
            }
        }
        Ok(())
    }
}
