//! The licence notices of the crates that the program and its built-in policies are made from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The program, and the policies that its build embeds.
const ROOTS: [&str; 5] =
    ["nodeward", "nodeward-cel", "nodeward-nfd", "nodeward-ranges", "nodeward-spread"];

/// Returns a list of the crates with their licences, and then each distinct notice that they carry.
pub fn collect() -> Result<String> {
    let metadata: Value = serde_json::from_str(&cargo(&[
        "metadata",
        "--format-version=1",
        "--filter-platform=host-tuple",
        "--filter-platform=wasm32-unknown-unknown",
    ])?)?;
    let mut args = vec!["tree", "--edges=normal,no-proc-macro", "--prefix=none", "--format={p}"];
    args.extend(ROOTS.iter().flat_map(|root| ["--package", root]));
    let tree = cargo(&args)?;
    let used = BTreeSet::from_iter(tree.lines().map(|line| line.trim_end_matches(" (*)")));

    let mut text = String::from("nodeward includes these crates.\n\n");
    let mut notices: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for package in
        metadata["packages"].as_array().into_iter().flatten().filter(|it| !it["source"].is_null())
    {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if used.contains(&*name) {
            writeln!(text, "{name}: {}", field("license"))?;
            let folder =
                Path::new(field("manifest_path")).parent().context("a crate has no folder")?;
            for notice in notices_in(folder).with_context(|| name.clone())? {
                notices.entry(notice).or_default().push(name.clone());
            }
        }
    }
    for (notice, crates) in notices {
        write!(text, "\n{}\nFrom {}:\n\n{notice}", "=".repeat(80), crates.join(", "))?;
    }
    Ok(text)
}

fn notices_in(folder: &Path) -> Result<BTreeSet<String>> {
    let mut notices = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        if path.is_file()
            && ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|it| name.starts_with(it))
        {
            notices.insert(String::from_utf8_lossy(&fs::read(path)?).into());
        }
    }
    Ok(notices)
}

fn cargo(args: &[&str]) -> Result<String> {
    let program = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let output = Command::new(program).args(args).arg("--locked").output()?;
    ensure!(
        output.status.success(),
        "cargo {} failed: {}",
        args[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
