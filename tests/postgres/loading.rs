//! Loads of many batches, and from one database to another.

use crate::support::Folder;
use crate::{Servers, Workspace, assert_has, failure, tests};

tests![
    every_type_passes_between_databases,
    refused_rows_are_isolated_in_every_mode,
    the_first_refused_row_ends_the_load,
    an_upsert_counts_duplicates_across_batches,
    a_row_may_refer_to_a_later_one,
    a_table_can_be_rewritten_from_itself,
    a_query_with_params_reads_every_row,
    the_staging_recipe_loads_its_rejects_too,
];

/// Enough for several batches.
const ROWS: usize = 30_000;
const INSERT: &str = "mode: sql, command: 'INSERT INTO t VALUES ($1, $2, $3)'";

fn job(loader: &str, mode: &str) -> String {
    format!(
        "source: {{file: in.csv}}\nerrorHandling: {{mode: {mode}, errorFile: bad.csv}}\n\
         destination: {{type: postgres, target_table: t, loader: {{truncate: true, {loader}}}}}"
    )
}

/// `row` gives the `id` and `parent` of the row on a line.
fn write_input(workspace: &Workspace, row: impl Fn(usize) -> (usize, usize)) {
    let rows = (2..ROWS + 2).map(row).map(|(id, parent)| format!("{id},{parent},{:100}x\n", ""));
    workspace.folder.write("in.csv", format!("id,parent,text\n{}", rows.collect::<String>()));
}

fn every_type_passes_between_databases(servers: &Servers) {
    let (from, to) = (Workspace::new(servers.plain()), Workspace::new(servers.plain()));
    let odd_settings = [
        "DateStyle = ''SQL, DMY''",
        "TimeZone = ''America/New_York''",
        "IntervalStyle = sql_standard",
        "extra_float_digits = -3",
        "bytea_output = escape",
    ];
    for side in [&from, &to] {
        side.sql(include_str!("every_type.sql"));
        for setting in odd_settings {
            side.sql(&format!(
                "DO $$ BEGIN EXECUTE 'ALTER DATABASE ' || current_database() || ' SET {setting}'; END $$"
            ));
        }
    }
    for table in ["plain", "mixed"] {
        let rows = format!("SET extra_float_digits = 1; SELECT * FROM {table} ORDER BY id");
        let insert = to.sql(&format!(
            "SELECT format('INSERT INTO {table} (%s) VALUES (%s)', string_agg(quote_ident(attname), ','), \
             string_agg('$' || n, ',')) FROM (SELECT attname, rank() OVER (ORDER BY attname) n \
             FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0) a"
        ));
        for (filter, params, loader) in [
            ("true", "[]", "mode: copy".to_owned()),
            ("id > $1", "[0]", "mode: upsert, keys: id".to_owned()),
            ("true; -- not for COPY", "[]", format!("mode: sql, command: '{insert}'")),
        ] {
            to.run(&format!(
                "source: {{type: postgres, db: '{}', query: 'SELECT * FROM {table} WHERE {filter}', params: {params}}}\n\
                 destination: {{type: postgres, db: '{}', target_table: {table}, loader: {{truncate: true, {loader}}}}}",
                from.db, to.db
            ));
            assert_eq!(to.sql(&rows), from.sql(&rows), "{table}, {loader}");
        }
    }
}

/// Each bad line breaks another rule: a deferred key, the column's type, a unique key, a check, a trigger.
fn with_bad_lines(servers: &Servers) -> (Workspace<'_>, [usize; 7]) {
    let workspace = Workspace::new(servers.plain());
    workspace.sql(
        "CREATE TABLE p AS SELECT generate_series(1, 100000) id; ALTER TABLE p ADD PRIMARY KEY (id);
         CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 0), parent int UNIQUE REFERENCES p INITIALLY DEFERRED, text text);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not today'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (new.id = 25000) EXECUTE FUNCTION refuse()",
    );
    write_input(&workspace, |line| match line {
        2 | 12_345 | 30_001 => (line, 100_000 + line),
        12_346 => (1 << 40, line),
        20_000 => (line, 3),
        20_001 => (0, line),
        _ => (line, line),
    });
    (workspace, [2, 12_345, 12_346, 20_000, 20_001, 25_000, 30_001])
}

