//! The flags that choose a cluster, and the client that they lead to.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use nodeward_runtime::Client;

const DEFAULT_NAMESPACE: &str = "nodeward-system";

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the controller's Lease and policies [default: nodeward-system]
    #[arg(long, short, global = true, value_name = "NAME", value_parser = nodeward_jobs::flags::object_name)]
    namespace: Option<String>,
}

impl Connection {
    /// Returns the controller's namespace. `--namespace` comes first, then `known`, which is the
    /// namespace that a running controller reports, and then the default.
    pub fn namespace<'a>(&'a self, known: Option<&'a str>) -> &'a str {
        self.namespace.as_deref().or(known).unwrap_or(DEFAULT_NAMESPACE)
    }

    /// Returns whether the command line names a kubeconfig or a context.
    pub fn is_explicit(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Returns whether any cluster is configured, without checking that the configuration is valid.
    pub fn is_configured(&self) -> bool {
        let files = match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
            Some(paths) => std::env::split_paths(&paths).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        self.is_explicit() || files.iter().any(|file| file.exists()) || Config::incluster().is_ok()
    }

    pub async fn client(&self) -> Result<Client> {
        // kube's errors already spell out their causes, so they are not chained.
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => {
                let config = async {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
                };
                config.await.map_err(|error| anyhow!("--kubeconfig {}: {error}", path.display()))?
            }
            None if !self.is_configured() => {
                return Err(anyhow!(
                    "there is no cluster to talk to: set KUBECONFIG, or pass --kubeconfig FILE"
                ));
            }
            None if self.context.is_some() => Config::from_kubeconfig(&options)
                .await
                .map_err(|error| anyhow!("--context: {error}"))?,
            None => Config::infer().await.map_err(|error| anyhow!("{error}"))?,
        };
        // Creating the client may run a credential plugin, which must not block the timers of other
        // tasks.
        nodeward_runtime::task::blocking(move || Client::new(config))
            .await
            .map_err(|error| anyhow!("cannot set up a client for the cluster: {error}"))
    }
}
