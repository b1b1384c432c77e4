//! The model's Markdown as HTML that can neither run nor load anything.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub(in crate::web) fn to_html(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES).filter_map(
        |event| match event {
            Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
            Event::SoftBreak => Some(Event::HardBreak),
            // Loading an image would hand whatever the model put in its address to a stranger.
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
            other => Some(other),
        },
    );
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    ammonia::clean(&html)
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_kept_and_anything_active_is_not() {
        assert_eq!(
            super::to_html("**Hi** <script>x()</script> ![a cat](https://example.com/?secret) [go](javascript:x())"),
            "<p><strong>Hi</strong> &lt;script&gt;x()&lt;/script&gt; a cat <a rel=\"noopener noreferrer\">go</a></p>\n"
        );
    }
}