fn refused_rows_are_isolated_in_every_mode(servers: &Servers) {
    let (workspace, bad_lines) = with_bad_lines(servers);
    for loader in ["mode: copy", "mode: upsert, keys: id", INSERT] {
        let report = workspace.run(&job(loader, "skip"));
        let errors = workspace.folder.read("bad.csv");
        let lines: Vec<usize> =
            errors.lines().skip(1).map(|row| row.split(',').nth(4).unwrap().parse().unwrap()).collect();
        assert_eq!(lines, bad_lines, "{loader}");
        assert_has(&errors, "not today");
        assert_has(&errors, "Key (parent)=(3) already exists");
        assert_eq!(report["written"], ROWS - bad_lines.len());
        assert_eq!(workspace.sql("SELECT count(*) FROM t"), report["written"].to_string());
        std::fs::remove_file(workspace.folder.path("bad.csv")).unwrap();
    }
}

fn the_first_refused_row_ends_the_load(servers: &Servers) {
    let (workspace, _) = with_bad_lines(servers);
    workspace
        .sql("ALTER TABLE t ALTER CONSTRAINT t_parent_fkey NOT DEFERRABLE; INSERT INTO p VALUES (100002)");
    for loader in ["mode: copy", "mode: upsert, keys: id", INSERT] {
        let messages = failure(workspace.command(&job(loader, "halt")).output());
        assert_has(&messages, "in.csv:12345");
        assert_has(&messages, "t_parent_fkey");
        assert_eq!(workspace.sql("SELECT count(*) FROM t"), "0");
    }
}

fn an_upsert_counts_duplicates_across_batches(servers: &Servers) {
    let workspace = Workspace::new(servers.plain());
    workspace.sql("CREATE TABLE t (id int PRIMARY KEY, parent int, text text)");
    write_input(&workspace, |line| (line % 1000, line));
    let report = workspace.run(&job("mode: upsert, keys: id", "halt"));
    assert_eq!((&report["written"], &report["duplicates"]), (&1000.into(), &(ROWS - 1000).into()));
    assert_eq!(workspace.sql("SELECT count(*), min(parent) FROM t"), format!("1000|{}", ROWS + 2 - 1000));
}

fn a_row_may_refer_to_a_later_one(servers: &Servers) {
    let workspace = Workspace::new(servers.plain());
    workspace.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, text text)");
    write_input(&workspace, |line| (line, ROWS + 1));
    for loader in ["mode: copy", "mode: upsert, keys: id"] {
        assert_eq!(workspace.run(&job(loader, "halt"))["written"], ROWS);
    }
    write_input(&workspace, |line| (line, line + 1));
    assert_has(&failure(workspace.command(&job("mode: copy", "halt")).output()), "Key (parent)=(30002)");
    assert_eq!(workspace.sql("SELECT count(*), min(parent) FROM t"), "30000|30001");
}

fn a_table_can_be_rewritten_from_itself(servers: &Servers) {
    let workspace = Workspace::new(servers.plain());
    workspace.sql("CREATE TABLE t AS SELECT generate_series(1, 20000) id, repeat('x', 1000) padding");
    workspace.run(
        "source: {type: postgres, query: 'SELECT -id AS id, padding FROM t'}
destination: {type: postgres, target_table: t, loader: {truncate: true}}",
    );
    assert_eq!(workspace.sql("SELECT count(DISTINCT id), max(id), count(*) FROM t"), "20000|-1|20000");
}

fn a_query_with_params_reads_every_row(servers: &Servers) {
    let workspace = Workspace::new(servers.plain());
    for rows in [0, 10_000, 25_001] {
        let source =
            format!("{{type: postgres, query: 'SELECT generate_series(1, $1) n;', params: [{rows}]}}");
        workspace.run(&format!("source: {source}\ndestination: {{file: out.csv}}"));
        let expected: String = (1..=rows).map(|n| format!("{n}\n")).collect();
        assert_eq!(workspace.folder.read("out.csv"), format!("n\n{expected}"));
    }
}

fn the_staging_recipe_loads_its_rejects_too(servers: &Servers) {
    let workspace = Workspace { folder: Folder::with_examples(), ..Workspace::new(servers.plain()) };
    let run = |job: &str| {
        let flags = format!("--config config/recipes/staging-table/{job}.yaml --db '{}'", workspace.db);
        workspace.folder.run(&flags).succeeded();
        workspace.sql("SELECT account, amount FROM staging_payments ORDER BY payment_id")
    };
    assert_eq!(run("load"), "00417|250.00\n00417|75.25");
    assert_eq!(run("reprocess"), "00417|250.00\n00982|19.90\n00417|75.25\n01533|1040.00");
}
