//! How the kernels, which see only words, find the elements of the user's buffers.

use std::sync::Arc;

use compute_nodes_shader::{Scalar, Type};

use super::Recipe;
use crate::data::Layout;
use crate::{Fault, Input, Reshape, ResourceId, Shape, Shapes, quoted};

crate::causes! {
    ColumnError {
        InvalidParameter {
            #[error("has no element type yet; bind it to a port, set element_type or write typed data first")]
            Untyped,
            #[error("holds {0}, which do not lie in whole 32-bit words")]
            Unaligned(Arc<Layout>),
            #[error("must hold {wanted}, but it holds {holds}")]
            WrongType { wanted: String, holds: String },
            #[error("holds {layout}, so one of the fields {offered} must be named")]
            NoField {
                layout: Arc<Layout>,
                offered: String,
            },
            #[error("holds {layout}, with no field \"{name}\"; the fields are {offered}")]
            UnknownField {
                layout: Arc<Layout>,
                name: String,
                offered: String,
            },
            #[error("must have an element for each of the {wanted} in {other}, but it has {count}")]
            TooShort {
                wanted: u32,
                other: &'static str,
                count: usize,
            },
            #[error("is also {0}, but must be another buffer")]
            Same(&'static str),
            #[error("is fixed at {layout}, but must hold {count}")]
            Fixed { layout: Arc<Layout>, count: u32 },
        }
    }
}

/// Where something of each element lies in a buffer, in words.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub buffer: ResourceId,
    pub age: usize,
    pub first: u32,
    pub stride: u32,
}

/// A 32-bit number, or a vector of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    pub scalar: Scalar,
    pub components: u32,
}

