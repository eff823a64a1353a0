//! Where objects of one kind live in the API.

use std::fmt;

use kube::Resource;
use kube::core::Request;

const PAGE_SIZE: u32 = 500;

const SELECTOR: &str = "?labelSelector=";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    path: String,
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) plural: String,
    pub(crate) namespace: Option<String>,
    /// The namespace of an object in a file that names none.
    pub(crate) default_namespace: Option<String>,
    pub(crate) label_selector: Option<String>,
    pub(crate) field_selector: Option<String>,
    pub(crate) is_optional: bool,
    /// It is known only by name, so its objects must say what they are.
    pub(crate) is_untyped: bool,
    /// Its caches keep a digest of the objects' versions.
    pub(crate) is_versioned: bool,
    pub(crate) page_size: u32,
}

impl Collection {
    /// Every object of a kind, in any namespace.
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new::<K>(None)
    }

    pub fn in_namespace<K: Resource<DynamicType = ()>>(namespace: &str) -> Self {
        Self::new::<K>(Some(namespace))
    }

    /// A kind that this program has no type for. The caller vouches that these are plain names.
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

    /// The collection that has this [`Self::address`]. None if the text is not one.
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

    /// Its path in the API, and its label selector.
    pub fn address(&self) -> String {
        match &self.label_selector {
            Some(selector) => format!("{}{SELECTOR}{selector}", self.path),
            None => self.path.clone(),
        }
    }

    fn new<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self { is_untyped: false, ..Self::named(&K::api_version(&()), &K::plural(&()), namespace) }
    }

    /// Lists and watches only the objects that match.
    pub fn labelled(self, selector: &str) -> Self {
        Self { label_selector: Some(selector.into()), ..self }
    }

    /// Lists and watches only the objects with this value in a field.
    pub fn having(self, field: &str, value: &str) -> Self {
        Self { field_selector: Some(format!("{field}={value}")), ..self }
    }

    /// An object in a file that names no namespace is taken to be in this one.
    pub fn by_default_in(self, namespace: &str) -> Self {
        Self { default_namespace: Some(namespace.into()), ..self }
    }

    /// The kind may not be installed. It is then empty, until it is.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// For a custom resource that configures a job. Its caches then have a [`crate::Cache::version`].
    pub fn versioned(self) -> Self {
        Self { is_versioned: true, ..self }
    }

    /// For a kind whose objects are large. A list holds two pages in memory at a time.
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

/// As kubectl and RBAC messages name it: `nodes`, `leases.coordination.k8s.io`.
impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
