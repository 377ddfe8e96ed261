//! SPIR-V types, and where their words lie in memory.

use std::rc::Rc;

use spirv::StorageClass;

use crate::error::{Result, feature, malformed, within};
use crate::ir::{Builder, Shape, Value};

const MAX_DEPTH: u64 = 64;
/// The most words that one load, store or constant may have.
const MAX_VALUE_WORDS: u64 = 1 << 18;

pub struct Type {
    pub kind: Kind,
    /// How many scalars and words a value has; `u32::MAX` if there is no such value.
    pub parts: u32,
    pub words: u32,
    depth: u32,
}

pub enum Kind {
    Bool,
    Int {
        signed: bool,
    },
    Float,
    Double,
    Vector(Rc<Type>, u32),
    Matrix(Rc<Type>, u32),
    Array {
        element: Rc<Type>,
        length: Option<u32>,
        stride: Option<u32>,
    },
    Struct(Vec<Member>),
    Pointer(StorageClass, Rc<Type>),
    Image(Shape),
    SampledImage(Shape),
    Sampler,
    /// `void`, or a function's type.
    Nothing,
}

pub struct Member {
    pub ty: Rc<Type>,
    pub placement: Placement,
}

/// A member's layout decorations.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub offset: Option<u32>,
    pub matrix_stride: Option<u32>,
    pub row_major: bool,
}

/// How a value is laid out: as the shader declares, or else with no padding.
#[derive(Clone, Copy)]
pub enum Packing {
    Tight,
    /// With the placement of the nearest struct member, which governs the matrices inside it.
    Declared(Placement),
}

impl Type {
    pub fn new(kind: Kind) -> Result<Rc<Self>> {
        let repeat = |ty: &Type, n: u32| {
            (
                ty.parts.saturating_mul(n),
                ty.words.saturating_mul(n),
                ty.depth,
            )
        };
        let (parts, words, depth) = match &kind {
            Kind::Bool | Kind::Int { .. } | Kind::Float => (1, 1, 0),
            Kind::Double => (1, 2, 0),
            Kind::Vector(ty, n) | Kind::Matrix(ty, n) => repeat(ty, *n),
            Kind::Array {
                element, length, ..
            } => repeat(element, length.unwrap_or(u32::MAX)),
            Kind::Struct(members) => {
                members
                    .iter()
                    .fold((0u32, 0u32, 0), |sum, Member { ty, .. }| {
                        (
                            sum.0.saturating_add(ty.parts),
                            sum.1.saturating_add(ty.words),
                            sum.2.max(ty.depth),
                        )
                    })
            }
            Kind::Pointer(_, ty) => (u32::MAX, u32::MAX, ty.depth),
            _ => (u32::MAX, u32::MAX, 0),
        };
        if parts == 0 {
            return Err(feature("empty structs and arrays"));
        }
        within(depth.into(), MAX_DEPTH, "levels of nested types")?;
        Ok(Rc::new(Self {
            kind,
            parts,
            words,
            depth: depth + 1,
        }))
    }

    /// Refuses a type that cannot be held as a list of scalars.
    pub fn check_holdable(&self) -> Result<()> {
        if self.words == u32::MAX {
            return Err(feature(
                "values that hold pointers, images or unsized arrays",
            ));
        }
        within(self.words.into(), MAX_VALUE_WORDS, "words in one value")
    }

