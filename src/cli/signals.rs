//! Removes unfinished outputs when the process is asked to end.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::format::output;

pub fn clean_up_on_exit() -> std::io::Result<()> {
    // Under `nohup`, a hang-up must stay ignored. Only a terminal sends one, and `nohup` takes that away.
    let hang_up = std::io::IsTerminal::is_terminal(&std::io::stderr()).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hang_up))?;
    std::thread::Builder::new().spawn(move || {
        // Caught, a file size limit makes the write fail like a full disk does.
        if let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) {
            let _no_more_commits = output::abandon_all();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
