//! What planning has to say about a node.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing, but nothing will go wrong on the project's targets.
    Note,
    /// It may go wrong, or is most likely not what was meant.
    Caution,
    /// As a caution, and it is also logged at the first run.
    Warning,
    /// A run is refused.
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// As an error's message: with no capital letter and no full stop.
    pub message: String,
}

impl Severity {
    pub fn says(self, message: impl Display) -> Diagnostic {
        let (severity, message) = (self, message.to_string());
        Diagnostic { severity, message }
    }
}

impl Diagnostic {
    pub fn sentence(&self) -> String {
        let mut letters = self.message.chars();
        let first = letters.next().map(|first| first.to_ascii_uppercase());
        first.into_iter().chain(letters).chain(['.']).collect()
    }
}
