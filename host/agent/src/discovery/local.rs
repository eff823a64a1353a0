//! The local source: files in features.d.

use std::io::{self, ErrorKind};

use jiff::Timestamp;

use super::features::{Attributes, Collector, list_if_there};
use crate::Machine;
use crate::machine::error_at;

const FOLDER: &str = "/etc/kubernetes/node-feature-discovery/features.d";
const MAX_BYTES: usize = 65_536;

pub(super) fn find(collector: &mut Collector) {
    match read_all(collector.machine) {
        Ok([features, labels]) => {
            collector.attributes("local.feature", Ok(features));
            collector.attributes("local.label", Ok(labels));
        }
        Err(error) => collector.attributes("local.label", Err(error)),
    }
}

/// Returns the features and the labels of all files, in that order. A later file overrides an
/// earlier one.
fn read_all(machine: &dyn Machine) -> io::Result<[Attributes; 2]> {
    let mut all = [Attributes::new(), Attributes::new()];
    for name in list_if_there(machine, FOLDER)?.iter().filter(|name| !name.starts_with('.')) {
        let path = format!("{FOLDER}/{name}");
        match machine.read(&path) {
            Ok(bytes) if bytes.len() <= MAX_BYTES => {
                let found = parse(&String::from_utf8_lossy(&bytes), Timestamp::now());
                all.iter_mut().zip(found).for_each(|(all, found)| all.extend(found));
            }
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) =>
            {
                return Err(error_at(&path)(error));
            }
            _ => {}
        }
    }
    Ok(all)
}

/// Returns the features and the labels of one file, in that order, following its `# +` directives.
fn parse(text: &str, now: Timestamp) -> [Attributes; 2] {
    let (mut found, mut is_left_out, mut has_expired) =
        ([Attributes::new(), Attributes::new()], [false; 2], false);
    for line in
        text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
    {
        match line.strip_prefix("# +").map(|it| it.split_once('=').unwrap_or((it, ""))) {
            Some(("no-feature", _)) => is_left_out[0] = true,
            Some(("no-label", _)) => is_left_out[1] = true,
            Some(("expiry-time", time)) => {
                has_expired = time.trim().parse().map_or(has_expired, |time: Timestamp| time < now)
            }
            _ if line.starts_with('#') || has_expired => {}
            _ => {
                let (key, value) = line.split_once('=').unwrap_or((line, "true"));
                for (map, is_left_out) in found.iter_mut().zip(std::mem::take(&mut is_left_out)) {
                    _ = if is_left_out {
                        map.remove(key)
                    } else {
                        map.insert(key.into(), value.into())
                    };
                }
            }
        }
    }
    found
}
