//! Hands numbered pieces of work to threads, and settles their results in order.

use std::iter::Peekable;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::Scope;

use anyhow::{Result, anyhow};

use crate::format::turn::{Turn, Turnstile};

/// Calls `next` on one thread at a time, `work` on up to `threads` at once, and `settle` in the order
/// of `next`. `work` may give back a part of its input, to be worked on and settled next.
/// Gives the first error in that order; a panic is an error too.
pub fn pump<W: Send, R>(
    threads: usize,
    mut next: impl FnMut() -> Result<Option<W>> + Send,
    work: impl Fn(W, &Turn) -> Result<(R, Option<W>)> + Sync,
    settle: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let mut ended = false;
    let pieces = std::iter::from_fn(move || {
        let piece = if ended { None } else { guarded(&mut next).transpose() };
        ended = !matches!(piece, Some(Ok(_)));
        piece
    });
    let pump = Pump {
        threads: threads as u64,
        queue: Mutex::new((0..).zip(pieces).peekable()),
        work,
        results: Turnstile::new((settle, Ok(()))),
        stopped: Arc::default(),
    };
    std::thread::scope(|scope| pump.serve(scope));
    pump.results.into_inner().1
}

struct Pump<N: Iterator, F, S> {
    threads: u64,
    queue: Mutex<Peekable<N>>,
    work: F,
    results: Turnstile<(S, Result<()>)>,
    stopped: Arc<AtomicBool>,
}

impl<W, R, N, F, S> Pump<N, F, S>
where
    W: Send,
    N: Iterator<Item = (u64, Result<W>)> + Send,
    F: Fn(W, &Turn) -> Result<(R, Option<W>)> + Sync,
    S: FnMut(R) -> Result<()> + Send,
{
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        // Each thread has a batch to itself, so Polars need not share one out.
        polars_async::executor::ALLOW_RAYON_THREADS.set(false);
        while let Some((number, piece)) = self.queue().and_then(|mut queue| queue.next()) {
            // Threads start as work turns up. If one cannot, the others do its share.
            if number + 1 < self.threads && self.queue().is_some_and(|mut queue| queue.peek().is_some()) {
                let _ =
                    std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, || self.serve(scope));
            }
            let mut piece = Some(piece);
            while let Some(part) = piece.take() {
                let mut turn = Turn { number, more_parts: false, stopped: self.stopped.clone() };
                let result =
                    part.and_then(|part| guarded(|| (self.work)(part, &turn))).map(|(result, rest)| {
                        piece = rest.map(Ok);
                        result
                    });
                turn.more_parts = piece.is_some();
                let Ok(mut results) = self.results.enter(&turn) else { return };
                results.1 = result.and_then(|result| guarded(|| results.0(result)));
                if results.1.is_err() {
                    return self.stopped.store(true, Relaxed);
                }
            }
        }
    }

    fn queue(&self) -> Option<MutexGuard<'_, Peekable<N>>> {
        self.queue.lock().ok().filter(|_| !self.stopped.load(Relaxed))
    }
}

/// The panic's own message is left out, as it may quote data.
fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|_| Err(anyhow!("internal error; please report this as a bug")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_a_worker_ends_the_run_after_the_earlier_pieces() {
        let (mut numbers, mut settled) = (0..1000, Vec::new());
        let gate = Turnstile::new(());
        let work = |number: u32, turn: &Turn| {
            assert_ne!(number, 7);
            gate.enter(turn)?;
            Ok((number, None))
        };
        let result = pump(
            4,
            || Ok(numbers.next()),
            work,
            |number| {
                settled.push(number);
                Ok(())
            },
        );
        assert!(result.unwrap_err().to_string().contains("internal error"));
        assert_eq!(settled, [0, 1, 2, 3, 4, 5, 6]);
    }
}
