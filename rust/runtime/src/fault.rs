//! The one error type that leaves this crate. Each part of the add-on has its own enum of causes.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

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

#[derive(Clone, Debug)]
pub struct Fault {
    pub code: Code,
    /// Where it happened, from the outside in: a node, a port, a field.
    place: Option<Arc<str>>,
    pub cause: Arc<dyn Error + Send + Sync>,
}

/// Declares enums of causes, grouped by their [`Code`], and lets `?` turn each into a [`Fault`].
#[macro_export]
macro_rules! causes {
    ($($(#[$meta:meta])* $name:ident {
        $($code:ident { $(#$message:tt $cause:ident $(($($items:tt)*))? $({$($fields:tt)*})?,)* })*
    })*) => {$(
        $(#[$meta])*
        #[derive(Debug, thiserror::Error)]
        pub enum $name {
            $($(#$message $cause $(($($items)*))? $({$($fields)*})?,)*)*
        }

        impl From<$name> for $crate::Fault {
            fn from(cause: $name) -> Self {
                let code = match cause {
                    $($($name::$cause { .. })|* => $crate::Code::$code,)*
                };
                Self::new(code, cause)
            }
        }
    )*};
}

causes! {
    /// The causes that all parts share.
    Cause {
        InvalidParameter {
            #[error("{subject} must be {wanted}, but got {given}")]
            Unfit { subject: String, wanted: String, given: String },
            #[error("expected {wanted}, but got {given}")]
            Unexpected { wanted: &'static str, given: String },
        }
        Unconfigured {
            #[error("{0} is not set")]
            Unset(String),
            #[error("its resource has been freed")]
            Freed,
        }
        Busy {
            #[error("another thread changed it during this call")]
            ChangedMeanwhile,
        }
        Skipped {
            #[error("cancelled")]
            Cancelled,
        }
        OutOfMemory {
            #[error("the system could not give {0} bytes of memory")]
            NoMemory(usize),
        }
        CantCreate {
            #[error("Compute Nodes met a bug of its own; please report the message above")]
            Bug,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} {1}")]
struct WithSubject(String, Fault);

impl Fault {
    pub fn new(code: Code, cause: impl Error + Send + Sync + 'static) -> Self {
        let (place, cause) = (None, Arc::new(cause));
        Self { code, place, cause }
    }

    pub fn must_be(subject: impl Display, wanted: impl Display, given: impl Display) -> Self {
        Self::from(Cause::Unfit {
            subject: subject.to_string(),
            wanted: wanted.to_string(),
            given: given.to_string(),
        })
    }

    pub fn expected(wanted: &'static str, given: String) -> Self {
        Cause::Unexpected { wanted, given }.into()
    }

    pub fn unset(property: &str) -> Self {
        Cause::Unset(property.into()).into()
    }

    /// Adds the place around the one that it has.
    #[must_use]
    pub fn at(self, outer: impl Display) -> Self {
        let inner = self.place.as_deref().unwrap_or_default();
        let place = Some(format!("{outer}: {inner}").into());
        Self { place, ..self }
    }

    /// Completes a cause that is worded to follow its subject, such as "holds floats".
    #[must_use]
    pub fn of(self, subject: impl Display) -> Self {
        Self::new(self.code, WithSubject(subject.to_string(), self))
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}{}",
            self.place.as_deref().unwrap_or_default(),
            self.cause
        )
    }
}

impl Error for Fault {}

/// Two faults are the same if a user could not tell them apart.
impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code && self.to_string() == other.to_string()
    }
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
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Cause::Bug.into()))
}
