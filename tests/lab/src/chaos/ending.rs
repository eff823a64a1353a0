//! What the cluster must come to once its inputs are right and the faults have stopped.

use std::time::{Duration, Instant};

use serde_json::json;

use super::world::{GUARDED, KEPT, WORKERS, World};
use crate::manifests::drain_request;
use crate::paths::{DRAIN_LEDGER, LEASE, NODES, REQUESTS, STATES, STATUS};
use crate::watcher::USED_LABEL;
use crate::{pod_cidrs, until, until_within};

/// How long the leader gets to see the last edits, so that no outdated hold is approved.
const CATCH_UP: Duration = Duration::from_secs(30);

impl World<'_> {
    /// With every input right and no fault left, all must be done, and then nothing more.
    pub async fn settle(&mut self) {
        self.end_faults(|_| true).await;
        for (node, _) in GUARDED {
            self.lab.api.discard(&format!("{REQUESTS}/{node}")).await;
        }
        for number in 0..WORKERS {
            if !self.workers.contains(&number) {
                self.add_worker(number).await;
            }
        }
        self.put_inputs_right().await;
        self.converge().await;
        self.only_the_lease_is_written().await;
        self.the_commands_agree().await;
    }

    pub async fn converge(&mut self) {
        let (mut last, began) = (None, Instant::now());
        until_within(
            crate::patience().max(Duration::from_secs(120)),
            "everything has converged",
            async || {
                self.tend().await;
                if !self.breakages.is_empty() {
                    self.lab.api.apply(drain_request("nic-1", "nic-1")).await;
                }
                if began.elapsed() > CATCH_UP {
                    self.approve_recovered_holds().await;
                }
                let undone = self.undone().await;
                if undone != last {
                    self.history
                        .note(format!("waiting: {}", undone.as_deref().unwrap_or("no longer")));
                    last.clone_from(&undone);
                }
                undone.is_none().then_some(())
            },
        )
        .await;
    }

    /// A leader that recovers a `Missing` hold without the BrakeLedger cannot tell when everything
    /// is back. So it holds later edits too, until a person approves them.
    async fn approve_recovered_holds(&mut self) {
        let holds = self.lab.api.get(STATUS).await["status"]["labels"]["holds"].take();
        for hold in holds.as_array().into_iter().flatten() {
            let [digest, message] =
                ["digest", "message"].map(|it| hold[it].as_str().unwrap_or_default());
            if message.starts_with("keys would change")
                && message.ends_with("some rules or NodeFeatures")
            {
                let approved = self.lab.nodeward(["approve", digest]).code == Some(0);
                self.history.note(format!("the recovered hold {digest} is approved: {approved}"));
            }
        }
    }

    async fn only_the_lease_is_written(&self) {
        let proxies: Vec<_> =
            self.replicas.iter().map(|(proxy, _)| proxy).chain([&self.lab.proxy]).collect();
        let writes = |is_lease: bool| {
            proxies
                .iter()
                .map(|proxy| proxy.seen(|it| it.is_write() && it.writes(LEASE) == is_lease).len())
                .sum::<usize>()
        };
        until("only the Lease is written", async || {
            let (renewals, others) = (writes(true), writes(false));
            until("the Lease has been renewed", async || writes(true) >= renewals + 20).await;
            writes(false) == others
        })
        .await;
    }

    /// The cluster is now as it should be, so `status --wait` must pass and `plan` must have nothing to do.
    async fn the_commands_agree(&self) {
        let status = self.lab.nodeward(["status", "--wait", "--timeout=2m", "-o", "json"]).json();
        assert_eq!(
            status["cidr"]["nodes"]["assigned"],
            self.lab.cidrs().await.len(),
            "honest: {status}"
        );
        let plan = self.lab.nodeward(["plan", "-o", "json"]).json();
        for (job, list) in [
            ("cidr", "assignments"),
            ("cidr", "holds"),
            ("labels", "changes"),
            ("labels", "holds"),
            ("sriov", "changes"),
            ("sriov", "holds"),
        ] {
            assert_eq!(plan[job][list], json!([]), "honest: `plan` has {list} for {job}");
        }
        let [planned, reported] = [&plan, &status].map(|report| &report["sriov"]["target"]);
        assert_eq!(planned, reported, "honest: `plan` and `status` differ on the SR-IOV target");
    }

    async fn undone(&self) -> Option<String> {
        let (api, version) = (&self.lab.api, self.version.to_string());
        for node in api.list(NODES).await {
            let (name, labels) = (&node["metadata"]["name"], &node["metadata"]["labels"]);
            let is_marked = node["spec"]["unschedulable"] == true
                || node["spec"]["taints"].to_string().contains("nodeward.io");
            if pod_cidrs(&node).is_empty()
                || labels[KEPT[1]] != *version
                || labels["example.com/tag"] != *version
                || labels[USED_LABEL] != "true"
            {
                return Some(format!("{name} lacks its CIDR or its labels"));
            } else if is_marked && name != "theirs" {
                return Some(format!("live: {name} is cordoned or tainted"));
            }
        }
        for (host, state) in self.hosts.iter().zip(api.list(STATES).await) {
            let has_vfs =
                host.kernel.with(|it| it.nics[0].vfs.iter().map(|vf| vf.mtu).eq([self.mtu(); 2]));
            if !has_vfs
                || state["status"]["syncStatus"] != "Succeeded"
                || !state["status"]["need"].is_null()
            {
                return Some(format!("{} lacks its VFs, or has a need", host.config.node));
            }
        }
        if !self.lasting.is_empty()
            || !api.list(REQUESTS).await.is_empty()
            || !api.get(DRAIN_LEDGER).await["spec"]["slots"].is_null()
        {
            return Some("live: a drain has not ended".into());
        }
        if let Some(left) = self.work_left().await.or(self.tools_left().await) {
            return Some(left);
        }
        let conditions = api.get(STATUS).await["status"]["conditions"].take();
        conditions
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["reason"] != "AsExpected")
            .map(|it| it["message"].to_string())
    }
}
