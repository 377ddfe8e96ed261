//! Why a shader is refused, and why a dispatch fails.

use std::fmt;

use compute_nodes_shader::SourceLine;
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

/// The first thing that a check has caught.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub struct OutOfBounds {
    pub owner: Owner,
    pub kind: IndexKind,
    pub index: i64,
    pub length: u32,
    /// `gl_GlobalInvocationID`.
    pub invocation: [u32; 3],
    pub line: Option<SourceLine>,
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
    /// An element that is loaded, against the live count.
    Live,
    /// The bits of a float that is stored, against those of infinity.
    Magnitude,
}

impl fmt::Display for OutOfBounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            owner,
            index,
            length,
            invocation: [x, y, z],
            ..
        } = self;
        let used =
            |what, extent| format!("used {what} {index} of {owner}, whose {extent} is {length}");
        let deed = match self.kind {
            IndexKind::Element => used("index", "length"),
            IndexKind::X => used("x coordinate", "width"),
            IndexKind::Y => used("y coordinate", "height"),
            IndexKind::Z => used("z coordinate", "depth"),
            IndexKind::Level => used("mip level", "level count"),
            IndexKind::Live => {
                format!("loaded index {index} of {owner}, whose live count is {length}")
            }
            IndexKind::Magnitude if *index == i64::from(*length) => {
                format!("stored an infinity to {owner}")
            }
            IndexKind::Magnitude => format!("stored NaN to {owner}"),
        };
        write!(f, "invocation ({x}, {y}, {z}) {deed}")?;
        self.line
            .iter()
            .try_for_each(|line| write!(f, ", at {line}"))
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

compute_nodes_runtime::causes! {
    ExecutorError {
        Unavailable {
            #[error("a port holds something that only a GPU can reach")]
            GpuOnly,
        }
        InvalidParameter {
            #[error("port \"{port}\" needs {expected}")]
            Needs { port: String, expected: &'static str },
        }
    }
}
