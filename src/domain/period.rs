//! A stretch of time, as people write one.

use jiff::{SignedDuration, Timestamp};

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub start: Timestamp,
    /// The first moment that is outside.
    pub end: Timestamp,
}

impl Default for Period {
    fn default() -> Self {
        Self::between(None, None)
    }
}

impl Period {
    pub fn between(start: Option<Timestamp>, end: Option<Timestamp>) -> Self {
        Self { start: start.unwrap_or(Timestamp::MIN), end: end.unwrap_or(Timestamp::MAX) }
    }

    pub fn contains(&self, moment: Timestamp) -> bool {
        (self.start..self.end).contains(&moment)
    }

    /// A moment, or the start of a day in UTC.
    pub fn start_of(text: &str) -> Result<Timestamp, String> {
        read(text, SignedDuration::ZERO)
    }

    /// A moment, or the end of a day in UTC.
    pub fn end_of(text: &str) -> Result<Timestamp, String> {
        read(text, SignedDuration::from_hours(24))
    }
}

fn read(text: &str, into_the_day: SignedDuration) -> Result<Timestamp, String> {
    let day = || format!("{text}T00:00:00Z").parse::<Timestamp>()?.checked_add(into_the_day);
    text.parse().or_else(|_| day()).map_err(|_| {
        format!("`{text}` is neither a day, such as 2027-01-31, nor a moment with its offset, such as 2027-01-31T17:00:00+01:00.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_times_are_read_or_refused() {
        crate::fuzz::fuzz(&["2027-01-31", "9999-12-30", "2027-01-31T10:00:00+01:00"], |text| {
            (Period::start_of(text), Period::end_of(text))
        });
    }
}
