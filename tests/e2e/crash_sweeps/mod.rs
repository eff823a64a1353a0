//! Each job's script runs once with no fault, and then again with a fault at one of its writes.
//! Every run must end in the same state as the first.

mod scripts;

use std::cell::RefCell;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nodeward_lab::kernel::Kernel;
use nodeward_lab::{Host, Proxy, RunPods};

use crate::support::*;

/// The collections that are emptied after each run.
const LEFTOVERS: [&str; 13] = [
    RUNS,
    RUN_PODS,
    RUN_LEDGERS,
    HISTORIES,
    NODES,
    STATES,
    OWN_FEATURES,
    RULES,
    SRIOV_POLICIES,
    REVISIONS,
    LEDGERS,
    "/apis/nodeward.io/v1alpha1/drainledgers",
    "/apis/nodeward.io/v1alpha1/rolloutledgers",
];

/// The process whose writes get the fault.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Controller,
    Agent,
    /// The agent, at a write to sysfs, netlink or its own files.
    AgentOnHost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum WriteFault {
    /// The write lands, and the process dies before it hears of that.
    Kill,
    LoseReply,
    /// The process dies, and the write lands only when its successor has finished the script.
    DeliverLate,
}

/// The processes of one run of a script.
struct Processes<'a> {
    lab: &'a Lab,
    flags: String,
    /// The controller's own, since agents use the lab's.
    proxy: Proxy,
    controller: RefCell<Option<Controller>>,
    kernel: Kernel,
    host: RefCell<Option<Host>>,
    run_pods: RunPods,
}

impl Processes<'_> {
    async fn start_controller(&self) {
        self.controller.take();
        let controller = self.lab.controller_via(&self.proxy, &self.flags).await;
        self.controller.replace(Some(controller));
    }

    fn kill(&self, target: Target) {
        match target {
            Target::Controller => drop(self.controller.take()),
            _ => self.host.borrow_mut().as_mut().unwrap().kill(),
        }
    }

    async fn restart(&self, target: Target) {
        match target {
            Target::Controller => self.start_controller().await,
            _ => self.host.borrow_mut().as_mut().unwrap().start(),
        }
    }

    fn proxy_of(&self, target: Target) -> &Proxy {
        if target == Target::Controller { &self.proxy } else { &self.lab.proxy }
    }

    fn writes(&self, target: Target) -> usize {
        match target {
            Target::AgentOnHost => self.kernel.with(|it| it.writes),
            _ => self.proxy_of(target).seen(Seen::is_write).len(),
        }
    }

    /// Runs the script with this fault at the target's nth write, if it makes that many. Returns how many it made.
    async fn run(
        &self,
        script: &impl Script,
        target: Target,
        fault: Option<(WriteFault, usize)>,
    ) -> usize {
        let (proxy, before) = (self.proxy_of(target), self.writes(target));
        let (kind, nth) = fault.unwrap_or((WriteFault::LoseReply, usize::MAX));
        let (is_on_host, count) = (target == Target::AgentOnHost, Arc::new(AtomicUsize::new(0)));
        let counter = count.clone();
        let struck = proxy.inject(
            if kind == WriteFault::DeliverLate { Fault::DELIVER_ON_HEAL } else { Fault::DropReply },
            move |request| {
                request.is_write()
                    && !is_on_host
                    && counter.fetch_add(1, Ordering::SeqCst) + 1 == nth
            },
        );
        let dead = proxy.inject(Fault::Fail(503), move |request| {
            request.is_write()
                && kind != WriteFault::LoseReply
                && count.load(Ordering::SeqCst) > nth
        });
        self.kernel.with(|it| it.last_write = is_on_host.then_some(nth));

        let is_over = std::cell::Cell::new(false);
        let crashing = async {
            let is_struck = || self.writes(target) - before >= nth;
            while !is_struck() && !is_over.get() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
            let dies = is_struck() && kind != WriteFault::LoseReply;
            if dies {
                self.kill(target);
            }
            dead.heal();
            if dies {
                self.restart(target).await;
            }
        };
        let running = async {
            script.run(self).await;
            is_over.set(true);
        };
        tokio::join!(crashing, running);

        struck.heal();
        until("the late write has landed", async || !proxy.is_delivering()).await;
        self.writes(target) - before
    }
}

