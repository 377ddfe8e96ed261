//! One value that a shader takes.

use compute_nodes_shader::{Hints, Type};

use crate::data::{PackError, Value, pack, unpack};
use crate::{Fault, LibraryStruct};

/// Where a parameter's value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    PushConstants {
        offset: usize,
    },
    /// The offset is into `Dispatch::blocks`.
    Block {
        port: usize,
        offset: usize,
    },
    Constant {
        id: u32,
        default: u64,
    },
}

#[derive(Clone)]
pub struct Parameter {
    /// The member's name, or `block.member` where that is ambiguous.
    pub name: String,
    pub member: String,
    /// The instance and block names that can stand before the member's.
    pub(super) blocks: Vec<String>,
    pub ty: Type,
    pub location: Location,
    pub hints: Hints,
    /// Whether it is a column of a WGSL matrix, which is a parameter as a whole too.
    pub is_column: bool,
    /// Whether an array's length may still change with a constant, so that only a run can check it.
    pub(super) has_open_length: bool,
}

impl Parameter {
    /// Replaces the parameter's bytes, which start `out`.
    #[inline]
    pub fn pack(&self, value: &Value, out: &mut [u8]) -> Result<(), Fault> {
        if matches!(self.ty, Type::Array { .. } | Type::Struct(_)) {
            out[..self.ty.size() as usize].fill(0);
        }
        self.pack_as(&self.ty, value, out)
    }

    #[inline]
    fn pack_as(&self, ty: &Type, value: &Value, out: &mut [u8]) -> Result<(), Fault> {
        pack(ty, value, out).map_err(|error| self.fault(error))
    }

    fn fault(&self, error: PackError) -> Fault {
        Fault::from(error).at(format_args!("parameter \"{}\"", self.name))
    }

    /// Whether it is a struct or an array of them.
    #[inline]
    pub fn holds_structs(&self) -> bool {
        let mut ty = &self.ty;
        while let Type::Array { element, .. } = ty {
            ty = element;
        }
        matches!(ty, Type::Struct(_))
    }

    /// What the value's objects hold now, as plain data.
    pub fn read_objects(&self, value: &Value) -> Result<Value, Fault> {
        (value.read_objects(&self.ty)).map_err(|error| self.fault(error))
    }

    /// The offset and the bits of each word of its library structs that a shader gets baked in,
    /// for this plain value or while it is unset.
    pub fn baked_words(&self, value: Option<&Value>) -> Result<Vec<(u32, u32)>, Fault> {
        let mut words = Vec::new();
        // An array that a constant lengthens has no layout yet.
        let is_open = self.has_open_length && matches!(self.ty, Type::Array { .. });
        if LibraryStruct::is_in(&self.ty) && !is_open {
            let mut bytes = vec![0; self.ty.size() as usize];
            match value {
                Some(value) => self.pack(value, &mut bytes)?,
                None => self.pack_default(&mut bytes),
            }
            let mut bake = |offset, bits| words.push((offset, bits));
            LibraryStruct::find_baked(&self.ty, &bytes, 0, &mut bake);
        }
        Ok(words)
    }

    #[inline]
    pub fn check(&self, value: &Value) -> Result<(), Fault> {
        match self.holds_structs() {
            true => self.check_plain(&self.read_objects(value)?),
            false => self.check_plain(value),
        }
    }

    fn check_plain(&self, value: &Value) -> Result<(), Fault> {
        match (&self.ty, value, self.ty.size() as usize) {
            (Type::Array { element, .. }, Value::List(items), size) if self.has_open_length => {
                let mut room = vec![0; size];
                self.pack(value, &mut room).or_else(|_| {
                    (items.iter()).try_for_each(|item| self.pack_as(element, item, &mut room))
                })
            }
            (.., ..=64) => self.pack(value, &mut [0; 64]),
            (.., size) => self.pack(value, &mut vec![0; size]),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.location, Location::Constant { .. })
    }

    /// The id and bits to bake in, if this is a specialization constant.
    pub fn as_constant(&self, value: &Value) -> Option<Result<(u32, u64), Fault>> {
        let (Location::Constant { id, .. }, mut bits) = (self.location, [0; 8]) else {
            return None;
        };
        Some(
            self.pack(value, &mut bits)
                .map(|()| (id, u64::from_le_bytes(bits))),
        )
    }

    /// Writes what its `@default` says over the zeros that start `out`.
    pub(crate) fn pack_default(&self, out: &mut [u8]) {
        if self.hints.default.is_empty() {
            return;
        }
        for ((offset, scalar), number) in self
            .ty
            .scalars()
            .into_iter()
            .zip(self.hints.default.iter().cycle())
        {
            let value = match scalar.is_float() {
                true => Value::Float(*number),
                false => Value::Int(*number as i64),
            };
            // The compiler has checked that it fits.
            let _ = pack(&Type::Scalar(scalar), &value, &mut out[offset as usize..]);
        }
    }

    /// What the shader sees while the parameter is unset.
    pub fn default_value(&self) -> Value {
        if let Location::Constant { default, .. } = self.location {
            return unpack(&self.ty, &default.to_le_bytes());
        }
        let mut bytes = vec![0; self.ty.size() as usize];
        self.pack_default(&mut bytes);
        match (unpack(&self.ty, &bytes), &self.hints.default[..]) {
            (Value::Int(int), _) if self.hints.is_bool => Value::Bool(int != 0),
            // As it was written, not as 32 bits hold it.
            (Value::Float(_), [written]) => Value::Float(*written),
            (value, _) => value,
        }
    }
}
