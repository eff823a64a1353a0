//! `plan -f`, on files as people save them.

use nodeward_lab::features;
use nodeward_lab::manifests::{feature_rules, sriov_policy, workload};

use crate::support::*;

const CLUSTER: &str = "\
# One range, and two nodes.
---
apiVersion: networking.x-k8s.io/v1
kind: ClusterCIDR
metadata: {name: rack-7}
spec:
  ipv4: 10.7.0.0/16
  perNodeHostBits: 8
  nodeSelector:
    nodeSelectorTerms:
      - matchExpressions: [{key: rack, operator: In, values: [7]}]
---
---
apiVersion: v1
kind: NodeList
items:
  - metadata: {name: a, creationTimestamp: null}
    spec: {podCIDR: 10.7.0.0/24}
  - metadata: {name: b, labels: {rack: 7, spot: true, note: }}
    status: {capacity: {pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unrelated}
";

#[test]
fn every_encoding_gives_the_same_plan() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLUSTER}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    for (form, bytes) in [
        ("plain", CLUSTER.into()),
        ("a byte order mark and CRLF", format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n")).into()),
        ("UTF-16 from PowerShell", utf16(u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(u16::to_be_bytes)),
    ] {
        let plan = offline("plan -f - -o json", bytes).json();
        assert_eq!(
            plan["cidr"]["assignments"],
            json!([{"node": "b", "cidrs": ["10.7.1.0/24"], "range": "rack-7"}]),
            "{form}"
        );
        assert_says(plan["source"].as_str().unwrap(), &["3 objects", "skipped: 1 Deployment"]);
    }
}

#[test]
fn what_is_meant_as_a_string_keeps_its_spelling_and_what_is_passed_over_is_mentioned() {
    let input = "\
kind: Node
metadata: {name: 7}
spec: {somethingNew: true}
---
kind: NodeFeature
metadata: {name: 7, labels: {nfd.node.kubernetes.io/node-name: 7}}
spec: {labels: {a: 1.10, b: 0200, c: 10e0, d: 0x10de, e: true, f: no}}
---
{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: other}, spec: {disks: {}}}
";
    let ran = offline("plan -f - -o json", input);
    assert_says(
        &ran.stderr,
        &["input:3: Node", "somethingNew: unknown field", "input:2", "needs quoted (and 7 more"],
    );
    let plan = ran.json();
    let values = plan["labels"]["changes"].as_array().unwrap().iter().map(|it| &it["values"][0]);
    assert_eq!(
        json!(values.collect::<Vec<_>>()),
        json!(["1.10", "0200", "10e0", "0x10de", "true", "no"])
    );
    assert_says(plan["source"].as_str().unwrap(), &["skipped: 1 Node"]);
}

#[test]
fn settings_are_read_however_they_were_saved() {
    let folder = tempfile::tempdir().unwrap();
    let cluster = folder.path().join("cluster.yaml");
    std::fs::write(&cluster, CLUSTER.replace("spot: true", "1.10: x")).unwrap();
    let run = format!("plugin run builtin:ranges --only b --settings - -f {}", cluster.display());
    let settings = "\u{feff}---\r\ngroupBy: {label: 1.10, ipv4PrefixLength: 20}\r\n---\r\n---\r\nsizeByPods: {addressesPerPod: 1}\r\n";
    let utf16: Vec<_> = settings.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [settings.as_bytes(), &utf16] {
        assert_says(offline(&run, bytes).ok(), &["10.7.16.0/25", "1.10"]);
    }

    // As `kubectl create configmap --from-file` stores it.
    let mut stored = policy(json!({"source": "builtin:ranges"}), Some(&utf16));
    stored["binaryData"] = json!({"settings.yaml": stored["binaryData"]["plugin.wasm"]});
    let plan = offline(
        &format!("plan --cidr-policy=mine -f - -f {}", cluster.display()),
        stored.to_string(),
    );
    assert_says(plan.ok(), &["10.7.16.0/25"]);
}

