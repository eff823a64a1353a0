//! Being a drop-in: the same results, the same annotations, the same options.

use std::collections::BTreeMap;

use super::*;

/// What a node has from NFD, in the form of the expected results.
fn result(node: &Value) -> Value {
    let ours = |map: &Value, is_ours: fn(&str) -> bool| -> Value {
        let entries = map.as_object().into_iter().flatten().filter(|(key, _)| is_ours(key));
        entries
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<serde_json::Map<_, _>>()
            .into()
    };
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    let taints =
        taints.filter(|taint| taint["key"] != "node.kubernetes.io/not-ready").map(|taint| {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|part| taint[part].as_str().unwrap_or_default());
            format!("{key}={value}:{effect}")
        });
    let mut taints: Vec<_> = taints.collect();
    taints.sort();
    json!({
        "labels": ours(&node["metadata"]["labels"], |key| !key.starts_with("kubernetes.io/")),
        "annotations": ours(&node["metadata"]["annotations"], |key| !key.starts_with("nfd.node.")),
        "taints": taints,
        "extendedResources": ours(&node["status"]["capacity"], |key| key.contains('/')),
    })
}

#[test]
#[ignore = "needs ../shared/data: cargo xtask test --full"]
fn every_result_of_nfd_master_in_the_upstream_data_is_matched() {
    let data = upstream_data();
    let read = |path: &std::path::Path| std::fs::read_to_string(data.join(path)).unwrap();
    scenario(async |lab| {
        lab.api.apply_yaml(&read("crds/nfd.yaml".as_ref())).await;
        let machines: Value = serde_json::from_str(&read("nfd/machines.json".as_ref())).unwrap();
        lab.api.create_all(machines["items"].as_array().unwrap().clone()).await;
        let _controller = labelling(lab, "--enable-taints").await;

        let mut matched = 0;
        for file in
            std::fs::read_dir(data.join("nfd/rules")).unwrap().map(|file| file.unwrap().path())
        {
            let expected =
                data.join("nfd/expected").join(file.with_extension("json").file_name().unwrap());
            let expected: BTreeMap<String, Value> = serde_json::from_str(&read(&expected)).unwrap();
            // Each was recorded on new nodes. Until they exist, a half-applied file touches nothing.
            lab.api.delete(NODES).await;
            lab.api.delete(RULES).await;
            lab.api.apply_yaml(&read(&file)).await;
            lab.api.apply(rules("zzz", &format!("[{{name: z, labels: {{z: '{matched}'}}, matchFeatures: [{{feature: probe.only}}]}}]"))).await;
            lab.api.apply(features("probe").flag("probe.only", "x")).await;
            lab.api.create(node("probe")).await;
            carried_by(lab, &format!("F/z={matched}"), 1).await;

            lab.api.create_all(expected.keys().map(node)).await;
            // Once this is labelled, all before it have been planned for.
            lab.api.apply(features("last").flag("probe.only", "x")).await;
            lab.api.create(node("last")).await;
            carried_by(lab, &format!("F/z={matched}"), 2).await;
            for (name, mut want) in expected {
                want["taints"].as_array_mut().unwrap().sort_by_key(Value::to_string);
                let what = format!("{name} has the result of {}: {want:#}", file.display());
                until(&what, async || result(&get_node(lab, &name).await) == want).await;
                matched += 1;
            }
        }
        assert_eq!(matched, 102);
    });
}

const EVERYTHING: &str = "
- name: all
  labels: {rack: r1, example.com/site: oslo, sub.F/deep: '1'}
  annotations: {note: 'any text, even = and :', example.com/owner: me}
  extendedResources: {slots: '4', example.com/memory: 1024Mi}
  taints:
    - {key: F/special, value: 'yes', effect: PreferNoSchedule}
    - {key: example.com/plain, effect: NoSchedule}";

