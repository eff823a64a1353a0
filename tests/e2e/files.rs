//! `plan -f`, on files as people save them.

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
            ["input:3", "ClusterCIDR rack-7", "/spec/nodeselector"],
        ),
        (CLUSTER.replace("podCIDR", "podCidr"), ["input:14", "Node a", "podCidr"]),
        (
            CLUSTER.replace("{podCIDR: 10.7.0.0/24}", "{podCIDRs: 7}"),
            ["input:14", "Node a", "spec.podCIDRs"],
        ),
        (
            CLUSTER.replace("kind: ClusterCIDR", "kind: ClusterCidr"),
            ["input:3", "ClusterCidr", "should be ClusterCIDR"],
        ),
        (CLUSTER.replace("{name: rack-7}", "{name: rack-7"), ["standard input", "line", "column"]),
        (CLUSTER.replace("name: b,", "name: a,"), ["input:14", "Node a", "keep one"]),
        ("# nothing\n---\n".into(), ["was given", "no object", "error"]),
        ("just words".into(), ["standard input", ":1", "not a Kubernetes object"]),
        (format!("k0: &k0 x\n{bomb}"), ["standard input", "alias", "line"]),
        ("[".repeat(100_000), ["standard input", "limit", "line"]),
    ] {
        let ran = offline("plan -f -", input);
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_says(ran.stderr, &says);
    }
    assert_says(offline("plan -f /no/such.yaml", "").stderr, &["/no/such.yaml"]);
}

#[test]
fn names_from_a_file_cannot_drive_the_terminal() {
    let text =
        offline("plan -f - --cluster-cidr=10.0.0.0/16", Value::from(node("a\x1b[2Jb")).to_string())
            .ok();
    assert!(text.contains(r"a\u{1b}[2Jb") && !text.contains('\x1b'), "{text}");
}
