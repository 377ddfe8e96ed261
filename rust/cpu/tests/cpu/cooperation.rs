//! Shared memory, barriers, atomics and subgroups.

use compute_nodes_cpu::{Pool, SUBGROUP_SIZE};

use crate::support::{assert_outputs, groups, program, run, run_on};

#[test]
fn each_workgroup_scans_its_own_shared_memory() {
    for size in [1, 5, 16, 48, 256, 1024] {
        let source = format!(
            "layout(local_size_x = {size}) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            shared uint first, sums[{size}];
            void main() {{
                uint i = gl_LocalInvocationIndex;
                sums[i] = data[gl_GlobalInvocationID.x];
                if (i == 0u) first = gl_WorkGroupID.x;
                for (uint reach = 1u; reach < {size}u; reach *= 2u) {{
                    barrier();
                    uint before = i >= reach ? sums[i - reach] : 0u;
                    barrier();
                    sums[i] += before;
                }}
                data[gl_GlobalInvocationID.x] = sums[i] + first;
            }}"
        );
        let data: Vec<u32> = (0..37 * size).map(|n| n * 7 % 11).collect();
        let expected: Vec<u32> = (0..37 * size)
            .map(|n| {
                data[(n / size * size) as usize..=n as usize]
                    .iter()
                    .sum::<u32>()
                    + n / size
            })
            .collect();
        assert_eq!(
            run(&source, groups([37, 1, 1]), [data]),
            [expected],
            "{size}"
        );
    }
}

#[test]
fn atomics_lose_nothing_across_threads() {
    let program = program(
        "#extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Totals { uint next, most, any, all, parity; int least; float sum; uint swapped, bins[7]; };
        layout(binding = 1) buffer Tickets { uint tickets[]; };
        shared uint local;
        void main() {
            uint i = gl_GlobalInvocationID.x;
            if (gl_LocalInvocationIndex == 0u) local = 0u;
            barrier();
            atomicAdd(local, 1u);
            atomicExchange(tickets[atomicAdd(next, 1u)], i);
            atomicMax(most, i);
            atomicMin(least, 5 - int(i));
            atomicOr(any, 1u << i % 20u);
            atomicAnd(all, ~(1u << i % 20u));
            atomicXor(parity, i * i);
            atomicAdd(sum, 0.5);
            barrier();
            atomicAdd(bins[i % 7u], local);
            for (uint seen = 0u; i % 64u < 3u; ) {
                uint old = atomicCompSwap(swapped, seen, seen + 1u);
                if (old == seen) break;
                seen = old;
            }
        }",
    );
    const COUNT: u32 = 64 * 7 * 100;
    let mut buffers = [vec![0; 15], vec![0; COUNT as usize]];
    buffers[0][3] = !0;
    run_on(
        &Pool::new(4),
        &program,
        groups([COUNT / 64, 1, 1]),
        &mut buffers,
    )
    .unwrap();
    let parity = (0..COUNT).fold(0, |parity, i| parity ^ (i * i));
    let totals = [
        COUNT,
        COUNT - 1,
        0xf_ffff,
        !0xf_ffff,
        parity,
        6u32.wrapping_sub(COUNT),
        (COUNT as f32 / 2.0).to_bits(),
        2100,
    ];
    assert_eq!(buffers[0], [&totals[..], &[COUNT / 7 * 64; 7]].concat());
    buffers[1].sort();
    assert!(buffers[1].iter().copied().eq(0..COUNT));
}

/// Runs `expression` in the lanes of a 40-invocation workgroup whose index is not a multiple of 3.
/// `expected` gets an invocation and the active ones of its subgroup.
#[track_caller]
fn subgroup(expression: &str, expected: impl Fn(u32, &[u32]) -> u32) {
    let families = [
        "basic",
        "vote",
        "ballot",
        "shuffle",
        "shuffle_relative",
        "arithmetic",
        "clustered",
        "quad",
    ];
    let extensions = families
        .map(|family| format!("#extension GL_KHR_shader_subgroup_{family} : require\n"))
        .concat();
    assert_outputs(
        40,
        &extensions,
        &format!("if (i % 3u != 0u) r = uint({expression});"),
        |i| {
            let active: Vec<_> = (0..40)
                .filter(|n| n % 3 != 0 && n / SUBGROUP_SIZE == i / SUBGROUP_SIZE)
                .collect();
            if i % 3 == 0 { 0 } else { expected(i, &active) }
        },
    );
}

