//! The parameters that a pipeline fills in by name.

use compute_nodes_runtime::Parameter;
use compute_nodes_runtime::data::Value;

#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub delta: f64,
    pub time: f64,
    pub frame: u32,
    pub iteration: u32,
}

pub(crate) type ClockReading = fn(&Clock) -> Value;

/// How a pipeline fills this parameter in, if its name and type say that it does.
pub(crate) fn clock_reading(parameter: &Parameter) -> Option<ClockReading> {
    let reading: ClockReading = match parameter.member.as_str() {
        "delta" => |clock| Value::Float(clock.delta),
        "time" => |clock| Value::Float(clock.time),
        "frame" => |clock| Value::Int(clock.frame.into()),
        "iteration" => |clock| Value::Int(clock.iteration.into()),
        _ => return None,
    };
    let latest = Clock {
        frame: i32::MAX as u32,
        iteration: i32::MAX as u32,
        ..Clock::default()
    };
    parameter
        .check(&reading(&latest))
        .is_ok()
        .then_some(reading)
}
