//! Turns loads of some of a block's members into constants, so that compilers drop the code that
//! those rule out. The block keeps its layout.

use std::mem;

use rspirv::dr::Instruction;
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass, Word};

use crate::Module;
use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands};
use crate::rewrite::{Editor, ids, literals};

/// A pointer that may lead to more places is not followed, nor a load of a longer array.
const MAX_PLACES: usize = 256;

/// A 32-bit number in a block, whose value is known before the shader is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BakedMember {
    /// `None` for the push constants.
    pub port: Option<usize>,
    pub offset: u32,
    pub bits: u32,
}

/// Where a pointer leads. An index that is chosen as the shader runs gives it several offsets.
#[derive(Clone)]
struct Place {
    port: Option<usize>,
    ty: Word,
    offsets: Vec<u32>,
}

/// A number in a loaded value: the indices that lead to it, its type and its bits.
type Known = (Vec<u32>, Word, u32);

struct Blocks<'a> {
    index: &'a Index<'a>,
    bits: FxHashMap<(Option<usize>, u32), u32>,
}

impl Blocks<'_> {
    fn part_count(&self, ty: Word) -> Option<u32> {
        let ty = self.index.get(ty).ok()?;
        let count = match ty.op() {
            Op::TypeStruct => return Some(ty.operands.len() as u32),
            Op::TypeVector => self.index.components(ty).ok()?.1.into(),
            Op::TypeArray => self.index.integer(ty.id_at(1).ok()?).ok()?,
            _ => return None,
        };
        (0..=MAX_PLACES as i64)
            .contains(&count)
            .then_some(count as u32)
    }

    fn part(&self, whole: &Place, position: u32) -> Option<Place> {
        let ty = self.index.get(whole.ty).ok()?;
        let (part, offset) = match ty.op() {
            Op::TypeStruct => (
                ty.id_at(position as usize).ok()?,
                self.index.number((whole.ty, position), Decoration::Offset),
            ),
            Op::TypeVector => {
                let component = ty.id_at(0).ok()?;
                let size = self.index.scalar(component).ok()?.size();
                (component, size.checked_mul(position))
            }
            Op::TypeArray => {
                let stride = self.index.number(whole.ty, Decoration::ArrayStride)?;
                (ty.id_at(0).ok()?, stride.checked_mul(position))
            }
            _ => return None,
        };
        let offsets = whole.offsets.iter().map(|at| at.checked_add(offset?));
        Some(Place {
            port: whole.port,
            ty: part,
            offsets: offsets.collect::<Option<_>>()?,
        })
    }

    fn indexed(&self, whole: Place, index: Word) -> Option<Place> {
        if let Ok(position) = self.index.integer(index) {
            return self.part(&whole, position.try_into().ok()?);
        }
        let mut any = self.part(&whole, 0)?;
        for position in 1..self.part_count(whole.ty)? {
            any.offsets.extend(self.part(&whole, position)?.offsets);
        }
        (any.offsets.len() <= MAX_PLACES).then_some(any)
    }

    /// Finds the numbers that are the same wherever the place is.
    fn find_known(&self, place: &Place, path: &mut Vec<u32>, found: &mut Vec<Known>) {
        let mut all = (place.offsets.iter()).map(|offset| self.bits.get(&(place.port, *offset)));
        if (self.index.scalar(place.ty)).is_ok_and(|scalar| scalar.size() == 4)
            && let Some(Some(bits)) = all.next()
            && all.all(|other| other == Some(bits))
        {
            found.push((path.clone(), place.ty, *bits));
        }
        for position in 0..self.part_count(place.ty).unwrap_or(0) {
            if let Some(part) = self.part(place, position) {
                path.push(position);
                self.find_known(&part, path, found);
                path.pop();
            }
        }
    }
}

impl Module {
    /// The module must have been specialized. Its interface stays as it is.
    pub fn with_baked_members(&self, members: &[BakedMember]) -> Result<Self> {
        let index = Index::new(self.instructions());
        let bits = (members.iter()).map(|member| ((member.port, member.offset), member.bits));
        let blocks = Blocks {
            index: &index,
            bits: bits.collect(),
        };
        let mut places = FxHashMap::default();
        for variable in index.all(Op::Variable) {
            let (class, ty) = index.pointer(variable)?;
            let port = (self.port_variables().iter()).position(|port| *port == variable.id());
            if (port.is_some() || class == StorageClass::PushConstant)
                && members.iter().any(|member| member.port == port)
            {
                let offsets = vec![0];
                places.insert(variable.id(), Place { port, ty, offsets });
            }
        }
        let mut editor = Editor::new(self.header(), &index);
        for instruction in mem::take(&mut editor.code) {
            let mut known = Vec::new();
            let first = instruction.ids().next();
            match (instruction.op(), first.and_then(|id| places.get(&id))) {
                (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, Some(base)) => {
                    let place = (instruction.ids().skip(1))
                        .try_fold(base.clone(), |whole, index| blocks.indexed(whole, index));
                    places.extend(place.map(|place| (instruction.id(), place)));
                }
                (Op::Load, Some(place)) => blocks.find_known(place, &mut Vec::new(), &mut known),
                _ => {}
            }
            replace_known(&mut editor, instruction, known);
        }
        let too_large = |error: crate::RewriteError| ShaderError::malformed(error.to_string());
        let (header, instructions) = editor.finish().map_err(too_large)?;
        Ok(self.with_code(header, instructions))
    }
}

/// Appends the load, and puts constants in place of what is known of its result.
fn replace_known(editor: &mut Editor, mut load: Instruction, known: Vec<Known>) {
    let (Some(ty), false) = (load.result_type, known.is_empty()) else {
        return editor.code.push(load);
    };
    let mut value = editor.header.fresh_id();
    let result = load.result_id.replace(value);
    editor.code.push(load);
    for (path, scalar, bits) in known {
        let constant = editor.share(Op::Constant, Some(scalar), literals([bits]));
        value = match path.is_empty() {
            true => constant,
            false => {
                let operands = [ids([constant, value]), literals(path)].concat();
                editor.compute(Op::CompositeInsert, ty, operands)
            }
        };
    }
    let copy = Instruction::new(Op::CopyObject, Some(ty), result, ids([value]));
    editor.code.push(copy);
}
