//! A simulated host: a Node, a model of its kernel, and the agent's real logic on top of that.

use std::sync::Arc;
use std::time::Duration;

use nodeward_agent::Config;
use nodeward_runtime::Client;
use serde_json::Value;
use tokio::task::JoinSet;

use crate::kernel::{Caller, Kernel};
use crate::{Api, ControlPlane, Lab, User, paths, until, until_some};

#[must_use = "dropping it kills the agent"]
pub struct Host {
    pub kernel: Kernel,
    /// For the agent's next start.
    pub config: Config,
    api: Api,
    cluster: kube::Config,
    agent: Option<(Arc<Caller>, JoinSet<()>)>,
}

impl Host {
    pub const PLUGIN_CONFIG: &str = "/run/nodeward/pcidp/config.json";
    pub const RECORD: &str = "/var/lib/nodeward/agent.json";
    pub const SENTINEL: &str = "/run/reboot-required";

    /// For a Node that exists. Its agent has not started, and will go through the lab's proxy.
    pub async fn new(lab: &Lab, node: &str, kernel: Kernel) -> Self {
        let kubeconfig = lab.plane.kubeconfig_via(&lab.proxy.url, User::Agent(node));
        let config = Config {
            node: node.into(),
            namespace: "nodeward-system".into(),
            discovery: None,
            resource_prefix: "openshift.io".into(),
            device_plugin_config: Self::PLUGIN_CONFIG.into(),
            device_plugin_namespace: "nodeward-system".into(),
            device_plugin_selector: "app=sriov-device-plugin".into(),
            kernel_args_command: None,
            reboot_command: vec!["systemctl".into(), "reboot".into()],
            reboot_sentinel: Some(Self::SENTINEL.into()),
            reboot_sentinel_command: None,
            resync: Duration::from_millis(300),
            hang_timeout: Duration::from_secs(120),
        };
        let cluster = ControlPlane::client_config(&kubeconfig).await.expect("the lab wrote it");
        Self { kernel, config, api: lab.api.clone(), cluster, agent: None }
    }

    /// Creates the Node, starts its agent, and waits for its first report.
    pub async fn join(lab: &Lab, node: impl Into<Value>, kernel: Kernel) -> Self {
        let node = node.into();
        let mut host =
            Self::new(lab, node["metadata"]["name"].as_str().unwrap_or_default(), kernel).await;
        lab.api.join(node).await;
        host.start();
        host.reports("it is there", |state| state["status"]["bootID"].is_string()).await;
        host
    }

    /// Kills any agent that is running first.
    pub fn start(&mut self) {
        self.kill();
        let (caller, mut task) = (Arc::new(self.kernel.caller()), JoinSet::new());
        let client = Client::new(self.cluster.clone()).expect("the lab wrote it");
        let (config, machine) = (self.config.clone(), caller.clone());
        task.spawn(async move { nodeward_agent::run(&client, config, machine).await });
        self.agent = Some((caller, task));
    }

    pub fn kill(&mut self) {
        if !std::thread::panicking() {
            self.assert_agent_has_not_ended();
        }
        self.agent.take().inspect(|(caller, _)| caller.kill());
    }

    /// The agent is a task in this process, so its panic would otherwise fail nothing.
    pub fn assert_agent_has_not_ended(&mut self) {
        let ended = self.agent.as_mut().and_then(|(_, task)| task.try_join_next());
        assert!(ended.is_none(), "the agent of {} has ended: {ended:?}", self.config.node);
    }

    /// Creates the file that asks for a reboot, as a package manager does.
    pub fn set_sentinel(&self) {
        self.kernel.with(|it| it.files.insert(Self::SENTINEL.into(), Vec::new()));
    }

    /// How many times the agent has run the reboot command.
    pub fn reboots(&self) -> usize {
        self.kernel
            .with(|it| it.changes.iter().filter(|it| it.contains("systemctl reboot")).count())
    }

    /// Waits for the agent to ask for a reboot, and takes the node down.
    pub async fn goes_down(&mut self) {
        until(&format!("{} reboots", self.config.node), async || {
            self.kernel.with(|it| it.is_rebooting)
        })
        .await;
        self.kill();
        self.api.set_ready(&self.config.node, false).await;
    }

    pub async fn boot(&mut self) {
        self.kill();
        self.kernel.boot();
        self.api.set_ready(&self.config.node, true).await;
        self.start();
    }

    /// Its NodeState.
    pub async fn state(&self) -> Value {
        self.api.get(&format!("{}/{}", paths::STATES, self.config.node)).await
    }

    pub async fn reports(&self, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
        until_some(&format!("{} reports that {what}", self.config.node), async || {
            Some(self.state().await).filter(&passes)
        })
        .await
    }

    /// Waits until `ethN` has VFs with these drivers, its spec has succeeded, and it needs nothing.
    pub async fn gets(&self, nic: usize, drivers: &[&str]) -> Value {
        let is_so = |state: &Value| {
            let status = &state["status"];
            let reported = status["interfaces"][nic]["Vfs"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|vf| &vf["driver"]);
            let is_done = status["syncStatus"] == "Succeeded"
                && status["digest"] == state["spec"]["digest"]
                && status["need"].is_null();
            is_done && reported.eq(drivers) && self.kernel.drivers(nic) == drivers
        };
        self.reports(&format!("eth{nic} has {drivers:?}"), is_so).await
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.kill();
        if let Some(last) =
            std::thread::panicking().then(|| self.kernel.with(|it| it.changes.join("\n")))
        {
            eprintln!("--- the kernel of {}\n{last}", self.config.node);
        }
    }
}
