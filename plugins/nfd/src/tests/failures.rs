use super::*;

const FAULTY: &str =
    "matchFeatures: [{feature: cpu.model, matchExpressions: {vendor: {op: Gt, value: ['1']}}}]";

const DOUBTFUL: &str = "partial: it refers to a rule that failed";

#[test]
fn a_failed_rule_holds_each_key_that_no_later_sound_rule_sets() {
    let rules = format!(
        "
        - {{name: before, labels: {{earlier: v}}}}
        - name: r
          labels: {{earlier: v, later: v}}
          annotations: {{later: v}}
          extendedResources: {{resource: '1'}}
          taints: [{{key: taint, effect: NoSchedule}}]
          {FAULTY}
        - {{name: after, labels: {{later: v}}}}"
    );
    assert_eq!(
        answer(&rules),
        [
            "before: label earlier=v",
            r#"r: RuleFailed: matchFeatures[0] cpu.model: vendor: "Intel" is not an integer"#,
            "r: holds earlier: it failed",
            "r: holds later: it failed",
            "r: holds resource: it failed",
            "r: holds taint: it failed",
            "r: partial: it failed",
            "after: label later=v",
        ]
    );
}

#[test]
fn sources_that_set_nothing_are_cited_only_beside_a_partial_one() {
    let cited = |rules: &str| -> Vec<_> {
        let engine = engine(yaml(rules));
        engine.decide(&Fake::usual(), false).cited().map(|it| it.source.name.clone()).collect()
    };
    assert_eq!(cited("[{name: idle}, {name: r, labels: {a: b}}]"), ["rule r"]);
    assert_eq!(
        cited(&format!("[{{name: idle}}, {{name: r, {FAULTY}}}]")),
        ["NodeFeature spec.labels", "rule idle", "rule r"]
    );
}

#[test]
fn what_will_not_decode_fails_alone() {
    let rules =
        [yaml("7"), yaml("[{name: r, labels: {a: 1}}, 7, {name: s, labels: {b: c}, vars: null}]")];
    let engine = Engine::new(BareKeys::Kept, &objects("rules", &rules), &[]);
    let failed = "RuleFailed: it does not decode: invalid type: integer";
    assert_eq!(
        lines(&engine.decide(&Fake::default(), false)),
        [
            &format!("spec: {failed} `7`, expected a sequence"),
            "spec: partial: it failed",
            &format!("r: {failed} `1`, expected a string"),
            "r: partial: it failed",
            &format!("#2: {failed} `7`, expected a rule"),
            "#2: partial: it failed",
            "s: label b=c",
        ]
    );
}

#[test]
fn a_mistake_is_reported_even_where_it_does_no_harm() {
    let table = r#"
        labelsTemplate: '{{nonesuch}}' => labelsTemplate: line 1: the function nonesuch is not one that nodeward has
        varsTemplate: '{{if 1}}' => varsTemplate: it has an {{end}} too many or too few, or a stray {{else}}
        matchAny: [{}, {matchFeatures: [{feature: a.b, matchName: {op: In}}]}] => matchAny[1].matchFeatures[0] a.b: matchName: In takes at least one value, but has 0
        matchAny: [{}, {matchFeatures: [{feature: a.b, matchExpressions: {c: {op: InRegexp, value: [')']}}}]}] => matchAny[1].matchFeatures[0] a.b: c: the pattern ")" is invalid: a ) has no ("#;
    for [field, error] in rows(table) {
        assert_eq!(
            answer(&format!("[{{name: r, labels: {{a: b}}, {field}}}]")),
            ["r: label a=b", &format!("r: RuleInvalid: {error}")]
        );
    }
}

#[test]
fn a_mistake_that_fails_the_rule_is_reported_once() {
    let lines = answer("[{name: r, labelsTemplate: '{{nonesuch}}', matchAny: [{}]}]");
    assert_eq!(lines[1..], ["r: partial: it failed"]);
}

