//! The time on the clocks of one time zone.

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// A time on the clocks of one time zone. Months and days count from one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocalTime {
    pub year: i16,
    pub month: u8,
    pub day: u8,
    pub weekday: Weekday,
    pub hour: u8,
    pub minute: u8,
}

/// Converts seconds since the start of 1970. An earlier time counts as that start.
pub(super) fn local_time(seconds: f64) -> LocalTime {
    use Weekday::*;
    let (mut days, minutes) = (seconds as u64 / 86_400, seconds as u64 / 60);
    let weekday =
        [Thursday, Friday, Saturday, Sunday, Monday, Tuesday, Wednesday][days as usize % 7];
    let (mut year, mut month) = (1970, 1);
    while days >= days_in(year, month) && year < i16::MAX {
        days -= days_in(year, month);
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    let (hour, minute) = ((minutes / 60 % 24) as u8, (minutes % 60) as u8);
    LocalTime { year, month, day: (days + 1) as u8, weekday, hour, minute }
}

fn days_in(year: i16, month: u8) -> u64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_day_is_counted() {
        let want = LocalTime {
            year: 2024,
            month: 3,
            day: 1,
            weekday: Weekday::Friday,
            hour: 13,
            minute: 5,
        };
        assert_eq!(local_time(1_709_298_300.0), want);
    }
}
