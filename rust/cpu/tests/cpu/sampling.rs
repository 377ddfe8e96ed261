use compute_nodes_cpu::Filter::{self, Linear, Nearest};
use compute_nodes_cpu::{Binding, Bytes, Format, Image, Numeric, Repeat, Sampler};

use crate::support::{groups, programs, run_bound, writable};

/// A one-channel texture whose texels hold their own index, across all its levels.
#[derive(Clone, Copy)]
struct Texture {
    kind: &'static str,
    size: [u32; 3],
    levels: u32,
    sampler: Sampler,
}

const FLAT: Texture = Texture {
    kind: "sampler2D",
    size: [4, 2, 1],
    levels: 3,
    sampler: sampler(Linear, Repeat::Clamp),
};

const fn sampler(filter: Filter, repeat: Repeat) -> Sampler {
    Sampler {
        filter,
        mip_filter: filter,
        repeat,
    }
}

fn image(texels: &[f32], size: [u32; 3], levels: u32) -> Image<'_> {
    let texels = Bytes::read_only(bytemuck::cast_slice(texels));
    Image {
        texels,
        format: Format::new(1, 32, Numeric::Float).unwrap(),
        size,
        levels,
    }
}

/// `expression` may use the invocation's index `i`, and the declared ports.
#[track_caller]
fn assert_reads(declarations: &str, bindings: &[Binding], expression: &str, expected: &[f32]) {
    let source = format!(
        "layout(local_size_x = {}) in;
        layout(set = 1, binding = 0) buffer Out {{ float results[]; }};
        {declarations}
        void main() {{ int i = int(gl_LocalInvocationIndex); results[i] = float({expression}); }}",
        expected.len()
    );
    for program in programs(&source) {
        let mut results = vec![-1f32; expected.len()];
        run_bound(
            &program,
            groups([1; 3]),
            &[bindings, &[Binding::Buffer(writable(&mut results))]].concat(),
        )
        .unwrap();
        assert!(
            results
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "{expression}: {results:?}"
        );
    }
}

impl Texture {
    #[track_caller]
    fn reads(self, expression: &str, expected: &[f32]) {
        let texels: Vec<f32> = (0..100u8).map(f32::from).collect();
        let binding = Binding::SampledTexture(image(&texels, self.size, self.levels), self.sampler);
        assert_reads(
            &format!("layout(binding = 0) uniform {} t;", self.kind),
            &[binding],
            expression,
            expected,
        );
    }
}

#[test]
fn each_repeat_mode_wraps() {
    let along_x = "texture(t, vec2((float(i) - 2.5) / 4.0, 0.25)).x";
    let with = |filter, repeat| Texture {
        sampler: sampler(filter, repeat),
        ..FLAT
    };
    with(Nearest, Repeat::Clamp).reads(along_x, &[0., 0., 0., 0., 1., 2., 3., 3., 3.]);
    with(Nearest, Repeat::Repeat).reads(along_x, &[1., 2., 3., 0., 1., 2., 3., 0., 1.]);
    with(Nearest, Repeat::Mirror).reads(along_x, &[2., 1., 0., 0., 1., 2., 3., 3., 2.]);
    let between = "texture(t, vec2((float(i) - 0.25) / 4.0, 0.5)).x";
    with(Linear, Repeat::Clamp).reads(between, &[2., 2.25, 3.25, 4.25, 5.]);
    with(Linear, Repeat::Repeat).reads(between, &[4.25, 2.25, 3.25, 4.25, 4.25]);
}

#[test]
fn wild_coordinates_stay_in_the_image() {
    let wild = "vec3(float[](1e30, -1e30, 1.0 / float(i - 2), 0.0 / float(i - 3))[i], 0.3, 0.2)";
    for repeat in [Repeat::Clamp, Repeat::Repeat, Repeat::Mirror] {
        for kind in ["sampler3D", "samplerCube", "sampler2DArray"] {
            let texture = Texture {
                kind,
                size: [2, 2, 6],
                levels: 1,
                sampler: sampler(Linear, repeat),
            };
            texture.reads(
                &format!("textureLod(t, {wild}, {wild}.x).x > 23.0"),
                &[0.0; 4],
            );
        }
    }
}

