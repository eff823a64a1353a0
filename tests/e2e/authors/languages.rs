//! The templates and the examples, in each language.

use nodeward_lab::Registry;

use super::*;

/// Compiling an interpreter takes long in a debug build.
const PATIENT: &str = "--policy-compile-time=10m";

const HOOKS: [&str; 4] = ["cidr", "labels", "drain-order", "node-health"];

/// Makes a project named after its hook. Returns its folder, and what `plugin new` printed.
fn template_passes_its_case(language: &str, hook: &str) -> (Workdir, String) {
    let dir = Workdir::new();
    if language == "go" {
        dir.install(&assets::program("go").unwrap());
    }
    let steps =
        dir.sh(&format!("nodeward plugin new --name {hook} --hook {hook} --lang {language}")).ok();
    let tested = dir.sh(&format!("nodeward plugin build; nodeward plugin test {PATIENT}")).ok();
    assert_says(tested, &["1 passed"]);
    (dir, steps)
}

/// Ships the `labels` template by the last step that `plugin new` prints, and sees it set a label.
fn the_printed_step_ships_the_labels_template(language: &str) -> Workdir {
    let (mut dir, steps) = template_passes_its_case(language, "labels");
    scenario(async |lab| {
        let registry = Registry::start().await.unwrap();
        let login = dir.home.path().join("config.json");
        registry.log_in(&login, "secret").unwrap();
        dir.point_at(lab);
        let step = steps.lines().last().unwrap().replace("REGISTRY", &registry.host);
        dir.sh(&step.replace(" |", &format!(" {PATIENT} |"))).ok();
        lab.api.patch(&format!("{CONFIG_MAPS}/labels"), json!({"data": {"mode": "enforce"}})).await;

        let mut large = Value::from(node("a"));
        large["status"]["capacity"]["cpu"] = "64".into();
        lab.api.create(large).await;
        let access =
            format!("--allow-registries={} --registry-config={}", registry.host, login.display());
        let flags = format!("--enforce=labels --disable=cidr,drain {QUICK} {PATIENT} {access}");
        let _controller = lab.controller(&flags).await;
        dir.sh("nodeward status --wait --timeout=10m").ok();
        assert_eq!(lab.labels().await["a"]["example.com/size"], "large");
    });
    dir
}

fn example_passes_its_cases(dir: &Workdir, name: &str) {
    let count = fs::read_dir(dir.path(name).join("cases")).unwrap().count();
    let tested = dir.sh(&format!("nodeward plugin test {name} {PATIENT}")).ok();
    assert_says(tested, &[&format!("{count} passed")]);
}

/// The tutorial runs the `labels` template in a controller.
#[test]
fn the_rust_templates_pass_their_cases() {
    for hook in HOOKS {
        template_passes_its_case("rust", hook);
    }
}

#[test]
fn a_rust_policy_has_the_same_bytes_in_any_folder() {
    let [first, second] = [(); 2].map(|()| template_passes_its_case("rust", "cidr").0);
    let wasm = fs::read(first.path("plugin.wasm")).unwrap();
    assert!(wasm == fs::read(second.path("plugin.wasm")).unwrap());
    let text = String::from_utf8_lossy(&wasm);
    assert!(text.contains("/crates/serde_json-"), "a dependency's files are named");
    for folder in [".cargo", ".rustup", first.home.path().to_str().unwrap()] {
        assert!(!text.contains(folder), "the module names {folder}");
    }
}

#[test]
fn the_cel_examples_pass_their_cases() {
    let dir = Workdir::new();
    for name in ["kernel-and-health", "node-problem-detector", "oldest-kubelet-first"] {
        dir.copy_example(name);
        let test = format!("cd {name}; nodeward plugin test builtin:cel --settings settings.yaml");
        assert_says(dir.sh(&test).ok(), &["1 passed"]);
    }
}

#[test]
fn the_rust_examples_pass_their_cases() {
    let dir = Workdir::new();
    for (name, wasm) in [
        ("numa-aligned", NUMA_ALIGNED),
        ("one-of-a-quorum", ONE_OF_A_QUORUM),
        ("rack-by-rack", RACK_BY_RACK),
        ("storage-healthy", STORAGE_HEALTHY),
    ] {
        dir.copy_example(name);
        dir.write(&format!("{name}/plugin.wasm"), wasm);
        example_passes_its_cases(&dir, name);
    }
}

const GO_VET: &str = "GOOS=wasip1 GOARCH=wasm go vet . nodeward.io/sdk/policy";

#[test]
#[ignore = "needs Go and docker-registry: cargo xtask test --full"]
fn the_go_templates_pass_their_cases_and_one_runs_in_a_controller() {
    let [cidr, drain_order, health] =
        ["cidr", "drain-order", "node-health"].map(|it| template_passes_its_case("go", it).0);
    let dir = the_printed_step_ships_the_labels_template("go");
    for project in [&cidr, &drain_order, &health, &dir] {
        project.sh(GO_VET).ok();
    }
    gets_through_a_large_fleet_with_the_default_limits(&drain_order);
    sees_the_requests_time_on_the_wall_clock(&drain_order);

    for (settings, error) in [
        ("minCores: 8", "settings.yaml: json: unknown field \"minCores\""),
        ("minCpus: many", "settings.yaml: minCpus: expected float64, found string"),
    ] {
        dir.write("wrong.yaml", settings);
        assert_says(
            dir.fails("nodeward plugin pack --settings wrong.yaml --push localhost:1/a"),
            &[error],
        );
    }
    dir.write("policy.go", dir.read("policy.go").replace("cpus.IsNone()", "cpus.Some() < 0"));
    let failed = dir.fails("nodeward plugin build; nodeward plugin test");
    assert_says(failed, &["panic: tag mismatch (policy.go:"]);
}

