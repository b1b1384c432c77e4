//! Making untrusted text fit to show.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const LONGEST_NAME: usize = 64;

/// Marks every line after the first, so that none can pose as another field or another speaker.
pub fn with_lines_marked(text: &str) -> String {
    text.replace('\n', "\n  │ ")
}

/// Spells out every character that is invisible or changes how its neighbours are drawn.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            shown += &format!("⟨U+{:04X}⟩", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

fn is_hidden(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    !matches!(c, ' '..='~' | '\n' | '\t')
        && (CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
            || matches!(
                CodePointMapData::<GeneralCategory>::new().get(c),
                Control | Format | LineSeparator | ParagraphSeparator
            ))
}

/// In characters, without counting further than `limit`.
pub fn is_longer(text: &str, limit: usize) -> bool {
    text.chars().nth(limit).is_some()
}

/// What model providers accept as the name of a tool or an argument.
pub fn is_plain_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_name_character)
}

/// Another system's name for something, made plain. One that is too long keeps a hash of what is cut.
pub fn made_plain(name: &str) -> String {
    let words = name.split(|c| !is_name_character(c)).filter(|word| !word.is_empty());
    match Vec::from_iter(words).join("_") {
        plain if is_plain_name(&plain) && name.is_ascii() => plain,
        rest => format!("{}_{}", &rest[..rest.len().min(LONGEST_NAME - 7)], &super::sha256(name)[..6]),
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-".contains(c)
}

/// At most `limit` characters, the last being `…` if any were cut.
pub fn shortened(text: &str, limit: usize) -> String {
    if !is_longer(text, limit) {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Pieces of at most `limit` characters. Each ends with a line, where one ends in it.
pub fn parts_of(mut text: &str, limit: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((end, _)) = text.char_indices().nth(limit) {
        let (part, rest) = text.split_at(text[..end].rfind('\n').map_or(end, |line_end| line_end + 1));
        parts.push(part);
        text = rest;
    }
    parts.into_iter().chain([text]).filter(|part| !part.trim().is_empty()).collect()
}

/// A line that is nothing but an address may be made a link, because it shows where it leads.
pub fn is_bare_link(line: &str) -> bool {
    line.starts_with("http") && !line.contains([' ', '<', '>', '[', '"']) && url::Url::parse(line).is_ok()
}

/// As a Markdown code block. A space of no width keeps any backtick in it from ending the block.
pub fn fenced(text: &str) -> String {
    format!("```\n{}\n```", text.replace('`', "`\u{200B}"))
}

/// Markdown that shows `text` as it is. It is at most twice as long.
pub fn markdown_escaped(text: &str) -> String {
    let escaped = |line: &str| {
        String::from_iter(line.chars().flat_map(|c| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c])))
    };
    Vec::from_iter(text.lines().map(|line| if is_bare_link(line) { line.into() } else { escaped(line) })).join("\n")
}

/// Encodes `text` so that it stays one path segment or one query value.
pub fn url_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// For a session, a user or a key that a program sends.
pub fn check_id(name: &str, id: &str) -> Result<(), String> {
    const LONGEST_ID: usize = 256;
    match id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
        true => Err(format!("`{name}` must have 1 to {LONGEST_ID} bytes and no control characters.")),
        false => Ok(()),
    }
}

/// The day in UTC, by which usage is counted.
pub fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

pub fn utc(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// As the config writes it, in the largest unit that fits.
pub fn duration(duration: std::time::Duration) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (length, unit) =
        units.into_iter().find(|(length, _)| duration.as_secs().is_multiple_of(*length)).unwrap_or((1, "s"));
    format!("{}{unit}", duration.as_secs() / length)
}

/// Points to the name that was probably meant, or else lists the names that exist.
pub fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(known));
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(name) if distance(name) <= (wrong.len() / 3).max(2) => format!("Did you mean `{name}`?"),
        Some(_) => format!("Use one of: {}.", known.join(", ")),
        None => "None is defined yet.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out_and_others_are_kept() {
        assert_eq!(visible("a\u{202E}b\u{200B}\r\u{3164}\u{E0041}"), "a⟨U+202E⟩b⟨U+200B⟩⟨U+000D⟩⟨U+3164⟩⟨U+E0041⟩");
        assert_eq!(visible("Zażółć\n日本語\tمرحبا 👍"), "Zażółć\n日本語\tمرحبا 👍");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shortened("żółw", 4), "żółw");
        assert_eq!(shortened("żółwie", 4), "żół…");
    }
}
