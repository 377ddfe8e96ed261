//! A module under change, split into the sections that SPIR-V orders.

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass, Word};

use super::{Result, RewriteError};
use crate::binary::{Header, MAX_BOUND};
use crate::index::{Index, Operands};

pub struct Editor<'a> {
    /// The module as it was.
    pub index: &'a Index<'a>,
    pub header: Header,
    /// Capabilities, imports, the entry point and its modes, and source text.
    pub preamble: Vec<Instruction>,
    pub names: Vec<Instruction>,
    pub annotations: Vec<Instruction>,
    pub declarations: Vec<Instruction>,
    pub code: Vec<Instruction>,
    /// The global variables that were added.
    pub variables: Vec<(Word, StorageClass)>,
    /// SPIR-V forbids declaring a scalar or vector type twice.
    shared: FxHashMap<Instruction, Word>,
}

impl<'a> Editor<'a> {
    pub fn new(header: Header, index: &'a Index<'a>) -> Self {
        let mut editor = Self {
            index,
            header,
            preamble: Vec::new(),
            names: Vec::new(),
            annotations: Vec::new(),
            declarations: Vec::new(),
            code: index.code.to_vec(),
            variables: Vec::new(),
            shared: FxHashMap::default(),
        };
        for instruction in index.globals {
            let section = match instruction.op() {
                Op::Name | Op::MemberName => &mut editor.names,
                op if op.is_annotation() => &mut editor.annotations,
                op if op.is_debug() => &mut editor.preamble,
                Op::Capability
                | Op::Extension
                | Op::ExtInstImport
                | Op::MemoryModel
                | Op::EntryPoint
                | Op::ExecutionMode
                | Op::ExecutionModeId => &mut editor.preamble,
                _ => &mut editor.declarations,
            };
            section.push(instruction.clone());
            if instruction.op().is_type() || instruction.op() == Op::Constant {
                let key = Instruction {
                    result_id: None,
                    ..instruction.clone()
                };
                editor.shared.insert(key, instruction.id());
            }
        }
        editor
    }

    pub fn finish(self) -> Result<(Header, Vec<Instruction>)> {
        // Of all instructions only the entry point, with its list of variables, has grown.
        let overlong = |i: &Instruction| i.assemble().len() > usize::from(u16::MAX);
        if self.header.bound > MAX_BOUND || self.preamble.iter().any(overlong) {
            return Err(RewriteError::TooLarge);
        }
        let sections = [
            self.preamble,
            self.names,
            self.annotations,
            self.declarations,
            self.code,
        ];
        Ok((self.header, sections.into_iter().flatten().collect()))
    }

    pub fn into_bytes(self) -> crate::error::Result<Vec<u8>> {
        let too_large = |error: RewriteError| crate::ShaderError::malformed(error.to_string());
        let (header, instructions) = self.finish().map_err(too_large)?;
        Ok(crate::binary::encode(header, &instructions))
    }

    /// Declares a block's type. Each member is a name, a type and an offset.
    pub fn block(&mut self, name: &str, members: &[(&str, Word, u32)]) -> Word {
        let ty = self.declare(Op::TypeStruct, None, ids(members.iter().map(|m| m.1)));
        self.name(ty, name);
        self.decorate(ty, Decoration::Block, None);
        for (position, &(name, _, offset)) in (0..).zip(members) {
            let describe = |op, rest: &[Operand]| {
                let member = [Operand::IdRef(ty), Operand::LiteralBit32(position)];
                Instruction::new(op, None, None, [&member, rest].concat())
            };
            let offset = [
                Operand::Decoration(Decoration::Offset),
                Operand::LiteralBit32(offset),
            ];
            self.names.push(describe(Op::MemberName, &[name.into()]));
            self.annotations.push(describe(Op::MemberDecorate, &offset));
        }
        ty
    }

