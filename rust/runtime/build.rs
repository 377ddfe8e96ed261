//! Reflects the built-in kernels, and writes a struct of named arguments for each. A recipe or a
//! CPU twin that disagrees with its shader then does not compile.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use compute_nodes_shader::{
    GlslOptions, Include, Interface, Module, Port, Scalar, Type, compile_glsl,
};
use heck::{ToSnakeCase, ToUpperCamelCase};

fn main() {
    let shaders = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shaders");
    println!("cargo::rerun-if-changed={}", shaders.display());
    let files = |extension: &str| {
        let folders = ["device", "drawing", "include", "library"].into_iter();
        let all = folders.flat_map(|folder| fs::read_dir(shaders.join(folder)).unwrap());
        let mut paths: Vec<PathBuf> = all.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|own| own == extension));
        paths.sort();
        paths
    };
    let (mut code, mut variants, mut table) = (String::new(), String::new(), String::new());
    for path in files("glsl") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let (kernel, module) = (name.to_upper_camel_case(), compile(&path));
        let stores = module
            .interface()
            .ports
            .iter()
            .map(|port| port.access.stores);
        let stores = Vec::from_iter(stores);
        write!(variants, "{kernel},").unwrap();
        write!(
            table,
            "(BuiltIn::{kernel}, \"{name}.glsl\", include_str!({path:?}), &{stores:?}),"
        )
        .unwrap();
        code += &arguments(&kernel, module.interface());
    }
    let includes = files("glslinc")
        .into_iter()
        .map(|path| format!("({:?}, include_str!({path:?})),", path.file_name().unwrap()));
    let includes: String = includes.collect();
    writeln!(
        code,
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)] pub enum BuiltIn {{ {variants} }}"
    )
    .unwrap();
    writeln!(
        code,
        "pub(crate) const TABLE: &[(BuiltIn, &str, &str, &[bool])] = &[{table}];"
    )
    .unwrap();
    writeln!(
        code,
        "pub(crate) const INCLUDES: &[(&str, &str)] = &[{includes}];"
    )
    .unwrap();
    fs::write(
        Path::new(&std::env::var("OUT_DIR").unwrap()).join("kernels.rs"),
        code,
    )
    .unwrap();
}

fn compile(path: &Path) -> Module {
    let include = |name: &str, _: &str| {
        let source =
            fs::read_to_string(path.with_file_name(name)).map_err(|error| error.to_string())?;
        Ok(Include {
            name: name.into(),
            source,
        })
    };
    let options = GlslOptions {
        include: Some(&include),
        ..GlslOptions::default()
    };
    let spirv = compile_glsl(&fs::read_to_string(path).unwrap(), &options);
    Module::parse(&spirv.unwrap_or_else(|error| panic!("{}: {error}", path.display()))).unwrap()
}

fn port_name(port: &Port) -> String {
    match port.block().filter(|_| port.name.is_empty()) {
        None => port.name.clone(),
        Some(block) => block
            .array
            .as_ref()
            .map_or(block.fixed.name.to_snake_case(), |array| array.name.clone()),
    }
}

fn rust_type(ty: &Type) -> String {
    match ty {
        Type::Scalar(Scalar::Bool) => "bool".into(),
        Type::Scalar(Scalar::Float) => "f32".into(),
        Type::Scalar(Scalar::Int) => "i32".into(),
        Type::Scalar(Scalar::Uint) => "u32".into(),
        Type::Vector(scalar, length) => {
            format!("[{}; {length}]", rust_type(&Type::Scalar(*scalar)))
        }
        other => panic!("a built-in kernel cannot take a {other}"),
    }
}

/// A struct with a field for each port, specialization constant and push constant.
fn arguments(kernel: &str, interface: &Interface) -> String {
    let [mut fields, mut ports, mut constants, mut pack, mut unpack]: [String; 5] =
        Default::default();
    let mut field = |name: &str, ty: String, value: String| {
        fields.push_str(&format!("pub {name}: {ty},"));
        unpack.push_str(&format!("{name}: {value},"));
    };
    for (index, name) in interface.ports.iter().map(port_name).enumerate() {
        field(&name, "Port".into(), format!("_ports[{index}]"));
        write!(ports, "self.{name},").unwrap();
    }
    for (index, constant) in interface.constants.iter().enumerate() {
        let (name, ty) = (
            constant.name.to_lowercase(),
            rust_type(&Type::Scalar(constant.scalar)),
        );
        let (from_word, to_word) = match constant.scalar {
            Scalar::Bool => (" != 0", ".into()"),
            Scalar::Int => (".cast_signed()", ".cast_unsigned()"),
            _ => ("", ""),
        };
        field(&name, ty, format!("_constants[{index}]{from_word}"));
        write!(constants, "self.{name}{to_word},").unwrap();
    }
    for member in interface
        .push_constants
        .iter()
        .flat_map(|push| &push.block.members)
    {
        let (name, bytes) = (
            &member.name,
            member.offset..member.offset + member.ty.size(),
        );
        field(
            name,
            rust_type(&member.ty),
            format!("bytemuck::pod_read_unaligned(&_pushed[{bytes:?}])"),
        );
        write!(
            pack,
            "_out[{bytes:?}].copy_from_slice(bytemuck::bytes_of(&self.{name}));"
        )
        .unwrap();
    }
    format!("#[derive(Clone, Copy, Default)] pub struct {kernel}<Port> {{ {fields} }}
impl<Port: Copy> Arguments<Port> for {kernel}<Port> {{
    const KERNEL: BuiltIn = BuiltIn::{kernel};
    fn ports(&self) -> Vec<Port> {{ vec![{ports}] }}
    fn constants(&self) -> Vec<u32> {{ vec![{constants}] }}
    fn pack(&self, _out: &mut [u8]) {{ {pack} }}
    #[inline] fn unpack(_ports: &[Port], _constants: &[u32], _pushed: &[u8]) -> Self {{ Self {{ {unpack} }} }}
}}\n")
}
