//! `[hours]`: when people are at work, and time as it passes for them.

use super::{Config, values};
use crate::domain::Expectation;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::ops::Range;
use std::time::Duration;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    #[serde(deserialize_with = "zone")]
    zone: TimeZone,
    #[serde(deserialize_with = "shifts")]
    open: Vec<Shift>,
    /// A shift that begins on one of these does not take place.
    #[serde(default)]
    holidays: Vec<Holiday>,
}

#[derive(Debug)]
struct Shift {
    /// From 0, for Monday.
    weekday: usize,
    start: Time,
    /// On the next day, unless it is after `start`.
    end: Time,
}

#[derive(Debug, PartialEq)]
struct Holiday(Date);

/// Counts only working hours, or every hour if there are none.
#[derive(Clone, Copy)]
pub struct Calendar<'c>(Option<&'c Hours>);

impl Config {
    pub fn calendar(&self, hours: &Option<String>) -> Calendar<'_> {
        Calendar(hours.as_ref().and_then(|name| self.hours.get(name)))
    }
}

impl Calendar<'_> {
    /// The moment at which `wait` has passed.
    pub fn after(self, start: Timestamp, wait: Duration) -> Timestamp {
        let mut left = SignedDuration::try_from(wait).unwrap_or(SignedDuration::MAX);
        let ends_in = |open: Range<Timestamp>| match open.start.duration_until(open.end) {
            length if left <= length => Some(open.start + left),
            length => {
                left -= length;
                None
            }
        };
        self.open_from(start).find_map(ends_in).unwrap_or(Timestamp::MAX)
    }

    pub fn between(self, start: Timestamp, end: Timestamp) -> Duration {
        let open = self.open_from(start).take_while(|open| open.start < end);
        open.map(|open| open.start.duration_until(open.end.min(end)).unsigned_abs()).sum()
    }

    /// For someone who asks `now`. `None` without working hours.
    pub fn expectation(self, now: Timestamp, deadline: Timestamp) -> Option<Expectation> {
        let deadline = self.local(deadline)?;
        let opening = self.open_from(now).next().map(|open| open.start).filter(|&opening| opening > now);
        Some(Expectation { opening: opening.and_then(|opening| self.local(opening)), deadline })
    }

    /// As the clock on their wall shows it. `None` without working hours.
    fn local(self, moment: Timestamp) -> Option<String> {
        self.0.map(|hours| moment.to_zoned_datetime(hours.zone.clone()).strftime("%Y-%m-%d %H:%M %Z").to_string())
    }

    /// The working periods from `start` on, in order and without overlap.
    fn open_from(self, start: Timestamp) -> impl Iterator<Item = Range<Timestamp>> {
        let always = self.0.is_none().then_some(start..Timestamp::MAX);
        let shifts = self.0.into_iter().flat_map(move |hours| {
            // Yesterday's shift may run past midnight.
            let days =
                std::iter::successors(hours.zone.to_datetime(start).date().yesterday().ok(), |day| day.tomorrow().ok());
            days.flat_map(|day| hours.shifts_on(day))
        });
        let mut reached = start;
        always.into_iter().chain(shifts).filter_map(move |shift| {
            let rest = shift.start.max(reached)..shift.end;
            reached = reached.max(shift.end);
            (!rest.is_empty()).then_some(rest)
        })
    }
}

impl Hours {
    fn shifts_on(&self, day: Date) -> impl Iterator<Item = Range<Timestamp>> {
        let (weekday, is_holiday) =
            (day.weekday().to_monday_zero_offset() as usize, self.holidays.contains(&Holiday(day)));
        self.open.iter().filter(move |shift| shift.weekday == weekday && !is_holiday).filter_map(move |shift| {
            let last_day = if shift.end > shift.start { day } else { day.tomorrow().ok()? };
            let at = |day: Date, time| self.zone.to_timestamp(day.to_datetime(time)).ok();
            Some(at(day, shift.start)?..at(last_day, shift.end)?)
        })
    }
}

pub(super) fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeZone, D::Error> {
    let name = String::deserialize(deserializer)?;
    TimeZone::get(&name)
        .map_err(|_| Error::custom(format!("`{name}` is not a time zone. Write it like \"Europe/Berlin\".")))
}

