//! Runs a language's own build tools.

use std::env;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, ensure};

/// An external build tool, which runs in the project's folder.
pub struct Tool<'a> {
    pub name: &'static str,
    pub project: &'a Path,
    /// The advice to show if the tool is not installed.
    pub install: String,
}

impl Tool<'_> {
    /// Runs the tool, and returns its standard output. Its standard error goes straight to the
    /// user.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.run_with(|command| command.args(args))
    }

    /// Runs the tool with the arguments and the environment that `set_up` gives it.
    pub fn run_with(&self, set_up: impl FnOnce(&mut Command) -> &mut Command) -> Result<String> {
        let Self { name, project, install } = self;
        let own = ["node_modules/.bin", ".venv/bin"].map(|folder| project.join(folder));
        let path = env::join_paths(
            own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
        )?;
        let mut command = Command::new(name);
        command
            .current_dir(project)
            .env("PATH", path)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit());
        let output = set_up(&mut command).output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("{name} is not installed; {install}"),
            _ => anyhow!("cannot run {name}: {error}"),
        })?;
        ensure!(output.status.success(), "{name} failed ({})", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