#[test]
fn subgroups_vote_and_ballot() {
    let bits = |lanes: &[u32]| lanes.iter().map(|n| 1 << (n % 32)).sum::<u32>();
    subgroup(
        "gl_SubgroupSize + gl_NumSubgroups * 100u + gl_SubgroupID * 1000u + gl_SubgroupInvocationID * 10000u",
        |i, _| 232 + i / 32 * 1000 + i % 32 * 10_000,
    );
    subgroup(
        "gl_SubgroupEqMask.x + gl_SubgroupLtMask.x + gl_SubgroupGtMask.x",
        |_, _| u32::MAX,
    );
    subgroup("gl_SubgroupLeMask.x & gl_SubgroupGeMask.x", |i, _| {
        1 << (i % 32)
    });
    subgroup("subgroupElect()", |i, active| (i == active[0]).into());
    subgroup("subgroupAll(i > 31u)", |i, _| (i > 31).into());
    subgroup("subgroupAny(i == 34u || i == 3u)", |i, _| {
        (i / 32 == 1).into()
    });
    subgroup("subgroupAllEqual(vec2(1.0, i / 36u))", |i, _| {
        (i / 32 != 1).into()
    });
    subgroup("subgroupBallot(true).x", |_, active| bits(active));
    subgroup(
        "subgroupBallotBitCount(subgroupBallot(true))",
        |_, active| active.len() as u32,
    );
    subgroup(
        "subgroupBallotExclusiveBitCount(subgroupBallot(true))",
        |i, active| active.partition_point(|&n| n < i) as u32,
    );
    subgroup("subgroupBallotInclusiveBitCount(uvec4(~0u))", |i, _| {
        i % 32 + 1
    });
    subgroup(
        "subgroupBallotFindLSB(subgroupBallot(true))",
        |_, active| active[0] % 32,
    );
    subgroup("subgroupBallotFindMSB(uvec4(~0u))", |_, _| 31);
    subgroup(
        "subgroupInverseBallot(uvec4(6u)) && subgroupBallotBitExtract(uvec4(4u), 2u)",
        |i, _| matches!(i % 32, 1 | 2).into(),
    );
}

#[test]
fn subgroups_shuffle() {
    // An idle lane reads as zero.
    let from = |i: u32, lane: u32, active: &[u32]| {
        Some(i / 32 * 32 + lane % 32)
            .filter(|n| active.contains(n))
            .unwrap_or(0)
    };
    subgroup("subgroupBroadcastFirst(i)", |_, active| active[0]);
    subgroup("subgroupBroadcast(double(i), 5u)", |i, active| {
        from(i, 5, active)
    });
    subgroup("subgroupShuffle(i, i * 7u % 32u)", |i, active| {
        from(i, i * 7, active)
    });
    subgroup("subgroupShuffleXor(i, 3u)", |i, active| {
        from(i, i ^ 3, active)
    });
    subgroup("subgroupShuffleUp(i, 3u)", |i, active| {
        from(i, i + 29, active)
    });
    subgroup("subgroupShuffleDown(i, 3u)", |i, active| {
        from(i, i + 3, active)
    });
    subgroup("subgroupQuadBroadcast(i, 2u)", |i, active| {
        from(i, i & !3 | 2, active)
    });
    subgroup("subgroupQuadSwapVertical(i)", |i, active| {
        from(i, i ^ 2, active)
    });
}

#[test]
fn subgroups_reduce_and_scan() {
    let before = |i: u32, active: &[u32]| active[..active.partition_point(|&n| n < i)].to_vec();
    subgroup("subgroupAdd(i)", |_, active| active.iter().sum());
    subgroup(
        "subgroupAdd(double(i)) + subgroupMax(float(i))",
        |_, active| active.iter().sum::<u32>() + active[active.len() - 1],
    );
    subgroup("subgroupInclusiveAdd(float(i))", |i, active| {
        before(i + 1, active).iter().sum()
    });
    subgroup("subgroupExclusiveMul(i % 3u)", |i, active| {
        before(i, active).iter().map(|n| n % 3).product()
    });
    subgroup("subgroupExclusiveMin(9 - int(i))", |i, active| {
        before(i, active).last().map_or(i32::MAX, |&n| 9 - n as i32) as u32
    });
    subgroup(
        "subgroupOr(i) + subgroupAnd(i) * 64u + subgroupXor(i) * 4096u",
        |_, active| {
            let all = |f: fn(u32, u32) -> u32| active.iter().copied().reduce(f).unwrap();
            all(|a, b| a | b) + all(|a, b| a & b) * 64 + all(|a, b| a ^ b) * 4096
        },
    );
    subgroup("subgroupClusteredAdd(i, 4u)", |i, active| {
        active.iter().filter(|&n| n / 4 == i / 4).sum()
    });
}

