//! `nodeward plugin test`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nodeward_model::text::counted;
use nodeward_output::Output;
use nodeward_runtime::text_file::read_text;
use nodeward_sandbox::Sandbox;
use serde::Serialize;
use similar::TextDiff;

use super::calls::call_project;
use crate::commands::case::Expected;
use crate::commands::inputs::{Inputs, JobArgs};
use crate::commands::project::{Project, ProjectArgs};
use crate::files;
use crate::flags::Connection;
use crate::jobs::with_hook;

/// The time that is used for a case that gives none, so that the case passes on any day. It is
/// 2026-01-01T00:00:00Z.
const DEFAULT_NOW: i64 = 1_767_225_600;

/// Run a policy on its cases, and compare its answers with those that they expect
///
/// A case is one YAML file of Kubernetes objects. `nodeward explain NODE --record FILE` makes one.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  nodeward plugin test\n  nodeward plugin test --cases cases/new.yaml --update"
)]
pub struct Args {
    /// A project's folder, a module, or builtin:NAME
    #[arg(default_value = ".")]
    path: PathBuf,
    /// A folder of cases, or one case [default: the folder `cases` beside the module]
    #[arg(long, value_name = "PATH")]
    cases: Option<PathBuf>,
    /// Write the answers into the cases, as what they expect from now on
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    jobs: JobArgs,
}

/// The result of running one test case.
#[derive(Serialize)]
struct Outcome {
    case: PathBuf,
    /// The result is `Passed`, `Updated` or `Failed`.
    result: &'static str,
    /// The text under the result, such as a diff of the answers or an error in the case.
    detail: String,
}

/// The output of `nodeward plugin test`.
#[derive(Serialize)]
struct Outcomes {
    cases: Vec<Outcome>,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let project = Project::open(&args.path, &args.project)?;
    let cases = args.cases.clone().unwrap_or_else(|| project.folder.join("cases"));
    let cases = if cases.is_file() {
        vec![cases]
    } else {
        files::manifests_in(&cases).with_context(|| cases.display().to_string())?
    };
    let sandbox = args.jobs.sandbox.sandbox()?;

    with_hook!(project.hook.as_str(), H => {
        // The sandbox reuses the compiled module while this value lives, so no case compiles it
        // again.
        let _compiled = sandbox.compile::<H>(&project.wasm, &|| true).with_context(|| args.path.display().to_string())?;
        let mut outcomes = Outcomes { cases: Vec::new() };
        for case in cases {
            let outcome = check(connection, args, &project, &sandbox, &case).await;
            let (result, detail) = outcome.unwrap_or_else(|error| ("Failed", format!("{error:#}")));
            outcomes.cases.push(Outcome { case, result, detail });
        }
        args.output.print(&outcomes, text)?;
        let failed = outcomes.count("Failed");
        ensure!(failed == 0, "{} failed", counted(failed, "case"));
        Ok(())
    })
}

/// Runs one case, and rewrites its expected answers if `--update` is given. Returns the result and
/// its detail.
async fn check(
    connection: &Connection,
    args: &Args,
    project: &Project,
    sandbox: &Sandbox,
    case: &Path,
) -> Result<(&'static str, String)> {
    let documents = files::read(&[case.into()])?;
    let expected = Expected::among(&documents)?;
    let inputs = Inputs::new(connection, None, documents, &args.jobs, sandbox.clone(), DEFAULT_NOW);
    let mut inputs = inputs.await?;
    let calls = call_project(&mut inputs, project).await?;
    let got = calls.expected();
    // A misspelt kind would otherwise make a case that tests less than it seems to.
    let skipped =
        inputs.skipped().map(|(kind, count)| format!("note: nothing reads its {count} {kind}\n"));
    let skipped: String = skipped.collect();
    if expected.as_ref() == Some(&got) {
        return Ok(("Passed", skipped));
    }

    let (old, new) = (expected.as_ref().map(Expected::to_yaml).unwrap_or_default(), got.to_yaml());
    let diff =
        TextDiff::from_lines(&old, &new).unified_diff().header("expected", "got").to_string();
    let errors = calls
        .calls
        .iter()
        .filter_map(|it| Some(format!("{}: {}\n", it.subject, it.error.as_ref()?)));
    let diff = diff + &errors.collect::<String>() + &skipped;
    if !args.update {
        let lacks = if expected.is_none() { "it expects nothing yet\n" } else { "" };
        return Ok(("Failed", format!("{lacks}{diff}If that is right, run again with --update.")));
    }
    let text = got.written_into(&read_text(case)?);
    let rewritten = files::from_text("", &text).and_then(|documents| Expected::among(&documents));
    ensure!(
        rewritten.is_ok_and(|it| it == Some(got)),
        "it cannot be updated unless what it expects is a YAML document of its own"
    );
    std::fs::write(case, text).with_context(|| case.display().to_string())?;
    Ok(("Updated", diff))
}

impl Outcomes {
    fn count(&self, result: &str) -> usize {
        self.cases.iter().filter(|outcome| outcome.result == result).count()
    }
}

fn text(outcomes: &Outcomes) -> Vec<String> {
    let lines = outcomes.cases.iter().map(|Outcome { case, result, detail }| {
        detail.lines().fold(format!("{result:7} {}", case.display()), |text, line| {
            format!("{text}\n    {line}")
        })
    });
    let [passed, updated, failed] =
        ["Passed", "Updated", "Failed"].map(|result| outcomes.count(result));
    vec![
        lines.collect::<Vec<_>>().join("\n"),
        format!("{passed} passed, {updated} updated, {failed} failed"),
    ]
}
