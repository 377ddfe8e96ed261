use compute_nodes_shader::{Module, PortKind, Scalar, ShaderError, Struct, Type};
use spirv::{Dim, ImageFormat};

use crate::support::{VERSIONS, compile, compile_with, module, options, refusal};

fn describe(fields: &Struct) -> String {
    let members = fields.members.iter();
    let members = members.map(|m| format!("{} {} @{}+{}", m.ty, m.name, m.offset, m.ty.size()));
    members.collect::<Vec<_>>().join(", ")
}

#[test]
fn std430_and_std140_differ() {
    let members =
        "float a; vec3 b; bool c; mat3 d; float e[2]; Inner f; layout(row_major) mat2x3 g;";
    let module = module(&format!(
        "struct Inner {{ vec2 p; uint q; }};
        layout(binding = 0, std430) buffer A {{ {members} vec3 rest[]; }} a;
        layout(binding = 1, std140) uniform B {{ {members} }} b;
        void main() {{}}"
    ));
    let ports = &module.interface().ports;
    let (a, b) = (ports[0].block().unwrap(), ports[1].block().unwrap());
    let start = "float a @0+4, vec3 b @16+12, uint c @28+4, mat3 d @32+48";
    assert_eq!(
        describe(&a.fixed),
        format!("{start}, float[2] e @80+8, Inner f @88+12, mat2x3 g @104+24")
    );
    assert_eq!(
        describe(&b.fixed),
        format!("{start}, float[2] e @80+32, Inner f @112+12, mat2x3 g @128+48")
    );
    let rest = a.array.as_ref().unwrap();
    assert_eq!((&*rest.name, rest.offset, rest.stride), ("rest", 128, 16));
    let Type::Matrix(g) = a.fixed.member("g").unwrap().ty else {
        panic!("g is a matrix");
    };
    assert_eq!((g.row_major, g.offset(1, 2)), (true, 20));
}

#[test]
fn ports_are_sorted_whether_used_or_named() {
    let module = module(
        "layout(local_size_x = 8, local_size_y = 4) in;
        layout(set = 2, binding = 1) buffer Nameless { float data[]; };
        layout(set = 0, binding = 3, rgba16f) uniform image2DArray layers;
        layout(set = 0, binding = 0) uniform usampler3D volumes[2][3];
        layout(set = 2, binding = 0) uniform sampler filtering;
        layout(set = 1, binding = 7) uniform textureCube sky;
        layout(push_constant) uniform Push { float time; ivec2 size; } push;
        void main() {}",
    );
    let interface = module.interface();
    assert_eq!(interface.local_size, [8, 4, 1]);
    let ports = interface.ports.iter();
    let ports: Vec<_> = ports
        .map(|p| (p.set, p.binding, &*p.name, p.count))
        .collect();
    let expected = [
        (0, 0, "volumes", 6),
        (0, 3, "layers", 1),
        (1, 7, "sky", 1),
        (2, 0, "filtering", 1),
        (2, 1, "", 1),
    ];
    assert_eq!(ports, expected);
    let kinds: Vec<_> = interface.ports.iter().map(|port| &port.kind).collect();
    let [
        PortKind::SampledTexture(volumes),
        PortKind::StorageImage(layers),
        PortKind::Texture(sky),
        PortKind::Sampler,
        PortKind::StorageBuffer(block),
    ] = kinds[..]
    else {
        panic!("{kinds:?}");
    };
    assert_eq!(
        (volumes.dimension, volumes.sampled),
        (Dim::Dim3D, Scalar::Uint)
    );
    assert_eq!(
        (layers.arrayed, layers.format),
        (true, ImageFormat::Rgba16f)
    );
    assert_eq!(
        (sky.dimension, &*block.fixed.name),
        (Dim::DimCube, "Nameless")
    );
    let push = interface.push_constants.as_ref().unwrap();
    assert_eq!(push.name, "push");
    assert_eq!(describe(&push.block), "float time @0+4, ivec2 size @8+8");
}

