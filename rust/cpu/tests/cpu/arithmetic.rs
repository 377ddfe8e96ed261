//! Each operator and built-in function against the same thing in Rust.

use compute_nodes_cpu::Pool;
use half::f16;

use crate::support::{Random, floats, groups, programs, run_on};

/// For each instruction set, the `uint` expression of `a` and `b` (also `p` and `q` as ints, and
/// `x` and `y` as floats) for each pair.
fn evaluate(statements: &str, pairs: &[[u32; 2]]) -> [Vec<u32>; 2] {
    let source = format!(
        "layout(local_size_x = 1) in;
        layout(binding = 0) readonly buffer In {{ uvec2 pairs[]; }};
        layout(binding = 1) writeonly buffer Out {{ uint results[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x, a = pairs[i].x, b = pairs[i].y, r, other;
            int p = int(a), q = int(b), e;
            float x = uintBitsToFloat(a), y = uintBitsToFloat(b), f;
            {statements};
            results[i] = r;
        }}"
    );
    programs(&source).map(|program| {
        let mut buffers = [pairs.concat(), vec![0; pairs.len()]];
        run_on(
            &Pool::new(1),
            &program,
            groups([pairs.len() as u32, 1, 1]),
            &mut buffers,
        )
        .unwrap();
        std::mem::take(&mut buffers[1])
    })
}

fn all_pairs(values: &[u32]) -> Vec<[u32; 2]> {
    values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| [a, b]))
        .collect()
}

/// `expected` gives none where the result is undefined.
#[track_caller]
fn exact(pairs: &[[u32; 2]], statements: &str, expected: &dyn Fn(u32, u32) -> Option<u32>) {
    for results in evaluate(statements, pairs) {
        for (&[a, b], result) in pairs.iter().zip(results) {
            assert_eq!(
                result,
                expected(a, b).unwrap_or(result),
                "{statements} of {a:#x} and {b:#x}"
            );
        }
    }
}

#[track_caller]
fn integers(statements: &str, expected: &dyn Fn(u32, u32) -> Option<u32>) {
    let mut random = Random(1);
    let mut values = vec![
        0,
        1,
        2,
        3,
        7,
        16,
        31,
        32,
        33,
        1 << 31,
        !(1 << 31),
        !0,
        !1,
        !15,
    ];
    values.extend((0..24).map(|shift| random.word() >> shift));
    exact(&all_pairs(&values), statements, expected);
}

#[track_caller]
fn special_floats(statements: &str, expected: &dyn Fn(f32, f32) -> Option<u32>) {
    let magnitudes = [
        0.0,
        1e-40,
        3e-7,
        0.25,
        0.5,
        1.0,
        1.5,
        2.5,
        7.75,
        65519.0,
        65520.0,
        3e9,
        1e30,
        f32::INFINITY,
    ];
    let values: Vec<_> = magnitudes
        .iter()
        .flat_map(|&x| [x, -x])
        .chain([f32::NAN])
        .map(f32::to_bits)
        .collect();
    exact(&all_pairs(&values), statements, &|a, b| {
        expected(f32::from_bits(a), f32::from_bits(b))
    });
}

/// The error may be `tolerance` times the larger of the exact result and `floor`.
#[track_caller]
fn close(
    expression: &str,
    [low, high]: [f32; 2],
    [tolerance, floor]: [f64; 2],
    expected: &dyn Fn(f64, f64) -> f64,
) {
    let mut random = Random(2);
    let pairs: Vec<_> = (0..4000)
        .map(|_| [0; 2].map(|_| random.between(low, high).to_bits()))
        .collect();
    for results in evaluate(&format!("r = floatBitsToUint(float({expression}))"), &pairs) {
        for (pair, result) in pairs.iter().zip(floats(&results)) {
            let [x, y] = pair.map(|word| f64::from(f32::from_bits(word)));
            let exact = expected(x, y);
            let error = (f64::from(result) - exact).abs();
            assert!(
                error <= tolerance * exact.abs().max(floor),
                "{expression} of {x} and {y}: {result}, not {exact}"
            );
        }
    }
}