    /// The type and the number of the elements of a vector, a matrix or an array.
    pub fn elements(&self) -> Option<(&Rc<Type>, Option<u32>)> {
        match &self.kind {
            Kind::Vector(element, n) | Kind::Matrix(element, n) => Some((element, Some(*n))),
            Kind::Array {
                element, length, ..
            } => Some((element, *length)),
            _ => None,
        }
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.kind, Kind::Int { signed: true })
    }

    pub fn is_float(&self) -> bool {
        match &self.kind {
            Kind::Vector(component, _) => component.is_float(),
            kind => matches!(kind, Kind::Float | Kind::Double),
        }
    }

    pub fn holds_doubles(&self) -> bool {
        self.words != self.parts
    }

    /// Bytes from one element to the next.
    pub fn stride(&self, packing: Packing) -> Result<u32> {
        let undeclared = || malformed("a block lacks a stride");
        let (element, _) = self.elements().ok_or_else(undeclared)?;
        let tight = element.words.checked_mul(4);
        let stride = match (packing, &self.kind) {
            (Packing::Tight, _) => tight,
            (Packing::Declared(_), Kind::Array { stride, .. }) => *stride,
            (Packing::Declared(p), Kind::Matrix(..)) if p.row_major => {
                Some(element.words / element.parts * 4)
            }
            (Packing::Declared(p), Kind::Matrix(..)) => p.matrix_stride,
            (Packing::Declared(p), _) if p.row_major && p.matrix_stride.is_some() => {
                p.matrix_stride
            }
            (Packing::Declared(_), _) => tight,
        };
        stride
            .filter(|&stride| stride > 0 && stride % 4 == 0)
            .ok_or_else(undeclared)
    }

    /// A struct member's type, offset and packing.
    pub fn member(&self, index: u32, packing: Packing) -> Result<(&Rc<Type>, u32, Packing)> {
        let members = match &self.kind {
            Kind::Struct(members) if (index as usize) < members.len() => {
                &members[..=index as usize]
            }
            _ => return Err(malformed("a member that does not exist is named")),
        };
        let (member, before) = (&members[index as usize], &members[..index as usize]);
        let (offset, packing) = match packing {
            Packing::Tight => {
                let add = |sum: u32, m: &Member| sum.checked_add(m.ty.words.checked_mul(4)?);
                (before.iter().try_fold(0, add), packing)
            }
            Packing::Declared(_) => (member.placement.offset, Packing::Declared(member.placement)),
        };
        let offset = offset.filter(|offset| offset % 4 == 0);
        Ok((
            &member.ty,
            offset.ok_or_else(|| malformed("a block lacks an offset"))?,
            packing,
        ))
    }

    /// Appends the byte offset of each word of a value that starts at `start`.
    pub fn word_offsets(&self, packing: Packing, start: u32, offsets: &mut Vec<u32>) -> Result<()> {
        if let Kind::Struct(members) = &self.kind {
            for index in 0..members.len() as u32 {
                let (ty, offset, packing) = self.member(index, packing)?;
                ty.word_offsets(packing, advance(start, 1, offset)?, offsets)?;
            }
        } else if let Some((element, Some(length))) = self.elements() {
            let stride = self.stride(packing)?;
            for index in 0..length {
                element.word_offsets(packing, advance(start, index, stride)?, offsets)?;
            }
        } else {
            for word in 0..self.words {
                offsets.push(advance(start, word, 4)?);
            }
        }
        Ok(())
    }

    /// The scalars of a value, given its words.
    pub fn assemble(&self, b: &Builder, words: &[Value]) -> Result<Vec<Value>> {
        if words.len() != self.words as usize {
            return Err(malformed("a value does not have the size of its type"));
        }
        let mut parts = Vec::with_capacity(self.parts as usize);
        self.append_parts(b, words, &mut parts);
        Ok(parts)
    }

    fn append_parts(&self, b: &Builder, mut words: &[Value], parts: &mut Vec<Value>) {
        if !self.holds_doubles() {
            parts.extend(words);
        } else if let Kind::Struct(members) = &self.kind {
            for Member { ty, .. } in members {
                let (own, rest) = words.split_at(ty.words as usize);
                ty.append_parts(b, own, parts);
                words = rest;
            }
        } else if let Some((element, _)) = self.elements() {
            for own in words.chunks(element.words as usize) {
                element.append_parts(b, own, parts);
            }
        } else {
            parts.push(b.double([words[0], words[1]]));
        }
    }
}

pub fn advance(start: u32, count: u32, stride: u32) -> Result<u32> {
    let offset = count
        .checked_mul(stride)
        .and_then(|bytes| bytes.checked_add(start));
    offset.ok_or_else(|| feature("offsets of 4 GiB and more"))
}
