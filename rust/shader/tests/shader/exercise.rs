//! What must hold for any bytes at all. The mutation test and the fuzz target share it.

use compute_nodes_shader::{Module, RewriteOptions, Struct, Type};

/// Parses, specializes and rewrites, and says whether all three succeeded.
pub fn exercise(bytes: &[u8]) -> bool {
    let Ok(module) = Module::parse(bytes) else {
        return false;
    };
    check_layouts(&module);
    let reread = Module::parse(&module.to_bytes()).expect("a module should survive encoding");
    assert_eq!(reread.interface(), module.interface());

    // Nothing else depends on the generator's number, so it can supply a value.
    let bits = u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) >> 16;
    let constants = module.interface().constants.iter();
    let values: Vec<_> = constants
        .map(|c| (c.id, u64::from(bits) << (c.id % 32)))
        .collect();
    if let Ok(specialized) = module.specialize(&values) {
        check_layouts(&specialized);
        assert_eq!(specialized.port_variables(), module.port_variables());
    }

    let specialized = module.specialize(&[]).expect("the defaults were accepted");
    let Ok(rewritten) = specialized.rewrite(&RewriteOptions::default()) else {
        return false;
    };
    let ports = module.interface().ports.len();
    assert!(rewritten.lengths.iter().all(|&port| port < ports));
    Module::parse(&rewritten.bytes).is_ok()
}

fn check_layouts(module: &Module) {
    let interface = module.interface();
    assert!(!interface.local_size.contains(&0));
    for block in interface.ports.iter().filter_map(|port| port.block()) {
        check_struct(&block.fixed);
        if let Some(array) = &block.array {
            assert!(array.stride > 0 && array.element.size() <= array.stride);
            check_type(&array.element);
        }
    }
    if let Some(push_constants) = &interface.push_constants {
        check_struct(&push_constants.block);
    }
}

fn check_struct(fields: &Struct) {
    for member in &fields.members {
        assert!(!member.name.is_empty());
        assert!(member.offset.checked_add(member.ty.size()).is_some());
        check_type(&member.ty);
    }
}

fn check_type(ty: &Type) {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => {}
        Type::Matrix(m) => {
            assert!(m.offset(m.columns - 1, m.rows - 1) + m.scalar.size() <= ty.size());
        }
        Type::Array {
            element,
            length,
            stride,
        } => {
            assert!(*length > 0 && element.size() <= *stride);
            assert!(length.checked_mul(*stride).is_some());
            check_type(element);
        }
        Type::Struct(fields) => check_struct(fields),
    }
}
