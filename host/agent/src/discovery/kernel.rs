//! The kernel source.

use std::io::{self, Read};

use flate2::read::GzDecoder;

use super::features::{Attributes, Collector, to_attributes};
use crate::Machine;
use crate::machine::{error_at, optional};

const MAX_CONFIG_BYTES: u64 = 4 << 20;

pub(super) fn find(collector: &mut Collector) {
    let machine = collector.machine;
    let release = || machine.text("/proc/sys/kernel/osrelease");
    let loaded = || {
        let modules = machine.text("/proc/modules")?;
        io::Result::Ok(
            modules
                .lines()
                .filter_map(|line| line.split(' ').next().map(String::from))
                .collect::<Vec<_>>(),
        )
    };
    let enabled = || {
        let list = machine.text(&format!("/lib/modules/{}/modules.builtin", release()?))?;
        let built_in = list.lines().filter_map(|line| line.rsplit('/').next()?.strip_suffix(".ko"));
        Ok(built_in.map(String::from).chain(optional(loaded())?.unwrap_or_default()).collect())
    };
    let enforces = optional(machine.text("/sys/fs/selinux/enforce"))
        .map(|it| it.is_some_and(|it| it.starts_with('1')));
    let named = collector
        .config
        .discovery
        .as_ref()
        .and_then(|it| it.sources.kernel.kconfig_file.as_deref());
    collector.attributes("kernel.version", release().map(|release| version(&release)));
    collector.attributes(
        "kernel.config",
        release().and_then(|release| config(machine, named, &release)),
    );
    collector.flags("kernel.loadedmodule", loaded());
    collector.flags("kernel.enabledmodule", enabled());
    collector.attributes("kernel.selinux", enforces.map(|it| to_attributes([("enabled", it)])));
}

fn version(release: &str) -> Attributes {
    let full = release.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    let full = full.trim_matches(['-', '_', '.']);
    let numbers: Vec<_> = full.split('-').next().unwrap_or_default().split('.').collect();
    let mut found = to_attributes([("full", full)]);
    if numbers.len() <= 3
        && numbers.iter().all(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()))
    {
        found.extend(to_attributes(
            ["major", "minor", "revision"].into_iter().zip(numbers.into_iter().chain(["", ""])),
        ));
    }
    found
}

/// Reads the kernel's build options from the file that is named, or else from the first of the usual
/// paths that can be read.
fn config(machine: &dyn Machine, named: Option<&str>, release: &str) -> io::Result<Attributes> {
    let places = [
        "/proc/config.gz",
        "/usr/src/linux-REL/.config",
        "/usr/src/linux/.config",
        "/usr/lib/modules/REL/config",
        "/usr/lib/ostree-boot/config-REL",
        "/usr/lib/kernel/config-REL",
        "/usr/src/linux-headers-REL/.config",
        "/lib/modules/REL/build/.config",
        "/boot/config-REL",
    ];
    // nfd-worker has the host's folders under names such as /host-boot.
    let named = named
        .map(|path| path.strip_prefix("/host-").map_or(path.into(), |rest| format!("/{rest}")));
    let found = (named.into_iter())
        .chain(places.iter().map(|it| it.replace("REL", release)))
        .find_map(|path| Some((machine.read(&path).ok()?, path)));
    let (mut bytes, path) = found.ok_or_else(|| {
        io::Error::other("the kernel's configuration is in none of its usual places")
    })?;
    if path.ends_with(".gz") {
        let packed = std::mem::take(&mut bytes);
        GzDecoder::new(&packed[..])
            .take(MAX_CONFIG_BYTES)
            .read_to_end(&mut bytes)
            .map_err(error_at(&path))?;
    }
    let text = String::from_utf8_lossy(&bytes);
    let options = text.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='));
    Ok(options.map(|(name, value)| (name.into(), value.trim_matches('"').into())).collect())
}