fn signed(f: impl Fn(i32, i32) -> Option<i32>) -> impl Fn(u32, u32) -> Option<u32> {
    move |a, b| f(a as i32, b as i32).map(|r| r as u32)
}

fn number(x: f32) -> Option<u32> {
    (!x.is_nan()).then_some(x.to_bits())
}

fn flags<const N: usize>(truths: [bool; N]) -> Option<u32> {
    Some(
        truths
            .iter()
            .rev()
            .fold(0, |bits, &truth| bits * 2 + u32::from(truth)),
    )
}

#[test]
fn integer_operators() {
    integers("r = a * b + a - b", &|a, b| {
        Some(a.wrapping_mul(b).wrapping_add(a).wrapping_sub(b))
    });
    integers("r = a / b", &|a, b| a.checked_div(b));
    integers("r = a % b", &|a, b| a.checked_rem(b));
    integers("r = p / q", &signed(i32::checked_div));
    integers(
        "r = p % q",
        &signed(|p, q| p.checked_rem_euclid(q).filter(|_| q > 0)),
    );
    integers("r = a / 16u + a % 8u + a / 7u", &|a, _| {
        Some(a / 16 + a % 8 + a / 7)
    });
    integers(
        "r = p / 16 + p % 8",
        &signed(|p, _| Some(p / 16 + p.rem_euclid(8))),
    );
    integers("r = (a << b) ^ (a >> b) ^ uint(p >> b) * 3u", &|a, b| {
        Some(a.checked_shl(b)? ^ (a >> b) ^ ((a as i32 >> b) as u32).wrapping_mul(3))
    });
    integers("r = (a & b) | ~(a ^ b) * uint(-p)", &|a, b| {
        Some(a & b | (!(a ^ b)).wrapping_mul(a.wrapping_neg()))
    });
    integers(
        "r = abs(p) ^ sign(q)",
        &signed(|p, q| Some(p.wrapping_abs() ^ q.signum())),
    );
    integers(
        "r = min(p, q) ^ max(p, 3) ^ clamp(q, -5, 20)",
        &signed(|p, q| Some(p.min(q) ^ p.max(3) ^ q.clamp(-5, 20))),
    );
    integers("r = min(a, b) ^ max(a, 3u) ^ clamp(b, 5u, 20u)", &|a, b| {
        Some(a.min(b) ^ a.max(3) ^ b.clamp(5, 20))
    });
}

#[test]
fn comparisons() {
    let all = |l: &str, r: &str| {
        let terms = ["<", "<=", ">", ">=", "==", "!="]
            .iter()
            .zip(0..)
            .map(|(op, n)| format!("uint({l} {op} {r}) << {n}"));
        format!("r = {}", terms.collect::<Vec<_>>().join(" | "))
    };
    fn compare<T: PartialOrd>(a: T, b: T) -> Option<u32> {
        flags([a < b, a <= b, a > b, a >= b, a == b, a != b])
    }
    integers(&all("a", "b"), &compare);
    integers(&all("p", "q"), &|a, b| compare(a as i32, b as i32));
    special_floats(&all("x", "y"), &compare);
    special_floats(&all("double(x)", "double(y)"), &compare);
    special_floats("r = uint(isnan(x)) | uint(isinf(x)) << 1", &|x, _| {
        flags([x.is_nan(), x.is_infinite()])
    });
    integers(
        "bvec2 v = bvec2(a > 7u, b > 7u); r = uint(any(v)) | uint(all(not(v))) << 1 | uint(v.x ^^ v.y) << 2 | uint(v.x == v.y) << 3",
        &|a, b| {
            flags([
                a > 7 || b > 7,
                a <= 7 && b <= 7,
                (a > 7) != (b > 7),
                (a > 7) == (b > 7),
            ])
        },
    );
}

