//! The committed files that come from the CRDs and the chart.

use nodeward_lab::generated::{NOTE, cell, check};

use super::*;

const MADE: &str = "# This file is made by `cargo xtask generate`.\n";

const INSTALL: &str = "\
# The chart with its default values, less its MaintenancePool, which cannot be applied beside its CRD.
# The ClusterRoleBinding is first, so that `kubectl delete -f` takes the controller's rights before its input.
";

/// Pods on the host's network are outside the baseline standard.
const NAMESPACE: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: nodeward-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
";

fn documents(yaml: &str) -> Vec<String> {
    let without_source = |text: &str| {
        let lines = text.lines().filter(|line| !line.starts_with("# Source:") && !line.is_empty());
        lines.map(|line| format!("{line}\n")).collect::<String>()
    };
    format!("\n{yaml}").split("\n---\n").map(without_source).filter(|it| !it.is_empty()).collect()
}

/// Joins the `rbac.yaml` of each job's folder into one map.
fn permissions_of_jobs() -> String {
    let folders = nodeward_lab::checkout().join("host/jobs/src").read_dir().unwrap().flatten();
    let each = folders.filter_map(|folder| {
        let rules = std::fs::read_to_string(folder.path().join("rbac.yaml")).ok()?;
        let lines = rules.lines().filter(|line| !line.starts_with('#'));
        let job = format!("{}:\n", folder.file_name().display());
        Some(lines.fold(job, |text, line| format!("{text}  {line}\n")))
    });
    std::collections::BTreeSet::from_iter(each).into_iter().collect()
}

#[test]
fn generated_manifests_are_current() {
    let own = documents(&offline("crds", "").ok());
    let upstream = documents(&offline("crds --compatible", "").ok()).split_off(own.len());
    check("deploy/chart/crds/nodeward.yaml", &format!("{MADE}{}", own.join("---\n")));
    check("deploy/compatible-crds.yaml", &format!("{MADE}{}", upstream.join("---\n")));

    check("deploy/chart/files/jobs.yaml", &format!("{MADE}{}", permissions_of_jobs()));
    let rendered = chart::template(&json!({"drain": {"defaultPool": {"enabled": false}}})).ok();
    let (first, rest): (Vec<_>, Vec<_>) = documents(&rendered)
        .into_iter()
        .partition(|it| it.contains("\nkind: ClusterRoleBinding\n"));
    let all = [first, vec![NAMESPACE.into()], rest, own].concat();
    check("deploy/install.yaml", &format!("{MADE}{INSTALL}{}", all.join("---\n")));

    let chart = include_str!("../../../deploy/chart/Chart.yaml");
    assert_says(chart, &[&format!("version: {0}\nappVersion: {0}\n", env!("CARGO_PKG_VERSION"))]);
}

#[test]
fn generated_reference_of_crds_is_current() {
    let mut page = format!(
        "# Custom resources\n\n{NOTE} All are cluster-scoped, in `nodeward.io/v1alpha1`.\n"
    );
    for crd in offline("crds -o json", "").json()["items"].as_array().unwrap() {
        let (kind, schema) = (
            text(&crd["spec"]["names"]["kind"]),
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
        );
        page += &format!("\n## {kind}\n\n{}\n", cell(text(&schema["description"])));
        // A ledger's fields are the controller's own business.
        if !kind.ends_with("Ledger") {
            page += "\n| Field | Type | Meaning |\n|---|---|---|\n";
            rows("", schema, &mut page);
        }
    }
    check("docs/reference/crds.md", &page);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn rows(path: &str, schema: &Value, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let notes = [
            (is_required && path.starts_with("spec")).then(|| "Required.".into()),
            (!field["default"].is_null() && field["properties"].is_null())
                .then(|| format!("Default: `{}`.", field["default"])),
        ];
        let meaning =
            [cell(text(&field["description"]))].into_iter().chain(notes.into_iter().flatten());
        let meaning = meaning.collect::<Vec<_>>().join(" ");
        *page += &format!("| `{path}{name}` | {} | {} |\n", type_of(field), meaning.trim());
        if name != "conditions" {
            rows(&format!("{path}{name}."), field, page);
            rows(&format!("{path}{name}[]."), &field["items"], page);
        }
    }
}

fn type_of(field: &Value) -> String {
    match (field["enum"].as_array(), text(&field["type"])) {
        (Some(all), _) => all
            .iter()
            .filter_map(Value::as_str)
            .map(|it| format!("`{it}`"))
            .collect::<Vec<_>>()
            .join(", "),
        (_, "array") => format!("list of {}", type_of(&field["items"])),
        (_, "object") if field["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&field["additionalProperties"]))
        }
        (_, "") => "integer or string".into(),
        (_, other) => other.into(),
    }
}
