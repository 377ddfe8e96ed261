//! `cargo xtask test`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::godot::Godot;
use crate::installation::{self, Installation};
use crate::options::Tests;
use crate::stage::{self, Profile};
use crate::suite::{Kind, Suite, Tally};
use crate::target::{self, Target};
use crate::workspace::{self, Workspace};
use crate::{command, configuration, export, package};

pub fn run(workspace: &Workspace, tests: &Tests) -> Result<bool> {
    if tests.shipped {
        return run_shipped(workspace, tests);
    }
    if tests.targets {
        return run_targets(workspace, tests);
    }
    let filter = &tests.selection.filter;
    let mut tally = Tally::default();
    let godot = match Godot::locate() {
        Err(_) if tests.rust_only => None,
        found => Some(found?),
    };
    if !tests.godot_only {
        let spirv_val = (env::var_os("SPIRV_VAL").map(PathBuf::from))
            .or_else(|| godot.as_ref()?.spirv_val())
            .or_else(|| command::on_path("spirv-val"));
        section("rust", &mut tally, |tally| {
            run_rust_tests(workspace, filter, spirv_val, tally)
        })?;
    }
    if let Some(godot) = godot.as_ref().filter(|_| !tests.rust_only) {
        match &tests.zip {
            Some(zip) => stage::prepare_from_zip(workspace, godot, zip)?,
            None => stage::prepare(workspace, godot, Profile::Dev, &workspace.tests())?,
        }
        if godot.windows.is_some() && tests.zip.is_none() {
            package::Platform::named(package::WINDOWS)?.stage(workspace)?;
        }
        let chosen = tests.selection.configuration.map(std::slice::from_ref);
        for configuration in chosen.unwrap_or(configuration::ALL) {
            section(configuration.name, &mut tally, |tally| {
                let mut suite = Suite::new(workspace, godot, configuration, filter, tally);
                if configuration.name != configuration::EDITOR {
                    suite.run_tests()
                } else if godot.windows.is_none() && selects_editor_test(workspace, filter)? {
                    suite.run_methods(Kind::Test)
                } else {
                    Ok(())
                }
            })?;
        }
    }
    Ok(tally.conclude(filter))
}

/// Tests the add-on as it comes out of a zip: in exported games, and newly installed.
fn run_shipped(workspace: &Workspace, tests: &Tests) -> Result<bool> {
    let (filter, godot) = (&tests.selection.filter, &Godot::locate()?);
    let zip = &match &tests.zip {
        Some(zip) => zip.clone(),
        None => package::for_host(workspace, godot)?,
    };
    let mut tally = Tally::default();
    if tests.selection.configuration.is_none() && godot.windows.is_none() {
        section(installation::NAME, &mut tally, |tally| {
            Installation {
                workspace,
                godot,
                zip,
            }
            .run_tests(filter, tally);
            Ok(())
        })?;
    }
    // Exporting takes long, and would find nothing to run.
    if filter.split('/').next() == Some(installation::NAME) {
        return Ok(tally.conclude(filter));
    }
    export::prepare(workspace, godot, zip)?;
    let chosen = tests.selection.configuration.map(std::slice::from_ref);
    for configuration in chosen.unwrap_or(configuration::EXPORTS) {
        section(configuration.name, &mut tally, |tally| {
            let export = configuration.export.context("this is no export")?;
            export.make(workspace, godot)?;
            let mut suite = Suite::new(workspace, godot, configuration, filter, tally);
            suite.run_tests()
        })?;
    }
    Ok(tally.conclude(filter))
}

fn run_targets(workspace: &Workspace, tests: &Tests) -> Result<bool> {
    let godot = &Godot::locate()?;
    let filter = match tests.selection.filter.as_str() {
        "" if tests.short => "platforms/",
        filter => filter,
    };
    stage::prepare(workspace, godot, Profile::Dev, &workspace.tests())?;
    target::begin(workspace)?;
    let mut tally = Tally::default();
    let chosen = tests.selection.configuration.map(std::slice::from_ref);
    for configuration in chosen.unwrap_or(configuration::TARGETS) {
        let target = configuration.target.context("this is no target")?;
        if tests.short && matches!(target, Target::Narrow | Target::Arm64) {
            continue;
        }
        target.prepare(workspace, godot)?;
        section(configuration.name, &mut tally, |tally| {
            Suite::new(workspace, godot, configuration, filter, tally).run_tests()
        })?;
        if target == Target::Synchronization {
            section("spirv-cross", &mut tally, |tally| {
                // The short run has every built-in kernel, and none of the tests' odd shaders.
                let is_strict = tests.short;
                target::translate_modules(workspace, godot, is_strict, tally)
            })?;
        }
    }
    Ok(tally.conclude(filter))
}

/// The editor takes long to start, so it is left alone when it would have nothing to do.
fn selects_editor_test(workspace: &Workspace, filter: &str) -> Result<bool> {
    let cases = workspace.tests().join("cases");
    let filter = filter.split('[').next().unwrap_or(filter);
    for file in workspace::files(&cases.join("editor"))? {
        let name = workspace::relative(&file.with_extension(""), &cases);
        let text = fs::read_to_string(&file)?;
        let mut methods = text.lines().filter_map(|line| line.strip_prefix("func "));
        if methods.any(|method| format!("{name}::{method}").contains(filter)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn section(name: &str, all: &mut Tally, run: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
    let (start, mut own) = (Instant::now(), Tally::default());
    run(&mut own)?;
    let seconds = start.elapsed().as_secs_f32();
    let total = own.passed + own.failed.len();
    println!("{name}: {} of {total} in {seconds:.1} s", own.passed);
    all.passed += own.passed;
    all.failed.append(&mut own.failed);
    all.skipped += own.skipped;
    Ok(())
}

fn run_rust_tests(
    workspace: &Workspace,
    filter: &str,
    spirv_val: Option<PathBuf>,
    tally: &mut Tally,
) -> Result<()> {
    let arguments = ["test", "--workspace", "--no-fail-fast", "--quiet"];
    let mut cargo = workspace.cargo();
    cargo.args(arguments).args(["--", filter]);
    if let Some(program) = spirv_val {
        cargo.env("SPIRV_VAL", program);
    } else {
        println!("note: spirv-val is not on the PATH, so the Rust tests go without it");
    }
    let spawned = cargo.stdout(Stdio::piped()).spawn();
    let mut child = spawned.context("cannot start cargo")?;
    let output = child.stdout.take().context("cargo has no output")?;
    // Each test program's output is held back until its summary shows whether it matters.
    let mut held = String::new();
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let Some((passed, failed)) = parse_summary(&line) else {
            held += &(line + "\n");
            continue;
        };
        tally.passed += passed;
        if failed > 0 {
            print!("{held}");
            // A test program lists its failures last.
            let names = held.lines().rev().filter(|line| !line.is_empty());
            (names.take(failed)).for_each(|name| tally.fail(format!("rust: {}", name.trim())));
        }
        held.clear();
    }
    if !child.wait()?.success() && tally.failed.is_empty() {
        print!("{held}");
        tally.fail("rust: the tests did not build, or crashed");
    }
    Ok(())
}

/// Reads `test result: ok. 3 passed; 0 failed; ...`.
fn parse_summary(line: &str) -> Option<(usize, usize)> {
    let words: Vec<_> = line.strip_prefix("test result: ")?.split(' ').collect();
    Some((words.get(1)?.parse().ok()?, words.get(3)?.parse().ok()?))
}
