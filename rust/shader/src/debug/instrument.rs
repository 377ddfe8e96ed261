//! Replaces each `debugPrintfEXT` with the code that writes its record.

use std::mem;

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Decoration, Op, Scope, StorageClass, Word};

use super::{
    ASSERTION, DebugLog, FAILURES, HEADER_WORDS, PRINTS, RECORD_HEAD, Statement, words_of,
};
use crate::error::Result;
use crate::index::{Index, Operands};
use crate::rewrite::{Editor, ids, literals};
use crate::{Module, Scalar, ShaderError, SourceLine};

const INSTRUCTION_SET: &str = "NonSemantic.DebugPrintf";
/// Where a call's format is among its operands. The values follow it.
const FORMAT: usize = 2;

fn print_set(instructions: &[Instruction]) -> Option<Word> {
    let mut imports = instructions
        .iter()
        .take_while(|i| i.op() != Op::MemoryModel);
    imports.find_map(|i| (i.text()? == INSTRUCTION_SET).then(|| i.id()))
}

fn is_call(instruction: &Instruction, set: Word) -> bool {
    instruction.op() == Op::ExtInst && instruction.id_at(0) == Ok(set)
}

/// The line that an `ASSERT` has passed, if this call is one.
fn asserted_line(index: &Index, call: &Instruction) -> Option<u32> {
    let format = index.get(call.id_at(FORMAT).ok()?).ok()?.text()?;
    let line = (format == ASSERTION).then(|| index.integer(call.id_at(FORMAT + 1)?))?;
    line.ok()?.try_into().ok()
}

impl Module {
    pub fn has_debug_statements(&self) -> bool {
        print_set(self.instructions()).is_some()
    }

    /// For a module whose compiler did not know its files. `locate` turns the line that an `ASSERT`
    /// saw into a file, which is `None` for the shader's own, and a line in that.
    pub fn with_assertions_at(&self, locate: impl Fn(u32) -> SourceLine) -> Result<Vec<u8>> {
        let (index, set) = (
            Index::new(self.instructions()),
            print_set(self.instructions()),
        );
        let (mut editor, mut files) = (Editor::new(self.header(), &index), Default::default());
        for instruction in mem::take(&mut editor.code) {
            if set.is_some_and(|set| is_call(&instruction, set))
                && let Some(SourceLine { include, number }) =
                    asserted_line(&index, &instruction).map(&locate)
            {
                editor.line(&mut files, &include.unwrap_or_default(), number);
            }
            editor.code.push(instruction);
        }
        editor.into_bytes()
    }

    /// Gives a specialized module its log, as a port that comes after all others.
    pub fn with_debug_log(&self) -> Result<(Self, DebugLog)> {
        let module = self.with_lines()?;
        let (index, set) = (
            Index::new(module.instructions()),
            print_set(module.instructions()),
        );
        let is_call = |instruction: &Instruction| set.is_some_and(|set| is_call(instruction, set));
        let (mut statements, mut line) = (Vec::new(), None);
        for instruction in index.code {
            if instruction.op() == Op::Line {
                line = Some(instruction);
            } else if is_call(instruction) {
                let line = line.and_then(|line| SourceLine::of(line, index.globals));
                statements.push(statement(&index, instruction, line)?);
            }
        }
        let log = DebugLog { statements };
        let mut writer = Writer::new(Editor::new(module.header(), &index), &log, &module)?;
        let mut statements = (0..).zip(&log.statements);
        for instruction in mem::take(&mut writer.editor.code) {
            match is_call(&instruction).then(|| statements.next()).flatten() {
                Some((number, statement)) => writer.write(number, statement, &instruction),
                None => writer.editor.code.push(instruction),
            }
        }
        Ok((Self::parse(&writer.finish()?)?, log))
    }
}

fn statement(index: &Index, call: &Instruction, line: Option<SourceLine>) -> Result<Statement> {
    if let Some(number) = asserted_line(index, call) {
        let include = None;
        return Ok(Statement::Assertion(
            line.unwrap_or(SourceLine { include, number }),
        ));
    }
    let values = call.ids().skip(FORMAT).map(|value| {
        let ty = index.get(index.get(value)?.result_type.unwrap_or(0))?;
        let (component, count) = match ty.op() {
            Op::TypeVector => index.components(ty)?,
            _ => (ty.id(), 1),
        };
        let other = |_| {
            ShaderError::Unsupported(
                "debugPrintfEXT on a value that is neither a number nor a vector".into(),
            )
        };
        Ok((index.scalar(component).map_err(other)?, count))
    });
    Ok(Statement::Print {
        format: index.get(call.id_at(FORMAT)?)?.text().unwrap_or("").into(),
        values: values.collect::<Result<_>>()?,
    })
}

struct Writer<'a> {
    editor: Editor<'a>,
    log: &'a DebugLog,
    uint: Word,
    port: Word,
    /// The variable that holds `gl_GlobalInvocationID`, and its type.
    invocation: (Word, Word),
}

