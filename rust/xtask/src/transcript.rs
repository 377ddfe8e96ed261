//! Turning the output of `tests/runner/run.gd` into a verdict for each test.
//!
//! The runner speaks in lines of the form `@@word text`; `tests/runner/protocol.gd` lists them.

use std::mem;
use std::time::Duration;

use crate::log::{self, Noise};

/// The time the engine has to start, to quit, or to get from one test to the next.
pub const IDLE_LIMIT: Duration = Duration::from_secs(90);
/// The watchdog waits this much longer than the runner, whose own timeout spares the process.
const GRACE: Duration = Duration::from_secs(15);
/// The engine carries on silently without the layer; this is the Vulkan loader's word for it.
const VALIDATION_PROOF: &str = "Inserted device layer \"VK_LAYER_KHRONOS_validation\"";

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Skipped(String),
    Failed,
}

#[derive(Debug)]
pub struct Outcome {
    pub name: String,
    pub verdict: Verdict,
    /// Its failures and whatever else it printed.
    pub lines: Vec<String>,
}

pub enum Event {
    Began { limit: Duration },
    Ended(Outcome),
    Said(String),
}

#[derive(Default)]
struct Running {
    name: String,
    lines: Vec<String>,
    expected: Vec<String>,
    /// Whether every message that can be declared counts as declared.
    is_unchecked: bool,
    failures: Vec<String>,
    skipped: Option<String>,
}

impl Running {
    fn end(self, faults: &[Noise]) -> Outcome {
        let lines = log::without_engine_faults(&self.name, &self.lines, faults);
        let expected = if self.is_unchecked {
            &lines
        } else {
            &self.expected
        };
        let review = log::review(&lines, expected, &[]);
        let verdict = if review.has_problem || !self.failures.is_empty() {
            Verdict::Failed
        } else {
            self.skipped.map_or(Verdict::Passed, Verdict::Skipped)
        };
        Outcome {
            name: self.name,
            verdict,
            lines: [self.failures, review.lines].concat(),
        }
    }
}

#[derive(Default)]
pub struct Transcript {
    running: Option<Running>,
    /// What was printed while no test ran.
    outside: Running,
    done: bool,
    /// Those of the engine's faults that only this configuration has.
    faults: &'static [Noise],
    pub begun: usize,
    pub validation_loaded: bool,
}

impl Transcript {
    pub fn new(faults: &'static [Noise]) -> Self {
        Self {
            faults,
            ..Self::default()
        }
    }

    pub fn read(&mut self, line: &str) -> Option<Event> {
        self.validation_loaded |= line.starts_with(VALIDATION_PROOF);
        let Some(message) = line.strip_prefix("@@") else {
            self.current().lines.push(line.to_owned());
            return None;
        };
        let (word, text) = message.split_once(' ').unwrap_or((message, ""));
        match word {
            "begin" if self.running.is_none() => return Some(self.begin(text)),
            "end" => return Some(Event::Ended(self.running.take()?.end(self.faults))),
            "say" => return Some(Event::Said(text.to_owned())),
            "done" => self.done = true,
            "expected" => self.current().expected.push(text.to_owned()),
            "unchecked" => self.current().is_unchecked = true,
            "skip" => self.current().skipped = Some(text.to_owned()),
            "fail" => self.current().failures.push(text.to_owned()),
            _ => self.current().failures.push(format!("stray line: {line}")),
        }
        None
    }

    fn current(&mut self) -> &mut Running {
        self.running.as_mut().unwrap_or(&mut self.outside)
    }

    fn begin(&mut self, text: &str) -> Event {
        let (seconds, name) = text.split_once(' ').unwrap_or(("", text));
        self.begun += 1;
        self.running = Some(Running {
            name: name.to_owned(),
            ..Running::default()
        });
        let limit = seconds.parse().map_or(IDLE_LIMIT, Duration::from_secs) + GRACE;
        Event::Began { limit }
    }

    pub fn is_in_test(&self) -> bool {
        self.running.is_some()
    }

    /// The failures that only the end of the process reveals. `fault` is how it ended badly.
    pub fn finish(&mut self, fault: Option<String>, noise: &[Noise]) -> Vec<Outcome> {
        let early = || "Godot quit before the runner had finished".to_owned();
        let mut fault = fault.or_else(|| (!self.done || self.is_in_test()).then(early));
        let mut outcomes = Vec::new();
        if let Some(mut test) = self.running.take() {
            test.failures.extend(fault.take());
            outcomes.push(test.end(self.faults));
        }
        let mut outside = mem::take(&mut self.outside);
        outside.failures.extend(fault);
        let lines = log::without_engine_faults("", &outside.lines, self.faults);
        let review = log::review(&lines, &[], noise);
        if review.has_problem || !outside.failures.is_empty() {
            outcomes.push(Outcome {
                name: "(outside any test)".to_owned(),
                verdict: Verdict::Failed,
                lines: [outside.failures, review.lines].concat(),
            });
        }
        outcomes
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Failed, Passed, Skipped};
    use super::*;

    /// The verdicts for some output whose lines are separated by `|`.
    fn verdicts(output: &str, fault: Option<&str>) -> Vec<Verdict> {
        let mut transcript = Transcript::default();
        let mut outcomes = Vec::new();
        for line in output.split('|') {
            if let Some(Event::Ended(outcome)) = transcript.read(line) {
                outcomes.push(outcome);
            }
        }
        outcomes.extend(transcript.finish(fault.map(str::to_owned), &[]));
        outcomes.into_iter().map(|each| each.verdict).collect()
    }

    #[test]
    fn each_test_gets_its_own_verdict() {
        let output =
            "@@begin 1 a|@@end|@@begin 1 b|@@fail x|@@end|@@begin 1 c|@@skip y|@@end|@@done";
        assert_eq!(
            verdicts(output, None),
            [Passed, Failed, Skipped("y".into())]
        );
    }

    #[test]
    fn an_expectation_ends_with_its_test() {
        let output =
            "@@begin 1 a|ERROR: x|@@expected ERROR: x|@@end|@@begin 1 b|ERROR: x|@@end|@@done";
        assert_eq!(verdicts(output, None), [Passed, Failed]);
    }

    #[test]
    fn an_unchecked_test_still_fails_by_a_panic() {
        let output = "@@begin 1 a|@@unchecked|ERROR: x|@@end|@@begin 1 b|@@unchecked|ERROR: [panic|@@end|@@done";
        assert_eq!(verdicts(output, None), [Passed, Failed]);
    }

    #[test]
    fn skipping_hides_no_error() {
        let output = "@@begin 1 a|@@skip y|ERROR: x|@@end|@@done";
        assert_eq!(verdicts(output, None), [Failed]);
    }

    #[test]
    fn a_process_that_ends_early_fails() {
        assert_eq!(verdicts("@@begin 1 a", Some("killed")), [Failed]);
        assert_eq!(verdicts("@@begin 1 a", None), [Failed]);
        assert_eq!(verdicts("@@begin 1 a|@@end", None), [Passed, Failed]);
    }

    #[test]
    fn trouble_at_exit_fails_a_run_whose_tests_passed() {
        let output = "@@begin 1 a|@@end|@@done";
        assert_eq!(verdicts(output, Some("status 134")), [Passed, Failed]);
        let leaky = format!("{output}|WARNING: ObjectDB instances leaked at exit");
        assert_eq!(verdicts(&leaky, None), [Passed, Failed]);
    }
}