#[test]
fn bit_functions() {
    integers("r = bitCount(a) + bitfieldReverse(b)", &|a, b| {
        Some(a.count_ones().wrapping_add(b.reverse_bits()))
    });
    integers("r = findLSB(a)", &|a, _| {
        Some(if a == 0 { !0 } else { a.trailing_zeros() })
    });
    integers("r = findMSB(a)", &|a, _| {
        Some(a.checked_ilog2().unwrap_or(!0))
    });
    integers("r = findMSB(p)", &|a, _| {
        Some(
            if a >> 31 == 1 { !a } else { a }
                .checked_ilog2()
                .unwrap_or(!0),
        )
    });
    let field = |count: u32| ((1u64 << count) - 1) as u32;
    integers("r = bitfieldExtract(a, 0, q)", &|a, b| {
        (b <= 32).then(|| a & field(b))
    });
    integers("r = bitfieldExtract(p, 1, q)", &|a, b| match b {
        0 => Some(0),
        _ => (b <= 31).then(|| ((a << (31 - b)) as i32 >> (32 - b)) as u32),
    });
    integers("r = bitfieldInsert(a, ~a * 5u, 1, q)", &|a, b| {
        (b <= 31).then(|| a & !(field(b) << 1) | ((!a).wrapping_mul(5) & field(b)) << 1)
    });
    integers("r = uaddCarry(a, b, other); r ^= other << 9", &|a, b| {
        Some(a.wrapping_add(b) ^ u32::from(a.checked_add(b).is_none()) << 9)
    });
    integers("r = usubBorrow(a, b, other); r ^= other << 9", &|a, b| {
        Some(a.wrapping_sub(b) ^ u32::from(a < b) << 9)
    });
    integers("umulExtended(a, b, r, other)", &|a, b| {
        Some(((u64::from(a) * u64::from(b)) >> 32) as u32)
    });
    integers(
        "imulExtended(p, q, e, p); r = e",
        &signed(|p, q| Some(((i64::from(p) * i64::from(q)) >> 32) as i32)),
    );
}

#[test]
fn exact_float_functions() {
    let function = |expression: &str, expected: &dyn Fn(f32, f32) -> f32| {
        special_floats(&format!("r = floatBitsToUint({expression})"), &|x, y| {
            number(expected(x, y))
        });
    };
    function("-(x + y) / (x - y)", &|x, y| -(x + y) / (x - y));
    function("x * y / 4.0", &|x, y| x * y / 4.0);
    function("floor(x)", &|x, _| x.floor());
    function("ceil(x)", &|x, _| x.ceil());
    function("trunc(x)", &|x, _| x.trunc());
    function("roundEven(x)", &|x, _| x.round_ties_even());
    function("fract(x)", &|x, _| x - x.floor());
    function("sqrt(abs(x))", &|x, _| x.abs().sqrt());
    function("step(x, y)", &|x, y| if y < x { 0.0 } else { 1.0 });
    function("sign(x)", &|x, _| if x == 0.0 { 0.0 } else { x.signum() });
    function("min(x, 2.0) + max(y, -3.0)", &|x, y| {
        x.min(2.0) + y.max(-3.0)
    });
    function("clamp(x, 0.3, 2.0)", &|x, _| {
        if x.is_nan() { 0.3 } else { x.clamp(0.3, 2.0) }
    });
    function("modf(x, f) - f", &|x, _| (x - x.trunc()) - x.trunc());
    function("ldexp(frexp(x, e), e)", &|x, _| x);
    function("pow(x, 2.0)", &|x, _| x * x);
    function("unpackHalf2x16(packHalf2x16(vec2(y, x))).y", &|x, _| {
        f16::from_f32(x).to_f32()
    });
    special_floats("frexp(x, e); r = e", &|x, _| {
        x.is_normal()
            .then(|| (x.abs().log2().floor() as i32 + 1) as u32)
    });
    special_floats("r = int(x)", &|x, _| Some(x as i32 as u32));
    special_floats("r = uint(x)", &|x, _| Some(x as u32));
    integers("r = floatBitsToUint(float(a) - float(q))", &|a, b| {
        number(a as f32 - b as i32 as f32)
    });
}

