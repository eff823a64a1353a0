//! The metrics, and the dashboard and alerts that are made of them.

use std::collections::BTreeSet;
use std::process::Command;

use nodeward_lab::generated::{NOTE, cell, check};

use super::*;

const ALERTS: &str = include_str!("../../../deploy/chart/files/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../deploy/chart/files/dashboard.json");

fn alerts(file: &Value) -> &[Value] {
    file["groups"][0]["rules"].as_array().unwrap()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().filter_map(|it| it["targets"].as_array());
    targets
        .flatten()
        .map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "5m"))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The samples of a metric, by its exact name.
fn samples<'a>(scrape: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    scrape.lines().filter(move |line| words(line).next() == Some(name) && !line.starts_with('#'))
}

fn labels(sample: &str) -> impl Iterator<Item = &str> {
    sample.match_indices("=\"").filter_map(|(at, _)| words(&sample[..at]).last())
}

/// What a query names that the scrape lacks: metrics, labels, and values that must be equal.
fn lacking(query: &str, scrape: &str) -> Vec<String> {
    let names: Vec<_> = words(query).filter(|word| word.starts_with("nodeward_")).collect();
    let found: Vec<_> = names.iter().flat_map(|name| samples(scrape, name)).collect();
    let grouped =
        query.split("by (").skip(1).flat_map(|rest| words(rest.split(')').next().unwrap()));
    let matchers =
        query.split(['{', '}']).skip(1).step_by(2).filter(|matcher| !matcher.contains("=~"));
    let lacking = names.iter().copied().filter(|name| samples(scrape, name).count() == 0);
    let lacking = lacking
        .chain(grouped.filter(|label| !found.iter().any(|it| labels(it).any(|it| it == *label))));
    lacking
        .chain(matchers.filter(|matcher| !found.iter().any(|it| it.contains(matcher))))
        .map(Into::into)
        .collect()
}

