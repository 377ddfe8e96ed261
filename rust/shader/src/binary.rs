//! Bytes to instructions and back.

use rspirv::binary::{Assemble, Consumer, ParseAction, parse_words};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use spirv::{Op, Word};

use crate::error::{Result, ShaderError};

const HEADER_WORDS: usize = 5;
const MAX_BYTES: usize = 16 << 20;
/// The largest id bound that SPIR-V's universal limits allow.
pub const MAX_BOUND: Word = 4_194_303;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: (u8, u8),
    pub generator: Word,
    /// Every id is below this.
    pub bound: Word,
}

impl Header {
    pub fn fresh_id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }
}

pub fn decode(bytes: &[u8]) -> Result<(Header, Vec<Instruction>)> {
    let magic = spirv::MAGIC_NUMBER.to_le_bytes();
    if bytes.is_empty()
        || bytes
            .iter()
            .zip(magic)
            .any(|(byte, wanted)| *byte != wanted)
    {
        return Err(ShaderError::NotSpirv);
    }
    if bytes.len() > MAX_BYTES {
        return Err(ShaderError::ModuleTooLarge {
            size: bytes.len(),
            limit: MAX_BYTES,
        });
    }
    let (words, rest) = bytes.as_chunks::<4>();
    if !rest.is_empty() || words.len() <= HEADER_WORDS {
        return Err(ShaderError::Truncated);
    }
    let words: Vec<Word> = words.iter().copied().map(Word::from_le_bytes).collect();
    let [_, major, minor, _] = words[1].to_be_bytes();
    if major != 1 || minor > 6 {
        return Err(ShaderError::Version { major, minor });
    }
    let header = Header {
        version: (major, minor),
        generator: words[2],
        bound: words[3],
    };
    if header.bound > MAX_BOUND {
        return Err(ShaderError::malformed("it claims too many ids"));
    }

    let (words, unwrapped) = prepare(&words)?;
    let mut collector = Collector(Vec::new());
    parse_words(words, &mut collector).map_err(|e| ShaderError::malformed(e.to_string()))?;
    let mut instructions = collector.0;
    for position in unwrapped {
        let inner = &mut instructions[position];
        let mut operands = vec![Operand::LiteralSpecConstantOpInteger(inner.class.opcode)];
        operands.append(&mut inner.operands);
        *inner = Instruction::new(
            Op::SpecConstantOp,
            inner.result_type,
            inner.result_id,
            operands,
        );
    }
    Ok((header, instructions))
}

/// Makes the words safe for rspirv. It panics on a string that runs past the end, and on some
/// operations inside `OpSpecConstantOp`, where it also rejects a second index or component. So
/// each of those is replaced by its inner operation; their positions are returned.
fn prepare(words: &[Word]) -> Result<(Vec<Word>, Vec<usize>)> {
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut prepared = header.to_vec();
    let mut unwrapped = Vec::new();
    let mut position = 0;
    while let Some(first) = rest.first() {
        let length = first >> 16;
        if length == 0 {
            return Err(ShaderError::malformed("an instruction has no length"));
        }
        let (instruction, tail) = rest
            .split_at_checked(length as usize)
            .ok_or(ShaderError::Truncated)?;
        if first & 0xFFFF != Op::SpecConstantOp as Word {
            prepared.extend(instruction);
        } else if let [_, ty, id, inner @ 0..=0xFFFF, operands @ ..] = instruction
            && *inner != Op::SpecConstantOp as Word
        {
            prepared.extend([(length - 1) << 16 | inner, *ty, *id]);
            prepared.extend(operands);
            unwrapped.push(position);
        } else {
            return Err(ShaderError::malformed("a constant has no valid operation"));
        }
        position += 1;
        rest = tail;
    }
    Ok((prepared, unwrapped))
}

pub fn encode(header: Header, instructions: &[Instruction]) -> Vec<u8> {
    let version = Word::from_be_bytes([0, header.version.0, header.version.1, 0]);
    let mut words = vec![
        spirv::MAGIC_NUMBER,
        version,
        header.generator,
        header.bound,
        0,
    ];
    for instruction in instructions {
        instruction.assemble_into(&mut words);
    }
    words.into_iter().flat_map(Word::to_le_bytes).collect()
}

struct Collector(Vec<Instruction>);

impl Consumer for Collector {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}
