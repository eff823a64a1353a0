//! Which policy decides for a hook: a built-in, or the ConfigMap that a flag names.

mod keeper;
mod metrics;
mod version;

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::HOOK_LABEL;
use nodeward_cluster::Collection;
use nodeward_sandbox::{Guest, Loaded, Sandbox};

pub use keeper::Keeper;
pub use metrics::PolicyMetrics;
pub use version::{PolicyObject, Version};

#[derive(Clone, Debug)]
pub enum Choice {
    BuiltIn(String),
    /// If it is absent, decisions wait. They never fall back to a built-in.
    ConfigMap {
        namespace: String,
        name: String,
    },
}

/// A loaded policy, or why decisions must wait.
pub type Running<H> = Result<Arc<Loaded<H>>, String>;

pub fn config_maps(namespace: &str) -> Collection {
    Collection::in_namespace::<ConfigMap>(namespace).labelled(HOOK_LABEL)
}

/// What the cluster asks to be run.
enum Wanted {
    Version(Version),
    /// Whatever was running may go on.
    Broken(String),
    /// Nothing may run.
    Absent(String),
}

impl Choice {
    /// From a flag: `builtin:NAME`, or the name of a ConfigMap.
    pub fn new(text: &str, namespace: &str) -> Self {
        match text.strip_prefix("builtin:") {
            Some(name) => Self::BuiltIn(name.into()),
            None => Self::ConfigMap { namespace: namespace.into(), name: text.into() },
        }
    }

    pub fn name(&self) -> &str {
        let (Self::BuiltIn(name) | Self::ConfigMap { name, .. }) = self;
        name
    }

    /// Loads the policy once, for a command. This blocks.
    pub fn load<H: Guest>(&self, sandbox: &Sandbox, object: Option<&PolicyObject>) -> Running<H> {
        match self.wanted::<H>(object) {
            Wanted::Version(version) => {
                version.load(sandbox, self.name()).map(Arc::new).map_err(|error| error.to_string())
            }
            Wanted::Broken(why) | Wanted::Absent(why) => Err(why),
        }
        .map_err(|why| self.not_loaded(&why))
    }

    fn wanted<H: Guest>(&self, object: Option<&PolicyObject>) -> Wanted {
        let version = match (self, object) {
            (Self::BuiltIn(name), _) => Version::built_in(name),
            (_, Some(object)) => object.version_for::<H>().cloned(),
            (Self::ConfigMap { namespace, name }, None) => {
                let label = format!("{HOOK_LABEL}={}", H::NAME);
                return Wanted::Absent(format!(
                    "there is no ConfigMap {namespace}/{name} with the label {label}"
                ));
            }
        };
        match version {
            Ok(version) if version.is_off => Wanted::Absent("its mode is off".into()),
            Ok(version) => Wanted::Version(version),
            Err(why) => Wanted::Broken(why),
        }
    }

    fn not_loaded(&self, why: &str) -> String {
        format!("policy {} is not loaded: {why}", self.name())
    }
}
