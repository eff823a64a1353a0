//! The project's chores. This crate has few dependencies, so that it is running soon after a clone.

mod full;
mod lint;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use nodeward_assets::program;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo [--keep]     Show nodeward at work on a real control plane
  test [ARGS]...    Run the tests that need only Rust; ARGS go to them, such as a name to filter by
  test --full       Run those that need a registry, Go, JavaScript, Python, QEMU or a release build too;
                    with --debug, that release is not optimised, and so is much quicker to make
  test --lint       Run the lints too, in the time that the tests leave idle
  test --no-run     Only build the tests, and download the programs that they run
  lint [--full]     Run rustfmt, and clippy with warnings denied; with --full, gofmt, ruff, mypy, tsc and cargo-deny too
  generate          Rewrite the CRDs, install.yaml and docs/reference from the code
  dist              Make the release archive, the chart and the image, in target/dist
  chaos [--seed S]  Run all the jobs under random faults; --steps N or --minutes N sets its length
  bench cidr        Compare nodeward with kube-controller-manager, and with the floor
  bench labels      Compare nodeward with the floor, and with --nfd-master FILE
  bench fleet       Run all jobs on 500 and 5,000 nodes: at rest, under edits, and in a failover
  bench drain       Time the hand-over of a slot, and a rolling drain in two orders
  bench roll        Measure CPU and decisions in a roll over 5,000 nodes whose 150,000 pods churn
  bench run         Measure how long slots stand idle in a run over 1,000 nodes
  bench policy      Time a swap, a simple call, and the label rules in wasm and natively
  bench cel         Time a CEL label policy on 5,000 nodes, and a start without one
  bench agent       Weigh an idle agent, and time a change that needs no drain";

const FULL: &str = "--full";
const DEBUG: &str = "--debug";
const LINT: &str = "--lint";
const NO_RUN: &str = "--no-run";

const CARGO_TEST: [&str; 3] = ["test", "--locked", "--workspace"];

/// The programs to download for the tests, and the further ones for `--full`.
const PROGRAMS: [&str; 4] = ["etcd", "kube-apiserver", "kubectl", "helm"];
const FULL_PROGRAMS: [&str; 3] = ["kubelet", "cosign", "go"];

/// Samples from other projects, which most checkouts lack, and a part of the name of each test that reads them.
const UPSTREAM_DATA: &str = "../shared/data";
const NEEDS_UPSTREAM_DATA: &str = "upstream_data";

const WASM_TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let args: Vec<String> = env::args().skip(1).collect();
    match args.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("demo", rest)) => lab_program("demo", "dev", rest),
        Some(("chaos", rest)) => lab_program("chaos", "dev", rest),
        Some(("bench", rest)) => lab_program("bench", "release", rest),
        Some(("test", rest)) => test(rest),
        Some(("generate", [])) => {
            prepare_tests(false)?;
            run(tests()?.arg("generated").env("NODEWARD_GENERATE", "1"))
        }
        Some(("dist", [])) => dist("release"),
        Some(("lint", [])) => lint::all(false),
        Some(("lint", [flag])) if flag == FULL => lint::all(true),
        None | Some(("help" | "--help" | "-h", _)) => {
            println!("{USAGE}");
            Ok(())
        }
        Some(_) => bail!("no such command: {}\n\n{USAGE}", args.join(" ")),
    }
}

fn test(args: &[String]) -> Result<()> {
    let has = |flag| args.iter().any(|arg| arg == flag);
    if has(NO_RUN) {
        ensure!(args.iter().all(|it| it == NO_RUN || it == FULL), "{NO_RUN} goes only with {FULL}");
        return prepare_tests(has(FULL));
    }
    let path = has(FULL).then(|| full::path_with(&full::FOR_TESTS)).transpose()?;
    prepare_tests(has(FULL))?;
    let mut cargo = tests()?;
    if let Some(path) = path {
        let profile = if has(DEBUG) { "dev" } else { "release" };
        dist(profile)?;
        cargo.env("PATH", path).env("NODEWARD_DIST_PROFILE", profile).arg("--include-ignored");
        if !Path::new(UPSTREAM_DATA).is_dir() {
            // `--include-ignored` has no exceptions, so a run without it reports these as ignored.
            run(self::cargo(&CARGO_TEST).args(["--test=e2e", "--", NEEDS_UPSTREAM_DATA]))?;
            cargo.args(["--skip", NEEDS_UPSTREAM_DATA]);
        }
    }
    cargo.args(args.iter().filter(|arg| ![FULL, DEBUG, LINT].contains(&arg.as_str())));
    if has(LINT) { lint::beside(cargo, has(FULL)) } else { run(&mut cargo) }
}

