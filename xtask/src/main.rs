//! The project's chores. This crate stays tiny, so that it is running within seconds of a clone.

mod clippy;
mod full;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo [--keep]     Show nodeward at work on a real control plane
  test [ARGS]...    Run the tests that need only Rust; ARGS go to them, such as a name to filter by
  test --full       Run those that need a registry, Go, JavaScript, Python, QEMU or a release build too;
                    with --debug, that release is not optimised, and so is much quicker to make
  test --clippy     Run clippy too, in the time that the tests leave idle
  test --no-run     Only build the tests, and download the control plane
  lint [--full]     Run rustfmt, and clippy with warnings denied; with --full, gofmt, ruff, mypy, tsc and cargo-deny too;
                    --no-clippy leaves that to the tests
  generate          Rewrite the CRDs, install.yaml and docs/reference from the code
  dist              Make the release archive, the chart and the image, in target/dist
  chaos [--seed S]  Run all the jobs under random faults; --steps N or --minutes N sets its length
  bench cidr        Compare nodeward with kube-controller-manager, and with the floor
  bench labels      Compare nodeward with the floor, and with --nfd-master FILE
  bench fleet       Run all jobs on 500 and 5,000 nodes: at rest, under edits, and in a failover
  bench drain       Time the hand-over of a slot, a rolling drain, and a decision at scale
  bench run         Measure how long slots stand idle in a run over 1,000 nodes
  bench policy      Time a swap, a simple call, and the label rules in wasm and natively
  bench cel         Time a CEL label policy on 5,000 nodes, and a start without one
  bench agent       Weigh an idle agent, and time a change that needs no drain";

const FULL: &str = "--full";
const DEBUG: &str = "--debug";
const WITH_CLIPPY: &str = "--clippy";
const NO_CLIPPY: &str = "--no-clippy";

const CARGO_TEST: [&str; 3] = ["test", "--locked", "--workspace"];
const CARGO_CLIPPY: [&str; 6] =
    ["clippy", "--locked", "--workspace", "--all-targets", "--", "-Dwarnings"];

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
        Some(("test", [flag])) if flag == "--no-run" => prepare_tests(),
        Some(("test", rest)) => test(rest),
        Some(("generate", [])) => run(tests()?.arg("generated").env("NODEWARD_GENERATE", "1")),
        Some(("dist", [])) => dist("release"),
        Some(("lint", flags)) if flags.iter().all(|it| it == FULL || it == NO_CLIPPY) => {
            lint(flags)
        }
        None | Some(("help" | "--help" | "-h", _)) => {
            println!("{USAGE}");
            Ok(())
        }
        Some(_) => bail!("no such command: {}\n\n{USAGE}", args.join(" ")),
    }
}

fn test(args: &[String]) -> Result<()> {
    let has = |flag| args.iter().any(|arg| arg == flag);
    let path = has(FULL).then(|| full::path_with(&full::FOR_TESTS)).transpose()?;
    let mut cargo = tests()?;
    if let Some(path) = path {
        let profile = if has(DEBUG) { "dev" } else { "release" };
        // Neither keeps all the cores busy.
        let (fetched, packed) = thread::scope(|scope| {
            let fetched = scope.spawn(|| download(&["kubelet", "cosign", "go"]));
            let packed = dist(profile);
            (fetched.join().expect("it returns its errors"), packed)
        });
        fetched.and(packed)?;
        cargo.env("PATH", path).env("NODEWARD_DIST_PROFILE", profile).arg("--include-ignored");
        if !Path::new(UPSTREAM_DATA).is_dir() {
            // `--include-ignored` has no exceptions, so a run without it reports these as ignored.
            run(self::cargo(&CARGO_TEST).args(["--test=e2e", "--", NEEDS_UPSTREAM_DATA]))?;
            cargo.args(["--skip", NEEDS_UPSTREAM_DATA]);
        }
    }
    cargo.args(args.iter().filter(|arg| ![FULL, DEBUG, WITH_CLIPPY].contains(&arg.as_str())));
    if has(WITH_CLIPPY) { clippy::beside(cargo) } else { run(&mut cargo) }
}

/// Builds the tests, and downloads the programs that they run.
fn prepare_tests() -> Result<()> {
    fetch(&["etcd", "kube-apiserver", "kubectl", "helm"]).map(drop)
}

fn tests() -> Result<Command> {
    // Before the tests, which would swallow its progress.
    prepare_tests()?;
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

/// Has the lab download these programs, and returns their paths, one on each line.
fn fetch(programs: &[&str]) -> Result<String> {
    add_wasm_target()?;
    eprintln!("==> Building. The first time, this takes several minutes.");
    // This builds the lab's programs too. On their own they would get other features, and build twice.
    run(cargo(&CARGO_TEST).arg("--no-run"))?;
    download(programs)
}

/// Like [`fetch`], once the lab is built.
fn download(programs: &[&str]) -> Result<String> {
    let output = Command::new(built("dev", "fetch-assets")?)
        .args(programs)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "cannot fetch {}", programs.join(", "));
    Ok(String::from_utf8(output.stdout)?)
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

fn lint(flags: &[String]) -> Result<()> {
    let has = |flag| flags.iter().any(|it| it == flag);
    add_wasm_target()?;
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    if has(FULL) {
        full::lint()?;
    }
    if has(NO_CLIPPY) { Ok(()) } else { run(&mut cargo(&CARGO_CLIPPY)) }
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
