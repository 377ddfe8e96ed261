//! Decides where each variable lives.

use std::collections::HashMap;
use std::rc::Rc;

use rspirv::dr::Instruction;
use spirv::{Op as Spv, StorageClass, Word as Id};

use super::operands::Operands;
use super::pointers::{Place, Pointer};
use super::types::{Kind, Packing, Placement, Type};
use super::{Lowering, Object};
use crate::error::{Owner, Result, feature, malformed, within};
use crate::ir::{Memory, Value};

/// Up to this many words, an index picks among values faster than it reaches memory.
const MAX_SELECTED_WORDS: u32 = 4;
const MAX_VARIABLE_WORDS: u32 = 128;
pub const MAX_SHARED_BYTES: u64 = 1 << 20;
const MAX_PRIVATE_BYTES: u64 = 1 << 18;
const MAX_CONSTANT_BYTES: u64 = 1 << 24;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    indexed_at_run_time: bool,
    contents: Stored,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stored {
    #[default]
    Unset,
    /// Nothing but this constant is ever stored. That is how glslang indexes a `const` array.
    Constant(Id),
    Changing,
}

impl Usage {
    fn store(&mut self, contents: Stored) {
        let agrees = self.contents == Stored::Unset || self.contents == contents;
        self.contents = if agrees { contents } else { Stored::Changing };
    }
}

pub fn find_usage(globals: &[&Instruction], code: &[Instruction]) -> HashMap<Id, Usage> {
    let is_constant = |i: &&&Instruction| i.class.opname.starts_with("Constant");
    let constants: HashMap<Id, Stored> = (globals.iter().filter(is_constant))
        .filter_map(|i| i.result_id.map(|id| (id, Stored::Constant(id))))
        .collect();
    let contents = |id: Id| constants.get(&id).copied().unwrap_or(Stored::Changing);
    let mut roots: HashMap<Id, Id> = HashMap::new();
    let mut usage: HashMap<Id, Usage> = HashMap::new();
    for i in globals.iter().copied().chain(code) {
        let mut ids = i.operands.iter().filter_map(|operand| operand.id_ref_any());
        match (i.class.opcode, i.result_id) {
            (Spv::Variable, Some(variable)) => {
                roots.insert(variable, variable);
                let usage = usage.entry(variable).or_default();
                ids.for_each(|initializer| usage.store(contents(initializer)));
            }
            (Spv::AccessChain | Spv::InBoundsAccessChain, Some(chain)) => {
                if let Some(&root) = ids.next().and_then(|base| roots.get(&base)) {
                    roots.insert(chain, root);
                    let at_run_time = ids.any(|index| !constants.contains_key(&index));
                    usage.entry(root).or_default().indexed_at_run_time |= at_run_time;
                }
            }
            (Spv::Load, _) => {}
            (Spv::Store, _) if i.id(0).is_ok_and(|target| usage.contains_key(&target)) => {
                if let (Some(variable), Some(value)) = (ids.next(), ids.next()) {
                    usage.entry(variable).or_default().store(contents(value));
                }
            }
            _ => {
                for root in ids.filter_map(|id| roots.get(&id)) {
                    usage.entry(*root).or_default().store(Stored::Changing);
                }
            }
        }
    }
    usage
}

