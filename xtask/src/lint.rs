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
    io::copy(&mut output, &mut io::stdout())?;
    let tested = tests.wait()?;
    let (linted, took) = lints.join().expect("it returns its errors")?;
    if linted.status.success() {
        eprintln!("==> The lints passed, in the first {} s of the tests.", took.as_secs());
    } else {
        io::stderr().write_all(&[linted.stdout, linted.stderr].concat())?;
    }
    let outcomes = [("some tests failed", tested), ("a lint failed", linted.status)];
    let failures = Vec::from_iter(outcomes.iter().filter(|it| !it.1.success()).map(|it| it.0));
    ensure!(failures.is_empty(), "{}", failures.join(", and "));
    Ok(())
}
