//! `cargo xtask stress`: the random tests again and again, each time in a new process, the tests of
//! scale, and random actions in the editor.

use anyhow::Result;

use crate::configuration;
use crate::godot::Godot;
use crate::options::Stress;
use crate::stage::{self, Profile};
use crate::suite::{Kind, Suite, Tally};
use crate::workspace::Workspace;

const DEFAULT_CALLS: u64 = 1_000_000;
/// Few enough that a failure is quick to repeat.
const CALLS_PER_SEED: u64 = 25_000;
/// The editor gets one action for this many calls, as it is that much slower.
const CALLS_PER_ACTION: u64 = 1000;
const CALLS_PER_EDITOR_SEED: u64 = 250 * CALLS_PER_ACTION;

pub fn run(workspace: &Workspace, selection: &Stress) -> Result<bool> {
    let godot = Godot::locate()?;
    stage::prepare(workspace, &godot, Profile::Dev, &workspace.tests())?;
    let chosen = selection.configuration.map(std::slice::from_ref);
    let games = (chosen.unwrap_or(configuration::ALL).iter())
        .filter(|configuration| configuration.name != configuration::EDITOR);
    let total = selection.calls.unwrap_or(DEFAULT_CALLS);
    let mut tally = Tally::default();
    for (round, configuration) in (0..total.div_ceil(CALLS_PER_SEED)).zip(games.clone().cycle()) {
        let seed = selection.seed + round;
        let calls = CALLS_PER_SEED.min(total - round * CALLS_PER_SEED);
        println!(
            "--config {} --seed {seed} --calls {calls}",
            configuration.name
        );
        Suite::new(workspace, &godot, configuration, "random_calls", &mut tally)
            .with_arguments(&[format!("--seed={seed}"), format!("--calls={calls}")])
            .run_tests()?;
        if !tally.failed.is_empty() {
            break;
        }
    }
    if selection.calls.is_none() && tally.failed.is_empty() && games.clone().next().is_some() {
        let configuration = selection.configuration.unwrap_or(&configuration::ALL[0]);
        Suite::new(
            workspace,
            &godot,
            configuration,
            "stress/test_scale",
            &mut tally,
        )
        .run_methods(Kind::Test)?;
    }
    let editors = (chosen.unwrap_or(configuration::ALL).iter())
        .filter(|configuration| configuration.name == configuration::EDITOR);
    for (round, editor) in (0..total.div_ceil(CALLS_PER_EDITOR_SEED)).zip(editors.cycle()) {
        if !tally.failed.is_empty() {
            break;
        }
        let (seed, calls) = (selection.seed + round, CALLS_PER_EDITOR_SEED.min(total));
        println!("--config {} --seed {seed} --calls {calls}", editor.name);
        let actions = calls / CALLS_PER_ACTION;
        Suite::new(workspace, &godot, editor, "random_actions", &mut tally)
            .with_arguments(&[format!("--seed={seed}"), format!("--actions={actions}")])
            .run_methods(Kind::Test)?;
    }
    Ok(tally.conclude("random_"))
}
