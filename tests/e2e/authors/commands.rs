//! Each command's output and errors, on modules that are built already.

use super::*;

const RANGE: &str =
    "kind: ClusterCIDR\nmetadata: {name: main}\nspec: {ipv4: 10.1.0.0/16, perNodeHostBits: 8}\n";

/// A folder with the unruly policy, and a case of one node that behaves so.
fn unruly(misbehave: &str) -> Workdir {
    let dir = Workdir::new();
    dir.write("plugin.yaml", "{name: mine, hook: cidr, language: rust}");
    dir.write("plugin.wasm", UNRULY_POLICY);
    let node = format!("kind: Node\nmetadata: {{name: a, labels: {{misbehave: '{misbehave}'}}}}\n");
    dir.write("cases/a.yaml", format!("# Kept.\n{node}---\n{RANGE}"));
    dir
}

/// A module of about this size, which gzip cannot shrink.
fn module_of_size(kilobytes: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let stamps = 0..kilobytes * 1024 / 4;
    let mut wasm = Handmade::giving(24).build();
    stamps.for_each(|_| wasm.extend(stamped(&[], random.u32(..))));
    wasm
}

#[test]
fn new_leaves_a_folder_that_is_in_use_alone() {
    let dir = Workdir::new();
    dir.write("mine/notes.txt", "keep");
    assert_says(dir.fails("nodeward plugin new mine --hook cidr"), &["mine is not empty"]);
    assert_eq!(dir.sh("ls -A mine").ok(), "notes.txt\n");
    assert_says(dir.fails("nodeward plugin new 'Bad!' --hook cidr"), &["bad!", "--name"]);
    assert_says(dir.fails("nodeward plugin build mine"), &["plugin.yaml", "plugin new"]);
    dir.sh("nodeward plugin new My_Policy --hook cidr").ok();
    assert_says(dir.read("My_Policy/plugin.yaml"), &["name: my-policy"]);
    assert_says(dir.fails("nodeward plugin test My_Policy"), &["run `nodeward plugin build`"]);
}

#[test]
fn inspect_says_what_a_module_is_and_why_it_is_refused() {
    let dir = unruly("");
    let good = dir.sh("nodeward plugin inspect").ok();
    assert_says(good, &["cidr", "0.1.1", "nodeward:policy/nodes@0.1.1", "KiB", "Accepted:  yes"]);
    for (wasm, cause) in [
        (Handmade::giving(24).importing_http().build(), "wasi:http"),
        (Handmade::giving(24).for_contract("0.2.0").build(), "0.2.0"),
        (UNRULY_POLICY[..999].into(), "cut short"),
    ] {
        dir.write("bad.wasm", wasm);
        let said = dir.fails("nodeward plugin inspect bad.wasm");
        assert_says(said, &["Accepted:  no", cause, "does not accept bad.wasm"]);
    }
}

#[test]
fn run_prints_the_answer_the_log_and_the_cost_as_text() {
    let chatty = unruly("flood-log").sh("nodeward plugin run -f cases/a.yaml").ok();
    let parts = ["10.1.0.0/24", "it is the first", r"log warn: chatter\nforged"];
    assert_says(&chatty, &parts);
    assert_says(&chatty, &["fuel", "µs", "memory"]);

    let failed = unruly("error").fails("nodeward plugin run -f cases/a.yaml");
    assert_says(&failed, &[r"not\ntoday", "policy mine failed"]);
    assert!(!failed.contains('\x1b'));
    assert_says(unruly("panic").fails("nodeward plugin run -f cases"), &["no thanks, a"]);
}

#[test]
fn test_shows_a_diff_and_update_changes_only_what_is_expected() {
    let dir = unruly("");
    let written = dir.read("cases/a.yaml");
    assert_says(dir.fails("nodeward plugin test"), &["it expects nothing yet", "--update"]);
    assert_says(dir.sh("nodeward plugin test --update").ok(), &["1 updated"]);
    assert_says(dir.sh("nodeward plugin test").ok(), &["1 passed"]);

    dir.write("settings.yaml", "length: 26");
    dir.write("cases/broken.yaml", "kind: Case\nnoww: 1\n");
    let failed = dir.fails("nodeward plugin test");
    assert_says(&failed, &["cases/broken.yaml", "noww", "2 cases failed"]);
    let has = |sign: char, cidr: &str| {
        failed.lines().any(|line| line.trim_start().starts_with(sign) && line.contains(cidr))
    };
    assert!(has('-', "10.1.0.0/24") && has('+', "10.1.0.0/26"), "{failed}");

    dir.fails("nodeward plugin test --update");
    let updated = dir.read("cases/a.yaml");
    assert!(updated.starts_with(&written) && !updated.contains("/24"), "{updated}");
    assert_eq!(dir.read("cases/broken.yaml"), "kind: Case\nnoww: 1\n");
}

