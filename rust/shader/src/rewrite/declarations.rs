//! Changes how the shader's own variables are declared.

use std::collections::{HashMap, HashSet};
use std::mem;

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Decoration, Op, StorageClass, Word};

use super::editor::Editor;
use super::{Result, RewriteError};
use crate::Module;
use crate::index::Operands;

/// A former built-in, which the new entry point must fill.
pub struct Private {
    pub built_in: BuiltIn,
    pub variable: Word,
    /// `uvec3`, or `ivec3`, which SPIR-V also allows.
    pub ty: Word,
}

fn glsl_name(built_in: BuiltIn) -> Option<&'static str> {
    match built_in {
        BuiltIn::GlobalInvocationId => Some("gl_GlobalInvocationID"),
        BuiltIn::WorkgroupId => Some("gl_WorkGroupID"),
        BuiltIn::NumWorkgroups => Some("gl_NumWorkGroups"),
        _ => None,
    }
}

/// Turns the built-ins that depend on the dispatch into private variables with the same ids.
pub fn privatize_built_ins(editor: &mut Editor) -> Result<Vec<Private>> {
    let index = editor.index;
    for decoration in index.all(Op::MemberDecorate) {
        if let Some(Operand::BuiltIn(built_in)) = decoration.operands.last()
            && let Some(name) = glsl_name(*built_in)
        {
            return Err(RewriteError::UntraceableBuiltIn(name));
        }
    }
    let mut privates = Vec::new();
    let mut names = HashMap::new();
    for variable in index.all(Op::Variable) {
        if let Some(built_in) = index.built_in(variable.id())
            && let Some(name) = glsl_name(built_in)
        {
            let (StorageClass::Input, ty) = index.pointer(variable)? else {
                return Err(RewriteError::UntraceableBuiltIn(name));
            };
            let variable = variable.id();
            names.insert(variable, name);
            privates.push(Private {
                built_in,
                variable,
                ty,
            });
        }
    }
    editor.declarations.retain(|i| !names.contains_key(&i.id()));
    editor
        .annotations
        .retain(|i| !i.ids().any(|id| names.contains_key(&id)));
    for private in &privates {
        let ty = editor.pointer_type(StorageClass::Private, private.ty);
        let class = vec![Operand::StorageClass(StorageClass::Private)];
        let variable = Instruction::new(Op::Variable, Some(ty), Some(private.variable), class);
        editor.declarations.push(variable);
    }
    retype_pointers(editor, names)?;
    Ok(privates)
}

/// A pointer's type names its storage class, so pointers into the variables must change too.
fn retype_pointers(editor: &mut Editor, mut names: HashMap<Word, &'static str>) -> Result<()> {
    let mut code = mem::take(&mut editor.code);
    for instruction in &mut code {
        let Some(name) = instruction.ids().find_map(|id| names.get(&id).copied()) else {
            continue;
        };
        match instruction.op() {
            Op::Load | Op::CopyMemory => {}
            Op::AccessChain | Op::CopyObject => {
                let (_, pointee) = editor.index.pointer(instruction)?;
                instruction.result_type = Some(editor.pointer_type(StorageClass::Private, pointee));
                names.insert(instruction.id(), name);
            }
            _ => return Err(RewriteError::UntraceableBuiltIn(name)),
        }
    }
    editor.code = code;
    Ok(())
}

/// Drops `readonly` where it does harm. On one member it makes the engine take a whole block as
/// read-only, and so not order later work after stores to the others. On push constants glslang
/// turns it into invalid SPIR-V.
pub fn correct_read_only(editor: &mut Editor, module: &Module) -> Result<()> {
    let index = editor.index;
    let mut targets = HashSet::new();
    for (port, &variable) in module.interface().ports.iter().zip(module.port_variables()) {
        if port.access.read_only && port.access.stores {
            let (_, mut ty) = index.pointer(index.get(variable)?)?;
            while index.get(ty)?.op() == Op::TypeArray {
                ty = index.get(ty)?.id_at(0)?;
            }
            targets.insert(ty);
        }
    }
    for variable in index.all(Op::Variable) {
        if index.pointer(variable)?.0 == StorageClass::PushConstant {
            targets.insert(variable.id());
        }
    }
    editor.annotations.retain(|annotation| {
        !matches!(
            annotation.operands.as_slice(),
            [Operand::IdRef(target), .., Operand::Decoration(Decoration::NonWritable)]
                if targets.contains(target)
        )
    });
    Ok(())
}
