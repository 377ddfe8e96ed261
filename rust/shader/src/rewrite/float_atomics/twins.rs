//! Types with `uint` for `float`, and the conversion of values between the two.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Operand};
use spirv::{Op, Word};

use crate::Scalar;
use crate::index::Operands;
use crate::rewrite::editor::{Editor, ids};
use crate::rewrite::{Result, RewriteError};

/// An array that is loaded or stored whole converts element by element.
const MAX_CONVERSIONS: u32 = 1 << 16;

#[derive(Default)]
pub struct Twins {
    known: HashMap<Word, Word>,
    /// The type that each twin stands for.
    originals: HashMap<Word, Word>,
    conversions: u32,
}

impl Twins {
    /// A type with no float is its own twin, and so is a matrix, as there is none of integers.
    pub fn of(&mut self, editor: &mut Editor, ty: Word) -> Result<Word> {
        if let Some(&twin) = self.known.get(&ty) {
            return Ok(twin);
        }
        let index = editor.index;
        let original = index.get(ty)?;
        let twin = match original.op() {
            Op::TypeFloat if index.scalar(ty)? == Scalar::Float => editor.uint_type(),
            Op::TypeVector => {
                let (component, count) = index.components(original)?;
                let component = self.of(editor, component)?;
                editor.vector_type(component, count)
            }
            Op::TypeArray | Op::TypeRuntimeArray => self.aggregate(editor, original, 1)?,
            Op::TypeStruct => self.aggregate(editor, original, original.operands.len())?,
            _ => ty,
        };
        self.known.insert(ty, twin);
        Ok(twin)
    }

    /// The first `parts` operands of `original` are types.
    fn aggregate(
        &mut self,
        editor: &mut Editor,
        original: &Instruction,
        parts: usize,
    ) -> Result<Word> {
        let mut operands = original.operands.clone();
        for (position, operand) in operands.iter_mut().enumerate().take(parts) {
            *operand = Operand::IdRef(self.of(editor, original.id_at(position)?)?);
        }
        if operands == original.operands {
            return Ok(original.id());
        }
        let twin = editor.declare(original.op(), None, operands);
        for section in [&mut editor.names, &mut editor.annotations] {
            let about = section.iter().filter(|i| i.id_at(0) == Ok(original.id()));
            for mut copy in about.cloned().collect::<Vec<_>>() {
                copy.operands[0] = Operand::IdRef(twin);
                section.push(copy);
            }
        }
        self.originals.insert(twin, original.id());
        Ok(twin)
    }

    /// Appends the code that turns a value of a type into one of its twin, or back.
    pub fn convert(
        &mut self,
        editor: &mut Editor,
        value: Word,
        (from, to): (Word, Word),
    ) -> Result<Word> {
        let index = editor.index;
        self.conversions += 1;
        if self.conversions > MAX_CONVERSIONS {
            return Err(RewriteError::TooLarge);
        }
        if from == to {
            return Ok(value);
        }
        if index.get(value).is_ok_and(|i| i.op() == Op::ConstantNull) {
            return Ok(editor.share(Op::ConstantNull, Some(to), Vec::new()));
        }
        let original = [from, to].iter().find_map(|ty| self.originals.get(ty));
        let Some(&original) = original else {
            return Ok(editor.compute(Op::Bitcast, to, ids([value])));
        };
        let aggregate = index.get(original)?;
        let parts: Vec<Word> = match aggregate.op() {
            Op::TypeStruct => aggregate.ids().collect(),
            _ => {
                let length = index.integer(aggregate.id_at(1)?)?;
                // An instruction holds fewer than 2^16 words.
                let length = i16::try_from(length).map_err(|_| RewriteError::TooLarge)?;
                vec![aggregate.id_at(0)?; length.max(0) as usize]
            }
        };
        let mut converted = Vec::new();
        for (position, part) in (0..).zip(parts) {
            let twin = self.of(editor, part)?;
            let types = if from == original {
                (part, twin)
            } else {
                (twin, part)
            };
            let piece = editor.extract(types.0, value, position);
            converted.push(self.convert(editor, piece, types)?);
        }
        Ok(editor.compute(Op::CompositeConstruct, to, ids(converted)))
    }
}
