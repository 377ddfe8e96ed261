//! Compares reflection with `spirq`'s.

use compute_nodes_shader::{Block, GlslOptions, Module, PortKind, Scalar, Type};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spirq::ty::{DescriptorType, MatrixAxisOrder, ScalarType, Type as Theirs};
use spirq::var::Variable;

use crate::repository;
use crate::support::compile;

fn assert_same_scalar(ours: Scalar, theirs: &ScalarType) {
    let bits = ours.size() * 8;
    let expected = match ours {
        _ if ours.is_float() => ScalarType::Float { bits },
        _ => ScalarType::Integer {
            bits,
            is_signed: ours.to_string().starts_with('i'),
        },
    };
    assert_eq!(&expected, theirs);
}

fn assert_same_type(ours: &Type, theirs: &Theirs) {
    match (ours, theirs) {
        (Type::Scalar(ours), Theirs::Scalar(theirs)) => assert_same_scalar(*ours, theirs),
        (Type::Vector(scalar, count), Theirs::Vector(theirs)) => {
            assert_same_scalar(*scalar, &theirs.scalar_ty);
            assert_eq!(*count, theirs.nscalar);
        }
        (Type::Matrix(ours), Theirs::Matrix(theirs)) => {
            assert_same_scalar(ours.scalar, &theirs.vector_ty.scalar_ty);
            assert_eq!(
                (ours.columns, ours.rows),
                (theirs.nvector, theirs.vector_ty.nscalar)
            );
            assert_eq!(Some(ours.stride as usize), theirs.stride);
            assert_eq!(
                ours.row_major,
                theirs.axis_order == Some(MatrixAxisOrder::RowMajor)
            );
        }
        (
            Type::Array {
                element,
                length,
                stride,
            },
            Theirs::Array(theirs),
        ) => {
            assert_eq!(
                (Some(*length), Some(*stride as usize)),
                (theirs.nelement, theirs.stride)
            );
            assert_same_type(element, &theirs.element_ty);
        }
        (Type::Struct(fields), _) => {
            let block = Block {
                fixed: fields.clone(),
                array: None,
            };
            assert_same_block(&block, theirs);
        }
        _ => panic!("{ours:?} is not {theirs:?}"),
    }
}

fn assert_same_block(ours: &Block, theirs: &Theirs) {
    let theirs = theirs.as_struct().unwrap();
    assert_eq!(Some(&ours.fixed.name), theirs.name.as_ref());
    assert_eq!(
        ours.fixed.members.len() + ours.array.iter().len(),
        theirs.members.len()
    );
    for (ours, theirs) in ours.fixed.members.iter().zip(&theirs.members) {
        assert_eq!(Some(&ours.name), theirs.name.as_ref());
        assert_eq!(Some(ours.offset as usize), theirs.offset);
        assert_same_type(&ours.ty, &theirs.ty);
    }
    if let Some(ours) = &ours.array {
        let theirs = theirs.members.last().unwrap();
        let array = theirs.ty.as_array().unwrap();
        assert_eq!(Some(&ours.name), theirs.name.as_ref());
        assert_eq!(Some(ours.offset as usize), theirs.offset);
        assert_eq!(
            (None, Some(ours.stride as usize)),
            (array.nelement, array.stride)
        );
        assert_same_type(&ours.element, &array.element_ty);
    }
}

