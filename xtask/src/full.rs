//! The second tier of tests and lints, which needs more than Rust.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs, path};

use anyhow::{Result, ensure};
use nodeward_assets::program;

use crate::run;

pub const FOR_TESTS: [&str; 6] = [
    "qemu-system-x86_64",
    "prometheus",
    "promtool",
    "docker-registry",
    "componentize-py",
    "componentize-js",
];
const FOR_LINTS: [&str; 5] = ["componentize-py", "jco", "mypy", "ruff", "tsc"];

/// Where `.ci/tools` installs them.
const FOLDERS: [&str; 3] =
    ["target/tools/bin", "target/tools/venv/bin", "target/tools/npm/node_modules/.bin"];

const HOW_TO_INSTALL: &str = "\
On Debian 12, `.ci/tools` installs all of them, and the guest's kernel. Elsewhere, put these on the path:
  qemu-system-x86_64, 8.1 or later
  docker-registry, the CNCF Distribution server
  prometheus and promtool
  the packages of plugins/requirements.txt, from pip
  the packages of plugins/package.json, from npm";

/// The types that the policies are checked against. The checkers' configurations name this folder.
const BINDINGS: &str = "target/bindings";

/// A value for `PATH` that has all of these programs.
pub fn path_with(programs: &[&str]) -> Result<OsString> {
    let mut folders = FOLDERS.iter().map(path::absolute).collect::<Result<Vec<_>, _>>()?;
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let is_missing = |name: &&str| !folders.iter().any(|folder| folder.join(name).is_file());
    let missing: Vec<_> = programs.iter().copied().filter(is_missing).collect();
    ensure!(missing.is_empty(), "--full needs {}.\n{HOW_TO_INSTALL}", missing.join(", "));
    Ok(env::join_paths(folders)?)
}

pub fn lint() -> Result<()> {
    let path = path_with(&FOR_LINTS)?;
    let tool = |name, args: &str| run(Command::new(name).env("PATH", &path).args(args.split(' ')));
    let _ = fs::remove_dir_all(BINDINGS);
    let wit = fs::read_to_string("wit/policy.wit")?;
    let worlds = wit.lines().filter_map(|line| line.strip_prefix("world ")?.strip_suffix(" {"));
    let all = Vec::from_iter(worlds.clone().map(|world| format!("-w {world}"))).join(" ");
    tool(
        "componentize-py",
        &format!("-q -d wit {all} --world-module nodeward bindings {BINDINGS}/python"),
    )?;
    for world in worlds {
        tool("jco", &format!("guest-types wit -q -n {world} -o {BINDINGS}/js"))?;
    }
    tool("ruff", "check plugins tests/assets/download")?;
    tool("ruff", "format --check plugins tests/assets/download")?;
    tool("mypy", "--config-file plugins/mypy.ini")?;
    tool("tsc", "-p plugins")?;
    // The tests run `go vet`, on the projects that they make from the templates.
    let gofmt = Command::new(program("gofmt")?).args(["-l", "plugins"]).output()?;
    let complaints = String::from_utf8([gofmt.stdout, gofmt.stderr].concat())?;
    ensure!(complaints.is_empty(), "gofmt would change:\n{complaints}");
    run(Command::new(program("cargo-deny")?).args([
        "--locked",
        "--workspace",
        "check",
        "licenses",
        "bans",
        "sources",
    ]))
}