#[test]
fn doubt_spreads_to_the_rules_that_may_depend_on_a_failure() {
    // FAILS would set `x`. SETS sets `x` and `w`. RELAYS sets `z` if `x` is absent.
    let table = "
        SETS, FAILS => {x: {op: IsTrue}} => doubtful
        SETS, FAILS => {x: {op: IsFalse}} => doubtful
        SETS, FAILS => {x: {op: Exists}} => sound
        SETS, FAILS => {x: {op: DoesNotExist}} => sound
        SETS, FAILS => {w: {op: IsTrue}} => sound
        SETS, FAILS => {z: {op: DoesNotExist}} => sound
        SETS, FAILS => {x: {op: IsTrue}, w: {op: IsFalse}} => sound
        FAILS, SETS => {x: {op: IsTrue}} => sound
        FAILS, {} => {x: {op: Exists}} => doubtful
        FAILS, {} => {x: {op: DoesNotExist}} => doubtful
        # The feature itself would have existed.
        FAILS => {z: {op: DoesNotExist}} => doubtful
        FAILS => {z: {op: Exists}} => sound
        FAILS, RELAYS => {z: {op: Exists}} => doubtful
        FAILS, {}, RELAYS => {z: {op: IsTrue}} => doubtful
        FAILS, {}, RELAYS => {w: {op: IsTrue}} => sound
        SETS, TEMPLATED => {w: {op: IsTrue}} => doubtful
        SETS, TEMPLATED => {z: {op: Exists}} => doubtful
        TEMPLATED, SETS => {w: {op: IsTrue}} => sound
        SETS, {labels: 7} => {w: {op: IsTrue}} => doubtful";
    for [earlier, expressions, wanted] in rows(table) {
        let matchers =
            format!("matchFeatures: [{{feature: rule.matched, matchExpressions: {expressions}}}]");
        assert_eq!(status(earlier, &matchers), wanted, "{earlier}: {expressions}");
    }
}

#[test]
fn doubt_spares_a_rule_whose_outcome_is_settled_otherwise() {
    let table = "
        matchFeatures: [READS, {feature: no.such}] => sound
        matchFeatures: [READS, {feature: cpu.model}] => doubtful
        matchAny: [{matchFeatures: [READS]}, {}] => sound
        matchAny: [{matchFeatures: [READS]}, {}], varsTemplate: a=b => doubtful
        matchAny: [{matchFeatures: [READS]}, {matchFeatures: [{feature: no.such}]}] => doubtful
        matchAny: [{matchFeatures: [READS]}], matchFeatures: [{feature: no.such}] => sound
        matchFeatures: [{feature: rule.matched, matchName: {op: In, value: [x]}}] => doubtful
        matchFeatures: [{feature: rule.matched, matchName: {op: In, value: [z]}}] => sound
        matchFeatures: [{feature: rule.matched, matchName: {op: Exists}}] => sound
        matchFeatures: [{feature: rule.matched, matchName: {op: Exists}}], varsTemplate: a=b => doubtful
        labels: {a: '@rule.matched.x'} => doubtful
        labels: {a: '@rule.matched.w'} => sound";
    for [fields, wanted] in rows(table) {
        let reads = "{feature: Rule.Matched, matchExpressions: {x: {op: Exists}}}";
        let got = status("{vars: {w: v}}, FAILS", &fields.replace("READS", reads));
        assert_eq!(got, wanted, "{fields}");
    }
}

#[test]
fn a_doubtful_rule_still_sets_its_keys_but_settles_none() {
    let rules = format!(
        "[{{}}, {{name: r, labels: {{k: v}}, {FAULTY}}}, {{name: s, labels: {{k: v}},
          matchFeatures: [{{feature: rule.matched, matchExpressions: {{k: {{op: DoesNotExist}}}}}}]}}]"
    );
    let wanted = ["r: holds k: it failed", "r: partial: it failed", "s: label k=v"];
    assert_eq!(answer(&rules)[1..], [&wanted[..], &[&format!("s: {DOUBTFUL}")]].concat());
}

/// That of a rule with these fields, after the earlier rules.
fn status(earlier: &str, fields: &str) -> &'static str {
    let relays = "{vars: {z: 'true'},
        matchFeatures: [{feature: rule.matched, matchExpressions: {x: {op: DoesNotExist}}}]}";
    let earlier = earlier
        .replace("FAILS", &format!("{{vars: {{x: v}}, {FAULTY}}}"))
        .replace("TEMPLATED", &format!("{{varsTemplate: a=b, {FAULTY}}}"))
        .replace("SETS", "{vars: {x: 'true', w: 'true'}}")
        .replace("RELAYS", relays);
    let lines = answer(&format!("[{earlier}, {{name: r, {fields}}}]"));
    assert!(!lines.contains(&"r: partial: it failed".into()), "{lines:?}");
    if lines.contains(&format!("r: {DOUBTFUL}")) { "doubtful" } else { "sound" }
}
