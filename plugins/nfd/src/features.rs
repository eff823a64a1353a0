//! What the engine needs to know about a node.

/// A list of names with their values, as the host returns attributes and labels.
pub type Pairs = Vec<(String, String)>;

/// The kinds of element that a feature has on a node. One feature may have several kinds, and a
/// kind that is present may be empty.
#[derive(Clone, Copy, Default)]
pub struct Kinds {
    pub flags: bool,
    pub attributes: bool,
    pub instances: bool,
}

impl Kinds {
    pub fn exists(self) -> bool {
        self.flags || self.attributes || self.instances
    }
}

/// Read access to a node's merged NodeFeature objects. It is a trait so that the engine does not
/// depend on the host. Flags and attributes are listed by name.
pub trait Features {
    fn kinds(&self, feature: &str) -> Kinds;

    fn has_flag(&self, feature: &str, name: &str) -> bool;
    fn flag_names(&self, feature: &str) -> Vec<String>;

    fn attribute(&self, feature: &str, name: &str) -> Option<String>;
    fn attributes(&self, feature: &str) -> Pairs;

    fn instance_count(&self, feature: &str) -> u32;
    fn instance_attribute(&self, feature: &str, index: u32, name: &str) -> Option<String>;
    fn instance_attributes(&self, feature: &str, index: u32) -> Pairs;

    /// Each object's `spec.labels`, in merge order.
    fn requested_labels(&self) -> Vec<Pairs>;
}
