use super::*;

#[test]
fn a_term_yields_what_it_matched() {
    for [term, wanted] in rows(include_str!("terms.txt")) {
        let got = match expand_on(&Fake::usual(), &format!("[{term}]"), "={{.}}").as_deref() {
            Ok([data]) => data[1..].to_owned(),
            Ok(_) => "false".into(),
            Err(_) => "error".into(),
        };
        assert_eq!(got, wanted, "{term}");
    }
}

#[test]
fn terms_and_branches_stop_as_soon_as_they_can() {
    let table = "
        {} => Ok(true)
        {matchFeatures: [], matchAny: []} => Ok(true)
        {matchFeatures: [TRUE, TRUE]} => Ok(true)
        {matchFeatures: [TRUE, FALSE]} => Ok(false)
        {matchFeatures: [FALSE, FAULTY]} => Ok(false)
        {matchFeatures: [FAULTY, FALSE]} => Err(())
        {matchAny: [{}]} => Ok(true)
        {matchAny: [{matchFeatures: [FALSE]}, {matchFeatures: [TRUE]}]} => Ok(true)
        {matchAny: [{matchFeatures: [FALSE]}], matchFeatures: [FAULTY]} => Ok(false)
        {matchAny: [{matchFeatures: [TRUE]}], matchFeatures: [FALSE]} => Ok(false)
        {matchAny: [{matchFeatures: [FAULTY]}, {}]} => Err(())
        {matchAny: [{}, {matchFeatures: [FAULTY]}]} => Ok(true)
        {matchAny: [{}, {matchFeatures: [FAULTY]}], varsTemplate: ''} => Ok(true)
        {matchAny: [{}, {matchFeatures: [FAULTY]}], varsTemplate: a=b} => Err(())
        {matchAny: [{}], matchFeatures: [FALSE], varsTemplate: no-equals} => Err(())";
    for [rule, wanted] in rows(table) {
        let terms = rule
            .replace("TRUE", "{feature: cpu.model}")
            .replace("FALSE", "{feature: no.such}")
            .replace("FAULTY", "{feature: cpu.model, matchName: {op: Near}}");
        let got = matches(yaml(&terms), &Fake::usual()).map_err(drop);
        assert_eq!(format!("{got:?}"), wanted, "{rule}");
    }
}

#[test]
fn a_false_expression_beats_a_faulty_one_in_either_order() {
    for (term, wanted) in [
        ("{feature: cpu.model, matchExpressions: {a: {op: Exists}, id: {op: In}}}", false),
        ("{feature: cpu.model, matchExpressions: {id: {op: In}, z: {op: Exists}}}", false),
        (
            "{feature: pci.device, matchExpressions:
              {vfs: {op: Gt, value: ['0']}, vendor: {op: In, value: [10de]}}}",
            true,
        ),
    ] {
        let rule = yaml(&format!("{{matchFeatures: [{term}]}}"));
        assert_eq!(matches(rule, &Fake::usual()), Ok(wanted), "{term}");
    }
}

#[test]
fn rule_matched_is_absent_until_a_rule_has_finished() {
    let asks =
        "matchFeatures: [{feature: rule.matched, matchExpressions: {x: {op: DoesNotExist}}}]";
    let rules =
        format!("[{{name: a, labels: {{a: b}}, {asks}}}, {{name: b, labels: {{b: c}}, {asks}}}]");
    assert_eq!(answer(&rules), ["b: label b=c"]);
}

#[test]
fn rule_matched_holds_labels_then_vars_as_written_across_objects() {
    let first = yaml("[{labels: {both: label, ref: '@cpu.model.id'}, vars: {both: var}}]");
    let second = yaml(
        "[{name: r, labelsTemplate: 'x/all={{range .rule.matched}}{{.Name}}:{{.Value}} {{end}}',
           matchFeatures: [{feature: rule.matched, matchName: {op: Exists}}]}]",
    );
    let engine = Engine::new(BareKeys::Prefixed, &objects("rules", &[first, second]), &[]);
    let mut node = Fake::requesting("[{requested: x}]");
    node.attributes.insert("rule.matched".into(), yaml("{both: published, own: x}"));
    let lines = lines(&engine.decide(&node, false));
    assert_eq!(lines.last().unwrap(), "r: label x/all=both:var own:x ref:@cpu.model.id");
}

#[test]
fn a_node_without_features_still_gets_rules_without_matchers() {
    let rules =
        yaml("[{name: a, labels: {a: b}}, {labels: {c: d}, matchFeatures: [{feature: a.b}]}]");
    assert_eq!(lines(&engine(rules).decide(&Fake::default(), false)), ["a: label a=b"]);
}