fn assert_agreement(bytes: &[u8]) {
    let module = Module::parse(bytes).unwrap();
    let interface = module.interface();
    // spirq cannot evaluate every expression over specialization constants.
    let baked = module.specialize(&[]).unwrap().to_bytes();
    let bytes = if interface.constants.is_empty() {
        bytes
    } else {
        &baked
    };
    let mut config = spirq::ReflectConfig::new();
    let entry = config
        .spv(bytes)
        .ref_all_rscs(true)
        .reflect()
        .unwrap()
        .remove(0);
    let (mut ports, mut has_push_constants) = (0, false);
    for variable in &entry.vars {
        match variable {
            Variable::Descriptor {
                name,
                desc_bind,
                desc_ty,
                ty,
                nbind,
            } => {
                ports += 1;
                let place = (desc_bind.set(), desc_bind.bind());
                let port = interface
                    .ports
                    .iter()
                    .find(|p| (p.set, p.binding) == place)
                    .unwrap();
                assert_eq!(port.name, name.as_deref().unwrap_or(""));
                assert_eq!(port.count, *nbind);
                match (&port.kind, desc_ty) {
                    (PortKind::StorageBuffer(block), DescriptorType::StorageBuffer(_))
                    | (PortKind::UniformBuffer(block), DescriptorType::UniformBuffer()) => {
                        assert_same_block(block, ty);
                    }
                    (PortKind::StorageImage(ours), DescriptorType::StorageImage(_)) => {
                        let theirs = ty.as_storage_image().unwrap();
                        assert_eq!(ours.format as u32, theirs.fmt as u32);
                        assert_eq!(ours.dimension as u32, theirs.dim as u32);
                        assert_eq!(ours.arrayed, theirs.is_array);
                    }
                    (PortKind::SampledTexture(_), DescriptorType::CombinedImageSampler())
                    | (PortKind::Texture(_), DescriptorType::SampledImage())
                    | (PortKind::Sampler, DescriptorType::Sampler()) => {}
                    (ours, theirs) => panic!("{ours:?} is not {theirs:?}"),
                }
            }
            Variable::PushConstant { ty, .. } => {
                has_push_constants = true;
                let block = interface.push_constants.clone().unwrap().block;
                assert_same_type(&Type::Struct(block), ty);
            }
            _ => {}
        }
    }
    assert_eq!(ports, interface.ports.len());
    assert_eq!(has_push_constants, interface.push_constants.is_some());
}

#[test]
fn agrees_on_every_shader_in_the_repository() {
    for shader in repository::shaders() {
        println!("{}", shader.label);
        assert_agreement(&shader.compile(GlslOptions::default()));
    }
}

const TYPES: [&str; 16] = [
    "float", "int", "uint", "bool", "double", "vec2", "vec3", "vec4", "ivec3", "uvec2", "dvec3",
    "mat2", "mat3", "mat4", "mat2x3", "mat4x2",
];

/// The members of one struct: each a type and the lengths of its array dimensions.
type Members = Vec<(usize, Vec<u32>)>;

fn members() -> impl Strategy<Value = Members> {
    let lengths = prop::collection::vec(1..4_u32, 0..3);
    prop::collection::vec((0..TYPES.len() + 6, lengths), 1..5)
}

/// Declares `S0`, `S1` and so on; type numbers past the plain ones pick an earlier struct.
fn declare(structs: &[Members]) -> String {
    let mut source = String::new();
    for (number, members) in structs.iter().enumerate() {
        source += &format!("struct S{number} {{ ");
        for (position, (ty, lengths)) in members.iter().enumerate() {
            let ty = match TYPES.get(*ty) {
                Some(name) => name.to_string(),
                None if number == 0 => "vec3".into(),
                None => format!("S{}", ty % number),
            };
            let dimensions: String = lengths.iter().map(|n| format!("[{n}]")).collect();
            source += &format!("{ty} m{position}{dimensions}; ");
        }
        source += "};\n";
    }
    source
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn agrees_on_generated_layouts(
        structs in prop::collection::vec(members(), 1..4),
        order in prop::sample::select(&["row_major", "column_major"][..]),
    ) {
        let (declarations, last) = (declare(&structs), structs.len() - 1);
        assert_agreement(&compile(&format!(
            "{declarations}
            layout(binding = 0, std430, {order}) buffer A {{ float head; S{last} items[]; }};
            layout(set = 1, binding = 0, std140, {order}) uniform B {{ S{last} item; int tail; }} b;
            layout(push_constant) uniform C {{ uint first; S0 second; }} c;
            void main() {{}}"
        )));
    }
}
