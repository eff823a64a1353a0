//! The SDK's fake allocator against the host's. A policy's unit tests run on the fake, so both must
//! give the same answer to every question about addresses, and turn the same choices into the same
//! CIDRs. The fake has no cooling blocks and no claims, so the ledger is empty here.
//!
//! The seed is fixed, so that a run can be repeated. Set `PROPTEST_RNG_SEED` to try others.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use nodeward_jobs::cidr::planner::{
    self as host, Allocations, Blocks, Ledger, Range, ServiceRange, Verdict, View, Wait,
};
use nodeward_model::node::Node;
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::prefix::{Family, PodCidr, Prefix};
use nodeward_model::text::Text;
use nodeward_sdk::cidr as sdk;
use nodeward_sdk::testing::cidr::{FakeNode, FakeRange, FakeRequest, load};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde::{Deserialize, Serialize};

const RACK: &str = "rack";
const FAMILIES: [(Family, sdk::Family); 2] =
    [(Family::V4, sdk::Family::Ipv4), (Family::V6, sdk::Family::Ipv6)];

/// The addresses of a cluster, from which both sides are built.
#[derive(Clone, Debug)]
struct Cluster {
    /// The families of each range. The ranges are named `r0`, `r1` and so on.
    ranges: Vec<Vec<Blocks>>,
    /// Each node's CIDR and its rack label. CIDRs may overlap, as those set by others can.
    nodes: Vec<(Prefix, Option<&'static str>)>,
    services: Vec<Prefix>,
}

impl Cluster {
    fn host_view(&self) -> View {
        let range = |(n, families): (usize, &Vec<Blocks>)| Range {
            name: format!("r{n}").into(),
            ..Range::from_flags(families.clone())
        };
        let node = |(n, (cidr, rack)): (usize, &(Prefix, Option<&str>))| {
            Arc::new(Node {
                labels: rack.iter().map(|rack| (RACK, *rack)).collect(),
                pod_cidrs: [PodCidr::read(&cidr.to_string())].into(),
                ..host_node(&format!("n{n}"))
            })
        };
        let service = |&prefix| ServiceRange { source: "services".into(), prefix };
        View {
            ranges: self.ranges.iter().enumerate().map(range).collect(),
            nodes: self.nodes.iter().enumerate().map(node).collect(),
            services: self.services.iter().map(service).collect(),
            ..View::default()
        }
    }

    fn fake_request(&self) -> FakeRequest {
        let mut request = FakeRequest::new("new");
        for (n, families) in self.ranges.iter().enumerate() {
            let mut range = FakeRange::new(&format!("r{n}"));
            for Blocks { prefix, length } in families {
                range = range.blocks(&prefix.to_string(), *length);
            }
            request = request.range(range);
        }
        for (n, (cidr, rack)) in self.nodes.iter().enumerate() {
            let mut node = FakeNode::new(&format!("n{n}"));
            if let Some(rack) = rack {
                node = node.label(RACK, rack);
            }
            request = request.held(&cidr.to_string(), node);
        }
        for service in &self.services {
            request = request.service_range(&service.to_string());
        }
        request
    }
}

fn host_node(name: &str) -> Node {
    Node { name: name.into(), uid: name.into(), ..Node::default() }
}

/// The arguments with which a policy calls each method of each range.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Query {
    prefix: String,
    length: u8,
    rack: Option<String>,
}

/// What those calls return for one family of one range.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Replies {
    free_blocks: u64,
    has_room: bool,
    first_empty: Option<String>,
    prefixes_held_by: Vec<String>,
    held_by: Vec<String>,
}

/// Reads the allocations as the hook does on a policy's behalf.
fn ask_host(cluster: &Cluster, Query { prefix, length, rack }: &Query) -> Vec<Replies> {
    let allocations = Allocations::new(&cluster.host_view(), &Ledger::default());
    let texts = |prefixes: Vec<Prefix>| prefixes.iter().map(Prefix::to_string).collect();
    let mut replies = Vec::new();
    for range in allocations.ranges() {
        let inside = |prefix: Prefix| range.family(prefix.family())?.prefix.intersection(prefix);
        let window = prefix.parse().ok().and_then(inside);
        for (family, _) in FAMILIES {
            let free = range.family(family).map_or(0, |blocks| allocations.count_free(blocks));
            let recut = range.family(family).map(|blocks| Blocks { length: *length, ..blocks });
            let first_empty =
                recut.and_then(|blocks| allocations.first_empty(blocks, &host_node("new")));
            let held =
                recut.map(|blocks| allocations.blocks_held_by(blocks, RACK, rack.as_deref()));
            replies.push(Replies {
                free_blocks: free.try_into().unwrap_or(u64::MAX),
                has_room: window
                    .is_some_and(|prefix| allocations.has_room(Blocks { prefix, length: *length })),
                first_empty: first_empty.map(|prefix| prefix.to_string()),
                prefixes_held_by: texts(held.unwrap_or_default()),
                held_by: texts(allocations.held_by(RACK, rack.as_deref().unwrap_or_default())),
            });
        }
    }
    replies
}

