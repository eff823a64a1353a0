//! `nodeward migrate`.

mod allocator;
mod cluster;
mod kured;
mod migration;
mod nfd;
mod sriov;
mod workload;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use migration::{Migration, Step};
use nodeward_jobs::drain::objects::PoolObject;
use nodeward_model::text::joined;
use nodeward_output as output;
use nodeward_output::{Format, Output};
use serde_json::{Value, json};
use workload::Workload;

use crate::files;
use crate::flags::Connection;

/// Print the chart values and the steps that replace kured, NFD, the SR-IOV operator and the CIDR allocator
///
/// It reads their flags and configuration from the cluster, or from files, and writes nothing. The
/// output is a values file. Its comments list the steps, and whatever has no counterpart.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward migrate > values.yaml
  nodeward migrate -f kured.yaml -f nfd-values.yaml")]
pub struct Args {
    /// A file, a folder, or - for standard input, to read in place of the cluster. It may hold manifests, NFD's Helm values, or NFD's configuration
    #[arg(long = "filename", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let objects = match &args.files[..] {
        [] => cluster::read(&connection.client().await?).await?,
        paths => files::values(paths)?,
    };
    let migration = plan(&objects, connection.namespace(None))?;
    ensure!(
        !migration.found.is_empty(),
        "there is no sign of kured, NFD, the SR-IOV operator or a CIDR allocator"
    );
    if args.output.format() != Format::Text {
        return Ok(args.output.print(&migration, |_| Vec::new())?);
    }
    // `print` would escape tabs and shorten long lines, and so change the values.
    let paragraphs = text(&migration, output::yaml(&migration.values)?);
    Ok(output::write(&output::paragraphs(paragraphs))?)
}

/// Builds the migration. The steps follow the order of these calls. The allocator is last, because
/// new nodes get no CIDR while it is replaced.
fn plan(objects: &[Value], namespace: &str) -> Result<Migration> {
    let mut migration = Migration::new(namespace);
    let workloads =
        objects.iter().filter(|it| it["spec"]["template"]["spec"]["containers"].is_array());
    for other in workloads.filter(|it| Workload::first_of(it).is_none()) {
        let why = format_args!(
            "it is not read, since its kind is {}, and not DaemonSet or Deployment",
            other["kind"]
        );
        migration.lacks(workload::text(&other["metadata"]["name"]), why);
    }
    kured::add(objects, &mut migration)?;
    nfd::add(objects, &mut migration)?;
    sriov::add(objects, &mut migration);
    allocator::add(objects, &mut migration);
    if let Some(mut spec) = migration.values.pointer("/drain/defaultPool/spec").cloned() {
        spec["nodeSelector"] = json!({});
        let pool =
            PoolObject::decode(&json!({"metadata": {"name": "default"}, "spec": spec}).to_string());
        pool.pool.error.iter().for_each(|error| migration.lacks("drain.defaultPool.spec", error));
    }
    let kept = BTreeSet::from_iter(
        ["/labels/nfdNamespace", "/sriov/namespace"]
            .into_iter()
            .filter_map(|path| migration.values.pointer(path)?.as_str()),
    );
    if !kept.is_empty() {
        let text = format!(
            "Do not delete {}, since nodeward goes on reading the objects there.",
            joined(kept.iter().map(|it| format!("the namespace {it}")))
        );
        migration.step(&text, []);
    }
    Ok(migration)
}

fn text(Migration { found, no_counterpart, steps, .. }: &Migration, values: String) -> Vec<String> {
    let list = |title: &str, lines: Vec<String>| match lines[..] {
        [] => String::new(),
        _ => lines.iter().fold(format!("# {title}"), |all, line| format!("{all}\n#   {line}")),
    };
    let items = |all: &[String]| all.iter().map(|it| format!("- {}", output::inline(it))).collect();
    let steps = steps.iter().zip(1..).flat_map(|(Step { text, commands }, number)| {
        let commands = commands.iter().map(|it| format!("     {}", output::inline(it)));
        [format!("{number}. {}", output::inline(text))].into_iter().chain(commands)
    });
    vec![
        list("Found:", items(found)),
        values.trim_end().into(),
        list("These have no counterpart, or need a decision:", items(no_counterpart)),
        list(
            "Steps, in order. If Helm, Argo CD or Flux manages an old controller, stop it there instead:",
            steps.collect(),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_leaves_every_line_a_comment_but_those_of_the_values() {
        let sample = include_str!("../../../../../tests/e2e/deploy/old-controllers.yaml");
        nodeward_lab::fuzz::fuzz(&Vec::from_iter(sample.split("\n---\n")), 2_000, |input| {
            let objects = nodeward_policies::yaml::documents(input, 1 << 20).unwrap_or_default();
            if let Ok(migration) = plan(&objects, "nodeward-system") {
                let printed = text(&migration, String::new()).join("\n");
                assert!(printed.lines().all(|line| line.is_empty() || line.starts_with('#')));
            }
        });
    }
}