/// A node as nfd-master leaves it under those rules, with `F/cpu-model.id` from its own features.
fn labelled_by_nfd() -> Value {
    let yaml = "
        apiVersion: v1
        kind: Node
        metadata:
          name: a
          labels: {F/cpu-model.id: '85', F/rack: r1, example.com/site: oslo, sub.F/deep: '1', F/by-hand: x}
          annotations:
            F/note: 'any text, even = and :'
            example.com/owner: me
            nfd.node.kubernetes.io/feature-labels: cpu-model.id,example.com/site,rack,sub.F/deep
            nfd.node.kubernetes.io/feature-annotations: example.com/owner,note
            nfd.node.kubernetes.io/extended-resources: example.com/memory,slots
            nfd.node.kubernetes.io/taints: F/special=yes:PreferNoSchedule,example.com/plain:NoSchedule
        spec:
          taints:
            - {key: node.kubernetes.io/not-ready, effect: NoSchedule}
            - {key: F/special, value: 'yes', effect: PreferNoSchedule}
            - {key: example.com/plain, effect: NoSchedule}
        status:
          capacity: {F/slots: '4', example.com/memory: 1Gi}";
    serde_saphyr::from_str(&full(yaml)).unwrap()
}

#[test]
fn adopting_a_node_writes_nothing_and_a_new_one_comes_out_the_same() {
    upstream_scenario(async |lab| {
        let adopted = lab.api.create(labelled_by_nfd()).await;
        lab.api.create_all(["a", "b"].map(|name| features(name).label("cpu-model.id", "85"))).await;
        lab.api.create(rules("all", EVERYTHING)).await;
        let controller = labelling(lab, "--enable-taints").await;
        has_planned(lab, &controller).await;
        assert_eq!(settled(lab, 1).await["nodes"]["differing"], 0);
        assert_eq!((node_writes(lab), get_node(lab, "a").await), (0, adopted.clone()));

        // It has no labels, annotations or capacity for a patch to add to.
        let mut bare = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}});
        bare["metadata"]["labels"][full("F/by-hand")] = "x".into();
        lab.api.create(bare).await;
        until("b is like a", async || result(&get_node(lab, "b").await) == result(&adopted)).await;
        assert_eq!(
            get_node(lab, "b").await["metadata"]["annotations"],
            adopted["metadata"]["annotations"]
        );
        goes_quiet(lab).await;
        assert_eq!(node_writes(lab), 2, "one for the Node, and one for its status");

        lab.api.delete(&format!("{RULES}/all")).await;
        let left = json!({"labels": {full("F/by-hand"): "x", full("F/cpu-model.id"): "85"}, "annotations": {}, "taints": [], "extendedResources": {}});
        until("only ours are gone", async || result(&get_node(lab, "a").await) == left).await;
        let a = get_node(lab, "a").await;
        assert_eq!(a["metadata"]["annotations"], json!({TRACKED_LABELS: "cpu-model.id"}));
        assert_eq!(a["spec"]["taints"][0]["key"], "node.kubernetes.io/not-ready");
        assert!(a["status"]["allocatable"][full("F/slots")].is_null());
    });
}

#[test]
fn features_are_merged_in_nfd_masters_order() {
    upstream_scenario(async |lab| {
        let device = |class: &str| json!({"class": class});
        lab.api.create(node("a")).await;
        lab.api
            .create_all([
                features("a")
                    .label("who", "worker")
                    .label("own", "1")
                    .attribute("x.y", "v", "worker")
                    .attribute("x.y", "w", "kept")
                    .instance("pci.device", device("first"))
                    .flag("f.g", "one"),
                features("a")
                    .named("nodeward-system", "zz")
                    .label("who", "zz")
                    .instance("pci.device", device("second")),
                features("a")
                    .named("kube-system", "b")
                    .label(&full("F/who"), "last")
                    .attribute("x.y", "v", "last")
                    .flag("f.g", "two"),
                features("a")
                    .named("default", "b")
                    .label("who", "default")
                    .attribute("x.y", "v", "default")
                    .instance("pci.device", device("third")),
                features("other").named("default", "c").label("who", "stranger"),
            ])
            .await;
        let template = "order={{ range .pci.device }}{{ .class }}.{{ end }}{{ range .f.g }}{{ .Name }}{{ end }}";
        let terms = "[{feature: pci.device, matchExpressions: {}}, {feature: f.g, matchName: {op: Exists}}]";
        let rule = format!(
            "[{{name: r, labels: {{v: '@x.y.v', w: '@x.y.w'}}, labelsTemplate: '{template}', matchFeatures: {terms}}}]"
        );
        lab.api.create(rules("r", &rule)).await;
        let _controller = labelling(lab, "").await;
        gets_labels(
            lab,
            "a",
            "F/order=first.second.third.onetwo,F/own=1,F/v=last,F/w=kept,F/who=last",
        )
        .await;
    });
}

