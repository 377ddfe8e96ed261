//! Random types and values, through `pack`, `unpack` and the packing of whole arrays.

use compute_nodes_runtime::data::{Data, Rows, Value, infer_layout, pack, unpack};
use compute_nodes_shader::{Matrix, Member, Scalar, Struct, Type};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

const SCALARS: &[Scalar] = &[
    Scalar::Int8,
    Scalar::Uint8,
    Scalar::Int16,
    Scalar::Uint16,
    Scalar::Int,
    Scalar::Uint,
    Scalar::Int64,
    Scalar::Uint64,
    Scalar::Half,
    Scalar::Float,
    Scalar::Double,
];

/// Any type, with gaps of any size between its parts.
fn types() -> impl Strategy<Value = Type> {
    let matrix = (2..=4_u32, 2..=4_u32, any::<bool>()).prop_map(|(columns, rows, row_major)| {
        Type::Matrix(Matrix {
            scalar: Scalar::Float,
            columns,
            rows,
            stride: 16,
            row_major,
        })
    });
    let leaf = prop_oneof![
        select(SCALARS).prop_map(Type::Scalar),
        (select(SCALARS), 2..=4_u32).prop_map(|(scalar, length)| Type::Vector(scalar, length)),
        matrix,
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let array =
            (inner.clone(), 1..4_u32, 0..9_u32).prop_map(|(element, length, gap)| Type::Array {
                stride: element.size() + gap,
                element: Box::new(element),
                length,
            });
        let fields = vec((inner, 0..9_u32), 1..5).prop_map(|members| {
            let mut fields = Struct::default();
            for (index, (ty, gap)) in members.into_iter().enumerate() {
                let (name, offset) = (format!("m{index}"), fields.size() + gap);
                fields.members.push(Member { name, offset, ty });
            }
            Type::Struct(fields)
        });
        prop_oneof![array, fields]
    })
}

/// Each number of a type with its offset, worked out apart from the code under test.
fn numbers(ty: &Type, at: u32) -> Vec<(Scalar, u32)> {
    match ty {
        Type::Scalar(scalar) => vec![(*scalar, at)],
        Type::Vector(scalar, length) => (0..*length)
            .map(|i| (*scalar, at + i * scalar.size()))
            .collect(),
        Type::Matrix(m) => {
            let (vectors, length) = if m.row_major {
                (m.rows, m.columns)
            } else {
                (m.columns, m.rows)
            };
            (0..vectors)
                .flat_map(|i| numbers(&Type::Vector(m.scalar, length), at + i * m.stride))
                .collect()
        }
        Type::Array {
            element,
            length,
            stride,
        } => (0..*length)
            .flat_map(|i| numbers(element, at + i * stride))
            .collect(),
        Type::Struct(fields) => fields
            .members
            .iter()
            .flat_map(|m| numbers(&m.ty, at + m.offset))
            .collect(),
    }
}

/// A type, and an instance whose numbers are random and finite, and whose gaps hold `gap`.
fn instances(gap: u8) -> impl Strategy<Value = (Type, Vec<u8>)> {
    (types(), vec(any::<u8>(), 61)).prop_map(move |(ty, noise)| {
        let mut bytes = vec![gap; ty.size() as usize];
        let mut noise = noise.into_iter().cycle();
        for (scalar, offset) in numbers(&ty, 0) {
            let number = &mut bytes[offset as usize..][..scalar.size() as usize];
            number.fill_with(|| noise.next().unwrap());
            if scalar.is_float() {
                *number.last_mut().unwrap() &= !0x40;
            }
        }
        (ty, bytes)
    })
}

#[test]
fn packing_restores_every_number_and_touches_no_gap() {
    let property = |(ty, bytes): (Type, Vec<u8>)| {
        let mut packed = vec![0xA5; bytes.len()];
        pack(&ty, &unpack(&ty, &bytes), &mut packed).unwrap();
        prop_assert_eq!(packed, bytes);
        Ok(())
    };
    seeded(500).run(&instances(0xA5), property).unwrap();
}

#[test]
fn any_value_for_any_type_packs_or_is_refused_without_a_panic() {
    let property = |(ty, (other, bytes)): (Type, (Type, Vec<u8>))| {
        let data = Data::Value(unpack(&other, &bytes));
        match Rows::array(&ty, &data) {
            Ok(rows) => prop_assert_eq!(rows.bytes.len(), rows.count * ty.size() as usize),
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
        Ok(())
    };
    seeded(2000)
        .run(&(types(), instances(0)), property)
        .unwrap();
}

#[test]
fn an_inferred_layout_holds_the_data_that_it_came_from() {
    let property = |(ty, bytes): (Type, Vec<u8>)| {
        let data = Data::Value(Value::List(vec![unpack(&ty, &bytes); 2]));
        let layout = infer_layout(&data).unwrap().unwrap();
        let rows = Rows::elements(&layout, &data).unwrap();
        let restored =
            Rows::single(&ty, &unpack(&layout.element, &rows.bytes[rows.width..])).unwrap();
        prop_assert_eq!(&restored.bytes[..], &bytes[..]);
        Ok(())
    };
    // Godot's vectors hold 32 bits a component, and a float is taken to be 32 bits wide.
    let is_narrow = |(scalar, _): &(Scalar, u32)| !matches!(scalar, Scalar::Double | Scalar::Uint);
    let narrow = instances(0).prop_filter("wide", |(ty, _)| numbers(ty, 0).iter().all(is_narrow));
    seeded(300).run(&narrow, property).unwrap();
}

#[test]
fn packed_arrays_give_the_same_rows_as_their_items() {
    let elements = (select(SCALARS), 1..=4_u32).prop_map(|(scalar, length)| match length {
        1 => Type::Scalar(scalar),
        _ => Type::Vector(scalar, length),
    });
    let property = |(element, ints): (Type, Vec<i32>)| {
        let floats: Vec<f32> = ints.iter().map(|&int| int as f32).collect();
        let doubles: Vec<f64> = ints.iter().map(|&int| int.into()).collect();
        let longs: Vec<i64> = ints.iter().map(|&int| int.into()).collect();
        for data in [
            Data::Ints(&ints),
            Data::Longs(&longs),
            Data::Floats(&floats, 1),
            Data::Doubles(&doubles),
        ] {
            let items = Data::Value(data.clone().into_value());
            let rows = |data| Rows::array(&element, data).map(|rows| rows.bytes.to_vec());
            prop_assert_eq!(rows(&data), rows(&items));
        }
        Ok(())
    };
    seeded(500)
        .run(&(elements, vec(-20..300, 0..13)), property)
        .unwrap();
}
