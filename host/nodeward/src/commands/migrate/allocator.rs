//! The flags of kube-controller-manager or node-ipam-controller, as the values of the `cidr` job.

use serde_json::Value;

use super::migration::Migration;
use super::workload::{Workload, running, split};

pub fn add(objects: &[Value], migration: &mut Migration) {
    let controllers = running(objects, "node-ipam-controller");
    let managers = running(objects, "kube-controller-manager");
    let manager = managers.iter().find(|it| allocates(it));
    let Some(allocator) = controllers.first().or(manager) else { return };
    let flags = allocator.flags();
    if flags.iter().any(|(name, value)| name == "cidr-allocator-type" && value != "RangeAllocator")
    {
        return migration.lacks(
            allocator,
            "its --cidr-allocator-type takes the CIDRs from the cloud, so it must stay",
        );
    }
    migration.found.push(format!("the CIDR allocator, as {allocator}"));
    migration.set("jobs.cidr", "observe");
    let is_ipv6 = flags.iter().any(|(name, value)| name == "cluster-cidr" && !value.contains('.'));
    for (name, value) in &flags {
        let size = value.parse::<u8>().map_or(Value::from(&**value), Value::from);
        match &**name {
            "cluster-cidr" => migration.set("cidr.clusterCIDRs", Value::from_iter(split(value))),
            "service-cluster-ip-range" => {
                migration.set("cidr.serviceCIDRs", Value::from_iter(split(value)))
            }
            "node-cidr-mask-size" if is_ipv6 => migration.set("cidr.maskSizeIPv6", size),
            "node-cidr-mask-size" | "node-cidr-mask-size-ipv4" => {
                migration.set("cidr.maskSizeIPv4", size)
            }
            "node-cidr-mask-size-ipv6" => migration.set("cidr.maskSizeIPv6", size),
            _ => {}
        }
    }
    let how = match controllers[..] {
        [] => {
            "On every control-plane node, add -node-ipam-controller to kube-controller-manager's --controllers, as in --controllers=*,-node-ipam-controller."
        }
        _ => "Stop node-ipam-controller, and keep its CRD and your ClusterCIDRs.",
    };
    migration.stop(&format!("{how} Then wait a minute."), &controllers);
    migration.upgrade(
        "Let nodeward give out CIDRs. Nodes that have joined meanwhile get theirs now.",
        "jobs.cidr=enforce",
    );
}

fn allocates(manager: &Workload) -> bool {
    let flags = manager.flags();
    let is_off = |(name, value): &(String, String)| {
        name == "controllers"
            && split(value).any(|it| ["-nodeipam", "-node-ipam-controller"].contains(&it))
    };
    flags.iter().any(|(name, value)| name == "allocate-node-cidrs" && value == "true")
        && !flags.iter().any(is_off)
}
