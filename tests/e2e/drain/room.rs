//! Whether the pods that a drain evicts would fit on other nodes.

use super::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A node that is in service, and has room for this many CPUs.
fn machine(name: &str, cpus: u32) -> Value {
    let mut node = Value::from(node(name).label("host", name));
    node["status"]["allocatable"] = json!({"cpu": cpus.to_string(), "pods": "110"});
    node
}

fn needing(name: &str, node: &str, cpus: u32) -> Value {
    let mut pod = owned_pod(name, "ReplicaSet", node);
    pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpus.to_string()}});
    pod
}

fn edited(mut object: Value, fields: Value) -> Value {
    fields.as_object().unwrap().iter().for_each(|(key, it)| object["spec"][key] = it.clone());
    object
}

/// Binds a pod as the scheduler does. One that is created with its node would be replaced there.
async fn schedule(lab: &Lab, mut pod: Value) {
    let (name, node) = (pod["metadata"]["name"].clone(), pod["spec"]["nodeName"].take());
    pod["spec"].as_object_mut().unwrap().remove("nodeName");
    lab.api.create(pod).await;
    let binding = json!({"metadata": {"name": name}, "target": {"name": node}});
    let post = format!("create --raw {}/binding -f -", pod_path(name.as_str().unwrap()));
    tool(lab, "kubectl", &post, &binding.to_string()).ok();
}

fn plan(drain: &str, objects: impl IntoIterator<Item = Value>) -> Value {
    let objects = Value::from_iter(objects).to_string();
    offline(&format!("plan -f - --drain {drain} -o json"), objects).json()["drain"].take()
}

fn left_pending(plan: &Value) -> Vec<&str> {
    plan["leftPending"].as_array().unwrap().iter().map(|it| it["pod"].as_str().unwrap()).collect()
}

#[test]
fn plan_names_a_pod_that_no_other_node_would_take() {
    let on_host = |host| json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": "host", "operator": "In", "values": [host]}]}]}}}});
    let beside = |kind: &str, app| json!({"affinity": {kind: {REQUIRED: [{"topologyKey": "host", "labelSelector": {"matchLabels": {"app": app}}}]}}});
    let tainted = |effect| json!({"taints": [{"key": "gpu", "effect": effect}]});
    let none = || json!({});
    // Node b has two CPUs free, and runs the pod `db`.
    for (cpus, pod, other_node, fits) in [
        (2, none(), none(), true),
        (3, none(), none(), false),
        (2, json!({"overhead": {"cpu": "100m"}}), none(), false),
        (1, json!({"resources": {"requests": {"cpu": "3"}}}), none(), false),
        (1, json!({"nodeSelector": {"host": "b"}}), none(), true),
        (1, json!({"nodeSelector": {"host": "a"}}), none(), false),
        (1, on_host("b"), none(), true),
        (1, on_host("a"), none(), false),
        (1, beside("podAffinity", "db"), none(), true),
        (1, beside("podAffinity", "cache"), none(), false),
        (1, beside("podAntiAffinity", "cache"), none(), true),
        (1, beside("podAntiAffinity", "db"), none(), false),
        (1, none(), tainted("PreferNoSchedule"), true),
        (1, none(), tainted("NoSchedule"), false),
        (
            1,
            json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]}),
            tainted("NoSchedule"),
            true,
        ),
        (1, none(), json!({"unschedulable": true}), false),
    ] {
        let case = format!("{cpus} CPUs, {pod}, {other_node}");
        let objects = [
            pool("only-a", json!({"nodeSelector": {"matchLabels": {"host": "a"}}})),
            machine("a", 8),
            edited(machine("b", 4), other_node),
            edited(needing("web", "a", cpus), pod),
            needing("db", "b", 2),
        ];
        assert_eq!(left_pending(&plan("only-a", objects)).is_empty(), fits, "{case}");
    }
}

#[test]
fn nodes_that_are_out_together_need_room_together() {
    let fleet = |at_once: u32| {
        let spare = json!({"matchExpressions": [{"key": "host", "operator": "NotIn", "values": ["spare"]}]});
        let machines = ["a", "b", "spare"].map(|name| machine(name, 4));
        let others = [
            needing("x", "a", 3),
            needing("y", "b", 3),
            pool("all", json!({"nodeSelector": spare, "maxParallel": at_once})),
        ];
        plan("all", machines.into_iter().chain(others))
    };
    assert_eq!(left_pending(&fleet(1)), [""; 0]);
    assert_eq!(left_pending(&fleet(2)), ["default/y"]);
}

#[test]
fn a_pod_that_moved_to_a_node_of_the_same_wave_has_to_move_again() {
    let all = pool("all", json!({"maxParallel": 2}));
    let plan = plan("all", [all, machine("a", 4), machine("b", 4), needing("x", "a", 1)]);
    assert_eq!(left_pending(&plan), ["default/x"]);
}

#[test]
fn the_search_for_room_stays_within_the_default_fuel_with_many_slots_and_much_affinity() {
    let pods = (0..3000).map(|n| {
        let (app, node) = (format!("app-{}", n / 3), format!("n{}", n % 200));
        let term = json!({"topologyKey": "host", "labelSelector": {"matchLabels": {"app": app}}});
        let affinity = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}});
        let mut pod = edited(needing(&format!("p{n}"), &node, 1), affinity);
        pod["metadata"]["labels"]["app"] = app.into();
        pod
    });
    let nodes = (0..200).map(|n| machine(&format!("n{n}"), 32));
    let objects =
        Value::from_iter(nodes.chain(pods).chain([pool("all", json!({"maxParallel": 60}))]));
    let settings = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&settings, "waitForRoom: true").unwrap();
    for flags in [String::new(), format!("--settings {}", settings.path().display())] {
        let run = format!("plugin run builtin:spread -f - --policy-timeout=10m {flags}");
        assert_says(offline(&run, objects.to_string()).ok(), &["goes as number 60 "]);
    }
}

#[test]
fn spread_prefers_a_node_whose_pods_fit_and_can_wait_until_they_do() {
    scenario(async |lab| {
        lab.allow_cordons(1);
        lab.api.create(service_account("default")).await;
        lab.api.join(machine("a", 16)).await;
        lab.api.join(machine("b", 8)).await;
        // Node a has fewer pods, and is first by name.
        for (name, node, cpus) in [("large", "a", 7), ("x", "b", 1), ("y", "b", 1)] {
            schedule(lab, needing(name, node, cpus)).await;
        }
        lab.api.create(pool("all", json!({}))).await;
        let plan = lab.nodeward(["plan", "--drain", "all", "-o", "json"]).json()["drain"].take();
        assert_eq!(plan["pools"][0]["waves"], json!([["b"], ["a"]]), "{plan}");

        lab.api.apply(order_policy("spread", "waitForRoom: true", None)).await;
        ask(lab, &["a"]).await;
        let _controller = draining(lab, "").await;
        assert_says(
            says(lab, "a", "HeldByPolicy").await,
            &["pod default/large would fit on no other node"],
        );
        lab.api.join(machine("new", 8)).await;
        drained(lab, "a").await;
    });
}
