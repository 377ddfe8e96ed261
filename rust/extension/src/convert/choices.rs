//! The constants that scripts choose with.

use compute_nodes_runtime::{Fault, Lane, Repeat};
use compute_nodes_shader::{Matrix, Scalar, Type};

pub const BACKEND_AUTO: i32 = 0;
pub const BACKEND_FRAME: i32 = 1;
pub const BACKEND_BACKGROUND: i32 = 2;
pub const BACKEND_CPU: i32 = 3;

/// The item that a constant stands for. `constants` names them all for a message, as `SIZE_*`.
pub fn choice<T: Copy>(name: &str, constants: &str, choices: &[T], index: i64) -> Result<T, Fault> {
    let chosen = usize::try_from(index)
        .ok()
        .and_then(|index| choices.get(index).copied());
    chosen.ok_or_else(|| Fault::must_be(name, format_args!("one of {constants}"), index))
}

/// `None` for `BACKEND_AUTO`.
pub fn to_lane(backend: i64) -> Result<Option<Lane>, Fault> {
    let lanes = [
        None,
        Some(Lane::Frame),
        Some(Lane::Background),
        Some(Lane::Cpu),
    ];
    choice("backend", "ComputeServer.BACKEND_*", &lanes, backend)
}

pub fn to_backend(lane: Option<Lane>) -> i64 {
    lane.map_or(BACKEND_AUTO.into(), |lane| {
        i64::from(BACKEND_FRAME) + lane as i64
    })
}

pub fn is_linear(filter: i64) -> Result<bool, Fault> {
    choice("filter", "ComputeTexture.FILTER_*", &[false, true], filter)
}

pub fn to_repeat(repeat: i64) -> Result<Repeat, Fault> {
    choice(
        "repeat",
        "ComputeTexture.REPEAT_*",
        &[Repeat::Clamp, Repeat::Repeat, Repeat::Mirror],
        repeat,
    )
}

pub fn to_priority(priority: i64) -> Result<i32, Fault> {
    let (least, most) = (i32::MIN, i32::MAX);
    let out_of_range =
        |_| Fault::must_be("priority", format_args!("from {least} to {most}"), priority);
    i32::try_from(priority).map_err(out_of_range)
}

/// Checks a number that a script has set. NaN is within no range.
pub fn within<T: PartialOrd + std::fmt::Display>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<T, Fault> {
    let (least, most) = (range.start(), range.end());
    match range.contains(&value) {
        true => Ok(value),
        false => Err(Fault::must_be(
            name,
            format_args!("from {least} to {most}"),
            value,
        )),
    }
}

/// The type that an `ELEMENT_*` constant names.
pub fn to_element_type(constant: i64) -> Result<Option<Type>, Fault> {
    const SCALARS: [Scalar; 3] = [Scalar::Float, Scalar::Int, Scalar::Uint];
    Ok(Some(match constant {
        0 => return Ok(None),
        1..=3 => Type::Scalar(SCALARS[constant as usize - 1]),
        4..=12 => Type::Vector(
            SCALARS[(constant as usize - 4) / 3],
            (constant as u32 - 4) % 3 + 2,
        ),
        13..=15 => {
            let side = constant as u32 - 11;
            let stride = if side == 2 { 8 } else { 16 };
            Type::Matrix(Matrix {
                scalar: Scalar::Float,
                columns: side,
                rows: side,
                stride,
                row_major: false,
            })
        }
        _ => {
            return Err(Fault::must_be("element_type", "one of ELEMENT_*", constant));
        }
    }))
}
