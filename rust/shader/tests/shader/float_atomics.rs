//! What the emulation computes is tested on a device, by the Godot tests.

use compute_nodes_shader::{Capability, Demands, Module};

use crate::support::{VERSIONS, assert_valid, compile_with, options};

const EXTENSIONS: &str = "#extension GL_EXT_shader_atomic_float : require
    #extension GL_EXT_shader_atomic_float2 : require
    #extension GL_KHR_memory_scope_semantics : require\n";

/// The capabilities of the rewritten shader, which is valid in each version.
fn capabilities(source: &str) -> Vec<Capability> {
    let of_version = |version| {
        let bytes = compile_with(&format!("{EXTENSIONS}{source}"), &options(version));
        let module = Module::parse(&bytes).unwrap().specialize(&[]).unwrap();
        let rewritten = module.rewrite(&Default::default()).unwrap();
        assert_valid(&rewritten.bytes, &format!("{version:?} {source}"));
        Demands::of(&rewritten.bytes).unwrap().capabilities
    };
    let [_, imported, ..] = VERSIONS.map(of_version);
    imported
}

#[test]
fn atomics_on_buffers_and_shared_memory_need_no_capability() {
    for source in [
        "layout(binding = 0) buffer A { float sum; }; void main() { atomicAdd(sum, 1.0); }",
        "shared float sum; void main() { sum = 0.0; barrier(); atomicMax(sum, atomicMin(sum, 2.0)); }",
        "shared vec3 sums[4]; void main() { vec3 all[4] = sums; sums = all; atomicAdd(sums[gl_LocalInvocationIndex].y, 1.0); }",
        "layout(binding = 0) buffer A { float v[]; };
        void main() {
            for (int i = 0; atomicAdd(v[i], 1.0) < 3.0 && i < v.length(); i += int(atomicExchange(v[0], 2.0))) {}
            atomicStore(v[1], atomicLoad(v[2], gl_ScopeDevice, 0, 0), gl_ScopeDevice, 0, 0);
        }",
        "struct S { mat3 turn; vec4 force; float mass[2]; uint hits; };
        layout(binding = 0) buffer A { vec2 head; S items[]; };
        layout(binding = 1) buffer B { S others[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            S item = items[i];
            others[i] = item;
            items[i] = others[0];
            items[i].turn[1][i] = head.y;
            atomicAdd(items[i].force[i], atomicAdd(items[i].mass[i], float(atomicAdd(items[0].hits, 1u))));
        }",
    ] {
        assert_eq!(capabilities(source), [Capability::Shader], "{source}");
    }
}

#[test]
fn the_others_keep_theirs() {
    for source in [
        "layout(binding = 0, r32f) uniform image2D heat; layout(binding = 1) buffer A { float sum; };
        void main() { atomicAdd(sum, imageAtomicAdd(heat, ivec2(0), 1.0)); }",
        "layout(binding = 0) buffer A { mat2 sums; }; void main() { atomicAdd(sums[0][1], 1.0); }",
    ] {
        let kept = capabilities(source).contains(&Capability::AtomicFloat32AddEXT);
        assert!(kept, "{source}");
    }
}
