//! What `plan` and `explain` decide from: a cluster, files, or files laid over a cluster.

mod cidr;
mod drain;
mod labels;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use nodeward_api::{HOOK_LABEL, HostState, HostStatus, SINGLETON};
use nodeward_cluster::{Client, Collection, list_all};
use nodeward_controller::blocking;
use nodeward_controller::policies::{
    Choice, Lineup, PolicyObject, Running, Standing, Version, config_maps,
};
use nodeward_core::cidr::Cidr;
use nodeward_core::drain::DrainOrder;
use nodeward_core::labels::Labels;
use nodeward_core::policy::Hook;
use nodeward_core::reads::Reads;
use nodeward_core::text::{counted, joined};
use nodeward_sandbox::{Guest, Sandbox};
use serde::de::DeserializeOwned;

pub use cidr::CidrWorld;
pub use drain::DrainWorld;
pub use labels::LabelsWorld;

use crate::files::{self, Document};
use crate::flags::{CidrArgs, Connection, LabelArgs, LimitArgs};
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
    cidr: CidrArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    drain: drain::DrainArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub struct World {
    /// Where it all came from, in words.
    pub source: String,
    pub cidr: CidrWorld,
    /// None if nothing bears on labels.
    pub labels: Option<LabelsWorld>,
    /// Likewise.
    pub drain: Option<DrainWorld>,
}

/// What each job's part of the world is read from.
struct Reader {
    client: Option<Client>,
    documents: Vec<Document>,
    /// Flags that are not given are the running controller's.
    running: HostState,
    namespace: String,
    sandbox: Sandbox,
}

impl World {
    /// With `only`, labels are read for that node alone.
    pub async fn read(connection: &Connection, args: Sources, only: Option<&str>) -> Result<Self> {
        let documents = files::read(&args.files)?;
        let has_nodes = documents.iter().any(|document| document.kind == "Node");
        let is_live = args.files.is_empty()
            || args.live
            || connection.is_explicit()
            || (!has_nodes && connection.is_configured());
        let client = if is_live { Some(connection.client().await?) } else { None };

        let status = singleton::<HostStatus>(client.as_ref(), &documents).await?;
        let running = status.and_then(|object| object.status).unwrap_or_default();
        let namespace =
            connection.namespace(running.controller.as_ref().map(|c| &*c.namespace)).into();
        let sandbox = Sandbox::new(args.limits.limits())?;
        let reader = Reader { client, documents, running, namespace, sandbox };

        let cidr = CidrWorld::read(&reader, args.cidr).await?;
        let labels = LabelsWorld::read(&reader, args.labels, &cidr.view.nodes, only).await?;
        let drain = DrainWorld::read(&reader, args.drain, &cidr.view.nodes).await?;
        Ok(Self { source: reader.describe(&cidr.config.policy), cidr, labels, drain })
    }

    /// Someone who uses only other jobs need not read that no node can get a CIDR.
    pub fn shows_cidr(&self) -> bool {
        (self.labels.is_none() && self.drain.is_none()) || self.cidr.is_in_use()
    }

    /// Runs `decide` off the async threads, since policies block.
    pub async fn decide<T: Send + 'static>(
        self,
        decide: impl FnOnce(Self) -> T + Send + 'static,
    ) -> T {
        blocking(move || decide(self)).await
    }
}

impl Reader {
    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Document> {
        self.documents.iter().filter(move |document| document.kind == kind)
    }

    /// The policies' ConfigMaps in the cluster.
    async fn live_policies(&self) -> Result<Vec<Arc<PolicyObject>>> {
        let Some(client) = &self.client else { return Ok(Vec::new()) };
        let decode = |json: &str| PolicyObject::decode(json).into();
        Ok(list_all(client, &config_maps(&self.namespace), decode).await?)
    }

    /// Loads a hook's built-in, and these ConfigMaps.
    async fn lineup<H: Guest>(
        &self,
        objects: &[Arc<PolicyObject>],
        built_in: &Version,
        reads: &Reads,
        should_warn: bool,
    ) -> Lineup<H> {
        let names: BTreeSet<_> =
            objects.iter().map(|object| &*object.name).chain([built_in.name()]).collect();
        let mut lineup = Lineup::new();
        for name in names {
            let object = objects.iter().find(|object| object.name == name).cloned();
            if object.as_ref().is_some_and(|object| object.is_off()) {
                lineup.insert(name.into(), Standing::Off);
                continue;
            }
            let (choice, sandbox) = (Choice::found(name, built_in), self.sandbox.clone());
            let (source, reads) = (object.clone(), reads.clone());
            let policy = blocking(move || choice.load(&sandbox, source.as_deref(), &reads)).await;
            if should_warn {
                self.warn_about(name, object.as_deref(), &policy);
            }
            lineup.insert(name.into(), Standing::Started(policy));
        }
        lineup
    }

    /// Says what the result cannot show.
    fn warn_about<H: Guest>(&self, name: &str, object: Option<&PolicyObject>, policy: &Running<H>) {
        for key in object.iter().flat_map(|object| &object.unknown_keys) {
            eprintln!("warning: ConfigMap {name}: the key {key:?} means nothing here");
        }
        let mut all = self.running.policies.iter();
        let older = all.find(|p| p.name == name && p.hook == H::NAME && !p.running.is_empty());
        if let (Some(older), Err(_)) = (older, policy) {
            eprintln!(
                "warning: the controller still decides with {} of policy {name}, which only it has; \
                 what follows is what it would do after a restart",
                output::safe(&older.running),
            );
        }
    }

    fn describe(&self, cidr_policy: &Choice) -> String {
        let mut skipped: BTreeMap<_, usize> = BTreeMap::new();
        for Document { kind, name, json, .. } in &self.documents {
            let is_used = match kind.as_str() {
                "ConfigMap" => {
                    let object = PolicyObject::decode(json);
                    cidr_policy.is::<Cidr>(&object)
                        || [Labels::NAME, DrainOrder::NAME].contains(&&*object.hook)
                }
                _ => !name.is_empty(),
            };
            if !is_used && kind == "ConfigMap" && json.contains(HOOK_LABEL) {
                eprintln!("warning: policy {name:?} is not used; to try it, pass --cidr-policy");
            }
            if !is_used {
                *skipped.entry(kind).or_default() += 1;
            }
        }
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

/// Puts each object in the place of its namesake, and sorts the list by `name`.
fn lay_over<T, N: Ord>(
    list: &mut Vec<Arc<T>>,
    objects: impl Iterator<Item = T>,
    name: fn(&T) -> N,
) {
    let all = list.drain(..).chain(objects.map(Arc::new)).map(|object| (name(&object), object));
    *list = all.collect::<BTreeMap<_, _>>().into_values().collect();
}
