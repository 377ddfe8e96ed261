use compute_nodes_shader::source::{self, Files, Language, Version};
use compute_nodes_shader::{Module, RewriteOptions};

use crate::support::assert_valid;

struct Project<'a>(&'a [(&'a str, &'a str)]);

impl Files for Project<'_> {
    fn read(&self, path: &str) -> Result<String, String> {
        let file = self.0.iter().find(|(name, _)| *name == path);
        let (_, text) = file.ok_or_else(|| format!("there is no file {path}"))?;
        Ok(source::decode(text.as_bytes()))
    }
}

const MAIN: &str = "res://my shaders/a.comp";

fn glsl(text: &str, files: &[(&str, &str)]) -> Result<Vec<Version>, String> {
    source::compile(text, Language::Glsl, MAIN, &Project(files))
}

fn wgsl(text: &str) -> Result<Vec<Version>, String> {
    source::compile(text, Language::Wgsl, "a.wgsl", &Project(&[]))
}

/// All but the line numbers.
fn code_of(compiled: Result<Vec<Version>, String>) -> u64 {
    Module::parse(&compiled.unwrap()[0].spirv).unwrap().digest()
}

const NESTED: &str = "#version 450\n#include \"lib/one two.glslinc\"\nvoid main() { one(); }\n";
const ONE: &str = "res://my shaders/lib/one two.glslinc";
const TWO: &str = "res://two.glslinc";
const LIBRARY: [(&str, &str); 2] = [
    (ONE, "#include \"../../two.glslinc\"\nvoid one() { two(); }"),
    (TWO, "\nvoid two() {}"),
];