#[test]
fn every_metric_in_use_is_served_and_its_generated_reference_is_current() {
    upstream_scenario(async |lab| {
        let tagger = |name, mode| {
            let data = json!({"settings.yaml": "labels: {example.com/a: b}", "mode": mode});
            policy_config_map("labels", name, data, Some(TAGGER_POLICY))
        };
        let twins = ["worker-1", "worker-2"].map(|name| node(name).cidrs(&["10.0.0.0/24"]).into());
        let others = [
            tagger("live", "enforce"),
            tagger("next", "shadow"),
            pool("all", json!({"health": ["gpus"], "repair": {"steps": ["Quarantine"]}})),
            health_policy("gpus"),
            maintenance_run("patch", json!({"suspend": true})),
            drain_request("one", "worker-1"),
        ];
        lab.api.create_all(twins.into_iter().chain(others)).await;
        let _pods = nodeward_lab::RunPods::start(lab).await;
        let flags = format!("--enforce=all --cluster-cidr=10.0.0.0/16 {QUICK}");
        let leader = lab.controller(&flags).await;
        leader.leading().await;
        let standby = lab.controller(&flags).await;
        // A policy that failed from the start would be refused.
        until("it runs", async || lab.labels().await["worker-2"]["example.com/a"] == "b").await;
        let misbehave = json!({"metadata": {"labels": {"misbehave": "panic"}}});
        lab.api.patch(&format!("{NODES}/worker-2"), misbehave).await;

        let file = serde_saphyr::from_str(ALERTS).unwrap();
        let mut queries = dashboard_queries();
        queries.extend(alerts(&file).iter().map(|it| it["expr"].as_str().unwrap().to_owned()));
        assert_eq!(
            lacking(r#"max by (a) (nodeward_x{b="c"})"#, ""),
            ["nodeward_x", "a", r#"b="c""#]
        );
        for query in &queries {
            until(&format!("all of {query} is served"), async || {
                lacking(query, &leader.http("/metrics").await.1).is_empty()
            })
            .await;
        }
        let (head, scrape) = leader.http("/metrics").await;
        assert!(head.contains("application/openmetrics-text") && scrape.ends_with("# EOF\n"));
        assert!(!scrape.contains("worker-"), "a metric names a node");
        assert_says(
            &scrape,
            &[
                "nodeward_condition{type=\"CidrDegraded\"}",
                "nodeward_job_enforcing{name=\"drain\"} 1",
            ],
        );
        assert_eq!(
            standby.metric("nodeward_condition").await
                + standby.metric("nodeward_cidr_nodes").await,
            0.0
        );
        check("docs/reference/metrics.md", &reference(&scrape));
    });
}

fn reference(scrape: &str) -> String {
    let row = |line: &str| {
        let (name, type_) = line.strip_prefix("# TYPE ")?.split_once(' ')?;
        let help = scrape.lines().find_map(|line| line.strip_prefix(&format!("# HELP {name} ")))?;
        let (shown, sampled) = match type_ {
            "counter" => ("_total", "_total"),
            "info" => ("_info", "_info"),
            "histogram" => ("", "_count"),
            _ => ("", ""),
        };
        let sampled = format!("{name}{sampled}");
        let labels: BTreeSet<_> =
            samples(scrape, &sampled).flat_map(labels).map(|it| format!("`{it}`")).collect();
        Some(format!(
            "| `{name}{shown}` | {type_} | {} | {} |\n",
            Vec::from_iter(labels).join(", "),
            cell(help)
        ))
    };
    let rows: BTreeSet<_> = scrape.lines().filter_map(row).collect();
    let intro = "Gauges about nodes, ranges, pools, conditions and policies come from the leader alone, so sums over replicas are right.\n\
        No label names a node. An agent serves only `nodeward_build_info`, `nodeward_api_requests_total` and the two for caches.";
    format!(
        "# Metrics\n\n{NOTE}\n\n{intro}\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n{}",
        String::from_iter(rows)
    )
}

#[test]
fn each_alert_links_to_its_section_of_the_runbook() {
    let values = json!({"monitoring": {"alerts": true, "podMonitor": true, "runbookURL": "https://example.com/runbook"}});
    let objects = chart::objects(&values);
    let rules = objects.iter().find(|it| it["kind"] == "PrometheusRule").unwrap();
    let runbook = std::fs::read_to_string(checkout().join("docs/guides/runbook.md")).unwrap();
    for alert in alerts(&rules["spec"]) {
        let name = alert["alert"].as_str().unwrap();
        assert_eq!(
            alert["annotations"]["runbook_url"],
            format!("https://example.com/runbook#{}", name.to_lowercase())
        );
        assert_says(&runbook, &[&format!("\n## {name}\n")]);
    }
    assert_eq!(runbook.matches("\n## Nodeward").count(), alerts(&rules["spec"]).len());
}

#[test]
#[ignore = "needs promtool: cargo xtask test --full"]
fn prometheus_takes_every_query_and_alerts_only_for_a_job_that_enforces() {
    let folder = tempfile::tempdir().unwrap();
    let recorded: Vec<_> =
        dashboard_queries().iter().map(|query| json!({"record": "panel", "expr": query})).collect();
    let case = |is_enforcing: u8, firing: &[&str]| {
        let series = [
            ("nodeward_leader", 1),
            (r#"nodeward_cidr_nodes{state="waiting"}"#, 3),
            (r#"nodeward_cidr_range_blocks{range="r",cidr="c",state="used"}"#, 19),
            (r#"nodeward_cidr_range_blocks{range="r",cidr="c",state="free"}"#, 1),
            (r#"nodeward_job_enforcing{name="cidr"}"#, is_enforcing),
            (r#"nodeward_holds{part="cidr",reason="Missing"}"#, is_enforcing),
            (r#"nodeward_drain_stuck_nodes{pool="p"}"#, 1),
            (r#"nodeward_repair_halted{pool="p"}"#, 1),
            (r#"nodeward_job_enforcing{name="drain"}"#, is_enforcing),
            (r#"nodeward_run_stuck{run="r"}"#, 1),
            (r#"nodeward_job_enforcing{name="run"}"#, is_enforcing),
        ];
        let firing: Vec<_> = firing
            .iter()
            .map(|name| json!({"labels": format!("{{alertname=\"{name}\"}}"), "value": 1}))
            .collect();
        json!({
            "input_series": series.map(|(name, value)| json!({"series": name, "values": format!("{value}+0x60")})),
            "interval": "1m",
            "promql_expr_test": [{"expr": "sum by (alertname) (ALERTS)", "eval_time": "45m", "exp_samples": firing}],
        })
    };
    let full = "NodewardRangeNearlyFull";
    let cases = json!({"rule_files": ["alerts.yaml"], "tests": [case(0, &[full]), case(1, &[full, "NodewardNodesWithoutCIDR", "NodewardChangesHeld", "NodewardDrainStuck", "NodewardRepairHalted", "NodewardRunStuck"])]});
    let panels = json!({"groups": [{"name": "panels", "rules": recorded}]});
    for (name, text) in [
        ("alerts.yaml", ALERTS.into()),
        ("panels.yaml", panels.to_string()),
        ("cases.yaml", cases.to_string()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for args in ["check rules --lint=none alerts.yaml panels.yaml", "test rules cases.yaml"] {
        Ran::new(Command::new("promtool").args(args.split(' ')).current_dir(&folder), b"").ok();
    }
}
