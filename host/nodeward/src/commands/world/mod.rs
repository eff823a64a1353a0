//! What commands decide from: a cluster, files, or files laid over a cluster.

mod brake;
mod case;
mod cidr;
mod drain;
mod labels;
mod policies;
mod project;
mod reader;
mod reads;
mod sriov;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use nodeward_policies::{BrakedHook, DefaultPolicy};
use nodeward_runtime::task::blocking;

pub use case::{Case, Expected};
pub use cidr::CidrWorld;
pub use drain::DrainWorld;
pub use labels::LabelsWorld;
pub use policies::Edition;
pub use project::{Language, Manifest, Project, ProjectArgs};
pub use reader::{JobArgs, Reader, Sources};
pub use sriov::SriovWorld;

pub struct World {
    pub cidr: CidrWorld,
    /// None if nothing bears on labels.
    pub labels: Option<LabelsWorld>,
    /// Likewise.
    pub drain: Option<DrainWorld>,
    /// Likewise, and always None from `read`: only `with_policies` fills it.
    pub sriov: Option<SriovWorld>,
}

/// A hook, as commands evaluate it.
pub trait Staged: BrakedHook {
    /// What is missing if there is nothing to ask.
    const NEEDS: &str;

    fn default_policy(reader: &Reader) -> &DefaultPolicy;

    fn snapshot(world: &World, reader: &Reader) -> Option<Self::Snapshot>;
}

/// Evaluates `$body` with `$H` as the hook of this name, or fails.
macro_rules! with_hook {
    ($name:expr, $H:ident => $body:expr) => {{
        use nodeward_jobs::{
            HOOKS, cidr::planner::Cidr, drain::planner::DrainOrder, labels::planner::Labels,
        };
        use nodeward_model::policy::Hook;
        match $name {
            Cidr::NAME => {
                type $H = Cidr;
                $body
            }
            Labels::NAME => {
                type $H = Labels;
                $body
            }
            DrainOrder::NAME => {
                type $H = DrainOrder;
                $body
            }
            other => Err(anyhow::anyhow!(
                "there is no hook named {other:?}; the hooks are {}",
                HOOKS.join(", ")
            )),
        }
    }};
}
pub(crate) use with_hook;

impl World {
    /// Reads the objects, and loads no policy.
    pub async fn read(reader: &Reader) -> Result<Self> {
        let cidr = CidrWorld::read(reader).await?;
        let labels = LabelsWorld::read(reader, &cidr.view.nodes).await?;
        let drain = DrainWorld::read(reader, &cidr.view.nodes).await?;
        Ok(Self { cidr, labels, drain, sriov: None })
    }

    pub async fn with_policies(reader: &Reader) -> Result<Self> {
        let mut world = Self::read(reader).await?;
        world.sriov = SriovWorld::read(reader, &world).await?;
        world.cidr.load(reader).await;
        if let Some(labels) = &mut world.labels {
            labels.load(reader).await?;
        }
        if let Some(drain) = &mut world.drain {
            drain.load(reader).await;
        }
        Ok(world)
    }

    /// Someone who uses only other jobs need not read that no node can get a CIDR.
    pub fn shows_cidr(&self) -> bool {
        (self.labels.is_none() && self.drain.is_none() && self.sriov.is_none())
            || self.cidr.is_in_use()
    }

    /// Runs `decide` off the async threads, since policies block.
    pub async fn decide<T: Send + 'static>(
        self,
        decide: impl FnOnce(Self) -> T + Send + 'static,
    ) -> T {
        blocking(move || decide(self)).await
    }
}

/// Puts each object in the place of its namesake, and sorts the list by `name`.
fn lay_over<T, N: Ord>(
    list: &mut Vec<Arc<T>>,
    objects: impl Iterator<Item = T>,
    name: fn(&T) -> N,
) {
    let all = list.drain(..).chain(objects.map(Arc::new)).map(|object| (name(&object), object));
    *list = all.collect::<BTreeMap<_, _>>().into_values().collect();
}
