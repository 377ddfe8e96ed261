use compute_nodes_cpu::Numeric::{self, *};
use compute_nodes_cpu::{Binding, Format, Image, IndexKind, RunError};
use half::f16;

use crate::support::{bits, groups, program, programs, run_bound, writable};

/// Stores `color` in a row of 20 texels and loads it back. Gives a texel's bytes, and what was read.
fn round_trip(
    format: Format,
    qualifier: &str,
    prefix: &str,
    color: [u32; 4],
) -> (Vec<u8>, [u32; 4]) {
    let source = format!(
        "layout(local_size_x = 20) in;
        layout(binding = 0, {qualifier}) uniform {prefix}image2D image;
        layout(binding = 1) buffer Colors {{ {prefix}vec4 colors[]; }};
        void main() {{
            int i = int(gl_LocalInvocationIndex);
            imageStore(image, ivec2(i, 0), colors[i]);
            colors[i] = imageLoad(image, ivec2(i, 0));
        }}"
    );
    let size = format.texel_bytes() as usize;
    let [portable, best] = programs(&source).map(|program| {
        let (mut bytes, mut colors) = (vec![0u8; 20 * size], [color; 20]);
        let image = Image {
            texels: writable(&mut bytes),
            format,
            size: [20, 1, 1],
            levels: 1,
        };
        run_bound(
            &program,
            groups([1; 3]),
            &[
                Binding::Image(image),
                Binding::Buffer(writable(&mut colors)),
            ],
        )
        .unwrap();
        assert!(
            bytes == bytes[..size].repeat(20) && colors == [colors[0]; 20],
            "{qualifier}"
        );
        (bytes[..size].to_vec(), colors[0])
    });
    assert_eq!(portable, best, "{qualifier}");
    best
}

/// The bits that a channel stores for `x`, and the word that they read as.
fn channel(numeric: Numeric, width: u32, x: f32) -> (u32, u32) {
    let normalised = |low: f32, steps: u32| {
        let code = (x.clamp(low, 1.0) * steps as f32).round();
        (code as i32 as u32, (code / steps as f32).to_bits())
    };
    match (numeric, width) {
        (Unorm, _) => normalised(0.0, (1 << width) - 1),
        (Snorm, _) => normalised(-1.0, (1 << (width - 1)) - 1),
        (Float, 16) => (
            f16::from_f32(x).to_bits().into(),
            f16::from_f32(x).to_f32().to_bits(),
        ),
        (Float, _) => (x.to_bits(), x.to_bits()),
        (Int, _) => ((x * 50.0) as i32 as u32, (x * 50.0) as i32 as u32),
        _ => ((x.abs() * 90.0) as u32, (x.abs() * 90.0) as u32),
    }
}

#[test]
fn every_plain_format_stores_and_loads() {
    let color = [0.31f32, -0.71, 1.9, 0.61];
    let kinds = [
        (Unorm, "", ""),
        (Snorm, "_snorm", ""),
        (Float, "f", ""),
        (Uint, "ui", "u"),
        (Int, "i", "i"),
    ];
    let mut formats = 0;
    for (numeric, suffix, prefix) in kinds {
        for (channels, width) in [1, 2, 4]
            .into_iter()
            .flat_map(|channels| [8, 16, 32].map(|width| (channels, width)))
        {
            let Some(format) = Format::new(channels as u32, width, numeric) else {
                continue;
            };
            let qualifier = format!("{}{width}{suffix}", &"rgba"[..channels]);
            let stored = color.map(|x| channel(numeric, width, x));
            let given = if prefix.is_empty() {
                color.map(f32::to_bits)
            } else {
                stored.map(|(_, word)| word)
            };
            let bytes = stored[..channels]
                .iter()
                .flat_map(|(code, _)| code.to_le_bytes()[..width as usize / 8].to_vec());
            let mut read = [0, 0, 0, if prefix.is_empty() { 1f32.to_bits() } else { 1 }];
            read[..channels].copy_from_slice(&stored.map(|(_, word)| word)[..channels]);
            assert_eq!(
                round_trip(format, &qualifier, prefix, given),
                (bytes.collect(), read),
                "{qualifier}"
            );
            formats += 1;
        }
    }
    assert_eq!(formats, 36);
}

