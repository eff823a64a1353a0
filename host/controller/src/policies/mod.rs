//! Which policies decide, and keeping them loaded.

mod board;
mod keeper;
mod library;
mod metrics;
mod roster;
mod version;

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::HOOK_LABEL;
use nodeward_cluster::Collection;
use nodeward_core::labels::NFD;
use nodeward_core::reads::Reads;
use nodeward_sandbox::{Guest, Loaded, Sandbox};

pub use board::Board;
pub use keeper::Keeper;
pub use library::{GROUPS, Library, RULES, node_feature_groups, node_feature_rules};
pub use metrics::PolicyMetrics;
pub use roster::{Lineup, Roster, Standing};
pub use version::{PolicyObject, Version};

#[derive(Clone, Debug)]
pub enum Choice {
    BuiltIn(String),
    /// If it is absent, decisions wait. They never fall back to a built-in.
    ConfigMap {
        namespace: String,
        name: String,
    },
    /// It is not named by a flag, but found by its ConfigMap's label.
    Found {
        name: String,
        /// What runs if there is no such ConfigMap.
        default: Option<Version>,
    },
}

/// A policy's name begins the names of its tracking annotations, which have a limit of their own.
const MAX_FOUND_NAME: usize = 200;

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

    /// The policy of this name, among those of a hook that has this built-in.
    pub fn found(name: &str, built_in: &Version) -> Self {
        Self::Found {
            name: name.into(),
            default: (name == built_in.name()).then(|| built_in.clone()),
        }
    }

    pub fn name(&self) -> &str {
        let (Self::BuiltIn(name) | Self::ConfigMap { name, .. } | Self::Found { name, .. }) = self;
        name
    }

    /// Whether this is its ConfigMap.
    pub fn is<H: Guest>(&self, object: &PolicyObject) -> bool {
        match self {
            Self::BuiltIn(_) => false,
            Self::ConfigMap { name, .. } => object.name == *name,
            Self::Found { name, .. } => object.name == *name && object.hook == H::NAME,
        }
    }

    /// Nothing waits for a policy that no flag names.
    fn may_be_off(&self) -> bool {
        matches!(self, Self::Found { .. })
    }

    /// Loads the policy once, for a command. `nfd_reads` go to the built-in `nfd`. This blocks.
    pub fn load<H: Guest>(
        &self,
        sandbox: &Sandbox,
        object: Option<&PolicyObject>,
        nfd_reads: &Reads,
    ) -> Running<H> {
        let load = |version: Version| {
            let reads =
                if version.built_in == Some(NFD) { nfd_reads.clone() } else { Reads::new() };
            version.compile(sandbox)?.load(self.name(), &version.settings, reads)
        };
        match self.wanted::<H>(object) {
            Wanted::Version(version) => {
                load(version).map(Arc::new).map_err(|error| error.to_string())
            }
            Wanted::Broken(why) | Wanted::Absent(why) => Err(why),
        }
        .map_err(|why| self.not_loaded(&why))
    }

    fn wanted<H: Guest>(&self, object: Option<&PolicyObject>) -> Wanted {
        let version = match (self, object) {
            (Self::BuiltIn(name), _) => Version::built_in(name, "{}"),
            (Self::Found { name, .. }, _) if name.len() > MAX_FOUND_NAME => {
                Err(format!("its name may be at most {MAX_FOUND_NAME} characters long"))
            }
            (_, Some(object)) => object.version_for::<H>().cloned(),
            (Self::Found { default: Some(version), .. }, None) => Ok(version.clone()),
            (Self::Found { .. }, None) => return Wanted::Absent("its ConfigMap is gone".into()),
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
