//! Runs clippy in the time that the tests leave idle.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::{CARGO_CLIPPY, cargo};

/// Runs `cargo test`, and starts clippy at the lowest priority once the first tests are running. Until
/// then, the two would wait for the same lock.
pub fn beside(mut tests: Command) -> Result<()> {
    let mut tests = tests.stdout(Stdio::piped()).spawn().context("cannot run the tests")?;
    let mut output = BufReader::new(tests.stdout.take().context("the tests have no output")?);
    output.fill_buf()?;
    let lint = thread::spawn(|| at_lowest_priority(&cargo(&CARGO_CLIPPY)).output());
    io::copy(&mut output, &mut io::stdout())?;
    let (tested, linted) = (tests.wait()?, lint.join().expect("it returns its errors")?);
    ensure!(linted.status.success(), "clippy failed:\n{}", String::from_utf8_lossy(&linted.stderr));
    eprintln!("==> Clippy has passed.");
    ensure!(tested.success(), "some tests failed");
    Ok(())
}

fn at_lowest_priority(command: &Command) -> Command {
    let mut nice = Command::new("nice");
    nice.args(["-n", "19"]).arg(command.get_program()).args(command.get_args());
    for (name, _) in command.get_envs().filter(|(_, value)| value.is_none()) {
        nice.env_remove(name);
    }
    nice
}
