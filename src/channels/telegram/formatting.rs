//! Markdown as Telegram's text and entities. Unlike its markup modes, these cannot be malformed, and can be cut
//! anywhere. Telegram counts in UTF-16 units.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use teloxide::types::{MessageEntity, MessageEntityKind as Kind};

const LONGEST_MESSAGE: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Formatted {
    pub text: String,
    pub entities: Vec<MessageEntity>,
}

impl Formatted {
    pub fn plain(text: String) -> Self {
        Self { text, entities: Vec::new() }
    }

    pub fn from_markdown(markdown: &str) -> Self {
        let mut writer = Writer::default();
        let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
        Parser::new_ext(markdown, options).for_each(|event| writer.take(event));
        if writer.written.text.trim().is_empty() { Self::plain(markdown.into()) } else { writer.written }
    }

    /// Adds nothing if `text` is empty.
    pub fn add_line(&mut self, text: &str, style: Option<Kind>) {
        if text.is_empty() {
            return;
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.entities.extend(style.map(|style| MessageEntity::new(style, units(&self.text), units(text))));
        self.text += text;
    }

    /// Cuts between paragraphs, lines or words where it can. Formatting carries on across a cut.
    pub fn split(self) -> Vec<Self> {
        let (mut parts, mut rest, mut offset) = (Vec::new(), self.text.as_str(), 0);
        while !rest.is_empty() {
            let (taken, after) = rest.split_at(first_cut(rest));
            let text = taken.trim_end();
            let end = offset + units(text);
            let within = |entity: &MessageEntity| {
                let (from, to) = (entity.offset.max(offset), (entity.offset + entity.length).min(end));
                (from < to).then(|| MessageEntity::new(entity.kind.clone(), from - offset, to - from))
            };
            if !text.is_empty() {
                parts.push(Self { text: text.into(), entities: self.entities.iter().filter_map(within).collect() });
            }
            (rest, offset) = (after, offset + units(taken));
        }
        parts
    }
}

pub(super) fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// In bytes.
fn first_cut(text: &str) -> usize {
    let mut length = 0;
    let overflows = |(_, c): &(usize, char)| {
        length += c.len_utf16();
        length > LONGEST_MESSAGE
    };
    let Some((limit, _)) = text.char_indices().find(overflows) else { return text.len() };
    let after = |gap: &str| text[..limit].rfind(gap).map(|at| at + gap.len()).filter(|&cut| cut > limit / 2);
    ["\n\n", "\n", " "].into_iter().find_map(after).unwrap_or(limit)
}

#[derive(Default)]
struct Writer {
    written: Formatted,
    length: usize,
    /// For each open tag, its entity if it has one, and where it began.
    open: Vec<(Option<Kind>, usize)>,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<u64>>,
    /// Line breaks that are owed if more text follows.
    gap: usize,
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => {
                self.begin(Some(Kind::Code));
                self.write(&code);
                self.finish();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.write("———");
                self.gap = 2;
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let kind = match tag {
            Tag::Strong | Tag::Heading { .. } | Tag::TableHead => Some(Kind::Bold),
            Tag::Emphasis => Some(Kind::Italic),
            Tag::Strikethrough => Some(Kind::Strikethrough),
            // Telegram cannot nest quotes.
            Tag::BlockQuote(_) => {
                Some(Kind::Blockquote).filter(|quote| self.open.iter().all(|(open, _)| open.as_ref() != Some(quote)))
            }
            Tag::CodeBlock(block) => Some(Kind::Pre {
                language: match block {
                    CodeBlockKind::Fenced(info) => info.split_whitespace().next().map(Into::into),
                    CodeBlockKind::Indented => None,
                },
            }),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let url = url::Url::parse(&dest_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                url.map(|url| Kind::TextLink { url })
            }
            Tag::List(first) => {
                self.gap = self.gap.max(1);
                self.lists.push(first);
                None
            }
            Tag::Item => {
                self.write_bullet();
                None
            }
            Tag::TableCell if self.open.last().is_some_and(|&(_, row_began)| row_began < self.length) => {
                self.write(" | ");
                None
            }
            _ => None,
        };
        self.begin(kind);
    }

    fn end(&mut self, tag: TagEnd) {
        self.finish();
        if let TagEnd::List(_) = tag {
            self.lists.pop();
        }
        let gap = match tag {
            TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow => 1,
            TagEnd::List(_) if !self.lists.is_empty() => 1,
            TagEnd::Paragraph
            | TagEnd::Heading(_)
            | TagEnd::CodeBlock
            | TagEnd::HtmlBlock
            | TagEnd::List(_)
            | TagEnd::Table => 2,
            _ => 0,
        };
        self.gap = self.gap.max(gap);
    }

