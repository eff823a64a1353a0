//! Real components that misbehave, and bytes that are no policy at all.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nodeward_jobs::cidr::planner::{Allocations, Blocks, Cidr, Range, Request, View};
use nodeward_lab::components::{Handmade, UNRULY_POLICY};
use nodeward_model::node::{Node, Taint, TaintEffect};
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::prefix::PodCidr;
use nodeward_sandbox::{Batch, Limits, LoadError, Loaded, Sandbox};

const LIMITS: Limits =
    Limits { fuel: 20_000_000, memory: 16 << 20, timeout: Duration::from_secs(100) };

static UNRULY: LazyLock<Loaded<Cidr>> =
    LazyLock::new(|| load(LIMITS, UNRULY_POLICY, "{}").unwrap());

fn load(limits: Limits, wasm: &[u8], settings: &str) -> Result<Loaded<Cidr>, LoadError> {
    Sandbox::new(limits, None, None).unwrap().compile(wasm, &|| true)?.load(
        "unruly",
        settings,
        Default::default(),
    )
}

fn labelled(key: &str, value: &str) -> Node {
    Node { name: "a".into(), labels: [(key, value)].into_iter().collect(), ..Node::default() }
}

fn request_for(node: Node, neighbours: u16) -> Request {
    let mut range =
        Range::from_flags(vec![Blocks { prefix: "10.0.0.0/16".parse().unwrap(), length: 24 }]);
    range.labels = [("tier", "gold")].into_iter().collect();
    let holder = |n| Node {
        pod_cidrs: [PodCidr::read(&format!("10.{}.{}.0/24", n / 256, n % 256))].into(),
        ..labelled("rack", "r1")
    };
    let view = View {
        nodes: (0..neighbours).map(holder).map(Arc::new).collect(),
        ranges: vec![range],
        ..View::default()
    };
    Request { node: node.into(), allocations: Allocations::new(&view, &Default::default()).into() }
}

fn request(misbehave: &str) -> Request {
    request_for(labelled("misbehave", misbehave), 0)
}

#[test]
fn the_instances_of_a_split_batch_stay_within_its_memory_limit_together() {
    // On a busy machine, a load can be too slow for the batch to be split.
    let is_split = |batch: &Batch<Cidr>| !batch.split().is_empty();
    let loaded = || {
        let mut batch = UNRULY.batch();
        batch.decide(&request("")).unwrap();
        batch
    };
    let batch = (0..100).map(|_| loaded()).find(is_split).unwrap_or_else(loaded);
    let limit_of = |mut instance: Box<dyn Policy<Cidr> + Send + '_>| match instance
        .decide(&request("hoard-memory"))
    {
        Err(Fault::OutOfMemory(limit)) => limit,
        other => panic!("{other:?}"),
    };
    let limits = Vec::from_iter(batch.split().into_iter().map(limit_of));
    assert!(limits.len() > 1 || std::thread::available_parallelism().unwrap().get() == 1);
    assert!(limits.iter().sum::<usize>() + batch.cost().memory <= LIMITS.memory, "{limits:?}");
}

#[test]
fn each_failure_has_its_own_reason_and_costs_only_its_own_call() {
    let mut batch = UNRULY.batch();
    for (how, reason, detail) in [
        ("loop", "PolicyOutOfFuel", "20000000 units"),
        ("loop", "PolicyOutOfFuel", "--policy-fuel"),
        ("busy-host", "PolicyOutOfFuel", "20000000 units"),
        ("recurse", "PolicyStackOverflow", "524288 bytes"),
        ("hoard-memory", "PolicyOutOfMemory", "16777216 bytes"),
        ("hoard-handles", "PolicyTooManyHandles", "10010 handles"),
        ("flood-choices", "PolicyAnswerTooLarge", "256 choices"),
        ("flood-text", "PolicyAnswerTooLarge", "65536 bytes"),
        ("huge-string", "PolicyAnswerTooLarge", "1048576 bytes at once"),
        ("panic", "PolicyTrapped", "no thanks, a"),
        ("error", "PolicyFailed", r"not\ntoday \u{1b}[31m"),
    ] {
        let fault = batch.decide(&request(how)).unwrap_err();
        assert!(fault.reason() == reason && fault.to_string().contains(detail), "{how}: {fault}");
        assert!(batch.decide(&request("")).is_ok(), "after {how}");
    }
}

#[test]
fn the_clock_is_a_backstop() {
    let timeout = Duration::from_millis(200);
    let loaded = load(Limits { fuel: u64::MAX, timeout, ..LIMITS }, UNRULY_POLICY, "{}").unwrap();
    for how in ["loop", "busy-host"] {
        assert_eq!(loaded.batch().decide(&request(how)).unwrap_err(), Fault::TimedOut(timeout));
    }
}

