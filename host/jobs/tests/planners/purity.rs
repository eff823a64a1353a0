//! The planners share a crate with the reconcilers, so this test, and not the compiler, keeps them pure.

use std::fs;
use std::path::Path;

/// Each of these means I/O, a clock, async code, Kubernetes' types or wasmtime.
const FORBIDDEN: [&str; 14] = [
    "tokio",
    "async ",
    "kube::",
    "k8s_openapi",
    "wasmtime",
    "nodeward_api",
    "nodeward_runtime",
    "nodeward_policies",
    "nodeward_sandbox",
    "nodeward_output",
    "std::fs",
    "std::env",
    "Timestamp::now",
    "Instant::now",
];

#[test]
fn a_planner_uses_no_io_and_no_clock_and_nothing_of_a_job_but_its_planner() {
    let jobs = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let planners = jobs.map(|job| job.unwrap().path().join("planner")).filter(|it| it.is_dir());
    let planners: Vec<_> = planners.collect();
    assert!(planners.len() >= 5, "{planners:?}");
    planners.iter().for_each(|folder| check(folder));
}

fn check(path: &Path) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|entry| check(&entry.unwrap().path()));
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap();
    for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
        let mut paths = line.split("crate::").skip(1);
        let leaves_planners =
            paths.any(|path| !path.split("::").nth(1).is_some_and(|it| it.starts_with("planner")));
        let is_forbidden = FORBIDDEN.iter().any(|word| line.contains(word));
        assert!(!leaves_planners && !is_forbidden, "{}: {line}", path.display());
    }
}
