//! Kubernetes' syntax for names, keys and label values.

/// Whether the text is a DNS subdomain name, as most object names must be.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-';
        !label.is_empty() && label.bytes().all(is_allowed) && label.trim_matches('-') == label
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

/// Checks a label key, which is `name` or `prefix/name`. An error says which rule is broken.
pub fn check_key(key: &str) -> Result<(), &'static str> {
    match key.split_once('/') {
        Some((namespace, _)) if !is_dns_subdomain(namespace) => {
            Err("the part before / must be a DNS name, in lower case")
        }
        Some((_, name)) => check_word(name),
        None => check_word(key),
    }
}

/// Checks a label value, which may be empty. An error says which rule is broken.
pub fn check_label_value(value: &str) -> Result<(), &'static str> {
    if value.is_empty() { Ok(()) } else { check_word(value) }
}

fn check_word(word: &str) -> Result<(), &'static str> {
    let is_mark = |c: char| matches!(c, '-' | '_' | '.');
    if !word.chars().all(|c| c.is_ascii_alphanumeric() || is_mark(c)) {
        Err("it may hold only letters, digits, -, _ and .")
    } else if word.is_empty() || word.trim_matches(is_mark) != word {
        Err("it must begin and end with a letter or a digit")
    } else if word.len() > 63 {
        Err("it may be at most 63 characters long")
    } else {
        Ok(())
    }
}

/// Whether `namespace` is `domain`, or a subdomain of it.
pub fn is_within(namespace: &str, domain: &str) -> bool {
    namespace.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