#[test]
fn mip_levels_are_picked_and_blended() {
    let by_level = "textureLod(t, vec2(0.125, 0.25), float(i) * 0.75 - 0.75).x";
    FLAT.reads(by_level, &[0., 0., 6., 9., 10.]);
    Texture {
        sampler: sampler(Nearest, Repeat::Clamp),
        ..FLAT
    }
    .reads(by_level, &[0., 0., 8., 8., 10.]);
    FLAT.reads(
        "textureGrad(t, vec2(0.125, 0.25), vec2(0.25 * float(1 << i), 0), vec2(0)).x",
        &[0., 8., 10.],
    );
    FLAT.reads("texelFetch(t, ivec2(1, 0), i).x", &[1., 9., 0., 0.]);
    FLAT.reads(
        "textureSize(t, i).x * 10 + textureSize(t, i).y + textureQueryLevels(t) * 100",
        &[342., 321., 311.],
    );
}

#[test]
fn offsets_projection_and_gathering() {
    FLAT.reads(
        "textureOffset(t, vec2(0.125, 0.25), ivec2(2, 1))[i]",
        &[6., 0., 0., 1.],
    );
    FLAT.reads(
        "texelFetchOffset(t, ivec2(i, 0), 0, ivec2(1, 1)).x",
        &[5., 6.],
    );
    FLAT.reads("textureProj(t, vec3(0.75, 1.5, 2.0)).x", &[5.]);
    FLAT.reads("textureGather(t, vec2(0.5))[i]", &[5., 6., 2., 1.]);
    FLAT.reads(
        "textureGatherOffset(t, vec2(0.5), ivec2(i, 0)).y + textureGather(t, vec2(0.5), 3).x",
        &[7., 8.],
    );
    let offsets = "ivec2[](ivec2(0), ivec2(1, 0), ivec2(0, 1), ivec2(-1, 0))";
    FLAT.reads(
        &format!("textureGatherOffsets(t, vec2(0.5), {offsets})[i]"),
        &[1., 2., 5., 0.],
    );
}

#[test]
fn volumes_blend_slices_and_arrays_do_not() {
    let volume = Texture {
        kind: "sampler3D",
        size: [2, 2, 2],
        levels: 2,
        ..FLAT
    };
    volume.reads(
        "texture(t, vec3(0.25, 0.5, float(i) * 0.25)).x",
        &[1., 1., 3., 5., 5.],
    );
    volume.reads(
        "textureLod(t, vec3(0.9), 1.0).x + textureSize(t, 1).z",
        &[9.],
    );
    let array = Texture {
        kind: "sampler2DArray",
        ..volume
    };
    array.reads(
        "texture(t, vec3(0.25, 0.5, float(i) * 0.8 - 1.0)).x",
        &[1., 1., 5., 5., 5.],
    );
    array.reads("textureLod(t, vec3(0.5, 0.5, i), 1.0).x", &[8., 9.]);
}

#[test]
fn cubes_have_no_seams() {
    let cube = Texture {
        kind: "samplerCube",
        size: [2, 2, 6],
        levels: 1,
        ..FLAT
    };
    let first_texels = "vec3[](vec3(2, 1, 1), vec3(-2, 1, -1), vec3(-1, 2, -1), vec3(-1, -2, 1), vec3(-1, 1, 2), vec3(1, 1, -2))";
    cube.reads(
        &format!("texture(t, {first_texels}[i]).x"),
        &[0., 4., 8., 12., 16., 20.],
    );
    // +X meets +Z between texels 0 and 17, and those two meet texel 11 of +Y at a corner.
    cube.reads(
        "texture(t, vec3(1.0 + float(i - 1) * 1e-6, 0.5, 1.0)).x",
        &[8.5; 3],
    );
    cube.reads(
        "texture(t, vec3(1.0) + vec3(equal(ivec3(i), ivec3(0, 1, 2))) * 1e-6).x",
        &[28.0 / 3.0; 3],
    );
    let cubes = Texture {
        kind: "samplerCubeArray",
        size: [2, 2, 12],
        ..cube
    };
    cubes.reads(
        "texture(t, vec4(-2, 1, -1, i)).x + textureSize(t, 0).z * 100",
        &[204., 228., 228.],
    );
}

#[test]
fn separate_textures_and_samplers_combine() {
    let (first, second) = ([1.0, 2.0], [10.0, 20.0]);
    let bindings = [
        Binding::Image(image(&first, [2, 1, 1], 1)),
        Binding::Image(image(&second, [2, 1, 1], 1)),
        Binding::Sampler(sampler(Nearest, Repeat::Clamp)),
        Binding::Sampler(sampler(Linear, Repeat::Clamp)),
    ];
    let declarations = "layout(binding = 0) uniform texture2D textures[2];
        layout(binding = 1) uniform sampler samplers[2];
        float middle(texture2D t, sampler s) { return texture(sampler2D(t, s), vec2(0.5)).x; }";
    assert_reads(
        declarations,
        &bindings,
        "middle(textures[i / 2], samplers[i % 2])",
        &[2., 1.5, 20., 15., 0.],
    );
}