/// Every language's own clock reads the same WASI function.
fn sees_the_requests_time_on_the_wall_clock(dir: &Workdir) {
    let source = dir.read("policy.go").replace("\"slices\"", "\"slices\"\n\t\"time\"");
    let reason = "time.Now().UTC().Format(time.RFC3339)";
    dir.write("policy.go", source.replace("\"it has the label \"+label", reason));
    dir.write("now.yaml", "kind: Case\nnow: 2026-03-06T12:34:56Z\n");
    let run = "nodeward plugin build; nodeward plugin run -f cases/basic.yaml -f now.yaml";
    assert_says(dir.sh(run).ok(), &["held waits (2026-03-06T12:34:56Z)"]);
}

/// Go's collector runs in the middle of calls to the host, and drops handles of earlier calls.
fn gets_through_a_large_fleet_with_the_default_limits(dir: &Workdir) {
    let pools = (0..8).map(|n| {
        pool(&format!("p{n}"), json!({"nodeSelector": {"matchLabels": {"pool": n.to_string()}}}))
    });
    let nodes = (0..8000).map(|n| node(format!("n{n}")).label("pool", &(n % 8).to_string()).into());
    dir.write("fleet.json", Value::from_iter(pools.chain(nodes)).to_string());
    let answers = dir.sh("nodeward plugin run -f fleet.json").ok();
    assert_eq!(answers.matches("goes as number").count(), 8000);
}

#[test]
#[ignore = "needs componentize-js: cargo xtask test --full"]
fn the_javascript_templates_pass_their_cases() {
    for hook in HOOKS {
        template_passes_its_case("js", hook);
    }
}

#[test]
#[ignore = "needs componentize-py and docker-registry: cargo xtask test --full"]
fn the_python_templates_pass_their_cases_and_the_printed_step_ships_one() {
    for hook in ["cidr", "drain-order", "node-health"] {
        template_passes_its_case("python", hook);
    }
    the_printed_step_ships_the_labels_template("python");
}

#[test]
#[ignore = "needs componentize-js and docker-registry: cargo xtask test --full"]
fn the_controller_pulls_the_javascript_example_and_follows_it() {
    let built = Workdir::new();
    built.copy_example("range-by-zone");
    built.sh("nodeward plugin build range-by-zone").ok();
    example_passes_its_cases(&built, "range-by-zone");

    upstream_scenario(async |lab| {
        const ZONE: &str = "topology.kubernetes.io/zone";
        for (zone, cidr) in [("east", "10.1.0.0/16"), ("west", "10.2.0.0/16")] {
            let mut range = ipv4_range(zone, cidr);
            range["metadata"]["labels"] = json!({ZONE: zone});
            lab.api.create(range).await;
        }
        let (dir, registry) = (Workdir::at(lab), Registry::start().await.unwrap());
        let (host, login) = (&registry.host, dir.path("login.json"));
        registry.log_in(&login, "secret").unwrap();
        let common = format!("{PATIENT} --registry-config={}", login.display());
        let project = built.path("range-by-zone");
        let pack = format!("nodeward plugin pack {} --push {host}/zones", project.display());
        dir.sh(&format!("{pack} {common} | kubectl apply -f -")).ok();

        let flags = format!("--cidr-policy=range-by-zone --allow-registries={host} {common}");
        let _controller = enforcing(lab, &flags).await;
        dir.sh("nodeward status --wait --timeout=10m").ok();
        assert_eq!(join(lab, node("a").label(ZONE, "west")).await, "10.2.0.0/24");
        assert_eq!(join(lab, node("b").label(ZONE, "east")).await, "10.1.0.0/24");
    });
}

#[test]
#[ignore = "needs componentize-py: cargo xtask test --full"]
fn the_controller_reads_the_python_example_from_a_file_and_follows_it() {
    let built = Workdir::new();
    built.copy_example("young-jobs");
    built.sh("nodeward plugin build young-jobs").ok();
    example_passes_its_cases(&built, "young-jobs");

    scenario(async |lab| {
        let source = format!("file://{}", built.path("young-jobs/plugin.wasm").display());
        let policy = policy_config_map("drain-order", "jobs", json!({"source": source}), None);
        let account = service_account("default");
        lab.api.create_all([policy, account, pool("all", json!({"policies": ["jobs"]}))]).await;
        lab.api.join(node("a")).await;
        let mut job = pod("batch", "batch", "a");
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "batch", "uid": "1", "controller": true});
        job["metadata"]["ownerReferences"] = json!([owner]);
        let created = lab.api.create(job).await["metadata"]["creationTimestamp"].take();
        let running = json!({"status": {"phase": "Running", "startTime": created}});
        lab.api.patch("/api/v1/namespaces/default/pods/batch/status", running).await;

        lab.allow_cordons(1);
        let flags = format!(
            "--enforce=drain --disable=cidr,labels {QUICK} {PATIENT} --allow-files={}",
            built.path("").display()
        );
        let _controller = lab.controller(&flags).await;
        Workdir::at(lab).sh("nodeward status --wait --timeout=10m").ok();
        lab.api.create(drain_request("a", "a")).await;
        until("the job is left to finish", async || {
            let request = lab.api.get(&format!("{REQUESTS}/a")).await;
            request["status"].to_string().contains("young jobs are running")
        })
        .await;
        assert_eq!(lab.cordons().await, ["a"]);
        assert_eq!(lab.proxy.seen(|request| request.path.ends_with("/eviction")).len(), 0);
    });
}
