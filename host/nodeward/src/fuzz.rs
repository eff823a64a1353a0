//! Fuzzes the host's parsers. No input may cause a panic, and parsers of the same text must agree.

use nodeward_agent::DiscoveryConfig;
use nodeward_jobs::cidr::objects::ClusterCidrObject;
use nodeward_jobs::drain::adapters::medik8s::Medik8sObject;
use nodeward_jobs::drain::adapters::nvidia::NvidiaObject;
use nodeward_jobs::drain::adapters::sriov_operator::SriovStateObject;
use nodeward_jobs::drain::objects::{PoolObject, RequestObject};
use nodeward_jobs::drain::pauses::PauseObject;
use nodeward_jobs::drain::planner::{DisruptionBudget, Pod};
use nodeward_jobs::labels::planner::{
    FeatureObject, LabelPlanner, Options, View, has_tracked_keys,
};
use nodeward_jobs::run::objects::RunObject;
use nodeward_jobs::sriov::objects::{SriovPolicyObject, StateObject};
use nodeward_lab::fuzz::fuzz;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_model::prefix::{PodCidr, Prefix};
use nodeward_nodestate::VfRange;
use nodeward_policies::{LastGood, PolicyObject, PublicKeys, yaml};
use nodeward_runtime::source::Object;
use serde_json::{Value, json};

use crate::files;

#[test]
fn prefixes() {
    fuzz(
        &["10.244.0.0/16", "0.0.0.0/0", "fd00:10::/104", "::ffff:10.0.0.1/128", "010.1.2.3/24"],
        20_000,
        |text| {
            let lenient = Prefix::parse_lenient(text).ok();
            assert_eq!(PodCidr::read(text).prefix, lenient);
            assert!(text.parse::<Prefix>().ok().is_none_or(|strict| Some(strict) == lenient));
            assert!(lenient.is_none_or(|prefix| prefix.to_string().parse().ok() == Some(prefix)));
        },
    );
}

#[test]
fn vf_ranges() {
    fuzz(&["0-3", "7-7", "0-65535"], 20_000, |text| {
        if let Ok(range) = VfRange::try_from(text.to_owned()) {
            assert!(!range.all().is_empty() && VfRange::try_from(range.to_string()) == Ok(range));
        }
        let spec = json!({"resourceName": "a", "nodeSelector": {}, "numVfs": 8, "nicSelector": {"pfNames": [format!("eth0#{text}")]}});
        let fits = VfRange::try_from(text.to_owned()).is_ok_and(|range| range.last < 8);
        assert_eq!(nodeward_jobs::sriov::planner::Policy::read("a", &spec).is_ok(), fits);
    });
}

#[test]
fn tracking_annotations() {
    let lists = ["feature-labels", "feature-annotations", "taints", "extended-resources"];
    fuzz(
        &[
            "a,b.c,example.com/d",
            "example.com/t=v:NoSchedule,u:NoExecute",
            "kubernetes.io/hostname",
        ],
        5_000,
        |text| {
            let names = lists.map(|list| format!("nfd.node.kubernetes.io/{list}"));
            let names =
                names.iter().map(String::as_str).chain(["mine.policies.nodeward.io/labels"]);
            let labels = [("feature.node.kubernetes.io/a", "1"), ("example.com/d", "2")];
            let node = Node {
                annotations: names.map(|name| (name, text)).collect(),
                labels: labels.into_iter().collect(),
                ..Node::default()
            };
            assert!(!has_tracked_keys(&node, &Options::default()) || !text.is_empty());

            // No policy has answered, so every change to a key that the annotations list must be
            // held.
            let view = View { nodes: [node.into()].into_iter().collect(), ..View::default() };
            let plan = LabelPlanner::new(Default::default(), true).plan(
                &view,
                Default::default(),
                &mut Default::default(),
                0,
            );
            assert!(
                plan.writes.iter().flat_map(|write| write.changes()).all(|(_, is_held)| is_held)
            );
        },
    );
}

#[test]
fn policy_config_maps() {
    let samples = [
        "oci://registry.example.com:5000/a/b@sha256:0000000000000000000000000000000000000000000000000000000000000000",
        "file:///policies/a.wasm",
        "- {name: ceph, apiVersion: ceph.rook.io/v1, resource: cephclusters, namespace: a, selector: 'a in (b,c),!d'}",
        "groupBy: &g {label: rack, ipv4PrefixLength: 20}\nmore: [*g, 1.10, 0200, \"x\"]\n---\ntext: |\n  a\n",
    ];
    fuzz(&samples, 2_000, |text| {
        for key in ["source", "mode", "settings.yaml", "reads.yaml"] {
            let mut object =
                json!({"metadata": {"name": "a"}, "data": {"source": "builtin:ranges"}});
            object["data"][key] = text.into();
            LastGood::decode(&object.to_string());
            let version = PolicyObject::decode(&object.to_string()).version;
            assert!(
                version
                    .err()
                    .map(|why| why.to_string())
                    .is_none_or(|why| !why.is_empty() && !why.contains(char::is_control))
            );
        }
        if let Ok(Some(json)) = yaml::to_json(text, 1 << 20) {
            serde_json::from_str::<Value>(&json).expect("a policy is given JSON");
        }
    });
}

