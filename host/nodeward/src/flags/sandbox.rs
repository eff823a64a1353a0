//! The flags that control how policies are fetched, compiled and limited.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use nodeward_api::{ControllerStatus, PolicyLimits};
use nodeward_policies::{Allowlist, Loader, PublicKeys, Registries};
use nodeward_sandbox::compiler::Compiler;
use nodeward_sandbox::{CodeCache, Limits, Sandbox};

use super::{amount, duration};

const DEFAULT_LIMITS: PolicyLimits =
    PolicyLimits { fuel: 100_000_000, memory_bytes: 128 << 20, timeout_milliseconds: 5000 };

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Policies")]
pub struct SandboxArgs {
    /// Fuel for one call, at about one unit per instruction; as much again for every 1,000 objects of input [default: 100M]
    #[arg(long, value_name = "UNITS", value_parser = amount)]
    policy_fuel: Option<u64>,
    /// Memory for one instance [default: 128Mi]
    #[arg(long, value_name = "BYTES", value_parser = amount)]
    policy_memory: Option<u64>,
    /// Time for one call, as a backstop [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    policy_timeout: Option<Duration>,
    /// CPU time for compiling one module
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = duration)]
    policy_compile_time: Duration,
    /// Memory for compiling one module
    #[arg(long, value_name = "BYTES", default_value = "2Gi", value_parser = amount)]
    policy_compile_memory: u64,
    /// A folder that keeps compiled modules, and that nobody else can write to; empty for none [default: none for the controller, and nodeward in your cache folder for commands]
    #[arg(long, value_name = "DIR", env = "NODEWARD_COMPILE_CACHE", hide_env_values = true)]
    compile_cache: Option<OsString>,
    /// Credentials for registries: Docker's config.json, or a mounted pull Secret [default: Docker's own]
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
}

impl SandboxArgs {
    /// Returns the sandbox of a command, which keeps compiled modules in the user's cache folder.
    pub fn sandbox(&self) -> Result<Sandbox> {
        let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let caches = given.or_else(|| Some(env::home_dir()?.join(".cache")));
        self.sandbox_with(caches.map(|folder| folder.join("nodeward")))
    }

    /// Returns a sandbox that keeps compiled modules in this folder, unless the flag names another.
    pub fn sandbox_with(&self, default_cache: Option<PathBuf>) -> Result<Sandbox> {
        let folder = self.compile_cache.clone().map(PathBuf::from).or(default_cache);
        let cache = folder.filter(|folder| !folder.as_os_str().is_empty()).map(CodeCache);
        // On Linux, /proc/self/exe is the running binary, even if its file has been replaced since.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        let compiler = Compiler::new(program, self.policy_compile_time, self.policy_compile_memory);
        Ok(Sandbox::new(as_limits(self.limits(None)), Some(compiler), cache)?)
    }

    /// Returns the limits for policies. A limit that no flag gives comes from the running
    /// controller, or else from the defaults.
    pub fn limits(&self, controller: Option<&ControllerStatus>) -> PolicyLimits {
        let base = controller.and_then(|it| it.policy_limits).unwrap_or(DEFAULT_LIMITS);
        let or =
            |given: Option<u64>, base| given.map_or(base, |it| it.try_into().unwrap_or(i64::MAX));
        let timeout = self.policy_timeout.map(|it| it.as_millis() as u64);
        PolicyLimits {
            fuel: or(self.policy_fuel, base.fuel),
            memory_bytes: or(self.policy_memory, base.memory_bytes),
            timeout_milliseconds: or(timeout, base.timeout_milliseconds),
        }
    }

    /// Returns the settings for OCI registries. If `allowed` is None, every registry is allowed.
    pub fn registries(&self, allowed: Option<Vec<String>>) -> Registries {
        let docker_config = || {
            let folder = env::var_os("DOCKER_CONFIG")
                .map(PathBuf::from)
                .or_else(|| Some(env::home_dir()?.join(".docker")));
            folder.map(|folder| folder.join("config.json")).filter(|file| file.is_file())
        };
        Registries { allowed, credentials: self.registry_config.clone().or_else(docker_config) }
    }

    /// Returns a policy loader with the running controller's allowlists. If there is no controller,
    /// everything is allowed.
    pub fn loader(
        &self,
        sandbox: Sandbox,
        controller: Option<&ControllerStatus>,
        nfd_namespace: &str,
    ) -> Loader {
        let reads = controller.map(|it| it.allow_reads.clone());
        let registries = self.registries(controller.map(|it| it.allow_registries.clone()));
        let folders = controller.map(|it| it.allow_files.iter().map(PathBuf::from).collect());
        // If the keys cannot be parsed, the set is empty and no signature passes.
        let keys = controller.filter(|it| !it.policy_keys.is_empty());
        let keys = keys.map(|it| PublicKeys::parse(&it.policy_keys.concat()).unwrap_or_default());
        Loader {
            sandbox: sandbox.with_limits(as_limits(self.limits(controller))),
            compile_slots: Default::default(),
            allowed: Allowlist { reads, folders, registries, keys }.into(),
            nfd_namespace: nfd_namespace.into(),
        }
    }
}

fn as_limits(PolicyLimits { fuel, memory_bytes, timeout_milliseconds }: PolicyLimits) -> Limits {
    Limits {
        fuel: fuel.unsigned_abs(),
        memory: memory_bytes.try_into().unwrap_or(usize::MAX),
        timeout: Duration::from_millis(timeout_milliseconds.unsigned_abs()),
    }
}
