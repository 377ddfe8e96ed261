//! `debugPrintfEXT` and `ASSERT`. Each call is turned into stores to one more port, the log, which
//! the host reads after the dispatch. So both work on every backend, with no validation layer.
//!
//! The log is an array of words: the number of prints, the number of failed assertions, and then
//! records. A record is a statement's index, the invocation's id, and the values. The first record is
//! the first failed assertion's. The last is never read: all that finds no room goes there, which
//! saves a branch.

mod format;
mod instrument;

use crate::{Scalar, SourceLine};

/// The lines that one dispatch can print.
pub const MAX_PRINTED_LINES: u32 = 256;

const PRINTS: u32 = 0;
const FAILURES: u32 = 1;
const HEADER_WORDS: u32 = 2;
/// The words of a record that stand before its values.
const RECORD_HEAD: u32 = 4;

/// What `ASSERT` in `debug.glslinc` prints.
const ASSERTION: &str = "compute_nodes.assert %d";

#[derive(Debug)]
pub struct DebugLog {
    statements: Vec<Statement>,
}

#[derive(Debug)]
enum Statement {
    Print {
        format: String,
        /// The type and the number of components of each value.
        values: Vec<(Scalar, u32)>,
    },
    Assertion(SourceLine),
}

fn words_of(scalar: Scalar) -> u32 {
    scalar.size().div_ceil(4)
}

fn invocation([x, y, z]: [u32; 3]) -> String {
    format!("invocation ({x}, {y}, {z})")
}

impl DebugLog {
    fn record_words(&self) -> u32 {
        let words = self.statements.iter().map(|statement| match statement {
            Statement::Print { values, .. } => values.iter().map(|(s, n)| words_of(*s) * n).sum(),
            Statement::Assertion(_) => 0,
        });
        RECORD_HEAD + words.max().unwrap_or(0)
    }

    fn capacity(&self) -> u32 {
        let prints = (self.statements.iter()).any(|s| matches!(s, Statement::Print { .. }));
        if prints { MAX_PRINTED_LINES } else { 0 }
    }

    /// The size of the port's buffer, which must start each dispatch as zeros.
    pub fn words(&self) -> u32 {
        HEADER_WORDS + (self.capacity() + 2) * self.record_words()
    }

    /// A record's statement, invocation and values. A shader that stores out of range can damage one.
    fn record<'a>(&self, log: &'a [u32], index: u32) -> Option<(&Statement, [u32; 3], &'a [u32])> {
        let start = HEADER_WORDS + index * self.record_words();
        let record = log.get(start as usize..(start + self.record_words()) as usize)?;
        let (&[statement, x, y, z], values) = record.split_first_chunk()?;
        Some((self.statements.get(statement as usize)?, [x, y, z], values))
    }

    pub fn has_printed(log: &[u32]) -> bool {
        log[PRINTS as usize] > 0
    }

    /// The lines in the order of their invocations, each starting with that, and then one that says
    /// how many found no room.
    pub fn printed(&self, log: &[u32]) -> Vec<String> {
        let count = log[PRINTS as usize];
        let records = (1..=count.min(self.capacity())).filter_map(|index| self.record(log, index));
        let mut records: Vec<_> = records.collect();
        records.sort_by_key(|(_, [x, y, z], _)| [*z, *y, *x]);
        let lines = records.iter().filter_map(|(statement, id, words)| {
            let Statement::Print { format, values } = statement else {
                return None;
            };
            let text = format::format(format, values, words);
            Some(format!("{}: {text}", invocation(*id)))
        });
        let left_out = count.saturating_sub(self.capacity());
        let last = (left_out > 0).then(|| {
            format!("{left_out} more lines were left out; a dispatch prints {MAX_PRINTED_LINES}")
        });
        lines.chain(last).collect()
    }

    /// What to say of the assertions that failed, if any did.
    pub fn failure(&self, log: &[u32]) -> Option<String> {
        let others = log[FAILURES as usize].checked_sub(1)?;
        let (Statement::Assertion(line), id, _) = self.record(log, 0)? else {
            return None;
        };
        let first = format!("{} failed the ASSERT at {line}", invocation(id));
        Some(match others {
            0 => first,
            _ => format!("{first}; {} failed in all", u64::from(others) + 1),
        })
    }
}
