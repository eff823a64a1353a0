//! These digests are stored. A release that changed one would roll the same policies out again.

use nodeward_jobs::sriov::planner::{Policy, Revision, render};
use nodeward_model::node::Node;
use nodeward_nodestate::Pf;
use serde_json::json;

#[test]
fn a_revision_and_a_configuration_keep_the_digests_of_release_0_1_0() {
    let spec = json!({"resourceName": "fast", "numVfs": 4, "mtu": 9000, "nicSelector": {"pfNames": ["eth0#0-1"]}});
    let revision = Revision::new(vec![Policy::read("fast", &spec).unwrap()]);
    let pf = Pf {
        pci_address: "0000:01:00.0".into(),
        name: "eth0".into(),
        total_vfs: 8,
        ..Pf::default()
    };
    let rendering = render(&revision, &Node::default(), &[pf]);
    assert_eq!(rendering.configuration.interfaces.len(), 1);
    assert_eq!(
        [revision.name, rendering.set, rendering.configuration.digest],
        ["sriov-18f3ee476b6332ee", "18f3ee476b6332ee", "81da9180be8655d2"]
    );
}