#[test]
fn label_selectors() {
    fuzz(&["a=b,c!=d,!e,example.com/f", "a in (b, c),d notin (e),f>1,g<2"], 20_000, |text| {
        if let Ok(selector) = LabelSelector::parse(text) {
            let twice = LabelSelector::parse(&format!("{text},{text}")).ok();
            assert!(twice.is_some() || selector.specificity() == 0);
        }
    });
}

#[test]
fn public_keys() {
    let key = "-----BEGIN PUBLIC KEY-----\n\
        MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEn1m0SP86dHWsQMIcENtZcnkVpf70\n\
        RHvQzhozJclJ3Xw//RFc31Eqfna41MgONoNfud+z9DbWTeV0NPWt7xt8Ug==\n-----END PUBLIC KEY-----\n";
    PublicKeys::parse(key).unwrap();
    fuzz(&[key, &key.repeat(2)], 5_000, |text| {
        if let Ok(keys) = PublicKeys::parse(text) {
            assert_eq!(PublicKeys::parse(&keys.to_pem().concat()).unwrap().to_pem(), keys.to_pem());
        }
    });
}

#[test]
fn discovery_configurations() {
    let sample = "
core: {labelSources: [all, -usb], labelWhiteList: '^(cpu|pci).*', sleepInterval: 1m30s}
sources:
  pci: {deviceClassWhitelist: ['03', 0200], deviceLabelFields: [class, vendor]}
  kernel: {configOpts: [NO_HZ]}
  custom:
    - name: a
      labels: {a: '@kernel.version.major'}
      labelsTemplate: '{{ range .pci.device }}b-{{ .vendor }}=true{{ end }}'
      matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: ['10de']}}}]";
    let read = |text: &str| anyhow::Ok(DiscoveryConfig::new(files::settings(text)?)?);
    read(sample).unwrap();
    fuzz(&[sample], 1_000, |text| {
        assert!(read(text).err().is_none_or(|error| !error.to_string().is_empty()));
    });
}

#[test]
fn snapshots() {
    let samples = [
        include_str!("../../../tests/compat/0.1.0/cidr.yaml"),
        include_str!("../../../tests/compat/0.1.0/drain-order.yaml"),
        include_str!("../../../tests/compat/0.1.0/labels.yaml"),
        r#"[{"apiVersion": "maintenance.nvidia.com/v1alpha1", "kind": "NodeMaintenance", "metadata": {"name": "a"}, "spec": {"nodeName": "a",
            "requestorID": "b", "drainSpec": {"podSelector": "a in (b)", "podEvictionFilters": [{"byResourceNameRegex": "a.com/(b|c){2}"}]}}},
            {"kind": "MaintenancePause", "metadata": {"name": "a"}, "spec": {"pools": ["a"], "until": "2027-01-02T08:00:00Z"}}]"#,
        r#"[{"kind": "MaintenanceRun", "metadata": {"name": "a"}, "spec": {"nodeSelector": {"matchLabels": {"a": "b"}}, "order": {"key": "zone"},
            "reboot": "Always", "work": {"timeout": "10m", "template": {"spec": {"containers": [{"name": "a", "image": "b"}]}}}}},
            {"kind": "MaintenancePool", "metadata": {"name": "a"}, "spec": {"maxParallel": "10%", "health": ["a"],
            "repair": {"after": "5m", "steps": [{"run": "a"}], "haltAbove": "50%"}, "windows": [{"start": "02:00", "end": "03:00", "timeZone": "UTC"}]}}]"#,
        r#"{"kind": "List", "items": [{"kind": "SriovNetworkNodePolicy", "metadata": {"name": 7}, "spec":
            {"resourceName": "a", "nodeSelector": {"a": true}, "numVfs": 4, "nicSelector": {"pfNames": ["eth0#0-1"], "vendor": 8086}}}]}"#,
    ];
    fuzz(&samples, 300, |text| match files::from_text("the file", text) {
        Err(error) => assert!(error.to_string().starts_with("the file"), "{error}"),
        Ok(documents) => {
            // No decoder may panic, whatever kind of object it is given.
            for json in documents.iter().map(|document| &*document.json) {
                _ = (Node::decoder()(json), Pod::decoder()(json), FeatureObject::decoder()(json));
                _ = (
                    PoolObject::decode(json),
                    RequestObject::decode(json),
                    DisruptionBudget::decoder()(json),
                );
                _ = RunObject::decode(json);
                _ = (NvidiaObject::decoder()(json), Medik8sObject::decoder()(json));
                _ = (SriovStateObject::decoder()(json), PauseObject::decoder()(json));
                _ = (
                    ClusterCidrObject::decode(json),
                    SriovPolicyObject::decode(json),
                    StateObject::decode(json),
                );
            }
        }
    });
}
