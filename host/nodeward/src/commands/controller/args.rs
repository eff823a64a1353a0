//! The controller's flags.

use std::net::SocketAddr;
use std::time::Duration;

use clap::ArgAction;
use nodeward_api::Mode;
use nodeward_policies::{allowed_kind, allowed_registry};
use nodeward_runtime::Timing;

use crate::flags::{self, CidrArgs, Conflict, LabelArgs, SandboxArgs, SriovArgs};
use crate::logging::LogArgs;

/// Run the controller
///
/// Each job observes until it is told to enforce: it reports in HostStatus what it would do, and
/// touches no Node.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward controller --enforce=cidr --cluster-cidr=10.244.0.0/16
  nodeward controller --enforce=labels --nfd-namespace=node-feature-discovery")]
pub struct Args {
    /// The jobs that may write
    #[arg(long, value_name = "JOBS", value_delimiter = ',')]
    enforce: Vec<Jobs>,
    /// The jobs that do not even observe
    #[arg(long, value_name = "JOBS", value_delimiter = ',')]
    disable: Vec<Jobs>,
    /// The node that the controller runs on, which is drained last
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    pub node_name: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9440", value_parser = flags::address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub log: LogArgs,
    /// How long a job must be failing before HostStatus is Degraded
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = flags::duration)]
    pub degraded_after: Duration,

    #[command(flatten)]
    pub cidr: CidrArgs,
    /// False is the same as --disable=cidr. True changes nothing: only --enforce lets a job write
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    allocate_node_cidrs: bool,
    /// Accepted so that kube-controller-manager's flags can be copied
    #[arg(long, hide = true, value_parser = ["RangeAllocator"])]
    cidr_allocator_type: Option<String>,

    #[command(flatten)]
    pub labels: LabelArgs,
    /// Only observe labels, whatever --enforce says
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    no_publish: bool,
    /// Accepted so that nfd-master's flags can be copied
    #[arg(long, hide = true)]
    resync_period: Option<String>,
    #[arg(long, hide = true)]
    nfd_api_parallelism: Option<u32>,
    #[arg(long, hide = true)]
    informer_page_size: Option<u32>,

    #[command(flatten)]
    pub sriov: SriovArgs,
    #[command(flatten)]
    pub election: ElectionArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    /// The kinds that a policy may read, beyond NodeFeatureRules and NodeFeatureGroups, such as cephclusters.ceph.rook.io
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',', value_parser = allowed_kind)]
    pub allow_reads: Vec<String>,
    /// Where an oci:// source may point: hosts, each perhaps with the start of a path, and with http:// for one that has no TLS
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = allowed_registry)]
    pub allow_registries: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Jobs {
    All,
    Cidr,
    Labels,
    Drain,
    Sriov,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionArgs {
    /// Work only while holding the Lease
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    leader_elect: bool,
    /// How long a standby waits once renewals stop
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = flags::duration)]
    leader_elect_lease_duration: Duration,
    /// How long the leader carries on when it cannot renew
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = flags::duration)]
    leader_elect_renew_deadline: Duration,
    /// How often to renew, or to try for the Lease
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = flags::duration)]
    leader_elect_retry_period: Duration,
}

impl Args {
    pub fn cidr_mode(&self) -> Result<Option<Mode>, Conflict> {
        let conflict = "--enforce=cidr contradicts --disable or --allocate-node-cidrs=false";
        self.mode(Jobs::Cidr, !self.allocate_node_cidrs, conflict)
    }

    pub fn labels_mode(&self) -> Result<Option<Mode>, Conflict> {
        let mode = self.mode(Jobs::Labels, false, "--enforce=labels contradicts --disable")?;
        Ok(mode.map(|mode| if self.no_publish { Mode::Observe } else { mode }))
    }

    pub fn drain_mode(&self) -> Result<Option<Mode>, Conflict> {
        self.mode(Jobs::Drain, false, "--enforce=drain contradicts --disable")
    }

    pub fn sriov_mode(&self) -> Result<Option<Mode>, Conflict> {
        self.mode(Jobs::Sriov, false, "--enforce=sriov contradicts --disable")
    }

    /// None if the job is disabled.
    fn mode(
        &self,
        job: Jobs,
        is_turned_off: bool,
        conflict: &str,
    ) -> Result<Option<Mode>, Conflict> {
        let names = |jobs: &[Jobs]| jobs.contains(&job) || jobs.contains(&Jobs::All);
        if !is_turned_off && !names(&self.disable) {
            Ok(Some(if names(&self.enforce) { Mode::Enforce } else { Mode::Observe }))
        } else if self.enforce.contains(&job) {
            Err(Conflict(format!("{conflict}; keep one")))
        } else {
            Ok(None)
        }
    }
}

impl ElectionArgs {
    /// None if there is no election.
    pub fn timing(&self) -> Result<Option<Timing>, Conflict> {
        let timing = Timing {
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        };
        if timing.lease_duration <= timing.renew_deadline
            || timing.renew_deadline <= timing.retry_period.mul_f64(1.2)
        {
            return Err(Conflict(
                "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline, and that \
                 longer than 1.2 times --leader-elect-retry-period, such as 15s, 10s and 2s".into(),
            ));
        }
        Ok(self.leader_elect.then_some(timing))
    }
}
