//! A folder that is laid out as a host is, for the real binary's `--host-root`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Lab;

/// The folder of the source `local`.
pub const LOCAL: &str = "etc/kubernetes/node-feature-discovery/features.d";

/// Each line has a path, and then the text of that file.
const FILES: &str = "
proc/sys/kernel/random/boot_id one
proc/sys/kernel/osrelease 6.8.0-40+x
proc/modules ib_uverbs 1 0|rdma_ucm 1 0
proc/swaps Filename|/swap
boot/config-6.8.0-40+x CONFIG_NO_HZ=y|# CONFIG_PREEMPT is not set|CONFIG_NAME=\"a b\"
lib/modules/6.8.0-40+x/modules.builtin kernel/drivers/vfio-pci.ko
usr/lib/os-release ID=ubuntu|VERSION_ID=\"24.04\"|NAME='Ubuntu Linux'
sys/bus/cpu/devices/cpu0/topology/thread_siblings_list 0-1
sys/bus/node/devices/node0/x 1
sys/bus/node/devices/node1/x 1
sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages 16
sys/module/kvm_amd/parameters/sev Y
sys/block/sda/queue/rotational 0
sys/class/net/eth0/device/sriov_totalvfs 8
sys/class/net/lo/mtu 65536
sys/bus/usb/devices/1-1/bDeviceClass 00
sys/bus/usb/devices/1-1/idVendor 1a6e
sys/bus/usb/devices/1-1/idProduct 089a
sys/bus/usb/devices/1-1/1-1:1.0/bInterfaceClass fe
sys/bus/pci/devices/0000:3b:00.0/class 0x030200
sys/bus/pci/devices/0000:3b:00.0/vendor 0x10de
sys/bus/pci/devices/0000:3b:00.0/device 0x20b0
sys/bus/pci/devices/0000:3b:00.0/subsystem_vendor 0x10de
sys/bus/pci/devices/0000:3b:00.0/subsystem_device 0x134f
sys/bus/pci/devices/0000:3b:00.0/numa_node 1";

/// Replaces a file in one step. `|` stands for the end of a line.
pub fn put(root: &Path, path: &str, text: &str) {
    let (path, draft) = (root.join(path), root.join("draft"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, text.replace('|', "\n") + "\n")
        .and_then(|()| fs::rename(draft, path))
        .unwrap();
}

/// Returns the root, which is in the lab's folder.
pub fn lay_out(lab: &Lab) -> PathBuf {
    let root = lab.plane.directory().join("host");
    FILES
        .trim()
        .lines()
        .filter_map(|line| line.split_once(' '))
        .for_each(|(path, text)| put(&root, path, text));
    let local = "plain|# +no-label|quiet=1|bad=a b|# +expiry-time=2001-01-01T00:00:00Z|stale=1";
    put(&root, &format!("{LOCAL}/mine"), local);
    put(&root, &format!("{LOCAL}/.draft"), "hidden=1");
    symlink("/usr/lib/os-release", root.join("etc/os-release")).unwrap();
    symlink("../../drivers/nvidia", root.join("sys/bus/pci/devices/0000:3b:00.0/driver")).unwrap();
    root
}
