//! Removes unfinished outputs when the process is asked to end.

use std::io::IsTerminal;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::format::output;

pub fn clean_up_on_exit() -> std::io::Result<()> {
    let ignored = ignored_signals();
    let heeded = [SIGHUP, SIGQUIT].into_iter().filter(|signal| ignored & bit(*signal) == 0);
    let mut signals = Signals::new(heeded.chain([SIGINT, SIGTERM, SIGXFSZ]))?;
    std::thread::Builder::new().spawn(move || {
        // Caught, a file size limit makes the write fail like a full disk does.
        if let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) {
            let _no_more_commits = output::abandon_all();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The signals that the caller has set to be ignored, as `nohup` does.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    // Where the system does not tell: only a terminal sends a hang-up, and `nohup` takes that away.
    mask.unwrap_or_else(|| if std::io::stderr().is_terminal() { 0 } else { bit(SIGHUP) })
}
