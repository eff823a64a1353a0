use super::*;

fn explained(rules: &str, node: &Fake) -> Vec<String> {
    lines(&engine(yaml(rules)).decide(node, true))
}

#[test]
fn a_miss_says_what_was_wanted_and_what_the_node_has() {
    let table = r#"
        {feature: no.such} => no.such: the node does not have this feature
        {feature: cpu.model, matchExpressions: {vendor: {op: In, value: [AMD, ARM]}}} => cpu.model: wants vendor In ["AMD", "ARM"], but the node has "Intel"
        {feature: kernel.version, matchExpressions: {full: {op: Ge, value: ['7'], type: version}}} => kernel.version: wants full Ge version ["7"], but the node has "6.5.0-14-generic"
        {feature: cpu.cpuid, matchExpressions: {SGX: {op: Exists}}} => cpu.cpuid: wants SGX Exists, but the node has no such element
        {feature: cpu.cpuid, matchExpressions: {AVX: {op: IsTrue}}} => cpu.cpuid: wants AVX IsTrue, but the node has it as a flag
        {feature: cpu.cpuid, matchName: {op: InRegexp, value: [^AMX]}} => cpu.cpuid: no element's name satisfies InRegexp ["^AMX"]
        {feature: empty.instances, matchExpressions: {}} => empty.instances: the node has no instances
        {feature: pci.device, matchExpressions: {class: {op: In, value: ['0200']}, vendor: {op: In, value: [10de]}}} => pci.device: wants an instance with class In ["0200"], vendor In ["10de"], but the closest of 3 has vendor "15b3""#;
    for [term, why] in rows(table) {
        let rules = format!("[{{name: r, matchFeatures: [{{feature: cpu.model}}, {term}]}}]");
        let wanted = format!("r: note: did not match: matchFeatures[1] {why}");
        assert_eq!(explained(&rules, &Fake::usual()), [wanted]);
    }
}

#[test]
fn a_miss_of_match_any_covers_each_branch() {
    let rules =
        "[{name: r, matchAny: [{matchFeatures: [{feature: a}]}, {matchFeatures: [{feature: b}]}]}]";
    assert_eq!(
        explained(rules, &Fake::usual()),
        ["r: note: no branch matched: \
          matchAny[0].matchFeatures[0] a: the node does not have this feature; \
          matchAny[1].matchFeatures[0] b: the node does not have this feature"]
    );
}

#[test]
fn each_key_has_a_reason_and_a_loser_has_a_note() {
    let rules =
        "[{name: r, labels: {a: v, b: '@cpu.model.id'}, labelsTemplate: c=v, matchAny: [{}]}]";
    assert_eq!(
        explained(rules, &Fake::requesting("[{a: v, d: v}]")),
        [
            "NodeFeature spec.labels: note: label a lost to rule r of NodeFeatureRule a",
            "NodeFeature spec.labels: label d=v (requested)",
            "r: label a=v (matched)",
            "r: label b=143 (from @cpu.model.id)",
            "r: label c=v (from its template)",
        ]
    );
}
