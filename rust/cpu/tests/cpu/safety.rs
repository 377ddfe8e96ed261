use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_cpu::{Binding, Bytes, Dispatch, IndexKind, OutOfBounds, Owner, Pool, RunError};

use crate::support::{
    Random, assert_outputs, groups, outputs, program, programs, run_bound, run_on, writable,
};

#[test]
fn no_access_leaves_its_buffer() {
    const FENCE: u32 = 0xfe_fefe;
    let mut random = Random(3);
    for (ty, words) in [("uint", 1), ("uvec2", 2), ("uvec4", 4)] {
        let source = format!(
            "layout(local_size_x = 64) in;
            layout(binding = 0) buffer Indices {{ uint indices[]; }};
            layout(binding = 1) buffer Data {{ {ty} data[]; }};
            layout(binding = 2) buffer Seen {{ {ty} seen[]; }};
            void main() {{
                uint i = gl_GlobalInvocationID.x;
                seen[i] = data[indices[i]] + data[indices[0]];
                data[indices[i]] = {ty}(2u);
                atomicAdd(data[indices[i]].x, 0u);
            }}"
        );
        let programs = programs(&source);
        for case in 0..600 {
            let length = random.below(50);
            let start = [0, length as u32, 1 << 30, 1 << 31][random.below(4)]
                .wrapping_sub(random.below(40) as u32);
            let mut indices: Vec<u32> = (0..64)
                .map(|n| start.wrapping_add([n, 0, random.below(60) as u32][case % 3]))
                .collect();
            let mut memory = vec![FENCE; (length + 64) * words];
            // The buffer ends part of the way through an element.
            let inside = 32 * words..(32 + length) * words;
            memory[inside.clone()].fill(1);
            let mut seen = vec![9; 64 * words];
            let data = writable(&mut memory[inside.start..inside.end + words - 1]);
            let bindings = [writable(&mut indices), data, writable(&mut seen)].map(Binding::Buffer);
            run_bound(&programs[case % 2], groups([1; 3]), &bindings).unwrap();

            let exists = |n: usize| u32::from((indices[n] as usize) < length);
            assert!(
                (0..64 * words).all(|n| seen[n] == exists(n / words) + exists(0)),
                "{ty} {indices:?}"
            );
            for (n, &word) in memory.iter().enumerate() {
                let stored = || 1 + u32::from(indices.contains(&((n / words - 32) as u32)));
                assert_eq!(word, if inside.contains(&n) { stored() } else { FENCE });
            }
        }
    }
}

#[test]
fn no_index_leaves_its_array() {
    let arrays = "shared uint before[4], grid[3][4], after[4]; const uint TABLE[5] = uint[](1u, 1u, 1u, 1u, 1u);";
    let body =
        "uint own[6] = uint[](0u, 0u, 0u, 0u, 0u, 0u), next[6] = own, wild = i * 0x40000001u;
        uvec2 pair = uvec2(0u);
        before[i % 4u] = after[i % 4u] = 0u;
        own[wild] = pair[wild] = grid[1][wild] = 1u;
        barrier();
        r = own[wild] + TABLE[wild] * 2u + pair[wild] * 4u + grid[1][wild] * 8u;
        r += next[i % 6u] + before[i % 4u] + after[i % 4u] + grid[2][i % 4u];";
    assert_outputs(40, arrays, body, |i| match i {
        0 => 15,
        4 => 3,
        _ => 0,
    });
}

#[test]
fn a_short_or_unaligned_block_is_read_as_far_as_it_goes() {
    let program = program(
        "layout(local_size_x = 4) in;
        layout(binding = 0) readonly buffer In { uint fixed_size[4]; };
        layout(binding = 1) buffer Out { uint results[]; };
        layout(push_constant) uniform Push { uint missing; };
        void main() { results[gl_LocalInvocationIndex] = fixed_size[gl_LocalInvocationIndex] + missing; }",
    );
    let mut results = [9u32; 4];
    let bindings = [Bytes::read_only(&[1; 12][1..]), writable(&mut results)].map(Binding::Buffer);
    run_bound(&program, groups([1; 3]), &bindings).unwrap();
    assert_eq!(results, [0x0101_0101, 0x0101_0101, 0, 0]);
}

