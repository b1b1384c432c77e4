//! n8n's `$now` is a Luxon object, and ours is an ISO string in UTC. The common uses of the one are put in terms of the other.

use super::text::pattern;
use regex::{Captures, Regex};
use std::sync::LazyLock;

static CHAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\$now\b|\$today\b|DateTime\.(?:now|local)\(\))((?:\s*\.\w+(?:\([^()]*\))?)*)"));
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.(\w+)(?:\(([^()]*)\))?"));
static SPAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*(?:(\d+)\s*,\s*['"](\w+)['"]|\{\s*(\w+)\s*:\s*(\d+)\s*\})\s*$"#));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"yyyy|MM|LL|dd|HH|mm|ss|[-/:. ,_]"));

/// `None` if it uses more of Luxon than this knows.
pub(super) fn translated(source: &str) -> Option<String> {
    let mut is_known = true;
    let script = CHAIN.replace_all(source, |found: &Captures| {
        let time = chain(&found[1], &found[2]);
        is_known &= time.is_some();
        time.unwrap_or_default()
    });
    is_known.then(|| script.into())
}

pub(super) fn is_one_time(source: &str) -> bool {
    CHAIN.find(source).is_some_and(|found| found.len() == source.len())
}

fn chain(start: &str, calls: &str) -> Option<String> {
    let mut time = if start == "$today" { "($now.slice(0, 10) + 'T00:00:00Z')" } else { "$now" }.to_owned();
    let mut is_text = false;
    for call in CALL.captures_iter(calls) {
        let argument = call.get(2).map_or("", |argument| argument.as_str().trim());
        time = match &call[1] {
            _ if is_text => time + &call[0],
            "toUTC" => continue,
            verb @ ("plus" | "minus") => {
                let sign = if verb == "plus" { '+' } else { '-' };
                time = format!("new Date(Date.parse({time}) {sign} {} * 1000).toISOString()", seconds_in(argument)?);
                continue;
            }
            "toISO" | "toString" | "toJSON" | "toISOString" => time,
            "toISODate" => format!("{time}.slice(0, 10)"),
            "toMillis" => format!("Date.parse({time})"),
            "year" => format!("Number({time}.slice(0, 4))"),
            "format" | "toFormat" => formatted(&time, argument.strip_prefix(['\'', '"'])?.strip_suffix(['\'', '"'])?)?,
            _ => return None,
        };
        is_text = true;
    }
    Some(time)
}

fn seconds_in(span: &str) -> Option<u64> {
    let found = SPAN.captures(span)?;
    let (count, unit) = (found.get(1).or(found.get(4))?.as_str(), found.get(2).or(found.get(3))?.as_str());
    let units = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];
    count.parse::<u64>().ok()?.checked_mul(units.into_iter().find(|(name, _)| *name == unit.trim_end_matches('s'))?.1)
}

fn formatted(time: &str, format: &str) -> Option<String> {
    if format == "yyyy-MM-dd" {
        return Some(format!("{time}.slice(0, 10)"));
    }
    let is_numeric =
        TOKEN.replace_all(format, "").is_empty() && !["MMM", "LLL", "ddd"].iter().any(|name| format.contains(name));
    let groups = [("yyyy", "$1"), ("MM", "$2"), ("LL", "$2"), ("dd", "$3"), ("HH", "$4"), ("mm", "$5"), ("ss", "$6")];
    let layout = groups.iter().fold(format.to_owned(), |layout, (token, group)| layout.replace(token, group));
    is_numeric.then(|| format!("{time}.replace(/(....)-(..)-(..)T(..):(..):(..).*/, '{layout}')"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::{Engine, Expression, Scope};

    #[test]
    fn the_common_uses_give_what_luxon_gives_in_utc() {
        let engine = Engine::new(&Scope::default().with("$now", &"2030-05-17T14:03:09Z")).unwrap();
        let value = |source| {
            Some(engine.evaluate(&Expression::parse(&translated(source)?).unwrap()).unwrap().text().into_owned())
        };
        assert_eq!(value("$now.format('dd/MM/yyyy HH:mm')").unwrap(), "17/05/2030 14:03");
        assert_eq!(value("$today.plus({ days: 15 }).toISO().split('T')[0]").unwrap(), "2030-06-01");
        assert_eq!(value("DateTime.now().minus(2, 'hours').toMillis()").unwrap(), "1905249789000");
        assert_eq!(
            ["$now.plus(1, 'month')", "$now.toFormat('MMMM d')", "$now.setZone('Asia/Tokyo')"].map(value),
            [None, None, None]
        );
    }
}
