//! `--policy-keys`, with signatures that the real cosign has put in a real registry.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nodeward_lab::{Registry, assets};
use tempfile::TempDir;

use super::sources::{from, pulling, push};
use super::*;

/// A key pair, and a login for the registry.
struct Signer(TempDir);

impl Signer {
    fn new(registry: &Registry) -> Self {
        let signer = Self(tempfile::tempdir().unwrap());
        registry.log_in(&signer.0.path().join("config.json"), "secret").unwrap();
        signer.cosign("generate-key-pair");
        signer
    }

    fn cosign(&self, args: &str) {
        let mut cosign = Command::new(assets::program("cosign").unwrap());
        cosign.args(args.split(' ')).current_dir(&self.0).env("COSIGN_PASSWORD", "");
        Ran::new(cosign.env("DOCKER_CONFIG", self.0.path()).env("HOME", self.0.path()), b"").ok();
    }

    /// These flags keep cosign from calling Sigstore's public services.
    fn sign(&self, source: &str, as_bundle: bool) {
        let offline = "--use-signing-config=false --tlog-upload=false";
        let artifact = source.strip_prefix("oci://").unwrap();
        self.cosign(&format!(
            "sign -y --key=cosign.key {offline} --new-bundle-format={as_bundle} {artifact}"
        ));
    }

    fn public_key(&self) -> PathBuf {
        self.0.path().join("cosign.pub")
    }
}

fn checking(lab: &Lab, registry: &Registry, signer: &Signer) -> String {
    let (keys, folder) = (signer.public_key(), lab.plane.directory().display());
    format!(
        "{} --policy-keys={} --allow-files={folder}",
        pulling(lab, registry, "secret"),
        keys.display()
    )
}

#[test]
#[ignore = "needs cosign and docker-registry: cargo xtask test --full"]
fn only_built_ins_and_what_a_key_has_signed_run_in_either_layout() {
    scenario(async |lab| {
        let mut registry = Registry::start().await.unwrap();
        let (ours, stranger) = (Signer::new(&registry), Signer::new(&registry));
        let flags = checking(lab, &registry, &ours);
        let controller = enforcing(lab, &flags).await;
        let mut running = swap(lab, ranges_with("{}"), "Running").await["running"].take();

        for (length, as_bundle) in [(25, false), (26, true)] {
            let source = push(lab, &registry, length);
            stranger.sign(&source, as_bundle);
            let waiting = swap(lab, from(&source), "Waiting").await;
            assert_error(&waiting, &["--policy-keys"]);
            assert_eq!(waiting["running"], running);
            ours.sign(&source, as_bundle);
            running =
                policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await["running"]
                    .take();
            assert_eq!(next_length(lab).await, length);
        }

        assert_error(
            &swap(lab, from(&push(lab, &registry, 27)), "Waiting").await,
            &["--policy-keys"],
        );
        let file = format!("file://{}/mine.wasm", lab.plane.directory().display());
        for unsigned in [giving(27), from(&file)] {
            assert_error(
                &swap(lab, unsigned, "Refused").await,
                &["--policy-keys", "signed oci://"],
            );
        }

        // The stored signature is checked again with no registry.
        registry.stop();
        controller.stop().await;
        let _controller = enforcing(lab, &flags).await;
        assert_eq!(next_length(lab).await, 26);
    });
}

#[test]
#[ignore = "needs cosign and docker-registry: cargo xtask test --full"]
fn a_forged_last_good_version_does_not_run() {
    scenario(async |lab| {
        let mut registry = Registry::start().await.unwrap();
        let (ours, source) = (Signer::new(&registry), push(lab, &registry, 25));
        ours.sign(&source, true);
        let flags = checking(lab, &registry, &ours);
        let controller = enforcing(lab, &flags).await;
        swap(lab, from(&source), "Running").await;
        controller.stop().await;
        registry.stop();
        lab.api.create(node("a")).await;

        let other =
            gzipped(&gzip(&Handmade::giving(27).build()))["binaryData"]["plugin.wasm.gz"].take();
        for forgery in [
            json!({"binaryData": {"copy.gz": other}}),
            json!({"data": {"source": "builtin:ranges", "settings.yaml": "no: such"}}),
            json!({"data": {"source": "file:///absent.wasm", "settings.yaml": null}}),
            json!({"data": {"source": null}, "binaryData": {"copy.gz": null, "plugin.wasm.gz": other}}),
        ] {
            lab.api.patch(&format!("{CONFIG_MAPS}/mine.cidr.last-good"), forgery).await;
            let controller = enforcing(lab, &flags).await;
            controller.leading().await;
            goes_quiet(lab).await;
            waits(lab, "a", "PolicyNotLoaded").await;
            assert!(lab.nodeward(["explain", "a"]).stdout.contains("no pod CIDRs"));
            controller.stop().await;
        }

        registry.resume().await.unwrap();
        let _controller = enforcing(lab, &flags).await;
        assert_eq!(lab.served("a").await, "10.0.0.0/25");
    });
}

#[test]
fn a_file_with_no_public_key_stops_the_controller_from_starting() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "# The release team's key goes here.\n").unwrap();
    let path = file.path().display().to_string();
    let ran = offline(&format!("controller --policy-keys={path}"), "");
    assert_ne!(ran.code, Some(0));
    assert_says(ran.stderr, &[&path, "it has no key"]);
}
