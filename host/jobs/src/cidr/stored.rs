//! Converts between the planner's ledger and the AddressLedger that is stored.

use nodeward_api::{AddressLedgerSpec, ClaimEntry, CoolingEntry, RangeEntry, ServiceEntry};
use nodeward_model::prefix::{Prefix, PrefixError};
use nodeward_model::selector::NodeSelector;
use nodeward_model::text::texts;
use nodeward_runtime::UnreadableLedger;
use nodeward_runtime::clock::time;

use super::planner::{
    Blocks, Claim, Cooling, KnownRange, KnownService, Ledger, Missing, Range, ServiceRange,
};

/// Reads the stored ledger. It fails on a claim that cannot be read, since its patch could be for
/// any block.
pub fn read_ledger(stored: &AddressLedgerSpec) -> Result<Ledger, UnreadableLedger> {
    let claims = stored.claims.iter().map(|ClaimEntry { node, uid, cidrs }| {
        let cidrs = prefixes(cidrs).map_err(|cause| {
            UnreadableLedger(format!(
                "AddressLedger cluster has a bad claim for node {node:?}: {cause}; correct it"
            ))
        })?;
        Ok(Claim { node: node.as_str().into(), uid: uid.as_str().into(), cidrs })
    });
    // No other entry is needed to keep CIDRs unique, so a bad one can go.
    let cooling = stored.cooling.iter().filter_map(|CoolingEntry { node, cidrs, until }| {
        let cidrs = prefixes(cidrs).ok()?;
        Some(Cooling { node: node.as_str().into(), cidrs, until: until.0.as_second() })
    });
    Ok(Ledger {
        claims: claims.collect::<Result<_, UnreadableLedger>>()?,
        cooling: cooling.collect(),
        in_use: stored.in_use.iter().filter_map(|cidr| cidr.parse().ok()).collect(),
        ranges: stored.ranges.iter().filter_map(read_range).collect(),
        services: stored.services.iter().filter_map(read_service).collect(),
    })
}

pub(super) fn write_ledger(ledger: &Ledger, stored: &mut AddressLedgerSpec) {
    let claims = ledger.claims.iter().map(|Claim { node, uid, cidrs }| ClaimEntry {
        node: node.to_string(),
        uid: uid.to_string(),
        cidrs: texts(cidrs),
    });
    let cooling = ledger.cooling.iter().map(|Cooling { node, cidrs, until }| CoolingEntry {
        node: node.to_string(),
        cidrs: texts(cidrs),
        until: time(*until),
    });
    (stored.claims, stored.cooling) = (claims.collect(), cooling.collect());
    stored.in_use = texts(&ledger.in_use);
    stored.ranges = ledger.ranges.iter().map(range_entry).collect();
    stored.services = ledger.services.iter().map(service_entry).collect();
}

fn read_range(entry: &RangeEntry) -> Option<KnownRange> {
    let families = entry.families.iter().map(|(cidr, length)| {
        let prefix: Prefix = cidr.parse().ok()?;
        let fits = (prefix.length()..=prefix.family().width()).contains(length);
        fits.then_some(Blocks { prefix, length: *length })
    });
    let range = Range {
        name: entry.name.as_str().into(),
        labels: entry.labels.clone().into_iter().collect(),
        selector: entry.node_selector.clone().map(NodeSelector::from_json).transpose().ok()?,
        families: families.collect::<Option<_>>()?,
        is_closed: false,
    };
    let missing = entry
        .missing_since
        .as_ref()
        .map(|since| Missing { since: since.0.as_second(), needs_approval: entry.needs_approval });
    (!range.families.is_empty()).then_some(KnownRange { range, missing })
}

fn range_entry(KnownRange { range, missing }: &KnownRange) -> RangeEntry {
    RangeEntry {
        name: range.name.to_string(),
        labels: range
            .labels
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
        node_selector: range.selector.as_ref().map(|selector| selector.json().into()),
        families: range.families.iter().map(|it| (it.prefix.to_string(), it.length)).collect(),
        missing_since: missing.map(|missing| time(missing.since)),
        needs_approval: missing.is_some_and(|missing| missing.needs_approval),
    }
}

fn read_service(
    ServiceEntry { source, cidr, missing_since }: &ServiceEntry,
) -> Option<KnownService> {
    Some(KnownService {
        range: ServiceRange { source: source.as_str().into(), prefix: cidr.parse().ok()? },
        missing_since: missing_since.as_ref().map(|since| since.0.as_second()),
    })
}

fn service_entry(KnownService { range, missing_since }: &KnownService) -> ServiceEntry {
    ServiceEntry {
        source: range.source.to_string(),
        cidr: range.prefix.to_string(),
        missing_since: missing_since.map(time),
    }
}

/// Why the CIDRs of an entry in the stored ledger cannot be read.
#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("it has no CIDRs")]
    Empty,
    #[error(transparent)]
    Prefix(PrefixError),
}

fn prefixes(cidrs: &[String]) -> Result<Vec<Prefix>, EntryError> {
    if cidrs.is_empty() {
        return Err(EntryError::Empty);
    }
    cidrs.iter().map(|cidr| cidr.parse().map_err(EntryError::Prefix)).collect()
}