/// A query is also a policy, which takes it as its settings and writes each reply as a note.
impl sdk::Policy for Query {
    type Settings = Self;

    fn load(query: Self, _: &nodeward_sdk::Context) -> nodeward_sdk::Result<Self> {
        Ok(query)
    }

    fn decide(&self, request: &sdk::Request, answer: &sdk::Answer) -> nodeward_sdk::Result<()> {
        let rack = self.rack.as_deref();
        for range in request.ranges() {
            for (_, family) in FAMILIES {
                answer.note(&serde_json::to_string(&Replies {
                    free_blocks: range.free_blocks(family),
                    has_room: range.has_room(&self.prefix, self.length),
                    first_empty: range.first_empty(family, self.length),
                    prefixes_held_by: range.prefixes_held_by(family, self.length, RACK, rack),
                    held_by: request.held_by(RACK, rack.unwrap_or_default()),
                })?);
            }
        }
        Ok(())
    }
}

fn ask_fake(cluster: &Cluster, query: &Query) -> Vec<Replies> {
    let policy = load::<Query>(&serde_json::to_string(query).unwrap()).unwrap();
    let notes = policy.decide(&cluster.fake_request()).unwrap().notes;
    notes.iter().map(|note| serde_json::from_str(note).unwrap()).collect()
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Choice {
    range: String,
    /// The block length to ask for in each of [`FAMILIES`], if any.
    lengths: [Option<u8>; 2],
    within: Vec<String>,
}

/// A policy for either side that always makes these choices.
struct FixedChoices {
    name: Text,
    choices: Vec<Choice>,
}

impl Policy<host::Cidr> for FixedChoices {
    fn name(&self) -> &Text {
        &self.name
    }

    fn decide(&mut self, _: &host::Request) -> Result<host::Answer, Fault> {
        let mut answer = host::Answer::default();
        for Choice { range, lengths, within } in &self.choices {
            let choice = answer.prefer(range, "")?;
            for ((family, _), length) in FAMILIES.into_iter().zip(lengths) {
                if let Some(length) = length {
                    answer.set_block_length(choice, family, *length)?;
                }
            }
            for prefix in within {
                answer.stay_within(choice, prefix)?;
            }
        }
        Ok(answer)
    }
}

impl sdk::Policy for FixedChoices {
    type Settings = Vec<Choice>;

    fn load(choices: Vec<Choice>, _: &nodeward_sdk::Context) -> nodeward_sdk::Result<Self> {
        Ok(Self { name: "fixed".into(), choices })
    }

    fn decide(&self, _: &sdk::Request, answer: &sdk::Answer) -> nodeward_sdk::Result<()> {
        for Choice { range, lengths, within } in &self.choices {
            let choice = answer.prefer(range, "");
            for ((_, family), length) in FAMILIES.into_iter().zip(lengths) {
                if let Some(length) = length {
                    choice.set_block_length(family, *length);
                }
            }
            for prefix in within {
                choice.stay_within(prefix);
            }
        }
        Ok(())
    }
}

/// What becomes of a policy's choices.
#[derive(Debug, PartialEq)]
enum Placement {
    /// The node's CIDRs, which are none if it waits.
    Cidrs(Vec<String>),
    /// The answer is refused for this text, which is not a prefix. Each side has its own words.
    InvalidPrefix(String),
    Refused(String),
}

impl Placement {
    fn refused(message: &str) -> Self {
        match message.strip_prefix('"').and_then(|rest| rest.split_once("\" is not ")) {
            Some((text, _)) => Self::InvalidPrefix(text.into()),
            None => Self::Refused(message.into()),
        }
    }
}

fn place_on_host(cluster: &Cluster, choices: &[Choice]) -> Placement {
    let mut policy = FixedChoices { name: "fixed".into(), choices: choices.to_vec() };
    let (view, node) = (cluster.host_view(), host_node("new"));
    match &host::explain(&view, &Ledger::default(), &node, Ok(&mut policy)).verdict {
        Verdict::Assign { cidrs, .. } => {
            Placement::Cidrs(cidrs.iter().map(Prefix::to_string).collect())
        }
        Verdict::Wait(Wait::NoRoom(_)) => Placement::Cidrs(Vec::new()),
        Verdict::Wait(Wait::PolicyFailed(error)) if let Fault::Refused(why) = &error.fault => {
            Placement::refused(why)
        }
        Verdict::Wait(other) => panic!("the node waits for an unexpected reason: {other}"),
    }
}

fn place_on_fake(cluster: &Cluster, choices: &[Choice]) -> Placement {
    let policy = load::<FixedChoices>(&serde_json::to_string(choices).unwrap()).unwrap();
    match policy.decide(&cluster.fake_request()) {
        Ok(decision) => Placement::Cidrs(decision.cidrs),
        Err(why) => Placement::refused(&why),
    }
}

/// Mostly a length that cuts up 256 addresses, and sometimes one that is absurd.
fn any_length(family: Family) -> impl Strategy<Value = u8> {
    prop_oneof![12 => family.width() - 8..=family.width(), 1 => any::<u8>(), 1 => 0..2u8]
}

/// Mostly a part of the family's last 256 addresses, so that prefixes often overlap and arithmetic
/// is at its upper limit. The rest are of any size up to the whole address space.
fn any_prefix_of(family: Family, host_bits: std::ops::Range<u8>) -> BoxedStrategy<Prefix> {
    let host_bits =
        prop_oneof![30 => host_bits, 1 => 0..=family.width(), 1 => Just(family.width())];
    let prefix = move |(offset, host_bits): (u8, u8)| {
        let address = match family {
            Family::V4 => Ipv4Addr::from_bits(u32::MAX - u32::from(offset)).to_string(),
            Family::V6 => Ipv6Addr::from_bits(u128::MAX - u128::from(offset)).to_string(),
        };
        Prefix::parse_lenient(&format!("{address}/{}", family.width() - host_bits)).unwrap()
    };
    (any::<u8>(), host_bits).prop_map(prefix).boxed()
}

fn any_prefix(host_bits: std::ops::Range<u8>) -> impl Strategy<Value = Prefix> {
    prop_oneof![any_prefix_of(Family::V4, host_bits.clone()), any_prefix_of(Family::V6, host_bits)]
}

/// A prefix as a policy might write it, which is not always as the host requires.
fn any_prefix_text() -> impl Strategy<Value = String> {
    let respelled = |(prefix, slash): (Prefix, &str)| prefix.to_string().replace('/', slash);
    let odd = [
        "",
        "255.255.255.0",
        "255.255.255.1/24",
        "255.255.255.00/24",
        "255.255.255.0/33",
        "::ffff:255.255.255.0/120",
        "::ffff:0:0/96",
        "::fffe:0:0/95",
        "::/00",
        "FFFF::/16",
        "ffff:0:0:0:0:0:0:0/16",
        "ffff::1/16",
        "ffff::255.255.255.0/120",
        "0ffff::/16",
    ];
    prop_oneof![
        8 => any_prefix(3..9).prop_map(|prefix| prefix.to_string()),
        1 => (any_prefix(3..9), select(vec!["/0", "/00", "/+", "/ ", "//"])).prop_map(respelled),
        1 => select(odd.to_vec()).prop_map(String::from),
    ]
}

fn any_rack() -> impl Strategy<Value = Option<&'static str>> {
    select(vec![None, Some(""), Some("a"), Some("b")])
}

