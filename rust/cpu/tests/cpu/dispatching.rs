use std::collections::HashSet;
use std::sync::Mutex;

use compute_nodes_cpu::{Binding, Bytes, Dispatch, Pool, RunError};

use crate::support::{groups, program, run, run_bound, run_on, writable};

fn ids_source(statement: &str) -> String {
    format!(
        "layout(local_size_x = 3, local_size_y = 2, local_size_z = 4) in;
        layout(binding = 0) buffer Out {{ uvec4 ids[]; }};
        shared uint scratch;
        uint packed(uvec3 v) {{ return v.x | v.y << 8 | v.z << 16; }}
        void main() {{
            {statement}
            uvec3 at = gl_GlobalInvocationID;
            ids[(at.z * 6u + at.y) * 21u + at.x] += uvec4(
                packed(gl_WorkGroupID), packed(gl_LocalInvocationID), gl_LocalInvocationIndex, packed(gl_NumWorkGroups));
        }}"
    )
}

fn expected_ids(runs: impl Fn([u32; 3]) -> bool) -> Vec<u32> {
    let packed = |[x, y, z]: [u32; 3]| x | y << 8 | z << 16;
    let ids = |n: u32| match [n % 21, n / 21 % 6, n / 126] {
        [x, y, z] if runs([x, y, z]) => {
            let index = x % 3 + y % 2 * 3 + z % 4 * 6;
            [
                packed([x / 3, y / 2, z / 4]),
                packed([x % 3, y % 2, z % 4]),
                index,
                packed([7, 3, 2]),
            ]
        }
        _ => [0; 4],
    };
    (0..21 * 6 * 8).flat_map(ids).collect()
}

#[test]
fn a_piece_runs_each_of_its_invocations_once() {
    let dispatch = Dispatch {
        first_group: [1, 1, 0],
        groups: [6, 2, 2],
        ..groups([7, 3, 2])
    };
    for statement in ["", "barrier();"] {
        let [ids] = run(&ids_source(statement), dispatch, [expected_ids(|_| false)]);
        assert_eq!(
            ids,
            expected_ids(|[x, y, _]| x >= 3 && y >= 2),
            "{statement}"
        );
    }
}

#[test]
fn the_size_holds_unless_invocations_wait_for_each_other() {
    let dispatch = Dispatch {
        size: Some([19, 5, 3]),
        ..groups([7, 3, 2])
    };
    for (statement, holds) in [("", true), ("scratch = 1u;", true), ("barrier();", false)] {
        let [ids] = run(&ids_source(statement), dispatch, [expected_ids(|_| false)]);
        assert_eq!(
            ids,
            expected_ids(|[x, y, z]| !holds || x < 19 && y < 5 && z < 3),
            "{statement}"
        );
    }
}

#[test]
fn an_empty_dispatch_does_nothing() {
    let past_the_size = Dispatch {
        first_group: [5, 0, 0],
        size: Some([3; 3]),
        ..groups([1; 3])
    };
    for dispatch in [groups([0, 1, 1]), groups([1, 1, 0]), past_the_size] {
        assert_eq!(
            run(&ids_source(""), dispatch, [vec![0; 400]]),
            [vec![0; 400]]
        );
    }
}

const BUSY: &str = "layout(local_size_x = 32) in;
    layout(binding = 0) buffer Out { float results[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        float unset[8], x = float(i);
        for (uint n = 0u; n < i % 97u; n++) x = sin(x) * 3.0 + (unset[(i + n) % 8u] += 0.25);
        results[i] = x;
    }";

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let program = program(BUSY);
    let results = [1, 2, 3, 8].map(|threads| {
        let mut buffers = [vec![0; 32 * 999]];
        run_on(
            &Pool::new(threads),
            &program,
            groups([999, 1, 1]),
            &mut buffers,
        )
        .unwrap();
        buffers
    });
    assert!(results.iter().all(|result| *result == results[0]));
    assert_eq!(results[0][0][97], 97f32.to_bits());
}

#[test]
fn a_long_dispatch_reaches_every_thread() {
    let program =
        program("layout(local_size_x = 64) in; void main() { while (gl_NumWorkGroups.x > 0u) {} }");
    let seen = Mutex::new(HashSet::new());
    let all_have_come = || {
        let mut seen = seen.lock().unwrap();
        seen.insert(std::thread::current().id());
        seen.len() == 3
    };
    assert_eq!(
        program.run(&Pool::new(3), &groups([3, 1, 1]), &all_have_come),
        Err(RunError::Stopped)
    );
}

#[test]
fn wrong_bindings_and_sizes_are_refused() {
    let program = program(BUSY);
    let mut words = [0u32; 4];
    let refusal = |dispatch, bindings: &[Binding]| {
        run_bound(&program, dispatch, bindings)
            .unwrap_err()
            .to_string()
    };
    let one = groups([1; 3]);
    assert_eq!(
        refusal(one, &[]),
        "the shader takes 1 bindings, but 0 were given"
    );
    assert_eq!(
        refusal(one, &[Binding::Sampler(Default::default())]),
        "port 0 needs a buffer"
    );
    assert_eq!(
        refusal(one, &[Binding::Buffer(Bytes::read_only(&[0; 4]))]),
        "port 0 needs writable memory"
    );
    for size in [[1 << 27, 1, 1], [1 << 26, u32::MAX, u32::MAX]] {
        assert_eq!(
            run_bound(
                &program,
                groups(size),
                &[Binding::Buffer(writable(&mut words))]
            ),
            Err(RunError::TooLarge)
        );
    }
}