#[test]
fn packed_formats_store_and_load() {
    let float = |format, qualifier, color: [f32; 4]| {
        let (bytes, read) = round_trip(format, qualifier, "", color.map(f32::to_bits));
        (
            u32::from_le_bytes(bytes.try_into().unwrap()),
            read.map(f32::from_bits),
        )
    };
    let color = [1.0, 0.0, 341.0 / 1023.0, 2.0 / 3.0];
    assert_eq!(
        float(Format::RGB10_A2, "rgb10_a2", color),
        (1023 | 341 << 20 | 2 << 30, color)
    );
    let packed = (15 << 6 | 32) | (17 << 5 | 8) << 22;
    assert_eq!(
        float(
            Format::R11F_G11F_B10F,
            "r11f_g11f_b10f",
            [1.5, -2.0, 5.0, 0.0]
        ),
        (packed, [1.5, 0.0, 5.0, 1.0])
    );
    assert_eq!(
        round_trip(Format::RGB10_A2_UINT, "rgb10_a2ui", "u", [1, 1000, 3, 2]).1,
        [1, 1000, 3, 2]
    );
    let (texel, read) = float(
        Format::new(4, 8, Srgb).unwrap(),
        "rgba8",
        [0.2158, 0.001, 1.0, 0.2],
    );
    assert_eq!(texel.to_le_bytes(), [128, 3, 255, 51]);
    assert!((read[0] - 0.215_86).abs() < 1e-5 && read[2..] == [1.0, 0.2]);
}

fn uints(texels: &mut [u32], size: [u32; 3]) -> Binding<'_> {
    Binding::Image(Image {
        texels: writable(texels),
        format: Format::new(1, 32, Uint).unwrap(),
        size,
        levels: 1,
    })
}

const SHIFT_VOLUME: &str = "layout(local_size_x = 8, local_size_y = 8, local_size_z = 8) in;
    layout(binding = 0, r32ui) uniform uimage3D from;
    layout(binding = 1, r32ui) uniform uimage2DArray to;
    void main() {
        ivec3 at = ivec3(gl_GlobalInvocationID);
        imageStore(to, at, imageLoad(from, at - ivec3(0, 1, 0)) + imageSize(to).z * 1000);
    }";

#[test]
fn texels_outside_read_zero_and_take_no_store() {
    let (mut from, mut to): (Vec<u32>, _) = ((1..=60).collect(), vec![0; 70]);
    run_bound(
        &program(SHIFT_VOLUME),
        groups([1; 3]),
        &[uints(&mut from, [5, 4, 3]), uints(&mut to, [5, 4, 3])],
    )
    .unwrap();
    let expected = (0..60).map(|n| 3000 + if n / 5 % 4 == 0 { 0 } else { n - 4 });
    assert_eq!(to, expected.chain([0; 10]).collect::<Vec<_>>());
}

#[test]
fn check_bounds_names_the_coordinate() {
    let (mut from, mut to) = ([0; 512], [0; 512]);
    let outcome = run_bound(
        &crate::support::checked_program(SHIFT_VOLUME),
        groups([1; 3]),
        &[uints(&mut from, [8; 3]), uints(&mut to, [8; 3])],
    );
    let Err(RunError::OutOfBounds(fault)) = outcome else {
        panic!("{outcome:?}")
    };
    assert_eq!(fault.kind, IndexKind::Y);
    assert_eq!(
        fault.to_string(),
        "invocation (0, 0, 0) used y coordinate -1 of port \"from\", whose height is 8"
    );
}

#[test]
fn an_image_with_too_few_bytes_is_refused() {
    let (mut from, mut to) = ([0; 512], [0; 511]);
    let outcome = run_bound(
        &program(SHIFT_VOLUME),
        groups([1; 3]),
        &[uints(&mut from, [8; 3]), uints(&mut to, [8; 3])],
    );
    assert!(matches!(outcome, Err(RunError::Binding { port: 1, .. })));
}

#[test]
fn lanes_pick_their_own_images_and_atomics_add_up() {
    let program = program(
        "#extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 60) in;
        layout(binding = 0, r32ui) uniform uimage2D counts[2];
        layout(binding = 1, r32f) uniform image2D sum;
        void main() {
            uint i = gl_LocalInvocationIndex;
            imageAtomicAdd(counts[i % 3u], ivec2(i % 2u, 0), imageLoad(counts[i % 3u], ivec2(2, 0)).x);
            imageAtomicAdd(sum, ivec2(0), 0.25);
        }",
    );
    let (mut first, mut second, mut sum) = ([0, 0, 1], [0, 0, 7], [0]);
    run_bound(
        &program,
        groups([1; 3]),
        &[
            uints(&mut first, [3, 1, 1]),
            uints(&mut second, [3, 1, 1]),
            uints(&mut sum, [1; 3]),
        ],
    )
    .unwrap();
    assert_eq!(
        (first, second, sum.to_vec()),
        ([10, 10, 1], [70, 70, 7], bits([15.0]))
    );
}
