use compute_nodes_cpu::{Pool, Program};

use crate::support::{assert_outputs, groups, module, run_on};

#[test]
fn lanes_leave_a_loop_at_different_times() {
    let body = "for (uint n = i + 1u; n != 1u; r++) n = n % 2u == 0u ? n / 2u : 3u * n + 1u;";
    assert_outputs(700, "", body, |i| {
        let next = |&n: &u32| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        std::iter::successors(Some(i + 1), next).count() as u32 - 1
    });
}

#[test]
fn a_uniform_counter_differs_once_lanes_have_left() {
    let body = "uint n = 0u, square; do { n++; square = n * n; } while (square < i); r = n * 1000u + square;";
    assert_outputs(100, "", body, |i| {
        (1..).find(|n| n * n >= i).map_or(0, |n| n * 1000 + n * n)
    });
}

#[test]
fn a_loop_starts_from_what_a_divergent_one_left() {
    let body = "uint n = 0u; while (n < i) n++; for (uint m = 0u; m < 3u; m++) n *= 2u; r = n;";
    assert_outputs(40, "", body, |i| i * 8);
}

#[test]
fn variables_rotate_through_each_other() {
    let body = "uint a = i, b = 7u, c = 9u, u = 1u, v = 2u;
        for (uint n = 0u; n < i % 5u; n++) { uint t = a; a = b; b = c; c = t; t = u; u = v; v = t; }
        r = a + b * 100u + c * 10000u + u * 1000000u;";
    assert_outputs(40, "", body, |i| {
        let mut values = [i, 7, 9];
        values.rotate_left(i as usize % 5 % 3);
        values[0] + values[1] * 100 + values[2] * 10_000 + (1 + i % 5 % 2) * 1_000_000
    });
}

#[test]
fn switch_falls_through() {
    let body = "switch (i % 6u) { case 0u: r += 1u; case 1u: r += 10u; break; default: r += 100u; case 3u: case 4u: r += 1000u; }";
    assert_outputs(40, "", body, |i| {
        [11, 10, 1100, 1000, 1000, 1100][i as usize % 6]
    });
}

#[test]
fn calls_return_early_and_write_their_arguments() {
    let functions = "uint calls = 0u;
        struct Found { uint divisor; bool prime; };
        Found factor(uint n, out uint tries, inout uint total) {
            calls++;
            for (tries = 2u; tries * tries <= n; tries++) {
                total += tries;
                if (n % tries == 0u) return Found(tries, false);
            }
            return Found(n, true);
        }";
    let body = "uint tries, total = 0u;
        Found found = factor(i, tries, total);
        r = found.prime || factor(4u, tries, total).prime ? 1u : found.divisor * 10u + calls;";
    assert_outputs(200, functions, body, |i| {
        (2..i).find(|n| i % n == 0).map_or(1, |n| n * 10 + 2)
    });
}

#[test]
fn returning_from_main_ends_only_that_invocation() {
    assert_outputs(
        50,
        "",
        "for (;; r++) { if (i % 3u == 0u && r == 2u) return; if (r > i) break; }",
        |i| {
            if i % 3 == 0 && i > 0 { 0 } else { i + 1 }
        },
    );
}

#[test]
fn specialization_constants_take_their_defaults_or_given_values() {
    let module = module(
        "layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const uint COUNT = 3u;
        layout(binding = 0) buffer Out { uint results[]; };
        void main() {
            uint squares[COUNT * 2u];
            for (uint n = 0u; n < COUNT * 2u; n++) squares[n] = n * n;
            results[gl_LocalInvocationIndex] = squares[squares.length() - 1] + gl_WorkGroupSize.x;
        }",
    );
    for (module, expected) in [
        (module.clone(), [26, 0, 0]),
        (module.specialize(&[(0, 2), (1, 5)]).unwrap(), [83, 83, 0]),
    ] {
        let mut buffers = [vec![0; 3]];
        run_on(
            &Pool::new(1),
            &Program::compile(&module).unwrap(),
            groups([1; 3]),
            &mut buffers,
        )
        .unwrap();
        assert_eq!(buffers[0], expected);
    }
}
