//! A control plane, a proxy and a watcher together, with the real binary.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::Value;

use crate::process::{isolate, show_on_failure};
use crate::roles::Roles;
use crate::watcher::{Audit, Watcher};
use crate::{
    Api, ControlPlane, Controller, Process, Proxy, User, chart, paths, pod_cidrs, until, until_some,
};

const MOST_LOGS_ON_FAILURE: usize = 4;

pub struct Lab {
    pub api: Api,
    pub proxy: Proxy,
    pub plane: ControlPlane,
    watcher: Watcher,
    nodeward: PathBuf,
    logs: Mutex<Vec<PathBuf>>,
    pub(crate) roles: tokio::sync::Mutex<Roles>,
    expects_refusals: AtomicBool,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs a program that can find no cluster unless it is given one.
    pub fn new(command: &mut Command, input: &[u8]) -> Self {
        let command =
            isolate(command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the program is there");
        let (mut stdin, input) = (child.stdin.take().expect("it is piped"), input.to_owned());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().expect("the program is our child");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Checks that it exited with this code, which then counts as success.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        Self { code: Some(0), ..self }
    }

    /// For a `plan` whose refusals and holds are of no interest: those count as success.
    pub fn planned(self) -> Self {
        Self { code: self.code.map(|code| if matches!(code, 3 | 4) { 0 } else { code }), ..self }
    }

    /// Its output, provided that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).expect("the output is JSON")
    }
}

impl Lab {
    /// A cluster with nothing of nodeward's in it.
    pub async fn start(nodeward: impl Into<PathBuf>) -> Result<Self> {
        Self::on(ControlPlane::start().await?, nodeward).await
    }

    pub(crate) async fn on(plane: ControlPlane, nodeward: impl Into<PathBuf>) -> Result<Self> {
        let (api, proxy) = (plane.api.clone(), Proxy::start(plane.anonymous.clone()).await?);
        let watcher = Watcher::start(&api).await;
        let (logs, expects_refusals, roles) = (Mutex::default(), false.into(), Roles::new().into());
        Ok(Self {
            api,
            proxy,
            plane,
            watcher,
            nodeward: std::path::absolute(nodeward.into())?,
            logs,
            roles,
            expects_refusals,
        })
    }

    /// From now on, the roles are those that the chart gives for the flags of the controllers so far.
    pub async fn install_roles(&self) {
        self.roles.lock().await.install(&self.api).await;
    }

    /// As `sandbox.allowReads` does.
    pub async fn allow_reading(&self, kind: &str) {
        let mut roles = self.roles.lock().await;
        roles.values["sandbox"]["allowReads"]
            .as_array_mut()
            .expect("it is a list")
            .push(kind.into());
        roles.update(&self.api).await;
    }

    /// Otherwise a request that the API server forbids is a violation.
    pub fn expect_refusals(&self) {
        self.expects_refusals.store(true, Ordering::Relaxed);
    }

    pub async fn install_crds(&self) {
        self.api.apply_yaml(&self.nodeward(["crds"]).ok()).await;
        self.expect_crds().await;
    }

    /// For a test that installs them in another way. The watcher asks until they are there.
    pub async fn expect_crds(&self) {
        self.watcher.follow_custom_resources().await;
    }

    pub async fn install_upstream_crds(&self) {
        self.api.apply_yaml(&self.nodeward(["crds", "--compatible"]).ok()).await;
        self.api.apply_yaml(&self.nodeward(["crds", "--serve=nvidia,medik8s"]).ok()).await;
        self.api.apply(crate::SriovDaemon::crd()).await;
    }

    pub fn program(&self) -> &Path {
        &self.nodeward
    }