/// A buffer, with the name of the property that holds it.
#[derive(Clone, Copy)]
pub(super) struct Role(pub &'static str, pub ResourceId);

impl Column {
    pub fn words(buffer: ResourceId) -> Self {
        Self {
            buffer,
            age: 0,
            first: 0,
            stride: 1,
        }
    }

    pub fn port(self) -> Input {
        Input::Buffer(self.buffer, self.age)
    }

    /// As `word_of()` in `tile.glslinc` takes it.
    pub fn place(self) -> [u32; 2] {
        [self.first, self.stride]
    }
}

impl Number {
    pub const UINT: Self = Self {
        scalar: Scalar::Uint,
        components: 1,
    };
    pub const FLOAT: Self = Self {
        scalar: Scalar::Float,
        components: 1,
    };

    pub const INT: Self = Self {
        scalar: Scalar::Int,
        components: 1,
    };
    pub const VEC3: Self = Self {
        components: 3,
        ..Self::FLOAT
    };

    /// A struct or a block of one member stands for that member.
    fn of(ty: &Type) -> Option<Self> {
        let (scalar, components) = match ty {
            Type::Scalar(scalar) => (*scalar, 1),
            Type::Vector(scalar, components) => (*scalar, *components),
            Type::Struct(fields) => match &fields.members[..] {
                [only] if only.offset == 0 => return Self::of(&only.ty),
                _ => return None,
            },
            _ => return None,
        };
        (scalar.size() == 4).then_some(Self { scalar, components })
    }

    /// The `KIND` of `number.glslinc`.
    pub fn kind(self) -> u32 {
        match self.scalar {
            Scalar::Float => 2,
            Scalar::Int => 1,
            _ => 0,
        }
    }

    pub fn ty(self) -> Type {
        match self.components {
            1 => Type::Scalar(self.scalar),
            components => Type::Vector(self.scalar, components),
        }
    }
}

impl Recipe<'_, '_> {
    fn refuse(&self, Role(role, buffer): Role, error: ColumnError) -> Fault {
        let name = self
            .shape(buffer)
            .map(|shape| shape.label.clone())
            .unwrap_or_default();
        Fault::from(error).of(format_args!("{role} ({name})"))
    }

    pub(super) fn shape_of(&self, Role(role, buffer): Role) -> Result<Arc<Shape>, Fault> {
        self.shape(buffer).map_err(|fault| fault.at(role))
    }

    /// An empty buffer of no type counts as `empty`.
    fn layout(&self, role: Role, empty: Type) -> Result<Arc<Layout>, Fault> {
        match self.shape_of(role)?.layout() {
            Some(layout) if !(layout.offset | layout.stride).is_multiple_of(4) => {
                Err(self.refuse(role, ColumnError::Unaligned(layout.clone())))
            }
            Some(layout) => Ok(layout.clone()),
            None if self.is_void(role) => Ok(Arc::new(Layout::array(empty))),
            None => Err(self.refuse(role, ColumnError::Untyped)),
        }
    }

    pub(super) fn is_void(&self, role: Role) -> bool {
        let is_void =
            |shape: Arc<Shape>| shape.layout().is_none() && shape.count() + shape.byte_size == 0;
        self.shape(role.1).is_ok_and(is_void)
    }

    /// Whole elements of any type.
    pub(super) fn elements(&self, role: Role) -> Result<Column, Fault> {
        let layout = self.layout(role, Number::UINT.ty())?;
        let (first, stride) = (layout.offset as u32 / 4, layout.stride as u32 / 4);
        Ok(Column {
            first,
            stride,
            ..Column::words(role.1)
        })
    }

    /// The column in each age of its buffer, newest first.
    pub(super) fn ages(&self, column: Column) -> Result<Vec<Column>, Fault> {
        let ages = 0..=self.shape(column.buffer)?.history();
        Ok(ages.map(|age| Column { age, ..column }).collect())
    }

    /// The elements, or their member `field`, which must be a number that `accepts` takes.
    pub(super) fn numbers(
        &self,
        role: Role,
        field: Option<&str>,
        wanted: &str,
        accepts: fn(Number) -> bool,
    ) -> Result<(Column, Number), Fault> {
        let mut column = self.elements(role)?;
        if self.is_void(role) {
            let pair = Number {
                components: 2,
                ..Number::FLOAT
            };
            return Ok((
                column,
                [Number::UINT, pair]
                    .into_iter()
                    .find(|number| accepts(*number))
                    .unwrap_or(Number::VEC3),
            ));
        }
        let layout = self.layout(role, Number::UINT.ty())?;
        let members = match &layout.element {
            Type::Struct(fields) => &fields.members[..],
            _ => &[],
        };
        let offered = || quoted(members.iter().map(|member| &member.name));
        let (ty, holds) = match field {
            Some("") if members.len() > 1 => {
                let (offered, layout) = (offered(), layout.clone());
                return Err(self.refuse(role, ColumnError::NoField { layout, offered }));
            }
            None | Some("") => (&layout.element, layout.to_string()),
            Some(name) => {
                let member = members
                    .iter()
                    .find(|member| member.name == name)
                    .ok_or_else(|| {
                        let (offered, layout, name) = (offered(), layout.clone(), name.into());
                        self.refuse(
                            role,
                            ColumnError::UnknownField {
                                layout,
                                name,
                                offered,
                            },
                        )
                    })?;
                column.first += member.offset / 4;
                (&member.ty, format!("{} in field \"{name}\"", member.ty))
            }
        };
        let number = Number::of(ty).filter(|number| accepts(*number));
        let wanted = wanted.into();
        Ok((
            column,
            number.ok_or_else(|| self.refuse(role, ColumnError::WrongType { wanted, holds }))?,
        ))
    }

    pub(super) fn integers(&self, role: Role, field: &str) -> Result<(Column, Number), Fault> {
        self.numbers(role, Some(field), "an int or a uint", |number| {
            !number.scalar.is_float() && number.components == 1
        })
    }

    /// Checks that `role` has an element for each one of `other`.
    pub(super) fn check_covers(&self, role: Role, other: Role) -> Result<(), Fault> {
        let (count, wanted) = (
            self.shape_of(role)?.count(),
            self.shape_of(other)?.count() as u32,
        );
        match count < wanted as usize {
            true => Err(self.refuse(
                role,
                ColumnError::TooShort {
                    wanted,
                    other: other.0,
                    count,
                },
            )),
            false => Ok(()),
        }
    }

    /// Checks that a buffer that is written is neither `other` nor its counter.
    pub(super) fn check_apart(&self, role: Role, other: Role) -> Result<(), Fault> {
        match role.1 {
            buffer if buffer == other.1 => Err(self.refuse(role, ColumnError::Same(other.0))),
            _ => self.check_not_counter(role, other),
        }
    }

    pub(super) fn check_not_counter(&self, role: Role, of: Role) -> Result<(), Fault> {
        match self.preview.checked_counter(of.1)? == Some(role.1) {
            true => Err(self.refuse(role, ColumnError::Same("the counter"))),
            false => Ok(()),
        }
    }

    /// Sizes an output of numbers. One that a port has given a type may differ in its sign.
    pub(super) fn fit_numbers(
        &mut self,
        role: Role,
        number: Number,
        count: u32,
    ) -> Result<Column, Fault> {
        let shape = |number: Number| (number.scalar.is_float(), number.components);
        let fits = |own: &Layout| Number::of(&own.element).map(shape) == Some(shape(number));
        self.fit_output(role, Layout::array(number.ty()), count, fits)
    }

    /// Sizes an output for the elements of `input`.
    pub(super) fn fit_elements(&mut self, role: Role, input: Role) -> Result<Column, Fault> {
        let bare = |layout: &Layout| Layout {
            stride: layout.stride,
            ..Layout::array(layout.element.clone())
        };
        let wanted = bare(&*self.layout(input, Number::UINT.ty())?);
        let count = self.shape_of(input)?.count() as u32;
        self.fit_output(role, wanted.clone(), count, |own| {
            bare(own).agrees_with(&wanted)
        })
    }

    fn fit_output(
        &mut self,
        role: Role,
        wanted: Layout,
        count: u32,
        fits: impl Fn(&Layout) -> bool,
    ) -> Result<Column, Fault> {
        let (Role(name, buffer), shape) = (role, self.shape_of(role)?);
        let is_same = |own: &Layout| (&own.element, own.stride) == (&wanted.element, wanted.stride);
        let can_hold = |own: &Layout| own.fixed_count.is_none_or(|fixed| fixed == count as usize);
        let fit = match shape.layout() {
            // What holds nothing has no type to disagree in.
            Some(own) if shape.is_settled() && count > 0 && !fits(own) => {
                let (wanted, holds) = (wanted.to_string(), own.to_string());
                return Err(self.refuse(role, ColumnError::WrongType { wanted, holds }));
            }
            Some(own) if shape.is_settled() && !can_hold(own) => {
                let layout = own.clone();
                return Err(self.refuse(role, ColumnError::Fixed { layout, count }));
            }
            Some(own) if shape.is_settled() || (is_same(own) && can_hold(own)) => {
                (shape.count() != count as usize).then_some(Reshape::Count(count as usize))
            }
            _ => Some(Reshape::Retype(Arc::new(wanted), count as usize)),
        };
        fit.map_or(Ok(()), |fit| self.fit(buffer, fit))
            .map_err(|fault| fault.at(name))?;
        self.overwrite(buffer);
        self.elements(role)
    }
}
