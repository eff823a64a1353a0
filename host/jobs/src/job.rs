//! What a job and a hook provide. The controller and the commands know them only through these traits.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::rc::Rc;

use clap::{ArgMatches, Command};
use nodeward_api::{HoldStatus, HostState, Mode, Problem};
use nodeward_model::node::Node;
use nodeward_policies::{BrakedHook, DefaultPolicy, Loader};
use nodeward_runtime::source::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::flags::{FlagError, Settings, Usage};
use crate::{Context, DryRun, DryRunError, Replica, Unread};

/// One thing that nodeward does for a fleet, such as giving out pod CIDRs.
#[expect(async_fn_in_trait, reason = "no caller sends these futures to another thread")]
pub trait Job: 'static {
    /// The job's name in `--enforce`, in HostStatus and in the output of commands.
    const NAME: &'static str;

    /// The field of a test case that has the job's flags.
    const CASE_FIELD: &'static str;

    /// The flags as the controller publishes them, and as a test case records them.
    type Flags: 'static + Default + Serialize + DeserializeOwned;

    /// The flags once they have been checked and parsed.
    type Config: Clone + 'static;

    /// The kinds that the job reads, besides Nodes. Objects of these kinds in files are checked and used.
    fn kinds() -> Vec<Kind>;

    /// The kinds of which the job leaves some objects or fields unread.
    fn unread() -> &'static [Unread<Self::Flags>] {
        &[]
    }

    /// Adds the job's flags to a command line.
    fn add_args(command: Command, usage: Usage) -> Command;

    /// Returns a flag of the job's own that disables it, if the controller was given one.
    fn disabled_by(_args: &ArgMatches) -> Option<&'static str> {
        None
    }

    fn configure(settings: Settings<'_, Self::Flags>) -> Result<Self::Config, FlagError>;

    /// Returns the job's mode and its flags, as the controller publishes them.
    fn settings(config: &Self::Config) -> (Mode, &Self::Flags);

    /// Tells the loader of policies about any flag of the job's that concerns it.
    fn configure_loader(_config: &Self::Config, _loader: &mut Loader) {}

    /// Whether a command's flags ask what would happen if the cluster were different.
    fn is_hypothetical(_config: &Self::Config) -> bool {
        false
    }

    /// Registers the job's metrics, starts its policies, and adds its reconciler to the replica.
    async fn start(config: Self::Config, replica: &mut Replica);

    /// Plans one pass for `plan` or `explain`, and writes nothing. None if the job has nothing to say.
    async fn dry_run(context: &Context) -> Result<Option<impl DryRun + 'static>, DryRunError>;

    /// What `nodeward status` shows of the job. None if the job has not reported.
    fn summarize(status: &HostState) -> Option<JobSummary<'_, Self::Flags>>;
}

/// A job's part of HostStatus, for commands.
pub struct JobSummary<'a, F> {
    pub mode: Mode,
    /// The flags of the job's last pass. A status that 0.1.0 stored has them nowhere else.
    pub flags: F,
    /// The counts of nodes, in words.
    pub nodes: String,
    /// What waits for `nodeward approve`, or None if the job has no brake.
    pub holds: Option<&'a [HoldStatus]>,
    /// Lists of what needs attention. The status has room only for the first few of each.
    pub problems: Vec<&'a [Problem]>,
    /// How many problems and holds the status had no room for.
    pub unlisted: i64,
    /// A table of the job's own, or nothing.
    pub table: String,
}

/// A hook, as the controller starts it and as commands try its policies.
#[expect(async_fn_in_trait, reason = "no caller sends these futures to another thread")]
pub trait JobHook: BrakedHook {
    /// The job that asks this hook's policies.
    type Job: Job;

    /// What one call is about, such as `node`.
    const SUBJECT: &'static str = "node";

    /// What there must be for a policy to be asked anything, to end the words "a policy needs".
    const NEEDS: &'static str;

    /// The top-level keys of `builtin:cel`'s settings that only this hook has.
    const CEL_KEYS: &'static [&'static str];

    fn default_policy(config: &<Self::Job as Job>::Config) -> &DefaultPolicy;

    /// Reads all that the hook's requests are made from. None if there is nothing to ask about.
    async fn snapshot(context: &Context) -> Result<Option<Self::Snapshot>, DryRunError>;

    /// The name of the subject of the call that concerns this node.
    fn subject_of(_snapshot: &Self::Snapshot, node: &Node) -> String {
        node.name.to_string()
    }

    /// Returns a filter for the objects that [`Self::snapshot`] has read. It keeps those that a test
    /// case needs in order to repeat the call that concerns this node.
    fn case_filter(snapshot: &Self::Snapshot, node: &Node) -> impl Fn(&Value) -> bool;
}

/// The configuration of each job that is not disabled.
#[derive(Clone, Default)]
pub struct Configs(HashMap<TypeId, Rc<dyn Any>>);

impl Configs {
    pub fn insert<J: Job>(&mut self, config: J::Config) {
        self.0.insert(TypeId::of::<J>(), Rc::new(config));
    }

    pub fn get<J: Job>(&self) -> Option<&J::Config> {
        self.0.get(&TypeId::of::<J>())?.downcast_ref()
    }

    /// None if the job is disabled.
    pub fn mode<J: Job>(&self) -> Option<Mode> {
        self.get::<J>().map(|config| J::settings(config).0)
    }
}
