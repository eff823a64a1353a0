//! What a job is started with, on a leader and on a standby alike.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use nodeward_policies::{PolicyHandle, PolicyReconciler, PolicyStore};
use nodeward_runtime::Cache;
use nodeward_runtime::runner::Runner;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use crate::{Configs, Job, JobHook};

/// One process of the controller.
pub struct Replica {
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

impl Replica {
    /// Starts to load the policies of a hook, and to follow their ConfigMaps.
    pub fn start_policies<H: JobHook>(
        &mut self,
        config: &<H::Job as Job>::Config,
    ) -> PolicyHandle<H> {
        let (default_policy, mode) =
            (H::default_policy(config).clone(), H::Job::settings(config).0);
        PolicyReconciler::start(self.policy_store(), default_policy, mode)
    }

    /// Returns the store of policies. A job may call this only if its hook is in the list.
    pub fn policy_store(&mut self) -> &mut PolicyStore {
        self.policies.as_mut().expect("the job's hook is in the list")
    }

    /// Registers a counter.
    pub fn counter(&mut self, name: &str, help: &str) -> Counter {
        let counter = Counter::default();
        self.registry.register(name, help, counter.clone());
        counter
    }

    /// Returns the one value of this type that all jobs share, such as a channel between two of them.
    pub fn shared<T: Clone + Default + 'static>(&mut self) -> T {
        let value = self.shared.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        value.downcast_ref::<T>().expect("the key is the type").clone()
    }
}
