//! Compiles and validates the tests' shaders.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};
use std::sync::Once;

use compute_nodes_shader::{GlslOptions, Module, compile_glsl};

pub const VERSIONS: [(u8, u8); 5] = [(1, 0), (1, 3), (1, 4), (1, 5), (1, 6)];

pub fn options(spirv_version: (u8, u8)) -> GlslOptions<'static> {
    GlslOptions {
        spirv_version,
        ..Default::default()
    }
}

/// Compiles `body` after a `#version` line.
pub fn compile_with(body: &str, options: &GlslOptions) -> Vec<u8> {
    compile_glsl(&format!("#version 450\n{body}"), options)
        .unwrap_or_else(|error| panic!("{error}\n{body}"))
}

pub fn compile(body: &str) -> Vec<u8> {
    compile_with(body, &GlslOptions::default())
}

pub fn module(body: &str) -> Module {
    Module::parse(&compile(body)).unwrap()
}

pub fn refusal(body: &str) -> String {
    Module::parse(&compile(body)).unwrap_err().to_string()
}

/// Runs `spirv-val` for the oldest Vulkan that takes this version of SPIR-V.
pub fn assert_valid(bytes: &[u8], label: &str) {
    let target = match bytes[5] {
        0..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    let program = std::env::var_os("SPIRV_VAL").unwrap_or("spirv-val".into());
    let spawned = Command::new(program)
        .args(["--target-env", target, "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = match spawned {
        Err(error) if error.kind() == ErrorKind::NotFound && std::env::var_os("CI").is_none() => {
            static NOTICE: Once = Once::new();
            // Written directly, as the test harness hides what `eprintln!` prints.
            let notice = b"skipped SPIR-V validation: install spirv-val or set SPIRV_VAL\n";
            return NOTICE.call_once(|| std::io::stderr().write_all(notice).unwrap());
        }
        spawned => spawned.expect("spirv-val should be on the PATH or at $SPIRV_VAL"),
    };
    child.stdin.take().unwrap().write_all(bytes).unwrap();
    let output = child.wait_with_output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{label}: {complaint}");
}
