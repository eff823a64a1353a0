use nodeward_sdk::testing::labels::*;

use crate::NumaAligned;

const LABEL: &str = "feature.node.kubernetes.io/numa-aligned";
const PCI: &str = "nodeward.pci";
const NIC: &str = "0200";
const GPU: &str = "0302";
const CONSOLE: &str = "0300";

/// Each device is its class and its NUMA node.
fn pci(devices: &[(&str, &str)]) -> FakeFeatures {
    devices.iter().fold(FakeFeatures::new().no_instances(PCI), |features, &(class, numa)| {
        features.instance(PCI, [("class", class), ("numa_node", numa)])
    })
}

fn decide(features: FakeFeatures) -> Decision {
    load::<NumaAligned>("{}").unwrap().decide(&FakeRequest::new("a").features(features)).unwrap()
}

#[test]
fn one_pair_is_enough() {
    let decision = decide(pci(&[(NIC, "0"), (GPU, "-1"), (NIC, "1"), (GPU, "1")]));
    assert_eq!(decision.labels[LABEL], "true");
    assert_eq!(decision.reasons[LABEL], "a NIC and a GPU share NUMA node 1");
}

#[test]
fn the_label_goes_when_there_is_surely_no_pair() {
    for devices in [&[(NIC, "0"), (CONSOLE, "0"), (GPU, "1")][..], &[(NIC, "-1")], &[]] {
        let decision = decide(pci(devices));
        assert!(decision.labels.is_empty() && decision.why_partial(LABEL).is_none(), "{devices:?}");
    }
}

#[test]
fn what_is_unknown_neither_adds_the_label_nor_removes_it() {
    let unknown = "the NUMA node of a NIC or a GPU is unknown";
    for (features, reason) in [
        (FakeFeatures::new(), "the feature nodeward.pci is absent"),
        (pci(&[(NIC, "-1"), (GPU, "-1")]), unknown),
        (pci(&[(NIC, "0")]).instance(PCI, [("class", GPU)]), unknown),
    ] {
        let decision = decide(features);
        assert!(decision.labels.is_empty());
        assert_eq!(decision.why_partial(LABEL), Some(reason));
    }
}
