//! Versions, as nfd-master reads them with Masterminds/semver.

/// A version of the form `v?N[.N[.N]][-pre][+meta]`. The suffixes are checked and then ignored, as
/// nfd-master ignores them in comparisons.
#[derive(PartialEq, PartialOrd)]
pub struct Version([u64; 3]);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = strip_suffix(text, '+', is_identifier)?;
        let text = strip_suffix(text, '-', |piece| is_identifier(piece) && !is_padded(piece))?;

        let mut numbers = [0; 3];
        for (place, digits) in text.split('.').enumerate() {
            *numbers.get_mut(place)? = digits.parse().ok()?;
        }
        Some(Self(numbers))
    }
}

/// What precedes the first `mark`, provided that each dotted piece after it is valid.
fn strip_suffix(text: &str, mark: char, is_valid: fn(&str) -> bool) -> Option<&str> {
    match text.split_once(mark) {
        Some((rest, suffix)) => suffix.split('.').all(is_valid).then_some(rest),
        None => Some(text),
    }
}

fn is_identifier(piece: &str) -> bool {
    !piece.is_empty() && piece.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Whether it is a number with a leading zero.
fn is_padded(piece: &str) -> bool {
    piece.len() > 1 && piece.starts_with('0') && piece.bytes().all(|byte| byte.is_ascii_digit())
}
