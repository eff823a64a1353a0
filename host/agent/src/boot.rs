//! Kernel arguments, the reboot sentinel, and the reboot itself.

use std::collections::BTreeSet;
use std::io;

use nodeward_nodestate::planner::{Cause, Reboot};

use crate::machine::{error_at, has_program, optional, run_checked};
use crate::{Config, Machine, RecordStore};

const GRUB_DEFAULTS: &str = "/etc/default/grub.d/99-nodeward.cfg";

/// The program with which the host's kernel arguments are edited.
#[derive(Clone, Copy)]
pub(crate) enum BootLoaderTool {
    RpmOstree,
    Grubby,
    UpdateGrub,
}

impl BootLoaderTool {
    pub fn find(machine: &dyn Machine) -> Option<Self> {
        let exists = |path: &str| machine.exists(path).unwrap_or(false);
        let has = |name| has_program(machine, name);
        if exists("/run/ostree-booted") && has("rpm-ostree") {
            Some(Self::RpmOstree)
        } else if has("grubby") {
            Some(Self::Grubby)
        } else if has("update-grub") {
            Some(Self::UpdateGrub)
        } else {
            None
        }
    }

    /// Returns the command that adds the arguments, which is safe to run twice. For `update-grub`,
    /// it first writes the file that the command reads.
    fn command(self, machine: &dyn Machine, arguments: &[String]) -> io::Result<Vec<String>> {
        let (command, rest): (&[&str], _) = match self {
            Self::RpmOstree => (
                &["rpm-ostree", "kargs"],
                arguments.iter().map(|it| format!("--append-if-missing={it}")).collect(),
            ),
            Self::Grubby => (
                &["grubby", "--update-kernel=ALL"],
                vec![format!("--args={}", arguments.join(" "))],
            ),
            Self::UpdateGrub => {
                let line =
                    format!("GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX {}\"", arguments.join(" "));
                let earlier = optional(machine.text(GRUB_DEFAULTS))?.unwrap_or_default();
                let lines = earlier.lines().filter(|it| *it != line).chain([&*line]);
                let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
                machine.replace(GRUB_DEFAULTS, text.as_bytes()).map_err(error_at(GRUB_DEFAULTS))?;
                (&["update-grub"], Vec::new())
            }
        };
        Ok(command.iter().map(ToString::to_string).chain(rest).collect())
    }
}

/// Returns the kernel arguments that turn the IOMMU on for this CPU.
fn wanted_arguments(machine: &dyn Machine) -> io::Result<Vec<&'static str>> {
    let is_intel = machine.text("/proc/cpuinfo")?.contains("GenuineIntel");
    Ok(if is_intel { vec!["intel_iommu=on", "iommu=pt"] } else { vec!["iommu=pt"] })
}

/// Returns the IOMMU arguments that the running kernel lacks. If the command line has an argument
/// twice, the last one counts.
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

/// Whether the command line turns `pci=realloc` on or off.
pub(crate) fn mentions_pci_realloc(machine: &dyn Machine) -> io::Result<bool> {
    let line = machine.text("/proc/cmdline")?;
    Ok(line.split_whitespace().any(|it| it.starts_with("pci=") && it.contains("realloc")))
}

/// Says why the reboot command cannot work, if the host lacks its program.
pub(crate) fn reboot_obstacle(machine: &dyn Machine, config: &Config) -> Option<String> {
    let program = config.reboot_command.first().filter(|it| !has_program(machine, it))?;
    Some(format!(
        "the host has no program {program}, so the agent cannot reboot it; set --reboot-command"
    ))
}

/// Adds kernel arguments to the boot loader's configuration.
pub(crate) fn set_arguments(
    machine: &dyn Machine,
    config: &Config,
    missing: &[String],
) -> io::Result<()> {
    let command = match (&config.kernel_args_command, BootLoaderTool::find(machine)) {
        (Some(given), _) => [given, missing].concat(),
        (None, Some(tool)) => tool.command(machine, missing)?,
        (None, None) => return Err(io::Error::other("the host has no tool for that")),
    };
    run_checked(machine, &command)
        .map_err(error_at(&format!("cannot set the kernel arguments {}", missing.join(" "))))
}

/// Whether the host asks for a reboot. As with kured, a sentinel command asks by succeeding.
pub(crate) fn is_sentinel_set(machine: &dyn Machine, config: &Config) -> io::Result<bool> {
    match (&config.reboot_sentinel_command, &config.reboot_sentinel) {
        (Some(command), _) => {
            Ok(machine.run(command).map_err(error_at("--reboot-sentinel-command"))?.is_ok())
        }
        (None, Some(path)) => machine.exists(path).map_err(error_at(path)),
        (None, None) => Ok(false),
    }
}

/// Whether the host asks for a reboot after a run's work. With no sentinel configured, this looks
/// for the file that Debian and Ubuntu make.
pub(crate) fn is_reboot_required(machine: &dyn Machine, config: &Config) -> io::Result<bool> {
    const USUAL: &str = "/run/reboot-required";
    match (&config.reboot_sentinel_command, &config.reboot_sentinel) {
        (None, None) => machine.exists(USUAL).map_err(error_at(USUAL)),
        _ => is_sentinel_set(machine, config),
    }
}

/// Runs the reboot command. The causes are recorded first, so that the agent knows them after the
/// boot.
pub(crate) fn reboot(
    machine: &dyn Machine,
    config: &Config,
    records: &RecordStore,
    boot_id: &str,
    causes: BTreeSet<Cause>,
) -> io::Result<()> {
    records.update(|record| record.reboot = Some(Reboot { boot_id: boot_id.into(), causes }))?;
    run_checked(machine, &config.reboot_command).map_err(error_at("cannot reboot"))
}