#[test]
fn landmarks_of_the_transcendental_functions_are_exact() {
    let at = |expression: &str, x: f32| {
        let [portable, best] = evaluate(
            &format!("r = floatBitsToUint({expression})"),
            &[[x.to_bits(), 0]],
        );
        assert_eq!(portable, best, "{expression} of {x}");
        f32::from_bits(best[0])
    };
    assert_eq!(
        [
            at("cos(x)", 0.0),
            at("sin(x)", 0.0),
            at("sin(x)", std::f32::consts::FRAC_PI_2)
        ],
        [1.0, 0.0, 1.0]
    );
    assert_eq!(
        [
            at("exp(x)", 0.0),
            at("exp2(x)", 10.0),
            at("exp(x)", -1e9),
            at("exp(x)", 1e9)
        ],
        [1.0, 1024.0, 0.0, f32::INFINITY]
    );
    assert_eq!(
        [at("log2(x)", 8.0), at("log(x)", 1.0), at("log(x)", 0.0)],
        [3.0, 0.0, f32::NEG_INFINITY]
    );
    assert_eq!(
        [
            at("pow(x, 2.5)", 0.0),
            at("atan(x, x)", 0.0),
            at("tanh(x)", -500.0)
        ],
        [0.0, 0.0, -1.0]
    );
    assert_eq!(at("log2(x)", f32::from_bits(1)), -149.0);
    assert!(at("log(x)", -1.0).is_nan());
}

#[test]
fn transcendental_functions() {
    const ABSOLUTE: [f64; 2] = [4e-7, 1.0];
    const RELATIVE: [f64; 2] = [4e-7, 1e-30];
    close("sin(x)", [-0.01, 0.01], RELATIVE, &|x, _| x.sin());
    for range in [[-7.0, 7.0], [-1e5, 1e5]] {
        close("sin(x)", range, ABSOLUTE, &|x, _| x.sin());
        close("cos(x)", range, ABSOLUTE, &|x, _| x.cos());
    }
    close("tan(x)", [-1.5, 1.5], [6e-7, 1e-30], &|x, _| x.tan());
    close("asin(x)", [-1.0, 1.0], RELATIVE, &|x, _| x.asin());
    close("acos(x)", [-1.0, 1.0], RELATIVE, &|x, _| x.acos());
    close("atan(x)", [-20.0, 20.0], RELATIVE, &|x, _| x.atan());
    close("atan(y, x)", [-5.0, 5.0], RELATIVE, &|x, y| y.atan2(x));
    close("exp(x)", [-60.0, 80.0], RELATIVE, &|x, _| x.exp());
    close("exp2(x)", [-90.0, 127.0], RELATIVE, &|x, _| x.exp2());
    for range in [[0.001, 3.0], [1.0, 1e30]] {
        close("log(x)", range, RELATIVE, &|x, _| x.ln());
        close("log2(x)", range, RELATIVE, &|x, _| x.log2());
        close("inversesqrt(x)", range, RELATIVE, &|x, _| 1.0 / x.sqrt());
    }
    close("pow(x, y)", [0.01, 6.0], [3e-6, 1e-30], &f64::powf);
    close("sinh(x)", [-9.0, 9.0], ABSOLUTE, &|x, _| x.sinh());
    close("cosh(x)", [-9.0, 9.0], ABSOLUTE, &|x, _| x.cosh());
    close("tanh(x)", [-9.0, 9.0], ABSOLUTE, &|x, _| x.tanh());
    close("asinh(x)", [-90.0, 90.0], ABSOLUTE, &|x, _| x.asinh());
    close("acosh(x)", [1.1, 90.0], ABSOLUTE, &|x, _| x.acosh());
    close("atanh(x)", [-0.99, 0.99], ABSOLUTE, &|x, _| x.atanh());
}

