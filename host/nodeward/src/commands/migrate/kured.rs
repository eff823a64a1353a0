//! kured's flags, as a pool and the agent's flags.

use std::num::NonZeroU32;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::migration::Migration;
use super::workload::{REPLACED, Workload, items, running, split};
use crate::flags::duration;

/// The flags that affect only how kured itself runs, and so need no counterpart.
const INTERNAL: [&str; 11] = [
    "ds-name",
    "ds-namespace",
    "lock-annotation",
    "log-format",
    "metrics-host",
    "metrics-port",
    "node-id",
    "period",
    "reboot-method",
    "reboot-signal",
    "skip-wait-for-delete-timeout",
];

/// The flags that [`window`] and [`query`] read together.
const COMBINED: [&str; 7] = [
    "reboot-days",
    "start-time",
    "end-time",
    "time-zone",
    "alert-filter-regexp",
    "alert-filter-match-only",
    "alert-firing-only",
];

const DAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/// kured's flags, in order. Those from its environment come first, since the others win.
struct Flags(Vec<(String, String)>);

impl Flags {
    fn of(kured: &Workload) -> Self {
        let variables = kured.variables().filter_map(|(name, value)| {
            Some((name.strip_prefix("KURED_")?.to_lowercase().replace('_', "-"), value.into()))
        });
        Self(variables.chain(kured.flags()).filter(|(_, value)| !value.is_empty()).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.0 == name).map(|it| &*it.1)
    }
}

pub fn add(objects: &[Value], migration: &mut Migration) -> Result<()> {
    let all = running(objects, "kured");
    let Some(kured) = all.first() else { return Ok(()) };
    migration.found.push(format!("kured, as {kured}"));
    all[1..].iter().for_each(|other| {
        migration.lacks(other, "this further kured needs a pool of its own in drain.pools")
    });
    let flags = Flags::of(kured);
    let is_hidden = |it: &Value| it["valueFrom"].is_object() && it["name"] != "KURED_NODE_ID";
    if items(&kured.container["envFrom"]).count() > 0
        || items(&kured.container["env"]).any(is_hidden)
    {
        migration.lacks(kured, "the variables that it takes from other objects are not read; carry over any window or limit that they set");
    }
    migration.set("agent.enabled", true);
    migration.set("drain.defaultPool.spec.drain.force", true);
    if flags.get("reboot-sentinel-command").is_none() {
        migration.set(
            "agent.rebootSentinel",
            kured.on_host(flags.get("reboot-sentinel").unwrap_or("/var/run/reboot-required")),
        );
    }
    for (name, value) in &flags.0 {
        add_flag(kured, name, value, &flags, migration)
            .with_context(|| format!("{kured}: --{name}={value}"))?;
    }
    if let Some(window) = window(&flags).with_context(|| kured.to_string())? {
        if window["days"].is_array()
            && window["end"].as_str() < window["start"].as_str()
            && window["end"] != "00:00"
        {
            migration.lacks(kured, "its window passes midnight, and now opens on each listed day and closes on the next");
        }
        migration.push("drain.defaultPool.spec.windows", window);
    }
    let is_narrowed = |key: &String| !key.ends_with("kubernetes.io/os") && key != REPLACED;
    let tolerates_all =
        items(&kured.pod["tolerations"]).any(|it| it["key"].is_null() && it["effect"].is_null());
    if kured.pod["nodeSelector"].as_object().is_some_and(|it| it.keys().any(is_narrowed))
        || kured.pod["affinity"]["nodeAffinity"].is_object()
        || !tolerates_all
    {
        migration.lacks(kured, "its selector or its tolerations may keep it off some nodes, and the agent reboots every node that it runs on; to spare a node, narrow agent.nodeSelector or agent.tolerations");
    }
    migration.stop(
        "Stop kured while it has no node cordoned, which `nodeward status` would show.",
        &all,
    );
    migration.upgrade("Let nodeward drain and reboot.", "jobs.drain=enforce");
    Ok(())
}

