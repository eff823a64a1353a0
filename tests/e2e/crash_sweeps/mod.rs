//! Each job's story is told once cleanly, and then again with a fault at each of its writes.
//! Every telling must end as the clean one did.

mod stories;

use std::cell::RefCell;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nodeward_lab::kernel::Kernel;
use nodeward_lab::{Host, Proxy, RunPods};

use crate::support::*;

/// What a telling leaves behind.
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

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Controller,
    Agent,
    /// The agent, at a write to sysfs, netlink or its own files.
    AgentOnHost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Blow {
    /// The write lands, and the process dies before it hears of that.
    Kill,
    LoseReply,
    /// The process dies, and the write lands only when its successor has finished the story.
    DeliverLate,
}

/// The processes of one telling.
struct Stage<'a> {
    lab: &'a Lab,
    flags: String,
    /// The controller's own, since agents use the lab's.
    proxy: Proxy,
    controller: RefCell<Option<Controller>>,
    kernel: Kernel,
    host: RefCell<Option<Host>>,
    run_pods: RunPods,
}

impl Stage<'_> {
    async fn start_controller(&self) {
        self.controller.take();
        let controller = self.lab.controller_via(&self.proxy, &self.flags).await;
        self.controller.replace(Some(controller));
    }

    fn kill(&self, victim: Victim) {
        match victim {
            Victim::Controller => drop(self.controller.take()),
            _ => self.host.borrow_mut().as_mut().unwrap().kill(),
        }
    }

    async fn restart(&self, victim: Victim) {
        match victim {
            Victim::Controller => self.start_controller().await,
            _ => self.host.borrow_mut().as_mut().unwrap().start(),
        }
    }

    fn proxy_of(&self, victim: Victim) -> &Proxy {
        if victim == Victim::Controller { &self.proxy } else { &self.lab.proxy }
    }

    fn writes(&self, victim: Victim) -> usize {
        match victim {
            Victim::AgentOnHost => self.kernel.with(|it| it.writes),
            _ => self.proxy_of(victim).seen(Seen::is_write).len(),
        }
    }

    /// Tells the story with this fault at the victim's nth write, if it makes that many. Returns how many it made.
    async fn tell(
        &self,
        story: &impl Story,
        victim: Victim,
        fault: Option<(Blow, usize)>,
    ) -> usize {
        let (proxy, before) = (self.proxy_of(victim), self.writes(victim));
        let (blow, nth) = fault.unwrap_or((Blow::LoseReply, usize::MAX));
        let (is_on_host, count) = (victim == Victim::AgentOnHost, Arc::new(AtomicUsize::new(0)));
        let counter = count.clone();
        let struck = proxy.inject(
            if blow == Blow::DeliverLate { Fault::DELIVER_ON_HEAL } else { Fault::DropReply },
            move |request| {
                request.is_write()
                    && !is_on_host
                    && counter.fetch_add(1, Ordering::SeqCst) + 1 == nth
            },
        );
        let dead = proxy.inject(Fault::Fail(503), move |request| {
            request.is_write() && blow != Blow::LoseReply && count.load(Ordering::SeqCst) > nth
        });
        self.kernel.with(|it| it.last_write = is_on_host.then_some(nth));

        let is_over = std::cell::Cell::new(false);
        let sabotage = async {
            let is_struck = || self.writes(victim) - before >= nth;
            while !is_struck() && !is_over.get() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
            let dies = is_struck() && blow != Blow::LoseReply;
            if dies {
                self.kill(victim);
            }
            dead.heal();
            if dies {
                self.restart(victim).await;
            }
        };
        let telling = async {
            story.tell(self).await;
            is_over.set(true);
        };
        tokio::join!(sabotage, telling);

        struck.heal();
        until("the late write has landed", async || !proxy.is_delivering()).await;
        self.writes(victim) - before
    }
}

trait Story {
    const FLAGS: &str;

    /// It starts the processes, and returns when they have done all that it asks.
    async fn tell(&self, stage: &Stage<'_>);

    /// What must be the same each time.
    async fn end(&self, stage: &Stage<'_>) -> Value;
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
fn sweep<S: Story>(story: S, victims: &[Victim]) {
    let mut random = fastrand::Rng::with_seed(seed());
    upstream_scenario(async |lab| {
        stories::furnish(lab).await;
        let once = async |victim, fault, clean: Option<&Value>| {
            eprintln!("{victim:?}: {fault:?}");
            let stage = Stage {
                lab,
                flags: format!("--leader-elect=false {}", S::FLAGS),
                proxy: lab.another_proxy().await,
                controller: RefCell::default(),
                kernel: Kernel::new(1),
                host: RefCell::default(),
                run_pods: RunPods::start(lab).await,
            };
            let writes = stage.tell(&story, victim, fault).await;
            let what = format!("it ends as {clean:?}");
            let end = async || {
                Some(story.end(&stage).await).filter(|end| clean.is_none_or(|clean| end == clean))
            };
            let result = (until_some(&what, end).await, writes);
            assert_eq!(lab.violations().await, [""; 0], "{victim:?}: {fault:?}");
            drop(stage);
            for path in LEFTOVERS {
                lab.api.delete(path).await;
            }
            result
        };
        for &victim in victims {
            let (clean, writes) = once(victim, None, None).await;
            assert!(writes > 2, "{victim:?} made {writes} writes");
            eprintln!("{victim:?} makes {writes} writes");
            let stride = sized(writes.div_ceil(3).max(5), 1);
            let blows = [Blow::Kill, Blow::LoseReply, Blow::DeliverLate];
            for blow in blows.into_iter().take(if victim == Victim::AgentOnHost { 1 } else { 3 }) {
                let first = random.usize(1..=stride.min(writes));
                for nth in (first..=writes).step_by(stride) {
                    once(victim, Some((blow, nth)), Some(&clean)).await;
                }
            }
        }
    });
}

#[test]
fn cidrs_survive_a_fault_at_any_write() {
    sweep(stories::Cidrs, &[Victim::Controller]);
}

#[test]
fn labels_survive_a_fault_at_any_write() {
    sweep(stories::Labels, &[Victim::Controller]);
}

#[test]
fn drains_survive_a_fault_at_any_write() {
    sweep(stories::Drains, &[Victim::Controller]);
}

#[test]
fn runs_survive_a_fault_at_any_write() {
    sweep(stories::Runs, &[Victim::Controller]);
}

#[test]
fn repairs_survive_a_fault_at_any_write() {
    sweep(stories::Repairs, &[Victim::Controller]);
}

#[test]
fn rollouts_survive_a_fault_at_any_write_of_the_controller() {
    sweep(stories::Rollouts, &[Victim::Controller]);
}

#[test]
fn rollouts_survive_a_fault_at_any_write_of_the_agent() {
    sweep(stories::Rollouts, &[Victim::Agent, Victim::AgentOnHost]);
}
