//! Runs the examples in the docs, and the jobs in `config/`.
//!
//! In a page, a fenced block with a `title` is a file, and a `console` block is commands and what they print.

mod support;

use support::{Folder, project};

fn run_page(page: &str) -> usize {
    let (folder, mut commands) = (Folder::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        if let Some(name) = info.split('"').nth(1) {
            folder.write(name, body);
        } else if info == "console" {
            for step in format!("\n{body}").split("\n$ ").skip(1) {
                let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                let printed = match command.split_once(' ').unwrap() {
                    ("cat", name) => folder.read(name),
                    ("colander", arguments) => {
                        let ran = folder.run(arguments);
                        if ran.status == Some(0) { ran.stdout } else { ran.stderr }
                    }
                    _ => panic!("cannot run {command}"),
                };
                assert_eq!(printed.trim_end(), expected.trim_end(), "{command}");
                commands += 1;
            }
        }
    }
    commands
}

#[test]
fn the_examples_in_the_docs_print_what_they_show() {
    let pages = glob::glob(project("docs/*.md").to_str().unwrap()).unwrap().map(Result::unwrap);
    let run = |path| run_page(&std::fs::read_to_string(path).unwrap());
    assert!(pages.chain([project("README.md")]).map(run).sum::<usize>() >= 10);
}

#[test]
fn the_default_job_cleans_the_orders() {
    let folder = Folder::with_examples();
    folder.run("").succeeded().said("7 read, 1 filtered, 2 rejected, 2 expanded, 1 duplicates, 5 written");
    let first = r#"{"id":1001,"email":"ada.okafor@example.org","zip":"00501","status":"paid","total":120.50,"date":"2024-03-04","tier":"standard","sku":"KB-01"}"#;
    assert_eq!(folder.run("convert out/order-items.json --to ndjson").stdout.lines().next(), Some(first));
    assert_eq!(folder.read("out/rejected-orders.csv").lines().count(), 3);
}

#[test]
fn the_remap_file_and_the_rule_file_run() {
    let folder = Folder::with_examples();
    assert_eq!(
        folder.run("--config config/remap.yaml --input testdata/examples/invoices.csv --to csv").stdout,
        "date,customer,amount,terms\n2025-06-01,LINDQVIST AB,1200.50,net 30\n2025-06-17,MOREAU SARL,80.00,prepaid\n"
    );
    assert_eq!(
        folder.run("convert testdata/examples/users.csv --to csv --rules-config config/rules.yaml").stdout,
        "id,email,phone,age\n1,a*************g,555-XXX,36\n"
    );
}

#[test]
fn the_workbook_recipe_totals_every_sheet() {
    let folder = Folder::with_examples();
    folder.run("--config config/recipes/monthly-workbook/job.yaml").succeeded();
    assert_eq!(
        folder.run("convert out/sales-by-city.xlsx --to csv").stdout,
        "region,city,total,entries\nSouth,Brighton,5865.25,3\nNorth,Leeds,3565.5,5\nSouth,Exeter,605.75,2\n"
    );
}

#[test]
fn the_payload_recipe_gets_its_records_back() {
    let folder = Folder::with_examples();
    folder.run("--config config/recipes/api-payload/to-csv.yaml").succeeded();
    folder.run("--config config/recipes/api-payload/to-json.yaml").succeeded();
    folder.write(
        "items.yaml",
        "source: {file: config/recipes/api-payload/response.json, recordsPath: data.items}",
    );
    let original = folder.run("--config items.yaml").succeeded().stdout;
    assert_eq!(folder.run("convert out/customers.json").stdout, original);
}
