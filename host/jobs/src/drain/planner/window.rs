//! Maintenance windows.

use jiff::civil::{Date, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nodeward_model::UnixTime;

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// A recurring time in which a pool may begin drains.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// The days on which it opens; every day if there are none.
    days: Vec<Weekday>,
    start: Time,
    /// When it closes. That is on the next day, unless it is later than the start.
    end: Time,
    zone: TimeZone,
}

/// Whether a pool's windows are open at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WindowState {
    Always,
    OpenUntil(UnixTime),
    ClosedUntil(UnixTime),
}

/// Why a window in a pool's spec is refused.
#[derive(Debug, thiserror::Error)]
pub enum WindowError {
    #[error("a window's days are among {}", DAYS.join(", "))]
    Day,
    #[error("{0:?} is not a time such as 22:00")]
    Time(String),
    #[error("the time zone {0:?} is unknown; give one such as Europe/Berlin")]
    Zone(String),
}

impl Window {
    pub fn new(days: &[String], start: &str, end: &str, zone: &str) -> Result<Self, WindowError> {
        let day = |day: &String| {
            let offset = DAYS.iter().position(|name| name == day).map(|offset| offset as i8);
            let day = offset.and_then(|offset| Weekday::from_monday_zero_offset(offset).ok());
            day.ok_or(WindowError::Day)
        };
        let time = |text: &str| {
            // As strict as the CRD's pattern, so that `plan` takes what the API server does.
            let is_plain = text.bytes().all(|byte| byte == b':' || byte.is_ascii_digit())
                && text.split_once(':').is_some_and(|(h, m)| h.len() <= 2 && m.len() == 2);
            let time = Time::strptime("%H:%M", text).ok().filter(|_| is_plain);
            time.ok_or_else(|| WindowError::Time(text.into()))
        };

        Ok(Self {
            days: days.iter().map(day).collect::<Result<_, _>>()?,
            start: time(start)?,
            end: time(end)?,
            zone: TimeZone::get(zone).map_err(|_| WindowError::Zone(zone.into()))?,
        })
    }

    /// A time that the clocks skip counts as after the jump, and one that they repeat as the first.
    fn opening_on(&self, date: Date) -> Option<(UnixTime, UnixTime)> {
        let at = |date: Date, time| {
            Some(self.zone.to_timestamp(date.to_datetime(time)).ok()?.as_second())
        };
        let last = if self.end > self.start { date } else { date.tomorrow().ok()? };
        let is_open = self.days.is_empty() || self.days.contains(&date.weekday());
        at(date, self.start).zip(at(last, self.end)).filter(|(start, end)| is_open && start < end)
    }

    fn openings_around(&self, now: UnixTime) -> impl Iterator<Item = (UnixTime, UnixTime)> {
        let today = self.zone.to_datetime(Timestamp::from_second(now).unwrap_or_default()).date();
        (-1..=14).filter_map(move |days| self.opening_on(today.checked_add(days.days()).ok()?))
    }
}

pub(super) fn window_state(windows: &[Window], now: UnixTime) -> WindowState {
    let mut openings: Vec<_> =
        windows.iter().flat_map(|window| window.openings_around(now)).collect();
    openings.retain(|(_, end)| now < *end);
    openings.sort();
    match openings.first() {
        None => WindowState::Always,
        Some(&(start, _)) if now < start => WindowState::ClosedUntil(start),
        // Windows that touch or overlap are one.
        Some(_) => {
            WindowState::OpenUntil(openings.iter().fold(now, |until, &(start, end)| {
                if start <= until { until.max(end) } else { until }
            }))
        }
    }
}

/// Returns the date and the time in a time zone.
pub(super) fn local_time(zone: &str, now: UnixTime) -> Option<jiff::civil::DateTime> {
    Some(TimeZone::get(zone).ok()?.to_datetime(Timestamp::from_second(now).ok()?))
}

/// Returns a time zone's offset, in seconds east of UTC.
pub(super) fn utc_offset(zone: &str, now: UnixTime) -> Option<i32> {
    Some(TimeZone::get(zone).ok()?.to_offset(Timestamp::from_second(now).ok()?).seconds())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> UnixTime {
        format!("2026-{time}:00Z").parse::<Timestamp>().unwrap().as_second()
    }

    fn berlin(day: &str, start: &str, end: &str) -> Window {
        Window::new(&[day.into()], start, end, "Europe/Berlin").unwrap()
    }

    #[test]
    fn a_window_belongs_to_the_day_it_opens_on_and_follows_the_clocks() {
        let night = [berlin("Sat", "22:00", "04:00")];
        let open = |time| WindowState::OpenUntil(at(time));
        let closed = |time| WindowState::ClosedUntil(at(time));
        for (why, windows, now, want) in [
            ("before", &night[..], "01-10T20:59", closed("01-10T21:00")),
            ("past midnight", &night, "01-11T02:59", open("01-11T03:00")),
            ("at the end", &night, "01-11T03:00", closed("01-17T21:00")),
            ("the small hours of Saturday", &night, "01-10T01:00", closed("01-10T21:00")),
            ("an hour short in spring", &night, "03-28T21:00", open("03-29T02:00")),
            ("an hour long in autumn", &night, "10-24T20:00", open("10-25T03:00")),
            (
                "a start that is skipped",
                &[berlin("Sun", "02:30", "05:00")],
                "03-29T00:00",
                closed("03-29T01:30"),
            ),
            (
                "wholly skipped",
                &[berlin("Sun", "02:00", "03:00")],
                "03-29T00:00",
                closed("04-05T00:00"),
            ),
            ("a whole day", &[berlin("Mon", "00:00", "00:00")], "01-12T12:00", open("01-12T23:00")),
            (
                "two that touch",
                &[night[0].clone(), berlin("Sun", "04:00", "06:00")],
                "01-10T22:00",
                open("01-11T05:00"),
            ),
            ("none", &[], "01-10T22:00", WindowState::Always),
        ] {
            assert_eq!(window_state(windows, at(now)), want, "{why}");
        }
    }
}
