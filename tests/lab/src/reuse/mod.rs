//! Passes control planes from one test to the next, since starting one costs more than most tests.
//!
//! A test has its control plane to itself. The next test gets it only if the first one passed, and
//! only once it is back at its [`Baseline`].

mod baseline;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::etcd::Seed;
use crate::roles::Roles;
use crate::servers::Servers;
use crate::{ControlPlane, Lab};
use baseline::Baseline;

/// An idle control plane still uses some CPU, so it is kept only this long.
const LONGEST_IDLE: Duration = Duration::from_secs(45);

/// Each with the time at which its last test ended. The oldest comes first.
static IDLE: Mutex<Vec<(Instant, Cluster)>> = Mutex::new(Vec::new());

/// How the first cluster of each kind began, so that later ones need not install it all again.
static TEMPLATES: Mutex<Vec<Arc<Template>>> = Mutex::new(Vec::new());

struct Template {
    nodeward: PathBuf,
    installed: Installed,
    seed: Seed,
    roles: Roles,
}

/// What a cluster has when a test begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Installed {
    /// Such a cluster is always new.
    Nothing,
    /// nodeward's roles and CRDs.
    OwnCrds,
    /// Those, and the CRDs of the projects that nodeward replaces.
    AllCrds,
}

struct Cluster {
    nodeward: PathBuf,
    installed: Installed,
    servers: Arc<Servers>,
    roles: Roles,
    baseline: Baseline,
}

/// Runs a test, and fails it if a guarantee was broken meanwhile.
pub fn run(nodeward: &Path, installed: Installed, test: impl AsyncFnOnce(&Lab)) {
    // The proxy and the watcher get a thread, so that they run on while a command blocks the test.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let cluster = runtime.block_on(async {
        let (lab, cluster) = prepare(nodeward, installed).await.expect("the lab starts");
        test(&lab).await;
        assert_eq!(lab.violations().await, [""; 0]);
        cluster
    });
    // This ends the test's tasks and closes its connections, so that it can send nothing more.
    drop(runtime);
    if let Some(cluster) = cluster {
        keep(cluster);
    }
}

/// `NODEWARD_NO_REUSE` gives every test a new cluster.
async fn prepare(nodeward: &Path, installed: Installed) -> Result<(Lab, Option<Cluster>)> {
    while let Some(mut cluster) = take(nodeward, installed) {
        let plane = ControlPlane::connect(cluster.servers.clone()).await?;
        if let Err(reason) = cluster.baseline.restore(&plane).await {
            eprintln!("A control plane is not reused: {reason:#}");
            continue;
        }
        return Ok((adopt(plane, nodeward, &cluster.roles).await?, Some(cluster)));
    }

    if installed == Installed::Nothing || std::env::var_os("NODEWARD_NO_REUSE").is_some() {
        return Ok((install(nodeward, installed).await?, None));
    }
    let is_alike = |it: &&Arc<Template>| it.installed == installed && it.nodeward == nodeward;
    let template = TEMPLATES.lock().unwrap().iter().find(is_alike).cloned();
    let lab = match &template {
        Some(template) => {
            let plane = ControlPlane::start_from(&template.seed).await?;
            plane.api.serves_all().await;
            adopt(plane, nodeward, &template.roles).await?
        }
        None => install(nodeward, installed).await?,
    };
    let (baseline, roles) = (Baseline::record(&lab.plane).await?, lab.roles.lock().await.clone());
    let nodeward = nodeward.to_owned();
    if template.is_none() {
        let (nodeward, seed, roles) = (nodeward.clone(), baseline.seed(), roles.clone());
        TEMPLATES.lock().unwrap().push(Template { nodeward, installed, seed, roles }.into());
    }
    let servers = lab.plane.servers.clone();
    Ok((lab, Some(Cluster { nodeward, installed, servers, roles, baseline })))
}

async fn install(nodeward: &Path, installed: Installed) -> Result<Lab> {
    let lab = Lab::start(nodeward).await?;
    if installed != Installed::Nothing {
        lab.install_roles().await;
        lab.install_crds().await;
    }
    if installed == Installed::AllCrds {
        lab.install_upstream_crds().await;
    }
    Ok(lab)
}

/// Makes a lab of a control plane that has the CRDs and these roles already.
async fn adopt(plane: ControlPlane, nodeward: &Path, roles: &Roles) -> Result<Lab> {
    let lab = Lab::on(plane, nodeward).await?;
    *lab.roles.lock().await = roles.clone();
    lab.expect_crds().await;
    Ok(lab)
}

fn take(nodeward: &Path, installed: Installed) -> Option<Cluster> {
    let mut idle = IDLE.lock().unwrap();
    let place =
        idle.iter().rposition(|(_, it)| it.installed == installed && it.nodeward == nodeward)?;
    Some(idle.remove(place).1)
}

fn keep(cluster: Cluster) {
    stop_idle_at_exit();
    let mut idle = IDLE.lock().unwrap();
    idle.retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
    idle.push((Instant::now(), cluster));
}

/// Rust drops no static. The kernel would kill the servers anyway, but their files would stay.
#[expect(unsafe_code)]
fn stop_idle_at_exit() {
    extern "C" fn stop() {
        if let Ok(mut idle) = IDLE.lock() {
            idle.clear();
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: `stop` is a plain function, and touches only a static.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(stop) });
}