#[test]
fn a_policy_that_nothing_asks_is_checked_too() {
    let unused = policy_config_map(
        "drain-order",
        "mine",
        json!({"source": "builtin:spread", "settings.yaml": "zoneLable: a"}),
        None,
    );
    let ran = offline("plan -f -", json!([Value::from(node("a")), unused]).to_string());
    assert_says(ran.stderr, &["mine", "unknown field `zoneLable`"]);
}

#[test]
fn a_dump_of_five_thousand_nodes_is_read() {
    let item = |n| format!("- {}\n", Value::from(node(format!("n{n}")).label("rack", "7")));
    let dump = format!("kind: List\nitems:\n{}", (0..5000).map(item).collect::<String>());
    let plan = offline("plan -f - -o json --cluster-cidr=10.0.0.0/8", dump).json();
    assert_eq!(plan["cidr"]["nodes"]["pending"], 5000);
}

#[test]
fn a_folder_is_read_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cluster.yaml"), CLUSTER).unwrap();
    std::fs::write(
        folder.path().join("c.json"),
        Value::from(node("c").label("rack", "7")).to_string(),
    )
    .unwrap();
    std::fs::write(folder.path().join("notes.txt"), "not: [a manifest").unwrap();
    let plan = offline(&format!("plan -o json -f {}", folder.path().display()), "").json();
    assert_eq!(plan["cidr"]["nodes"]["pending"], 2);
}

#[test]
fn a_bad_file_is_refused_with_its_place_and_cause() {
    let bomb: String =
        (1..30).map(|n| format!("k{n}: &k{n} [*k{m}, *k{m}, *k{m}]\n", m = n - 1)).collect();
    for (input, says) in [
        (
            CLUSTER.replace("nodeSelector:", "nodeselector:"),
            ["input:9", "ClusterCIDR rack-7: spec.nodeselector", "did you mean nodeSelector?"],
        ),
        (CLUSTER.replace("podCIDR", "podCidr"), ["input:18", "Node a", "spec.podCidr"]),
        (
            CLUSTER.replace("{podCIDR: 10.7.0.0/24}", "{podCIDRs: 7}"),
            ["input:18", "Node a: spec.podCIDRs", "expected a list, found 7"],
        ),
        (CLUSTER.replace("labels:", "lables:"), ["input:19", "Node b", "did you mean labels?"]),
        (CLUSTER.replace("capacity", "Capacity"), ["input:20", "status.Capacity", "did you mean"]),
        (CLUSTER.replace("values:", "among:"), ["input:11", "matchExpressions[0].among", "key, operator"]),
        (CLUSTER.replace("  perNodeHostBits: 8\n", ""), ["input:6", "rack-7", "missing field `perNodeHostBits`"]),
        (
            "{\"kind\": \"Namespace\", \"metadata\": {\"name\": \"a\"}}\n{\"kind\": \"Pod\",\n\"spec\": {\"nodename\": \"a\"}}".into(),
            ["input:3", "spec.nodename", "did you mean nodeName?"],
        ),
        (
            CLUSTER.replace("kind: ClusterCIDR", "kind: ClusterCidr"),
            ["input:3", "ClusterCidr", "should be ClusterCIDR"],
        ),
        (CLUSTER.replace("ClusterCIDR", "ClusterCIDRs"), ["input:3", "ClusterCIDRs", "should be ClusterCIDR"]),
        (CLUSTER.replace("ClusterCIDR", "ＣｌｕｓｔｅｒCIDR"), ["input:3", "kind", "not ASCII"]),
        (CLUSTER.replace("ipv4: ", "ipv4:\u{a0}"), ["standard input", "line 7", "no-break space"]),
        (CLUSTER.replace("items:", "item:"), ["input:14", "NodeList", "has no items"]),
        (CLUSTER.replace("{name: rack-7}", "{name: rack-7"), ["standard input", "line", "column"]),
        (CLUSTER.replace("name: b,", "name: a,"), ["input:19", "input:17", "keep one"]),
        ("# nothing\n---\n".into(), ["was given", "no object", "error"]),
        ("just words".into(), ["standard input", ":1", "not a Kubernetes object"]),
        (format!("k0: &k0 x\n{bomb}"), ["standard input", "alias", "line"]),
        ("[".repeat(100_000), ["standard input", "limit", "line"]),
    ] {
        let ran = offline("plan -f -", input);
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_says(ran.stderr, &says);
    }
    let empty = offline("plan -f - -f /dev/null", CLUSTER);
    assert_says(empty.stderr, &["warning: there is no object in /dev/null"]);
    assert_says(offline("plan -f /no/such.yaml", "").stderr, &["/no/such.yaml"]);
}

