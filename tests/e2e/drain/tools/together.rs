//! All the tools at once, beside their own drainers, and on the way out.

use k8s_openapi::jiff::Timestamp;

use super::*;

const INSTALL_PAGE: &str = include_str!("../../../../docs/getting-started/install.md");

/// Each client keeps its node for a few renewals of the Lease, so that another could be let in beside it.
async fn works(lab: &Lab) {
    lab.renewals(2).await;
}

async fn nvidia_client(lab: &Lab, name: &str) {
    nvidia_is(lab, name, "Ready").await;
    works(lab).await;
    delete(lab, NVIDIA, name).await;
}

async fn medik8s_client(lab: &Lab, name: &str) {
    medik8s_says(lab, name, "Succeeded", "").await;
    works(lab).await;
    delete(lab, MEDIK8S, name).await;
}

async fn sriov_client(lab: &Lab, daemon: &SriovDaemon) {
    daemon.sees("DrainComplete").await;
    daemon.needs_a_reboot_after_all().await;
    daemon.sees("DrainComplete").await;
    works(lab).await;
    daemon.finishes().await;
}

#[test]
fn three_tools_a_run_a_repair_and_a_reboot_share_the_budget_through_a_failover() {
    upstream_scenario(async |lab| {
        let repair = json!({"after": "1s", "steps": [{"run": "mend"}]});
        let spec =
            json!({"maxParallel": 2, "maxUnavailable": 3, "health": ["gpus"], "repair": repair});
        cluster(lab, &["b", "c"], spec).await;
        let mut a = Host::join(lab, node("a"), Kernel::new(1)).await;
        let pods = RunPods::start(lab).await;
        pods.set("mend work b", Ending::Never);
        lab.check_turns().await;
        let flags = format!("--enforce=run {SERVE} {SHORT_LEASE}");
        let leader = draining(lab, &flags).await;
        leader.leading().await;
        let _standby = draining(lab, &flags).await;
        let daemons =
            [SriovDaemon::start(&lab.api, "a").await, SriovDaemon::start(&lab.api, "c").await];

        // They all ask during a pause, and so are all waiting when it ends.
        lab.nodeward(["pause", "--reason=ready"]).ok();
        let template = maintenance_run("mend", json!({"nodeSelector": null}));
        lab.api
            .create_all([health_policy("gpus"), template, maintenance_run("patch", json!({}))])
            .await;
        lab.nodeward(["status", "--wait"]).ok();
        for node in ["a", "b"] {
            let nvidia = nvidia_maintenance(&format!("gpu-{node}"), node, json!({"drainSpec": {}}));
            lab.api.create_all([nvidia, medik8s_maintenance(node, node)]).await;
        }
        for daemon in &daemons {
            daemon.asks("Drain_Required").await;
        }
        a.set_sentinel();
        a.reports("it needs a reboot", |state| state["status"]["need"].is_object()).await;
        set_broken(lab, "b", Some("1")).await;
        unfit(lab, "b", "RepairWaiting").await;
        assert_eq!(lab.cordons().await, [""; 0]);
        lab.nodeward(["resume"]).ok();

        let failover = async {
            pods.running("mend work b").await;
            leader.kill();
            set_broken(lab, "b", None).await;
            pods.end("mend work b", Ending::SUCCESS).await;
        };
        let reboot = async {
            a.goes_down().await;
            a.boot().await;
        };
        tokio::join!(
            failover,
            reboot,
            nvidia_client(lab, "gpu-a"),
            nvidia_client(lab, "gpu-b"),
            medik8s_client(lab, "a"),
            medik8s_client(lab, "b"),
            sriov_client(lab, &daemons[0]),
            sriov_client(lab, &daemons[1]),
        );
        lab.nodeward(["run", "watch", "patch", "--timeout=5m"]).ok();
        no_slots(lab).await;
        let mut started = pods.started();
        started.sort();
        assert_eq!(started, ["mend work b", "patch work a", "patch work b", "patch work c"]);
        assert_eq!(a.kernel.with(|it| it.changes.clone()), ["run systemctl reboot"]);
    });
}

