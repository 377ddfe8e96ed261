//! Parameters that hold structs. A resource stands for one by its properties, and a library
//! struct has some members baked into the shader.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Fault, LibraryStruct, Location, Parameter, Signature};
use compute_nodes_shader::BakedMember;

use crate::Sources;
use crate::arguments::Cell;

/// Gives each such parameter a cell of plain data, which `sources` keeps up to date, and says what
/// to bake in. `is_bound` tells the ports that parameters do not fill.
pub(crate) fn follow_structs(
    signature: &Signature,
    cells: &mut [Option<Arc<Cell>>],
    is_bound: impl Fn(usize) -> bool,
    sources: &mut Sources,
) -> Result<Vec<BakedMember>, Fault> {
    let mut members = Vec::new();
    for (parameter, cell) in signature.parameters.iter().zip(cells) {
        if !parameter.holds_structs() {
            continue;
        }
        let baked = match cell {
            Some(given) => follow(parameter, given, sources)?,
            None => parameter.baked_words(None)?,
        };
        let (port, start) = match parameter.location {
            Location::PushConstants { offset } => (None, offset),
            Location::Block { port, offset } if !is_bound(port) => {
                let block = signature.ports[port].parameter_block.as_ref();
                (Some(port), offset - block.map_or(0, |block| block.start))
            }
            _ => continue,
        };
        members.extend(baked.into_iter().map(|(offset, bits)| BakedMember {
            port,
            offset: start as u32 + offset,
            bits,
        }));
    }
    Ok(members)
}

/// Resources are read again before each run, since a script's properties change with no signal.
fn follow(
    parameter: &Parameter,
    cell: &mut Arc<Cell>,
    sources: &mut Sources,
) -> Result<Vec<(u32, u32)>, Fault> {
    cell.watch_for_objects(sources);
    if !LibraryStruct::is_in(&parameter.ty) && !cell.with_value(|value| value.has_objects()) {
        return Ok(Vec::new());
    }
    let (given, parameter) = (Arc::downgrade(cell), parameter.clone());
    let plain = cell.read_as(&parameter)?;
    let bake = |parameter: &Parameter, plain: &Cell| {
        plain.with_value(|value| parameter.baked_words(Some(value)))
    };
    // Taken first, so that a change which another thread makes meanwhile is looked at.
    let checked = AtomicU64::new(plain.version());
    let baked = bake(&parameter, &plain)?;
    let described = baked.clone();
    sources.probe(move || {
        let Some(Ok(plain)) = given.upgrade().map(|given| given.read_as(&parameter)) else {
            return false;
        };
        let version = plain.version();
        let holds = checked.load(Relaxed) == version
            || bake(&parameter, &plain).is_ok_and(|now| now == described);
        if holds {
            checked.store(version, Relaxed);
        }
        holds
    });
    *cell = plain;
    Ok(baked)
}
