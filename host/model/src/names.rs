//! Kubernetes' syntax for names, keys and label values.

pub use nodeward_selector::names::{NameError, check_key, check_label_value, is_dns_subdomain};

/// Whether `namespace` is `domain`, or a subdomain of it.
pub fn is_within(namespace: &str, domain: &str) -> bool {
    namespace.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