    /// Declares a storage block of one member, this many bindings after the first that follows all
    /// of the module's ports.
    pub fn add_port(
        &mut self,
        module: &crate::Module,
        number: u32,
        name: &str,
        member: Word,
    ) -> Word {
        let last = module.interface().ports.last();
        let [set, binding] = last.map_or([0, 0], |port| [port.set, port.binding.saturating_add(1)]);
        let block = self.block(&format!("{name}_block"), &[(name, member, 0)]);
        // Storage buffers have had a class of their own since SPIR-V 1.3.
        self.header.version = self.header.version.max((1, 3));
        let port = self.variable(StorageClass::StorageBuffer, block);
        self.name(port, name);
        for (decoration, value) in [
            (Decoration::DescriptorSet, set),
            (Decoration::Binding, binding.saturating_add(number)),
        ] {
            self.decorate(port, decoration, Some(Operand::LiteralBit32(value)));
        }
        // From SPIR-V 1.4 on, an entry point lists every global that it uses.
        for entry in &mut self.preamble {
            if entry.op() == Op::EntryPoint && self.header.version >= (1, 4) {
                entry.operands.push(Operand::IdRef(port));
            }
        }
        port
    }

    /// Adds a declaration, even if there is one like it.
    pub fn declare(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.header.fresh_id();
        self.declarations
            .push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    /// Finds or adds a type or a constant.
    pub fn share(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let key = Instruction::new(op, ty, None, operands);
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let id = self.declare(op, ty, key.operands.clone());
        self.shared.insert(key, id);
        id
    }

    pub fn bool_type(&mut self) -> Word {
        self.share(Op::TypeBool, None, Vec::new())
    }

    pub fn uint_type(&mut self) -> Word {
        self.share(Op::TypeInt, None, literals([32, 0]))
    }

    pub fn vector_type(&mut self, component: Word, count: u32) -> Word {
        let operands = vec![Operand::IdRef(component), Operand::LiteralBit32(count)];
        self.share(Op::TypeVector, None, operands)
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Word) -> Word {
        let operands = vec![Operand::StorageClass(class), Operand::IdRef(pointee)];
        self.share(Op::TypePointer, None, operands)
    }

    pub fn uint(&mut self, value: u32) -> Word {
        let ty = self.uint_type();
        self.share(Op::Constant, Some(ty), literals([value]))
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Word) -> Word {
        let ty = self.pointer_type(class, pointee);
        let id = self.declare(Op::Variable, Some(ty), vec![Operand::StorageClass(class)]);
        self.variables.push((id, class));
        id
    }

    pub fn name(&mut self, id: Word, name: &str) {
        let operands = vec![Operand::IdRef(id), Operand::LiteralString(name.into())];
        self.names
            .push(Instruction::new(Op::Name, None, None, operands));
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<Operand>) {
        let mut operands = vec![Operand::IdRef(id), Operand::Decoration(decoration)];
        operands.extend(value);
        self.annotations
            .push(Instruction::new(Op::Decorate, None, None, operands));
    }

    /// Appends code that has a result.
    pub fn compute(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.header.fresh_id();
        self.code
            .push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    /// Appends code that has no result.
    pub fn act(&mut self, op: Op, operands: Vec<Operand>) {
        self.code.push(Instruction::new(op, None, None, operands));
    }

    pub fn label(&mut self, id: Word) {
        self.code
            .push(Instruction::new(Op::Label, None, Some(id), Vec::new()));
    }

    pub fn extract(&mut self, ty: Word, composite: Word, position: u32) -> Word {
        let operands = vec![Operand::IdRef(composite), Operand::LiteralBit32(position)];
        self.compute(Op::CompositeExtract, ty, operands)
    }
}

pub fn ids(ids: impl IntoIterator<Item = Word>) -> Vec<Operand> {
    ids.into_iter().map(Operand::IdRef).collect()
}

pub fn literals(values: impl IntoIterator<Item = u32>) -> Vec<Operand> {
    values.into_iter().map(Operand::LiteralBit32).collect()
}
