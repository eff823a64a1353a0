//! The list of jobs, and the list of hooks. All else in this crate that concerns every job goes
//! through these two.

use clap::{ArgMatches, Command, FromArgMatches};
use nodeward_jobs::flags::Usage;
use nodeward_jobs::{Job, JobHook};
use nodeward_model::policy::Hook;

/// Runs `$body` once for each job, with `$J` as its type. Commands print the jobs in this order.
macro_rules! for_each_job {
    ($J:ident => $body:expr) => {
        $crate::jobs::for_each_type!($J => $body;
            nodeward_jobs::cidr::CidrJob,
            nodeward_jobs::labels::LabelsJob,
            nodeward_jobs::drain::DrainJob,
            nodeward_jobs::sriov::SriovJob,
            nodeward_jobs::run::RunJob,
        )
    };
}

/// Runs `$body` once for each hook, with `$H` as its type.
macro_rules! for_each_hook {
    ($H:ident => $body:expr) => {
        $crate::jobs::for_each_type!($H => $body;
            nodeward_jobs::cidr::planner::Cidr,
            nodeward_jobs::labels::planner::Labels,
            nodeward_jobs::drain::planner::DrainOrder,
            nodeward_jobs::drain::planner::NodeHealth,
        )
    };
}

macro_rules! for_each_type {
    ($T:ident => $body:expr; $($each:ty,)*) => {{
        $({
            type $T = $each;
            $body;
        })*
    }};
}

/// Evaluates `$body`, which is a `Result`, with `$H` as the hook of this name. It fails if there is none.
macro_rules! with_hook {
    ($name:expr, $H:ident => $body:expr) => {
        'found: {
            let name: &str = $name;
            $crate::jobs::for_each_hook!($H => if name == <$H as nodeward_model::policy::Hook>::NAME {
                let result = $body;
                break 'found result;
            });
            let hooks = $crate::jobs::hook_names().join(", ");
            Err(anyhow::anyhow!("there is no hook named {name:?}; the hooks are {hooks}"))
        }
    };
}

pub(crate) use {for_each_hook, for_each_job, for_each_type, with_hook};

pub fn job_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for_each_job!(J => names.push(J::NAME));
    names
}

pub fn hook_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for_each_hook!(H => names.push(H::NAME));
    names
}

/// What one call of a hook is about, such as `node`.
pub fn subject_of(hook: &str) -> &'static str {
    with_hook!(hook, H => Ok(H::SUBJECT)).unwrap_or("subject")
}

/// The flags of every job. Each job parses its own, in [`Job::configure`].
#[derive(Clone)]
pub struct JobFlags<const IS_CONTROLLER: bool>(pub ArgMatches);

impl<const IS_CONTROLLER: bool> clap::Args for JobFlags<IS_CONTROLLER> {
    fn augment_args(mut command: Command) -> Command {
        let usage = if IS_CONTROLLER { Usage::Controller } else { Usage::Command };
        for_each_job!(J => command = J::add_args(command, usage));
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const IS_CONTROLLER: bool> FromArgMatches for JobFlags<IS_CONTROLLER> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}
