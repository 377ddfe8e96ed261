use compute_nodes_shader::{Module, Scalar, ShaderError, Type};
use spirv::Op;

use crate::support::{VERSIONS, assert_valid, compile_with, module, options};

const TUNABLE: &str = "
    layout(local_size_x = 4, local_size_x_id = 0, local_size_y_id = 1) in;
    layout(constant_id = 5) const int COUNT = 3;
    layout(constant_id = 3) const bool WIDE = true;
    layout(constant_id = 4) const float GAIN = 0.5;
    const uvec2 TILE = gl_WorkGroupSize.yx * 2u;
    layout(binding = 0) buffer A { float first; float values[COUNT * 2]; };
    shared uint tile[TILE.y * (WIDE ? 2 : 1)];
    void main() { values[tile[0]] = GAIN * TILE.x; }";

#[test]
fn constants_are_listed_and_baked() {
    for version in VERSIONS {
        let bytes = compile_with(TUNABLE, &options(version));
        let module = Module::parse(&bytes).unwrap();
        assert_eq!(module.to_bytes(), bytes);
        let constants = module.interface().constants.iter();
        let constants: Vec<_> = constants
            .map(|c| (c.id, &*c.name, c.scalar, c.default))
            .collect();
        let expected = [
            (0, "local_size_x", Scalar::Uint, 4),
            (1, "local_size_y", Scalar::Uint, 1),
            (3, "WIDE", Scalar::Bool, 1),
            (4, "GAIN", Scalar::Float, 0.5_f32.to_bits().into()),
            (5, "COUNT", Scalar::Int, 3),
        ];
        assert_eq!(constants, expected, "{version:?}");

        let sizes = |module: &Module| {
            let interface = module.interface();
            let block = interface.ports[0].block().unwrap();
            (
                interface.local_size,
                interface.shared_bytes,
                block.fixed.size(),
            )
        };
        assert_eq!(sizes(&module), ([4, 1, 1], 64, 28));
        assert_eq!(sizes(&module.specialize(&[]).unwrap()), sizes(&module));
        let baked = module
            .specialize(&[(0, 32), (1, 2), (3, 0), (5, 10), (99, 1)])
            .unwrap();
        assert_eq!(sizes(&baked), ([32, 2, 1], 256, 84));
        assert_eq!(baked.interface().constants, []);
        let mut classes = baked.instructions().iter().map(|i| i.class);
        assert!(classes.all(|c| !c.opname.starts_with("Spec") && c.opcode != Op::ExecutionModeId));
        assert_valid(&baked.to_bytes(), "specialized");
        let reread = Module::parse(&baked.to_bytes()).unwrap();
        assert_eq!(reread.interface(), baked.interface());
    }
}

#[test]
fn expressions_evaluate_as_in_glsl() {
    let cases = [
        ("A + B * 2", -1),
        ("A / B", -2),
        ("A % B", 2),
        ("A >> 1", -4),
        ("int(uint(A) >> 28)", 15),
        ("(B << 2 | 1) ^ 4 & ~A", 9),
        ("int(uint(A) % 10u + uint(B) / 2u)", 10),
        ("-A", 7),
        ("(A < B) == !(uint(A) < uint(B)) ? 1 : 2", 1),
        ("A == B || A >= B ? 1 : 2", 2),
        ("(ivec3(A, B, 1).zyx * 3).z", -21),
        ("B / (A + 7)", 0),
    ];
    for (expression, expected) in cases {
        let module = module(&format!(
            "layout(constant_id = 0) const int A = 1; layout(constant_id = 1) const int B = 1;
            layout(binding = 0) buffer Out {{ int v[100 + ({expression})]; }}; void main() {{}}"
        ));
        let baked = module.specialize(&[(0, -7_i64 as u64), (1, 3)]).unwrap();
        let block = baked.interface().ports[0].block().unwrap();
        let Type::Array { length, .. } = block.fixed.members[0].ty else {
            panic!("v is an array");
        };
        assert_eq!(length as i32 - 100, expected, "{expression}");
        assert_valid(&baked.to_bytes(), expression);
    }
}

#[test]
fn a_named_constant_can_set_the_workgroup_size() {
    let module = module(
        "layout(constant_id = 0) const uint SIDE = 16; layout(local_size_x_id = 0) in;
        shared uint s[SIDE]; void main() { s[0] = 1; }",
    );
    assert_eq!(module.interface().constants.len(), 1);
    assert_eq!(module.interface().constants[0].name, "SIDE");
    assert_eq!(module.interface().local_size, [16, 1, 1]);
}

#[test]
fn impossible_values_are_refused() {
    let tunable = module(TUNABLE);
    let error = |values: &[(u32, u64)]| tunable.specialize(values).unwrap_err();
    assert_eq!(error(&[(1, 0)]), ShaderError::EmptyWorkgroup([4, 0, 1]));
    assert_eq!(error(&[(5, -1_i64 as u64)]), ShaderError::EmptyArray(-2));
    assert_eq!(
        error(&[(5, 1 << 29)]),
        ShaderError::TypeTooLarge("values".into())
    );
    let huge = error(&[(0, 1 << 16), (1, 1 << 16)]);
    assert!(matches!(huge, ShaderError::WorkgroupTooLarge(_)));

    let crowded = module(
        "layout(constant_id = 0) const int N = 2;
        layout(binding = 0) buffer A { float grown[N]; float next; }; void main() {}",
    );
    let error = crowded.specialize(&[(0, 3)]).unwrap_err();
    assert_eq!(error, ShaderError::Overlap("grown".into()));
}
