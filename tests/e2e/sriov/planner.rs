//! The planner and the agent's `apply`, on the model of a kernel, with no cluster.

use std::sync::Arc;

use nodeward_agent::{HostInfo, RecordStore, apply, read_host, read_pf};
use nodeward_jobs::sriov::planner::{Policy, Revision, render};
use nodeward_lab::kernel::{Nic, Vf, behaviours};
use nodeward_nodestate::planner::{self, PfPlan, Refusal, Step};
use nodeward_nodestate::{Disruption, Pf, PfSpec};
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

#[test]
fn the_model_behaves_as_linux_does() {
    assert_eq!(
        behaviours::observe(&Kernel::new(1).caller(), &pf_address(0)).unwrap(),
        behaviours::EXPECTED
    );
}

fn nics() -> impl Strategy<Value = Vec<Nic>> {
    let vf = (select(vec![None, Some(NET), Some(VFIO)]), select(vec![1500, 9000]), any::<bool>())
        .prop_map(|(driver, mtu, is_in_pod)| {
            let mut vf = Vf::default();
            (vf.driver, vf.mtu, vf.is_in_pod) = (driver, mtu, is_in_pod && driver == Some(NET));
            vf
        });
    let route = select(vec![None, None, Some(false), Some(true)]);
    let nic = (any::<bool>(), select(vec![1500, 9000]), route, prop::collection::vec(vf, 0..5));
    prop::collection::vec(
        nic.prop_map(|(is_up, mtu, route, vfs)| Nic { is_up, mtu, route, vfs, ..Nic::default() }),
        2,
    )
}

fn policies() -> impl Strategy<Value = Vec<Value>> {
    let pf = (select(vec!["eth0", "eth1"]), select(vec!["", "#0-0", "#0-1", "#2-3", "#1-2"]));
    let flags = (prop::bool::weighted(0.2), prop::bool::weighted(0.2));
    let spec = (
        pf,
        1..9_u32,
        0..3_u32,
        select(vec![1500, 4000, 9000, 0, 0]),
        select(vec!["netdevice", VFIO]),
        select(vec!["a", "b", "c"]),
        flags,
    );
    let spec = spec.prop_map(|((name, range), vfs, priority, mtu, kind, resource, (is_external, has_vhost))| {
        let mut more = json!({"priority": priority, "deviceType": kind, "externallyManaged": is_external, "needVhostNet": has_vhost});
        if mtu > 0 {
            more["mtu"] = mtu.into();
        }
        sriov_policy(resource, &format!("{name}{range}"), vfs, more)["spec"].take()
    });
    prop::collection::vec(spec, 0..4)
}

fn look(kernel: &Kernel) -> (HostInfo, Vec<Pf>) {
    let (machine, none) = (kernel.caller(), Pf::default());
    let host_info = read_host(&machine, false).unwrap();
    let pfs = host_info
        .pfs
        .iter()
        .map(|it| read_pf(&machine, it, &host_info.routes, Some(&none)).unwrap().unwrap())
        .collect();
    (host_info, pfs)
}

fn plan(kernel: &Kernel, records: &RecordStore, specs: &[PfSpec]) -> Vec<Result<PfPlan, Refusal>> {
    let (HostInfo { boot_id, facts, .. }, pfs) = look(kernel);
    planner::plan(
        planner::Host { facts: &facts, boot_id: &boot_id, pfs: &pfs, records: &records.get().pfs },
        specs,
    )
}

/// Takes at most so many steps on each PF, after the disruption that its plan asks for.
fn carry_out(kernel: &Kernel, records: &RecordStore, specs: &[PfSpec], most_steps: usize) {
    for mut plan in plan(kernel, records, specs).into_iter().flatten() {
        let nic = usize::from(plan.address == pf_address(1));
        let before = kernel.with(|it| {
            it.nics[nic]
                .vfs
                .iter_mut()
                .for_each(|vf| vf.is_in_pod &= plan.disruption == Disruption::None);
            it.nics[nic].clone()
        });
        let is_reset = plan.steps.contains(&Step::SetVfCount(0));
        assert!(
            !(is_reset && before.route == Some(true)),
            "{plan:?} resets the PF of the default route"
        );
        plan.steps.truncate(most_steps);
        apply(&kernel.caller(), records, &look(kernel).0.boot_id, &plan, &|_| Ok(())).unwrap();
        let in_pods =
            |nic: &Nic| nic.vfs.iter().filter(|vf| vf.is_in_pod).cloned().collect::<Vec<_>>();
        assert_eq!(
            kernel.with(|it| in_pods(&it.nics[nic])),
            in_pods(&before),
            "{plan:?} disturbs a pod"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each round has new policies, and may begin with a boot or with an agent that is killed half way.
    #[test]
    fn the_plan_after_an_apply_is_empty(nics in nics(), rounds in prop::collection::vec((policies(), any::<bool>(), 0..8_usize), 1..5)) {
        let kernel = Kernel::new(0);
        kernel.with(|it| it.nics = nics);
        for (specs, boots, killed_after) in rounds {
            if boots {
                kernel.boot();
            }
            let policies = specs.iter().enumerate().filter_map(|(n, spec)| Policy::read(&format!("p{n}"), spec).ok());
            let wanted = render(&Revision::new(policies.collect()), &Default::default(), &look(&kernel).1).configuration.interfaces;
            let records = || RecordStore::load(Arc::new(kernel.caller())).unwrap();
            for most_steps in [killed_after, usize::MAX] {
                carry_out(&kernel, &records(), &wanted, most_steps);
            }
            let left: Vec<_> = plan(&kernel, &records(), &wanted).into_iter().flatten().collect();
            prop_assert_eq!(left, []);
        }
    }
}