    fn write_bullet(&mut self) {
        let indent = "   ".repeat(self.lists.len().saturating_sub(1));
        let bullet = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, *next + 1)),
            _ => "•".into(),
        };
        self.write(&format!("{indent}{bullet} "));
    }

    fn begin(&mut self, kind: Option<Kind>) {
        self.write("");
        self.open.push((kind, self.length));
    }

    fn finish(&mut self) {
        if let Some((Some(kind), began)) = self.open.pop() {
            self.written.entities.push(MessageEntity::new(kind, began, self.length - began));
        }
    }

    fn write(&mut self, text: &str) {
        let so_far = &mut self.written.text;
        let present = so_far.chars().rev().take(2).take_while(|&c| c == '\n').count();
        let owed = if so_far.is_empty() { 0 } else { self.gap.saturating_sub(present) };
        so_far.extend([&"\n".repeat(owed), text]);
        (self.length, self.gap) = (self.length + owed + units(text), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text, and each entity's type with the text that it covers.
    fn read(part: &Formatted) -> (String, Vec<String>) {
        let utf16: Vec<_> = part.text.encode_utf16().collect();
        let covered = |entity: &MessageEntity| {
            let text = String::from_utf16(&utf16[entity.offset..][..entity.length]).unwrap();
            format!("{} {text}", serde_json::json!(entity)["type"].as_str().unwrap())
        };
        (part.text.clone(), part.entities.iter().map(covered).collect())
    }

    fn only_part(markdown: &str) -> (String, Vec<String>) {
        let parts = Formatted::from_markdown(markdown).split();
        assert_eq!(parts.len(), 1);
        read(&parts[0])
    }

    #[test]
    fn inline_markup_becomes_entities() {
        let (text, entities) =
            only_part("👍 **Done**: `a_b` is [here](https://example.com), <b>1 < 2</b> [x](javascript:x)");
        assert_eq!(text, "👍 Done: a_b is here, <b>1 < 2</b> x");
        assert_eq!(entities, ["bold Done", "code a_b", "text_link here"]);
    }

    #[test]
    fn blocks_keep_their_shape() {
        let (text, entities) =
            only_part("# Orders\n1. one\n   - inner\n2. two\n\n```sql\nSELECT 1\n```\n|a|b|\n|-|-|\n|1|2|\n\n> said");
        assert_eq!(text, "Orders\n\n1. one\n   • inner\n2. two\n\nSELECT 1\n\na | b\n1 | 2\n\nsaid");
        assert_eq!(entities, ["bold Orders", "pre SELECT 1\n", "bold a | b", "blockquote said"]);
    }

    #[test]
    fn a_long_text_is_cut_between_words_and_stays_bold() {
        let words = "wörd👍 ".repeat(1000);
        let parts = Formatted::from_markdown(&format!("**{}**", words.trim())).split();
        assert_eq!(parts.iter().map(|part| units(&part.text)).collect::<Vec<_>>(), [4094, 2904]);
        assert!(parts.iter().map(read).all(|(text, entities)| entities == [format!("bold {text}")]));
    }

    #[test]
    fn a_text_without_gaps_is_cut_between_characters() {
        let text = format!("a{}", "👍".repeat(3000));
        let parts = Formatted::plain(text.clone()).split();
        assert_eq!(parts.iter().map(|part| units(&part.text)).collect::<Vec<_>>(), [4095, 1906]);
        assert_eq!(parts.iter().map(|part| part.text.as_str()).collect::<String>(), text);
    }

    #[test]
    fn fuzzed_markdown_gives_messages_that_telegram_takes() {
        crate::fuzz::fuzz(
            &[
                "# A\n**b _c_ 😀** [d](https://example.com) `e`\n> f\n\n1. g\n   - h\n```rust\ni\n```\n| j | k |\n|-|-|\n| l | m |\n",
            ],
            |markdown| {
                for part in Formatted::from_markdown(markdown).split() {
                    let length = units(&part.text);
                    assert!(length <= 4096 && !part.text.trim().is_empty());
                    assert!(
                        part.entities.iter().all(|entity| entity.length > 0 && entity.offset + entity.length <= length)
                    );
                }
            },
        );
    }
}
