//! What a command plans from: a cluster, files, or files laid over a cluster, and the flags.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use nodeward_api::{HostState, HostStatus, Mode, Problem};
use nodeward_jobs::flags::{Settings, Usage};
use nodeward_jobs::{Configs, Context, DryRun, Job};
use nodeward_model::UnixTime;
use nodeward_model::text::{counted, joined};
use nodeward_output as output;
use nodeward_policies::{OneShotPolicies, PolicyObject};
use nodeward_runtime::source::{Document, OneShot};
use nodeward_runtime::{Client, Collection, clock};
use nodeward_sandbox::Sandbox;

use super::case::Case;
use super::liveness::Liveness;
use super::project::Project;
use super::unread;
use crate::files;
use crate::flags::{Connection, SandboxArgs};
use crate::jobs::{JobFlags, for_each_job};

#[derive(clap::Args)]
pub struct Sources {
    /// A YAML or JSON file, a folder of them, or - for standard input. Files that hold Nodes stand
    /// for a whole cluster; others are laid over the live one
    #[arg(long = "filename", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Lay the files over the live cluster even if they hold Nodes, as --kubeconfig does
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    pub jobs: JobArgs,
}

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    flags: JobFlags<false>,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

/// The context for the jobs, and the further inputs that only the commands use.
pub struct Inputs {
    pub context: Context,
    pub case: Case,
    /// The controller's namespace.
    pub namespace: String,
    /// Why no controller is running, if this is a cluster in which nodeward is installed.
    pub no_controller: Option<String>,
}