#[test]
fn access_follows_the_code() {
    let source = "
        layout(binding = 0) buffer A { float v[]; } loaded;
        layout(binding = 1) buffer B { vec4 v[]; } stored;
        layout(binding = 2) buffer C { uint n; } counted;
        layout(binding = 3) buffer D { float v[]; } measured;
        layout(binding = 4) readonly buffer E { float v[]; } declared;
        layout(binding = 5) buffer F { readonly float a; float b; } mixed;
        layout(binding = 6, r32f) uniform image2D drawn;
        layout(binding = 7, r32f) uniform readonly image2D seen;
        layout(binding = 8, r32ui) uniform uimage2D tallied;
        layout(binding = 9) uniform sampler2D passed[2];
        layout(binding = 10) uniform sampler2D queried;
        layout(binding = 11) uniform texture2D separate;
        layout(binding = 12) uniform sampler filtering;
        layout(binding = 13) buffer G { float v; } whole;
        vec4 inner(sampler2D s) { return textureLod(s, vec2(0), 0); }
        vec4 outer(sampler2D s) { return inner(s); }
        void main() {
            stored.v[measured.v.length()].y = loaded.v[atomicAdd(counted.n, 1)];
            mixed.b = modf(1.5, whole.v);
            imageStore(drawn, textureSize(queried, 0), imageLoad(seen, imageSize(drawn)));
            imageAtomicMax(tallied, ivec2(0), 1);
            stored.v[0] = outer(passed[1]) + textureLod(sampler2D(separate, filtering), vec2(0), 0);
        }";
    let expected = "-l- --s -ls --- r-- r-s --s rl- -ls rl- r-- rl- rl-";
    for version in VERSIONS {
        let module = Module::parse(&compile_with(source, &options(version))).unwrap();
        let ports = &module.interface().ports;
        let flag = |on, letter| if on { letter } else { "-" };
        let access = ports[..13].iter().map(|port| port.access);
        let access: Vec<_> = access
            .map(|a| {
                [
                    flag(a.read_only, "r"),
                    flag(a.loads, "l"),
                    flag(a.stores, "s"),
                ]
                .concat()
            })
            .collect();
        assert_eq!(access.join(" "), expected, "{version:?}");
        assert!(ports[13].access.stores);
        assert!(matches!(ports[0].kind, PortKind::StorageBuffer(_)));
    }
}

#[test]
fn features_are_noticed() {
    let features = |body: &str| {
        let module = module(&format!(
            "#extension GL_KHR_shader_subgroup_arithmetic : enable
            layout(binding = 0) buffer A {{ uint n; }}; void main() {{ {body} }}"
        ));
        let i = module.interface();
        [
            i.uses_barriers,
            i.uses_subgroups,
            i.uses_doubles,
            i.reads_group_count,
        ]
    };
    assert_eq!(features("memoryBarrier();"), [false; 4]);
    assert_eq!(features("barrier();"), [true, false, false, false]);
    assert_eq!(features("n = subgroupAdd(n);"), [false, true, false, false]);
    assert_eq!(
        features("n = uint(n * 0.1lf);"),
        [false, false, true, false]
    );
    assert_eq!(
        features("n = gl_NumWorkGroups.y;"),
        [false, false, false, true]
    );
}

#[test]
fn shared_memory_is_laid_out_as_std430() {
    let module = module(
        "struct S { float a; vec3 b; bool c; }; shared S s[10]; shared mat3 m; shared float f[3];
        void main() { f[0] = s[0].a + m[0][0]; }",
    );
    assert_eq!(module.interface().shared_bytes, 320 + 48 + 12);
}

#[test]
fn unsupported_shaders_are_refused_by_name() {
    let refused = |declarations: &str| refusal(&format!("{declarations}\nvoid main() {{}}"));
    assert_eq!(
        refused("layout(binding = 0) uniform samplerBuffer texels;"),
        "port \"texels\" is a texel buffer, which is not supported"
    );
    assert_eq!(
        refused(
            "layout(binding = 1) buffer A { int a; }; layout(binding = 1) buffer B { int b; };"
        ),
        "ports \"A\" and \"B\" are both at set 0, binding 1"
    );
    assert_eq!(
        refused("layout(binding = 0) buffer A { vec4 huge[300000000]; };"),
        "\"huge\" takes 4 GiB or more"
    );
    let nest = |levels: u32, members: &str| {
        let structs = (1..=levels).map(|n| format!("struct S{n} {{ S{} {members}; }};", n - 1));
        let structs: String = structs.collect();
        format!(
            "struct S0 {{ int a; }}; {structs} layout(binding = 0) buffer A {{ S{levels} s; }};"
        )
    };
    assert!(refused(&nest(40, "a")).contains("nest more than 32 deep"));
    assert!(refused(&nest(15, "a, b")).contains("more than 16384 members"));
    let bindless = "#extension GL_EXT_nonuniform_qualifier : enable
        layout(binding = 0) uniform sampler2D every[];
        void main() { textureSize(every[gl_LocalInvocationIndex], 0); }";
    assert!(refusal(bindless).contains("\"every\" is an array of no fixed length"));
}

#[test]
fn other_stages_and_other_files_are_refused() {
    let mut bytes = compile("void main() {}");
    let entry_point = bytes.windows(4).position(|w| w == b"main").unwrap();
    bytes[entry_point - 8] = spirv::ExecutionModel::Vertex as u8;
    assert_eq!(Module::parse(&bytes).unwrap_err(), ShaderError::NotCompute);
    for bytes in [&b""[..], b"#version 450\nvoid main() {}\n"] {
        assert_eq!(Module::parse(bytes).unwrap_err(), ShaderError::NotSpirv);
    }
}

#[test]
fn every_truncation_is_refused() {
    let bytes =
        compile("layout(binding = 0) buffer A { int n; }; void f() { n++; } void main() { f(); }");
    for length in 1..bytes.len() {
        let error = Module::parse(&bytes[..length]).unwrap_err();
        assert_eq!(error, ShaderError::Truncated, "{length} bytes");
    }
}
