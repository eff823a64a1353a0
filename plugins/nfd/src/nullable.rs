//! Decodes `null` as Go does.

use serde::{Deserialize, Deserializer};

/// Decodes a field that may be `null`, which nfd-master reads as an empty value.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
