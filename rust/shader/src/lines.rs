//! The source line of each instruction. It rests in a note until a check or a print needs it.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use spirv::{Op, Word};

use crate::index::{Index, Operands};
use crate::notes::{FIELD, Note, RECORD};
use crate::rewrite::Editor;
use crate::{Module, ShaderError};

/// What the compilers call the shader's own file. With its path in it, a copy would be other code.
pub const MAIN_FILE: &str = "0";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// `None` for the shader's own file.
    pub include: Option<String>,
    pub number: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.number)?;
        (self.include.iter()).try_for_each(|file| write!(f, " of {file}"))
    }
}

impl SourceLine {
    /// What an `OpLine` says, given all of its module's instructions.
    pub fn of(line: &Instruction, module: &[Instruction]) -> Option<Self> {
        let (file, number) = (line.id_at(0).ok()?, line.literal_at(1).ok()?);
        let name = module.iter().find(|i| i.id() == file)?.text()?;
        Some(Self {
            include: (!["", MAIN_FILE].contains(&name)).then(|| name.into()),
            number,
        })
    }
}

impl Editor<'_> {
    /// An `OpLine` that says this.
    pub(crate) fn line(&mut self, files: &mut HashMap<String, Word>, file: &str, number: u32) {
        let file = *files.entry(file.into()).or_insert_with(|| {
            let (id, name) = (self.header.fresh_id(), Operand::LiteralString(file.into()));
            let string = Instruction::new(Op::String, None, Some(id), vec![name]);
            self.preamble.push(string);
            id
        });
        let operands = [number, 0].map(Operand::LiteralBit32);
        self.act(Op::Line, [&[Operand::IdRef(file)], &operands[..]].concat());
    }

    /// Moves the compiler's `OpLine` instructions into a note, and drops its other debug info.
    #[cfg(feature = "sources")]
    pub(crate) fn fold_lines(&mut self) {
        let (mut note, mut last_file) = (String::new(), 0);
        for instruction in std::mem::take(&mut self.code) {
            match (instruction.op(), instruction.id_at(0)) {
                (Op::Line, Ok(file)) => {
                    let number = instruction.literal_at(1).unwrap_or(0);
                    note += &format!("{}{FIELD}{number}", self.code.len());
                    if std::mem::replace(&mut last_file, file) != file {
                        let name = self.index.get(file).ok().and_then(Operands::text);
                        note += &format!("{FIELD}{}", name.unwrap_or_default());
                    }
                    note.push(RECORD);
                }
                (Op::NoLine, _) => {}
                _ => self.code.push(instruction),
            }
        }
        let used: std::collections::HashSet<_> = self.code.iter().flat_map(Operands::ids).collect();
        self.preamble.retain(|i| match i.op() {
            Op::String => used.contains(&i.id()),
            op => op == Op::SourceExtension || !op.is_debug(),
        });
        Note::Lines.write(self, &note);
    }
}

impl Module {
    /// The same for two modules whose code differs only in the lines that it stands on.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let code = self
            .instructions()
            .iter()
            .filter(|i| Note::Lines.part(i).is_none());
        code.for_each(|instruction| instruction.assemble().hash(&mut hasher));
        hasher.finish()
    }

    /// The same code, with an `OpLine` wherever its source line is known.
    pub fn with_lines(&self) -> Result<Self, ShaderError> {
        let index = Index::new(self.instructions());
        let note = Note::Lines.read(&index);
        if note.is_empty() {
            return Ok(self.clone());
        }
        let mut editor = Editor::new(self.header(), &index);
        editor.preamble.retain(|i| Note::Lines.part(i).is_none());
        let records = note.split(RECORD).filter_map(|record| {
            let mut fields = record.splitn(3, FIELD);
            let position: usize = fields.next()?.parse().ok()?;
            Some((position, fields.next()?.parse().ok()?, fields.next()))
        });
        let (mut records, mut files, mut file) = (records.peekable(), HashMap::new(), MAIN_FILE);
        for (position, instruction) in std::mem::take(&mut editor.code).into_iter().enumerate() {
            while let Some((_, number, name)) = records.next_if(|record| record.0 <= position) {
                file = name.unwrap_or(file);
                editor.line(&mut files, file, number);
            }
            editor.code.push(instruction);
        }
        Self::parse(&editor.into_bytes()?)
    }
}
