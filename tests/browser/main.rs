//! Runs `preview.test.js`, which drives the preview page in headless Chromium.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Trial};

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|path| path.is_file())
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tools = on_path(&["node"])
        .zip(on_path(&["chromium", "chromium-browser", "google-chrome"]))
        .filter(|_| root.join("node_modules/playwright-core").is_dir());
    let missing = tools.is_none();
    let test = move || {
        let (node, chromium) = tools.ok_or("this needs Chromium, Node.js and `npm ci`")?;
        let ran = Command::new(node)
            .args(["--test", "tests/browser/preview.test.js"])
            .env("COLANDER", env!("CARGO_BIN_EXE_colander"))
            .env("CHROMIUM", chromium)
            .current_dir(root)
            .output()?;
        let told = String::from_utf8_lossy_owned([ran.stdout, ran.stderr].concat());
        if ran.status.success() { Ok(()) } else { Err(told.into()) }
    };
    let trial = Trial::test("the preview page (needs Chromium, Node.js and `npm ci`)", test);
    libtest_mimic::run(&Arguments::from_args(), vec![trial.with_ignored_flag(missing)]).exit();
}
