//! The controller's flags.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use clap::builder::PossibleValuesParser;
use nodeward_api::Mode;
use nodeward_jobs::flags::{FlagError, Settings, Usage};
use nodeward_jobs::{Configs, Job};
use nodeward_policies::{PublicKeys, allowed_folder, allowed_kind, allowed_registry};
use nodeward_runtime::LeaseTiming;
use nodeward_runtime::text_file::read_text;

use crate::flags::{self, SandboxArgs};
use crate::jobs::{JobFlags, for_each_job, job_names};
use crate::logging::LogArgs;

const ALL: &str = "all";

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
    #[arg(long, value_name = "JOBS", value_delimiter = ',', value_parser = jobs())]
    enforce: Vec<String>,
    /// The jobs that do not even observe
    #[arg(long, value_name = "JOBS", value_delimiter = ',', value_parser = jobs())]
    disable: Vec<String>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9440", value_parser = flags::address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub log: LogArgs,
    /// How long a job must be failing before HostStatus is Degraded
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = flags::duration)]
    pub degraded_after: Duration,

    #[command(flatten)]
    jobs: JobFlags<true>,
    #[command(flatten)]
    pub election: ElectionArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    /// The kinds that a policy may read, beyond NodeFeatureRules and NodeFeatureGroups, such as cephclusters.ceph.rook.io, or team-a/configmaps for one namespace
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',', value_parser = allowed_kind)]
    pub allow_reads: Vec<String>,
    /// Where an oci:// source may point: hosts, each perhaps with the start of a path, and with http:// for one that has no TLS
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = allowed_registry)]
    pub allow_registries: Vec<String>,
    /// The folders that a file:// source may point into
    #[arg(long, value_name = "DIRS", value_delimiter = ',', value_parser = allowed_folder)]
    pub allow_files: Vec<String>,
    /// A file of cosign public keys. With it, only built-ins and oci:// artifacts that one of them has signed run
    #[arg(long, value_name = "FILE")]
    policy_keys: Vec<PathBuf>,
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
    /// Configures each job that is not disabled.
    pub fn configs(&self, namespace: &str) -> Result<Configs, FlagError> {
        let mut configs = Configs::default();
        for_each_job!(J => if let Some(mode) = self.mode::<J>()? {
            let (usage, args, base) = (Usage::Controller, &self.jobs.0, Default::default());
            configs.insert::<J>(J::configure(Settings { usage, args, mode, namespace, base })?);
        });
        Ok(configs)
    }

    /// Reads the files of `--policy-keys`, and returns each key as PEM.
    pub fn policy_keys(&self) -> Result<Vec<String>, FlagError> {
        let mut all = Vec::new();
        for path in &self.policy_keys {
            let flag = "--policy-keys";
            let text = read_text(path).map_err(|source| FlagError::Unreadable {
                flag,
                path: path.clone(),
                source,
            })?;
            let keys = PublicKeys::parse(&text)
                .map_err(|why| FlagError::Invalid(format!("{flag} {}: {why}", path.display())));
            all.extend(keys?.to_pem());
        }
        Ok(all)
    }

    /// None if the job is disabled.
    fn mode<J: Job>(&self) -> Result<Option<Mode>, FlagError> {
        let has = |jobs: &[String], name: &str| jobs.iter().any(|it| it == name);
        let covers = |jobs: &[String]| has(jobs, J::NAME) || has(jobs, ALL);
        match J::disabled_by(&self.jobs.0).or(covers(&self.disable).then_some("--disable")) {
            None => Ok(Some(if covers(&self.enforce) { Mode::Enforce } else { Mode::Observe })),
            Some(flag) if has(&self.enforce, J::NAME) => Err(FlagError::Invalid(format!(
                "--enforce={} contradicts {flag}; keep one",
                J::NAME
            ))),
            Some(_) => Ok(None),
        }
    }
}

fn jobs() -> PossibleValuesParser {
    [ALL].into_iter().chain(job_names()).into()
}

impl ElectionArgs {
    /// None if there is no election.
    pub fn timing(&self) -> Result<Option<LeaseTiming>, FlagError> {
        let timing = LeaseTiming {
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        };
        if timing.lease_duration <= timing.renew_deadline
            || timing.renew_deadline <= timing.retry_period.mul_f64(1.2)
        {
            return Err(FlagError::Invalid(
                "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline, and that \
                 longer than 1.2 times --leader-elect-retry-period, such as 15s, 10s and 2s".into(),
            ));
        }
        Ok(self.leader_elect.then_some(timing))
    }
}