#[test]
fn names_from_a_file_cannot_drive_the_terminal() {
    let text =
        offline("plan -f - --cluster-cidr=10.0.0.0/16", Value::from(node("a\x1b[2Jb")).to_string())
            .ok();
    assert!(text.contains(r"a\u{1b}[2Jb") && !text.contains('\x1b'), "{text}");
}

#[test]
fn comments_and_merge_keys_change_nothing_however_many_there_are() {
    let comments = "  # why\n".repeat(500);
    let commented = CLUSTER
        .replace("spec:\n", &format!("spec:\n{comments}"))
        .replace("items:\n", &format!("items:\n{comments}"));
    let merges = format!("base: &base {{a: 1}}\nall: [{}]", "{<<: *base}, ".repeat(51_000));
    let settings = format!("groupBy:\n{comments}  label: rack\n  ipv4PrefixLength: 20");
    let input = format!("{commented}{merges}\n---\n{}", ranges_with(&settings));

    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("nfd-master.conf");
    std::fs::write(&config, format!("restrictions:\n{comments}  disableLabels: true")).unwrap();
    let args = format!("plan -f - --cidr-policy=mine --config={}", config.display());
    assert_says(offline(&args, input).ok(), &["10.7.16.0/24"]);
}

#[test]
fn plan_exits_with_3_for_each_kind_of_refusal_and_with_4_for_a_hold() {
    const GPU: &str = "feature.node.kubernetes.io/gpu";
    let plan = |more: &[Value]| {
        let labelled = |name| {
            let mut node = Value::from(node(name).label(GPU, "true"));
            node["metadata"]["annotations"] =
                json!({"nfd.node.kubernetes.io/feature-labels": "gpu"});
            node
        };
        let base = [["a", "b"].map(labelled), ["a", "b"].map(|name| features(name).into())];
        let objects = [base.as_flattened(), more].concat();
        offline("plan -f - --cluster-cidr=10.0.0.0/24", json!(objects).to_string())
    };
    // A range that is full is no fault of the configuration.
    assert_says(plan(&[]).ok(), &["CIDRNotAvailable"]);

    let spread = json!({"source": "builtin:spread", "settings.yaml": "zoneLable: a"});
    for (object, says) in [
        (
            cluster_cidr("bad", json!({"ipv4": "10.1.0.0/24", "perNodeHostBits": 9})),
            "ClusterCIDR bad",
        ),
        (
            feature_rules("bad", json!([{"name": "r", "labels": {"a": "not valid"}}])),
            "NodeFeatureRule bad",
        ),
        (sriov_policy("bad", "eth0#0-9", 2, json!({})), "SriovNetworkNodePolicy bad"),
        (policy_config_map("drain-order", "bad", spread, None), "ConfigMap bad"),
        (
            nodeward_lab::manifests::pool("bad", json!({"policies": ["sprad"]})),
            "pool bad is stopped",
        ),
    ] {
        assert_says(plan(&[object]).exits(3).stderr, &[&format!("error: {says}")]);
    }

    let mut driver = workload("DaemonSet", "driver", 0);
    driver["spec"]["template"]["spec"]["nodeSelector"] = json!({GPU: "true"});
    assert_says(plan(&[driver]).exits(4).ok(), &["Would be held"]);
}

#[test]
fn plan_exits_with_3_for_a_candidate_that_fails_on_some_nodes() {
    let mut candidate = policy(json!({}), Some(UNRULY_POLICY));
    candidate["data"] = json!({"mode": "shadow"});
    let nodes = [node("a"), node("b").label("misbehave", "panic")].map(Value::from);
    let input = json!([nodes[0], nodes[1], candidate]).to_string();
    let ran = offline("plan -f - --cluster-cidr=10.0.0.0/16", input).exits(3);
    assert_says(ran.stderr, &["policy mine fails on 1 of 2"]);
}
