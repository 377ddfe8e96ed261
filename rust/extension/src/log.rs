//! How faults reach the user. No lock may be held while logging: a script's logger can call back in.

use std::sync::atomic::Ordering::Relaxed;

use std::ffi::CString;

use compute_nodes_runtime::{Code, Fault, Job};
use compute_nodes_shader::source::split_error;
use godot::global::Error;
use godot::prelude::*;

pub fn error_of(fault: &Fault) -> Error {
    match fault.code {
        Code::InvalidParameter => Error::ERR_INVALID_PARAMETER,
        Code::InvalidData => Error::ERR_INVALID_DATA,
        Code::Unconfigured => Error::ERR_UNCONFIGURED,
        Code::Unavailable => Error::ERR_UNAVAILABLE,
        Code::Busy => Error::ERR_BUSY,
        Code::Skipped => Error::ERR_SKIP,
        Code::OutOfMemory => Error::ERR_OUT_OF_MEMORY,
        Code::CantCreate => Error::ERR_CANT_CREATE,
        Code::CyclicLink => Error::ERR_CYCLIC_LINK,
    }
}

pub fn report(fault: &Fault) -> Error {
    godot_error!("{fault}.");
    error_of(fault)
}

/// Logs an error whose link leads to the first line of a shader that `mistakes` names.
pub fn report_in_shader(message: &str, mistakes: &str) {
    let place = mistakes
        .lines()
        .find_map(split_error)
        .filter(|(file, ..)| file.starts_with("res://"));
    let Some((Ok(file), Ok(message), line)) =
        place.map(|(file, line, _)| (CString::new(file), CString::new(message), line))
    else {
        return godot_error!("{message}");
    };
    // SAFETY: the engine gets C strings that outlive the call.
    unsafe {
        godot::sys::interface_fn!(print_error)(
            message.as_ptr(),
            c"".as_ptr(),
            file.as_ptr(),
            line as i32,
            0,
        );
    }
}

pub fn warn(message: &str) {
    godot_warn!("{message}.");
}

/// Logs the fault, if there is one, as having happened at `place`.
#[inline]
pub fn outcome(result: Result<(), Fault>, place: impl FnOnce() -> String) -> Error {
    result.map_or_else(|fault| report(&fault.at(place())), |()| Error::OK)
}

/// Why a job failed, unless that has been logged. A cancellation is no failure.
pub fn take_failure(job: &Job) -> Option<&Fault> {
    job.take_unreported_fault()
        .filter(|fault| fault.code != Code::Skipped)
}

pub fn report_failure(job: &Job) {
    take_failure(job).map(report);
}

/// Logs a fault of something that happens every frame once, and not every frame.
#[derive(Default)]
pub struct LastFault {
    fault: parking_lot::Mutex<Option<Fault>>,
    reports: std::sync::atomic::AtomicU64,
}

impl LastFault {
    pub fn report(&self, fault: &Fault) {
        self.reports.fetch_add(1, Relaxed);
        let last = self.fault.lock().replace(fault.clone());
        if last.as_ref() != Some(fault) {
            report(fault);
        }
    }

    pub fn clear(&self) {
        self.fault.lock().take();
    }

    /// Rises with each fault, logged or not.
    pub fn reports(&self) -> u64 {
        self.reports.load(Relaxed)
    }
}
