//! The target table: finding it, making it, and matching fields to its columns.

use anyhow::{Context, Result, bail};
use tokio_postgres::error::SqlState;

use crate::format::postgres::session::{Session, quoted};
use crate::format::postgres::types::{PgType, column_type};
use crate::names;
use crate::settings::Located;
use crate::value::Field;

/// The server cuts a longer name.
const NAME_BYTES: usize = 63;

/// `target_table`: parts between dots, each with whether it was in double quotes.
pub struct TableName(Vec<(String, bool)>);

impl TableName {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parts = Vec::new();
        let (mut part, mut was_quoted, mut in_quotes) = (String::new(), false, false);
        let mut chars = text.trim().chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' if in_quotes && chars.next_if_eq(&'"').is_some() => part.push(c),
                '"' if in_quotes || part.is_empty() => (in_quotes, was_quoted) = (!in_quotes, true),
                '.' if !in_quotes => parts.push((std::mem::take(&mut part), std::mem::take(&mut was_quoted))),
                _ => part.push(c),
            }
        }
        parts.push((part, was_quoted));
        if in_quotes || parts.len() > 2 || parts.iter().any(|(part, _)| part.is_empty()) {
            bail!("`target_table` must be `table` or `schema.table`, not `{text}`");
        }
        Ok(TableName(parts))
    }

    /// The name for SQL. Bit `n` of `folded` puts part `n` in lower case, unless it was quoted.
    fn sql(&self, folded: usize) -> String {
        let part = |(index, (part, was_quoted)): (usize, &(String, bool))| {
            if folded >> index & 1 == 1 && !was_quoted { quoted(&part.to_lowercase()) } else { quoted(part) }
        };
        self.0.iter().enumerate().map(part).collect::<Vec<_>>().join(".")
    }

    /// The table with this very name, or else with the name in lower case, as SQL would read it.
    pub fn find(&self, session: &Session) -> Result<Option<Table>> {
        let query = "SELECT c.oid, format('%I.%I', nspname, relname), relname::text FROM pg_class c \
                     JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)";
        for folded in 0..1 << self.0.len() {
            if let Some(row) = session.query(query, &[&self.sql(folded)])?.first() {
                return Ok(Some(Table { oid: row.get(0), sql: row.get(1), name: row.get(2) }));
            }
        }
        Ok(None)
    }

    /// Creates the table unless it exists. Does nothing if its schema is missing.
    pub fn create(&self, session: &Session, fields: &[Field], keys: &[Located<String>]) -> Result<()> {
        if fields.is_empty() || self.find(session)?.is_some() {
            return Ok(());
        }
        let definition = self.definition(fields, keys)?;
        // A schema is found in lower case too.
        for folded in 0..self.0.len() {
            let create = format!("CREATE TABLE {} ({definition})", self.sql(folded));
            match session.tentatively(session.client.batch_execute(&create))? {
                Ok(()) => break,
                Err(error) if error.code() == Some(&SqlState::INVALID_SCHEMA_NAME) => {}
                Err(error) => return Err(session.failure(&error).context("cannot create the table")),
            }
        }
        Ok(())
    }

    /// The columns of a new table.
    pub fn definition(&self, fields: &[Field], keys: &[Located<String>]) -> Result<String> {
        let names =
            fields.iter().map(|field| &*field.name).chain(self.0.iter().map(|(part, _)| part.as_str()));
        if let Some(name) = { names }.find(|name| name.len() > NAME_BYTES) {
            bail!("cannot create the table: the name `{name}` is over PostgreSQL's {NAME_BYTES} bytes");
        }
        let mut parts: Vec<_> = fields
            .iter()
            .map(|field| format!("{} {}", quoted(&field.name), column_type(&field.ty)))
            .collect();
        if !keys.is_empty() {
            let keys: Vec<_> =
                key_fields(fields, keys)?.iter().map(|key| quoted(&fields[*key].name)).collect();
            parts.push(format!("PRIMARY KEY ({})", keys.join(", ")));
        }
        Ok(parts.join(", "))
    }
}

/// The positions of the upsert's keys among the fields.
pub fn key_fields(fields: &[Field], keys: &[Located<String>]) -> Result<Vec<usize>> {
    let names = || fields.iter().map(|field| &*field.name);
    let position = |key: &Located<String>| {
        let key = key.as_str();
        names::position(names(), key)
            .with_context(|| format!("the key `{key}` is not a field; {}", names::suggestion(names(), key)))
    };
    keys.iter().map(position).collect()
}

