//! The whole policy, from another crate, through the SDK's fakes.

#![cfg(not(target_family = "wasm"))]

use nodeward_nfd::Nfd;
use nodeward_sdk::testing::labels::*;

const RULE: &str = r#"{
  "metadata": {"name": "gpu"},
  "spec": {"rules": [{
    "name": "ready",
    "labels": {"gpu-ready": "true"},
    "matchFeatures": [
      {"feature": "kernel.loadedmodule", "matchExpressions": {"nvidia": {"op": "Exists"}}},
      {"feature": "kernel.config", "matchExpressions": {"NUMA": {"op": "In", "value": ["y"]}}},
      {"feature": "pci.device", "matchExpressions": {"vendor": {"op": "In", "value": ["10de"]}}}
    ]
  }]}
}"#;

#[test]
fn a_rule_matches_on_every_kind_of_feature() -> Result<(), String> {
    let nfd = load_with::<Nfd>("{}", FakeContext::new().read("rules", [RULE]).read("groups", []))?;
    let features = FakeFeatures::new()
        .flags("kernel.loadedmodule", ["nvidia"])
        .attributes("kernel.config", [("NUMA", "y")])
        .instance("pci.device", [("vendor", "8086")]);
    let labels = |features| nfd.decide(&FakeRequest::new("a").features(features)).map(|d| d.labels);

    assert!(labels(features.clone())?.is_empty());
    let with_gpu = features.instance("pci.device", [("vendor", "10de")]);
    assert_eq!(labels(with_gpu)?["feature.node.kubernetes.io/gpu-ready"], "true");
    Ok(())
}
