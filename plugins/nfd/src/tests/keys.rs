use super::*;
use crate::policy::Settings;

/// With the default prefix shortened to `F/`.
fn prefixed(rules: &[&str], requested: &str) -> Vec<String> {
    let rules: Vec<_> = rules.iter().map(|rules| yaml(rules)).collect();
    let engine = Engine::new(BareKeys::Prefixed, &objects("rules", &rules), &[]);
    let lines = lines(&engine.decide(&Fake::requesting(requested), false));
    lines.iter().map(|line| line.replace("feature.node.kubernetes.io/", "F/")).collect()
}

#[test]
fn bare_keys_are_prefixed_except_taints_and_the_full_spelling_wins() {
    let rules = "
    - name: r
      labels: {a: bare, feature.node.kubernetes.io/a: full, kubernetes.io/b: not valid}
      annotations: {c: d}
      extendedResources: {e: '1'}
      taints: [{key: f, effect: NoExecute}]
      vars: {g: h}";
    assert_eq!(
        prefixed(&[rules], "[]"),
        [
            "r: label F/a=full",
            "r: label kubernetes.io/b=not valid",
            "r: annotation F/c=d",
            "r: extended resource F/e=1",
            "r: taint f:NoExecute=",
        ]
    );
}

#[test]
fn requested_labels_are_prefixed_before_they_merge_and_yield_to_rules_quietly() {
    let requested = "[{feature.node.kubernetes.io/a: first, b: requested}, {a: second}]";
    assert_eq!(
        prefixed(&["[{name: r, labels: {b: rule}}]"], requested),
        ["NodeFeature spec.labels: label F/a=second", "r: label F/b=rule"]
    );
}

#[test]
fn the_later_rule_wins_and_both_hear_of_the_conflict() {
    let first = "[{name: r, labels: {k: v}, annotations: {only: r}}]";
    let second = "[{name: s, labels: {feature.node.kubernetes.io/k: v, only: s}}]";
    assert_eq!(
        prefixed(&[first, second], "[]"),
        [
            "r: KeyConflict: label F/k is also set by the later rule s of NodeFeatureRule b",
            "r: annotation F/only=r",
            "s: KeyConflict: label F/k is also set by the earlier rule r of NodeFeatureRule a",
            "s: label F/k=v",
            "s: label F/only=s",
        ]
    );
}

#[test]
fn taints_keep_their_order_and_are_told_apart_by_effect() {
    let rules = "
    - name: r
      taints:
      - {key: z, value: '1', effect: NoSchedule}
      - {key: z, effect: PreferNoSchedule}
      - {key: bad, effect: Never}
      - {key: a, value: '@cpu.model.id', effect: NoSchedule}
      - {key: z, value: '2', effect: NoSchedule}";
    assert_eq!(
        answer(rules),
        [
            r#"r: InvalidTaint: taint bad: the effect "Never" is not NoSchedule, PreferNoSchedule or NoExecute"#,
            "r: holds bad: its effect is unknown",
            "r: KeyConflict: it sets taint z:NoSchedule more than once",
            "r: taint z:PreferNoSchedule=",
            "r: taint a:NoSchedule=@cpu.model.id",
            "r: taint z:NoSchedule=2",
        ]
    );
}

#[test]
fn references_are_resolved_once_after_all_rules() {
    let rules = "
    - name: r
      labels: {late: '@rule.matched.v', once: '@cpu.model.at'}
      labelsTemplate: templated=@cpu.model.vendor
      annotations: {plain: '@cpu.model.id'}
      extendedResources: {epc: '@cpu.model.sgx.epc'}
      matchAny: [{}]
    - vars: {v: final}";
    assert_eq!(
        prefixed(&[rules], "[{id: '@cpu.model.id'}]"),
        [
            "NodeFeature spec.labels: label F/id=143",
            "r: label F/late=final",
            "r: label F/once=@cpu.model.id",
            "r: label F/templated=Intel",
            "r: annotation F/plain=@cpu.model.id",
            "r: extended resource F/epc=4096",
        ]
    );
}

#[test]
fn a_failed_reference_drops_its_key_alone_and_uncovers_nothing() {
    for (reference, cause) in [
        ("@cpu.model", "it is not of the form @domain.feature.element"),
        ("@cpu.model.ID", r#"the feature has no attribute "ID""#),
        ("@CPU.model.id", r#"the node has no attribute feature "CPU.model""#),
        ("@cpu.cpuid.AVX", r#"the node has no attribute feature "cpu.cpuid""#),
    ] {
        let rules = format!("[{{name: r, labels: {{a: '{reference}', b: c}}}}]");
        assert_eq!(
            prefixed(&[&rules], "[{a: requested}]"),
            [
                &format!("r: ReferenceFailed: label F/a: {reference}: {cause}"),
                "r: holds F/a: its reference failed",
                "r: label F/b=c",
            ]
        );
    }
}

#[test]
fn each_rule_of_an_object_is_a_source_of_its_own() {
    let rules = "[{name: r, labels: {a: v}}, {name: r, labels: {b: v}}, {labels: {c: v}}]";
    assert_eq!(answer(rules), ["r: label a=v", "r #2: label b=v", "#3: label c=v"]);
}

#[test]
fn the_only_setting_is_off_by_default() {
    let read = |json| serde_json::from_str(json).ok().map(|it: Settings| it.disable_auto_prefix);
    assert_eq!(read("{}"), Some(false));
    assert_eq!(read(r#"{"disableAutoPrefix": true}"#), Some(true));
    assert_eq!(read(r#"{"enableTaints": true}"#), None);
}
