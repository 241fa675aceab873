//! The statements of an upsert. Rows are copied to a temporary table, and moved on from there.

use super::table::{Column, Table};

/// The table that rows are copied to, as errors name it.
pub const STAGE_NAME: &str = "colander_stage";
pub const STAGE: &str = "pg_temp.colander_stage";
/// Keeps the key of every row that was taken, to count the repeats.
const SEEN: &str = "pg_temp.colander_keys";
const POSITION: &str = "\"colander position\"";

pub struct Upsert {
    table: String,
    columns: String,
    keys: String,
    /// What follows the rows of the INSERT.
    on_conflict: String,
    /// A key with a null in it conflicts with no row, so it repeats none either.
    has_null: String,
}

pub fn listed<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    columns.into_iter().map(|column| column.sql.as_str()).collect::<Vec<_>>().join(", ")
}

impl Upsert {
    pub fn new(table: &Table, columns: &[Column], keys: &[usize]) -> Self {
        let is_key = |index: &usize| keys.contains(index);
        let others = (0..columns.len()).filter(|index| !is_key(index));
        let updates: Vec<_> = others.map(|index| format!("{0} = EXCLUDED.{0}", columns[index].sql)).collect();
        let action = if updates.is_empty() {
            "NOTHING".to_owned()
        } else {
            format!("UPDATE SET {}", updates.join(", "))
        };
        let keys = listed((0..columns.len()).filter(is_key).map(|index| &columns[index]));
        Upsert {
            table: table.sql.clone(),
            columns: listed(columns),
            on_conflict: format!("ON CONFLICT ({keys}) DO {action}"),
            has_null: format!("num_nulls({keys}) > 0"),
            keys,
        }
    }

    /// Planning an insert checks the rights, and that a unique index covers the keys.
    pub fn check(&self, width: usize) -> String {
        let Upsert { table, columns, on_conflict, .. } = self;
        format!(
            "EXPLAIN INSERT INTO {table} ({columns}) VALUES ({}) {on_conflict}",
            vec!["DEFAULT"; width].join(", ")
        )
    }

    pub fn set_up(&self) -> String {
        let Upsert { table, columns, keys, .. } = self;
        format!(
            "CREATE TEMP TABLE {STAGE} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA; \
             ALTER TABLE {STAGE} ADD {POSITION} bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000); \
             CREATE TEMP TABLE {SEEN} ON COMMIT DROP AS SELECT {keys} FROM {table} WITH NO DATA"
        )
    }

    /// Moves the last row of each key to the table, in input order, and leaves the stage empty.
    pub fn merge(&self) -> String {
        let Upsert { table, columns, keys, on_conflict, has_null } = self;
        let identity = format!("{keys}, CASE WHEN {has_null} THEN {POSITION} END");
        format!(
            "WITH moved AS (DELETE FROM {STAGE} RETURNING *), \
             seen AS (INSERT INTO {SEEN} SELECT {keys} FROM moved WHERE NOT {has_null}), \
             latest AS (SELECT DISTINCT ON ({identity}) * FROM moved ORDER BY {identity}, {POSITION} DESC) \
             INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE \
             SELECT {columns} FROM latest ORDER BY {POSITION} {on_conflict}"
        )
    }

    /// Deleted rows would slow down every later scan of the stage.
    pub fn tidy(&self) -> String {
        format!("TRUNCATE {STAGE};")
    }

    pub fn count_duplicates(&self) -> String {
        format!(
            "SELECT (SELECT count(*) FROM {SEEN}) - count(*) FROM (SELECT DISTINCT {} FROM {SEEN}) d",
            self.keys
        )
    }
}
