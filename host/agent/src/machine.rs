//! All that the agent asks of its host. Any call may block for ever.

use std::io::{self, ErrorKind};

pub trait Machine: Send + Sync {
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    /// The names in a folder, in order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
    /// The last part of where a symbolic link points.
    fn target(&self, path: &str) -> io::Result<String>;
    /// To a file that is there already, in one call, as sysfs wants.
    fn write(&self, path: &str, text: &str) -> io::Result<()>;
    /// Whole or not at all, and so that it survives a loss of power. It makes the folders.
    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()>;
    fn remove(&self, path: &str) -> io::Result<()>;
    fn exists(&self, path: &str) -> io::Result<bool>;

    fn link(&self, name: &str) -> io::Result<Link>;
    fn change_link(&self, name: &str, change: LinkChange) -> io::Result<()>;
    /// Those to anywhere but the link itself, once for each interface and kind.
    fn routes(&self) -> io::Result<Vec<Route>>;

    /// Runs one of the host's programs. The inner error is that of one that ran, and failed.
    fn run(&self, words: &[String]) -> io::Result<Result<(), String>>;
}

/// What netlink has of an interface, and sysfs has not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub alt_names: Vec<String>,
    pub max_mtu: Option<u32>,
    /// From Linux 5.6 on.
    pub permanent_mac: Option<[u8; 6]>,
    /// By the VF's number. All zeros if none is set.
    pub vf_macs: Vec<[u8; 6]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkChange {
    Up,
    Mtu(u32),
    VfMac(u32, [u8; 6]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub interface_index: u32,
    pub is_default: bool,
}

impl dyn Machine + '_ {
    /// Trimmed. An error names the file.
    pub fn text(&self, path: &str) -> io::Result<String> {
        let bytes = self.read(path).map_err(at(path))?;
        Ok(String::from_utf8_lossy(&bytes).trim().into())
    }

    pub(crate) fn number(&self, path: &str) -> io::Result<u32> {
        let text = self.text(path)?;
        let number = text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
        number.map_err(|_| io::Error::other(format!("{path} holds {text:?}, not a number")))
    }
}

/// For what need not be there.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Says where an error was met.
pub(crate) fn at(place: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{place}: {error}"))
}

/// For a program that must succeed.
pub(crate) fn call(machine: &dyn Machine, words: &[String]) -> io::Result<()> {
    let line = format!("`{}`", words.join(" "));
    machine.run(words).and_then(|ran| ran.map_err(io::Error::other)).map_err(at(&line))
}