pub struct Table {
    pub oid: u32,
    /// With its schema, and quoted where it must be.
    pub sql: String,
    pub name: String,
}

pub struct Column {
    /// Quoted.
    pub sql: String,
    pub ty: PgType,
}

impl Table {
    /// The column of each field.
    pub fn columns(&self, session: &Session, fields: &[Field]) -> Result<Vec<Column>> {
        let statement = session.prepare(&format!("SELECT * FROM {}", self.sql))?;
        let names = || statement.columns().iter().map(|column| column.name());
        let generated = "SELECT attname::text FROM pg_attribute WHERE attrelid = $1 AND attgenerated <> ''";
        let generated: Vec<String> =
            session.query(generated, &[&self.oid])?.iter().map(|row| row.get(0)).collect();
        let mut taken_by = vec![None; statement.columns().len()];
        let (mut columns, mut problems) = (Vec::new(), Vec::new());
        for Field { name, .. } in fields {
            let Some(index) = names::position(names(), name) else {
                problems
                    .push(format!("the field `{name}` has no column ({})", names::suggestion(names(), name)));
                continue;
            };
            let column = &statement.columns()[index];
            if let Some(other) = taken_by[index].replace(name) {
                problems.push(format!("the fields `{other}` and `{name}` have the same column"));
            } else if generated.iter().any(|generated| generated == column.name()) {
                problems.push(format!("the column of the field `{name}` is generated, and takes no values"));
            }
            let ty = PgType::of(session, column.type_(), column.type_modifier())?;
            columns.push(Column { sql: quoted(column.name()), ty });
        }
        if !problems.is_empty() {
            problems.truncate(20);
            bail!("cannot load {}: {}", self.sql, problems.join("; "));
        }
        Ok(columns)
    }

    /// Whether the table is a plain one, with no rule by which it could refuse a well-formed value.
    pub fn has_no_rules(&self, session: &Session) -> Result<bool> {
        let query = "SELECT FROM pg_class WHERE oid = $1 AND relkind = 'r' AND relchecks = 0 \
                     AND NOT (relhasindex OR relhastriggers OR relispartition) AND getdatabaseencoding() = 'UTF8' \
                     AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid \
                     WHERE attrelid = $1 AND attnum > 0 AND (attnotnull OR attgenerated <> '' OR typtype <> 'b'))";
        Ok(!session.query(query, &[&self.oid])?.is_empty())
    }

    /// Whether a foreign key may lead from one of the table's rows to another.
    pub fn refers_to_itself(&self, session: &Session) -> Result<bool> {
        let query = "SELECT FROM pg_constraint WHERE conrelid = $1 AND confrelid = $1 AND NOT condeferred";
        Ok(!session.query(query, &[&self.oid])?.is_empty())
    }
}

/// Has the deferred constraints of `table`, or of all tables, checked at once, so that a failure can be traced
/// to a row. Gives their names. A foreign key into its own table is left to wait for the later rows.
pub fn hasten_constraints(session: &Session, table: Option<&Table>) -> Result<Option<String>> {
    let query = "SELECT string_agg(DISTINCT format('%I.%I', nspname, conname), ', ') \
                 FROM pg_constraint JOIN pg_namespace n ON n.oid = connamespace \
                 WHERE condeferred AND conrelid <> confrelid AND has_schema_privilege(n.oid, 'USAGE') \
                 AND NOT pg_is_other_temp_schema(n.oid) AND ($1::oid IS NULL OR conrelid = $1 \
                 OR conrelid IN (SELECT relid FROM pg_partition_tree($1)))";
    let found = session.query(query, &[&table.map(|table| table.oid)])?;
    let Some(names) = found.first().and_then(|row| row.get::<_, Option<String>>(0)) else { return Ok(None) };
    // This fails if `preload` broke one and counts on the load to mend it.
    let hasten = format!("SET CONSTRAINTS {names} IMMEDIATE");
    Ok(session.tentatively(session.client.batch_execute(&hasten))?.is_ok().then_some(names))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_always_quoted() {
        for (text, expected) in [
            ("Sales.Orders", Some(r#""sales"."orders""#)),
            (r#""A.b"."C""d""#, Some(r#""A.b"."C""d""#)),
            (r#"t"; drop table u"#, Some(r#""t""; drop table u""#)),
            ("a.b.c", None),
            ("a.", None),
            ("\"a", None),
        ] {
            assert_eq!(TableName::parse(text).ok().map(|name| name.sql(3)).as_deref(), expected, "{text}");
        }
    }
}
