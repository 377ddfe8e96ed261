//! Checks that the extension's modules use each other in one direction only.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::workspace;

/// Fails if a module under `sources` names one that `lib.rs` declares after it.
pub fn check(sources: &Path) -> Result<()> {
    let root = fs::read_to_string(sources.join("lib.rs"))?;
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    ensure!(!layers.is_empty(), "lib.rs declares no module");
    let mut faults = Vec::new();
    for file in workspace::files(sources)? {
        let path = workspace::relative(&file, sources);
        if path != "lib.rs" {
            faults.extend(upward_uses(&layers, &path, &fs::read_to_string(&file)?));
        }
    }
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

fn upward_uses(layers: &[&str], path: &str, source: &str) -> Vec<String> {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let own = module.split('/').next().unwrap_or(module);
    let Some(level) = layers.iter().position(|layer| *layer == own) else {
        return vec![format!("{path} is in no layer that lib.rs declares")];
    };
    let code: String = source
        .lines()
        .flat_map(|line| line.split("//").next())
        .flat_map(str::split_whitespace)
        .collect();
    let climb = "super::".repeat(module.split('/').count());
    ["crate::", &climb]
        .into_iter()
        .flat_map(|root| code.split(root).skip(1).flat_map(first_segments))
        .filter(|used| layers[level + 1..].contains(used))
        .map(|used| format!("{path} uses `{used}`, which is a layer above `{own}`"))
        .collect()
}

/// `a` of `a::b`, or `a` and `c` of `{a::{b}, c}`.
fn first_segments(path: &str) -> Vec<&str> {
    let word = |from: usize| {
        let mut words =
            path[from..].split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.next().unwrap_or_default()
    };
    let mut found = vec![word(0)];
    let mut depth = 0;
    for (index, letter) in path.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (..=0, _) => break,
            (1, '{' | ',') => found.push(word(index + 1)),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::upward_uses;

    const LAYERS: &[&str] = &["log", "device", "classes"];

    #[test]
    fn every_spelling_of_an_upward_use_is_found() {
        for (path, source) in [
            ("device/gpu.rs", "use crate::classes::Job;"),
            (
                "device/gpu.rs",
                "use crate::{\n    log::{a, b},\n    classes,\n};",
            ),
            ("device/gpu.rs", "fn f() { super::super::classes::f() }"),
            ("device/mod.rs", "use super::classes;"),
            ("device.rs", "use super::classes;"),
        ] {
            let fault = format!("{path} uses `classes`, which is a layer above `device`");
            assert_eq!(upward_uses(LAYERS, path, source), [fault]);
        }
    }

    #[test]
    fn lower_layers_siblings_and_comments_pass() {
        let source = "use crate::{device, log::{classes}};\nuse super::classes; // crate::classes";
        assert_eq!(upward_uses(LAYERS, "device/gpu.rs", source), [""; 0]);
    }
}
