//! `nodeward run`.

mod watch;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kube::api::Patch;
use nodeward_api::{MaintenanceRun, RunPhase};
use nodeward_jobs::drain::planner::RETRY;
use nodeward_jobs::flags::object_name;
use nodeward_jobs::run::objects::RunObject;
use nodeward_model::text::counted;
use nodeward_output as output;
use nodeward_runtime::{Client, Collection};
use serde_json::{Value, json};

use super::liveness;
use crate::files;
use crate::flags::Connection;

/// Start a MaintenanceRun, follow it, and steer it
///
/// To see first how a run would go, use `nodeward plan -f FILE`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward run start -f patch.yaml
  nodeward run watch patch-2027-01
  nodeward run retry patch-2027-01")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make the run in a file, and show its progress until it succeeds or halts
    #[command(after_help = "Examples:
  nodeward run start -f patch.yaml
  nodeward run start -f patch.yaml --detach")]
    Start {
        /// A YAML or JSON file with one MaintenanceRun, or - for standard input
        #[arg(long = "filename", short, value_name = "FILE")]
        file: PathBuf,
        /// Do not wait for it
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        watch: watch::Args,
    },
    /// Show a run's progress until it succeeds, or exit with 1 once it halts. Ctrl-C leaves it running
    #[command(after_help = "Examples:
  nodeward run watch patch-2027-01
  nodeward run watch patch-2027-01 --timeout 8h -o json")]
    Watch {
        #[command(flatten)]
        run: Name,
        #[command(flatten)]
        watch: watch::Args,
    },
    /// Begin no further node. Those that have begun are finished
    #[command(after_help = "Examples:
  nodeward run suspend patch-2027-01")]
    Suspend(Name),
    /// Let a suspended run go on
    #[command(after_help = "Examples:
  nodeward run resume patch-2027-01")]
    Resume(Name),
    /// Do the work again on every node that has failed. `nodeward retry NODE` does that for one
    #[command(after_help = "Examples:
  nodeward run retry patch-2027-01")]
    Retry(Name),
    /// Delete a run. Work that is running finishes, and then all its nodes are given back, even those that failed
    #[command(after_help = "Examples:
  nodeward run abort patch-2027-01")]
    Abort(Name),
}

#[derive(clap::Args)]
struct Name {
    /// The run's name
    #[arg(value_name = "RUN", value_parser = object_name)]
    name: String,
}

pub async fn run(connection: &Connection, Args { command }: &Args) -> Result<()> {
    let client = &connection.client().await?;
    liveness::warn_if_absent(client, connection).await;
    match command {
        Command::Start { file, detach, watch } => match start(client, file).await? {
            _ if *detach => Ok(()),
            name => watch::follow(client, &name, watch).await,
        },
        Command::Watch { run, watch } => {
            get(client, &run.name).await?;
            watch::follow(client, &run.name, watch).await
        }
        Command::Suspend(Name { name }) => {
            patch(client, name, json!({"spec": {"suspend": true}})).await?;
            say(format!("Run {name} begins no further node. Those that have begun are finished."))
        }
        Command::Resume(Name { name }) => {
            patch(client, name, json!({"spec": {"suspend": false}})).await?;
            say(match get(client, name).await?.stored.status.phase {
                Some(RunPhase::Halted) => format!(
                    "Run {name} is not suspended, but it has halted. To see why: nodeward run watch {name}"
                ),
                _ => format!("Run {name} is not suspended."),
            })
        }
        Command::Retry(Name { name }) => retry(client, name).await,
        Command::Abort(Name { name }) => abort(client, name).await,
    }
}

fn say(text: String) -> Result<()> {
    Ok(output::write(&output::safe(&text))?)
}

fn runs() -> Collection {
    Collection::of::<MaintenanceRun>()
}

async fn find(client: &Client, name: &str) -> Result<Option<RunObject>> {
    let found = client.get::<Value>(&runs(), name).await?;
    Ok(found.map(|object| RunObject::decode(&object.to_string())))
}