fn add_flag(
    kured: &Workload,
    name: &str,
    value: &str,
    flags: &Flags,
    migration: &mut Migration,
) -> Result<()> {
    let seconds = || {
        duration(value).map(|it| format!("{}s", it.as_secs().max(1))).map_err(anyhow::Error::msg)
    };
    match name {
        _ if INTERNAL.contains(&name) || COMBINED.contains(&name) || name == "reboot-sentinel" => {}
        "concurrency" => {
            migration.set("drain.defaultPool.spec.maxParallel", value.parse::<NonZeroU32>()?.get())
        }
        // These are kured's defaults for whatever is optional.
        _ if ["0", "0s", "false", "-1"].contains(&value) => {}
        "drain-timeout" => migration.set("drain.defaultPool.spec.drain.timeout", seconds()?),
        "lock-release-delay" => migration.set("drain.defaultPool.spec.drain.settle", seconds()?),
        "drain-pod-selector" => migration.set("drain.defaultPool.spec.drain.podSelector", value),
        "prefer-no-schedule-taint" => {
            migration.set("drain.defaultPool.spec.drain.taintWaiting", true)
        }
        "reboot-command" | "reboot-sentinel-command" => {
            migration.push("agent.extraArgs", format!("--{name}={value}"))
        }
        "blocking-pod-selector" => {
            migration.set("policies.spread.hook", "drain-order");
            migration.set("policies.spread.source", "builtin:spread");
            migration.push("policies.spread.settings.blockingPodSelectors", value);
        }
        "prometheus-url" => {
            migration.set("drain.prometheus.url", value);
            migration.set("drain.defaultPool.spec.pauseWhen", [query(flags)]);
        }
        // The value is left out, since that of --notify-url is a secret.
        _ => migration.lacks(kured, format_args!("--{name}")),
    }
    Ok(())
}

/// Returns the query for the alerts that block kured. Its pattern may match any part of a name.
fn query(flags: &Flags) -> String {
    let is_set = |name| flags.get(name) == Some("true");
    let operator = if is_set("alert-filter-match-only") { "=~" } else { "!~" };
    let by_name = flags
        .get("alert-filter-regexp")
        .map(|it| format!("alertname{operator}{}", json!(format!(".*({it}).*"))));
    let by_state = is_set("alert-firing-only").then(|| r#"alertstate="firing""#.to_owned());
    format!("ALERTS{{{}}}", Vec::from_iter(by_name.into_iter().chain(by_state)).join(", "))
}

/// Returns None if kured may reboot at any time.
fn window(flags: &Flags) -> Result<Option<Value>> {
    let time = |name| {
        let text = flags.get(name).unwrap_or("0:00");
        time_of_day(text).with_context(|| format!("--{name}={text} is not a time of day"))
    };
    let (start, end) = (time("start-time")?, time("end-time")?.replace("23:59", "00:00"));
    let mut days = Vec::new();
    for text in flags.0.iter().filter(|it| it.0 == "reboot-days").flat_map(|it| split(&it.1)) {
        let is_it = |(number, day): &(usize, &str)| {
            text == number.to_string() || text.to_lowercase().starts_with(&day[..2].to_lowercase())
        };
        days.push(
            DAYS.into_iter()
                .enumerate()
                .find(is_it)
                .with_context(|| format!("--reboot-days has no day {text:?}"))?,
        );
    }
    days.sort();
    days.dedup();
    let is_daily = days.is_empty() || days.len() == DAYS.len();
    let mut window =
        json!({"start": start, "end": end, "timeZone": flags.get("time-zone").unwrap_or("UTC")});
    if !is_daily {
        window["days"] = days.iter().map(|(_, day)| *day).collect();
    }
    Ok((!is_daily || start != end).then_some(window))
}

/// Converts a time such as `2am`, `5:30pm` or `23:59:59` to hours and minutes.
fn time_of_day(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let mut parts =
        text.trim_end_matches(['a', 'p', 'm']).split(':').map(|it| it.parse::<u8>().ok());
    let (hour, minute) = (parts.next()??, parts.next().unwrap_or(Some(0))?);
    let hour =
        if text.ends_with('m') { hour % 12 + 12 * u8::from(text.ends_with("pm")) } else { hour };
    (hour < 24 && minute < 60).then(|| format!("{hour:02}:{minute:02}"))
}
