//! An agent's Markdown as rich text. Nothing in it can mention anyone, and an image becomes a link.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

const LINKED_SCHEMES: [&str; 3] = ["http", "https", "mailto"];

#[derive(Default)]
struct Writer {
    elements: Vec<Value>,
    runs: Vec<Value>,
    styles: Vec<&'static str>,
    link: Option<String>,
    /// For each list that is open, the number of its next item.
    lists: Vec<Option<u64>>,
    /// Owed before the next text.
    line_breaks: usize,
}

pub(super) fn elements(source: &str) -> Vec<Value> {
    let mut writer = Writer::default();
    Parser::new_ext(source, Options::ENABLE_STRIKETHROUGH).for_each(|event| writer.take(event));
    writer.close("rich_text_section");
    writer.elements
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(Tag::Strong | Tag::Heading { .. }) => self.styles.push("bold"),
            Event::Start(Tag::Emphasis) => self.styles.push("italic"),
            Event::Start(Tag::Strikethrough) => self.styles.push("strike"),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => drop(self.styles.pop()),
            Event::End(TagEnd::Heading(_)) => (_, self.line_breaks) = (self.styles.pop(), 1),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.link = url::Url::parse(&dest_url)
                    .ok()
                    .filter(|url| LINKED_SCHEMES.contains(&url.scheme()))
                    .map(Into::into);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.link = None,
            Event::Start(Tag::CodeBlock(_)) => self.close("rich_text_section"),
            Event::End(TagEnd::CodeBlock) => self.close("rich_text_preformatted"),
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::End(TagEnd::List(_)) => {
                (_, self.line_breaks) = (self.lists.pop(), if self.lists.is_empty() { 2 } else { 1 })
            }
            Event::Start(Tag::Item) => self.begin_item(),
            Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock) | Event::Rule => self.line_breaks = 2,
            Event::SoftBreak | Event::HardBreak => self.line_breaks = 1,
            Event::Code(code) => {
                self.styles.push("code");
                self.write(&code);
                self.styles.pop();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            _ => {}
        }
    }

    fn begin_item(&mut self) {
        let indent = "    ".repeat(self.lists.len().saturating_sub(1).min(4));
        let mark = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, next.saturating_add(1))),
            _ => "•".into(),
        };
        self.line_breaks = 1;
        self.write(&format!("{indent}{mark} "));
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let line_breaks = std::mem::take(&mut self.line_breaks);
        if line_breaks > 0 && !self.runs.is_empty() {
            self.runs.push(json!({ "type": "text", "text": "\n".repeat(line_breaks) }));
        }
        let mut run = match &self.link {
            Some(url) => json!({ "type": "link", "url": url, "text": text }),
            None => json!({ "type": "text", "text": text }),
        };
        self.styles.iter().for_each(|&style| run["style"][style] = true.into());
        self.runs.push(run);
    }

    fn close(&mut self, kind: &str) {
        if !self.runs.is_empty() {
            self.elements.push(json!({ "type": kind, "elements": std::mem::take(&mut self.runs) }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_lists_and_code_are_kept_and_nothing_else_is_live() {
        let source = "**Hi** <!channel> [x](javascript:y)\n\n1. `a`\n2. ![b](https://a.example/b)\n\n```\nc\n```";
        let plain = |text| json!({ "type": "text", "text": text });
        let [words, code] = &elements(source)[..] else { panic!("not two elements") };
        let runs = words["elements"].as_array().unwrap();
        assert_eq!(
            String::from_iter(runs.iter().map(|run| run["text"].as_str().unwrap())),
            "Hi <!channel> x\n1. a\n2. b"
        );
        assert_eq!(runs[0]["style"], json!({ "bold": true }));
        assert_eq!(Vec::from_iter(runs.iter().filter_map(|run| run["url"].as_str())), ["https://a.example/b"]);
        assert_eq!(*code, json!({ "type": "rich_text_preformatted", "elements": [plain("c\n")] }));
    }
}
