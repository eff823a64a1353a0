//! `nodeward rollback`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::{HOOK_LABEL, PolicyStatus};
use nodeward_jobs::flags::object_name;
use nodeward_output::Output;
use nodeward_policies::{LastGood, PolicyObject, Rollback, StoredPolicy, config_maps};
use nodeward_runtime::{Client, Collection, list_all};
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::liveness::{Liveness, host_state};
use crate::flags::{self, Connection, SandboxArgs};
use crate::jobs::with_hook;

const POLL: Duration = Duration::from_millis(250);

/// Return a policy to the version before, until the data of its ConfigMap changes
///
/// The ConfigMap stays as it is, so a tool that syncs it does not undo this. Running the command
/// again goes no further back.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward rollback rack-by-rack")]
pub struct Args {
    /// The name of the policy's ConfigMap
    #[arg(value_parser = object_name)]
    policy: String,
    /// How long to wait for the controller to switch
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

/// The output of `nodeward rollback`.
#[derive(Serialize)]
struct RolledBack<'a> {
    policy: &'a str,
    /// The digest of the version that decided before the command.
    from: String,
    /// The digest of the version that decides now.
    to: String,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let (client, name) = (connection.client().await?, &*args.policy);
    let status = host_state(&client).await?;
    let controller = status.controller.as_ref();
    let namespace = connection.namespace(controller.map(|it| &*it.namespace));

    let named = config_maps(namespace).with_field("metadata.name", name);
    let object = list_all(&client, &named, PolicyObject::decode).await?.pop();
    let object = object.with_context(|| {
        format!("there is no ConfigMap {namespace}/{name} with the label {HOOK_LABEL}")
    })?;
    let records =
        list_all(&client, &LastGood::collection(namespace), |it| LastGood::decode(it).into())
            .await?;
    let failure = || format!("policy {name} was not rolled back");
    let Rollback { from, to, record } = StoredPolicy::new(&object, &object.hook, &records)
        .rollback(&object.hook)
        .with_context(failure)?;

    let is_new = record.is_some();
    if let Some(mut record) = record {
        // A version that the controller's flags no longer allow would leave the policy with none.
        let loader = args.sandbox.loader(args.sandbox.sandbox()?, controller, namespace);
        let version = to.with_stored_copy(&client, namespace).await;
        with_hook!(&object.hook, H => loader.prepare::<H>(&version).await.map(drop).map_err(|why| anyhow!(why)))
            .context("the version before cannot run")
            .with_context(failure)?;
        client
            .put(&Collection::in_namespace::<ConfigMap>(namespace), &mut record)
            .await
            .with_context(failure)?;
    }

    let (to, liveness) = (to.digest(), Liveness::read(&client, connection, &status).await);
    liveness.warn();
    if liveness.absence().is_none() {
        let Ok(switched) = timeout(args.timeout, until_running(&client, name, &to)).await else {
            bail!(
                "the rollback of policy {name} is recorded, but the controller has not switched yet; see `nodeward status`"
            );
        };
        switched?;
    }
    let text = |RolledBack { policy, from, to }: &RolledBack| {
        let what = match (is_new, from == to) {
            (false, _) => format!("Policy {policy} has been rolled back already, to {to}."),
            (true, true) => format!(
                "The version in ConfigMap {policy} has not taken over, and now will not. {to} goes on deciding."
            ),
            (true, false) => format!("Rolled policy {policy} back from {from} to {to}."),
        };
        vec![format!("{what}\nThat lasts until the ConfigMap's data changes.")]
    };
    Ok(args.output.print(&RolledBack { policy: name, from, to }, text)?)
}

/// Waits until the controller decides with this version, or does not use the policy at all.
async fn until_running(client: &Client, name: &str, digest: &str) -> Result<()> {
    let is_done = |it: &PolicyStatus| {
        it.name == name && (it.running == digest || it.phase == PolicyStatus::OFF)
    };
    while !host_state(client).await?.policies.iter().any(is_done) {
        sleep(POLL).await;
    }
    Ok(())
}
