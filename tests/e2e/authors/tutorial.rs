//! Runs `docs/getting-started/tutorial.md`: each `sh` block must print the `text` block that follows it.

use super::*;

const TUTORIAL: &str = include_str!("../../../docs/getting-started/tutorial.md");

/// Each script, and the lines that it is said to print.
fn steps() -> Vec<(&'static str, &'static str)> {
    let mut steps = Vec::new();
    for block in TUTORIAL.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => steps.push((script, "")),
            ("text", output) => steps.last_mut().unwrap().1 = output,
            _ => {}
        }
    }
    steps
}

/// `…` stands for any text, and all runs of white space are alike.
fn shows(printed: &str, expected: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed = squeezed(printed);
    let mut parts = expected.split('…').map(squeezed);
    parts.try_fold(&*printed, |rest, part| Some(rest.split_once(&part)?.1)).is_some()
}

#[test]
fn the_tutorial_does_what_it_says() {
    scenario(async |lab| {
        lab.api.create_all((1..=8).map(|n| node(format!("worker-{n}")))).await;
        let _controller = lab.controller(&format!("--enforce=labels {QUICK} --disable=cidr")).await;
        let (dir, mut folder) = (Workdir::at(lab), ".");
        for (script, expected) in steps() {
            let run = || dir.sh(&format!("exec 2>&1; cd {folder}; {script}"));
            let mut ran = run();
            // What only looks at the cluster may have looked too early.
            if script.starts_with("kubectl get") {
                until(expected, async || {
                    ran = run();
                    shows(&ran.stdout, expected)
                })
                .await;
            }
            assert!(shows(&ran.stdout, expected), "{script}printed:\n{}", ran.stdout);
            let is_meant_to_fail = expected.contains("error:");
            assert_eq!(ran.code, Some(is_meant_to_fail.into()), "{script}{}", ran.stdout);
            folder = script.lines().find_map(|line| line.strip_prefix("cd ")).unwrap_or(folder);
        }
        assert_eq!(lab.labels().await["worker-1"]["example.com/size"], "large");
    });
}
