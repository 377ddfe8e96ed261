//! The twins for noise, against the shader.

use compute_nodes_cpu::{Binding, Dispatch, InstructionSet, Native, Pool};
use compute_nodes_runtime::kernels::BuiltIn;
use compute_nodes_runtime::library::NOISE_PATCH;

use crate::native::library_program;
use crate::support::{Random, bits, groups, programs, run_on, writable};

const SIZE: [u32; 3] = [291, 11, 2];
/// The target has two words for each sample, of which the second is written.
const STRIDE: u32 = 2;

fn parameters(random: &mut Random, weighted: u32) -> Vec<u32> {
    let frequency = [0.01, 0.07, 1.3][random.below(3)];
    let fractal = [2.1, 0.45, 0.6 * weighted as f32, 1.7, 0.9];
    [
        &SIZE[..],
        &[random.word()],
        &bits([0.5, -3.25, 7.0, frequency]),
        &[1, STRIDE],
        &bits([0.6, 1.0]),
        &[3],
        &bits(fractal),
        &[0; 9],
    ]
    .concat()
}

#[test]
fn noise_is_the_shaders_within_rounding_and_the_same_on_all_that_fuse() {
    let random = &mut Random(9);
    let counts = std::array::from_fn(|axis| SIZE[axis].div_ceil(NOISE_PATCH[axis]));
    let along =
        |count: u32| (0..count).map(move |index| (index as f32 - count as f32 * 0.4) * 0.77);
    let plain = (0..8).map(|case| [case % 2, case / 2, 1, 0, u32::from(case / 2 == 2), 0]);
    let folded = (0..12).map(|case| [case % 2, [0, 1, 3][case as usize % 3], case / 3, 0, 0, 1]);
    let cellular = (0..14).map(|case| [case / 7, 2, 1, case % 4, case % 7, 0]);
    for [is_3d, kind, fractal, distance, result, weighted] in plain.chain(folded).chain(cellular) {
        let constants = [is_3d, kind, fractal, distance, result, 0, 0, 0, weighted, 0];
        let parameters = parameters(random, weighted);
        let given = vec![
            bits((0..1536).map(|_| random.between(-1.0, 1.0))),
            bits(SIZE.into_iter().flat_map(along)),
            vec![0xdead; (SIZE.iter().product::<u32>() * STRIDE) as usize],
        ];
        let dispatch = Dispatch {
            push_constants: bytemuck::cast_slice(&parameters),
            ..groups(counts)
        };
        let mut expected = given.clone();
        run_on(
            &Pool::new(1),
            &library_program(BuiltIn::Noise, &constants, false),
            dispatch,
            &mut expected,
        )
        .unwrap();
        let mut fused = None;
        for set in InstructionSet::present() {
            let mut buffers = given.clone();
            let bindings: Vec<_> = buffers
                .iter_mut()
                .map(|words| Binding::Buffer(writable(words)))
                .collect();
            let native = Native::of(BuiltIn::Noise, &constants)
                .unwrap()
                .on(set)
                .unwrap();
            native
                .run(
                    &Pool::new(2),
                    &Dispatch {
                        bindings: &bindings,
                        ..dispatch
                    },
                    &|| false,
                )
                .unwrap();
            for (index, (got, wanted)) in buffers[2].iter().zip(&expected[2]).enumerate() {
                let off = (f32::from_bits(*got) - f32::from_bits(*wanted)).abs();
                let is_right = if index % 2 == 0 {
                    *got == 0xdead
                } else {
                    off < 2e-5
                };
                assert!(
                    is_right,
                    "{constants:?} on {set:?}: word {index} is off by {off}"
                );
            }
            if set != InstructionSet::Portable {
                assert!(
                    *fused.get_or_insert_with(|| buffers.clone()) == buffers,
                    "{constants:?} on {set:?}"
                );
            }
        }
    }
}

#[test]
fn a_warp_a_period_and_value_noise_are_left_to_the_shader() {
    for constants in [
        [0, 3, 1, 0, 0, 1, 0, 0, 0, 0],
        [1, 5, 1, 0, 0, 0, 0, 0, 0, 0],
        [0, 3, 1, 0, 0, 0, 0, 0, 0, 1],
    ] {
        assert!(Native::of(BuiltIn::Noise, &constants).is_none());
    }
}

#[test]
fn the_twins_of_the_octave_functions_give_what_those_do() {
    for kinds in [["simplex", "simplex_smooth"], ["perlin", "value"]] {
        compare_twins(kinds);
    }
}

fn compare_twins([first, second]: [&str; 2]) {
    let source = format!(
        "{}
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data {{ vec4 data[]; }};
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            vec3 p = data[i].xyz;
            data[i] = vec4(noise_{first}(i, p.xy), noise_{first}(i, p),
                    noise_{second}(7, p.xy), noise_{second}(-i, p) + noise_{first}(3, vec2(0.3)));
        }}",
        include_str!("../../../../shaders/include/noise.glslinc")
    );
    let random = &mut Random(4);
    let given = vec![bits((0..1024).map(|_| random.between(-40.0, 40.0)))];
    let results = [source.replace("NoiseTiling", "Unknown"), source].map(|source| {
        programs(&source).map(|program| {
            let mut buffers = given.clone();
            run_on(&Pool::new(1), &program, groups([4, 1, 1]), &mut buffers).unwrap();
            (format!("{program:?}").contains("Octave"), buffers.remove(0))
        })
    });
    for ((has_twins, expected), (uses_twins, got)) in results[0].iter().zip(&results[1]) {
        assert!(*uses_twins && !has_twins);
        for (got, wanted) in got.iter().zip(expected) {
            assert!((f32::from_bits(*got) - f32::from_bits(*wanted)).abs() < 2e-5);
        }
    }
}

#[test]
fn settings_stay_constants_past_a_loop() {
    let source = format!(
        "{}
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data {{ float data[]; }};
        void main() {{
            Noise noise = noise_defaults();
            for (int i = 0; i < data.length(); i++) data[i] = noise_2d(noise, vec2(i));
            data[0] = noise_3d(noise, vec3(data[1]));
        }}",
        include_str!("../../../../shaders/include/noise.glslinc")
    );
    let code = format!("{:?}", programs(&source)[0]);
    assert_eq!(code.matches("Octave {").count(), 2);
}