/// What a job is asked to do in a sweep.
trait Script {
    const FLAGS: &str;

    /// Starts the processes, and returns when they have done all that it asks.
    async fn run(&self, processes: &Processes<'_>);

    /// Returns the state that must be the same after every run.
    async fn end(&self, processes: &Processes<'_>) -> Value;
}

/// `NODEWARD_SEED`, or else the hash of the host's committed code. So each change to the host strikes
/// other writes, and a run of CI can be repeated. Outside git, the seed is random.
fn seed() -> u64 {
    let given = std::env::var("NODEWARD_SEED").map(|seed| seed.parse().expect("it is a number"));
    let seed = given.ok().or_else(hash_of_host).unwrap_or_else(|| fastrand::u64(..1_000_000));
    let thread = std::thread::current();
    // The harness would hide what `eprintln` prints in a test that passes.
    let line = format!("{} runs with NODEWARD_SEED={seed}\n", thread.name().unwrap_or("a sweep"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    seed
}

fn hash_of_host() -> Option<u64> {
    let mut git = std::process::Command::new("git");
    git.current_dir(nodeward_lab::checkout()).args(["rev-parse", "HEAD:host"]);
    let hash = String::from_utf8(git.output().ok()?.stdout).ok()?;
    u64::from_str_radix(hash.get(..6)?, 16).ok()
}

/// With each kind of fault, strikes up to three writes that are evenly apart, or with
/// `NODEWARD_FULL_SCALE` every write. The seed picks the first.
fn sweep<S: Script>(script: S, targets: &[Target]) {
    let mut random = fastrand::Rng::with_seed(seed());
    upstream_scenario(async |lab| {
        scripts::set_up(lab).await;
        let once = async |target, fault, clean: Option<&Value>| {
            eprintln!("{target:?}: {fault:?}");
            let processes = Processes {
                lab,
                flags: format!("--leader-elect=false {}", S::FLAGS),
                proxy: lab.another_proxy().await,
                controller: RefCell::default(),
                kernel: Kernel::new(1),
                host: RefCell::default(),
                run_pods: RunPods::start(lab).await,
            };
            let writes = processes.run(&script, target, fault).await;
            let what = format!("it ends as {clean:?}");
            let end = async || {
                Some(script.end(&processes).await)
                    .filter(|end| clean.is_none_or(|clean| end == clean))
            };
            let result = (until_some(&what, end).await, writes);
            assert_eq!(lab.violations().await, [""; 0], "{target:?}: {fault:?}");
            drop(processes);
            for path in LEFTOVERS {
                lab.api.delete(path).await;
            }
            result
        };
        for &target in targets {
            let (clean, writes) = once(target, None, None).await;
            assert!(writes > 2, "{target:?} made {writes} writes");
            eprintln!("{target:?} makes {writes} writes");
            let stride = sized(writes.div_ceil(3).max(5), 1);
            let kinds = [WriteFault::Kill, WriteFault::LoseReply, WriteFault::DeliverLate];
            for kind in kinds.into_iter().take(if target == Target::AgentOnHost { 1 } else { 3 }) {
                let first = random.usize(1..=stride.min(writes));
                for nth in (first..=writes).step_by(stride) {
                    once(target, Some((kind, nth)), Some(&clean)).await;
                }
            }
        }
    });
}

#[test]
fn cidrs_survive_a_fault_at_any_write() {
    sweep(scripts::Cidrs, &[Target::Controller]);
}

#[test]
fn labels_survive_a_fault_at_any_write() {
    sweep(scripts::Labels, &[Target::Controller]);
}

#[test]
fn drains_survive_a_fault_at_any_write() {
    sweep(scripts::Drains, &[Target::Controller]);
}

#[test]
fn runs_survive_a_fault_at_any_write() {
    sweep(scripts::Runs, &[Target::Controller]);
}

#[test]
fn repairs_survive_a_fault_at_any_write() {
    sweep(scripts::Repairs, &[Target::Controller]);
}

#[test]
fn rollouts_survive_a_fault_at_any_write_of_the_controller() {
    sweep(scripts::Rollouts, &[Target::Controller]);
}

#[test]
fn rollouts_survive_a_fault_at_any_write_of_the_agent() {
    sweep(scripts::Rollouts, &[Target::Agent, Target::AgentOnHost]);
}