#[test]
fn nothing_is_written_while_the_job_observes_or_the_tools_own_drainer_is_active() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "b", "c"], json!({"maxParallel": 3})).await;
        let external = json!({"sriovnetwork.openshift.io/use-external-drainer": "true"});
        let objects = [
            nvidia_maintenance("driver", "a", json!({})),
            medik8s_maintenance("disk", "b"),
            SriovDaemon::state("c", external),
        ];
        lab.api.create_all(objects).await;
        let observer =
            lab.controller(&format!("--disable=cidr,labels,sriov,run {SERVE} {QUICK}")).await;
        lab.status("two nodes would go", |it| it["drain"]["holding"] == 2).await;
        assert_says(lab.nodeward(["plan"]).ok(), &["a, b"]);
        observer.stop().await;
        let unasked = draining(lab, "").await;
        lab.status("none is served", |it| it["drain"]["mode"] == "enforce").await;
        unasked.stop().await;
        assert_eq!((writes_to_tools(lab), lab.cordons().await.len()), (0, 0));

        // One drainer holds its Lease, and the other has just answered an object.
        lab.api.delete(&format!("{OPERATOR_STATES}/c")).await;
        let renewed =
            format!("{:.6}", Timestamp::now() + k8s_openapi::jiff::SignedDuration::from_hours(1));
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a9620a8f.nvidia.com", "namespace": "default"}, "spec": {"holderIdentity": "operator", "renewTime": renewed}});
        lab.api.create(lease).await;
        let answered =
            json!({"status": {"phase": "Running", "lastUpdate": "2026-01-01T00:00:00Z"}});
        lab.api.patch(&format!("{MEDIK8S}/disk/status?fieldManager=manager"), answered).await;
        let _controller = draining(lab, SERVE).await;
        let status = lab.status("both are named", |it| it["drain"]["problemCount"] == 2).await;
        assert_says(
            status["drain"]["problems"].to_string(),
            &["nvidia's own drainer", "medik8s's own drainer", "manager"],
        );
        assert_eq!(condition(&status, "DrainDegraded")["reason"], "OtherDrainerActive");
        assert_eq!((writes_to_tools(lab), lab.cordons().await.len()), (0, 0));

        tool(lab, "kubectl", "delete lease a9620a8f.nvidia.com", "").ok();
        nvidia_is(lab, "driver", "Ready").await;
    });
}

#[test]
fn a_node_stays_out_if_its_tool_leaves_the_flag_or_loses_its_crd() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a"], json!({})).await;
        lab.api.create(medik8s_maintenance("disk", "a")).await;
        let controller = draining(lab, SERVE).await;
        medik8s_says(lab, "disk", "Succeeded", "").await;
        lab.api.create(nvidia_maintenance("driver", "a", json!({}))).await;
        controller.stop().await;
        let controller = draining(lab, "--serve=nvidia").await;
        nvidia_says(lab, "driver", "Pending", "no longer in --serve").await;
        controller.stop().await;

        let _controller = draining(lab, SERVE).await;
        nvidia_says(lab, "driver", "Pending", "medik8s has the node first").await;
        tool(lab, "kubectl", "delete crd nodemaintenances.nodemaintenance.medik8s.io", "").ok();
        nvidia_says(lab, "driver", "Pending", "along with their CRD").await;
        assert_eq!((lab.cordons().await.len(), is_cordoned(lab, "a").await), (1, true));
    });
}

/// Runs the commands that the install page gives after these words.
fn follow_install_page(lab: &Lab, words: &str) {
    let script = INSTALL_PAGE.split_once(words).unwrap().1.split("```").nth(1).unwrap();
    let kubectl = nodeward_lab::assets::program("kubectl").unwrap();
    let programs = format!(
        "kubectl() {{ {} \"$@\"; }}; nodeward() {{ {} \"$@\"; }}",
        kubectl.display(),
        program().display()
    );
    lab.run(
        "bash".as_ref(),
        ["-ec", &format!("{programs}{}", script.trim_start_matches("sh"))],
        "",
    )
    .ok();
}

#[test]
fn the_steps_for_uninstalling_leave_no_finalizer_even_after_the_controller_has_gone() {
    upstream_scenario(async |lab| {
        cluster(lab, &["a", "b", "c"], json!({"maxParallel": 2})).await;
        let ask_all = async || {
            lab.api
                .create_all([
                    nvidia_maintenance("driver", "a", json!({})),
                    medik8s_maintenance("disk", "b"),
                ])
                .await;
            nvidia_is(lab, "driver", "Ready").await;
            medik8s_says(lab, "disk", "Succeeded", "").await;
            lab.api.create(medik8s_maintenance("waiting", "c")).await;
            medik8s_says(lab, "waiting", "Running", "every slot is taken").await;
        };
        let left = async || lab.api.list(NVIDIA).await.len() + lab.api.list(MEDIK8S).await.len();
        let controller = serving(lab).await;
        ask_all().await;
        follow_install_page(lab, "give those nodes back:");
        follow_install_page(lab, "If you serve NVIDIA's or medik8s's objects");
        no_slots(lab).await;
        assert_eq!((left().await, lab.cordons().await.len()), (0, 2));

        lab.nodeward(["resume"]).ok();
        ask_all().await;
        controller.stop().await;
        tool(
            lab,
            "kubectl",
            "delete nodemaintenances.maintenance.nvidia.com,nm --all --wait=false",
            "",
        )
        .ok();
        assert_eq!(left().await, 2);
        follow_install_page(lab, "If an object is stuck on a finalizer");
        assert_eq!(left().await, 0);
    });
}
