//! Lets threads that work on chunks at the same time take a step in input order.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A chunk's place in line. A chunk that is handled in parts keeps its place until the last.
#[derive(Clone, Default)]
pub struct Turn {
    pub number: u64,
    pub more_parts: bool,
    /// Set when the run has failed, so that nobody waits for a turn that will not come.
    pub stopped: Arc<AtomicBool>,
}

impl Turn {
    /// The turn for one part of what this turn covers.
    pub fn part(&self, last: bool) -> Turn {
        Turn { more_parts: self.more_parts || !last, ..self.clone() }
    }
}

/// The run failed on an earlier chunk.
#[derive(Debug)]
pub struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the run was stopped")
    }
}

impl std::error::Error for Stopped {}

/// A lock that is granted in the order of turns. Every turn, from 0 up, must enter it.
#[derive(Default)]
pub struct Turnstile<T> {
    state: Mutex<(u64, T)>,
    moved: Condvar,
}

impl<T> Turnstile<T> {
    pub fn new(value: T) -> Self {
        Turnstile { state: Mutex::new((0, value)), moved: Condvar::new() }
    }

    pub fn enter(&self, turn: &Turn) -> Result<Admitted<'_, T>, Stopped> {
        let mut state = self.state.lock().map_err(|_| Stopped)?;
        while !turn.stopped.load(Ordering::Relaxed) {
            if state.0 == turn.number {
                return Ok(Admitted { state, moved: (!turn.more_parts).then_some(&self.moved) });
            }
            state = self.moved.wait_timeout(state, Duration::from_millis(20)).map_err(|_| Stopped)?.0;
        }
        Err(Stopped)
    }

    pub fn get_mut(&mut self) -> &mut T {
        &mut self.state.get_mut().unwrap_or_else(PoisonError::into_inner).1
    }

    pub fn into_inner(self) -> T {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }
}

/// The value behind a turnstile. Dropping this lets the next turn in.
pub struct Admitted<'a, T> {
    state: MutexGuard<'a, (u64, T)>,
    moved: Option<&'a Condvar>,
}

impl<T> Deref for Admitted<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.state.1
    }
}

impl<T> DerefMut for Admitted<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state.1
    }
}

impl<T> Drop for Admitted<'_, T> {
    fn drop(&mut self) {
        if let Some(moved) = self.moved {
            self.state.0 += 1;
            moved.notify_all();
        }
    }
}