impl<'de> Deserialize<'de> for Holiday {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = values::time_text(deserializer)?;
        Date::strptime("%Y-%m-%d", &text)
            .map(Self)
            .map_err(|_| Error::custom(format!("`{text}` is not a day. Write it like 2027-12-25.")))
    }
}

fn shifts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Shift>, D::Error> {
    let advice = "Write it like \"Mon-Fri 09:00-17:00\", on the 24-hour clock.";
    let mut shifts = Vec::new();
    for line in Vec::<String>::deserialize(deserializer)? {
        shifts.extend(
            read_shifts(&line).ok_or_else(|| Error::custom(format!("`{line}` is not days and hours. {advice}")))?,
        );
    }
    shifts.sort_by_key(|shift| shift.start);
    if shifts.is_empty() { Err(Error::custom(format!("no time would ever pass. {advice}"))) } else { Ok(shifts) }
}

/// "Mon-Fri 09:00-17:00", or "Sat, Sun 22:00 – 06:00".
fn read_shifts(line: &str) -> Option<Vec<Shift>> {
    let line = line.to_lowercase().replace('–', "-");
    let (days, times) = line.split_at(line.find(|c: char| c.is_ascii_digit())?);
    let (start, end) = times.split_once('-')?;
    let time = |text: &str| Time::strptime("%H:%M", text).ok();
    // "9:00-5:00" is more likely a day shift than one of twenty hours.
    let end = Some(end.trim()).filter(|end| end.len() == 5 || time(end) > time(start.trim()))?;
    let (start, end) = (time(start.trim())?, time(if end == "24:00" { "00:00" } else { end })?);

    let weekday = |name: &str| DAYS.iter().position(|day| name.trim().len() >= 3 && day.starts_with(name.trim()));
    let mut shifts = Vec::new();
    for span in days.split(',') {
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let (first, last) = (weekday(first)?, weekday(last)?);
        shifts.extend((0..=(last + 7 - first) % 7).map(|offset| Shift { weekday: (first + offset) % 7, start, end }));
    }
    Some(shifts)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn after(open: &str, start: &str, hours: u32) -> String {
        let office: Hours =
            toml::from_str(&format!("zone = 'Europe/Berlin'\nopen = [{open}]\nholidays = [2027-01-06]")).unwrap();
        let (calendar, start) = (Calendar(Some(&office)), start.parse().unwrap());
        let end = calendar.after(start, hours * HOUR);
        assert_eq!(calendar.between(start, end), hours * HOUR);
        calendar.local(end).unwrap()
    }

    #[test]
    fn nights_weekends_and_holidays_do_not_count() {
        let office = "'Mon-Fri 09:00-17:00'";
        assert_eq!(after(office, "2027-01-04T10:00+01:00", 4), "2027-01-04 14:00 CET");
        assert_eq!(after(office, "2027-01-01T15:30+01:00", 4), "2027-01-04 11:30 CET");
        assert_eq!(after(office, "2027-01-05T20:00+01:00", 8), "2027-01-07 17:00 CET");
    }

    #[test]
    fn shifts_may_overlap_pass_midnight_and_meet_a_change_of_the_clocks() {
        assert_eq!(
            after("'monday 11:00 – 14:00', 'Mon, Tue 9:00-12:00'", "2027-01-04T00:00Z", 6),
            "2027-01-05 10:00 CET"
        );
        assert_eq!(after("'Fri-Mon 22:00-06:00'", "2027-01-05T05:00+01:00", 2), "2027-01-08 23:00 CET");
        // That night is an hour shorter.
        assert_eq!(after("'Sat 22:00-06:00'", "2027-03-27T12:00Z", 8), "2027-04-03 23:00 CEST");
        assert_eq!(after("'Mon-Sun 00:00-24:00'", "2027-01-05T12:00+01:00", 24), "2027-01-07 12:00 CET");
    }

    #[test]
    fn doubtful_hours_are_refused() {
        for line in ["Mon-Fri 9:00-5:00", "Mon-Fri 9-17", "Mon-Fri 9:00am-5:00pm", "09:00-17:00", "Mo 09:00-17:00"] {
            assert!(read_shifts(line).is_none(), "{line}");
        }
    }

    #[test]
    fn fuzzed_shifts_are_read_or_refused() {
        crate::fuzz::fuzz(&["Mon-Fri 09:00-17:00", "Sat, Sun 22:00-06:00, 8:30-24:00"], read_shifts);
    }
}
