//! How policies are fetched, compiled and limited.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use nodeward_api::ControllerStatus;
use nodeward_controller::policies::{Allowed, Loader, Registries};
use nodeward_sandbox::compiler::Compiler;
use nodeward_sandbox::{Limits, Sandbox};

use super::{amount, duration};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Policies")]
pub struct SandboxArgs {
    /// Fuel for one call, at about one unit per instruction; as much again for every 1,000 objects of input
    #[arg(long, value_name = "UNITS", default_value = "100M", value_parser = amount)]
    policy_fuel: u64,
    /// Memory for one instance
    #[arg(long, value_name = "BYTES", default_value = "128Mi", value_parser = amount)]
    policy_memory: u64,
    /// Time for one call, as a backstop
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    policy_timeout: Duration,
    /// CPU time for compiling one module
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = duration)]
    policy_compile_time: Duration,
    /// Memory for compiling one module
    #[arg(long, value_name = "BYTES", default_value = "2Gi", value_parser = amount)]
    policy_compile_memory: u64,
    /// Credentials for registries: Docker's config.json, or a mounted pull Secret [default: Docker's own]
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
}

impl SandboxArgs {
    pub fn sandbox(&self) -> Result<Sandbox> {
        // On Linux this is the build that is running, even if its file has been replaced since.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        let compiler = Compiler::new(program, self.policy_compile_time, self.policy_compile_memory);
        let memory = self.policy_memory.try_into().unwrap_or(usize::MAX);
        Ok(Sandbox::new(
            Limits { fuel: self.policy_fuel, memory, timeout: self.policy_timeout },
            Some(compiler),
        )?)
    }

    /// With no list, any registry is allowed.
    pub fn registries(&self, allowed: Option<Vec<String>>) -> Registries {
        let dockers = || {
            let folder = env::var_os("DOCKER_CONFIG")
                .map(PathBuf::from)
                .or_else(|| Some(env::home_dir()?.join(".docker")));
            folder.map(|folder| folder.join("config.json")).filter(|file| file.is_file())
        };
        Registries { allowed, credentials: self.registry_config.clone().or_else(dockers) }
    }

    /// With no controller, everything is allowed.
    pub fn loader(
        &self,
        sandbox: Sandbox,
        controller: Option<&ControllerStatus>,
        nfd_namespace: &str,
    ) -> Loader {
        let reads = controller.map(|it| it.allow_reads.clone());
        let registries = self.registries(controller.map(|it| it.allow_registries.clone()));
        Loader {
            sandbox,
            allowed: Allowed { reads, registries }.into(),
            nfd_namespace: nfd_namespace.into(),
        }
    }
}
