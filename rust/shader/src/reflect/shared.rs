//! Adds up a shader's `shared` variables.

use std::collections::HashMap;

use rspirv::dr::Instruction;
use spirv::{Decoration, Op, StorageClass, Word};

use super::layout::array_length;
use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands};

/// A type's std430 footprint. Sizes saturate.
#[derive(Clone, Copy)]
struct Footprint {
    size: u64,
    alignment: u64,
}

impl Footprint {
    fn repeated(self, count: u64) -> Self {
        let size = round_up(self.size, self.alignment).saturating_mul(count);
        Self { size, ..self }
    }
}

fn round_up(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}

/// Also refuses an array anywhere in the module whose length is not positive.
pub fn shared_bytes(index: &Index) -> Result<u64> {
    let mut footprints = HashMap::new();
    for ty in index.globals.iter().filter(|i| i.op().is_type()) {
        if let Some(footprint) = footprint(index, ty, &footprints)? {
            footprints.insert(ty.id(), footprint);
        }
    }
    let (mut separate, mut aliased) = (0_u64, 0);
    for variable in index.all(Op::Variable) {
        let (StorageClass::Workgroup, ty) = index.pointer(variable)? else {
            continue;
        };
        let unknown = || ShaderError::malformed("a shared variable has no size");
        let size = footprints.get(&ty).ok_or_else(unknown)?.size;
        // Shared blocks all lie over the same memory.
        if index.has(ty, Decoration::Block) {
            aliased = size.max(aliased);
        } else {
            separate = separate.saturating_add(size);
        }
    }
    Ok(separate.saturating_add(aliased))
}

fn footprint(
    index: &Index,
    ty: &Instruction,
    known: &HashMap<Word, Footprint>,
) -> Result<Option<Footprint>> {
    let inner = || ty.ids().next().and_then(|id| known.get(&id).copied());
    let scalar = |size| Footprint {
        size,
        alignment: size,
    };
    Ok(match ty.op() {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat => {
            Some(scalar(index.scalar(ty.id())?.size().into()))
        }
        Op::TypePointer | Op::TypeForwardPointer => Some(scalar(8)),
        Op::TypeVector => {
            let (component, count) = index.components(ty)?;
            let size = u64::from(index.scalar(component)?.size());
            Some(Footprint {
                size: size * u64::from(count),
                alignment: size * u64::from(count.next_power_of_two()),
            })
        }
        Op::TypeMatrix => {
            let (_, columns) = index.components(ty)?;
            inner().map(|column| column.repeated(columns.into()))
        }
        Op::TypeArray => {
            let length = array_length(index, ty)?;
            inner().map(|element| element.repeated(length))
        }
        Op::TypeStruct => {
            let empty = Footprint {
                size: 0,
                alignment: 1,
            };
            let whole = ty.ids().try_fold(empty, |whole, member| {
                let member = known.get(&member)?;
                Some(Footprint {
                    size: round_up(whole.size, member.alignment).saturating_add(member.size),
                    alignment: whole.alignment.max(member.alignment),
                })
            });
            whole.map(|whole| whole.repeated(1))
        }
        _ => None,
    })
}