async fn get(client: &Client, name: &str) -> Result<RunObject> {
    let found = find(client, name).await?;
    found.with_context(|| {
        format!("there is no MaintenanceRun {name}; `kubectl get maintenanceruns` lists them")
    })
}

async fn patch(client: &Client, name: &str, patch: Value) -> Result<()> {
    get(client, name).await?;
    Ok(client.patch(&runs(), name, Patch::Merge(patch)).await?)
}

/// Returns the run's name. If the same run is there already, it is left as it is.
async fn start(client: &Client, file: &Path) -> Result<String> {
    let documents = files::read(&[file.into()])?;
    let [document] = &documents[..] else {
        bail!(
            "{} has {}, and must have one MaintenanceRun alone",
            file.display(),
            counted(documents.len(), "object")
        );
    };
    ensure!(
        document.is_known && document.kind == "MaintenanceRun",
        "{document}: it is not a MaintenanceRun"
    );
    let (name, wanted) = (&document.name, RunObject::decode(&document.json).run);
    if let Some(error) = &wanted.error {
        bail!("{document}: {error}");
    }
    ensure!(
        wanted.selector.is_some(),
        "{document}: it has no nodeSelector, so it would do nothing; {{}} selects every node"
    );
    let mut found = find(client, name).await?;
    // A run that was refused before it began any work is deleted, so that a corrected one can have
    // its name.
    let is_refused = |it: &mut RunObject| {
        let status = &it.stored.status;
        status.attempts == 0 && status.conditions.iter().any(|it| it.reason == "Invalid")
    };
    if let Some(refused) = found.take_if(is_refused) {
        client.delete(&runs(), name, &refused.stored.uid).await?;
    }
    match found {
        Some(there)
            if (&there.run.digest, &there.run.selector) == (&wanted.digest, &wanted.selector) =>
        {
            eprintln!("Run {name} exists already, and is left as it is.");
        }
        Some(_) => bail!(
            "a run named {name} exists, and differs; use a new name, or edit it with kubectl apply"
        ),
        None => {
            let written: Value = serde_json::from_str(&document.json)?;
            let meta = &written["metadata"];
            let metadata =
                json!({"name": name, "labels": meta["labels"], "annotations": meta["annotations"]});
            let object = json!({"apiVersion": "nodeward.io/v1alpha1", "kind": "MaintenanceRun", "metadata": metadata, "spec": written["spec"]});
            client.create_strictly(&runs(), &object, false).await?;
            eprintln!("Made run {name}.");
        }
    }
    Ok(name.clone())
}

async fn retry(client: &Client, name: &str) -> Result<()> {
    let status = get(client, name).await?.stored.status;
    let awaits_retry = |reason: &str| ["ProgressLost", "Interrupted"].contains(&reason);
    if status.nodes.failed == 0 && !status.conditions.iter().any(|it| awaits_retry(&it.reason)) {
        return say(format!("No node of run {name} has failed, so there is nothing to try again."));
    }
    let annotations = json!({RETRY: jiff::Timestamp::now()});
    client
        .patch(&runs(), name, Patch::Merge(json!({"metadata": {"annotations": annotations}})))
        .await?;
    watch::until_retried(client, name, &status).await;
    say(format!("Run {name} tries again. To follow it: nodeward run watch {name}"))
}

async fn abort(client: &Client, name: &str) -> Result<()> {
    let stored = get(client, name).await?.stored;
    client.delete(&runs(), name, &stored.uid).await?;
    let mut text = format!("Run {name} is deleted.");
    if stored.status.phase != Some(RunPhase::Succeeded) {
        let nodes = stored.status.nodes;
        text += &format!(
            " It had done {} of {}. Work that is running finishes, and then its nodes are given back, once they are fit.",
            nodes.succeeded, nodes.total
        );
        text.extend(
            stored
                .status
                .failed
                .iter()
                .map(|it| format!("\nNode {} had failed: {}", it.node, it.message)),
        );
    }
    say(text)
}
