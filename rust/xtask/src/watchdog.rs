//! Running a process under a deadline while reading its output.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::command;

/// Runs `command`, giving each line of its output to `on_line` and to the file `log`. It is killed
/// after `limit`, which `on_line` may start again by returning a new one.
///
/// Returns what was wrong with the way it ended, if anything.
pub fn watch(
    mut command: Command,
    log: &Path,
    mut limit: Duration,
    mut on_line: impl FnMut(&str) -> Option<Duration>,
) -> Result<Option<String>> {
    fs::create_dir_all(log.parent().context("a log needs a folder")?)?;
    let mut log = File::create(log)?;
    // One pipe for both streams keeps errors in order with the lines around them.
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null());
    // Under RUST_BACKTRACE, a debug build of godot-rust takes a backtrace at every call.
    if std::env::var_os("RUST_LIB_BACKTRACE").is_none() {
        command.env("RUST_LIB_BACKTRACE", "0");
    }
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = command
        .spawn()
        .with_context(|| command::cannot_start(&command))?;
    // The command holds the pipe's writing ends, which would keep it open for ever.
    drop(command);

    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let _ = sender.send(String::from_utf8_lossy(&line).trim_end().to_owned());
        }
    });

    let mut start = Instant::now();
    while let Some(left) = limit.checked_sub(start.elapsed())
        && let Ok(line) = lines.recv_timeout(left)
    {
        // Returning here would leave the child running, and the file is only a convenience.
        let _ = writeln!(log, "{line}");
        if let Some(next) = on_line(&line) {
            (start, limit) = (Instant::now(), next);
        }
    }
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok((!status.success()).then(|| format!("the process ended with {status}")));
        }
        thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    child.wait()?;
    let seconds = limit.as_secs();
    Ok(Some(format!("killed: not finished after {seconds} s")))
}

/// [`watch`] with a fixed limit, returning the output too.
pub fn collect(
    command: Command,
    log: &Path,
    limit: Duration,
) -> Result<(Vec<String>, Option<String>)> {
    let mut lines = Vec::new();
    let fault = watch(command, log, limit, |line| {
        lines.push(line.to_owned());
        None
    })?;
    Ok((lines, fault))
}
