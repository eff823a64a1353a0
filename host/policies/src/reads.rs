//! `reads.yaml`: the further objects that a policy is given.

use nodeward_api::{NodeFeatureGroup, NodeFeatureRule};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::names::is_dns_subdomain;
use nodeward_runtime::Collection;
use serde::{Deserialize, Serialize};

/// The name under which the built-in `nfd` is given its NodeFeatureRules.
pub const RULES: &str = "rules";
/// The name under which the built-in `nfd` is given its NodeFeatureGroups.
pub const GROUPS: &str = "groups";

/// The limit on entries, since each costs a watch.
const MAX_ENTRIES: usize = 16;

const SECRETS: &str = "secrets";

/// One entry of `reads.yaml`: the objects to watch, and the name that the policy asks for them by.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReadSpec {
    pub name: String,
    pub api_version: String,
    pub resource: String,
    /// The namespace to watch, or empty for all namespaces.
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub selector: String,
}

/// Why the list in `reads.yaml` is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadsError {
    #[error("it has more than the limit of {MAX_ENTRIES} entries")]
    TooManyEntries,
    #[error("two entries are named {0:?}")]
    DuplicateName(String),
    #[error("entry {entry:?}: apiVersion {value:?} is not of the form v1 or ceph.rook.io/v1")]
    ApiVersion { entry: String, value: String },
    #[error(
        "entry {entry:?}: resource {value:?} is not a plural in lower case, such as cephclusters"
    )]
    Resource { entry: String, value: String },
    #[error("entry {entry:?}: namespace {value:?} is not a name")]
    Namespace { entry: String, value: String },
    #[error("entry {entry:?}: no policy may read Secrets")]
    Secrets { entry: String },
    #[error("entry {entry:?}: selector {cause}")]
    Selector { entry: String, cause: String },
}

pub fn node_feature_groups(nfd_namespace: &str) -> Collection {
    ReadSpec::of::<NodeFeatureGroup>(GROUPS, nfd_namespace).collection()
}

impl ReadSpec {
    fn of<K: kube::Resource<DynamicType = ()>>(name: &str, namespace: &str) -> Self {
        let (api_version, resource) = (K::api_version(&()).into(), K::plural(&()).into());
        Self {
            name: name.into(),
            api_version,
            resource,
            namespace: namespace.into(),
            selector: String::new(),
        }
    }

    /// Returns what the built-in `nfd` reads. Any policy may read these kinds.
    pub fn of_nfd(nfd_namespace: &str) -> [Self; 2] {
        [
            Self::of::<NodeFeatureRule>(RULES, ""),
            Self::of::<NodeFeatureGroup>(GROUPS, nfd_namespace),
        ]
    }

    /// Validates the entries, and sorts them by name so that their order does not change the
    /// digest.
    pub(crate) fn checked(mut all: Vec<Self>) -> Result<Vec<Self>, ReadsError> {
        if all.len() > MAX_ENTRIES {
            return Err(ReadsError::TooManyEntries);
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some([first, _]) = all.array_windows().find(|[a, b]| a.name == b.name) {
            return Err(ReadsError::DuplicateName(first.name.clone()));
        }
        all.iter().try_for_each(Self::check)?;
        Ok(all)
    }

    /// Validates one entry. Its fields become a URL's path, so none may hold more than a name.
    fn check(&self) -> Result<(), ReadsError> {
        let Self { api_version, resource, namespace, selector, .. } = self;
        let is_word = |text: &str| is_dns_subdomain(text) && !text.contains('.');
        let is_api_version = match api_version.split_once('/') {
            Some((group, version)) => is_dns_subdomain(group) && is_word(version),
            None => is_word(api_version),
        };
        let entry = self.name.clone();
        if !is_api_version {
            Err(ReadsError::ApiVersion { entry, value: api_version.clone() })
        } else if !is_word(resource) {
            Err(ReadsError::Resource { entry, value: resource.clone() })
        } else if !namespace.is_empty() && !is_word(namespace) {
            Err(ReadsError::Namespace { entry, value: namespace.clone() })
        } else if self.kind() == SECRETS {
            Err(ReadsError::Secrets { entry })
        } else if let Err(cause) = LabelSelector::parse(selector) {
            Err(ReadsError::Selector { entry, cause: cause.to_string() })
        } else {
            Ok(())
        }
    }

    /// Returns the resource and its group, as `--allow-reads` spells them.
    pub fn kind(&self) -> String {
        self.collection().to_string()
    }

    pub fn collection(&self) -> Collection {
        let namespace = Some(&*self.namespace).filter(|name| !name.is_empty());
        let all = Collection::named(&self.api_version, &self.resource, namespace).optional();
        if self.selector.trim().is_empty() { all } else { all.labelled(&self.selector) }
    }
}
