//! Kubernetes quantities, such as `110`, `500m` and `16Gi`.

/// Returns the value in its base unit, or `None` if the text is not a quantity.
pub fn parse(quantity: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || matches!(c, '.' | '+' | '-');
    let digits = quantity.find(|c| !is_numeric(c)).unwrap_or(quantity.len());
    let (number, suffix) = quantity.split_at(digits);
    let power =
        |units: &[&str]| (0..).zip(units).find(|(_, unit)| **unit == suffix).map(|(n, _)| n);

    let value: f64 = if let Some(n) = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        number.parse::<f64>().ok()? * 1024f64.powi(n)
    } else if let Some(n) = power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        format!("{number}e{}", 3 * n - 9).parse().ok()?
    } else {
        quantity.parse().ok()?
    };
    value.is_finite().then_some(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_every_form() {
        for (text, want) in [
            ("110", Some(110.0)),
            ("1k", Some(1000.0)),
            ("500m", Some(0.5)),
            ("1.5Gi", Some(1_610_612_736.0)),
            ("2E", Some(2e18)),
            ("12e2", Some(1200.0)),
            ("", None),
            ("Gi", None),
            ("inf", None),
            ("4 cores", None),
        ] {
            assert_eq!(super::parse(text), want, "{text:?}");
        }
    }
}