#[test]
fn untidy_files_compile_to_the_same_code() {
    let clean = code_of(glsl(NESTED, &LIBRARY));
    let utf16 = |bom: &str| -> Vec<u8> {
        let text = format!("{bom}{NESTED}");
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let untidy = [
        format!("\u{feff}{NESTED}").into_bytes(),
        NESTED.replace('\n', "\r\n").into_bytes(),
        NESTED.replace('\n', "\r").into_bytes(),
        NESTED.replace("void ", "void\u{a0}").into_bytes(),
        NESTED.replace("lib/", ".\\lib\\").into_bytes(),
        format!("// größe 粒子\n\n{NESTED}/* ÿ */").into_bytes(),
        [b"// gr\xf6\xdfe \xff\n", NESTED.as_bytes()].concat(),
        format!("{NESTED}// #include \"a\"\n/*\n#include \"b\"\n*/").into_bytes(),
        format!("#[compute]\n{NESTED}\u{1a}").into_bytes(),
        utf16("\u{feff}"),
        utf16(""),
        // Shift-JIS, in which this comment's last byte is that of a backslash.
        [b"// \x8b\x40\x94\x5c\r\n", NESTED.as_bytes()].concat(),
        NESTED
            .replace("void main", "#define V\u{a0}\\\nvoid\nV main")
            .into_bytes(),
    ];
    for bytes in untidy {
        let text = source::decode(&bytes);
        assert_eq!(code_of(glsl(&text, &LIBRARY)), clean, "{text}");
    }
}

#[test]
fn errors_name_the_file_and_line() {
    let error = glsl(&NESTED.replace("one();", "oops;"), &LIBRARY).unwrap_err();
    assert_eq!(error, format!("{MAIN}:3: 'oops' : undeclared identifier"));
    let error = glsl(NESTED, &[LIBRARY[0], (TWO, "\nvoid two() { oops; }")]).unwrap_err();
    assert_eq!(error, format!("{TWO}:2: 'oops' : undeclared identifier"));
    let error = glsl(NESTED, &LIBRARY[..1]).unwrap_err();
    let reason = format!("cannot include \"../../two.glslinc\": there is no file {TWO}");
    assert_eq!(error, format!("{ONE}:1: {reason}"));
    let error = glsl("void main() {}", &[]).unwrap_err();
    assert!(error.contains("#version 450"), "{error}");
    let error = glsl("\n#[vertex]\n#version 450", &[]).unwrap_err();
    assert!(error.contains(":2: a compute shader cannot"), "{error}");
}

#[test]
fn a_cycle_through_the_main_file_is_listed() {
    let files = [LIBRARY[0], (TWO, "\n#include \"my shaders/a.comp\"")];
    let cycle = format!("the includes form a cycle: {MAIN} -> {ONE} -> {TWO} -> {MAIN}");
    assert_eq!(glsl(NESTED, &files), Err(format!("{TWO}:2: {cycle}")));
    let all = [(MAIN, NESTED), files[0], files[1]];
    let watched = source::included_files(MAIN, &Project(&all));
    assert_eq!(watched, [MAIN, ONE, TWO]);
}

#[test]
fn a_file_with_pragma_once_is_read_once_even_in_a_cycle() {
    let twice = NESTED.replace("void", "#include \"../two.glslinc\"\nvoid");
    assert!(
        glsl(&twice, &LIBRARY)
            .unwrap_err()
            .contains("already has a body")
    );
    let two = " # pragma once // two\n#include \"two.glslinc\"\nvoid two() {}";
    assert_eq!(
        code_of(glsl(&twice, &[LIBRARY[0], (TWO, two)])),
        code_of(glsl(NESTED, &LIBRARY))
    );
    let error = glsl(&twice.replace("one();", "oops;"), &[LIBRARY[0], (TWO, two)]).unwrap_err();
    assert_eq!(error, format!("{MAIN}:4: 'oops' : undeclared identifier"));
}

#[test]
fn versions_get_their_defines_and_keep_line_numbers() {
    let text = "#[versions]\nsmall = \"#define N 2\";\nlarge = \"#define M 8\\n#define N M\";\n\
        #[compute]\n#version 450\n#VERSION_DEFINES\nlayout(local_size_x = N) in;\nvoid main() {}";
    let side = |version: &Version| {
        let size = Module::parse(&version.spirv)
            .unwrap()
            .interface()
            .local_size;
        (version.name.clone(), size[0])
    };
    let sides: Vec<_> = glsl(text, &[]).unwrap().iter().map(side).collect();
    assert_eq!(sides, [("small".into(), 2), ("large".into(), 8)]);
    let error = glsl(&text.replace("{}", "{ oops; }"), &[]).unwrap_err();
    assert!(error.contains(":8: 'oops'") && error.contains("\"small\""));
}

const SCALE: &str = "struct Settings { factor: f32, shift: vec2f }
override side: u32 = 32;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<uniform> bias: f32;
@compute @workgroup_size(side) fn scale(@builtin(global_invocation_id) id: vec3u) {
    data[id.x] = data[id.x] * settings.factor + bias;
}";

#[test]
fn wgsl_reflects_as_its_author_wrote_it() {
    let [Version { name, spirv }] = &wgsl(SCALE).unwrap()[..] else {
        panic!("one entry point makes one version");
    };
    assert_eq!(name, "");
    assert_valid(spirv, "WGSL");
    let module = Module::parse(spirv).unwrap();
    assert_eq!(module.interface().local_size, [32, 1, 1]);
    let ports = &module.interface().ports;
    let members = |port: usize| -> Vec<_> {
        let members = &ports[port].block().unwrap().fixed.members;
        members
            .iter()
            .map(|m| (m.name.as_str(), m.offset))
            .collect()
    };
    assert!(ports[0].name == "data" && ports[0].access.stores);
    assert_eq!(members(1), [("factor", 0), ("shift", 8)]);
    assert_eq!(members(2), [("bias", 0)]);
    let rewritten = module
        .specialize(&[])
        .unwrap()
        .rewrite(&RewriteOptions::default())
        .unwrap();
    assert_valid(&rewritten.bytes, "rewritten WGSL");
}

#[test]
fn wgsl_entry_points_become_versions() {
    let text = format!("{SCALE} @compute @workgroup_size(1) fn main() {{}}");
    let versions = wgsl(&text).unwrap();
    let ports = |version: &Version| {
        assert_valid(&version.spirv, &version.name);
        let count = Module::parse(&version.spirv)
            .unwrap()
            .interface()
            .ports
            .len();
        (version.name.clone(), count)
    };
    let ports: Vec<_> = versions.iter().map(ports).collect();
    let expected = [("scale", 3), ("", 0), ("main", 0)];
    assert_eq!(ports, expected.map(|(name, count)| (name.into(), count)));
}

#[test]
fn wgsl_overrides_are_constants() {
    let text = SCALE.replace(
        "= 32;",
        "= 2 * half; override half: u32 = 4; override unset: bool;",
    );
    let module = Module::parse(&wgsl(&text).unwrap()[0].spirv).unwrap();
    let id_of = |name: &str| {
        let mut constants = module.interface().constants.iter();
        constants.find(|constant| constant.name == name).unwrap().id
    };
    let side = |values: &[(u32, u64)]| {
        module
            .specialize(values)
            .map(|baked| baked.interface().local_size[0])
    };
    assert_eq!(side(&[]), Ok(8));
    assert_eq!(side(&[(id_of("half"), 16)]), Ok(32));
    assert_eq!(side(&[(id_of("side"), 5), (id_of("unset"), 1)]), Ok(5));
    assert!(side(&[(id_of("side"), 0)]).is_err());
}

#[test]
fn long_and_deep_source_compiles_or_is_refused() {
    let in_glsl = |body: &str| {
        let head = "#version 450\nlayout(binding = 0) buffer B { float x; };";
        glsl(&format!("{head}\n{body}"), &[])
    };
    let in_wgsl = |body: &str| {
        let head = "@group(0) @binding(0) var<storage, read_write> x: f32;";
        wgsl(&format!(
            "{head}\n\n@compute @workgroup_size(1) fn main() {{ {body} }}"
        ))
    };
    let sum = |terms: usize| format!("x = x{};", "+x".repeat(terms));
    let negated = |times: usize| format!("x = {}x;", "- ".repeat(times));
    let nested = |depth: usize| format!("x = {}x{};", "(".repeat(depth), ")".repeat(depth));
    let chain = |links: usize| format!("{}{{}}", "if (x > 1.0) { x = 0.0; } else ".repeat(links));
    let main = |body: &str| format!("void main() {{ {body} }}");
    // Within the limits a compiler may refuse it, but the process must live.
    for body in [negated(32_000), nested(4000), chain(300)] {
        let _ = (in_glsl(&main(&body)), in_wgsl(&body));
    }
    // Unoptimised, naga takes a minute over the longest sum.
    assert!(in_wgsl(&sum(3000)).is_ok());
    assert!(in_glsl(&main(&sum(32_000))).is_ok());
    for (body, why) in [
        (sum(40_000), "32768 operators"),
        (nested(5000), "4096 deep"),
        (chain(33_000), "32768"),
    ] {
        for error in [in_glsl(&main(&body)), in_wgsl(&body)].map(Result::unwrap_err) {
            assert!(error.contains(":3: ") && error.contains(why), "{error}");
        }
    }
    let table = format!("const float T[] = {{ 0.0{} }};", ", -1.5".repeat(50_000));
    assert!(in_glsl(&(table + &main("x = T[int(x)];"))).is_ok());
    let doubling: String = (0..60)
        .map(|n| format!("#define M{} M{n} M{n}\n", n + 1))
        .collect();
    let twice = format!(
        "#define D(a) a + a\n{}",
        main(&format!("x = {}x{};", "D(".repeat(60), ")".repeat(60)))
    );
    for bomb in [
        format!("#define M0 x +\n{doubling}{}", main("x = M60 x;")),
        twice,
    ] {
        assert!(in_glsl(&bomb).unwrap_err().contains("its macros expand"));
    }
    assert!(
        in_glsl(&" ".repeat(9 << 20))
            .unwrap_err()
            .contains("past the limit of 8388608")
    );
}

#[test]
fn a_log_makes_valid_code_for_every_type() {
    let text = "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : enable
        void main() {
            uint i = gl_LocalInvocationIndex;
            for (int n = 0; n < 2 && i > 1; n++) {
                debugPrintfEXT(\"%f %d %u %v3f %d\", float(i), n, i, vec3(i), i > 2);
            }
            debugPrintfEXT(\"%f %f %d %lu\", double(i), float16_t(i), i16vec2(i), uint64_t(i));
        }";
    let module = Module::parse(&glsl(text, &[]).unwrap()[0].spirv).unwrap();
    let (logging, _) = module.with_debug_log().unwrap();
    assert_eq!(logging.interface().ports.len(), 1);
    assert_valid(&logging.to_bytes(), "with a log");
    assert_valid(
        &logging.rewrite(&RewriteOptions::default()).unwrap().bytes,
        "rewritten",
    );
}

#[test]
fn wgsl_errors_name_the_line() {
    let error = |from, to| wgsl(&SCALE.replace(from, to)).unwrap_err();
    assert!(error("+ bias", "+ oops").starts_with("a.wgsl:7: no definition in scope"));
    assert!(error("read_write", "read").starts_with("a.wgsl:7: "));
    assert!(wgsl("").unwrap_err().contains("no @compute entry point"));
}

#[test]
fn an_include_is_respelled_and_every_other_byte_stays() {
    let file =
        b"\xef\xbb\xbf#include \"a\"\r\n// \xe9 \"a\"\r # include <a> // \xe9\n#include \"b\"";
    let respelled = source::with_included_paths(file, |path| (path == "a").then(|| "../c".into()));
    let expected = b"\xef\xbb\xbf#include \"../c\"\r\n// \xe9 \"a\"\r # include <../c> // \xe9\n#include \"b\"";
    assert_eq!(respelled, expected);
    let paths = ["res://a", "res://x/a", "res://x/y/a", "res://z/y/b"];
    for (file, includer) in paths
        .iter()
        .flat_map(|file| paths.map(|other| (file, other)))
    {
        let relative = source::relative_path(file, includer);
        assert!(!relative.contains(':'), "{relative}");
        assert_eq!(source::resolve(&relative, includer), *file);
    }
}