impl<'a> Writer<'a> {
    fn new(mut editor: Editor<'a>, log: &'a DebugLog, module: &Module) -> Result<Self> {
        let number = |value| Some(Operand::LiteralBit32(value));
        let (uint, length) = (editor.uint_type(), editor.uint(log.words()));
        let array = editor.declare(Op::TypeArray, None, ids([uint, length]));
        editor.decorate(array, Decoration::ArrayStride, number(4));
        let port = editor.add_port(module, 0, "compute_nodes_log", array);

        let (index, id) = (editor.index, BuiltIn::GlobalInvocationId);
        let mut variables = index.all(Op::Variable);
        let invocation = match variables.find(|v| index.built_in(v.id()) == Some(id)) {
            Some(variable) => (variable.id(), index.pointer(variable)?.1),
            None => {
                let ty = editor.vector_type(uint, 3);
                let variable = editor.variable(StorageClass::Input, ty);
                editor.decorate(variable, Decoration::BuiltIn, Some(Operand::BuiltIn(id)));
                (variable, ty)
            }
        };
        Ok(Self {
            editor,
            log,
            uint,
            port,
            invocation,
        })
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        for entry in (self.editor.preamble.iter_mut()).filter(|i| i.op() == Op::EntryPoint) {
            if !entry.ids().any(|listed| listed == self.invocation.0) {
                entry.operands.extend(ids([self.invocation.0]));
            }
        }
        self.editor.into_bytes()
    }

    fn with_constant(&mut self, op: Op, value: Word, constant: u32) -> Word {
        let constant = self.editor.uint(constant);
        self.editor.compute(op, self.uint, ids([value, constant]))
    }

    fn pointer(&mut self, word: Word) -> Word {
        let ty = (self.editor).pointer_type(StorageClass::StorageBuffer, self.uint);
        let path = [self.port, self.editor.uint(0), word];
        self.editor.compute(Op::AccessChain, ty, ids(path))
    }

    fn write(&mut self, number: u32, statement: &Statement, call: &Instruction) {
        let (counter, first, room, values) = match statement {
            Statement::Print { values, .. } => (PRINTS, 1, self.log.capacity(), &values[..]),
            Statement::Assertion(_) => (FAILURES, 0, 1, &[][..]),
        };
        let (variable, ty) = self.invocation;
        let id = self.editor.compute(Op::Load, ty, ids([variable]));
        let mut words = vec![self.editor.uint(number)];
        let scalar = if ty == self.editor.vector_type(self.uint, 3) {
            Scalar::Uint
        } else {
            Scalar::Int
        };
        words.extend(self.words(id, (scalar, 3)));
        debug_assert_eq!(words.len() as u32, RECORD_HEAD);
        for (value, ty) in call.ids().skip(FORMAT).zip(values) {
            words.extend(self.words(value, *ty));
        }

        let [counter, scope, relaxed, one, room, spare] = [
            counter,
            Scope::Device as u32,
            0,
            1,
            room,
            self.log.capacity() + 1,
        ]
        .map(|value| self.editor.uint(value));
        let operands = vec![
            Operand::IdRef(self.pointer(counter)),
            Operand::IdScope(scope),
            Operand::IdMemorySemantics(relaxed),
            Operand::IdRef(one),
        ];
        let earlier = self.editor.compute(Op::AtomicIAdd, self.uint, operands);
        let bool_type = self.editor.bool_type();
        let fits = (self.editor).compute(Op::ULessThan, bool_type, ids([earlier, room]));
        let own = self.with_constant(Op::IAdd, earlier, first);
        let record = (self.editor).compute(Op::Select, self.uint, ids([fits, own, spare]));
        let start = self.with_constant(Op::IMul, record, self.log.record_words());
        for (offset, word) in (HEADER_WORDS..).zip(words) {
            let place = self.with_constant(Op::IAdd, start, offset);
            let pointer = self.pointer(place);
            self.editor.act(Op::Store, ids([pointer, word]));
        }
    }

    /// A value as `uint`s. Components of less than 32 bits are widened first.
    fn words(&mut self, value: Word, (scalar, count): (Scalar, u32)) -> Vec<Word> {
        let (editor, uint) = (&mut self.editor, self.uint);
        let number_type = |editor: &mut Editor, bits: u32| match scalar {
            Scalar::Bool => editor.bool_type(),
            _ if scalar.is_float() => editor.share(Op::TypeFloat, None, literals([bits])),
            _ => editor.share(
                Op::TypeInt,
                None,
                literals([bits, scalar.is_signed().into()]),
            ),
        };
        let mut words = Vec::new();
        for position in 0..count {
            let ty = number_type(editor, 8 * scalar.size());
            let mut part = if count > 1 {
                editor.extract(ty, value, position)
            } else {
                value
            };
            if scalar.size() < 4 {
                let op = match scalar {
                    Scalar::Half => Op::FConvert,
                    _ if scalar.is_signed() => Op::SConvert,
                    _ => Op::UConvert,
                };
                let wide = number_type(editor, 32);
                part = editor.compute(op, wide, ids([part]));
            }
            if scalar == Scalar::Bool {
                let [yes, no] = [1, 0].map(|flag| editor.uint(flag));
                words.push(editor.compute(Op::Select, uint, ids([part, yes, no])));
            } else if words_of(scalar) == 2 {
                let pair = editor.vector_type(uint, 2);
                let halves = editor.compute(Op::Bitcast, pair, ids([part]));
                words.extend([0, 1].map(|half| editor.extract(uint, halves, half)));
            } else if scalar.is_float() || scalar.is_signed() {
                words.push(editor.compute(Op::Bitcast, uint, ids([part])));
            } else {
                words.push(part);
            }
        }
        words
    }
}
