//! The one error type that leaves this crate. Each operation has its own enum of causes.

use std::fmt::Display;

/// The kind of a fault, for programs to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidParameter,
    InvalidData,
    Unconfigured,
    Unavailable,
    Busy,
    Skipped,
    OutOfMemory,
    CantCreate,
    CyclicLink,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: Code,
    pub message: String,
}

impl Fault {
    pub fn new(code: Code, message: impl Display) -> Self {
        let message = message.to_string();
        Self { code, message }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Code::InvalidParameter, message)
    }

    /// Puts where it happened in front of what happened.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.code, format_args!("{place}: {}", self.message))
    }
}

/// Lets `?` turn an operation's own error into a [`Fault`].
#[macro_export]
macro_rules! into_fault {
    ($error:ty => $code:ident) => {
        impl From<$error> for $crate::Fault {
            fn from(error: $error) -> Self {
                Self::new($crate::Code::$code, error)
            }
        }
    };
}

/// Names for a message: `"a", "b"`, or `none`.
pub fn quoted(names: impl IntoIterator<Item = impl Display>) -> String {
    let names: Vec<String> = names.into_iter().map(|n| format!("\"{n}\"")).collect();
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}

/// Turns a panic into a fault. Unwinding further would end a thread and leave its jobs hanging.
#[inline]
pub(crate) fn contained<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let message = "Compute Nodes met a bug of its own; please report the message above";
        Err(Fault::new(Code::CantCreate, message))
    })
}
