//! The interface between the agent and its host.

use std::io::{self, ErrorKind};
use std::process::ExitStatus;

/// Where programs are looked for on the host.
pub(crate) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Everything that the agent does to its host, so that tests can supply a fake kernel. Any call may
/// block for ever.
pub trait Machine: Send + Sync {
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    /// Returns the names in a folder, sorted.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
    /// Returns the last component of the path that a symbolic link points to.
    fn target(&self, path: &str) -> io::Result<String>;
    /// Writes to an existing file in one system call, as sysfs requires.
    fn write(&self, path: &str, text: &str) -> io::Result<()>;
    /// Replaces a file atomically and durably, and creates its folders if they are missing.
    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()>;
    fn remove(&self, path: &str) -> io::Result<()>;
    fn exists(&self, path: &str) -> io::Result<bool>;

    fn link(&self, name: &str) -> io::Result<Link>;
    fn change_link(&self, name: &str, change: LinkChange) -> io::Result<()>;
    /// Returns the routes that are not link-local, with one entry for each interface and kind.
    fn routes(&self) -> io::Result<Vec<Route>>;

    /// Runs a program on the host. The outer error means that it could not be started, and the
    /// inner error that it ran and failed.
    fn run(&self, command: &[String]) -> io::Result<Result<(), CommandError>>;
}

/// A program ran on the host and did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("it ended with {status}{}", last_line.as_ref().map(|line| format!(": {line}")).unwrap_or_default())]
pub struct CommandError {
    pub status: ExitStatus,
    /// The last line that the program wrote to standard error.
    pub last_line: Option<String>,
}

/// The properties of a network interface that netlink reports and sysfs does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub alt_names: Vec<String>,
    pub max_mtu: Option<u32>,
    /// The hardware's own MAC address, which Linux reports from version 5.6 on.
    pub permanent_mac: Option<[u8; 6]>,
    /// The MAC address of each VF, indexed by VF number. An address that is not set is all zeros.
    pub vf_macs: Vec<[u8; 6]>,
}

/// One change to a network interface, made through netlink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkChange {
    Up,
    Mtu(u32),
    /// Sets the MAC address of the VF with this number.
    VfMac(u32, [u8; 6]),
}

/// A route of the host's, reduced to its interface and whether it is a default route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub interface_index: u32,
    pub is_default: bool,
}

impl dyn Machine + '_ {
    /// Reads a file as trimmed text. An error names the file.
    pub fn text(&self, path: &str) -> io::Result<String> {
        let bytes = self.read(path).map_err(error_at(path))?;
        Ok(String::from_utf8_lossy(&bytes).trim().into())
    }

    /// Reads a file that holds one decimal or `0x` hexadecimal number.
    pub(crate) fn number(&self, path: &str) -> io::Result<u32> {
        let text = self.text(path)?;
        let number = match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => text.parse(),
        };
        number.map_err(|_| io::Error::other(format!("{path} holds {text:?}, not a number")))
    }
}

/// Turns a "not found" error into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Returns a function that prefixes an error's message with `place`, and keeps its kind.
pub(crate) fn error_at(place: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{place}: {error}"))
}

/// Runs a program that must succeed. An error names the command.
pub(crate) fn run_checked(machine: &dyn Machine, command: &[String]) -> io::Result<()> {
    let line = format!("`{}`", command.join(" "));
    machine.run(command).and_then(|ran| ran.map_err(io::Error::other)).map_err(error_at(&line))
}

/// Whether [`Machine::run`] would find this program.
pub(crate) fn has_program(machine: &dyn Machine, program: &str) -> bool {
    let exists = |path: &str| machine.exists(path).unwrap_or(false);
    match program.contains('/') {
        true => exists(program),
        false => PATH.split(':').any(|folder| exists(&format!("{folder}/{program}"))),
    }
}