fn any_cluster() -> impl Strategy<Value = Cluster> {
    let blocks = (any_prefix(5..9), 0..6u8).prop_map(|(prefix, host_bits)| Blocks {
        prefix,
        length: (prefix.family().width() - host_bits).max(prefix.length()),
    });
    let range = vec(blocks, 1..3).prop_map(|mut families| {
        families.dedup_by_key(|blocks| blocks.prefix.family());
        families
    });
    (vec(range, 1..4), vec((any_prefix(0..7), any_rack()), 0..12), vec(any_prefix(0..6), 0..3))
        .prop_map(|(ranges, nodes, services)| Cluster { ranges, nodes, services })
}

fn any_query() -> impl Strategy<Value = Query> {
    let length = prop_oneof![any_length(Family::V4), any_length(Family::V6)];
    (any_prefix_text(), length, any_rack()).prop_map(|(prefix, length, rack)| Query {
        prefix,
        length,
        rack: rack.map(String::from),
    })
}

fn any_choice() -> impl Strategy<Value = Choice> {
    let range = prop_oneof![8 => Just("r0"), 2 => Just("r1"), 1 => Just("r2")];
    let lengths = FAMILIES.map(|(family, _)| option::weighted(0.3, any_length(family)));
    let within = prop_oneof![2 => Just(Vec::new()), 1 => vec(any_prefix_text(), 1..3)];
    (range, lengths, within).prop_map(|(range, lengths, within)| Choice {
        range: range.into(),
        lengths,
        within,
    })
}

fn config() -> ProptestConfig {
    let usual = crate::allocator::config();
    ProptestConfig { cases: usual.cases.max(2_000), ..usual }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_policy_reads_the_same_from_both(cluster in any_cluster(), query in any_query()) {
        prop_assert_eq!(ask_fake(&cluster, &query), ask_host(&cluster, &query));
    }

    #[test]
    fn the_same_choices_lead_to_the_same_cidrs(
        cluster in any_cluster(),
        choices in vec(any_choice(), 0..4),
    ) {
        prop_assert_eq!(place_on_fake(&cluster, &choices), place_on_host(&cluster, &choices));
    }
}
