//! What comes and goes leaves nothing behind.

use super::*;

fn megabytes(controller: &Controller) -> u64 {
    controller.resident_memory().unwrap() / 1_000_000
}

#[test]
fn memory_levels_off_over_many_swaps() {
    scenario(async |lab| {
        let controller = enforcing(lab, FLAGS).await;
        // So that each version has a trial.
        lab.api.create(node("a")).await;
        let [first, all] = [sized(15, 200), sized(50, 1000)].map(|count| count as u32);
        // Kept, the later versions would come to 14 MB or more.
        let wasm = padded(&Handmade::giving(25).build(), 400_000);
        let mut marks = Vec::new();
        for stamps in [0..first, first..all] {
            for stamp in stamps {
                swap(lab, module(&stamped(&wasm, stamp)), "Running").await;
            }
            until("one module is left", async || {
                controller.metric("nodeward_policy_modules").await == 1.0
            })
            .await;
            marks.push((megabytes(&controller), controller.mappings().unwrap()));
        }
        eprintln!("MB and mappings after {first} swaps and after {all}: {marks:?}");
        // One module that stayed would be several mappings, and tens of KB.
        assert!(marks[1].0 < marks[0].0 + 10 && marks[1].1 < marks[0].1 + 50, "{marks:?}");
        assert_eq!(next_length(lab).await, 25);
    });
}

#[test]
fn thousands_of_pods_come_and_go() {
    scenario(async |lab| {
        let account = service_account("default");
        // It reads every pod of the node that it holds back.
        let probe = policy_config_map("drain-order", "probe", json!({}), Some(DRAIN_PROBE));
        lab.api.join(node("a").label("probe/hold", "")).await;
        let all = pool("all", json!({"policies": ["spread", "probe"], "drain": {"force": true}}));
        lab.api.create_all([account, probe, all, drain_request("a", "a")]).await;
        let controller =
            lab.controller(&format!("--enforce=drain --disable=cidr,labels {QUICK}")).await;
        let policy_sees = async |count: usize| {
            let says = async || {
                lab.api.list(REQUESTS).await[0]["status"]
                    .to_string()
                    .contains(&format!(" {count} pods"))
            };
            until(&format!("the policy has seen {count} pods"), says).await;
            assert_eq!(
                controller.metric("nodeward_cache_objects{resource=\"pods\"}").await,
                count as f64
            );
        };

        let each_round = sized(100, 500);
        let mut marks = Vec::new();
        for round in 0..20 {
            // Kept, the notes would come to 40 MB.
            let pods = (0..each_round).map(|n| {
                let name = format!("p{round:02}-{n:03}");
                let mut pod = pod(&name, &name, "a");
                pod["metadata"]["annotations"] = json!({"note": name.repeat(285_000 / each_round)});
                pod
            });
            lab.api.create_all(pods).await;
            policy_sees(each_round).await;
            lab.api.delete("/api/v1/namespaces/default/pods?gracePeriodSeconds=0").await;
            policy_sees(0).await;
            marks.push(megabytes(&controller));
        }
        eprintln!("MB after each {each_round} pods: {marks:?}");
        assert!(marks[19] < marks[4] + 15, "{marks:?}");
    });
}
