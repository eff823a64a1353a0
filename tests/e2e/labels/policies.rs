//! Several policies, each with keys of its own.

use super::*;

fn labels_policy(name: &str, data: Value, wasm: Option<&[u8]>) -> Value {
    policy_config_map("labels", name, data, wasm)
}

fn tagger(name: &str, labels: &str) -> Value {
    labels_policy(
        name,
        json!({"settings.yaml": full(&format!("labels: {labels}"))}),
        Some(TAGGER_POLICY),
    )
}

#[test]
fn each_policy_owns_what_it_set_and_a_clash_is_reported() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/seen=true").await;
        lab.api
            .apply(tagger("z", "{example.com/tier: z, example.com/sees: COUNT, F/seen: stolen}"))
            .await;
        // It sees the kubelet's three labels, and none of the policies'.
        gets_labels(lab, "n0000", "F/seen=true,example.com/sees=3,example.com/tier=z").await;
        assert_says(
            lab.event("Node/n0000", "KeyClash").await,
            &["policy z", "belongs to policy nfd"],
        );

        lab.api.apply(tagger("a", "{example.com/tier: a, example.com/a: '1'}")).await;
        gets_labels(
            lab,
            "n0000",
            "F/seen=true,example.com/a=1,example.com/sees=3,example.com/tier=z",
        )
        .await;
        lab.api.apply(tagger("z", "{example.com/sees: COUNT}")).await;
        lab.api.patch(&format!("{NODES}/n0000"), json!({"metadata": {"labels": {"x": "1"}}})).await;
        gets_labels(
            lab,
            "n0000",
            "F/seen=true,example.com/a=1,example.com/sees=4,example.com/tier=a,x=1",
        )
        .await;
        let lists = json!({
            TRACKED_LABELS: "seen",
            "a.policies.nodeward.io/labels": "example.com/a,example.com/tier",
            "z.policies.nodeward.io/labels": "example.com/sees",
        });
        assert_eq!(get_node(lab, "n0000").await["metadata"]["annotations"], lists);

        lab.api.delete(&format!("{CONFIG_MAPS}/a")).await;
        let hold = held(lab, "Partial", 1).await;
        assert_says(hold.to_string(), &["policy a", "its ConfigMap is gone"]);
        approve(lab, &hold);
        gets_labels(lab, "n0000", "F/seen=true,example.com/sees=4,x=1").await;
        let running = |status: &Value| {
            status["policies"]
                .as_array()
                .unwrap()
                .iter()
                .map(|p| p["name"].clone())
                .collect::<Value>()
        };
        lab.status("a is gone", |status| running(status) == json!(["nfd", "z"])).await;
    });
}

#[test]
fn a_policy_that_fails_or_will_not_load_keeps_its_keys_and_stops_no_other() {
    upstream_scenario(async |lab| {
        fleet(lab, 4, 0).await;
        lab.api.apply(tagger("mine", "{example.com/a: '1'}")).await;
        let controller = labelling(lab, "").await;
        carried_by(lab, "example.com/a", 4).await;

        let ways = [
            ("panic", "PolicyTrapped"),
            ("flood", "PolicyAnswerTooLarge"),
            ("cite-a-stranger", "PolicyTrapped"),
            ("hedge", ""),
        ];
        for (name, (how, reason)) in names(4).zip(ways) {
            lab.api
                .patch(
                    &format!("{NODES}/{name}"),
                    json!({"metadata": {"labels": {"misbehave": how}}}),
                )
                .await;
            if !reason.is_empty() {
                assert_says(lab.event(&format!("Node/{name}"), reason).await, &["policy mine"]);
            }
        }
        assert_says(held(lab, "Partial", 1).await.to_string(), &["it hedges"]);
        lab.api.apply(rules("r", "[{name: r, labels: {r: '1'}}]")).await;
        carried_by(lab, "F/r=1", 4).await;

        controller.stop().await;
        lab.api.delete(&format!("{CONFIG_MAPS}/mine.labels.last-good")).await;
        lab.api.apply(labels_policy("mine", json!({}), Some(b"not wasm"))).await;
        let _controller = labelling(lab, "").await;
        assert_says(lab.event("ConfigMap/mine", "PolicyNotLoaded").await, &["not WebAssembly"]);
        lab.api.apply(rules("r", "[{name: r, labels: {r: '2'}}]")).await;
        carried_by(lab, "F/r=2", 4).await;
        assert_eq!(carriers(lab, "example.com/a").await, 4);
    });
}

#[test]
fn a_config_map_named_nfd_replaces_the_built_in_or_turns_it_off() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/seen=true").await;

        lab.api.apply(labels_policy("nfd", json!({"mode": "off"}), None)).await;
        lab.status("it is off", |status| status["policies"][0]["mode"] == "off").await;
        lab.api.apply(rules("r", "[{name: r, labels: {r: '1'}}]")).await;
        lab.api.apply(tagger("mine", "{example.com/a: '1'}")).await;
        gets_labels(lab, "n0000", "F/seen=true,example.com/a=1").await;
        lab.nodeward(["status", "--wait"]).ok();

        lab.api.apply(tagger("nfd", "{F/instead: '1'}")).await;
        gets_labels(lab, "n0000", "F/instead=1,example.com/a=1").await;
        assert_eq!(
            get_node(lab, "n0000").await["metadata"]["annotations"][TRACKED_LABELS],
            "instead"
        );

        lab.api.delete(&format!("{CONFIG_MAPS}/nfd")).await;
        let hold = |status: &Value| {
            let mut policies = status["policies"].as_array()?.iter();
            policies.find_map(|policy| policy["holds"].get(0).cloned())
        };
        approve(
            lab,
            &hold(&lab.status("the built-in is held", |it| hold(it).is_some()).await).unwrap(),
        );
        gets_labels(lab, "n0000", "F/r=1,F/seen=true,example.com/a=1").await;
    });
}