#[test]
fn vectors_and_matrices() {
    let near = |expression: &str, expected: &dyn Fn(f64, f64) -> f64| {
        close(expression, [0.5, 3.0], [1e-5, 1.0], expected)
    };
    near("radians(x) + degrees(y)", &|x, y| {
        x.to_radians() + y.to_degrees()
    });
    near("mod(x + 5.0, 4.0 + y * 0.01) + fma(x, y, x)", &|x, y| {
        (x + 5.0) % (4.0 + y * 0.01) + x * y + x
    });
    near("mix(x, y, 0.25) + mix(x, y, x > y)", &|x, y| {
        x * 0.75 + y * 0.25 + x.min(y)
    });
    near("smoothstep(1.0, 2.0, x)", &|x, _| {
        let t = (x - 1.0).clamp(0.0, 1.0);
        t * t * (3.0 - 2.0 * t)
    });
    near(
        "length(vec2(x, y)) + distance(vec2(x, 1), vec2(0, y))",
        &|x, y| x.hypot(y) + x.hypot(1.0 - y),
    );
    near("dot(normalize(vec2(x, y)), vec2(1, 2))", &|x, y| {
        (x + 2.0 * y) / x.hypot(y)
    });
    near(
        "dot(cross(vec3(x, y, 1), vec3(2, 3, x)), vec3(1, 2, 4))",
        &|x, y| (y * x - 3.0) + 2.0 * (2.0 - x * x) + 4.0 * (3.0 * x - 2.0 * y),
    );
    near("reflect(vec2(x, y), vec2(0.6, 0.8)).x", &|x, y| {
        x - 1.2 * (0.6 * x + 0.8 * y)
    });
    near(
        "faceforward(vec2(x), vec2(1, -1), vec2(x, y)).x",
        &|x, y| if x < y { x } else { -x },
    );
    near(
        "refract(vec2(0.6, -0.8), vec2(0, 1), x * 0.5).y",
        &|x, _| -(1.0 - 0.09 * x * x).sqrt(),
    );
    near(
        "refract(vec2(0.6, -0.8), vec2(0, 1), x + 2.0).y",
        &|_, _| 0.0,
    );
    near("(mat2x3(x, y, 1, 2, 3, 4) * vec2(y, x)).y", &|x, y| {
        y * y + 3.0 * x
    });
    near("(vec3(y, x, 1) * mat2x3(x, y, 1, 2, 3, 4)).y", &|x, y| {
        2.0 * y + 3.0 * x + 4.0
    });
    near(
        "(mat2x3(x, y, 1, 2, 3, 4) * transpose(mat2x3(1, 2, 3, y, x, 5)) * x)[2][1]",
        &|x, y| (3.0 * y + 15.0) * x,
    );
    near("outerProduct(vec3(x, y, 1), vec2(2, y))[1][0]", &|x, y| {
        x * y
    });
    near("determinant(mat3(x, 1, 0, 2, y, 0, 7, 8, 3))", &|x, y| {
        3.0 * (x * y - 2.0)
    });
    let matrix = "mat4(x + 5.0, 1, 0, 2, y, 7, 1, 0, 0, 1, 9, x, 1, 0, y, 8)";
    near(
        &format!("dot(inverse({matrix}) * ({matrix} * vec4(1, 2, 3, 4)), vec4(1, 10, 100, 1000))"),
        &|_, _| 4321.0,
    );
    near("vec4(x, y, 3, 4).wzyx[int(x)]", &|x, y| {
        [4.0, 3.0, y, x][x as usize]
    });
}

