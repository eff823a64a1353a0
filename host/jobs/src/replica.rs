//! What a job is started with, on a leader and on a standby alike.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use nodeward_policies::{PolicyHandle, PolicyReconciler, PolicyStore};
use nodeward_runtime::Cache;
use nodeward_runtime::runner::Runner;
use prometheus_client::registry::Registry;

use crate::{Configs, Job, JobHook};

/// One process of the controller.
pub struct Replica {
    /// This process, as the holder of the Lease and of ledgers.
    pub identity: String,
    pub configs: Configs,
    pub runner: Runner,
    pub registry: Registry,
    /// HostStatus as it is stored, in JSON.
    pub host_status: Cache<String>,
    /// None if no job that runs has a hook, so that no ConfigMap is watched.
    pub policies: Option<PolicyStore>,
    /// The values that [`Self::shared`] has made, by type.
    pub shared: HashMap<TypeId, Box<dyn Any>>,
}

/// A job asks the policies of a hook that was left out of the list of hooks.
#[derive(Debug, thiserror::Error)]
#[error("the hook {0} is not in the list of hooks")]
pub struct UnlistedHook(pub &'static str);

impl Replica {
    /// Starts to load the policies of a hook, and to follow their ConfigMaps.
    pub fn start_policies<H: JobHook>(
        &self,
        config: &<H::Job as Job>::Config,
    ) -> Result<PolicyHandle<H>, UnlistedHook> {
        let store = self.policies.as_ref().ok_or(UnlistedHook(H::NAME))?;
        Ok(PolicyReconciler::start(store, H::default_policy(config).clone(), H::Job::mode(config)))
    }

    /// Returns the one value of this type that all jobs share, such as a channel between two of them.
    pub fn shared<T: Clone + Default + 'static>(&mut self) -> T {
        let value = self.shared.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        value.downcast_ref::<T>().expect("the key is the type").clone()
    }
}
