use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_cpu::{Binding, Dispatch, Format, Image, Numeric, Pool, Program, Sampler, check};
use compute_nodes_shader::{GlslOptions, Module, PortKind, compile_glsl};

use crate::support::{Random, groups, module, spirv, writable};

#[track_caller]
fn assert_refused(source: &str, fragment: &str) {
    let module = module(source);
    let refusal = check(&module).unwrap_err();
    assert!(refusal.to_string().contains(fragment), "{refusal}");
    assert_eq!(Program::compile(&module).unwrap_err(), refusal);
}

#[test]
fn a_refusal_names_the_feature() {
    let with = |extension: &str, rest: &str| format!("#extension {extension} : require\n{rest}");
    assert_refused(
        &with("GL_ARB_gpu_shader_int64", "void main() { int64_t x = 1; }"),
        "64-bit integers",
    );
    assert_refused(
        &with(
            "GL_EXT_shader_explicit_arithmetic_types",
            "void main() { float16_t x = 1.0hf; }",
        ),
        "16-bit floats",
    );
    assert_refused(
        &with(
            "GL_EXT_shader_realtime_clock",
            "void main() { uvec2 x = clockRealtime2x32EXT(); }",
        ),
        "OpReadClockKHR",
    );
    assert_refused(
        "layout(binding = 0) uniform sampler2DShadow s; void main() {}",
        "shadow samplers",
    );
    assert_refused(
        "layout(binding = 0) uniform sampler2DMS s; void main() {}",
        "multisampled images",
    );
    assert_refused(
        "layout(binding = 0) uniform sampler1D s; void main() {}",
        "1D images",
    );
    assert_refused(
        "layout(binding = 0) buffer B { uint x; } b[2]; void main() {}",
        "arrays of buffer blocks",
    );
}

#[test]
fn a_refusal_names_the_limit() {
    assert_refused(
        "layout(local_size_x = 64, local_size_y = 32) in; void main() {}",
        "1024 invocations",
    );
    assert_refused(
        "shared vec4 big[70000]; void main() { big[0].x = 1.0; }",
        "1048576 bytes of shared memory",
    );
    assert_refused(
        "void main() { float big[70000]; big[gl_LocalInvocationIndex] = 1.0; }",
        "262144 bytes of arrays",
    );
    let doubling: String = (1..40)
        .map(|n| format!("void f{n}() {{ f{0}(); f{0}(); }}\n", n - 1))
        .collect();
    assert_refused(
        &format!("void f0() {{}} {doubling} void main() {{ f39(); }}"),
        "once its calls are inlined",
    );
}

const VARIED: &str = "#extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 20) in;
    struct Item { vec3 at; mat2 turn; double mass; };
    layout(binding = 0) buffer Data { uint count; Item items[]; };
    layout(binding = 1, r32ui) uniform uimage2D counts;
    layout(binding = 2) uniform samplerCube skies[2];
    shared float tile[20];
    const float TABLE[5] = float[](1.0, 2.0, 3.0, 4.0, 5.0);
    float walk(inout vec3 at, uint steps) {
        float trail[6];
        for (uint n = 0u; n < steps; n++) {
            switch (n) { case 1u: continue; case 2u: at = cross(at, at.yzx); default: trail[n] = TABLE[n]; }
            if (at.x > 3.0 && at[n] < 2.0) return trail[steps];
        }
        return length(at);
    }
    void main() {
        uint i = gl_GlobalInvocationID.x;
        Item item = items[i];
        tile[gl_LocalInvocationIndex] = walk(item.at, i) + float(item.mass * 2.0);
        barrier();
        item.turn = inverse(item.turn) * textureLod(skies[i % 2u], item.at, tile[3]).x;
        items[atomicAdd(count, subgroupAdd(i))] = item;
        imageStore(counts, ivec2(i), uvec4(imageAtomicMax(counts, imageSize(counts) - 1, i)));
    }";

#[test]
fn debug_information_and_newer_versions_are_accepted() {
    for spirv_version in [(1, 3), (1, 6)] {
        let options = GlslOptions {
            spirv_version,
            debug_info: true,
            ..GlslOptions::default()
        };
        let bytes = compile_glsl(&format!("#version 450\n{VARIED}"), &options).unwrap();
        Program::compile(&Module::parse(&bytes).unwrap()).unwrap();
    }
}

/// `MUTATIONS=50000` tries more of them.
#[test]
fn a_damaged_module_is_refused_or_runs_safely() {
    let count = std::env::var("MUTATIONS").map_or(1500, |count| count.parse().unwrap());
    let original: Vec<u32> = bytemuck::pod_collect_to_vec(&spirv(VARIED));
    let (mut random, pool) = (Random(4), Pool::new(1));
    let (mut refused, mut ran) = (0, 0);
    for _ in 0..count {
        let mut words = original.clone();
        for _ in 0..=random.below(2) {
            let at = 5 + random.below(words.len() - 5);
            words[at] = match random.below(4) {
                0 => words[at] ^ 1 << random.below(32),
                1 => words[at]
                    .wrapping_add(random.below(9) as u32)
                    .wrapping_sub(4),
                _ => random.below(original[3] as usize) as u32,
            };
        }
        let Ok(module) = Module::parse(bytemuck::cast_slice(&words)) else {
            continue;
        };
        let Ok(program) = Program::compile(&module) else {
            refused += 1;
            continue;
        };
        let mut memory: Vec<u32> = (0..6 * 16 + 2).map(|n| n % 7).collect();
        let texels = writable(&mut memory[1..=6 * 16]);
        let image = Image {
            texels,
            format: Format::new(1, 32, Numeric::Uint).unwrap(),
            size: [4, 4, 6],
            levels: 1,
        };
        let bindings = module.interface().ports.iter().flat_map(|port| {
            let binding = match port.kind {
                PortKind::StorageBuffer(_) | PortKind::UniformBuffer(_) => Binding::Buffer(texels),
                PortKind::SampledTexture(_) => Binding::SampledTexture(image, Sampler::default()),
                _ => Binding::Image(image),
            };
            std::iter::repeat_n(binding, port.count.min(8) as usize)
        });
        let (bindings, polls) = (bindings.collect::<Vec<_>>(), AtomicU32::new(0));
        let dispatch = Dispatch {
            bindings: &bindings,
            ..groups([3, 1, 1])
        };
        ran += u32::from(
            program
                .run(&pool, &dispatch, &|| polls.fetch_add(1, Relaxed) > 3)
                .is_ok(),
        );
        assert_eq!([memory[0], memory[6 * 16 + 1]], [0, (6 * 16 + 1) % 7]);
    }
    assert!(
        refused > count / 50 && ran > count / 50,
        "{refused} refused, {ran} ran"
    );
}
