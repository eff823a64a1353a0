//! Kubernetes' syntax for label keys and label values.

/// The reason why the API server would refuse a label's key or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("the part before / must be a DNS name, in lower case")]
    InvalidPrefix,
    #[error("it may hold only letters, digits, -, _ and .")]
    InvalidCharacter,
    #[error("it must begin and end with a letter or a digit")]
    InvalidStartOrEnd,
    #[error("it may be at most 63 characters long")]
    TooLong,
}

/// Whether the text is an RFC 1123 subdomain, as the prefix of a key must be.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-';
        !label.is_empty() && label.bytes().all(is_allowed) && label.trim_matches('-') == label
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

/// Checks a label's key, which is `name` or `prefix/name`.
pub fn check_key(key: &str) -> Result<(), NameError> {
    match key.split_once('/') {
        Some((prefix, _)) if !is_dns_subdomain(prefix) => Err(NameError::InvalidPrefix),
        Some((_, name)) => check_name(name),
        None => check_name(key),
    }
}

/// Checks a label's value, which may be empty.
pub fn check_label_value(value: &str) -> Result<(), NameError> {
    if value.is_empty() { Ok(()) } else { check_name(value) }
}

fn check_name(name: &str) -> Result<(), NameError> {
    let is_punctuation = |c: char| matches!(c, '-' | '_' | '.');
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || is_punctuation(c)) {
        Err(NameError::InvalidCharacter)
    } else if name.is_empty() || name.trim_matches(is_punctuation) != name {
        Err(NameError::InvalidStartOrEnd)
    } else if name.len() > 63 {
        Err(NameError::TooLong)
    } else {
        Ok(())
    }
}
