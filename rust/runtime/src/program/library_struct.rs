//! The structs of our includes that stand for one of the engine's resources.

use compute_nodes_shader::{Struct, Type};

pub struct LibraryStruct {
    name: &'static str,
    /// The class of the resource.
    pub class: &'static str,
    /// The members that choose among algorithms. A parameter's are baked into the shader, so
    /// nothing that has a slider in the inspector belongs here.
    choices: &'static [&'static str],
    /// The members that the resource need not have. Each is baked in while it is zero.
    pub(crate) optional: &'static [&'static str],
}

static ALL: [LibraryStruct; 1] = [LibraryStruct {
    name: "Noise",
    class: "FastNoiseLite",
    choices: &[
        "noise_type",
        "fractal_type",
        "cellular_distance_function",
        "cellular_return_type",
        "domain_warp_enabled",
        "domain_warp_type",
        "domain_warp_fractal_type",
    ],
    optional: &["period"],
}];

impl LibraryStruct {
    /// A user's own struct may have the same name, but not all of the same members.
    pub fn of(fields: &Struct) -> Option<&'static Self> {
        ALL.iter().find(|known| {
            known.name == fields.name
                && (known.choices.iter()).all(|name| fields.member(name).is_some())
        })
    }

    pub fn is_in(ty: &Type) -> bool {
        match ty {
            Type::Struct(fields) => {
                Self::of(fields).is_some() || fields.members.iter().any(|m| Self::is_in(&m.ty))
            }
            Type::Array { element, .. } => Self::is_in(element),
            _ => false,
        }
    }

    /// Gives `bake` the offset and the bits of each word to bake in, of the value at `start`.
    pub(super) fn find_baked(ty: &Type, bytes: &[u8], start: u32, bake: &mut impl FnMut(u32, u32)) {
        match ty {
            Type::Array {
                element,
                length,
                stride,
            } if Self::is_in(element) => (0..*length)
                .for_each(|i| Self::find_baked(element, bytes, start + i * stride, bake)),
            Type::Struct(fields) => {
                let known = Self::of(fields);
                for member in &fields.members {
                    let (name, start) = (&&*member.name, start + member.offset);
                    let own = &bytes[start as usize..][..member.ty.size() as usize];
                    let is_baked = known.is_some_and(|known| {
                        known.choices.contains(name)
                            || known.optional.contains(name) && own.iter().all(|byte| *byte == 0)
                    });
                    if is_baked {
                        for (offset, word) in (start..).step_by(4).zip(own.as_chunks().0) {
                            bake(offset, u32::from_le_bytes(*word));
                        }
                    } else {
                        Self::find_baked(&member.ty, bytes, start, bake);
                    }
                }
            }
            _ => {}
        }
    }
}
