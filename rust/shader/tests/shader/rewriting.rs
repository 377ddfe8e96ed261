//! What a rewritten shader computes is tested on a device, by the Godot tests.

use compute_nodes_shader::{
    GlslOptions, Module, PortKind, RewriteError, RewriteOptions, Rewritten,
};
use spirv::Op;

use crate::repository;
use crate::support::{VERSIONS, assert_valid, compile_with, module, options};

fn rewrite(module: &Module) -> Rewritten {
    let module = module.specialize(&[]).unwrap();
    module.rewrite(&RewriteOptions::default()).unwrap()
}

fn count(rewritten: &Rewritten, op: Op) -> usize {
    let module = Module::parse(&rewritten.bytes).unwrap();
    let instructions = module.instructions().iter();
    instructions.filter(|i| i.class.opcode == op).count()
}

/// The result is valid, and has the same interface but for the hidden block.
fn assert_rewrites(bytes: &[u8], label: &str) {
    let original = Module::parse(bytes).unwrap_or_else(|error| panic!("{label}: {error}"));
    let original = original.specialize(&[]).unwrap();
    let options = RewriteOptions { max_sets: 16 };
    let rewritten = original
        .rewrite(&options)
        .unwrap_or_else(|error| panic!("{label}: {error}"));
    assert_valid(&rewritten.bytes, label);

    let module = Module::parse(&rewritten.bytes).unwrap();
    let mut interface = module.interface().clone();
    let place = (rewritten.set, rewritten.binding);
    let hidden = interface
        .ports
        .iter()
        .position(|p| (p.set, p.binding) == place);
    let PortKind::UniformBuffer(block) = interface.ports.remove(hidden.unwrap()).kind else {
        panic!("{label}: the hidden block is not a uniform block");
    };
    assert_eq!(block.fixed.size() as usize, rewritten.block_size());
    let mut expected = original.with_integer_atomics().interface().clone();
    expected.reads_group_count = false;
    for port in &mut expected.ports {
        port.access.read_only &= !port.access.stores;
        // The id has become a plain variable.
        (port.access.own_element, port.access.replaces_own) = Default::default();
    }
    assert_eq!(interface, expected, "{label}");

    let unknown_to_the_engine = [
        Op::ArrayLength,
        Op::String,
        Op::Line,
        Op::SourceExtension,
        Op::ModuleProcessed,
        Op::ExecutionModeId,
        Op::VectorExtractDynamic,
    ];
    for instruction in module.instructions() {
        let op = instruction.class.opcode;
        assert!(!unknown_to_the_engine.contains(&op), "{label}: {op:?}");
    }
}

#[test]
fn every_shader_in_the_repository_rewrites() {
    for shader in repository::shaders() {
        assert_rewrites(&shader.compile(GlslOptions::default()), &shader.label);
    }
}

#[test]
fn fixtures_rewrite_in_every_version_and_with_debug_info() {
    for shader in repository::fixtures() {
        for version in VERSIONS {
            for debug_info in [false, true] {
                let options = GlslOptions {
                    debug_info,
                    ..options(version)
                };
                let label = format!("{} {version:?} {debug_info}", shader.label);
                assert_rewrites(&shader.compile(options), &label);
            }
        }
    }
}

#[test]
fn the_block_joins_the_lowest_set() {
    let place = |declarations: &str| {
        let rewritten = rewrite(&module(&format!("{declarations} void main() {{}}")));
        (rewritten.set, rewritten.binding, rewritten.block_size())
    };
    assert_eq!(place(""), (0, 0, 48));
    let gaps = "layout(set = 3, binding = 1) uniform sampler a;
        layout(set = 2, binding = 0) uniform sampler b;
        layout(set = 2, binding = 2) uniform sampler c;";
    assert_eq!(place(gaps), (2, 1, 48));
}

#[test]
fn only_lengths_that_are_read_get_slots() {
    let blocks = (0..7).map(|n| format!("layout(binding = {n}) buffer B{n} {{ int v[]; }} b{n};"));
    let module = module(&format!(
        "{} void main() {{ b1.v[0] = b6.v.length() + b0.v.length() + b0.v.length()
            + b2.v.length() + b3.v.length() + b4.v.length(); }}",
        blocks.collect::<String>()
    ));
    let all = rewrite(&module);
    assert_eq!(
        (&all.lengths[..], all.block_size()),
        (&[0, 2, 3, 4, 6][..], 80)
    );
}

#[test]
fn cooperating_invocations_are_not_guarded() {
    for (body, guarded) in [
        ("", true),
        ("barrier();", false),
        ("subgroupElect();", false),
    ] {
        let rewritten = rewrite(&module(&format!(
            "#extension GL_KHR_shader_subgroup_basic : enable\nvoid main() {{ {body} }}"
        )));
        assert_eq!(rewritten.guarded, guarded, "{body}");
        assert_eq!(
            count(&rewritten, Op::BranchConditional),
            usize::from(guarded)
        );
    }
}

#[test]
fn the_unguarded_form_takes_the_same_block() {
    let module =
        module("layout(binding = 0) buffer A { int v[]; }; void main() { v[0] = v.length(); }");
    let unguarded = module.rewrite_unguarded(&Default::default()).unwrap();
    assert_valid(&unguarded.bytes, "unguarded");
    assert_eq!(count(&unguarded, Op::BranchConditional), 0);
    let expected = Rewritten {
        bytes: unguarded.bytes.clone(),
        guarded: false,
        ..rewrite(&module)
    };
    assert_eq!(unguarded, expected);
}

#[test]
fn a_print_with_no_log_is_dropped() {
    let source = "#extension GL_EXT_debug_printf : enable
        void main() { debugPrintfEXT(\"%u\", gl_WorkGroupID.x); }";
    let options = GlslOptions {
        debug_info: true,
        ..Default::default()
    };
    let rewritten = rewrite(&Module::parse(&compile_with(source, &options)).unwrap());
    assert_valid(&rewritten.bytes, "printf");
    assert_eq!(
        [Op::String, Op::ExtInst].map(|op| count(&rewritten, op)),
        [0, 0]
    );
}

#[test]
fn refusals_say_why() {
    let error = |source: &str| module(source).rewrite(&Default::default()).unwrap_err();
    assert_eq!(
        error("layout(set = 4, binding = 0) buffer A { int n; }; void main() {}"),
        RewriteError::NoSet {
            set: 4,
            max_sets: 4
        }
    );
    assert_eq!(
        error("layout(local_size_x_id = 0) in; void main() {}"),
        RewriteError::NotSpecialized
    );
    assert_eq!(
        error(
            "layout(binding = 0) buffer A { int v[]; } a[2]; void main() { a[0].v[0] = a[1].v.length(); }"
        ),
        RewriteError::UntraceableLength
    );
}
