//! What a terminal shows of a run: a bar while it lasts, and the row balance at its end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::builder::styling::Style;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::run::{Report, Tuning};

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn set_bar(bar: Option<ProgressBar>) {
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = bar;
}

/// Takes the bar off the screen while `print` runs.
pub fn aside(print: impl FnOnce()) {
    match &*BAR.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Runs `work`, with a bar if it takes over a second.
pub fn shown_during<T>(tuning: &Tuning, work: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    let started = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let lasts =
                |millis| ended.recv_timeout(Duration::from_millis(millis)) == Err(RecvTimeoutError::Timeout);
            if !lasts(1000) {
                return;
            }
            let bar = ProgressBar::new(1000).with_finish(ProgressFinish::AndClear);
            set_bar(Some(bar.clone()));
            while {
                update(&bar, tuning, started.elapsed().as_secs_f64());
                lasts(100)
            } {}
            set_bar(None);
        });
        let _running = running;
        work()
    })
}

fn update(bar: &ProgressBar, tuning: &Tuning, seconds: f64) {
    let (done, total) = (tuning.progress.done.load(Relaxed), tuning.progress.total.load(Relaxed));
    let records = tuning.records.load(Relaxed);
    let mut message =
        format!("{} rows  {}/s", HumanCount(records), HumanCount((records as f64 / seconds) as u64));
    let measurable = 0 < done && done < total;
    if measurable {
        let left = seconds * (total - done) as f64 / done as f64;
        message += &format!("  {}:{:02} left", left.ceil() as u64 / 60, left.ceil() as u64 % 60);
        bar.set_position(done * 1000 / total);
    }
    let template = if measurable {
        "{bar:24.green/black.bright} {percent:>3}%  {wide_msg}"
    } else {
        "{spinner:.green} {wide_msg}"
    };
    bar.set_style(
        ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸━"),
    );
    bar.set_message(message);
    bar.tick();
}

/// The row balance as a sum, and the failures by rule.
pub fn summary(report: &Report) -> String {
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let width = HumanCount(report.read + report.expanded).to_string().len() + 2;
    let mut lines = Vec::new();
    for ((name, count), sign) in report.counts().into_iter().zip([' ', '−', '−', '+', '−', '−', '=', ' '])
    {
        let line = format!("{sign}{:>width$} {name}", HumanCount(count).to_string());
        match name {
            "written" => lines.push(format!("{bold}{line}{bold:#} {dim}in {:.2} s{dim:#}", report.seconds)),
            "ignored" if count > 0 => lines.push(format!("{dim}{line} (titles, blank rows, footers){dim:#}")),
            _ if count > 0 || name == "read" => lines.push(line),
            _ => {}
        }
        if name == "rejected" {
            let failure = |(rule, count): (&String, &u64)| {
                format!("{dim}{:width$}    {} × {rule}{dim:#}", "", HumanCount(*count))
            };
            lines.extend(report.failures.iter().map(failure));
        }
    }
    lines.join("\n")
}

/// Whether someone is there to see a progress bar.
pub fn is_watched() -> bool {
    std::io::IsTerminal::is_terminal(&std::io::stderr()) && log::log_enabled!(log::Level::Info)
}
