//! `plan` and `explain`, and mistakes in flags and files.

use super::*;

#[test]
fn plan_shows_what_an_edit_would_change_and_writes_nothing() {
    upstream_scenario(async |lab| {
        fleet(lab, 5, 3).await;
        lab.api.apply(gpu_rule("{gpu: 'true', tier: old}", "a")).await;
        lab.api.create(daemon_set("driver", "F/gpu", false)).await;
        let controller = labelling(lab, "--deny-label-ns=example.com").await;
        carried_by(lab, "F/seen", 5).await;
        settled(lab, 5).await;
        controller.stop().await;
        lab.api.apply(features("n0004").label("drift", "1")).await;
        let before = lab.labels().await;

        let plan = |rule: Value, format: &str| {
            lab.run(&program(), ["plan", "-f", "-", "-o", format], &rule.to_string())
        };
        let rows = |rule: Value, code: i32| {
            let plan = plan(rule, "json").exits(code).json();
            let rows = plan["labels"]["changes"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|row| row["fromFiles"] == true);
            rows.map(|row| json!([row["key"], row["action"], row["nodeCount"], row["held"]]))
                .collect::<Value>()
        };
        let mut mild =
            gpu_rule("{gpu: 'true', tier: new, added: '1', example.com/denied: '1'}", "a");
        mild["metadata"]["namespace"] = "from-helm".into();
        assert_eq!(
            rows(mild.clone(), 3),
            json!([[full("F/added"), "Add", 3, false], [full("F/tier"), "Change", 3, false]])
        );
        let text = plan(mild, "text").exits(3).ok();
        assert_says(
            &text,
            &[
                "The files would change:",
                "NodeFeatureRule gpu, rule cards",
                "1 key would change anyway",
                "--deny-label-ns",
            ],
        );
        assert!(!text.contains("CIDR") && !text.contains("KeyConflict"), "{text}");

        let harsh = gpu_rule("{gpu: 'true', tier: old}", "typo");
        assert_eq!(
            rows(harsh.clone(), 4),
            json!([[full("F/gpu"), "Remove", 3, true], [full("F/tier"), "Remove", 3, true]])
        );
        assert_says(
            plan(harsh, "text").exits(4).ok(),
            &["Would be held (Brake)", "default/driver"],
        );
        assert_says(
            plan(gpu_rule("{gpu: 'true', tier: old}", "a"), "text").ok(),
            &["would change no key"],
        );
        assert_eq!(lab.labels().await, before);
    });
}

#[test]
fn explain_says_which_rule_set_each_key_and_why_another_did_not_match() {
    upstream_scenario(async |lab| {
        fleet(lab, 2, 2).await;
        let picky = "[{name: picky, labels: {p: '1'}, matchFeatures: [{feature: gpu.kind, matchExpressions: {name: {op: In, value: [wanted]}}}]}]";
        lab.api.create_all([gpu_rule("{gpu: 'true'}", "a"), rules("other", picky)]).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/gpu", 2).await;
        settled(lab, 2).await;

        let labels = lab.nodeward(["explain", "n0001", "-o", "json"]).json()["labels"].take();
        let keys = labels["keys"]
            .as_array()
            .unwrap()
            .iter()
            .map(|key| json!([key["key"], key["source"], key["action"]]));
        let want = json!([
            [full("F/gpu"), "NodeFeatureRule gpu, rule cards", "Keep"],
            [full("F/seen"), "NodeFeature spec.labels", "Keep"],
        ]);
        assert_eq!(keys.collect::<Value>(), want);
        let text = lab.nodeward(["explain", "n0001", "--rule", "picky"]).ok();
        assert_says(&text, &["nodeward-system/n0001", "rule picky", "gpu.kind", "wanted", "\"a\""]);
        assert!(!text.contains("rule cards"), "{text}");

        lab.api.delete(&format!("{OWN_FEATURES}/n0001")).await;
        assert_says(
            lab.nodeward(["explain", "n0001"]).ok(),
            &["has no NodeFeature", "remove is held"],
        );
    });
}

#[test]
fn plan_works_from_files_alone_and_names_a_mistake_in_a_rule() {
    let cluster = |rule: Value| {
        json!([Value::from(node("a")), Value::from(features("a").flag("x.y", "z")), rule])
            .to_string()
    };
    let good = rules("r", "[{name: r, labels: {a: '1'}, matchFeatures: [{feature: x.y}]}]");
    assert_eq!(
        offline("plan -f - -o json", cluster(good)).json()["labels"]["changes"][0]["key"],
        full("F/a")
    );

    for (rule, says) in [
        ("[{name: r, matchFeature: []}]", "spec.rules[0].matchFeature: unknown field"),
        (
            "[{name: r, labels: {a: [b]}}]",
            "spec.rules[0].labels.a: expected a string, found a list",
        ),
        (
            "[{name: r, matchFeatures: [{feature: x.y, matchName: {op: Equals}}]}]",
            "unknown variant `Equals`",
        ),
        ("[{labels: {}}]", "missing field `name`"),
    ] {
        let ran = offline("plan -f -", cluster(rules("r", rule)));
        assert_eq!(ran.code, Some(1));
        assert_says(ran.stderr, &["NodeFeatureRule r", says]);
    }
}

#[test]
fn a_bad_flag_is_named_before_anything_starts() {
    for (flags, says) in [
        ("--node-selector=a=b,", "--node-selector"),
        ("--label-whitelist=(", "--label-whitelist"),
        ("--instance=Blue", "lower-case"),
        ("--feature-gates=Nope=true", "DisableAutoPrefix"),
        (r#"--options={"restrictions":{"disableLabel":true}}"#, "unknown field `disableLabel`"),
        ("--enforce=labels --disable=labels", "contradicts"),
    ] {
        let ran = offline(&format!("controller {flags}"), "");
        assert_eq!(ran.code, Some(2), "{flags}");
        assert_says(ran.stderr, &[says]);
    }
}
