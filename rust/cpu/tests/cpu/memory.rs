use compute_nodes_cpu::{Binding, Dispatch};

use crate::support::{assert_outputs, bits, floats, groups, program, run, run_bound, writable};

#[test]
fn structs_follow_std430_and_keep_their_padding() {
    let source = "layout(local_size_x = 8) in;
        struct Body { vec3 at; uint tag; vec2 pair[2]; double mass; };
        layout(binding = 0) buffer Bodies { uint count; Body bodies[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            Body body = bodies[i];
            body.at = body.at.zxy;
            body.pair[i % 2u].y = float(body.tag);
            body.mass = double(bodies.length());
            bodies[i] = body;
            count = bodies.length();
        }";
    let before: Vec<u32> = (0..4 + 12 * 40 + 11).collect();
    let mut expected = before.clone();
    expected[0] = 40;
    for (i, body) in expected[4..].chunks_exact_mut(12).enumerate() {
        body[..3].rotate_right(1);
        body[5 + i % 2 * 2] = (body[3] as f32).to_bits();
        body[8..10].copy_from_slice(bytemuck::cast_slice(&[40f64]));
    }
    assert_eq!(run(source, groups([5, 1, 1]), [before]), [expected]);
}

#[test]
fn matrices_follow_std140_and_row_major() {
    let source = "layout(local_size_x = 2) in;
        layout(binding = 0, std140) uniform In { float spaced[2]; mat2 columns; layout(row_major) mat2x3 rows[2]; };
        layout(binding = 1) buffer Out { vec4 results[]; };
        layout(push_constant) uniform Push { float unused; vec2 pushed; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            results[2u * i] = vec4(spaced[i], columns[i], pushed[i]);
            mat2x3 whole = rows[1];
            results[2u * i + 1u] = vec4(rows[i][1u - i], whole[i][2]);
        }";
    let dispatch = Dispatch {
        push_constants: bytemuck::cast_slice(&[0f32, 0.0, -1.0, -2.0]),
        ..groups([1; 3])
    };
    let [_, results] = run(
        source,
        dispatch,
        [bits((0..40).map(|n| n as f32)), vec![0; 16]],
    );
    let expected = [0, 8, 9, -1, 17, 21, 25, 36, 4, 12, 13, -2, 28, 32, 36, 37];
    assert_eq!(floats(&results), expected.map(|n| n as f32));
}

#[test]
fn every_pattern_of_indices_loads_and_stores() {
    type Index = fn(usize) -> usize;
    let patterns: [(&str, Index); 4] = [
        ("i", |i| i),
        ("i + 3u", |i| i + 3),
        ("99u - i", |i| 99 - i),
        ("i * 37u % 100u", |i| i * 37 % 100),
    ];
    for (ty, words, stride) in [
        ("uint", 1, 1),
        ("uvec2", 2, 2),
        ("uvec3", 3, 4),
        ("uvec4", 4, 4),
    ] {
        for (index, place) in patterns {
            let source = format!(
                "layout(local_size_x = 90) in;
                layout(binding = 0) buffer In {{ {ty} from[]; }};
                layout(binding = 1) buffer Out {{ {ty} to[]; }};
                void main() {{
                    uint i = gl_GlobalInvocationID.x;
                    if (i < 48u || i % 3u != 0u) to[{index}] = from[{index}] + from[i / 32u] * 1000u;
                }}"
            );
            let from: Vec<u32> = (1..=100 * stride as u32).collect();
            let mut expected = vec![0; from.len()];
            for i in (0..90).filter(|i| *i < 48 || i % 3 != 0) {
                for word in 0..words {
                    expected[place(i) * stride + word] =
                        from[place(i) * stride + word] + from[i / 32 * stride + word] * 1000;
                }
            }
            let to = vec![0; from.len()];
            assert_eq!(
                run(&source, groups([1; 3]), [from, to])[1],
                expected,
                "{ty} at {index}"
            );
        }
    }
}

#[test]
fn local_arrays_are_indexed_at_run_time() {
    let sort = "uint keys[9];
        for (uint n = 0u; n < 9u; n++) {
            uint key = (i + 3u) * (n + 5u) % 23u, at = n;
            for (; at > 0u && keys[at - 1u] > key; at--) keys[at] = keys[at - 1u];
            keys[at] = key;
        }
        r = keys[i % 9u];";
    assert_outputs(70, "", sort, |i| {
        let mut keys: Vec<_> = (0..9).map(|n| (i + 3) * (n + 5) % 23).collect();
        keys.sort();
        keys[i as usize % 9]
    });
    let nested = "uvec2 grid[3][4]; uvec3 small = uvec3(1u);
        for (uint n = 0u; n < 12u; n++) grid[n / 4u][n % 4u] = uvec2(n, i);
        small[i % 3u] = 100u;
        r = grid[i % 3u][i % 4u][i % 2u] + small[i / 2u % 3u];";
    assert_outputs(30, "", nested, |i| {
        [i % 3 * 4 + i % 4, i][i as usize % 2] + if i % 3 == i / 2 % 3 { 100 } else { 1 }
    });
}

#[test]
fn constant_arrays_are_indexed_and_copied() {
    let table = "const uint PRIMES[6] = uint[](2u, 3u, 5u, 7u, 11u, 13u);
        uint pick(uint values[6], uint n) { values[0] += 100u; return values[n]; }";
    assert_outputs(
        30,
        table,
        "r = PRIMES[i % 6u] * pick(PRIMES, i / 6u);",
        |i| [2, 3, 5, 7, 11, 13][i as usize % 6] * [102, 3, 5, 7, 11][i as usize / 6],
    );
}

#[test]
fn two_ports_see_each_others_stores_to_one_buffer() {
    let program = program(
        "layout(local_size_x = 4) in;
        layout(binding = 0) readonly buffer A { uint a[]; };
        layout(binding = 1) buffer B { uint b[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            for (int n = 0; n < 3; n++) b[i] = a[i] * 2u;
            b[i] = a[i] + 1u;
        }",
    );
    let mut words = [1u32, 2, 3, 4];
    run_bound(
        &program,
        groups([1; 3]),
        &[Binding::Buffer(writable(&mut words)); 2],
    )
    .unwrap();
    assert_eq!(words, [9, 17, 25, 33]);
}

#[test]
fn joined_loads_keep_their_fields_and_see_a_store_between_them() {
    let source = "layout(local_size_x = 8) in;
        struct Item { uint a; uint b; uint c; uint d; uint e; };
        layout(binding = 0) buffer Items { Item items[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x * 7u % 40u;
            uint c = items[i].c, b = items[i].b, e = items[i].e;
            items[i].a = c - e;
            uint d = items[i].d, a = items[i].a;
            items[i].e = a * 3u + b * 5u + d * 7u;
        }";
    let before: Vec<u32> = (0..200).map(|n| (200 - n) * (200 - n)).collect();
    let mut expected = before.clone();
    for [a, b, c, d, e] in expected.as_chunks_mut().0 {
        *a = *c - *e;
        *e = *a * 3 + *b * 5 + *d * 7;
    }
    assert_eq!(run(source, groups([5, 1, 1]), [before]), [expected]);
}
