//! Modules that are not plain bytes in the ConfigMap.

use std::fs;

use nodeward_lab::Registry;

use super::*;

pub(super) fn from(source: &str) -> Value {
    policy(json!({"source": source}), None)
}

/// Starts a controller that may read modules from the control plane's folder.
pub(super) async fn reading_files(lab: &Lab) -> Controller {
    enforcing(lab, &format!("{FLAGS} --allow-files={}", lab.plane.directory().display())).await
}

/// A policy with a custom section of 2 MiB, named `n`, that gzip cannot shrink.
pub(super) fn too_large_for_a_config_map(length: u8) -> Vec<u8> {
    let noise = (0..(2 << 20) - 2).map(|_| fastrand::u8(..));
    let section = [0, 0x80, 0x80, 0x80, 1, 1, b'n'].into_iter().chain(noise);
    Handmade::giving(length).build().into_iter().chain(section).collect()
}

#[test]
fn a_module_may_be_gzipped() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        swap(lab, gzipped(&gzip(&Handmade::giving(27).build())), "Running").await;
        assert_eq!(next_length(lab).await, 27);
    });
}

#[test]
fn a_file_is_followed_and_its_last_good_contents_outlive_it() {
    scenario(async |lab| {
        let file = lab.plane.directory().join("policy.wasm");
        let controller = reading_files(lab).await;
        let absent = swap(lab, from(&format!("file://{}", file.display())), "Waiting").await;
        assert_error(&absent, &["policy.wasm", "No such file"]);

        let mut running = json!("");
        for length in [25, 26] {
            fs::write(&file, Handmade::giving(length).build()).unwrap();
            let is_new = |it: &Value| it["phase"] == "Running" && it["running"] != running;
            running =
                policy_status(lab, "mine", "runs the new file", is_new).await["running"].take();
            assert_eq!(next_length(lab).await, length);
        }

        controller.stop().await;
        fs::write(&file, "a password").unwrap();
        let _controller = reading_files(lab).await;
        assert_eq!(next_length(lab).await, 26);
        let other = policy_status(lab, "mine", "waits", |it| it["phase"] == "Waiting").await;
        assert_error(&other, &["not WebAssembly"]);
        assert_eq!((&other["running"], &other["wanted"]), (&running, &json!("")));
    });
}

#[test]
fn a_last_good_module_that_is_too_large_for_one_config_map_outlives_its_file() {
    scenario(async |lab| {
        let file = lab.plane.directory().join("policy.wasm");
        let controller = reading_files(lab).await;
        lab.api.apply(from(&format!("file://{}", file.display()))).await;
        let mut running = json!("");
        for length in [25, 26] {
            fs::write(&file, too_large_for_a_config_map(length)).unwrap();
            let is_new = |it: &Value| it["phase"] == "Running" && it["running"] != running;
            running =
                policy_status(lab, "mine", "runs the new file", is_new).await["running"].take();
        }

        controller.stop().await;
        fs::remove_file(&file).unwrap();
        let _controller = reading_files(lab).await;
        assert_eq!(next_length(lab).await, 26);
        let node = lab.cidrs().await.into_keys().next().unwrap();
        assert_says(lab.nodeward(["explain", &node]).ok(), &["/26"]);
    });
}

/// Pushes a policy that gives blocks of this length, and returns its source.
pub(super) fn push(lab: &Lab, registry: &Registry, length: u8) -> String {
    let [wasm, login] = ["mine.wasm", "author.json"].map(|name| lab.plane.directory().join(name));
    fs::write(&wasm, Handmade::giving(length).build()).unwrap();
    registry.log_in(&login, "secret").unwrap();
    let args = format!(
        "plugin pack {} -o json --push {}/policies/mine --registry-config {}",
        wasm.display(),
        registry.host,
        login.display()
    );
    lab.nodeward(args.split(' ')).json()["data"]["source"].as_str().unwrap().into()
}

/// The controller's flags.
pub(super) fn pulling(lab: &Lab, registry: &Registry, password: &str) -> String {
    let login = lab.plane.directory().join("pull-secret.json");
    registry.log_in(&login, password).unwrap();
    format!(
        "{FLAGS} --allow-registries={}/policies --registry-config={}",
        registry.host,
        login.display()
    )
}

