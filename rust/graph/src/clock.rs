//! The parameters that a pipeline fills in by name.

use compute_nodes_runtime::Parameter;
use compute_nodes_runtime::data::Value;

#[derive(Clone, Copy)]
pub struct Clock {
    pub delta: f64,
    pub time: f64,
    pub frame: u32,
    pub iteration: u32,
    /// How far the frame that is being drawn lies between the last two steps.
    pub step_fraction: f64,
    /// Whether the next run sees `time` as it is, with no delta added.
    pub is_time_set: bool,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            delta: 0.0,
            time: 0.0,
            frame: 0,
            iteration: 0,
            step_fraction: 1.0,
            is_time_set: false,
        }
    }
}

impl Clock {
    /// What a run sees that comes `delta` seconds after this. Fixed steps start at time zero.
    pub(crate) fn after(self, delta: f64, is_fixed: bool) -> Self {
        let stays = self.is_time_set || is_fixed && self.frame == 0 && self.time == 0.0;
        let time = if stays { self.time } else { self.time + delta };
        Self {
            delta,
            time,
            is_time_set: false,
            ..self
        }
    }
}

pub(crate) type ClockReading = fn(&Clock) -> Value;

/// How a pipeline fills this parameter in, if its name and type say that it does.
pub(crate) fn clock_reading(parameter: &Parameter) -> Option<ClockReading> {
    let reading: ClockReading = match parameter.member.as_str() {
        "delta" => |clock| Value::Float(clock.delta),
        "time" => |clock| Value::Float(clock.time),
        "frame" => |clock| Value::Int(clock.frame.into()),
        "iteration" => |clock| Value::Int(clock.iteration.into()),
        "step_fraction" => |clock| Value::Float(clock.step_fraction),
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
