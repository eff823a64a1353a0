use super::*;
use crate::template::function_names;

const FUNCTIONS: &str = include_str!("functions.txt");

#[test]
fn the_language_and_its_functions_do_as_in_go() {
    for [template, wanted] in rows(FUNCTIONS) {
        match expand(&format!("k={template}")) {
            Ok(labels) => assert_eq!(labels, [format!("k={wanted}")], "{template}"),
            Err(cause) => assert_eq!("(error)", wanted, "{template}: {cause}"),
        }
    }
}

#[test]
fn every_function_is_in_that_table() {
    let actions = rows(FUNCTIONS).map(|[template, _]| template);
    let words: Vec<_> = actions.flat_map(|it| it.split(|c: char| !c.is_alphanumeric())).collect();
    for name in function_names().filter(|name| !name.starts_with('#')) {
        assert!(words.contains(&name), "{name}");
    }
}

#[test]
fn output_is_read_as_trimmed_lines_cut_at_the_first_equals_sign() {
    let labels = expand("\n  a = b=c \r\n\nd=1\nd=\n").unwrap();
    assert_eq!(labels, ["a = b=c", "d="]);
}

#[test]
fn an_error_says_what_is_wrong() {
    for (template, wanted) in [
        ("a=b\nbare", r#"the line "bare" has no ="#),
        ("a={{.usb}}", "map has no entry for key: usb"),
        ("\na={{env `HOME`}}", "line 2: the function env is not one that nodeward has"),
        ("a={{now}}", "line 1: the function now is not one that nodeward has"),
        ("a={{upper 1}}", "upper: argument 1 has type int, not string"),
        ("a={{fail `no GPU`}}", "fail: no GPU"),
        (
            r"a={{regexMatch `\pL` `a`}}",
            r#"regexMatch: the pattern "\pL" has a Unicode class, which is unsupported"#,
        ),
        (
            r"a={{regexMatch `\101` `A`}}",
            r#"regexMatch: the pattern "\101" has an octal escape, which is unsupported"#,
        ),
    ] {
        assert_eq!(expand(template), Err(wanted.into()));
    }
}

#[test]
fn with_only_match_any_a_template_runs_once_for_each_matching_branch() {
    let rules = r#"
    - name: r
      labelsTemplate: |
        {{range .pci.device}}{{.vendor}}={{len $.pci.device}}
        last={{.vendor}}{{end}}
      matchAny:
      - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [15b3]}}}]
      - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [none]}}}]
      - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}]
    "#;
    assert_eq!(answer(rules), ["r: label 10de=1", "r: label 15b3=1", "r: label last=10de"]);
}

#[test]
fn two_terms_on_one_feature_show_the_elements_of_both() {
    let terms = "
    - {feature: pci.device, matchExpressions: {vendor: {op: In, value: [15b3]}}}
    - {feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de, 15b3]}}}";
    let labels = expand_on(&Fake::usual(), terms, "k={{range .pci.device}}{{.vendor}},{{end}}");
    assert_eq!(labels.unwrap(), ["k=15b3,10de,15b3,"]);
}

#[test]
fn a_run_sees_only_its_own_terms_and_static_keys_win() {
    let rules = "
    - name: r
      labels: {fixed: static}
      labelsTemplate: |
        {{range $domain, $_ := .}}{{$domain}}={{len $}}
        last={{$domain}}{{end}}
        fixed=template
      varsTemplate: var=template
      matchAny: [{matchFeatures: [{feature: pci.device}]}]
      matchFeatures: [{feature: cpu.model}]
    - {name: s, labels: {seen: '@rule.matched.var'}}";
    let wanted = ["cpu=1", "fixed=static", "last=cpu", "pci=1"].map(|it| format!("r: label {it}"));
    assert_eq!(answer(rules), [&wanted[..], &["s: label seen=template".into()]].concat());
}

#[test]
fn a_rule_without_matchers_never_runs_its_templates() {
    assert_eq!(answer("[{name: r, labels: {a: b}, labelsTemplate: c=d}]"), ["r: label a=b"]);
}

#[test]
fn a_feature_without_a_dot_is_filed_in_lower_case_under_an_empty_name() {
    let node = yaml("flags: {plain: []}");
    assert_eq!(
        expand_on(&node, "[{feature: Plain}]", "k={{.}}").unwrap(),
        ["k=map[plain:map[:[]]]"]
    );
}
