//! The real agent on a real kernel. This is the slowest test, and its name makes it start first.

use std::time::Duration;

use nodeward_lab::kernel::behaviours;
use nodeward_lab::{Guest, until_within};

use crate::sriov::*;

pub const START_AGENT: &str = r#"
nodeward agent --kubeconfig=/share/kubeconfig --node-name=guest --host-root=/host --discovery \
    --reboot-command='reboot -f' --reboot-sentinel-command='test -e /run/sentinel' \
    --kernel-args-command='sh -c "echo $* >> /share/arguments" sh' >> /share/agent.log 2>&1 &
echo $! > /run/agent.pid"#;

/// From sysfs, and not from the agent: each VF's driver and MTU.
pub async fn vfs_of(guest: &mut Guest, pf: &str) -> String {
    let each = r#"[ -e $vf ] || continue; printf '%s ' $(basename $(readlink $vf/driver)) $(cat $vf/net/*/mtu 2>/dev/null)"#;
    guest
        .sh(&format!("for vf in /sys/class/net/{pf}/device/virtfn*; do {each}; done"))
        .await
        .trim()
        .into()
}

/// Waits until the agent has given its PFs so many VFs, and needs no drain.
pub async fn has_vfs(lab: &Lab, counts: [u32; 2]) -> Value {
    let what = format!("the PFs have {counts:?} VFs");
    let state = until_within(Duration::from_secs(600), &what, async || {
        let state = lab.api.get(&format!("{STATES}/guest")).await;
        let status = &state["status"];
        assert_ne!(status["syncStatus"], "Failed", "{status}");
        let is_done = status["syncStatus"] == "Succeeded"
            && status["digest"] == state["spec"]["digest"]
            && status["need"].is_null();
        (is_done && [0, 1].map(|pf| &status["interfaces"][pf]["numVfs"]) == counts).then_some(state)
    });
    state.await
}

/// Waits until the agent has given its PFs so many VFs, and the node is back in service.
async fn settles_on(lab: &Lab, counts: [u32; 2]) -> Value {
    let state = has_vfs(lab, counts).await;
    no_slots(lab).await;
    state
}

#[test]
#[ignore = "needs QEMU: cargo xtask test --full"]
fn on_a_real_kernel_vfs_are_made_split_resized_and_reset_through_a_reboot_and_a_kill() {
    sriov_scenario(json!({}), async |lab| {
        let nodeward = &program();
        let mut guest =
            Guest::new(lab, &[nodeward, &nodeward.with_file_name("kernel-behaviours")]).unwrap();
        lab.api.join(node("guest")).await;
        let low = |vfs| sriov_policy("low", "eth1#0-1", vfs, json!({"mtu": 4000}));
        lab.api.create_all([low(4), sriov_policy("other", "eth2", 1, json!({}))]).await;
        let _controller = configuring(lab).await;
        guest.boot().await.unwrap();
        guest.sh(START_AGENT).await;
        let first = settles_on(lab, [4, 1]).await;
        assert_eq!(vfs_of(&mut guest, "eth1").await, "igbvf 4000 igbvf 4000 igbvf 1500 igbvf 1500");
        assert_eq!(lab.cordons().await.len(), 0);

        // It has booted with no IOMMU.
        lab.api.create(sriov_policy("high", "eth1#2-3", 4, vfio())).await;
        guest.goes_down().await;
        guest.boot().await.unwrap();
        guest.sh(START_AGENT).await;
        let second = settles_on(lab, [4, 1]).await;
        assert_ne!(first["status"]["bootID"], second["status"]["bootID"]);
        assert_eq!(vfs_of(&mut guest, "eth1").await, "igbvf 4000 igbvf 4000 vfio-pci vfio-pci");
        assert_eq!(vfs_of(&mut guest, "eth2").await, "igbvf 1500");
        assert_says(guest.sh("cat /run/nodeward/pcidp/config.json").await, &["#0-1", "#2-3", VFIO]);
        assert_eq!(lab.cordons().await.len(), 1);

        let is_building = r#"grep -q '"isBuilding": true' /var/lib/nodeward/agent.json"#;
        guest
            .sh(&format!(
                "(until {is_building}; do sleep 0.1; done; kill -9 $(cat /run/agent.pid)) &"
            ))
            .await;
        lab.api.apply(low(6)).await;
        guest
            .sh(&format!("while kill -0 $(cat /run/agent.pid); do sleep 0.3; done; {is_building}"))
            .await;
        guest.sh(START_AGENT).await;
        settles_on(lab, [6, 1]).await;
        assert_eq!(
            vfs_of(&mut guest, "eth1").await,
            "igbvf 4000 igbvf 4000 vfio-pci vfio-pci igbvf 1500 igbvf 1500"
        );
        assert_eq!(lab.cordons().await.len(), 2);

        guest
            .sh("ip address add 192.0.2.1/24 dev eth2; ip route add default dev eth2 metric 9")
            .await;
        for policy in ["high", "low", "other"] {
            delete_policy(lab, policy).await;
        }
        let last = settles_on(lab, [0, 1]).await;
        assert_says(last["status"]["warnings"].to_string(), &["PF eth2", "default route"]);
        assert_eq!(guest.sh("cat /sys/class/net/eth1/mtu").await, "1500\n");
        let labels = lab.api.get(&format!("{OWN_FEATURES}/guest")).await["spec"]["labels"].take();
        assert_eq!(labels["feature.node.kubernetes.io/network-sriov.capable"], "true");

        let address = last["status"]["interfaces"][0]["pciAddress"].as_str().unwrap();
        let suite = format!(
            "kill -9 $(cat /run/agent.pid); ip link set eth1 down; modprobe igbvf; kernel-behaviours {address}"
        );
        assert_eq!(guest.sh(&suite).await, behaviours::EXPECTED);
    });
}
