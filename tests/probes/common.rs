//! What all probes share: the calls of `host` and `nodes`, and a short record of what was read.

use std::hash::{Hash, Hasher};

use nodeward_sdk::{Condition, Context, Node};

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
    #[cfg(target_family = "wasm")]
    check_parsers();
    assert!(context.has_time_zone("UTC") && !context.has_time_zone("Europe/Nowhere"));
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
    let metadata = (labels, label, annotations, annotation, node.uid());
    fold(&readable, (metadata, taints, node.provider_id(), numbers, read_status(node)))
}

fn read_status(node: &Node) -> impl Hash + use<> {
    let read = |it: Condition| (it.kind, it.status, it.reason, it.since.map(f64::to_bits));
    let conditions: Vec<_> = node.conditions().into_iter().map(read).collect();
    let versions =
        [node.kubelet_version(), node.kernel_version(), node.container_runtime_version()];
    let resources = (node.resource_names(), node.allocatable("cpu").map(f64::to_bits));
    let ready = node.condition("Ready").map(read);
    (conditions, ready, versions, node.os_image(), node.addresses(), resources)
}

/// The host's parsers are for other languages, so the SDK does not offer them. They must agree with
/// the SDK's own.
#[cfg(target_family = "wasm")]
fn check_parsers() {
    use nodeward_sdk::bindings::cidr::nodeward::policy::host;

    assert_eq!(host::parse_quantity("1.5Gi"), nodeward_sdk::quantity::parse("1.5Gi"));
    let version = host::parse_version("v1.31.2-eks").map(|it| (it.major, it.minor, it.patch));
    assert_eq!(version, Some((1, 31, 2)));
    assert_eq!(host::compare_versions("v1.9.0", "v1.10.0"), Some(-1));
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