    /// Runs a command as the administrator.
    pub fn nodeward(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Ran {
        self.run(&self.nodeward, args, "")
    }

    pub fn run(
        &self,
        program: &Path,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &str,
    ) -> Ran {
        let mut command = Command::new(program);
        command
            .env("KUBECONFIG", self.plane.kubeconfig(User::Admin))
            .env("HOME", self.plane.directory())
            .current_dir(self.plane.directory());
        Ran::new(command.args(args), input.as_bytes())
    }

    /// Starts a controller behind the lab's proxy. The flags are separated by spaces.
    pub async fn controller(&self, flags: &str) -> Controller {
        self.controller_via(&self.proxy, flags).await
    }

    pub async fn another_proxy(&self) -> Proxy {
        Proxy::start(self.plane.anonymous.clone()).await.expect("a port is free")
    }

    pub async fn controller_via(&self, proxy: &Proxy, flags: &str) -> Controller {
        self.controller_with(&self.plane.kubeconfig_via(&proxy.url, User::Nodeward), flags).await
    }

    pub async fn controller_with(&self, kubeconfig: &Path, flags: &str) -> Controller {
        {
            let mut roles = self.roles.lock().await;
            chart::allow_for(&mut roles.values, flags);
            roles.update(&self.api).await;
        }
        let mut command = Command::new(&self.nodeward);
        command.args(["controller", "--listen=127.0.0.1:0", "--kubeconfig"]).arg(kubeconfig);
        self.start_controller(command.args(flags.split_whitespace())).await
    }

    /// Starts a controller from a whole command line, and grants it no role.
    pub async fn start_controller(&self, command: &mut Command) -> Controller {
        let log = {
            let mut logs = self.logs.lock().unwrap();
            let log = self.plane.directory().join(format!("nodeward-{}.log", logs.len() + 1));
            logs.push(log.clone());
            log
        };
        let process = Process::start(command.current_dir(self.plane.directory()), &log);
        Controller::started(process.expect("nodeward is built")).await
    }

    /// Each node's CIDRs, joined by commas; empty if it has none.
    pub async fn cidrs(&self) -> BTreeMap<String, String> {
        let name = |node: &Value| node["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        self.api
            .list(paths::NODES)
            .await
            .iter()
            .map(|node| (name(node), pod_cidrs(node).join(",")))
            .collect()
    }

    /// Waits for a node's CIDRs.
    pub async fn served(&self, node: &str) -> String {
        until_some(&format!("node {node} has CIDRs"), async || {
            let cidrs = pod_cidrs(&self.api.get(&format!("{}/{node}", paths::NODES)).await);
            (!cidrs.is_empty()).then(|| cidrs.join(","))
        })
        .await
    }

    pub async fn all_served(&self) -> BTreeMap<String, String> {
        let all = async || {
            Some(self.cidrs().await).filter(|all| all.values().all(|cidrs| !cidrs.is_empty()))
        };
        until_some("every node has CIDRs", all).await
    }

    /// Each node's labels.
    pub async fn labels(&self) -> BTreeMap<String, Value> {
        let nodes =
            self.api.list(paths::NODES).await.into_iter().map(|mut node| node["metadata"].take());
        nodes
            .map(|mut meta| {
                (meta["name"].as_str().unwrap_or_default().to_owned(), meta["labels"].take())
            })
            .collect()
    }

    /// Waits for a `status` of HostStatus that passes, and returns it.
    pub async fn status(&self, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
        let mut last = LastStatus(Value::Null);
        until_some(what, async || {
            last.0 = self.api.get(paths::STATUS).await["status"].take();
            passes(&last.0).then(|| last.0.clone())
        })
        .await
    }

    /// Every `status` that has been written, oldest first.
    pub async fn status_history(&self) -> Vec<Value> {
        self.watcher.catch_up().await;
        let statuses = self.watcher.history.lock().unwrap().statuses.clone();
        statuses
            .into_iter()
            .map(|object| object["status"].clone())
            .filter(|s| s["conditions"][0].is_object())
            .collect()
    }

    /// Waits for an Event on an object such as `Node/a`, and returns its message.
    pub async fn event(&self, object: &str, reason: &str) -> String {
        let (kind, name) = object.split_once('/').expect("the object is KIND/NAME");
        let path = format!(
            "{}?fieldSelector=involvedObject.kind={kind},involvedObject.name={name},reason={reason}",
            paths::EVENTS
        );
        let message =
            async || Some(self.api.list(&path).await.pop()?["message"].as_str()?.to_owned());
        until_some(&format!("{object} has the Event {reason}"), message).await
    }

    /// Waits while the leader renews its Lease this many times. Tests count these instead of sleeping.
    pub async fn renewals(&self, count: usize) {
        let renewed = || self.proxy.seen(|request| request.writes(paths::LEASE)).len();
        let wanted = renewed() + count;
        until("the Lease has been renewed", async || renewed() >= wanted).await;
    }

    /// Tells the watcher of a service range that the API server does not know.
    pub fn forbid(&self, cidr: &str) {
        self.watcher.history.lock().unwrap().forbidden.push(cidr.parse().expect("it is a CIDR"));
    }

    /// Tells the watcher how many nodes nodeward may have cordoned at once.
    pub fn allow_cordons(&self, count: usize) {
        self.watcher.history.lock().unwrap().most_cordons = Some(count);
    }

    /// Turns on the watcher's checks of the pods of runs.
    pub(crate) async fn check_work(&self) {
        self.watcher.follow_pods().await;
    }

    /// Turns on the watcher's checks of the demands that want a node to themselves.
    pub async fn check_turns(&self) {
        self.watcher.follow_turns().await;
    }

    /// Tells the watcher of a change to a Node that must never be seen.
    pub(crate) fn forbid_on_nodes(&self, what: &'static str, is_such: fn(&Value, &Value) -> bool) {
        self.watcher.history.lock().unwrap().forbidden_changes.push((what, is_such));
    }

    /// Turns on the watcher's checks for a chaos run. `budget` is the most slots that its main pool ever has.
    pub(crate) async fn begin_audit(&self, budget: usize) {
        self.watcher.begin_audit(budget).await;
    }

    /// Gives access to the checks of a chaos run.
    pub(crate) fn audit(&self, tell: impl FnOnce(&mut Audit)) {
        self.watcher.history.lock().unwrap().audit.as_mut().map(tell).expect("the audit has begun");
    }

    /// Unlike [`Self::violations`], it does not wait for the watcher to catch up.
    pub(crate) fn violations_so_far(&self) -> Vec<String> {
        self.watcher.history.lock().unwrap().violations.clone()
    }

    /// The nodes that nodeward has cordoned so far, in order.
    pub async fn cordons(&self) -> Vec<String> {
        self.watcher.catch_up().await;
        self.watcher.history.lock().unwrap().cordons.clone()
    }

    /// The guarantees that have been broken at any moment so far, and the permissions that were missing.
    pub async fn violations(&self) -> Vec<String> {
        let is_expected = self.expects_refusals.load(Ordering::Relaxed);
        let refused = self.proxy.seen(|request| request.status == Some(403) && !is_expected);
        let refused: BTreeSet<_> =
            refused.iter().map(|it| format!("forbidden: {} {}", it.method, it.path)).collect();
        self.watcher.violations().await.into_iter().chain(refused).collect()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.logs
            .get_mut()
            .map_or(&[][..], |logs| logs)
            .iter()
            .rev()
            .take(MOST_LOGS_ON_FAILURE)
            .rev()
            .for_each(|log| show_on_failure(log));
    }
}

/// Prints the status that was last read, if the wait for another one fails.
struct LastStatus(Value);

impl Drop for LastStatus {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the last status\n{}", self.0);
        }
    }
}