/// The dry run of each job that has something to say, with the job's name.
pub type DryRuns = Vec<(&'static str, Box<dyn DryRun>)>;

impl Inputs {
    pub async fn open(connection: &Connection, args: &Sources) -> Result<Self> {
        let documents = files::read(&args.files)?;
        let has_nodes = documents.iter().any(|it| it.is_known && it.kind == "Node");
        let is_live = args.files.is_empty()
            || args.live
            || connection.is_explicit()
            || (!has_nodes && connection.is_configured());
        let client = if is_live { Some(connection.client().await?) } else { None };
        let sandbox = args.jobs.sandbox.sandbox()?;
        let mut inputs =
            Self::new(connection, client, documents, &args.jobs, sandbox, clock::now()).await?;
        inputs.check_controller(connection).await?;
        Ok(inputs)
    }

    /// `now` is the time, unless the documents have a case that sets one.
    pub async fn new(
        connection: &Connection,
        client: Option<Client>,
        documents: Vec<Document>,
        args: &JobArgs,
        sandbox: Sandbox,
        now: UnixTime,
    ) -> Result<Self> {
        let case = Case::among(&documents)?;
        let now = case.now.map_or(now, |now| now.as_second());
        let source = Rc::new(OneShot::open(client, documents, now).await?);
        let controller = source.status.controller.as_ref();
        let known = case.namespace.as_deref().or(controller.map(|it| &*it.namespace));
        let namespace = connection.namespace(known);

        let (mut configs, mut loader) =
            (Configs::default(), args.sandbox.loader(sandbox, controller, namespace));
        for_each_job!(J => {
            let base = case.flags::<J>().or(published_flags::<J>(&source.status)).unwrap_or_default();
            let (usage, args, mode) = (Usage::Command, &args.flags.0, Mode::Enforce);
            let config = J::configure(Settings { usage, args, mode, namespace, base })?;
            J::configure_loader(&config, &mut loader);
            configs.insert::<J>(config);
        });
        let policies = OneShotPolicies::read(source.clone(), namespace, loader).await?;
        let (namespace, only) = (namespace.to_owned(), case.only.clone());
        let context = Context { source, policies, configs, only, is_audit: false };
        Ok(Self { context, case, namespace, no_controller: None })
    }

    /// Warns if the controller is not running, or has not said what its flags are.
    async fn check_controller(&mut self, connection: &Connection) -> Result<()> {
        let OneShot { client: Some(client), status, .. } = &*self.context.source else {
            return Ok(());
        };
        // An audit of a cluster that has no nodeward expects no controller.
        if status.controller.is_none() && !client.serves(&Collection::of::<HostStatus>()).await? {
            return Ok(());
        }
        let liveness = Liveness::read(client, connection, status).await;
        liveness.warn();
        self.no_controller = liveness.absence();
        if status.controller.is_none() {
            output::warn(
                "no controller has reported, so flags that are not given here have their defaults",
            );
        }
        Ok(())
    }

    /// Plans one pass of every job.
    pub async fn dry_runs(&self) -> Result<DryRuns> {
        let mut runs = DryRuns::new();
        for_each_job!(J => if let Some(run) = J::dry_run(&self.context).await? {
            runs.push((J::NAME, Box::new(run)));
        });
        Ok(runs)
    }

    /// Returns what the jobs leave unread.
    pub async fn unread(&self) -> Vec<Problem> {
        let (OneShot { client, documents, .. }, mut all) = (&*self.context.source, Vec::new());
        for_each_job!(J => if client.is_none() || !self.context.is_disabled::<J>() {
            let (_, flags) = J::settings(self.context.config::<J>());
            all.extend(unread::find::<J>(client.as_ref(), documents, flags, &self.namespace).await);
        });
        all
    }

    /// Whether this is a cluster or a dump as it stands, and not an edit of one.
    pub fn is_whole_cluster(&self) -> bool {
        let source = &self.context.source;
        let is_dump = source.client.is_none() && source.of_kind::<Node>().next().is_some();
        let mut is_hypothetical = false;
        for_each_job!(J => is_hypothetical |= J::is_hypothetical(self.context.config::<J>()));
        !is_hypothetical && (is_dump || source.documents.is_empty())
    }

    /// Adds a policy from disk as a candidate, and returns it.
    pub fn add(&mut self, project: &Project) -> PolicyObject {
        let object = project.object(&self.case);
        self.context.policies.propose(object.clone());
        object
    }

    /// The kinds in the files that nothing has read, each with its count.
    pub fn skipped(&self) -> impl Iterator<Item = (&String, usize)> {
        let mut skipped: BTreeMap<_, usize> = BTreeMap::new();
        for document @ Document { kind, is_known, .. } in &self.context.source.documents {
            let is_used = if kind == "ConfigMap" {
                OneShotPolicies::takes(document)
            } else {
                *is_known || Case::is_part(document)
            };
            if !is_used && !self.context.source.kinds_read.borrow().contains(kind) {
                *skipped.entry(kind).or_default() += 1;
            }
        }
        skipped.into_iter()
    }

    /// Describes the source of the objects, for the output.
    pub fn describe(&self) -> String {
        let skipped: BTreeMap<_, _> = self.skipped().collect();
        let read = counted(
            self.context.source.documents.len() - skipped.values().sum::<usize>(),
            "object",
        );
        let source = match self.context.source.client.as_ref().map(Client::server) {
            Some(server) if self.context.source.documents.is_empty() => {
                format!("the cluster at {server}")
            }
            Some(server) => format!("the cluster at {server}, with {read} from files laid over it"),
            None => format!("{read} from files, and no cluster"),
        };
        let skipped = joined(skipped.iter().map(|(kind, count)| format!("{count} {kind}")));
        if skipped.is_empty() { source } else { format!("{source} (skipped: {skipped})") }
    }
}

/// Returns the flags that the running controller has for a job. If it has published none, they come
/// from the job's own status.
pub(super) fn published_flags<J: Job>(status: &HostState) -> Option<J::Flags> {
    match status.controller.as_ref().and_then(|it| it.job_flags.get(J::NAME)) {
        Some(flags) => serde_json::from_value(flags.clone()).ok(),
        None => J::summarize(status).map(|summary| summary.flags),
    }
}
