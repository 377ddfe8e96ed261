//! Turns atomics on floats in buffers and shared memory into integer ones, since Godot enables none.
//!
//! A pointer cannot be cast, so a variable that such an atomic reaches is declared anew with `uint`
//! for `float`, and each load and store converts.

mod exchange;
mod twins;

use std::collections::{HashMap, HashSet};
use std::mem;

use rspirv::dr::{Instruction, Operand};
use spirv::{Capability, Op, Word};

use super::editor::{Editor, ids};
use super::simplify::strip_debug_info;
use super::{Result, RewriteError};
use crate::index::{Index, Operands};
use crate::{Module, Scalar};
use exchange::Site;
use twins::Twins;

/// A pointer, as the global variable and the indices that lead from there.
#[derive(Clone)]
struct Path {
    variable: Word,
    indices: Vec<Word>,
}

impl Module {
    /// The same program with no float atomics. Those on images or doubles stay, and so do all if one
    /// is out of reach, as in a matrix.
    pub fn with_integer_atomics(&self) -> Self {
        let is_atomic = |instruction: &Instruction| instruction.class.opname.starts_with("Atomic");
        if !self.instructions().iter().any(is_atomic) {
            return self.clone();
        }
        emulate(self).ok().flatten().unwrap_or_else(|| self.clone())
    }
}

fn emulate(module: &Module) -> Result<Option<Module>> {
    let index = Index::new(module.instructions());
    let mut paths = paths(&index);
    let atomics = index.code.iter().filter(|i| is_float_atomic(&index, i));
    let variables: HashSet<Word> = atomics
        .filter_map(|atomic| Some(paths.get(&atomic.id_at(0).ok()?)?.variable))
        .collect();
    if variables.is_empty() {
        return Ok(None);
    }
    paths.retain(|_, path| variables.contains(&path.variable));

    let mut editor = Editor::new(module.header(), &index);
    strip_debug_info(&mut editor);
    let used: HashSet<Word> = editor.code.iter().flat_map(Operands::ids).collect();
    let looks = |i: &&Instruction| {
        is_float_atomic(&index, i) && (i.op() != Op::AtomicFAddEXT || used.contains(&i.id()))
    };
    let watched = editor
        .code
        .iter()
        .filter(looks)
        .filter_map(|i| Some(paths.get(&i.id_at(0).ok()?)?.variable))
        .collect();
    let mut emulation = Emulation {
        editor,
        watched,
        twins: Twins::default(),
        paths,
        sites: Vec::new(),
    };
    for variable in index.all(Op::Variable) {
        if variables.contains(&variable.id()) {
            emulation.redeclare(variable)?;
        }
    }
    for instruction in mem::take(&mut emulation.editor.code) {
        emulation.translate(instruction)?;
    }
    let mut editor = emulation.editor;
    for site in emulation.sites {
        site.write_function(&mut editor)?;
    }
    drop_capabilities(&mut editor);
    Ok(Some(Module::parse(&editor.into_bytes()?)?))
}

fn is_float_atomic(index: &Index, instruction: &Instruction) -> bool {
    let pointee = || index.pointer(index.get(instruction.id_at(0)?)?);
    instruction.class.opname.starts_with("Atomic")
        && pointee().and_then(|(_, ty)| index.scalar(ty)) == Ok(Scalar::Float)
}

fn paths(index: &Index) -> HashMap<Word, Path> {
    let whole = |variable: &Instruction| {
        let (variable, indices) = (variable.id(), Vec::new());
        (variable, Path { variable, indices })
    };
    let mut paths: HashMap<_, _> = index.all(Op::Variable).map(whole).collect();
    for instruction in index.code.iter().filter(|i| derives_pointer(i.op())) {
        let mut operands = instruction.ids();
        if let Some(mut path) = operands.next().and_then(|base| paths.get(&base)).cloned() {
            path.indices.extend(operands);
            paths.insert(instruction.id(), path);
        }
    }
    paths
}

fn derives_pointer(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject
    )
}

struct Emulation<'a> {
    editor: Editor<'a>,
    twins: Twins,
    /// The pointers into the variables that change.
    paths: HashMap<Word, Path>,
    /// The variables whose numbers some atomic looks at, so that they must never be taken out.
    watched: HashSet<Word>,
    sites: Vec<Site>,
}

