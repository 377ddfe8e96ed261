//! Why a shader is refused, and why a dispatch fails.

use std::fmt;

use thiserror::Error;

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum Unsupported {
    #[error("the CPU backend does not support {0}")]
    Feature(String),
    #[error("the shader needs more than the CPU backend's limit of {limit} {what}")]
    Limit { what: &'static str, limit: u64 },
    #[error("the SPIR-V is malformed: {0}")]
    Malformed(String),
}

pub(crate) type Result<T, E = Unsupported> = std::result::Result<T, E>;

pub(crate) fn feature(name: impl Into<String>) -> Unsupported {
    Unsupported::Feature(name.into())
}

pub(crate) fn malformed(reason: impl Into<String>) -> Unsupported {
    Unsupported::Malformed(reason.into())
}

pub(crate) fn within(amount: u64, limit: u64, what: &'static str) -> Result<()> {
    if amount > limit {
        return Err(Unsupported::Limit { what, limit });
    }
    Ok(())
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum RunError {
    #[error("the dispatch was stopped")]
    Stopped,
    #[error(transparent)]
    OutOfBounds(#[from] OutOfBounds),
    #[error("the shader takes {expected} bindings, but {given} were given")]
    BindingCount { expected: usize, given: usize },
    #[error("port {port} needs {expected}")]
    Binding { port: usize, expected: &'static str },
    #[error("the dispatch has more invocations than their ids can count")]
    TooLarge,
}

/// The first access that `check_bounds` caught.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error(
    "invocation ({}, {}, {}) used {kind} {index} of {owner}, whose {} is {length}",
    invocation[0], invocation[1], invocation[2], kind.extent()
)]
pub struct OutOfBounds {
    pub owner: Owner,
    pub kind: IndexKind,
    pub index: i64,
    pub length: u32,
    /// `gl_GlobalInvocationID`.
    pub invocation: [u32; 3],
}

/// What was indexed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// `index` is its place in `Interface::ports`.
    Port { index: usize, name: String },
    /// A local, global or `shared` variable, or the push constants.
    Variable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexKind {
    Element,
    X,
    Y,
    /// A slice, a layer or a face.
    Z,
    Level,
}

impl IndexKind {
    fn extent(self) -> &'static str {
        match self {
            Self::Element => "length",
            Self::X => "width",
            Self::Y => "height",
            Self::Z => "depth",
            Self::Level => "level count",
        }
    }
}

impl fmt::Display for IndexKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Element => "index",
            Self::X => "x coordinate",
            Self::Y => "y coordinate",
            Self::Z => "z coordinate",
            Self::Level => "mip level",
        })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port { name, .. } => write!(f, "port \"{name}\""),
            Self::Variable(name) if name.is_empty() => f.write_str("an unnamed array"),
            Self::Variable(name) => write!(f, "variable \"{name}\""),
        }
    }
}
