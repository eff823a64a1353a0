//! Between the ledger that `core` works on and the one that is stored.

use nodeward_api::{AddressLedgerSpec, ClaimEntry, CoolingEntry};
use nodeward_core::cidr::{Claim, Cooling, Ledger, Prefix};
use nodeward_core::text::texts;

use crate::time;

/// Fails on a claim that cannot be read, since its patch could be for any block.
pub fn read_ledger(stored: &AddressLedgerSpec) -> Result<Ledger, String> {
    let claims = stored.claims.iter().map(|ClaimEntry { node, uid, cidrs }| {
        let cidrs = prefixes(cidrs).map_err(|cause| {
            format!("AddressLedger cluster has a bad claim for node {node:?}: {cause}; correct it")
        })?;
        Ok(Claim { node: node.as_str().into(), uid: uid.as_str().into(), cidrs })
    });
    // Cooling is only a preference, so a bad entry can go.
    let cooling = stored.cooling.iter().filter_map(|CoolingEntry { node, cidrs, until }| {
        let cidrs = prefixes(cidrs).ok()?;
        Some(Cooling { node: node.as_str().into(), cidrs, until: until.0.as_second() })
    });
    Ok(Ledger { claims: claims.collect::<Result<_, String>>()?, cooling: cooling.collect() })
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
}

fn prefixes(cidrs: &[String]) -> Result<Vec<Prefix>, String> {
    if cidrs.is_empty() {
        return Err("it has no CIDRs".into());
    }
    cidrs.iter().map(|cidr| cidr.parse().map_err(|error| format!("{error}"))).collect()
}