impl Lowering<'_> {
    pub(super) fn variable(&mut self, i: &Instruction) -> Result<()> {
        let id = i.result()?;
        let pointer_type = self.result_type(i)?;
        let Kind::Pointer(class, ty) = &pointer_type.kind else {
            return Err(i.invalid());
        };
        let name = self.declared.names.get(&id).copied().unwrap_or_default();
        let mut pointer = Pointer::new(ty.clone(), Owner::Variable(name.to_owned()));
        match class {
            StorageClass::Function | StorageClass::Private => {
                self.place_private(id, &mut pointer)?
            }
            StorageClass::Workgroup => {
                let used = &mut self.storage.shared_words;
                pointer.offset =
                    reserve(used, ty.words, MAX_SHARED_BYTES, "bytes of shared memory")?;
                pointer.place = Place::Memory(Memory::Shared);
                // Shared memory starts as zeros, the only initializer that it may have.
                return self.define_object(i, Object::Pointer(pointer));
            }
            StorageClass::Input => {
                let builtin = self.declared.builtins.get(&id).ok_or_else(|| i.invalid())?;
                let words = self.builtin(*builtin)?;
                pointer.place = self.hold(ty, words)?;
            }
            StorageClass::PushConstant => {
                pointer.place = Place::Memory(Memory::PushConstants);
                pointer.packing = Packing::Declared(Placement::default());
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                self.place_port(id, *class == StorageClass::UniformConstant, &mut pointer)?;
            }
            other => return Err(feature(format!("variables in the storage class {other:?}"))),
        }
        if i.operands.len() > 1 {
            self.store(&pointer, &self.parts(i, 1)?)?;
        }
        self.define_object(i, Object::Pointer(pointer))
    }

    fn hold(&mut self, ty: &Type, words: Vec<Value>) -> Result<Place> {
        if words.len() != ty.words as usize {
            return Err(malformed("a built-in variable has the wrong type"));
        }
        self.variables.push(Rc::new(words));
        Ok(Place::Variable(self.variables.len() - 1))
    }

    fn place_private(&mut self, id: Id, pointer: &mut Pointer) -> Result<()> {
        let ty = pointer.ty.clone();
        ty.check_holdable()?;
        let usage = self.declared.usage.get(&id).copied().unwrap_or_default();
        let most = if usage.indexed_at_run_time {
            MAX_SELECTED_WORDS
        } else {
            MAX_VARIABLE_WORDS
        };
        if ty.words <= most {
            pointer.place = self.hold(&ty, vec![self.b.word(0); ty.words as usize])?;
            return Ok(());
        }
        let (memory, key) = match usage.contents {
            Stored::Constant(constant) => (Memory::Constants, constant),
            _ => (Memory::Private, id),
        };
        pointer.place = Place::Memory(memory);
        pointer.offset = match self.offsets.get(&key) {
            Some(&offset) => offset,
            None if memory == Memory::Constants => self.add_constant(key)?,
            None => {
                let what = "bytes of arrays for each invocation";
                reserve(
                    &mut self.storage.private_words,
                    ty.words,
                    MAX_PRIVATE_BYTES,
                    what,
                )?
            }
        };
        self.offsets.insert(key, pointer.offset);
        Ok(())
    }

    fn add_constant(&mut self, id: Id) -> Result<u32> {
        let not_constant = || malformed(format!("%{id} is not a constant"));
        let Object::Data(data) = self.object(id)? else {
            return Err(not_constant());
        };
        let words = self.b.words(&data.parts);
        let mut used = self.storage.constants.len() as u32;
        let offset = reserve(
            &mut used,
            words.len() as u32,
            MAX_CONSTANT_BYTES,
            "bytes of constants",
        )?;
        for word in words {
            self.storage
                .constants
                .push(self.b.bits(word).ok_or_else(not_constant)?);
        }
        Ok(offset)
    }

    fn place_port(&self, id: Id, is_opaque: bool, pointer: &mut Pointer) -> Result<()> {
        let index = self
            .module
            .port_variables()
            .iter()
            .position(|&variable| variable == id);
        let index = index.ok_or_else(|| feature("several variables at one binding"))?;
        let ports = &self.module.interface().ports;
        let slot = ports[..index]
            .iter()
            .fold(0u32, |sum, port| sum.saturating_add(port.count));
        let port = &ports[index];
        let name = match port.block() {
            Some(block) if port.name.is_empty() => &block.fixed.name,
            _ => &port.name,
        };
        pointer.owner = Rc::new(Owner::Port {
            index,
            name: name.clone(),
        });
        if is_opaque {
            pointer.place = Place::Slot(self.b.word(slot));
        } else if matches!(pointer.ty.kind, Kind::Struct(_)) {
            pointer.place = Place::Memory(Memory::Buffer(slot));
            pointer.packing = Packing::Declared(Placement::default());
        } else {
            return Err(feature("arrays of buffer blocks"));
        }
        Ok(())
    }
}

/// Takes `words` more, and gives their offset in bytes.
fn reserve(used: &mut u32, words: u32, limit: u64, what: &'static str) -> Result<u32> {
    within((u64::from(*used) + u64::from(words)) * 4, limit, what)?;
    *used += words;
    Ok((*used - words) * 4)
}
