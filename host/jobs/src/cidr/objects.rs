//! Decodes ClusterCIDRs and ServiceCIDRs.

use k8s_openapi::api::networking::v1::ServiceCIDR;
use nodeward_api::{ClusterCIDR, ClusterCIDRSpec};
use nodeward_model::prefix::{Prefix, PrefixError};
use nodeward_model::selector::{NodeSelector, SelectorError};
use nodeward_runtime::Collection;
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::source::Object;
use serde::Deserialize;

use super::planner::{Range, RangeError, ServiceRange};

/// Why a ClusterCIDR or a ServiceCIDR cannot be used.
///
/// Informers compare objects, and JSON errors cannot be compared, so those are kept as text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidObject {
    #[error("{0}")]
    Unreadable(String),
    #[error("spec.nodeSelector: {0}")]
    NodeSelector(String),
    #[error(transparent)]
    Range(#[from] RangeError),
    #[error("spec.cidrs: {0}")]
    ServiceCidrs(PrefixError),
}

/// What is needed to remove node-ipam-controller's finalizer from a ClusterCIDR.
#[derive(Debug, PartialEq)]
pub(super) struct FinalizerRemoval {
    pub resource_version: String,
    /// The object's other finalizers, which must stay.
    pub remaining: Vec<String>,
}

/// A ClusterCIDR, cut down to the fields that the job uses.
#[derive(Debug, PartialEq)]
pub struct ClusterCidrObject {
    pub name: String,
    pub uid: String,
    /// The range, or what is wrong with the object.
    pub range: Result<Range, InvalidObject>,
    /// This is set while node-ipam-controller's finalizer blocks the object's deletion.
    pub(super) finalizer_removal: Option<FinalizerRemoval>,
}

impl Object for ClusterCidrObject {
    type Kind = nodeward_api::ClusterCIDR;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    /// The CRD belongs to another project, so it may not be installed.
    fn all() -> Collection {
        Collection::of::<Self::Kind>().optional().versioned()
    }
}

impl ClusterCidrObject {
    pub fn decode(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Meta,
            spec: ClusterCIDRSpec,
        }
        let (range, mut meta) = match decode(json) {
            Ok(Wire { metadata, spec }) => (range(&metadata, &spec), metadata),
            Err(unreadable) => (Err(InvalidObject::Unreadable(unreadable.cause)), unreadable.meta),
        };
        let upstream =
            meta.finalizers.extract_if(.., |name| name == ClusterCIDR::FINALIZER).count();
        let is_blocked = upstream > 0 && meta.deletion_timestamp.is_some();
        let finalizer_removal = is_blocked.then_some(FinalizerRemoval {
            resource_version: meta.resource_version,
            remaining: meta.finalizers,
        });
        Self { name: meta.name, uid: meta.uid, range, finalizer_removal }
    }
}

fn range(meta: &Meta, spec: &ClusterCIDRSpec) -> Result<Range, InvalidObject> {
    let [ipv4, ipv6] = [&spec.ipv4, &spec.ipv6].map(|text| text.as_deref().unwrap_or_default());
    let selector = spec.node_selector.as_ref().map(|selector| {
        let json = serde_json::to_string(selector).map_err(SelectorError::Json);
        json.and_then(NodeSelector::from_json)
            .map_err(|error| InvalidObject::NodeSelector(error.to_string()))
    });
    Ok(Range {
        name: meta.name.as_str().into(),
        labels: meta.labels.clone().into_iter().collect(),
        selector: selector.transpose()?,
        families: Range::families_of_cluster_cidr(ipv4, ipv6, spec.per_node_host_bits)?,
        is_closed: meta.deletion_timestamp.is_some(),
    })
}

/// A ServiceCIDR. It counts until it is gone, since Services keep their addresses while it is being
/// deleted.
#[derive(Debug, PartialEq)]
pub struct ServiceCidrObject {
    pub name: String,
    pub ranges: Result<Vec<ServiceRange>, InvalidObject>,
}

impl Object for ServiceCidrObject {
    type Kind = ServiceCIDR;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    /// Kubernetes serves this kind from 1.33.
    fn all() -> Collection {
        Collection::of::<ServiceCIDR>().optional()
    }
}

impl ServiceCidrObject {
    pub fn decode(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Meta,
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            cidrs: Vec<String>,
        }
        match decode(json) {
            Ok(Wire { metadata: Meta { name, .. }, spec }) => {
                let ranges = spec.cidrs.iter().map(|text| {
                    let prefix =
                        Prefix::parse_lenient(text).map_err(InvalidObject::ServiceCidrs)?;
                    Ok(ServiceRange { source: format!("ServiceCIDR {name}").into(), prefix })
                });
                Self { ranges: ranges.collect(), name }
            }
            Err(unreadable) => Self {
                name: unreadable.meta.name,
                ranges: Err(InvalidObject::Unreadable(unreadable.cause)),
            },
        }
    }
}
