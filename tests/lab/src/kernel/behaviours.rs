//! What the agent relies on a kernel to do. The model and a real Linux must both give [`EXPECTED`].

use std::io;

use nodeward_agent::{LinkChange, Machine, read_pf};

pub const EXPECTED: &str = "\
the PF: igb 8086:10c9, 7 VFs at most, an MTU of at most 9216, an IOMMU
the speed while it is down: InvalidInput
set it up: ok
an MTU that is too large: InvalidInput
an MTU of 9000: ok
make 4 VFs: ok
the VFs: igbvf 1500, igbvf 1500, igbvf 1500, igbvf 1500
make 4 again: ok
make 6: ResourceBusy
make 99: os error 34
make abc: InvalidInput
set VF 0's MTU: ok
set VF 1's address: ok
its address: 02:00:00:00:00:01
set the address of a VF that is not there: InvalidInput
an override that is not set: (null)
unbind it from a driver that it does not have: os error 19
probe for a driver that is not there: ok
the VFs: igbvf 4000, none, igbvf 1500, igbvf 1500
probe for vfio-pci: ok
the VFs: igbvf 4000, vfio-pci, igbvf 1500, igbvf 1500
its address: 02:00:00:00:00:01
clear the override: (null)
make them again: ok
the override: (null)
the VFs: igbvf 1500, igbvf 1500
make 4 with no driver: NotFound
the PF with its driver back: down 1500
";

/// It needs an igb PF that is down and has no VFs.
pub fn observe(machine: &dyn Machine, address: &str) -> io::Result<String> {
    let mut seen = String::new();
    let mut note = |what: &str, found: String| seen += &format!("{what}: {found}\n");
    let look = || {
        read_pf(machine, address, &[], Some(&Default::default()))?
            .ok_or_else(|| io::Error::other("there is no such PF"))
    };
    let vfs = || {
        let each = look()?.vfs.into_iter().map(|vf| match vf.mtu {
            Some(mtu) => format!("{} {mtu}", vf.driver),
            None if vf.driver.is_empty() => "none".into(),
            None => vf.driver,
        });
        io::Result::Ok(each.collect::<Vec<_>>().join(", "))
    };
    let pci = |path: &str, text: &str| machine.write(&format!("/sys/bus/pci/{path}"), text);
    let make = |count: &str| pci(&format!("devices/{address}/sriov_numvfs"), count);

    let pf = look()?;
    let set = |change| outcome(machine.change_link(&pf.name, change));
    let (max_mtu, iommu) = (pf.max_mtu.unwrap_or(0), if pf.iommu { "an" } else { "no" });
    note(
        "the PF",
        format!(
            "{} {}:{}, {} VFs at most, an MTU of at most {max_mtu}, {iommu} IOMMU",
            pf.driver, pf.vendor, pf.device_id, pf.total_vfs
        ),
    );
    note(
        "the speed while it is down",
        outcome(machine.read(&format!("/sys/class/net/{}/speed", pf.name)).map(drop)),
    );
    note("set it up", set(LinkChange::Up));
    note("an MTU that is too large", set(LinkChange::Mtu(max_mtu + 1)));
    note("an MTU of 9000", set(LinkChange::Mtu(9000)));
    note("make 4 VFs", outcome(make("4")));
    note("the VFs", vfs()?);
    for (what, count) in
        [("make 4 again", "4"), ("make 6", "6"), ("make 99", "99"), ("make abc", "abc")]
    {
        note(what, outcome(make(count)));
    }

    let made = look()?.vfs;
    let (vf, mac) = (&made[1].pci_address, [2, 0, 0, 0, 0, 1]);
    note("set VF 0's MTU", outcome(machine.change_link(&made[0].name, LinkChange::Mtu(4000))));
    note("set VF 1's address", set(LinkChange::VfMac(1, mac)));
    note("its address", look()?.vfs[1].mac.clone());
    note("set the address of a VF that is not there", set(LinkChange::VfMac(5, mac)));

    let prefer = |driver: &str| pci(&format!("devices/{vf}/driver_override"), driver);
    let preferred = || machine.text(&format!("/sys/bus/pci/devices/{vf}/driver_override"));
    note("an override that is not set", preferred()?);
    note("unbind it from a driver that it does not have", outcome(pci("drivers/igb/unbind", vf)));
    pci("drivers/igbvf/unbind", vf)?;
    note(
        "probe for a driver that is not there",
        outcome(prefer("absent").and(pci("drivers_probe", vf))),
    );
    note("the VFs", vfs()?);
    machine.run(&["modprobe".into(), "vfio_pci".into()])?.map_err(io::Error::other)?;
    note("probe for vfio-pci", outcome(prefer("vfio-pci").and(pci("drivers_probe", vf))));
    note("the VFs", vfs()?);
    note("its address", look()?.vfs[1].mac.clone());
    note("clear the override", prefer("\n").and_then(|()| preferred())?);
    note("make them again", outcome(prefer("vfio-pci").and(make("0")).and(make("2"))));
    note("the override", preferred()?);
    note("the VFs", vfs()?);

    make("0").and(pci("drivers/igb/unbind", address))?;
    note("make 4 with no driver", outcome(make("4")));
    let pf = pci("drivers_probe", address).and_then(|()| look())?;
    note("the PF with its driver back", format!("{} {}", pf.link_admin_state, pf.mtu));
    Ok(seen)
}

fn outcome(result: io::Result<()>) -> String {
    match result {
        Ok(()) => "ok".into(),
        Err(error) => match format!("{:?}", error.kind()) {
            kind if kind == "Uncategorized" => {
                format!("os error {}", error.raw_os_error().unwrap_or(0))
            }
            kind => kind,
        },
    }
}