#[test]
fn branches_on_the_local_index_take_the_right_lanes() {
    type Test = fn(u32, u32) -> bool;
    let tests: [(&str, Test); 10] = [
        ("i == n", |i, n| i == n),
        ("n != i", |i, n| i != n),
        ("i < n", |i, n| i < n),
        ("i <= n", |i, n| i <= n),
        ("i > n", |i, n| i > n),
        ("i >= n", |i, n| i >= n),
        ("int(i) < int(n)", |i, n| (i as i32) < n as i32),
        ("int(i) <= int(n)", |i, n| i as i32 <= n as i32),
        ("int(i) > int(n)", |i, n| i as i32 > n as i32),
        ("int(i) >= int(n)", |i, n| i as i32 >= n as i32),
    ];
    let branches = tests.iter().enumerate();
    let branches: String = branches
        .map(|(bit, (test, _))| format!("if ({test}) {{ s[i] |= 1u << {bit}; }}"))
        .collect();
    for size in [1, 20, 48, 256, 1024] {
        let source = format!(
            "layout(local_size_x = {size}) in;
            layout(binding = 0) buffer Out {{ uint results[]; }};
            layout(push_constant) uniform P {{ uint n; }};
            shared uint s[{size}];
            void main() {{
                uint i = gl_LocalInvocationID.x;
                s[i] = 0u;
                barrier();
                if (gl_WorkGroupID.x != 1u) {{ {branches} }}
                results[gl_GlobalInvocationID.x] = s[i];
            }}"
        );
        for n in [
            0,
            1,
            15,
            16,
            17,
            size - 1,
            size,
            size + 1,
            !0 >> 1,
            1 << 31,
            !0u32,
        ] {
            let push_constants = &n.to_ne_bytes();
            let dispatch = compute_nodes_cpu::Dispatch {
                push_constants,
                ..groups([5, 1, 1])
            };
            let [results] = run(&source, dispatch, [vec![0; 5 * size as usize]]);
            let expected = (0..5 * size).map(|id| {
                let taken = tests
                    .iter()
                    .map(|(_, test)| id / size != 1 && test(id % size, n));
                taken.rfold(0, |bits, taken| bits << 1 | u32::from(taken))
            });
            assert_eq!(results, expected.collect::<Vec<_>>(), "{n} in {size}");
        }
    }
}

#[test]
fn a_store_to_shared_memory_leaves_the_elements_of_idle_lanes() {
    for ty in ["uint", "uvec2", "uvec3", "uvec4"] {
        let declarations = format!("shared {ty} s[70];");
        let body = format!(
            "i = gl_LocalInvocationIndex;
            s[i] = {ty}(i); barrier();
            if (i % 3u == 1u) {{ s[i + 5u] = {ty}(i + 100u); }}
            barrier();
            r = s[i] == {ty}(s[i].x) ? s[i].x : ~0u;"
        );
        assert_outputs(70, &declarations, &body, |i| {
            if i >= 6 && i % 3 == 0 { i + 95 } else { i }
        });
    }
}

#[test]
fn indices_near_the_local_index_reach_the_right_shared_elements() {
    type Index = fn(u32, u32) -> u32;
    let indices: [(&str, Index); 7] = [
        ("l + n", |l, n| l + n),
        ("l - n", |l, n| l.wrapping_sub(n)),
        ("n - l", |l, n| n.wrapping_sub(l)),
        ("n * 3u + l", |l, n| n * 3 + l),
        ("l * 3u + n", |l, n| l * 3 + n),
        ("l + n + 2u", |l, n| l + n + 2),
        ("l + l + n", |l, n| l + l + n),
    ];
    for (text, index) in indices {
        let body = format!(
            "uint l = gl_LocalInvocationIndex;
            s[l] = l + 1u;
            barrier();
            for (uint n = 0u; n < 40u; n += 13u) {{
                if (l % 5u != 0u) {{ r = r * 71u + s[{text}]; }}
            }}"
        );
        assert_outputs(70, "shared uint s[70];", &body, |l| {
            let read = [0, 13, 26, 39]
                .map(|n| index(l, n))
                .map(|i| if i < 70 { i + 1 } else { 0 });
            read.iter().fold(0, |r, value| r * 71 + value) * u32::from(l % 5 != 0)
        });
    }
}
