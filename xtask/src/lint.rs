//! Runs the lints, alone or in the time that the tests leave idle.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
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
    let lints = thread::spawn(move || lints.output());
    io::copy(&mut output, &mut io::stdout())?;
    let (tested, linted) = (tests.wait()?, lints.join().expect("it returns its errors")?);
    let complaints = [linted.stdout, linted.stderr].concat();
    ensure!(linted.status.success(), "a lint failed:\n{}", String::from_utf8_lossy(&complaints));
    eprintln!("==> The lints have passed.");
    ensure!(tested.success(), "some tests failed");
    Ok(())
}
