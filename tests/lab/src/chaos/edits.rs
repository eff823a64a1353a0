//! What people and machines do to a cluster, well and badly.

use fastrand::Rng;
use http::Method;
use serde_json::json;

use super::world::{HOOKS, MOST_SLOTS, TOO_MANY_VFS, WORKERS, World, worker};
use crate::components::{Handmade, TAGGER_POLICY};
use crate::manifests::{drain_request, feature_rules, is_broken, policy_config_map, sriov_policy};
use crate::paths::{self, NODES, OWN_FEATURES, POOLS, REQUESTS};

impl World<'_> {
    /// Returns what it did.
    pub async fn edit(&mut self, random: &mut Rng) -> String {
        let (api, number) = (&self.lab.api, random.usize(..WORKERS));
        let (name, is_good) = (worker(number), random.u8(..3) > 0);
        let good = if is_good { "a good" } else { "a bad" };
        self.version += 1;
        match random.u8(..20) {
            0..=5 if !self.workers.contains(&number) => {
                self.add_worker(number).await;
                format!("{name} joins")
            }
            0 | 1 => {
                self.workers.remove(&number);
                api.delete(&format!("{NODES}/{name}")).await;
                format!("{name} is deleted")
            }
            2 => {
                self.workloads.set_ready(&name, is_good).await;
                format!("{name} is Ready: {is_good}")
            }
            3 => {
                api.discard(&format!("{OWN_FEATURES}/{name}")).await;
                format!("{name} loses its NodeFeature")
            }
            4 | 5 => {
                let name = if random.u8(..8) == 0 { "theirs".into() } else { name };
                match is_good {
                    true => api.apply(drain_request(&name, &name)).await,
                    false => api.discard(&format!("{REQUESTS}/{name}")).await,
                }
                format!("{name} is asked for: {is_good}")
            }
            6 => {
                let spec = json!({"maxParallel": random.usize(1..=MOST_SLOTS)});
                // It may have been deleted.
                let _ = api.try_patch(&format!("{POOLS}/all"), json!({"spec": spec})).await;
                format!("the pool gets {spec}")
            }
            7 => {
                self.edit_rule(is_good).await;
                format!("{good} rule")
            }
            8 | 9 => {
                let hook = HOOKS[random.usize(..HOOKS.len())];
                self.swap(hook, is_good).await;
                format!("{good} {hook} policy")
            }
            10 => {
                let count = if is_good { random.u32(1..TOO_MANY_VFS) } else { TOO_MANY_VFS };
                self.edit_vfs(count).await;
                format!("{count} VFs are wanted")
            }
            11 | 12 => self.start_run(random, is_good).await,
            13 | 14 => {
                self.set_broken(&name, true).await;
                format!("{name} becomes unfit, if it is there")
            }
            15..=18 => self.ask_as_a_tool(random).await,
            _ => {
                let host = &self.hosts[random.usize(..self.hosts.len())];
                host.set_sentinel();
                format!("{} wants a reboot", host.config.node)
            }
        }
    }

    /// A bad one fails on every node.
    pub async fn edit_rule(&self, is_good: bool) {
        let test = if is_good {
            json!({"op": "Exists"})
        } else {
            json!({"op": "InRegexp", "value": ["("]})
        };
        let terms = json!([{"feature": "gpu.kind", "matchExpressions": {"name": test}}]);
        let rule = json!({"name": "r", "labels": {"example.com/version": self.version.to_string()}, "matchFeatures": terms});
        self.apply(feature_rules("only", json!([rule]))).await;
    }

    /// A bad one sleeps in each call, is cut short, or refuses its settings.
    pub async fn swap(&self, hook: &str, is_good: bool) {
        let version = self.version;
        let (name, data, wasm) = match hook {
            "cidr" if is_good => {
                let settings = format!("sizeByPods: {{addressesPerPod: {}}}", 1 + version % 2);
                ("mine", json!({"source": "builtin:ranges", "settings.yaml": settings}), None)
            }
            "cidr" => {
                let sleeping = Handmade::giving(24 + (version % 3) as u8).sleeping();
                ("mine", json!({}), Some(sleeping.build()))
            }
            "labels" => {
                let settings = format!("labels: {{example.com/tag: '{version}'}}");
                let wasm = if is_good { TAGGER_POLICY } else { &TAGGER_POLICY[..999] };
                ("tagger", json!({"settings.yaml": settings}), Some(wasm.into()))
            }
            "node-health" => {
                let field = if is_good { "reason" } else { "unknown" };
                let rule = json!({"when": is_broken(), field: format!("GPU {version} has failed")});
                let settings = json!({"unfit": [rule]}).to_string();
                ("gpus", json!({"source": "builtin:cel", "settings.yaml": settings}), None)
            }
            _ => {
                let field = if is_good { "zoneLabel" } else { "unknown" };
                let settings = format!("{field}: example.com/zone-{version}");
                ("order", json!({"source": "builtin:spread", "settings.yaml": settings}), None)
            }
        };
        // Replaced whole, since an apply would leave the keys that a restore has written.
        let config_map = policy_config_map(hook, name, data, wasm.as_deref());
        let steps = ["data", "binaryData"].map(
            |field| json!({"op": "add", "path": format!("/{field}"), "value": config_map[field]}),
        );
        let (api, path) = (&self.lab.api, paths::of(&config_map));
        if api
            .send(Method::PATCH, &path, "application/json-patch+json", &json!(steps))
            .await
            .is_err()
        {
            api.create(config_map).await;
        }
    }

    pub async fn edit_vfs(&self, count: u32) {
        self.apply(sriov_policy("fast", "eth0", count, json!({"mtu": self.mtu()}))).await;
    }

    /// So that each edit is a configuration that has to be proven.
    pub fn mtu(&self) -> u32 {
        1500 + self.version % 7000
    }
}
