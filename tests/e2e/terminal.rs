//! The command line, as kubectl's users expect it.

use std::process::Command;

use nodeward_lab::{Process, assets};

use crate::support::*;

/// What a command shows on a terminal of 24 rows and 80 columns.
fn on_terminal(lab: &Lab, environment: &str, args: &str) -> String {
    let script = format!(
        "stty rows 24 cols 80; env -u NO_COLOR TERM=xterm {environment} {} {args}",
        program().display()
    );
    lab.run("script".as_ref(), ["-qec", &script, "/dev/null"], "").ok().replace('\r', "")
}

#[test]
fn status_fits_a_screen_with_what_is_stuck_first_and_has_colour_only_there() {
    scenario(async |lab| {
        lab.api.create_all((0..30).map(|n| node(format!("n{n:02}")))).await;
        lab.api.create(nodeward_lab::manifests::pool("all", json!({}))).await;
        let _controller = lab.controller("--enforce=all --cluster-cidr=10.0.0.0/23").await;
        // A job that is still starting would add lines of its own.
        lab.status("most wait, and every job has started", |status| {
            status["cidr"]["nodes"]["waiting"] == 28
                && condition(status, "Available")["status"] == "True"
                && condition(status, "Progressing")["status"] == "False"
        })
        .await;

        let screen = on_terminal(lab, "NO_COLOR=1", "status");
        let lines: Vec<_> = screen.lines().collect();
        assert!(
            lines.len() < 24 && lines.iter().all(|line| line.chars().count() <= 80),
            "{screen}"
        );
        assert_says(
            lines[..5].join("\n"),
            &["CidrDegraded", "NEEDS ATTENTION", "CIDRNotAvailable"],
        );
        assert_says(&screen, &["28 waiting", "labels", "2 of 2", "POOL", "POLICY", "status --all"]);
        assert!(!screen.contains('\x1b') && on_terminal(lab, "", "status").contains("\x1b[31m"));

        for whole in [on_terminal(lab, "NO_COLOR=1", "status --all"), lab.nodeward(["status"]).ok()]
        {
            assert!(whole.matches("node/n").count() == 20 && !whole.contains('\x1b'), "{whole}");
        }
    });
}

#[test]
fn status_watch_prints_each_change_and_outlasts_a_failure() {
    scenario(async |lab| {
        let mut command = Command::new(program());
        command.args(["status", "--watch"]).env("KUBECONFIG", lab.plane.kubeconfig(User::Admin));
        let watching =
            Process::start(&mut command, &lab.plane.directory().join("watch.log")).unwrap();
        let shows = async |text: &str| until(text, async || watching.log().contains(text)).await;
        shows("warning: no controller has reported").await;
        let _controller = enforcing(lab, "--cluster-cidr=10.0.0.0/16").await;
        shows("0 with CIDRs").await;
        join(lab, node("a")).await;
        shows("1 with CIDRs").await;
        assert_eq!(watching.log().matches("no controller has reported").count(), 1);
    });
}

#[test]
fn it_works_as_a_plugin_of_kubectl() {
    bare_scenario(async |lab| {
        lab.api.create(node("a")).await;
        let folder = lab.plane.directory();
        std::os::unix::fs::symlink(program(), folder.join("kubectl-nodeward")).unwrap();
        let kubectl = |args: &str| {
            let mut command = Command::new(assets::program("kubectl").unwrap());
            command.env("PATH", folder).env("KUBECONFIG", lab.plane.kubeconfig(User::Admin));
            Ran::new(command.arg("nodeward").args(args.split(' ')), b"")
        };
        assert_says(kubectl("plan --help").ok(), &["Usage: kubectl nodeward plan"]);
        let plan =
            kubectl("plan --context lab -n elsewhere -o yaml --cluster-cidr=10.0.0.0/16").ok();
        assert_eq!(
            serde_saphyr::from_str::<Value>(&plan).unwrap()["cidr"]["assignments"][0]["node"],
            "a"
        );
        assert_eq!(
            ["plan --context nowhere", "plan --nonsense"].map(|args| kubectl(args).code),
            [Some(1), Some(2)]
        );
    });
}

#[test]
fn the_shell_completes_commands_and_flags() {
    let script = format!(
        r#"source <({nodeward} completion bash)
        COMP_WORDS=(nodeward status --wat) COMP_CWORD=2; _nodeward nodeward --wat status; echo "${{COMPREPLY[@]}}""#,
        nodeward = program().display()
    );
    assert_eq!(Ran::new(Command::new("bash").args(["-c", &script]), b"").ok(), "--watch\n");
}
