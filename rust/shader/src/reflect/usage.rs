//! Finds which variables the code loads from and stores to.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use spirv::{Op, StorageClass, Word};

use crate::error::Result;
use crate::index::{Index, Operands};
use crate::reflect::every_path::EveryPath;

#[derive(Default)]
pub struct Usage {
    pub loaded: HashSet<Word>,
    pub stored: HashSet<Word>,
    /// The variables that are stored to in other ways than by atomics.
    pub assigned: HashSet<Word>,
    pub read_at_invocation: HashSet<Word>,
    pub read_unguarded: HashSet<Word>,
    pub atomic_at_invocation: HashSet<Word>,
    pub every_path: EveryPath,
    /// For each pointer or handle, the values that it may have been derived from.
    sources: HashMap<Word, Vec<Word>>,
}

impl Usage {
    pub fn of(index: &Index) -> Result<Self> {
        let handle_types = handle_types(index);
        let parameters = parameters(index);
        let [read_at_invocation, read_unguarded, atomic_at_invocation] =
            super::indexing::used_at_invocation(index);
        let mut usage = Self {
            read_at_invocation,
            read_unguarded,
            atomic_at_invocation,
            ..Self::default()
        };
        let mut function = 0;
        for instruction in index.code {
            let id = instruction.id();
            let gives_handle = instruction
                .result_type
                .is_some_and(|ty| handle_types.contains(&ty));
            match instruction.op() {
                Op::Function => function = id,
                Op::ReturnValue => usage.derive(function, instruction.ids()),
                Op::FunctionCall => {
                    let callee = instruction.id_at(0)?;
                    usage.derive(id, [callee]);
                    let parameters = parameters.get(&callee).into_iter().flatten();
                    for (&parameter, argument) in parameters.zip(instruction.ids().skip(1)) {
                        usage.derive(parameter, [argument]);
                    }
                }
                Op::Variable => usage.escape(instruction.ids()),
                _ if index.is_non_semantic(instruction) => {}
                _ if gives_handle => usage.derive(id, instruction.ids()),
                _ => usage.record(instruction)?,
            }
        }
        usage.stored.extend(&usage.assigned);
        spread(&mut usage.assigned, &usage.sources);
        spread(&mut usage.loaded, &usage.sources);
        spread(&mut usage.stored, &usage.sources);
        usage.every_path = EveryPath::of(index, &usage.stored);
        Ok(usage)
    }

    fn record(&mut self, instruction: &Instruction) -> Result<()> {
        let name = instruction.class.opname;
        let first = instruction.ids().take(1);
        match instruction.op() {
            Op::ArrayLength | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => {}
            Op::Load | Op::AtomicLoad => self.loaded.extend(first),
            Op::ImageWrite => self.assigned.extend(first),
            Op::Store => {
                self.assigned.extend(first);
                self.escape([instruction.id_at(1)?]);
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                self.assigned.extend(first);
                self.loaded.insert(instruction.id_at(1)?);
            }
            _ if name.starts_with("ImageQuery") => {}
            _ if name.starts_with("Image") => self.loaded.extend(first),
            _ => self.escape(instruction.ids()),
        }
        Ok(())
    }

    fn derive(&mut self, id: Word, sources: impl IntoIterator<Item = Word>) {
        self.sources.entry(id).or_default().extend(sources);
    }

    /// Assumes the worst. That is exact for atomics, and harmless for plain values, which lead
    /// back to no variable.
    fn escape(&mut self, ids: impl IntoIterator<Item = Word>) {
        for id in ids {
            self.loaded.insert(id);
            self.stored.insert(id);
        }
    }
}

fn spread(marked: &mut HashSet<Word>, sources: &HashMap<Word, Vec<Word>>) {
    let mut pending: Vec<Word> = marked.iter().copied().collect();
    while let Some(id) = pending.pop() {
        let sources = sources.get(&id).into_iter().flatten();
        pending.extend(sources.filter(|&&source| marked.insert(source)));
    }
}

/// The types whose values refer to a variable's memory. A device address is only data.
fn handle_types(index: &Index) -> HashSet<Word> {
    let address = Operand::StorageClass(StorageClass::PhysicalStorageBuffer);
    let mut handles = HashSet::new();
    for ty in index.globals {
        let is_handle = match ty.op() {
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => true,
            Op::TypePointer => ty.operands.first() != Some(&address),
            Op::TypeArray | Op::TypeStruct => ty.ids().any(|part| handles.contains(&part)),
            _ => false,
        };
        if is_handle {
            handles.insert(ty.id());
        }
    }
    handles
}

fn parameters(index: &Index) -> HashMap<Word, Vec<Word>> {
    let mut parameters = HashMap::<_, Vec<_>>::new();
    let mut function = 0;
    for instruction in index.code {
        match instruction.op() {
            Op::Function => function = instruction.id(),
            Op::FunctionParameter => parameters
                .entry(function)
                .or_default()
                .push(instruction.id()),
            _ => {}
        }
    }
    parameters
}