#[test]
fn pack_refuses_what_the_controller_would() {
    let dir = unruly("");
    dir.write("settings.yaml", "length: long");
    let Ran { code, stdout, stderr } = dir.sh("nodeward plugin pack");
    assert_eq!((code, &*stdout), (Some(1), ""));
    assert_says(stderr, &["would refuse policy mine", "length"]);
    let slip = dir.fails("mv settings.yaml settings.yml; nodeward plugin pack");
    assert_says(slip, &["settings.yml should be named settings.yaml"]);
}

#[test]
fn pack_says_when_it_needs_a_server_side_apply_or_a_registry() {
    scenario(async |lab| {
        let dir = Workdir::at(lab);
        for (name, kilobytes) in [("small", 100), ("large", 300), ("huge", 1100)] {
            dir.write(&format!("{name}.wasm"), module_of_size(kilobytes));
        }
        let small = dir.sh("nodeward plugin pack small.wasm --mode off | kubectl apply -f -");
        assert_eq!((small.code, &*small.stderr), (Some(0), ""));

        let large = dir.fails("nodeward plugin pack large.wasm | kubectl apply -f -");
        assert_says(large, &["use `kubectl apply --server-side`", "Too long"]);
        dir.sh("nodeward plugin pack large.wasm | kubectl apply --server-side -f -").ok();
        assert_says(dir.fails("nodeward plugin pack huge.wasm"), &["1 MiB", "--push"]);
    });
}

#[test]
fn kubectl_reads_packed_settings_that_begin_with_a_tab() {
    scenario(async |lab| {
        let dir = Workdir::at(lab);
        dir.write("mine.wasm", UNRULY_POLICY);
        for settings in ["\t\nlength: 24\n", "\n\t# A comment.\nlength: 25\n"] {
            dir.write("mine.yaml", settings);
            let pack = "nodeward plugin pack mine.wasm --settings mine.yaml";
            let apply = r"kubectl apply --server-side -f - -o jsonpath='{.data.settings\.yaml}'";
            assert_eq!(dir.sh(&format!("{pack} | {apply}")).ok(), settings);
        }
    });
}

#[test]
fn plan_shows_how_a_candidate_differs_from_the_running_policy() {
    scenario(async |lab| {
        lab.api.create_all([node("a"), node("b").label("misbehave", "panic")]).await;
        lab.api.create(policy(json!({}), Some(&Handmade::giving(25).build()))).await;
        let dir = Workdir::at(lab);
        dir.write("new.wasm", UNRULY_POLICY);
        let plan = "nodeward plan --cluster-cidr=10.0.0.0/8 --cidr-policy=mine";
        let planned = dir.sh(&format!("{plan} --policy new.wasm --name mine")).exits(3).ok();
        let parts = ["differs on 1 and fails on 1 of 2 nodes", "10.0.0.0/25", "10.0.0.0/24"];
        assert_says(&planned, &parts);
        assert_says(&planned, &["would be refused", "no thanks, b"]);
    });
}

#[test]
fn a_case_expects_a_failure_by_its_reason_whatever_the_limit() {
    let dir = unruly("loop");
    assert_says(dir.fails("nodeward plugin test"), &["node a: it ran out of fuel"]);
    assert_says(dir.sh("nodeward plugin test --update").ok(), &["error: PolicyOutOfFuel"]);
    dir.sh("nodeward plugin test --policy-fuel=1M").ok();
}

#[test]
fn commands_take_the_limits_of_the_running_controller() {
    scenario(async |lab| {
        lab.api.create(node("a").label("misbehave", "toil")).await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/8 --policy-fuel=2M").await;
        lab.served("a").await;
        condition_is(lab, "Ready", "True").await;
        let dir = Workdir::at(lab);
        dir.write("mine.wasm", UNRULY_POLICY);
        assert_says(dir.fails("nodeward plugin run mine.wasm"), &["--policy-fuel is 2000000"]);
        dir.sh("nodeward plugin run mine.wasm --policy-fuel=1G").ok();
    });
}

#[test]
fn run_asks_a_paused_pool_only_about_the_nodes_that_are_requested() {
    let nodes = ["a", "b", "c", "d"].map(|name| Value::from(node(name)));
    let others =
        [pool("all", json!({"paused": true})), drain_request("a", "a"), drain_request("b", "b")];
    let objects = Value::from_iter(nodes.into_iter().chain(others)).to_string();
    let answers = offline("plugin run builtin:spread -f -", objects).ok();
    assert_eq!(answers.matches("goes as number").count(), 2, "{answers}");
}
