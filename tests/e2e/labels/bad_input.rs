//! Each bad thing is named, and costs only itself.

use super::*;

/// Two rules of one object. `first` is the YAML of the first one's output and matchers.
fn pair(first: &str, second: &str) -> Value {
    rules("pair", &format!("[{{name: first, {first}}}, {{name: second, labels: {second}}}]"))
}

#[test]
fn a_rule_that_starts_to_fail_keeps_its_keys_while_others_keep_changing() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 1).await;
        let templated = |template: &str| {
            format!("labelsTemplate: '{template}', matchFeatures: [{{feature: gpu.kind}}]")
        };
        let matching = |test: &str| {
            format!(
                "labels: {{z: '1'}}, matchFeatures: [{{feature: gpu.kind, matchExpressions: {{name: {test}}}}}]"
            )
        };
        lab.api.apply(pair(&templated("card-{{ 1 }}=kept"), "{b0: '0'}")).await;
        let mut controller = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/b0=0,F/card-1=kept,F/seen=true").await;

        let breakages = [
            (matching("{op: InRegexp, value: ['(']}"), "("),
            (matching("{op: Gt, value: ['1']}"), "gpu.kind"),
            (templated("other={{ .no.such }}"), "labelsTemplate"),
            (templated("{{ oops"), "labelsTemplate"),
            (templated("{{ range 1000000000 }}{{ end }}"), "limit"),
            (
                templated(
                    r#"{{ define "x" }}{{ template "x" }}{{ template "x" }}{{ end }}{{ template "x" }}"#,
                ),
                "labelsTemplate",
            ),
            (templated(r#"{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#), "limit"),
        ];
        for (n, (broken, says)) in (1..).zip(breakages) {
            lab.api.apply(pair(&broken, &format!("{{b{n}: '{n}'}}"))).await;
            gets_labels(lab, "n0000", &format!("F/b{n}={n},F/card-1=kept,F/seen=true")).await;
            lab.status(&format!("it is reported: {broken}"), |status| {
                let problem = &status["labels"]["problems"][0];
                let message = problem["message"].as_str().unwrap_or_default();
                problem["reason"] == "RuleFailed"
                    && message.starts_with("rule first")
                    && message.contains(says)
            })
            .await;
            if n == 4 {
                controller.stop().await;
                controller = labelling(lab, "").await;
                has_planned(lab, &controller).await;
            }
        }
        assert_says(lab.event("NodeFeatureRule/pair", "RuleFailed").await, &["rule first"]);
        assert_says(
            held(lab, "Partial", 1).await.to_string(),
            &["NodeFeatureRule pair, rule first", "card-1"],
        );

        lab.api.apply(pair("labels: {mended: '1'}", "{}")).await;
        gets_labels(lab, "n0000", "F/mended=1,F/seen=true").await;
    });
}

#[test]
fn a_rule_that_depends_on_a_failed_one_keeps_its_keys_too() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 1).await;
        let chain = |test: &str| {
            rules("chain", &format!("
            - {{name: source, vars: {{v: 'true'}}, matchFeatures: [{{feature: gpu.kind, matchExpressions: {{name: {test}}}}}]}}
            - {{name: user, labels: {{used: '1'}}, matchFeatures: [{{feature: rule.matched, matchExpressions: {{v: {{op: IsTrue}}}}}}]}}"))
        };
        lab.api.apply(chain("{op: Exists}")).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "n0000", "F/seen=true,F/used=1").await;
        lab.api.apply(chain("{op: Lt, value: ['3']}")).await;
        assert_says(held(lab, "Partial", 1).await.to_string(), &["rule user", "used"]);
        assert_eq!(node_writes(lab), 1);
    });
}

#[test]
fn an_invalid_key_or_value_is_dropped_alone_and_two_rules_for_one_key_are_named() {
    upstream_scenario(async |lab| {
        fleet(lab, 1, 0).await;
        lab.api.apply(rules("a", "[{name: one, labels: {shared: a, was-good: '1'}}]")).await;
        let _controller = labelling(lab, "--enable-taints").await;
        gets_labels(lab, "n0000", "F/seen=true,F/shared=a,F/was-good=1").await;

        let yaml = r#"
            - name: two
              labels: {shared: b, good: '1', was-good: "bad\e[2J\nvalue", 'bad key': '1', kubernetes.io/hostname: x}
              extendedResources: {example.com/half: 500m}
              taints: [{key: example.com/t, value: 'a b', effect: NoSchedule}]"#;
        lab.api.apply(rules("b", yaml)).await;
        gets_labels(lab, "n0000", "F/good=1,F/seen=true,F/shared=b,F/was-good=1").await;
        assert_eq!(
            get_node(lab, "n0000").await["metadata"]["labels"]["kubernetes.io/hostname"],
            "n0000"
        );
        assert_says(lab.event("NodeFeatureRule/a", "KeyConflict").await, &["rule one", "two"]);
        assert_says(lab.event("NodeFeatureRule/b", "KeyConflict").await, &["rule two", "one"]);
        assert_says(
            lab.event("NodeFeatureRule/b", "KeyRefused").await,
            &["rule two", "is dropped"],
        );

        held(lab, "Partial", 1).await;
        eventually_prints(
            lab,
            "status",
            &[
                "bad key",
                "namespace is reserved",
                "whole number",
                "example.com/t",
                r"bad\u{1b}[2J\nvalue",
            ],
        )
        .await;
        assert!(!lab.nodeward(["status"]).ok().contains('\x1b'));
    });
}

#[test]
fn a_node_feature_that_is_oversized_or_will_not_decode_makes_the_answer_partial() {
    upstream_scenario(async |lab| {
        // A CRD that checks nothing, as an older or a patched one might.
        let crd = &format!("{CRDS}/nodefeatures.nfd.k8s-sigs.io");
        let mut versions = lab.api.get(crd).await["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        lab.api.patch(crd, json!({"spec": {"versions": versions}})).await;
        fleet(lab, 2, 0).await;
        let vendor = |node: &str| {
            features(node).named("nodeward-system", &format!("vendor-{node}")).label("vendor", "1")
        };
        lab.api.create_all(["n0000", "n0001"].map(vendor)).await;
        let _controller = labelling(lab, "").await;
        carried_by(lab, "F/vendor", 2).await;

        let huge = json!({"labels": {"big": "x".repeat(1 << 20)}});
        lab.api.patch(&format!("{OWN_FEATURES}/vendor-n0000"), json!({"spec": huge})).await;
        lab.api
            .patch(
                &format!("{OWN_FEATURES}/vendor-n0001"),
                json!({"spec": {"features": {"flags": 7}}}),
            )
            .await;
        assert_says(held(lab, "Partial", 2).await.to_string(), &["cannot be read"]);
        assert_says(
            lab.event("NodeFeature/vendor-n0000", "NodeFeatureUnreadable").await,
            &["1048576 bytes"],
        );
        assert_says(
            lab.event("NodeFeature/vendor-n0001", "NodeFeatureUnreadable").await,
            &["spec.features.flags"],
        );

        // What is partial may still gain.
        lab.api.apply(features("n0000").label("more", "1")).await;
        gets_labels(lab, "n0000", "F/more=1,F/seen=true,F/vendor=1").await;
    });
}