#[test]
#[ignore = "needs docker-registry: cargo xtask test --full"]
fn a_module_is_pulled_with_credentials_and_outlives_its_registry() {
    scenario(async |lab| {
        let mut registry = Registry::start().await.unwrap();
        let [first, second] = [25, 26].map(|length| push(lab, &registry, length));
        assert_eq!(push(lab, &registry, 25), first);
        let flags = pulling(lab, &registry, "stale-password");
        let controller = enforcing(lab, &flags).await;
        assert_error(&swap(lab, from(&first), "Waiting").await, &["wants other credentials"]);
        pulling(lab, &registry, "secret");
        assert_eq!(next_length(lab).await, 25);
        assert!(!controller.log().contains("stale-password"));

        registry.stop();
        controller.stop().await;
        let controller = enforcing(lab, &flags).await;
        assert_eq!(next_length(lab).await, 25);
        assert_error(&swap(lab, from(&second), "Waiting").await, &["the registry is unreachable"]);
        assert_says(
            lab.event("ConfigMap/mine", "PolicyDelayed").await,
            &["still runs", &second[6..]],
        );
        controller.stop().await;
        let _controller = enforcing(lab, &flags).await;
        assert_eq!(next_length(lab).await, 25);

        registry.resume().await.unwrap();
        policy_status(lab, "mine", "runs", |it| it["phase"] == "Running").await;
        assert_eq!(next_length(lab).await, 26);
    });
}

#[test]
#[ignore = "needs docker-registry: cargo xtask test --full"]
fn nothing_runs_but_what_the_digest_names_from_where_the_flag_allows() {
    scenario(async |lab| {
        let registry = Registry::start().await.unwrap();
        let [good, forged_module, forged_manifest, other] =
            [25, 26, 27, 28].map(|length| push(lab, &registry, length));
        let manifest = |source: &str| registry.blob(source.split_once('@').unwrap().1);
        let module = |source: &str| {
            let manifest: Value =
                serde_json::from_slice(&fs::read(manifest(source)).unwrap()).unwrap();
            registry.blob(manifest["layers"][0]["digest"].as_str().unwrap())
        };
        fs::copy(module(&other), module(&forged_module)).unwrap();
        fs::copy(manifest(&other), manifest(&forged_manifest)).unwrap();
        let absent = format!("{}@sha256:{}", good.split_once('@').unwrap().0, "0".repeat(64));

        let _controller = enforcing(lab, &pulling(lab, &registry, "secret")).await;
        swap(lab, from(&good), "Running").await;
        for (source, phase, cause) in [
            (forged_module, "Waiting", "does not match the digest"),
            (forged_manifest, "Waiting", "does not match the digest"),
            (absent, "Waiting", "manifest unknown"),
            (other.replace("/policies/", "/elsewhere/"), "Refused", "--allow-registries"),
            (other.split_once('@').unwrap().0.into(), "Refused", "a tag can move"),
        ] {
            assert_error(&swap(lab, from(&source), phase).await, &[cause]);
            assert_eq!(next_length(lab).await, 25);
        }
        // The same module as was refused for its place.
        swap(lab, from(&other.replace("/policies/", "/elsewhere/")), "Refused").await;
        swap(lab, from(&other), "Running").await;
        assert_eq!(next_length(lab).await, 28);
    });
}

#[test]
fn a_file_outside_the_allowed_folders_is_refused_however_it_is_named() {
    scenario(async |lab| {
        let (allowed, outside) =
            (tempfile::tempdir().unwrap(), lab.plane.directory().join("a.wasm"));
        fs::write(&outside, Handmade::giving(25).build()).unwrap();
        std::os::unix::fs::symlink(&outside, allowed.path().join("link")).unwrap();
        let (allowed, outside) = (allowed.path().display(), outside.display());
        let _controller = enforcing(lab, &format!("{FLAGS} --allow-files={allowed}")).await;
        for path in [
            format!("{outside}"),
            format!("{outside}.absent"),
            format!("{allowed}/../../../../..{outside}"),
            format!("{allowed}/link"),
        ] {
            let refused = swap(lab, from(&format!("file://{path}")), "Refused").await;
            assert_error(
                &refused,
                &[&path, "is not in a folder of the controller's --allow-files"],
            );
        }
    });
}