#[test]
fn a_template_runs_once_for_each_branch_and_sees_every_term() {
    upstream_scenario(async |lab| {
        let own = ["0200", "0300", "0600"]
            .iter()
            .fold(features("a"), |own, class| own.instance("pci.device", json!({"class": class})));
        lab.api.create_all([Value::from(node("a")), own.into()]).await;
        let yaml = r#"
            - name: branches
              labelsTemplate: "any-{{ (first .pci.device).class }}={{ len .pci.device }}"
              matchAny:
                - matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ["0200"]}}}]
                - matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ["ffff"]}}}]
                - matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: In, value: ["0300"]}}}]
            - name: terms
              labelsTemplate: "both={{ range .pci.device }}{{ .class }}{{ end }}"
              matchFeatures:
                - {feature: pci.device, matchExpressions: {class: {op: In, value: ["0600"]}}}
                - {feature: pci.device, matchExpressions: {class: {op: In, value: ["0200"]}}}"#;
        lab.api.create(rules("r", yaml)).await;
        let _controller = labelling(lab, "").await;
        gets_labels(lab, "a", "F/any-0200=1,F/any-0300=1,F/both=06000200").await;
    });
}

#[test]
fn nfd_masters_flags_and_restrictions_apply() {
    upstream_scenario(async |lab| {
        let namespace = |name: &str| format!("/api/v1/namespaces/{name}");
        let trust = json!({"metadata": {"labels": {"nfd": "yes"}}});
        lab.api.patch(&namespace("kube-system"), trust.clone()).await;
        let old = "blue.nfd.node.kubernetes.io/master.version";
        lab.api
            .create(node("a").label("example.com/theirs", "kept").annotation(old, "v0.13"))
            .await;
        let own =
            ["x", "unlisted", "node-role.kubernetes.io/x", "a.bad.io/x", "example.com/theirs"]
                .iter()
                .fold(features("a").named("kube-system", "a"), |own, key| own.label(key, "1"));
        let vendor =
            features("a").named("default", "vendor").label("x-vendor", "1").flag("v.w", "on");
        lab.api.create_all([own, vendor]).await;
        let rule = "[{name: r, labels: {x-rule: '1'}, annotations: {x: '1'}, taints: [{key: example.com/t, effect: NoSchedule}], matchFeatures: [{feature: v.w}]}]";
        lab.api.create(rules("r", rule)).await;

        let config = lab.plane.directory().join("nfd-master.conf");
        let restrictions = "{nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}, denyNodeFeatureLabels: true, allowOverwrite: false}";
        std::fs::write(
            &config,
            format!("resyncPeriod: 2h\ndenyLabelNs: [example.com]\nrestrictions: {restrictions}"),
        )
        .unwrap();
        let flags = format!(
            "--config={} --options={} --nfd-namespace=kube-system --instance=blue --label-whitelist=^x|theirs \
             --extra-label-ns=node-role.kubernetes.io --deny-label-ns=*.bad.io --resync-period=1h",
            config.display(),
            r#"{"enableTaints":true,"restrictions":{"disableAnnotations":true,"disableTaints":true}}"#,
        );
        let _controller = labelling(lab, &flags).await;
        gets_labels(lab, "a", "F/x=1,example.com/theirs=kept,node-role.kubernetes.io/x=1").await;
        assert_says(lab.event("Node/a", "KeyRefused").await, &["a.bad.io/x", "--deny-label-ns"]);
        assert_says(
            lab.event("Node/a", "KeyClash").await,
            &["example.com/theirs", "allowOverwrite"],
        );

        // The vendor's features count once its namespace is trusted, and its labels still do not.
        lab.api.patch(&namespace("default"), trust).await;
        gets_labels(
            lab,
            "a",
            "F/x-rule=1,F/x=1,example.com/theirs=kept,node-role.kubernetes.io/x=1",
        )
        .await;
        let tracked =
            json!({format!("blue.{TRACKED_LABELS}"): "node-role.kubernetes.io/x,x,x-rule"});
        let node = get_node(lab, "a").await;
        assert_eq!(node["metadata"]["annotations"], tracked);
        assert!(!node["spec"].to_string().contains("example.com/t"), "{node}");
    });
}