#[test]
fn packing() {
    let quantised =
        |x: f32, low: f32, steps: f32| (x.clamp(low, 1.0) * steps).round_ties_even() as i32 as u32;
    let finite = |x: f32, y: f32, packed| (!x.is_nan() && !y.is_nan()).then_some(packed);
    special_floats("r = packUnorm4x8(vec4(x, 0, 1, y))", &|x, y| {
        finite(
            x,
            y,
            quantised(x, 0.0, 255.0) | 0xff_0000 | quantised(y, 0.0, 255.0) << 24,
        )
    });
    special_floats("r = packSnorm4x8(vec4(x, 0, -1, y))", &|x, y| {
        finite(
            x,
            y,
            quantised(x, -1.0, 127.0) & 0xff | 0x81_0000 | quantised(y, -1.0, 127.0) << 24,
        )
    });
    special_floats("r = packUnorm2x16(vec2(x, y))", &|x, y| {
        finite(
            x,
            y,
            quantised(x, 0.0, 65535.0) | quantised(y, 0.0, 65535.0) << 16,
        )
    });
    special_floats("r = packSnorm2x16(vec2(x, y))", &|x, y| {
        finite(
            x,
            y,
            quantised(x, -1.0, 32767.0) & 0xffff | quantised(y, -1.0, 32767.0) << 16,
        )
    });
    integers("r = floatBitsToUint(unpackUnorm4x8(a).z)", &|a, _| {
        number(f32::from((a >> 16) as u8) / 255.0)
    });
    integers("r = floatBitsToUint(unpackSnorm4x8(a).w)", &|a, _| {
        number((f32::from((a >> 24) as i8) / 127.0).max(-1.0))
    });
    integers("r = floatBitsToUint(unpackUnorm2x16(a).y)", &|a, _| {
        number(f32::from((a >> 16) as u16) / 65535.0)
    });
    integers("r = floatBitsToUint(unpackSnorm2x16(a).x)", &|a, _| {
        number((f32::from(a as i16) / 32767.0).max(-1.0))
    });
}

#[test]
fn every_half_converts_both_ways() {
    let halves: Vec<_> = (0..1 << 16).map(|half| [half, 0]).collect();
    exact(
        &halves,
        "r = floatBitsToUint(unpackHalf2x16(a).x)",
        &|a, _| number(f16::from_bits(a as u16).to_f32()),
    );
    let around_ties: Vec<_> = (0..1 << 20)
        .map(|n: u32| [(n << 12).wrapping_add(n % 3).wrapping_sub(1), 0])
        .collect();
    exact(&around_ties, "r = packHalf2x16(vec2(x, 0))", &|a, _| {
        number(f32::from_bits(a)).map(|_| f16::from_f32(f32::from_bits(a)).to_bits().into())
    });
}

#[test]
fn doubles() {
    let low_word = |expression: &str, expected: &dyn Fn(f64, f64) -> f64| {
        let statements = format!(
            "double c = double(a), d = double(q) + 0.1lf; r = unpackDouble2x32({expression}).x"
        );
        integers(&statements, &|a, b| {
            Some(expected(a.into(), f64::from(b as i32) + 0.1).to_bits() as u32)
        });
    };
    low_word("-c * d + c / d - 3.0lf", &|c, d| -c * d + c / d - 3.0);
    low_word("length(dvec2(c, d)) + floor(d) + fract(d)", &|c, d| {
        (c * c + d * d).sqrt() + d.floor() + (d - d.floor())
    });
    low_word("max(c, d) * step(c, d) + (c > 5.0 ? d : c)", &|c, d| {
        c.max(d) * f64::from(d >= c) + if c > 5.0 { d } else { c }
    });
    low_word("ldexp(frexp(d, e), e + 1) / 3.0lf", &|_, d| d * 2.0 / 3.0);
    low_word("(dmat2(c, 1, 2, d) * dvec2(d, c)).y", &|c, d| d + d * c);
    integers(
        "r = uint(double(a) / 3.0lf) + int(packDouble2x32(uvec2(0, 0xc0140000u)))",
        &|a, _| Some((a / 3).wrapping_sub(5)),
    );
}

#[test]
fn a_precise_product_is_not_fused() {
    let x = 1.0 + f32::EPSILON;
    let pair = [[x.to_bits(), (x * x).to_bits()]];
    exact(
        &pair,
        "precise float d = x * x - y; r = floatBitsToUint(d)",
        &|_, _| Some(0),
    );
}
