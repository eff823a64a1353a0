//! Kernel arguments, the reboot sentinel, and the reboot itself.

use std::collections::BTreeSet;
use std::io;

use nodeward_nodestate::planner::{Cause, Reboot};

use crate::machine::{at, call};
use crate::{Config, Machine, Records};

const GRUB_DEFAULTS: &str = "/etc/default/grub.d/99-nodeward.cfg";

/// How the host's boot loader is edited.
#[derive(Clone, Copy)]
pub(crate) enum Tool {
    RpmOstree,
    Grubby,
    UpdateGrub,
}

impl Tool {
    pub fn find(machine: &dyn Machine) -> Option<Self> {
        let exists = |path: &str| machine.exists(path).unwrap_or(false);
        let has = |name| {
            ["/usr/sbin", "/usr/bin", "/sbin"]
                .iter()
                .any(|folder| exists(&format!("{folder}/{name}")))
        };
        let all = [
            (Self::RpmOstree, exists("/run/ostree-booted") && has("rpm-ostree")),
            (Self::Grubby, has("grubby")),
            (Self::UpdateGrub, has("update-grub")),
        ];
        all.into_iter().find(|(_, is_there)| *is_there).map(|(tool, _)| tool)
    }

    /// Each of these can be run twice.
    fn command(self, machine: &dyn Machine, arguments: &[String]) -> io::Result<Vec<String>> {
        let (words, rest): (&[&str], _) = match self {
            Self::RpmOstree => (
                &["rpm-ostree", "kargs"],
                arguments.iter().map(|it| format!("--append-if-missing={it}")).collect(),
            ),
            Self::Grubby => (
                &["grubby", "--update-kernel=ALL"],
                vec![format!("--args={}", arguments.join(" "))],
            ),
            Self::UpdateGrub => {
                let line = format!(
                    "GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX {}\"\n",
                    wanted_arguments(machine)?.join(" ")
                );
                machine.replace(GRUB_DEFAULTS, line.as_bytes()).map_err(at(GRUB_DEFAULTS))?;
                (&["update-grub"], Vec::new())
            }
        };
        Ok(words.iter().map(ToString::to_string).chain(rest).collect())
    }
}

fn wanted_arguments(machine: &dyn Machine) -> io::Result<Vec<&'static str>> {
    let is_intel = machine.text("/proc/cpuinfo")?.contains("GenuineIntel");
    Ok(is_intel.then_some("intel_iommu=on").into_iter().chain(["iommu=pt"]).collect())
}

/// Of an argument that is given twice, the last counts.
pub(crate) fn missing_arguments(machine: &dyn Machine) -> io::Result<Vec<String>> {
    let line = machine.text("/proc/cmdline")?;
    let is_given = |wanted: &str| {
        let (key, value) = wanted.split_once('=').unwrap_or_default();
        let last = line
            .split_whitespace()
            .filter_map(|it| it.split_once('='))
            .rfind(|(other, _)| *other == key);
        last.is_some_and(|(_, values)| values.split(',').any(|it| it == value))
    };
    Ok(wanted_arguments(machine)?.into_iter().filter(|it| !is_given(it)).map(Into::into).collect())
}

pub(crate) fn set_arguments(machine: &dyn Machine, config: &Config) -> io::Result<()> {
    let missing = missing_arguments(machine)?;
    let words = match (&config.kernel_args_command, Tool::find(machine)) {
        (Some(given), _) => [given, &missing[..]].concat(),
        (None, Some(tool)) => tool.command(machine, &missing)?,
        (None, None) => return Err(io::Error::other("the host has no tool for that")),
    };
    call(machine, &words)
        .map_err(at(&format!("cannot set the kernel arguments {}", missing.join(" "))))
}

/// As with kured, a command asks for a reboot by succeeding.
pub(crate) fn is_sentinel_set(machine: &dyn Machine, config: &Config) -> io::Result<bool> {
    match (&config.reboot_sentinel_command, &config.reboot_sentinel) {
        (Some(words), _) => {
            Ok(machine.run(words).map_err(at("--reboot-sentinel-command"))?.is_ok())
        }
        (None, Some(path)) => machine.exists(path).map_err(at(path)),
        (None, None) => Ok(false),
    }
}

/// It is written down first, so that the next boot knows what it was for.
pub(crate) fn reboot(
    machine: &dyn Machine,
    config: &Config,
    records: &Records,
    boot_id: &str,
    causes: BTreeSet<Cause>,
) -> io::Result<()> {
    records.update(|record| record.reboot = Some(Reboot { boot_id: boot_id.into(), causes }))?;
    call(machine, &config.reboot_command).map_err(at("cannot reboot"))
}
