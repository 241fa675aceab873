//! What a run did, in numbers.

use std::collections::BTreeMap;

/// The counts of a run. In one that succeeded,
/// `read - filtered - rejected + expanded - duplicates - merged` is `written`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Whether the run succeeded.
    pub ok: bool,
    /// Records read, malformed ones included.
    pub read: u64,
    /// Rows that a filter, a rule or flattening left out.
    pub filtered: u64,
    /// Rows with a record error.
    pub rejected: u64,
    /// Rows that flattening or unpivoting added.
    pub expanded: u64,
    /// Rows that lost to another with the same keys.
    pub duplicates: u64,
    /// Rows that aggregation saved.
    pub merged: u64,
    /// Rows that the destination has kept, which are none if the run failed.
    pub written: u64,
    /// Titles, blank rows, comments and footers, which are not records.
    pub ignored: u64,
    /// How long the run took.
    pub seconds: f64,
    /// Record errors, counted by field and rule.
    pub failures: BTreeMap<String, u64>,
}

impl Report {
    /// Each count under its name, in the order of the balance.
    pub fn counts(&self) -> [(&'static str, u64); 8] {
        [
            ("read", self.read),
            ("filtered", self.filtered),
            ("rejected", self.rejected),
            ("expanded", self.expanded),
            ("duplicates", self.duplicates),
            ("merged", self.merged),
            ("written", self.written),
            ("ignored", self.ignored),
        ]
    }

    /// The report as `--report` writes it.
    pub fn to_json(&self) -> String {
        let mut json = serde_json::json!({"status": if self.ok { "ok" } else { "failed" }});
        self.counts().into_iter().for_each(|(name, count)| json[name] = count.into());
        json["seconds"] = ((self.seconds * 1e3).round() / 1e3).into();
        json["failures"] = serde_json::json!(self.failures);
        format!("{json:#}\n")
    }

    pub(crate) fn add(&mut self, other: &Report) {
        self.read += other.read;
        self.filtered += other.filtered;
        self.expanded += other.expanded;
        self.duplicates += other.duplicates;
        self.merged += other.merged;
        self.written += other.written;
        self.ignored += other.ignored;
    }

    pub(crate) fn is_balanced(&self) -> bool {
        self.read + self.expanded
            == self.filtered + self.rejected + self.duplicates + self.merged + self.written
    }
}