#[test]
fn undefined_arithmetic_gives_some_value() {
    let at = |expression: &str| {
        outputs(
            1,
            "",
            &format!("int zero = int(i), least = zero + (1 << 31); r = uint({expression});"),
        )[0]
    };
    assert_eq!(
        [at("7u / i"), at("7u % i"), at("7 / zero"), at("7 % zero")],
        [!0, 7, !0, 7]
    );
    assert_eq!(
        [
            at("least / (zero - 1)"),
            at("least % (zero - 1)"),
            at("abs(least)")
        ],
        [1 << 31, 0, 1 << 31]
    );
    assert_eq!(
        [
            at("1u << i + 33u"),
            at("8 >> zero - 31"),
            at("bitfieldExtract(5u, zero + 64, zero - 1)")
        ],
        [2, 4, 5]
    );
}

#[test]
fn an_endless_loop_stops_when_asked() {
    for body in [
        "for (;;) {}",
        "while (data[0] == 0u) data[gl_GlobalInvocationID.x + 1u]++;",
    ] {
        let program = program(&format!(
            "layout(local_size_x = 64) in; layout(binding = 0) buffer Data {{ uint data[]; }}; void main() {{ {body} }}"
        ));
        for threads in [1, 3] {
            let (mut data, polls) = ([0u32; 9], AtomicU32::new(0));
            let dispatch = Dispatch {
                bindings: &[Binding::Buffer(writable(&mut data))],
                ..groups([1000, 1, 1])
            };
            let stop = || polls.fetch_add(1, Relaxed) > 100;
            assert_eq!(
                program.run(&Pool::new(threads), &dispatch, &stop),
                Err(RunError::Stopped)
            );
        }
    }
}

#[test]
fn an_enormous_dispatch_stops_when_asked() {
    let polls = AtomicU32::new(0);
    let outcome = program("void main() {}").run(&Pool::new(2), &groups([65535; 3]), &|| {
        polls.fetch_add(1, Relaxed) > 100
    });
    assert_eq!(outcome, Err(RunError::Stopped));
}

fn first_fault(body: &str) -> Result<(), RunError> {
    let program = crate::support::checked_program(&format!(
        "layout(local_size_x = 8, local_size_y = 2) in;
        struct Item {{ uint parts[3]; }};
        layout(binding = 0) buffer Unused {{ uint unused[]; }};
        layout(binding = 1) buffer Items {{ Item data[]; }} items;
        shared uint tile[10];
        void main() {{ ivec2 at = ivec2(gl_GlobalInvocationID); {body} }}"
    ));
    let dispatch = groups([2000, 1, 1]);
    run_on(
        &Pool::new(4),
        &program,
        dispatch,
        &mut [vec![], vec![0; 3 * 9000]],
    )
}

#[test]
fn check_bounds_names_the_first_access_out_of_range() {
    let items = Owner::Port {
        index: 1,
        name: "items".into(),
    };
    let fault = |owner: &Owner, index, length, invocation| {
        Err(OutOfBounds {
            line: None,
            owner: owner.clone(),
            kind: IndexKind::Element,
            index,
            length,
            invocation,
        }
        .into())
    };
    assert_eq!(
        first_fault("items.data[at.x].parts[0] = 1u;"),
        fault(&items, 9000, 9000, [9000, 0, 0])
    );
    assert_eq!(
        first_fault("unused[0] = at.x < 0 ? 1u : 2u;")
            .unwrap_err()
            .to_string(),
        "invocation (0, 0, 0) used index 0 of port \"Unused\", whose length is 0"
    );
    assert_eq!(
        first_fault("if (at.x == 5) atomicAdd(items.data[-at.y].parts[0], 1u);"),
        fault(&items, -1, 9000, [5, 1, 0])
    );
    assert_eq!(
        first_fault("items.data[0].parts[0] = items.data[1].parts[at.x];"),
        fault(&items, 3, 3, [3, 0, 0])
    );
    assert_eq!(
        first_fault("tile[at.x] = 1u; barrier();"),
        fault(&Owner::Variable("tile".into()), 10, 10, [10, 0, 0])
    );
}

#[test]
fn check_bounds_ignores_lanes_that_do_not_make_the_access() {
    assert_eq!(
        first_fault("if (at.x < items.data.length()) items.data[at.x].parts[at.y] = 1u;"),
        Ok(())
    );
    assert_eq!(
        first_fault(
            "for (int n = 0; n < unused.length(); n++) items.data[0].parts[0] += unused[0];"
        ),
        Ok(())
    );
}
