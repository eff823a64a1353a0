//! The program, outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use nodeward_lab::components::TAGGER_POLICY;
use nodeward_lab::manifests::policy_config_map;
use nodeward_lab::{Lab, Ran, checkout, node, until};
use serde_json::json;

use crate::{VERSION, released, scenario};

/// Returns the folder that the archive holds.
pub fn unpack(into: &Path) -> PathBuf {
    let archive = released(&format!("-{}-linux.tar.gz", std::env::consts::ARCH));
    Ran::new(Command::new("tar").arg("-xzf").arg(archive).current_dir(into), b"").ok();
    into.join(format!("nodeward-{VERSION}"))
}

/// The lab runs every program in a folder of its own.
async fn plans_and_controls(lab: &Lab) {
    lab.api.create(node("a")).await;
    let range = "--cluster-cidr=10.0.0.0/16";
    assert_eq!(
        lab.nodeward(["plan", "-o", "json", range]).json()["cidr"]["assignments"][0]["cidrs"][0],
        "10.0.0.0/24"
    );

    lab.install_roles().await;
    lab.install_crds().await;
    let settings = json!({"settings.yaml": "labels: {example.com/a: b}"});
    lab.api.create(policy_config_map("labels", "tagger", settings, Some(TAGGER_POLICY))).await;
    let controller = lab.controller(&format!("--enforce=all {range}")).await;
    assert_eq!(lab.served("a").await, "10.0.0.0/24");
    until("the policy has labelled it", async || lab.labels().await["a"]["example.com/a"] == "b")
        .await;
    controller.stop().await;
}

#[test]
#[ignore = "needs a release build: cargo xtask test --full"]
fn the_program_in_the_archive_works() {
    let folder = tempfile::tempdir().unwrap();
    let unpacked = unpack(folder.path());
    assert!(unpacked.join("completions/nodeward.bash").exists());
    let notices = std::fs::read_to_string(unpacked.join("THIRD-PARTY-NOTICES")).unwrap();
    for part in ["\nwasmtime v", "\ngotmpl v", "Apache License", "Permission is hereby granted"] {
        assert!(notices.contains(part), "{part}");
    }
    let mut sums = Command::new("sha256sum");
    Ran::new(
        sums.args(["--check", "SHA256SUMS"]).current_dir(released(".tgz").parent().unwrap()),
        b"",
    )
    .ok();
    scenario(unpacked.join("kubectl-nodeward"), plans_and_controls);
}

#[test]
#[ignore = "needs a release build: cargo xtask test --full"]
fn the_program_that_cargo_installs_from_git_works() {
    let root = tempfile::tempdir().unwrap();
    let install = || {
        // At the lowest priority, the build leaves the guest of another test all the CPU it wants.
        let mut cargo = Command::new("nice");
        cargo.args(["-n", "19", env!("CARGO")]);
        // These describe this test. Build scripts that watch them would run again, and replace
        // libraries that later tests link with.
        let own = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        for (name, _) in std::env::vars_os() {
            if own.iter().any(|own| name.to_string_lossy().starts_with(own)) {
                cargo.env_remove(name);
            }
        }
        cargo.args([
            "install",
            "--locked",
            "nodeward",
            "--git",
            &format!("file://{}", checkout().display()),
        ]);
        // Only so that the dependencies, which `dist` has just built, are not built again.
        cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
        cargo.args([
            "--profile",
            std::env::var("NODEWARD_DIST_PROFILE").as_deref().unwrap_or("release"),
        ]);
        // Optimising our own crates a second time would add minutes, and prove nothing more.
        for part in ["", "-agent", "-api", "-jobs", "-model", "-policies", "-runtime", "-sandbox"] {
            cargo.arg(format!("--config=profile.release.package.nodeward{part}.opt-level=0"));
        }
        let output = cargo.arg("--root").arg(root.path()).current_dir(&root).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        root.path().join("bin/nodeward")
    };
    scenario(install(), plans_and_controls);
}
