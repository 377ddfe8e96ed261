//! What our compilers know of a shader's source, kept in its SPIR-V so that it is exported with it.
//!
//! A note is the text of `OpSourceExtension` instructions. Every driver ignores those, and Godot's
//! optimiser accepts them, which it does not `OpLine` or `OpString`.

use rspirv::dr::{Instruction, Operand};
use spirv::Op;

use crate::index::{Index, Operands};

#[derive(Clone, Copy)]
pub enum Note {
    Hints,
    Lines,
    #[cfg(feature = "sources")]
    Wgsl,
}

/// These divide a note into records, and a record into fields.
pub const RECORD: char = '\u{1e}';
pub const FIELD: char = '\u{1f}';

impl Note {
    fn prefix(self) -> &'static str {
        match self {
            Self::Hints => "compute_nodes.hints ",
            Self::Lines => "compute_nodes.lines ",
            #[cfg(feature = "sources")]
            Self::Wgsl => "compute_nodes.wgsl ",
        }
    }

    /// The part of the note that this instruction holds, if it holds one.
    pub fn part(self, instruction: &Instruction) -> Option<&str> {
        match (instruction.op(), instruction.operands.as_slice()) {
            (Op::SourceExtension, [Operand::LiteralString(text)]) => {
                text.strip_prefix(self.prefix())
            }
            _ => None,
        }
    }

    /// Empty if the module has none.
    pub fn read(self, index: &Index) -> String {
        index.globals.iter().filter_map(|i| self.part(i)).collect()
    }

    #[cfg(feature = "sources")]
    pub fn write(self, editor: &mut crate::rewrite::Editor, mut text: &str) {
        // An instruction holds less than 256 KiB.
        const PART_BYTES: usize = 1 << 16;
        while !text.is_empty() {
            let (part, rest) = text.split_at(text.floor_char_boundary(PART_BYTES));
            let part = format!("{}{}", self.prefix(), part.replace('\0', " "));
            let operands = vec![Operand::LiteralString(part)];
            let instruction = Instruction::new(Op::SourceExtension, None, None, operands);
            editor.preamble.push(instruction);
            text = rest;
        }
    }
}
