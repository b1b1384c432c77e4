//! `kind = "datetime"`: the time, and sums with it, in any zone.

use crate::domain::Object;
use anyhow::{Context, Result, ensure};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Unit, ZonedDateTime};
use serde_json::json;

pub(super) fn work_out(arguments: &Object, usual_zone: &TimeZone, now: Timestamp) -> Result<String> {
    let given =
        |name: &str| arguments.get(name).map(|value| value.text().trim().to_owned()).filter(|text| !text.is_empty());
    let zone_named = |name| {
        let zone = |zone: String| {
            TimeZone::get(&zone).ok().with_context(|| format!("`{zone}` is no zone such as Europe/Berlin"))
        };
        given(name).map(zone).transpose()
    };
    let zone = zone_named("zone")?.unwrap_or(usual_zone.clone());
    let mut time = moment(&given("time").unwrap_or("now".into()), &zone, now)?;
    if let Some(span) = given("add") {
        time =
            time.checked_add(span.parse::<Span>().ok().context("write `add` like `3 days 2 hours` or `-1 month`")?)?;
    }
    let shown = time.with_time_zone(zone_named("to_zone")?.unwrap_or(zone.clone()));
    let mut result = json!({
        "time": shown.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(),
        "zone": shown.time_zone().iana_name().unwrap_or("UTC"),
        "weekday": shown.strftime("%A").to_string(),
        "week": shown.strftime("%G-W%V").to_string(),
    });
    if let Some(until) = given("until") {
        let until = moment(&until, &zone, now)?;
        for (name, unit) in [("until", Unit::Year), ("until_in_days", Unit::Day), ("until_in_hours", Unit::Hour)] {
            result[name] = format!("{:#}", time.until((unit, &until))?).into();
        }
    }
    Ok(result.to_string())
}

/// A time without an offset is one on the clocks of `zone`.
fn moment(text: &str, zone: &TimeZone, now: Timestamp) -> Result<ZonedDateTime> {
    if text.eq_ignore_ascii_case("now") {
        return Ok(Timestamp::from_second(now.as_second())?.to_zoned_datetime(zone.clone()));
    }
    let pieces = Pieces::parse(text).ok().with_context(|| format!("`{text}` is no time such as 2030-01-31T09:30"))?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    if let Some(offset) = pieces.to_numeric_offset() {
        return Ok(offset.to_timestamp(local)?.to_zoned_datetime(zone.clone()));
    }
    let time = pieces.to_time_zone()?.unwrap_or(zone.clone()).to_ambiguous_zoned_datetime(local);
    let is_clear = !time.is_ambiguous() || pieces.time().is_none();
    ensure!(is_clear, "the clocks change then, so {text} is skipped or comes twice. Add an offset, such as +01:00");
    Ok(time.compatible()?.with_time_zone(zone.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    fn result(arguments: Value) -> Value {
        let (zone, now) = (TimeZone::get("Europe/Berlin").unwrap(), "2030-03-30T11:00:00.5Z".parse().unwrap());
        let result = work_out(&serde_json::from_str(&arguments.to_string()).unwrap(), &zone, now);
        result.map_or_else(|error| error.to_string().into(), |text| text.parse().unwrap())
    }

    #[test]
    fn days_follow_the_calendar_and_hours_the_clock() {
        let now = json!({ "time": "2030-03-30T12:00:00+01:00", "zone": "Europe/Berlin", "weekday": "Saturday", "week": "2030-W13" });
        assert_eq!(result(json!({})), now);
        for (arguments, time) in [
            (json!({ "add": "1 day" }), "2030-03-31T12:00:00+02:00"),
            (json!({ "add": "24 hours" }), "2030-03-31T13:00:00+02:00"),
            (json!({ "time": "2030-03-31", "add": "-1 month" }), "2030-02-28T00:00:00+01:00"),
            (
                json!({ "time": "2030-07-01 09:00", "zone": "America/New_York", "to_zone": "asia/tokyo" }),
                "2030-07-01T22:00:00+09:00",
            ),
            (json!({ "time": "2030-10-27T00:30Z" }), "2030-10-27T02:30:00+02:00"),
        ] {
            assert_eq!(result(arguments)["time"], time);
        }
        let span = result(json!({ "until": "2030-05-01T12:00" }));
        assert_eq!([&span["until"], &span["until_in_days"], &span["until_in_hours"]], ["1mo 1d", "32d", "767h"]);
    }

    #[test]
    fn a_time_that_could_mean_two_things_is_refused() {
        for (arguments, cause) in [
            (json!({ "time": "2030-10-27T02:30" }), "comes twice"),
            (json!({ "time": "01/02/2030" }), "is no time"),
            (json!({ "zone": "Berlin" }), "is no zone"),
            (json!({ "add": "soon" }), "write `add` like"),
        ] {
            assert!(result(arguments).as_str().unwrap().contains(cause), "{cause}");
        }
    }

    #[test]
    fn fuzzed_times_are_worked_out_or_refused() {
        crate::fuzz::fuzz(
            &["2027-03-28 02:30|3 months 2 days|Europe/Berlin|9999-12-30", "now|-PT36H|UTC|2027-01-01T00:00:00Z"],
            |text| {
                let named = ["time", "add", "zone", "until"].into_iter().zip(text.split('|'));
                let arguments =
                    named.map(|(name, value)| (name.into(), crate::domain::Json::String(value.into()))).collect();
                work_out(&arguments, &TimeZone::UTC, Timestamp::UNIX_EPOCH)
            },
        );
    }
}
