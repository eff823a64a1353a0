//! Describes the sets of objects that the client and the informers read and write.

use std::fmt;

use kube::Resource;
use kube::core::Request;

const PAGE_SIZE: u32 = 500;

const SELECTOR: &str = "?labelSelector=";

/// The objects of one kind, optionally narrowed by a namespace and by selectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    path: String,
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) plural: String,
    pub(crate) namespace: Option<String>,
    /// The namespace that is assumed for an object in a file that does not name one.
    pub(crate) default_namespace: Option<String>,
    pub(crate) label_selector: Option<String>,
    pub(crate) field_selector: Option<String>,
    /// Whether the collection counts as empty while its kind is not installed.
    pub(crate) is_optional: bool,
    /// Whether the kind was given by name and not as a Rust type. `apiVersion` and `kind` are then
    /// added to each listed object, since the reader has no other way to know them.
    pub(crate) is_untyped: bool,
    /// Whether caches of this collection keep a digest of the objects' versions.
    pub(crate) is_versioned: bool,
    pub(crate) page_size: u32,
}

impl Collection {
    /// Returns the collection of every object of a kind, in all namespaces.
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new::<K>(None)
    }

    pub fn in_namespace<K: Resource<DynamicType = ()>>(namespace: &str) -> Self {
        Self::new::<K>(Some(namespace))
    }

    /// Returns the collection of a kind that has no Rust type. The arguments go into the URL
    /// unescaped, so the caller must have validated them.
    pub fn named(api_version: &str, plural: &str, namespace: Option<&str>) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let within = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        Self {
            path: format!("{}/{version}{within}/{plural}", group_path(group)),
            group: group.into(),
            version: version.into(),
            plural: plural.into(),
            namespace: namespace.map(Into::into),
            default_namespace: None,
            label_selector: None,
            field_selector: None,
            is_optional: false,
            is_untyped: true,
            is_versioned: false,
            page_size: PAGE_SIZE,
        }
    }

    /// Parses the result of [`Self::address`]. Returns None if the text is not a valid address
    /// under `/apis/`.
    pub fn at(address: &str) -> Option<Self> {
        let (path, selector) = address.split_once(SELECTOR).unwrap_or((address, ""));
        let parts: Vec<_> = path.strip_prefix("/apis/")?.split('/').collect();
        let is_name = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let (group, version, namespace, plural) = match parts[..] {
            _ if !parts.iter().all(is_name) => return None,
            [group, version, plural] => (group, version, None, plural),
            [group, version, "namespaces", name, plural] => (group, version, Some(name), plural),
            _ => return None,
        };
        let all = Self::named(&format!("{group}/{version}"), plural, namespace);
        Some(if selector.is_empty() { all } else { all.labelled(selector) })
    }

    /// Returns the collection's API path with its label selector, which identifies the collection
    /// in HostStatus.
    pub fn address(&self) -> String {
        match &self.label_selector {
            Some(selector) => format!("{}{SELECTOR}{selector}", self.path),
            None => self.path.clone(),
        }
    }

    fn new<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self { is_untyped: false, ..Self::named(&K::api_version(&()), &K::plural(&()), namespace) }
    }

    /// Limits lists and watches to the objects that match a label selector.
    pub fn labelled(self, selector: &str) -> Self {
        Self { label_selector: Some(selector.into()), ..self }
    }

    /// Limits lists and watches to the objects that have this value in a field.
    pub fn with_field(self, field: &str, value: &str) -> Self {
        Self { field_selector: Some(format!("{field}={value}")), ..self }
    }

    /// Sets the namespace that is assumed for an object in a file that does not name one.
    pub fn by_default_in(self, namespace: &str) -> Self {
        Self { default_namespace: Some(namespace.into()), ..self }
    }

    /// Makes the collection count as empty while its kind is not installed.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Makes caches of this collection keep a [`crate::Cache::version`]. Use this for a custom
    /// resource that configures a job, so that `nodeward status --wait` can tell when the job has
    /// seen an edit.
    pub fn versioned(self) -> Self {
        Self { is_versioned: true, ..self }
    }

    /// Sets the page size of lists. A list holds two pages in memory at a time, so a kind with
    /// large objects needs small pages.
    pub fn in_pages_of(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    pub(crate) fn request(&self) -> Request {
        Request::new(&self.path)
    }
}

pub(crate) fn group_path(group: &str) -> String {
    if group.is_empty() { "/api".into() } else { format!("/apis/{group}") }
}

/// Names the resource as kubectl and RBAC messages do, such as `leases.coordination.k8s.io`.
impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
