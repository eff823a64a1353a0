use super::*;

const EVERY_OPTION: &str = "[{feature: kernel.config, matchName: {op: Exists}}]";

fn with_kernel_options() -> Fake {
    let option = |n| (format!("SOME_OPTION_{n:04}"), if n % 10 == 0 { "m" } else { "y" }.into());
    let mut node = Fake::usual();
    node.attributes.insert("kernel.config".into(), (0..3_000).map(option).collect());
    node
}

fn labels(prefix: &str, count: usize, value: &str) -> Strings {
    (0..count).map(|n| (format!("{prefix}{n}"), value.into())).collect()
}

fn failures(lines: &[String]) -> Vec<&String> {
    lines.iter().filter(|line| line.contains("RuleFailed")).collect()
}

#[track_caller]
fn assert_stopped<T: std::fmt::Debug>(result: Result<T, String>, limit: &str) {
    assert!(result.as_ref().is_err_and(|cause| cause.contains(limit)), "{limit}: {result:?}");
}

#[test]
fn a_runaway_template_is_stopped_by_a_limit_that_it_is_told() {
    let wrong: Vec<_> = rows(include_str!("runaways.txt"))
        .map(|[it, limit]| (it, limit, expand(&[r#"{{$s := repeat 10000 "a"}}k="#, it].concat())))
        .filter(|(_, limit, got)| !got.as_ref().is_err_and(|cause| cause.contains(limit)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_template_is_limited_in_length_and_shape() {
    let nested = |open: &str, close: &str| [open.repeat(101), close.repeat(101)].concat();
    for (template, limit) in [
        (" ".repeat(16_385), "16384 bytes"),
        (format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(101)), "100 times"),
        ((0..64).map(|n| format!("{{{{$v{n} := 1}}}}")).collect(), "64 variables"),
        (nested("{{if 1}}", "{{end}}"), "depth exceeded 100"),
        (["{{", &nested("(not ", ")"), "}}"].concat(), "depth exceeded 100"),
        (["{{range 500}}", &"{{if 0}}{{end}}".repeat(500), "{{end}}"].concat(), "10000000 fuel"),
    ] {
        assert_stopped(expand(&template), limit);
    }
    let loops = expand_on(&with_kernel_options(), EVERY_OPTION, "{{range 20001}}{{end}}");
    assert_stopped(loops, "20000 times");
}

#[test]
fn a_pattern_is_limited_in_size_and_work() {
    let mut node = Fake::usual();
    node.attributes.insert("long.text".into(), [("e".into(), "a".repeat(100_000))].into());
    for (pattern, limit) in [
        ("a".repeat(4_097), "4096 bytes"),
        ("((a{999}){999}){999}".into(), "4096 states"),
        ("(a)".repeat(65), "64 groups"),
        ("(a?){500}b".into(), "its share of the 70000000 fuel"),
    ] {
        let expressions = json!({"e": {"op": "InRegexp", "value": [pattern]}});
        let term = json!({"feature": "long.text", "matchExpressions": expressions});
        assert_stopped(matches(json!({"matchFeatures": [term]}), &node), limit);
    }
}

#[test]
fn runaways_starve_neither_a_modest_rule_nor_one_over_every_kernel_option() {
    let runaway = json!({"labelsTemplate": "{{range 1000000}}{{end}}", "matchAny": [{}]});
    let honest: Vec<Value> = yaml(
        r#"
        - {name: modest, labelsTemplate: "modest={{len .}}", matchAny: [{}]}
        - name: large
          labelsTemplate: |
            {{range .kernel.config}}{{if and (eq .Value "m") (hasPrefix "SOME" .Name)}}
            {{.Name | lower | replace "_" "-"}}=true{{end}}{{end}}
          matchFeatures:
          - {feature: kernel.config, matchName: {op: InRegexp, value: ["^(SOME|OTHER)_"]}}"#,
    );
    let engine = engine([vec![runaway; 40], honest].concat().into());
    let lines = lines(&engine.decide(&with_kernel_options(), false));
    assert_eq!(failures(&lines).len(), 40);
    assert!(lines.contains(&"modest: label modest=0".into()));
    assert_eq!(lines.iter().filter(|line| line.starts_with("large: label")).count(), 300);
}

#[test]
fn an_answer_does_not_depend_on_what_earlier_calls_compiled() {
    let template = format!("k={{{{regexMatch `a{{900}}` ``}}}}{}", " ".repeat(16_000));
    let engine = engine(vec![json!({"varsTemplate": template, "matchAny": [{}]}); 20].into());
    let decide = || lines(&engine.decide(&Fake::usual(), false));
    let first = decide();
    assert!((1..20).contains(&failures(&first).len()), "{first:?}");
    assert_eq!(decide(), first);
}

#[test]
fn a_rule_with_too_many_keys_fails_alone() {
    let rule = |name, count| json!({"name": name, "labels": labels(name, count, "v")});
    let rules = [("a", 1_001), ("b", 1_000), ("c", 1_000), ("d", 1_000), ("e", 600), ("f", 1)];
    let engine = engine(rules.map(|(name, count)| rule(name, count)).into());
    let lines = lines(&engine.decide(&Fake::usual(), false));
    assert_eq!(
        failures(&lines),
        [
            "a: RuleFailed: it yields more than the limit of 1000 keys",
            "e: RuleFailed: it would take the node past the limit of 3584 items",
        ]
    );
    assert!(lines.contains(&"a: holds everything: too many keys are in doubt to list them".into()));
    assert_eq!(lines.len(), 3_001 + 3);
}

#[test]
fn an_object_too_large_to_load_fails_alone() {
    let lists = [vec![json!({}); 10_000].into(), yaml("[{name: r, labels: {a: b}}]")];
    let engine = Engine::new(BareKeys::Kept, &objects("rules", &lists), &[]);
    assert_eq!(
        lines(&engine.decide(&Fake::usual(), false)),
        [
            "spec: RuleFailed: it needs more than its share of the 70000000 fuel for all rules",
            "spec: partial: it failed",
            "r: label a=b"
        ]
    );
}

#[test]
fn too_much_text_fails_alone() {
    let mut node = Fake::usual();
    node.attributes.insert("a.b".into(), [("c".into(), "v".repeat(300_000))].into());
    let engine = engine(json!([
        {"name": "r", "annotations": labels("r", 1, &"v".repeat(790_000))},
        {"name": "s", "labels": labels("s", 3, "@a.b.c")},
    ]));
    let lines = lines(&engine.decide(&node, false));
    let past = "it would take the node past the limit of 786432 bytes";
    assert_eq!(failures(&lines), [&format!("r: RuleFailed: {past}")]);
    assert!(lines.contains(&format!("s: ReferenceFailed: label s2: @a.b.c: {past}")));
}

#[test]
fn warnings_and_notes_give_way_to_keys() {
    let rules = [("a", 1_000), ("b", 1_000), ("c", 1_000), ("c", 500)];
    let rules = rules.map(|(prefix, count)| json!({"labels": labels(prefix, count, "v")}));
    let engine =
        engine(json!([&rules[..], &[json!({"taints": vec![json!({}); 50]}), json!(7)]].concat()));
    for is_explaining in [false, true] {
        let lines = lines(&engine.decide(&Fake::usual(), is_explaining));
        assert_eq!(lines.len(), 3_000 + 128 + 50 + 1);
        assert_eq!(failures(&lines).len(), 1);
    }
}
