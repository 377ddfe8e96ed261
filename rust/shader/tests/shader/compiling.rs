use compute_nodes_shader::{CompileError, GlslOptions, Include, Module, compile_glsl};

use crate::support::{VERSIONS, assert_valid, compile_with, options};

fn with_files(source: &str, files: &[(&str, &str)]) -> Result<Vec<u8>, CompileError> {
    let resolver = |path: &str, _: &str| {
        let (name, source) = files.iter().find(|f| f.0 == path).ok_or("no such file")?;
        Ok(Include {
            name: name.to_string(),
            source: source.to_string(),
        })
    };
    let options = GlslOptions {
        include: Some(&resolver),
        ..Default::default()
    };
    compile_glsl(source, &options)
}

#[test]
fn godot_files_keep_their_line_numbers() {
    let source = "\u{feff}#[compute]\r\n#version 450\r\n\r\nvoid main() { BODY }\r\n";
    assert!(with_files(&source.replace("BODY", ""), &[]).is_ok());
    let error = with_files(&source.replace("BODY", "oops;"), &[]).unwrap_err();
    assert!(error.to_string().contains("0:4: 'oops'"), "{error}");
}

#[test]
fn includes_nest_and_keep_line_numbers() {
    let source = "#[compute]\n#version 450\n#include \"a\"\n#include \"b\"\nvoid main() { a(); }";
    let b = "\u{feff}#ifndef B\r\n#define B\r\nvoid b() {}\r\n#endif";
    let files = [("a", "#include \"b\"\nvoid a() { b(); }"), ("b", b)];
    Module::parse(&with_files(source, &files).unwrap()).unwrap();

    let error = with_files(&source.replace("a();", "oops;"), &files).unwrap_err();
    assert!(error.to_string().contains("0:5: 'oops'"), "{error}");
    let files = [("a", "#include \"b\"\n\nvoid a() { oops; }"), ("b", b)];
    let error = with_files(source, &files).unwrap_err();
    assert!(error.to_string().contains("a:3: 'oops'"), "{error}");
}

#[test]
fn bad_includes_are_named() {
    let source = "#version 450\n#include \"a\"\nvoid main() {}";
    let files = [
        ("a", "#include \"b\""),
        ("b", "#include \"c\""),
        ("c", "#include \"b\""),
    ];
    let message = |files| with_files(source, files).unwrap_err().to_string();
    assert_eq!(message(&files), "the includes form a cycle: b -> c -> b");
    assert_eq!(message(&files[..2]), "cannot include \"c\": no such file");
    let unresolved = compile_glsl(source, &GlslOptions::default());
    assert!(matches!(unresolved, Err(CompileError::Include { .. })));
}

#[test]
fn odd_input_is_an_error() {
    for source in [
        "",
        "#version 450\n",
        "#version 450\nvoid main() { é; }",
        "#é",
    ] {
        let result = with_files(source, &[]);
        assert!(matches!(result, Err(CompileError::Source(_))), "{source}");
    }
    assert_eq!(with_files("\0", &[]), Err(CompileError::NullCharacter));
    let future = compile_glsl("", &options((2, 0)));
    assert_eq!(future, Err(CompileError::Version(2, 0)));
}

#[test]
fn versions_and_debug_info_round_trip() {
    for version in VERSIONS {
        for debug_info in [false, true] {
            let options = GlslOptions {
                debug_info,
                ..options(version)
            };
            let bytes = compile_with("void main() {}", &options);
            assert_eq!((bytes[6], bytes[5]), version);
            assert_eq!(bytes.windows(11).any(|w| w == b"NonSemantic"), debug_info);
            assert_valid(&bytes, "empty shader");
            assert_eq!(Module::parse(&bytes).unwrap().to_bytes(), bytes);
        }
    }
}
