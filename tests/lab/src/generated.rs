//! Committed files that are made from the code. The tests that make them have `generated` in their names.

use std::{env, fs};

use crate::checkout;

pub const NOTE: &str = "This page is made by `cargo xtask generate`.";

/// Fails if the file differs, unless `cargo xtask generate` is running, which rewrites it.
#[track_caller]
pub fn check(path: &str, text: &str) {
    let file = checkout().join(path);
    if env::var_os("NODEWARD_GENERATE").is_some() {
        return fs::write(file, text).expect("the checkout is writable");
    }
    let found = fs::read_to_string(file).unwrap_or_default();
    let first = text.lines().zip(found.lines().chain([""])).find(|(ours, theirs)| ours != theirs);
    assert!(
        found == text,
        "{path} is stale; run `cargo xtask generate`. Wanted, and found: {first:#?}"
    );
}

/// Prose, as it goes into a Markdown table.
pub fn cell(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.replace('|', "\\|").replace('*', "\\*").replace('<', "\\<")
}
