//! The templates and the examples, in each language.

use nodeward_lab::Registry;

use super::*;

/// Compiling an interpreter takes long in a debug build.
const PATIENT: &str = "--policy-compile-time=10m";

fn template_passes_its_case(language: &str, hook: &str) -> Desk {
    let desk = Desk::new();
    desk.sh(&format!("nodeward plugin new --name {hook} --hook {hook} --lang {language}")).ok();
    let tested = desk.sh(&format!("nodeward plugin build; nodeward plugin test {PATIENT}")).ok();
    assert_says(tested, &["1 passed"]);
    desk
}

fn example_passes_its_cases(desk: &Desk, name: &str) {
    let count = fs::read_dir(desk.path(name).join("cases")).unwrap().count();
    let tested = desk.sh(&format!("nodeward plugin test {name} {PATIENT}")).ok();
    assert_says(tested, &[&format!("{count} passed")]);
}

/// The tutorial uses the third.
#[test]
fn the_rust_templates_pass_their_cases() {
    for hook in ["cidr", "drain-order"] {
        template_passes_its_case("rust", hook);
    }
}

#[test]
fn the_rust_examples_pass_their_cases() {
    let desk = Desk::new();
    for (name, wasm) in [
        ("numa-aligned", NUMA_ALIGNED),
        ("rack-by-rack", RACK_BY_RACK),
        ("storage-healthy", STORAGE_HEALTHY),
    ] {
        desk.copy_example(name);
        desk.write(&format!("{name}/plugin.wasm"), wasm);
        example_passes_its_cases(&desk, name);
    }
}

#[test]
#[ignore = "needs componentize-js: cargo xtask test --full"]
fn a_javascript_template_passes_its_case() {
    template_passes_its_case("js", "labels");
}

#[test]
#[ignore = "needs componentize-py: cargo xtask test --full"]
fn a_python_template_passes_its_case() {
    template_passes_its_case("python", "cidr");
}

#[test]
#[ignore = "needs componentize-js and docker-registry: cargo xtask test --full"]
fn the_controller_pulls_the_javascript_example_and_follows_it() {
    let built = Desk::new();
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
        let (desk, registry) = (Desk::at(lab), Registry::start().await.unwrap());
        let (host, login) = (&registry.host, desk.path("login.json"));
        registry.log_in(&login, "secret").unwrap();
        let common = format!("{PATIENT} --registry-config={}", login.display());
        let project = built.path("range-by-zone");
        let pack = format!("nodeward plugin pack {} --push {host}/zones", project.display());
        desk.sh(&format!("{pack} {common} | kubectl apply -f -")).ok();

        let flags = format!("--cidr-policy=range-by-zone --allow-registries={host} {common}");
        let _controller = enforcing(lab, &flags).await;
        desk.sh("nodeward status --wait --timeout=10m").ok();
        assert_eq!(join(lab, node("a").label(ZONE, "west")).await, "10.2.0.0/24");
        assert_eq!(join(lab, node("b").label(ZONE, "east")).await, "10.1.0.0/24");
    });
}

#[test]
#[ignore = "needs componentize-py: cargo xtask test --full"]
fn the_controller_reads_the_python_example_from_a_file_and_follows_it() {
    let built = Desk::new();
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
        let flags = format!("--enforce=drain --disable=cidr,labels {QUICK} {PATIENT}");
        let _controller = lab.controller(&flags).await;
        Desk::at(lab).sh("nodeward status --wait --timeout=10m").ok();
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