#[test]
fn the_budget_grows_with_the_input() {
    let toil = |neighbours| {
        UNRULY.batch().decide(&request_for(labelled("misbehave", "toil"), neighbours)).err()
    };
    assert_eq!((toil(0), toil(20_000)), (Some(Fault::OutOfFuel(LIMITS.fuel)), None));
}

#[test]
fn a_handle_is_good_for_one_call() {
    let mut batch = UNRULY.batch();
    batch.decide(&request("keep-handle")).unwrap();
    assert_eq!(batch.decide(&request("use-kept-handle")).unwrap_err(), Fault::StaleHandle);
}

#[test]
fn a_guest_that_never_drops_its_handles_keeps_working() {
    let mut batch = UNRULY.batch();
    for call in 0..30 {
        assert_eq!(batch.decide(&request("leak-handles")).err(), None, "call {call}");
    }
}

#[test]
fn a_call_lets_go_of_its_request() {
    let mut batch = UNRULY.batch();
    for request in ["", "error", "panic"].map(request) {
        let _ = batch.decide(&request);
        assert_eq!(
            Arc::strong_count(&request.allocations),
            1,
            "the planner would copy the allocations for each node"
        );
    }
}

#[test]
fn getters_give_what_the_host_has() {
    let node = Node {
        created: 1_700_000_000,
        annotations: [("note", "hi")].into_iter().collect(),
        taints: [Taint { key: "k".into(), value: "v".into(), effect: TaintEffect::NoExecute }]
            .into(),
        provider_id: Some("metal://1".into()),
        capacity: [("memory", "1Ki")].into_iter().collect(),
        ..labelled("misbehave", "echo")
    };
    let want = concat!(
        r#"((1700000000.0, [("misbehave", "echo")], Some("hi"), [("note", "hi")]), "#,
        r#"([("k", "v", 2)], Some("metal://1"), Some(1024.0)), "#,
        r#"(Some("gold"), 254, ["10.0.0.0/24", "10.0.1.0/24"]))"#,
    );
    assert_eq!(
        UNRULY.batch().decide(&request_for(node, 2)).unwrap_err(),
        Fault::Failed(want.into())
    );
}

#[test]
fn what_is_not_a_cidr_policy_is_refused_by_name() {
    let exporting = |export: &str, imports: &str| {
        wat::parse_str(format!(
            r#"(component {imports} (instance $i) (export "{export}" (instance $i)))"#
        ))
        .unwrap()
    };
    let hook = "nodeward:policy/cidr-hook@0.1.1";
    let importing = |name: &str| {
        exporting(hook, &format!(r#"(import "{name}" (instance (export "later" (func))))"#))
    };
    let engine = wasmtime::Engine::default();
    for (wasm, want) in [
        (engine.precompile_component(&exporting(hook, "")).unwrap(), "precompiled machine code"),
        (exporting("run", ""), "it is no policy: it exports run"),
        (importing("nodeward:policy/drain@0.1.1"), "it imports nodeward:policy/drain@0.1.1"),
        (importing("nodeward:policy/ledger@0.1.7"), "it imports nodeward:policy/ledger@0.1.7"),
        (exporting(hook, ""), "[static]policy.load"),
    ] {
        let error = load(LIMITS, &wasm, "{}").err().unwrap().to_string();
        assert!(error.contains(want), "{want:?} is not in {error:?}");
    }
}

#[test]
fn loading_is_limited_too() {
    let error = load(LIMITS, UNRULY_POLICY, r#"{"onLoad": "loop"}"#).err();
    assert_eq!(error, Some(Fault::OutOfFuel(LIMITS.fuel).into()));
}

#[test]
fn a_module_that_is_cut_anywhere_is_refused() {
    let wasm = Handmade::giving(24).build();
    let sandbox = Sandbox::new(LIMITS, None, None).unwrap();
    let shortest = (0..).find(|length| sandbox.compile::<Cidr>(&wasm[..*length], &|| true).is_ok());
    // Only custom sections, such as names, may be lost.
    let lost = wasmparser::Parser::new(0).parse_all(&wasm).map(Result::unwrap);
    let mut lost =
        lost.filter_map(|payload| payload.as_section()).filter(|(_, at)| Some(at.end) > shortest);
    assert!(lost.all(|(id, _)| id == 0), "cut at {shortest:?} of {}", wasm.len());
}

#[test]
fn a_later_contract_is_welcome_while_only_what_this_one_has_is_used() {
    let loaded = load(LIMITS, &Handmade::giving(24).for_contract("0.1.7").build(), "{}").unwrap();
    assert!(loaded.batch().decide(&request("")).is_ok());
}