impl Emulation<'_> {
    /// Moves the variable behind its new type.
    fn redeclare(&mut self, variable: &Instruction) -> Result<()> {
        let (class, ty) = self.editor.index.pointer(variable)?;
        let twin = self.twins.of(&mut self.editor, ty)?;
        let mut new = variable.clone();
        new.result_type = Some(self.editor.pointer_type(class, twin));
        if let Some(Operand::IdRef(initializer)) = new.operands.get_mut(1) {
            // Shared memory can start only as zeros.
            *initializer = self.editor.share(Op::ConstantNull, Some(twin), Vec::new());
        }
        self.editor.declarations.retain(|i| i.id() != new.id());
        self.editor.declarations.push(new);
        Ok(())
    }

    /// What a pointer pointed to, and what it does now.
    fn pointees(&mut self, pointer: Word) -> Result<(Word, Word)> {
        let (index, path) = (self.editor.index, &self.paths[&pointer]);
        let (_, old) = index.pointer(index.get(pointer)?)?;
        let (_, mut ty) = index.pointer(index.get(path.variable)?)?;
        for &step in &path.indices {
            let outer = index.get(ty)?;
            ty = match outer.op() {
                Op::TypeMatrix => return Ok((old, old)),
                Op::TypeStruct => outer.id_at(index.integer(step)? as usize)?,
                _ => outer.id_at(0)?,
            };
        }
        Ok((old, self.twins.of(&mut self.editor, old)?))
    }

    fn translate(&mut self, mut instruction: Instruction) -> Result<()> {
        let index = self.editor.index;
        let mut operands = instruction.ids();
        let pointer = operands.next().filter(|id| self.paths.contains_key(id));
        if operands.any(|id| self.paths.contains_key(&id)) {
            return Err(RewriteError::UntraceablePointer);
        }
        drop(operands);
        let Some(pointer) = pointer else {
            self.editor.code.push(instruction);
            return Ok(());
        };
        let (old, new) = self.pointees(pointer)?;
        let (op, id) = (instruction.op(), instruction.id());
        if old == new && is_float_atomic(index, &instruction) {
            return Err(RewriteError::UntraceablePointer);
        }
        match op {
            _ if derives_pointer(op) => {
                let (class, _) = index.pointer(&instruction)?;
                let (_, pointee) = self.pointees(id)?;
                instruction.result_type = Some(self.editor.pointer_type(class, pointee));
            }
            _ if old == new => {}
            Op::ArrayLength => {}
            Op::Store => self.convert_operand(&mut instruction, 1, (old, new))?,
            Op::AtomicStore => self.convert_operand(&mut instruction, 3, (old, new))?,
            Op::Load | Op::AtomicLoad | Op::AtomicExchange => {
                if op == Op::AtomicExchange {
                    self.convert_operand(&mut instruction, 3, (old, new))?;
                }
                let bits = self.editor.compute(op, new, instruction.operands);
                let value = self.twins.convert(&mut self.editor, bits, (new, old))?;
                instruction = Instruction::new(Op::CopyObject, Some(old), Some(id), ids([value]));
            }
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
                let path = &self.paths[&pointer];
                let is_seen = self.watched.contains(&path.variable);
                let site = Site::new(&mut self.editor, &instruction, path, is_seen)?;
                instruction = site.call();
                self.sites.push(site);
            }
            _ => return Err(RewriteError::UntraceablePointer),
        }
        self.editor.code.push(instruction);
        Ok(())
    }

    fn convert_operand(
        &mut self,
        instruction: &mut Instruction,
        position: usize,
        types: (Word, Word),
    ) -> Result<()> {
        let value = instruction.id_at(position)?;
        let converted = self.twins.convert(&mut self.editor, value, types)?;
        instruction.operands[position] = Operand::IdRef(converted);
        Ok(())
    }
}

/// Drops what no instruction needs any more.
fn drop_capabilities(editor: &mut Editor) {
    let families = [
        (
            &[Op::AtomicFAddEXT][..],
            Capability::AtomicFloat32AddEXT,
            "SPV_EXT_shader_atomic_float_add",
        ),
        (
            &[Op::AtomicFMinEXT, Op::AtomicFMaxEXT],
            Capability::AtomicFloat32MinMaxEXT,
            "SPV_EXT_shader_atomic_float_min_max",
        ),
    ];
    for (ops, capability, extension) in families {
        if !editor.code.iter().any(|i| ops.contains(&i.op())) {
            editor.preamble.retain(|i| {
                i.operands != [Operand::Capability(capability)] && i.text() != Some(extension)
            });
        }
    }
}
