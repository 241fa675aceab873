//! Everything that goes to standard error. Colour is dropped unless that is a terminal that wants it.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use clap::builder::styling::{AnsiColor, Style};
use log::{Level, Log, Metadata, Record};

use super::progress;
use crate::secrets;

struct Logger;

/// Once this is set, warnings are kept here instead of printed.
static KEPT: Mutex<Option<Vec<String>>> = Mutex::new(None);

pub fn keep_warnings() {
    log::set_max_level(log::LevelFilter::Warn);
    *KEPT.lock().unwrap_or_else(PoisonError::into_inner) = Some(Vec::new());
}

pub fn take_kept() -> Vec<String> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map_or_default(std::mem::take)
}

impl Log for Logger {
    /// Libraries are not heard: the database driver's debug log holds the values of rows.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("colander")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let message = secrets::hide_passwords(&record.args().to_string());
            let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
            match kept.as_mut().filter(|_| record.level() == Level::Warn) {
                Some(kept) => kept.push(message),
                None => {
                    drop(kept);
                    print(&labelled(record.level(), &message));
                }
            }
        }
    }

    fn flush(&self) {}
}

pub fn start() {
    let _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Info);
    // A panic's own message may quote data, so only its place is told.
    std::panic::set_hook(Box::new(|panic| {
        let level = if cfg!(debug_assertions) { Level::Error } else { Level::Debug };
        panic.location().into_iter().for_each(|place| log::log!(level, "a step broke off at {place}"));
    }));
}

pub fn labelled(level: Level, message: &str) -> String {
    let (label, colour) = match level {
        Level::Error => ("error", AnsiColor::BrightRed),
        Level::Warn => ("warning", AnsiColor::Yellow),
        Level::Info => ("info", AnsiColor::Green),
        Level::Debug | Level::Trace => ("debug", AnsiColor::Blue),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    format!("{style}{label}{style:#}: {message}")
}

pub fn print(text: &str) {
    // With nowhere to report to, there is nothing more to be done.
    progress::aside(|| _ = anstream::stderr().write_all(format!("{text}\n").as_bytes()));
}