#[test]
fn with_no_prefixing_a_bare_key_is_set_and_later_removed() {
    upstream_scenario(async |lab| {
        lab.api.create_all([Value::from(node("a")), features("a").label("bare", "1").into()]).await;
        let _controller = labelling(lab, "--feature-gates=DisableAutoPrefix=true").await;
        gets_labels(lab, "a", "bare=1").await;
        lab.api.patch(&format!("{OWN_FEATURES}/a"), json!({"spec": {"labels": null}})).await;
        gets_labels(lab, "a", "").await;
    });
}

#[test]
fn a_group_lists_its_nodes_and_a_change_to_one_node_asks_about_one() {
    upstream_scenario(async |lab| {
        fleet(lab, 20, 2).await;
        let rule = json!({"name": "r", "matchFeatures": [{"feature": "gpu.kind"}]});
        let group = |namespace: &str| {
            json!({
                "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
                "kind": "NodeFeatureGroup",
                "metadata": {"name": "gpus", "namespace": namespace},
                "spec": {"featureGroupRules": [rule]},
            })
        };
        lab.api.create_all(["nodeward-system", "default"].map(group)).await;
        let controller = labelling(lab, "").await;
        let path = format!("{GROUPS}/gpus");
        let lists = async |names: &[&str]| {
            let nodes: Value = names.iter().map(|name| json!({"name": name})).collect();
            until(&format!("the group is {nodes}"), async || {
                lab.api.get(&path).await["status"]["nodes"] == nodes
            })
            .await;
        };
        lists(&["n0000", "n0001"]).await;
        carried_by(lab, "F/seen", 20).await;

        let asked = async || controller.metric("nodeward_policy_call_duration_seconds_count").await;
        let before = asked().await;
        lab.api.apply(features("n0007").flag("gpu.kind", "b")).await;
        lists(&["n0000", "n0001", "n0007"]).await;
        delete_node(lab, "n0000").await;
        lists(&["n0001", "n0007"]).await;
        lab.api.patch(&format!("{path}/status"), json!({"status": {"nodes": []}})).await;
        lists(&["n0001", "n0007"]).await;
        goes_quiet(lab).await;
        assert_eq!(asked().await - before, 1.0);
        assert!(lab.api.get(&path.replace("nodeward-system", "default")).await["status"].is_null());
    });
}

#[test]
fn the_crds_may_come_later() {
    scenario(async |lab| {
        lab.api.create(node("a")).await;
        let controller = labelling(lab, "").await;
        controller.ready().await;
        condition_is(lab, "Ready", "True").await;
        lab.install_upstream_crds().await;
        lab.api
            .create_all([
                features("a").label("x", "1").into(),
                rules("r", "[{name: r, labels: {z: '2'}}]"),
            ])
            .await;
        gets_labels(lab, "a", "F/x=1,F/z=2").await;
    });
}
