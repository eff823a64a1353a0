//! Where a command's objects and flags come from.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use nodeward_api::{HostState, HostStatus, Mode, SINGLETON};
use nodeward_jobs::{cidr, drain, labels, sriov};
use nodeward_model::UnixTime;
use nodeward_model::brake::Approvals;
use nodeward_model::text::{counted, joined};
use nodeward_policies::{DefaultPolicy, Loader, PolicyObject};
use nodeward_runtime::clock::now;
use nodeward_runtime::{Client, Collection};
use nodeward_sandbox::Sandbox;
use serde::de::DeserializeOwned;

use super::policies::Shelf;
use super::{Case, Project};
use crate::commands::liveness::Liveness;
use crate::files::{self, Document};
use crate::flags::{CidrArgs, Connection, LabelArgs, SandboxArgs, SriovArgs};
use crate::output;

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

#[derive(Clone, clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    cidr: CidrArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    sriov: SriovArgs,
    /// Suppose that every node of this MaintenancePool is asked for, and that it is unpaused and its window open
    #[arg(long, value_name = "POOL", help_heading = "Drains")]
    drain: Vec<String>,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

pub struct Reader {
    pub client: Option<Client>,
    pub documents: Vec<Document>,
    pub(super) running: HostState,
    /// Those in HostStatus.
    pub(super) approvals: Approvals,
    pub namespace: String,
    pub now: UnixTime,
    /// Flags that are not given are the case's, or the running controller's.
    pub cidr: cidr::Config,
    pub labels: labels::Config,
    pub sriov: sriov::Config,
    pub(super) spread: DefaultPolicy,
    pub(super) supposed_pools: Vec<String>,
    /// The one node or pool that matters, if the others need not be asked about.
    pub only: Option<String>,
    /// Pods are listed even if no drain is wanted.
    pub wants_pods: bool,
    /// Labels are read even if nothing seems to bear on them.
    pub wants_labels: bool,
    pub loader: Loader,
    pub(super) shelf: Shelf,
    /// The kinds in the files that a policy has read.
    pub(super) kinds_read: RefCell<BTreeSet<String>>,
    pub case: Case,
    /// Some if this is a cluster in which nodeward is installed and no controller is running.
    pub no_controller: Option<String>,
    /// The versions of policies that were refused, and that only a warning has told of.
    pub refusals: RefCell<Vec<String>>,
}

impl Reader {
    pub async fn open(connection: &Connection, args: &Sources) -> Result<Self> {
        let documents = files::read(&args.files)?;
        let has_nodes = documents.iter().any(|it| it.is_known && it.kind == "Node");
        let is_live = args.files.is_empty()
            || args.live
            || connection.is_explicit()
            || (!has_nodes && connection.is_configured());
        let client = if is_live { Some(connection.client().await?) } else { None };
        let (jobs, sandbox) = (args.jobs.clone(), args.jobs.sandbox.sandbox()?);
        let mut reader = Self::new(connection, client, documents, jobs, sandbox).await?;
        reader.check_controller(connection).await?;
        Ok(reader)
    }

    /// Warns if the controller is not running, or has not said what its flags are.
    async fn check_controller(&mut self, connection: &Connection) -> Result<()> {
        let (Some(client), host) = (&self.client, &self.running) else { return Ok(()) };
        // An audit of a cluster that has no nodeward expects no controller.
        if host.controller.is_none() && !client.serves(&Collection::of::<HostStatus>()).await? {
            return Ok(());
        }
        let liveness = Liveness::read(client, connection, host).await;
        liveness.warn();
        self.no_controller = liveness.absence();

        const DEFAULTS: &str = "so flags that are not given here have their defaults";
        if host.controller.is_none() {
            output::warn(&format!("no controller has reported, {DEFAULTS}"));
        }
        for (job, condition, has_reported) in [
            ("cidr", "CidrDegraded", host.cidr.is_some()),
            ("labels", "LabelsDegraded", host.labels.is_some()),
            ("drain", "DrainDegraded", host.drain.is_some()),
            ("sriov", "SriovDegraded", host.sriov.is_some()),
        ] {
            // A job that is enabled has its condition even before its first pass.
            if !has_reported && host.conditions.iter().any(|it| it.type_ == condition) {
                output::warn(&format!("the {job} job has not reported, {DEFAULTS}"));
            }
        }
        Ok(())
    }

    /// Warns of a refusal, and keeps it for the exit code.
    pub(super) fn refuse(&self, why: String) {
        output::warn(&why);
        self.refusals.borrow_mut().push(why);
    }

