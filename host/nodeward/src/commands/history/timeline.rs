//! Draws when each node was out, with one row for each node and time running to the right.

use nodeward_output as output;

use super::Trip;

const LEGEND: &str = "░ draining   █ drained   × drained, with a failure";
const COLUMNS: usize = 100;
const NARROWEST: usize = 44;

pub(super) fn draw(trips: &[Trip], now: i64) -> String {
    let columns = terminal_size::terminal_size().map_or(COLUMNS, |(width, _)| width.0.into());
    draw_in(trips, now, columns)
}

/// The trips come oldest first, and so do the rows.
fn draw_in(trips: &[Trip], now: i64, columns: usize) -> String {
    let start = trips.iter().map(Trip::start).min().unwrap_or(now);
    let end = trips.iter().map(|trip| trip.end(now)).max().unwrap_or(now);
    let names =
        trips.iter().map(|trip| output::inline(&trip.node).chars().count()).max().unwrap_or(0);
    let width = columns.saturating_sub(names + 4).max(NARROWEST);
    let column = |at: i64| ((at - start) as usize * (width - 1)) / (end - start).max(1) as usize;

    let mut rows: Vec<(&str, Vec<char>)> = Vec::new();
    for trip in trips {
        let place = rows.iter().position(|(node, _)| *node == trip.node).unwrap_or(rows.len());
        if place == rows.len() {
            rows.push((&trip.node, vec![' '; width]));
        }
        let (cells, last) = (&mut rows[place].1, column(trip.end(now)));
        cells[column(trip.start())..=last].fill('░');
        if let Some(drained) = &trip.record.drained {
            let drained = drained.0.as_second().clamp(trip.start(), trip.end(now));
            cells[column(drained)..=last].fill(if trip.failures() > 0 { '×' } else { '█' });
        }
    }
    let rows = rows.iter().map(|(node, cells)| {
        format!("{:names$} |{}|", output::inline(node), String::from_iter(cells))
    });
    let [from, to] =
        [start, end].map(|at| jiff::Timestamp::from_second(at).unwrap_or_default().to_string());
    let axis = format!("{:names$}  {from}{to:>room$}", "", room = width.saturating_sub(from.len()));
    Vec::from_iter(rows.chain([axis, format!("{:names$}  {LEGEND}", "")])).join("\n")
}
