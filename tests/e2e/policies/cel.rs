//! `builtin:cel`, and the examples that read a node's versions and conditions.

use super::*;

const README: &str = include_str!("../../../README.md");
const GUIDE: &str = include_str!("../../../docs/guides/cel.md");
const OLDEST_FIRST: &str =
    include_str!("../../../plugins/examples/oldest-kubelet-first/settings.yaml");
const KERNEL_LABELS: &str =
    include_str!("../../../plugins/examples/kernel-and-health/settings.yaml");

pub(super) fn with(hook: &str, name: &str, settings: &str) -> Value {
    policy_config_map(hook, name, json!({"source": "builtin:cel", "settings.yaml": settings}), None)
}

/// Returns the first YAML on a page, which may be indented as a part of a list.
fn first_yaml(page: &str) -> &str {
    page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

async fn report(lab: &Lab, name: &str, status: Value) {
    lab.api.patch(&format!("{NODES}/{name}/status"), json!({"status": status})).await;
}

async fn has_label(lab: &Lab, name: &str, key: &str, value: &str) {
    until(&format!("{name} has {key}={value}"), async || lab.labels().await[name][key] == value)
        .await;
}

#[test]
fn the_readmes_policy_labels_nodes_and_goes_on_after_a_wrong_edit() {
    scenario(async |lab| {
        let _controller =
            lab.controller(&format!("--enforce=labels --disable=cidr,drain {QUICK}")).await;
        tool(lab, "kubectl", "apply -f -", first_yaml(README)).ok();
        policy_status(lab, "size", "runs", |it| it["phase"] == "Running").await;

        let typo =
            with("labels", "size", "labels: {example.com/size: 'node.name + node.lables.a'}");
        let refused = swap(lab, typo, "Refused").await;
        assert_error(&refused, &["settings.yaml", "labels[example.com/size]", "column", "lables"]);
        assert_says(lab.event("ConfigMap/size", "PolicyRejected").await, &["lables"]);

        lab.api.create(node("a")).await;
        has_label(lab, "a", "example.com/size", "small").await;

        // A double cannot be multiplied by an integer, which shows only when the expression runs.
        let mistyped = with("labels", "size", "labels: {example.com/size: node.capacity.cpu * 2}");
        assert_error(&swap(lab, mistyped, "Refused").await, &["failed its trial on node a"]);
        report(lab, "a", json!({"capacity": {"cpu": "64"}})).await;
        has_label(lab, "a", "example.com/size", "large").await;
    });
}

#[test]
fn the_guides_policy_holds_drains_on_fridays_in_its_time_zone() {
    let objects = json!([
        Value::from(node("a")),
        pool("all", json!({"policies": ["spread", "not-on-fridays"]})),
        drain_request("a", "a")
    ]);
    for (now, is_held) in [
        ("2026-03-05T22:59:00Z", false),
        ("2026-03-05T23:00:00Z", true),
        ("2026-03-06T22:59:00Z", true),
        ("2026-03-06T23:00:00Z", false),
    ] {
        let files = format!("{}\n---\n{objects}\n---\nkind: Case\nnow: {now}\n", first_yaml(GUIDE));
        let explained = offline("explain a -f -", files).ok();
        assert_eq!(explained.contains("no drains on Fridays"), is_held, "{now}: {explained}");
    }
}

#[test]
fn a_range_is_chosen_by_zone_and_a_node_without_one_waits() {
    upstream_scenario(async |lab| {
        let ranges = [ipv4_range("zone-a", "10.1.0.0/16"), ipv4_range("zone-b", "10.2.0.0/16")];
        lab.api.create_all(ranges).await;
        lab.api.create_all([node("in-b").label("zone", "b"), node("nowhere")]).await;
        let _controller = enforcing(lab, "--cidr-policy=mine").await;
        swap(lab, with("cidr", "mine", r#"range: '"zone-" + node.labels["zone"]'"#), "Running")
            .await;
        assert_eq!(lab.served("in-b").await, "10.2.0.0/24");
        lab.status("the other waits", |it| it["cidr"]["waiting"].to_string().contains("zone"))
            .await;
        assert_eq!(lab.cidrs().await["nowhere"], "");
    });
}

#[test]
fn twenty_heartbeats_cause_no_call_and_a_change_that_was_read_does() {
    scenario(async |lab| {
        for (name, kubelet) in [("a", "v1.34.1"), ("b", "v1.33.10"), ("c", "v1.33.9")] {
            lab.api.join(node(name)).await;
            report(
                lab,
                name,
                json!({"nodeInfo": {"kubeletVersion": kubelet, "kernelVersion": "6.1.0"}}),
            )
            .await;
            lab.api.create(drain_request(name, name)).await;
        }
        lab.api
            .create_all([
                with("labels", "kernel", KERNEL_LABELS),
                with("drain-order", "oldest", OLDEST_FIRST),
                policy_config_map("drain-order", "quorum", json!({}), Some(ONE_OF_A_QUORUM)),
                pool("all", json!({"policies": ["oldest", "quorum"]})),
            ])
            .await;
        lab.allow_cordons(1);
        let controller =
            lab.controller(&format!("--enforce=labels,drain --disable=cidr {QUICK}")).await;
        has_label(lab, "a", "example.com/kernel", "old").await;
        until("the oldest is drained", async || {
            lab.api.get(&format!("{REQUESTS}/c")).await["status"]["phase"] == "Drained"
        })
        .await;
        goes_quiet(lab).await;

        let calls = async || {
            let (_, metrics) = controller.http("/metrics").await;
            ["kernel", "oldest", "quorum"].map(|policy| {
                let mut counts = metrics
                    .lines()
                    .filter(|it| it.starts_with("nodeward_policy_call_duration_seconds_count"));
                let count = counts.find(|it| it.contains(&format!("policy=\"{policy}\"")));
                count.unwrap().rsplit(' ').next().unwrap().parse::<u32>().unwrap()
            })
        };
        let [kernel, oldest, quorum] = calls().await;
        for name in ["a", "b"].repeat(10) {
            lab.api.heartbeat(name).await;
        }
        // The controller sees this after the heartbeats, and only one policy reads it.
        report(lab, "a", json!({"nodeInfo": {"kernelVersion": "6.12.0"}})).await;
        has_label(lab, "a", "example.com/kernel", "current").await;
        goes_quiet(lab).await;
        assert_eq!(calls().await, [kernel + 1, oldest, quorum]);

        report(lab, "a", json!({"nodeInfo": {"kubeletVersion": "v1.32.0"}})).await;
        goes_quiet(lab).await;
        assert_eq!(calls().await, [kernel + 1, oldest + 1, quorum]);
        lab.api.set_condition(&format!("{NODES}/b"), "KernelDeadlock", "True").await.unwrap();
        has_label(lab, "b", "example.com/kernel-deadlock", "true").await;
    });
}

#[test]
fn plan_is_a_gate_for_expressions_that_are_wrong_or_fail_on_a_node() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("settings.yaml");
    let pool = pool("all", json!({}));
    let objects = json!([Value::from(node("a").label("rack", "r1")), Value::from(node("b")), pool]);
    for (settings, code, says) in [
        ("labels: {example.com/rack: 'node.labels[?\"rack\"]'}", 0, "fails on 0 of 2"),
        ("labels: {example.com/rack: 'node.labels[\"rack\"]'}", 3, "rack"),
        ("labels: {example.com/rack: 'rack(node)'}", 3, "would be refused"),
        ("wait: [{when: 'node.labels[?\"rack\"].hasValue()'}]", 0, "fails on 0 of 1"),
        ("wait: [{when: 'node.labels[\"rack\"] == \"r2\"'}]", 3, "rack"),
        ("range: 'node.labels[\"rack\"]'", 3, "rack"),
        ("range: 'node.labels[\"row\"]'", 3, "would be refused: it failed its trial"),
        ("orderBy: 'node.labels[\"row\"]'", 3, "would be refused: it failed its trial"),
        ("orderBy: 'node.labels[\"rack\"]'", 3, "policy cel fails on 1 of 1"),
    ] {
        std::fs::write(&file, settings).unwrap();
        let plan = format!(
            "plan -f - --cluster-cidr=10.0.0.0/8 --policy builtin:cel --settings {}",
            file.display()
        );
        let ran = offline(&plan, objects.to_string());
        assert_eq!(ran.code, Some(code), "{settings}\n{}{}", ran.stdout, ran.stderr);
        assert_says(ran.stdout + &ran.stderr, &[says]);
    }
}
