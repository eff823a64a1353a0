//! Runs the lints, alone or in the time that the tests leave idle.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use crate::{FULL, add_wasm_target, cargo, full, run};

pub fn all(is_full: bool) -> Result<()> {
    add_wasm_target()?;
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    if is_full {
        full::lint()?;
    }
    run(&mut cargo(&["clippy", "--locked", "--workspace", "--all-targets", "--", "-Dwarnings"]))
}

/// Runs `cargo test`, and starts the lints at the lowest priority once the first tests are running.
/// Until then, the two would wait for the same lock.
pub fn beside(mut tests: Command, is_full: bool) -> Result<()> {
    let mut lints = Command::new("nice");
    lints.args(["-n", "19"]).arg(env::current_exe()?).arg("lint").args(is_full.then_some(FULL));

    let mut tests = tests.stdout(Stdio::piped()).spawn().context("cannot run the tests")?;
    let mut output = BufReader::new(tests.stdout.take().context("the tests have no output")?);
    output.fill_buf()?;
    let began = Instant::now();
    let lints = thread::spawn(move || lints.output().map(|output| (output, began.elapsed())));
    let failed_tests = relay(output, &mut io::stdout())?;
    let tested = tests.wait()?;
    let (linted, took) = lints.join().expect("it returns its errors")?;
    if linted.status.success() {
        eprintln!("==> The lints passed, in the first {} s of the tests.", took.as_secs());
    } else {
        io::stderr().write_all(&[linted.stdout, linted.stderr].concat())?;
    }
    failed_tests.iter().for_each(|name| eprintln!("==> Failed: {name}"));
    let outcomes = [("some tests failed", tested), ("a lint failed", linted.status)];
    let failures = Vec::from_iter(outcomes.iter().filter(|it| !it.1.success()).map(|it| it.0));
    ensure!(failures.is_empty(), "{}", failures.join(", and "));
    Ok(())
}

/// Copies the tests' output, and returns the names of the tests that failed. The names are hard to
/// find in a long log, and CI may keep only its end.
fn relay(output: impl BufRead, to: &mut impl Write) -> Result<Vec<String>> {
    let mut failed = Vec::new();
    for line in output.split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        writeln!(to, "{line}")?;
        let name = line.strip_prefix("test ").and_then(|it| it.strip_suffix(" ... FAILED"));
        failed.extend(name.map(String::from));
    }
    Ok(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_is_copied_whole_and_the_failed_tests_are_named() {
        let output = "test a ... ok\ntest b::c ... FAILED\ntest result: FAILED. 1 passed\n";
        let mut copy = Vec::new();
        assert_eq!(relay(output.as_bytes(), &mut copy).unwrap(), ["b::c"]);
        assert_eq!(copy, output.as_bytes());
    }
}
