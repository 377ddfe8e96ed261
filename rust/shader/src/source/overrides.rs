//! WGSL's overrides as specialization constants. naga can only bake them in, so the SPIR-V gets a
//! constant for each that no code uses, and a note with the source to compile again for new values.

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::process_overrides;
use naga::valid::ModuleInfo;
use naga::{Expression, Literal, Module, Override, ScalarKind, ShaderStage, TypeInner};
use rspirv::dr::Operand;
use spirv::{Decoration, Op};

use super::wgsl::{Parsed, with_causes};
use super::{edited, limits};
use crate::index::Index;
use crate::notes::Note;
use crate::rewrite::literals;
use crate::{Interface, Scalar};

/// The name by which naga takes an override's value.
fn key(declared: &Override) -> String {
    let id = declared.id.map(|id| id.to_string());
    id.or(declared.name.clone()).unwrap_or_default()
}

/// One with no value and no default is zero, like any parameter. Where zero is no valid size or
/// divisor, it is one.
pub fn apply(
    parsed: &Parsed,
    entry: &str,
    mut values: PipelineConstants,
) -> Result<(Module, ModuleInfo), String> {
    let with = |values: &PipelineConstants| {
        let entry = Some((ShaderStage::Compute, entry));
        let processed = process_overrides(&parsed.module, &parsed.info, entry, values);
        let (module, info) = processed.map_err(|error| with_causes(&error))?;
        Ok((module.into_owned(), info.into_owned()))
    };
    let overrides = parsed.module.overrides.iter().map(|(_, declared)| declared);
    let unset = overrides
        .filter(|declared| declared.init.is_none())
        .map(key);
    let unset: Vec<_> = unset.filter(|key| !values.contains_key(key)).collect();
    values.extend(unset.iter().map(|key| (key.clone(), 0.0)));
    with(&values).or_else(|_: String| {
        values.extend(unset.iter().map(|key| (key.clone(), 1.0)));
        for key in unset {
            values.insert(key.clone(), 0.0);
            if with(&values).is_err() {
                values.insert(key, 1.0);
            }
        }
        with(&values)
    })
}

/// `baked` is the module that [`apply`] gave, in which each override has become a constant.
pub fn declare(spirv: Vec<u8>, parsed: &Parsed, entry: &str, baked: &Module) -> Vec<u8> {
    if parsed.module.overrides.is_empty() {
        return spirv;
    }
    edited(spirv, |editor| {
        for (handle, declared) in parsed.module.overrides.iter() {
            let constant = baked
                .constants
                .iter()
                .find(|(_, c)| c.name == declared.name);
            let value = constant.map(|(_, constant)| &baked.global_expressions[constant.init]);
            let unused = declared
                .init
                .map(|init| &parsed.module.global_expressions[init]);
            let bits = match value.or(unused) {
                Some(Expression::Literal(Literal::F32(float))) => float.to_bits(),
                Some(Expression::Literal(Literal::I32(int))) => int.cast_unsigned(),
                Some(Expression::Literal(Literal::U32(uint))) => *uint,
                Some(Expression::Literal(Literal::Bool(flag))) => u32::from(*flag),
                _ => 0,
            };
            let TypeInner::Scalar(scalar) = parsed.module.types[declared.ty].inner else {
                continue;
            };
            let (op, ty, operands) = match (scalar.kind, scalar.width) {
                (ScalarKind::Bool, _) if bits == 0 => {
                    (Op::SpecConstantFalse, editor.bool_type(), vec![])
                }
                (ScalarKind::Bool, _) => (Op::SpecConstantTrue, editor.bool_type(), vec![]),
                (kind, 4) => {
                    let ty = match kind {
                        ScalarKind::Float => editor.share(Op::TypeFloat, None, literals([32])),
                        _ => editor.share(
                            Op::TypeInt,
                            None,
                            literals([32, (kind == ScalarKind::Sint).into()]),
                        ),
                    };
                    (Op::SpecConstant, ty, literals([bits]))
                }
                _ => continue,
            };
            let id = editor.declare(op, Some(ty), operands);
            editor.name(id, declared.name.as_deref().unwrap_or_default());
            let number = Operand::LiteralBit32(handle.index() as u32);
            editor.decorate(id, Decoration::SpecId, Some(number));
        }
        Note::Wgsl.write(editor, &format!("{entry}\n{}", parsed.text));
    })
}

/// The module compiled anew for these values, if it is WGSL and they set any of its overrides.
pub fn with_overrides(
    index: &Index,
    interface: &Interface,
    values: &[(u32, u64)],
) -> Option<Result<Vec<u8>, String>> {
    let set = values.iter().filter_map(|&(id, bits)| {
        let constant = interface.constants.iter().find(|c| c.id == id)?;
        let value = match constant.scalar {
            Scalar::Float => f32::from_bits(bits as u32).into(),
            Scalar::Int => f64::from(bits as i32),
            _ => f64::from(bits as u32),
        };
        Some((&constant.name, value))
    });
    let set: Vec<_> = set.collect();
    let note = (!set.is_empty()).then(|| Note::Wgsl.read(index))?;
    let (entry, text) = note.split_once('\n')?;
    let compiled = limits::with_deep_stack(|| {
        let parsed = Parsed::new(text, "WGSL")?;
        let values = parsed.module.overrides.iter().filter_map(|(_, declared)| {
            let (_, value) = set
                .iter()
                .find(|(name, _)| declared.name.as_ref() == Some(name))?;
            Some((key(declared), *value))
        });
        parsed.spirv(entry, values.collect())
    });
    Some(compiled.unwrap_or_else(|error| Err(error.to_string())))
}
