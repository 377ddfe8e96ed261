//! Running GDScript tests or benchmarks in one configuration, and counting the results.

use std::fmt::Display;

use anyhow::Result;

use crate::configuration::Configuration;
use crate::godot::Godot;
use crate::transcript::{Event, IDLE_LIMIT, Outcome, Transcript, Verdict};
use crate::workspace::{self, Workspace};
use crate::{log, watchdog};

/// A failure that repeats every frame would otherwise bury the rest of the report.
const MOST_LINES_SHOWN: usize = 60;
const EXIT_MARKER: &str = "EXIT TEST DONE";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Test,
    Bench,
}

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    /// The names of the tests that failed.
    pub failed: Vec<String>,
    pub skipped: usize,
}

impl Tally {
    pub fn fail(&mut self, name: impl Display) {
        println!("FAIL {name}");
        self.failed.push(name.to_string());
    }

    /// Prints the last lines of a run, and returns whether the run succeeded.
    pub fn conclude(mut self, filter: &str) -> bool {
        if self.passed + self.failed.len() + self.skipped == 0 {
            self.fail(format!("nothing matches `{filter}`"));
        }
        println!("{} passed, {} failed", self.passed, self.failed.len());
        // Only the end of a long log may be kept.
        for failure in &self.failed {
            println!("    {failure}");
        }
        self.failed.is_empty()
    }
}

pub struct Suite<'a> {
    workspace: &'a Workspace,
    godot: &'a Godot,
    configuration: &'a Configuration,
    filter: &'a str,
    arguments: &'a [String],
    tally: &'a mut Tally,
}

impl<'a> Suite<'a> {
    pub fn new(
        workspace: &'a Workspace,
        godot: &'a Godot,
        configuration: &'a Configuration,
        filter: &'a str,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            workspace,
            godot,
            configuration,
            filter,
            arguments: &[],
            tally,
        }
    }

    /// Gives the scripts more user arguments.
    pub fn with_arguments(self, arguments: &'a [String]) -> Self {
        Self { arguments, ..self }
    }

    pub fn run_tests(&mut self) -> Result<()> {
        self.run_methods(Kind::Test)?;
        self.run_exit_scripts()
    }

    /// Runs the methods of `tests/cases` or `tests/benches`. When one takes the process down, the
    /// rest run in a new one.
    pub fn run_methods(&mut self, kind: Kind) -> Result<()> {
        let configuration = self.configuration;
        let word = if kind == Kind::Test { "test" } else { "bench" };
        let mut first = 0;
        loop {
            let script = "res://runner/run.gd";
            let mut command =
                configuration.command(self.godot, self.workspace, script, kind == Kind::Test)?;
            command.arg(format!("--kind={word}"));
            command.arg(format!("--filter={}", self.filter));
            command.arg(format!("--first={first}")).args(self.arguments);
            let mut name = format!("{word}-{}", configuration.name);
            if first > 0 {
                name += &format!("-from-{first}");
            }

            let mut transcript = Transcript::new(configuration.engine_faults());
            let fault = watchdog::watch(command, &self.workspace.log(&name), IDLE_LIMIT, |line| {
                match transcript.read(line)? {
                    Event::Began { limit } => return Some(limit),
                    Event::Ended(outcome) => self.record(outcome),
                    Event::Said(text) => {
                        println!("{text}");
                        return None;
                    }
                }
                Some(IDLE_LIMIT)
            })?;
            let interrupted = transcript.is_in_test();
            for outcome in transcript.finish(fault, configuration.noise) {
                self.record(outcome);
            }
            if !interrupted {
                if kind == Kind::Test && configuration.has_device && !transcript.validation_loaded {
                    self.report_missing_validation();
                }
                return Ok(());
            }
            first += transcript.begun;
        }
    }

    /// Runs each script of `tests/exits` as a process of its own.
    pub fn run_exit_scripts(&mut self) -> Result<()> {
        let configuration = self.configuration;
        let project = self.workspace.tests();
        for file in workspace::files(&project.join("exits"))? {
            let path = workspace::relative(&file, &project);
            let Some(name) = (path.strip_suffix(".gd")).filter(|name| name.contains(self.filter))
            else {
                continue;
            };
            let script = format!("res://{path}");
            let mut command = configuration.command(self.godot, self.workspace, &script, true)?;
            command.args(self.arguments);
            let log_file = self
                .workspace
                .log(&format!("{name}-{}", configuration.name));
            let (lines, fault) = watchdog::collect(command, &log_file, IDLE_LIMIT)?;
            let lines = log::without_engine_faults(name, &lines, configuration.engine_faults());
            let review = log::review(&lines, &[], configuration.noise);
            let mut failures = Vec::from_iter(fault);
            if !lines.iter().any(|line| line == EXIT_MARKER) {
                failures.push(format!("it never printed {EXIT_MARKER}"));
            }
            let (verdict, lines) = if review.has_problem || !failures.is_empty() {
                (Verdict::Failed, [failures, review.lines].concat())
            } else {
                (Verdict::Passed, Vec::new())
            };
            self.record(Outcome {
                name: name.to_owned(),
                verdict,
                lines,
            });
        }
        Ok(())
    }

    fn report_missing_validation(&mut self) {
        let name = self.configuration.name;
        if self.godot.has_validation_layer() {
            (self.tally).fail(format!(
                "{name}: the Vulkan validation layer was not loaded"
            ));
        } else {
            println!("note: {name}: no sign of the Vulkan validation layer; is it installed?");
        }
    }

    fn record(&mut self, outcome: Outcome) {
        let title = format!("{}: {}", self.configuration.name, outcome.name);
        match &outcome.verdict {
            Verdict::Passed => {
                self.tally.passed += 1;
                if !outcome.lines.is_empty() {
                    println!("ok   {title}");
                }
            }
            Verdict::Skipped(reason) => {
                self.tally.skipped += 1;
                println!("skip {title}: {reason}");
            }
            Verdict::Failed => self.tally.fail(&title),
        }
        for line in outcome.lines.iter().take(MOST_LINES_SHOWN) {
            println!("    {line}");
        }
        if outcome.lines.len() > MOST_LINES_SHOWN {
            let logs = self.workspace.target.join("logs");
            println!("    ... the rest is in {}", logs.display());
        }
    }
}
