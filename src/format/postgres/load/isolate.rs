//! Finds the rows that the server refuses, while sending the others as few times as it can.

use std::ops::Range;

use anyhow::Result;

/// Rows that were not taken: the reason, and the offset of the row at fault if that is known.
pub type Refused<R> = (R, Option<usize>);

/// Remembers from batch to batch how far apart the bad rows are.
pub struct Isolator {
    /// How many rows to risk at once.
    stride: usize,
    since_refusal: usize,
}

impl Default for Isolator {
    fn default() -> Self {
        Isolator { stride: usize::MAX, since_refusal: 0 }
    }
}

impl Isolator {
    /// Stores each of `rows` rows that `attempt` takes, in order, and gives the others. An attempt takes all
    /// of its rows or none. A row counts as refused only once it has failed as the first of an attempt.
    pub fn store<R>(
        &mut self,
        rows: usize,
        stops_at_first: bool,
        mut attempt: impl FnMut(Range<usize>) -> Result<Option<Refused<R>>>,
    ) -> Result<Vec<(usize, R)>> {
        let mut refused = Vec::new();
        let mut start = 0;
        // A bad row lies before this one, if the second part says so right before it.
        let mut suspect: Option<(usize, bool)> = None;
        while start < rows {
            let end = match suspect {
                Some((end, true)) => (end - 1).max(start + 1),
                Some((end, false)) => start + (end - start).div_ceil(2),
                None => rows.min(start.saturating_add(self.stride)),
            };
            match attempt(start..end)? {
                None => {
                    self.since_refusal += end - start;
                    self.stride = self.stride.max(self.since_refusal / 4).max(1);
                    suspect = suspect.filter(|(before, _)| end < *before);
                    start = end;
                }
                Some((reason, offset)) if end - start == 1 || offset == Some(0) => {
                    refused.push((start, reason));
                    if stops_at_first {
                        break;
                    }
                    // What is sent in vain grows with the stride, and the round trips shrink with it.
                    self.stride =
                        (self.stride.min(self.since_refusal) + self.since_refusal).div_ceil(16).max(1);
                    self.stride = self.stride.max(self.since_refusal.min(64));
                    (self.since_refusal, suspect) = (0, None);
                    start += 1;
                }
                Some((_, Some(offset))) if start + offset < end => suspect = Some((start + offset + 1, true)),
                Some(_) => suspect = Some((end, false)),
            }
        }
        Ok(refused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads a million rows in batches, and gives the rows sent and the attempts made.
    fn cost(is_bad: impl Fn(usize) -> bool, hint: impl Fn(usize) -> Option<usize>) -> (usize, usize) {
        let (mut isolator, mut sent, mut attempts) = (Isolator::default(), 0, 0);
        for first in (0..1_000_000).step_by(10_000) {
            let mut stored = Vec::new();
            let refused = isolator.store(10_000, false, |rows| {
                (sent, attempts) = (sent + rows.len(), attempts + 1);
                let bad = rows.clone().position(|row| is_bad(first + row));
                stored.extend(rows.filter(|_| bad.is_none()));
                Ok(bad.map(|offset| ((), hint(offset))))
            });
            let (bad, good): (Vec<_>, Vec<_>) = (0..10_000).partition(|row| is_bad(first + row));
            assert_eq!(refused.unwrap().into_iter().map(|(row, ())| row).collect::<Vec<_>>(), bad);
            assert_eq!(stored, good);
        }
        (sent, attempts)
    }

    #[test]
    fn a_few_bad_rows_cost_little() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bad = vec![false; 1_000_000];
        (0..100).for_each(|_| bad[random.usize(..1_000_000)] = true);
        for hint in [Some, |_| None] {
            let (sent, attempts) = cost(|row| bad[row], hint);
            assert!(sent < 1_600_000 && attempts < 4000, "{sent} rows in {attempts} attempts");
        }
    }

    #[test]
    fn nothing_but_bad_rows_cost_one_attempt_each() {
        let (sent, attempts) = cost(|_| true, |_| None);
        assert!(sent < 1_030_000 && attempts < 1_000_100, "{sent} rows in {attempts} attempts");
    }

    #[test]
    fn a_wrong_hint_blames_no_good_row() {
        cost(|row| row % 977 == 5, |offset| Some(offset + 3));
        cost(|row| row % 9770 == 5, |offset| Some(offset / 2 + 1));
    }
}