    pub async fn new(
        connection: &Connection,
        client: Option<Client>,
        documents: Vec<Document>,
        args: JobArgs,
        sandbox: Sandbox,
    ) -> Result<Self> {
        let case = Case::among(&documents)?;
        let status = singleton::<HostStatus>(client.as_ref(), &documents).await?;
        let approvals = status.as_ref().map(|it| it.spec.approvals.clone()).unwrap_or_default();
        let running = status.and_then(|object| object.status).unwrap_or_default();
        let known =
            case.namespace.as_deref().or(running.controller.as_ref().map(|it| &*it.namespace));
        let namespace = connection.namespace(known).to_owned();

        let flags = case.cidr_flags.clone().or(running.cidr.clone().map(|it| it.flags));
        let cidr = cidr::Config::new(Mode::Observe, args.cidr.over(flags.unwrap_or_default()))?;
        let flags = case.label_flags.clone().or(running.labels.clone().map(|it| it.flags));
        let selector = args.labels.node_selector.clone();
        let labels = args.labels.config(Mode::Observe, flags.unwrap_or_default(), &namespace)?;
        Ok(Self {
            sriov: args.sriov.config(
                Mode::Enforce,
                &namespace,
                selector,
                running.sriov.as_ref(),
            )?,
            loader: args.sandbox.loader(
                sandbox,
                running.controller.as_ref(),
                &labels.options.namespace,
            ),
            shelf: Shelf::read(client.as_ref(), &namespace, &documents).await?,
            spread: drain::spread().map_err(|error| anyhow!(error))?,
            now: case.now.map_or_else(now, |now| now.as_second()),
            only: case.only.clone(),
            supposed_pools: args.drain,
            wants_pods: false,
            wants_labels: false,
            kinds_read: RefCell::default(),
            no_controller: None,
            refusals: RefCell::default(),
            client,
            documents,
            running,
            approvals,
            namespace,
            cidr,
            labels,
            case,
        })
    }

    /// Whether this is a cluster or a dump as it stands, and not an edit of one.
    pub fn is_whole_cluster(&self) -> bool {
        let is_dump = self.client.is_none() && self.of_kind("Node").next().is_some();
        self.supposed_pools.is_empty() && (is_dump || self.documents.is_empty())
    }

    /// Lays a policy on disk over the rest.
    pub fn add(&mut self, project: &Project) -> PolicyObject {
        let object = project.object(&self.case);
        self.shelf.propose(object.clone());
        object
    }

    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Document> {
        self.documents.iter().filter(move |it| it.is_known && it.kind == kind)
    }

    pub(super) fn json_of(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.of_kind(kind).map(|document| document.json.as_str())
    }

    pub(super) async fn singleton<K>(&self) -> Result<Option<K>>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        singleton(self.client.as_ref(), &self.documents).await
    }

    /// The kinds in the files that nothing has read, each with its count.
    pub fn skipped(&self) -> impl Iterator<Item = (&String, usize)> {
        let mut skipped: BTreeMap<_, usize> = BTreeMap::new();
        for document @ Document { kind, is_known, .. } in &self.documents {
            let is_used = if kind == "ConfigMap" {
                Shelf::takes(document)
            } else {
                *is_known || Case::is_part(document)
            };
            if !is_used && !self.kinds_read.borrow().contains(kind) {
                *skipped.entry(kind).or_default() += 1;
            }
        }
        skipped.into_iter()
    }

    /// Where it all came from, in words.
    pub fn describe(&self) -> String {
        let skipped: BTreeMap<_, _> = self.skipped().collect();
        let read = counted(self.documents.len() - skipped.values().sum::<usize>(), "object");
        let source = match self.client.as_ref().map(Client::server) {
            Some(server) if self.documents.is_empty() => format!("the cluster at {server}"),
            Some(server) => format!("the cluster at {server}, with {read} from files laid over it"),
            None => format!("{read} from files, and no cluster"),
        };
        let skipped = joined(skipped.iter().map(|(kind, count)| format!("{count} {kind}")));
        if skipped.is_empty() { source } else { format!("{source} (skipped: {skipped})") }
    }
}

async fn singleton<K>(client: Option<&Client>, documents: &[Document]) -> Result<Option<K>>
where
    K: kube::Resource<DynamicType = ()> + DeserializeOwned,
{
    match (documents.iter().find(|document| document.kind == K::kind(&())), client) {
        (Some(document), _) => {
            serde_json::from_str(&document.json).with_context(|| document.to_string())
        }
        (None, Some(client)) => Ok(client.get(&Collection::of::<K>(), SINGLETON).await?),
        (None, None) => Ok(None),
    }
}