/// Builds the tests, and meanwhile downloads the programs that they run.
fn prepare_tests(is_full: bool) -> Result<()> {
    add_wasm_target()?;
    eprintln!("==> Building. The first time, this takes several minutes.");
    let mut programs = PROGRAMS.iter().chain(FULL_PROGRAMS.iter().filter(|_| is_full));
    thread::scope(|scope| {
        let downloads = scope.spawn(|| programs.try_for_each(|it| program(it).map(drop)));
        run(cargo(&CARGO_TEST).arg(NO_RUN))?;
        downloads.join().expect("it returns its errors")
    })
}

fn tests() -> Result<Command> {
    let mut cargo = cargo(&CARGO_TEST);
    cargo.args(["--no-fail-fast", "--"]);
    // Otherwise compiling the same policies in every process would take a third of the time.
    cargo.env("NODEWARD_COMPILE_CACHE", target()?.join("tmp/compiled"));
    // An end-to-end test spends most of its time waiting.
    if env::var_os("RUST_TEST_THREADS").is_none() {
        cargo.env(
            "RUST_TEST_THREADS",
            (thread::available_parallelism()?.get() * 3).min(8).to_string(),
        );
    }
    Ok(cargo)
}

fn dist(profile: &str) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "the image is made of this machine's build, so this needs Linux"
    );
    add_wasm_target()?;
    eprintln!("==> Building a release. The first time, an optimised one takes 10 to 20 minutes.");
    let profile_flag = &format!("--profile={profile}");
    // Only the last link differs from `cargo build`, so the two share all else.
    let link = ["--", "-Ctarget-feature=+crt-static", "-Cstrip=symbols"];
    run(cargo(&["rustc", "--locked", profile_flag, "--package=nodeward", "--bin=nodeward"])
        .args(link))?;
    // With the whole workspace selected, its dependencies have the features that are already built.
    run(&mut cargo(&["build", "--locked", profile_flag, "--workspace", "--bin=nodeward-dist"]))?;
    let mut pack = Command::new(built(profile, "nodeward-dist")?);
    run(pack.arg(built(profile, "nodeward")?).arg(target()?.join("dist")))
}

/// Becomes one of the lab's programs, so that Ctrl-C reaches it alone.
fn lab_program(name: &str, profile: &str, args: &[String]) -> Result<()> {
    build(profile)?;
    let mut command = Command::new(built(profile, name)?);
    Err(command.arg("--nodeward").arg(built(profile, "nodeward")?).args(args).exec().into())
}

fn build(profile: &str) -> Result<()> {
    add_wasm_target()?;
    eprintln!("==> Building. The first time, this takes several minutes.");
    run(&mut cargo(&[
        "build",
        "--locked",
        "--profile",
        profile,
        "-p",
        "nodeward",
        "-p",
        "nodeward-lab",
    ]))
}

/// This program was built into the same target directory, wherever that is.
fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not in a target directory")?.into())
}

fn built(profile: &str, name: &str) -> Result<PathBuf> {
    Ok(target()?.join(if profile == "dev" { "debug" } else { profile }).join(name))
}

fn add_wasm_target() -> Result<()> {
    let rustc = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()?;
    if Path::new(String::from_utf8_lossy(&rustc.stdout).trim()).is_dir() {
        return Ok(());
    }
    eprintln!("==> Adding Rust's {WASM_TARGET} target, which policies are built for.");
    run(Command::new("rustup").args(["target", "add", WASM_TARGET])).with_context(|| {
        format!("install Rust's standard library for {WASM_TARGET}, and try again")
    })
}

fn cargo(args: &[&str]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // These describe xtask itself. Build scripts that watch them would run again each time.
    let own = ["CARGO_PKG_", "CARGO_MANIFEST_"];
    for (name, _) in env::vars_os()
        .filter(|(name, _)| own.iter().any(|own| name.to_string_lossy().starts_with(own)))
    {
        cargo.env_remove(name);
    }
    cargo.args(args);
    cargo
}

fn run(command: &mut Command) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    ensure!(command.status().with_context(|| line.clone())?.success(), "failed: {line}");
    Ok(())
}
