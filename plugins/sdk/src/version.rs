//! The versions that nodes report, such as those of the kubelet and the kernel.

use std::fmt;

/// The numbers of a version, which compare from the major one down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// Reads a version such as `v1.31.2-eks-7f9249a`, `6.8.0-45-generic` or `containerd://1.7.2`.
    /// It needs two numbers at least, and ignores what follows the third.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.rsplit("://").next()?.trim();
        let text = text.strip_prefix('v').unwrap_or(text);
        let numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = numbers.split_terminator('.').map(|number| number.parse().ok());
        let (major, minor) = (numbers.next()??, numbers.next()??);
        Some(Self { major, minor, patch: numbers.next().unwrap_or(Some(0))? })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn reads_what_nodes_report() {
        for (text, want) in [
            ("v1.31.2-eks-7f9249a", Some("1.31.2")),
            ("v1.30.4+k3s1", Some("1.30.4")),
            ("6.8.0-45-generic", Some("6.8.0")),
            ("5.15.153.1-microsoft-standard-WSL2", Some("5.15.153")),
            ("5.14.el9", Some("5.14.0")),
            ("containerd://1.7.2", Some("1.7.2")),
            ("6.1", Some("6.1.0")),
            ("6", None),
            ("", None),
            ("1..2", None),
            ("latest", None),
            ("1.99999999999", None),
        ] {
            assert_eq!(Version::parse(text).map(|it| it.to_string()).as_deref(), want, "{text:?}");
        }
        assert!(Version::parse("v1.9.11") < Version::parse("v1.10.2"));
    }
}
