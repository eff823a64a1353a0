//! What all probes share: the calls of `host` and `nodes`, and a short record of what was read.

use std::hash::{Hash, Hasher};

use nodeward_sdk::{Context, Node};

/// Leaves room for the hash, under the 512 bytes that the host keeps of one text.
const MAX_READABLE_BYTES: usize = 400;

/// `readable`, and then a hash of `rest`. The hash is the same natively and in wasm.
pub fn fold(readable: &str, rest: impl Hash) -> String {
    let mut hasher = Fnv(0x811c_9dc5);
    (readable, rest).hash(&mut hasher);
    format!("{} #{:08x}", &readable[..readable.floor_char_boundary(MAX_READABLE_BYTES)], hasher.0)
}

/// The probe's name and how many `things` it reads, and whether there are any.
pub fn read_context(context: &Context) -> (String, bool) {
    let things = context.objects("things").ok();
    let count = things.as_ref().map_or(0, Vec::len);
    let text = fold(&format!("{} reads {count} things", context.name()), &things);
    nodeward_sdk::info!("{text}");
    // Only on request, since a warning becomes an Event.
    if things.iter().flatten().any(|thing| thing.contains("probe/warn")) {
        context.warn("a thing asks for a warning");
    }
    (text, count > 0)
}

pub fn read_node(node: &Node) -> String {
    let (labels, annotations) = (node.labels(), node.annotations());
    let label = labels.first().and_then(|(key, _)| node.label(key));
    let annotation = annotations.first().and_then(|(key, _)| node.annotation(key));
    let taints: Vec<_> =
        node.taints().into_iter().map(|t| (t.key, t.value, t.effect as u8)).collect();
    let cpus = node.capacity("cpu");
    let readable = format!(
        "node {}: {} labels, {} taints, {} CPUs",
        node.name(),
        labels.len(),
        taints.len(),
        cpus.unwrap_or_default() as u64
    );
    let numbers = (node.created().to_bits(), cpus.map(f64::to_bits));
    fold(&readable, (labels, label, annotations, annotation, taints, node.provider_id(), numbers))
}

struct Fnv(u32);

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        }
    }

    /// Lengths and discriminants come this way, and their width depends on the target.
    fn write_usize(&mut self, number: usize) {
        self.write(&(number as u32).to_le_bytes());
    }

    fn finish(&self) -> u64 {
        self.0.into()
    }
}
