//! The text of a web page. It is read token by token, because building the tree of a hostile page takes quadratic time.

use html5gum::{StartTag, Token, Tokenizer, naive_next_state};
use url::Url;

const UNSEEN: [&str; 8] = ["script", "style", "noscript", "template", "iframe", "noembed", "noframes", "svg"];
const STRUCK: [&str; 3] = ["del", "s", "strike"];
const BLOCKS: &str = "address article aside blockquote br caption dd details div dl dt figcaption figure footer form h1 h2 h3 \
                      h4 h5 h6 header hr li main nav ol option p pre section summary table title tr ul";

/// With a `base`, each link is followed by its address. It stops soon after `most` bytes.
pub fn text_of(page: &str, base: Option<&Url>, most: usize) -> String {
    let (mut tokens, mut writer) = (Tokenizer::new(page), Writer { base, ..Writer::default() });
    while writer.text.len() <= most
        && let Some(Ok(token)) = tokens.next()
    {
        match token {
            Token::String(words) => writer.add(&String::from_utf8_lossy(&words)),
            Token::StartTag(tag) => {
                // An icon's `<title/>` has no end tag to wait for.
                if let Some(state) = naive_next_state(&tag.name).filter(|_| !tag.self_closing) {
                    tokens.set_state(state);
                }
                writer.open(&tag);
            }
            Token::EndTag(tag) => writer.close(&String::from_utf8_lossy(&tag.name)),
            _ => {}
        }
    }
    writer.text.trim().into()
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    base: Option<&'a Url>,
    link: Option<Url>,
    /// How many elements that show nothing are open.
    unseen: usize,
    is_verbatim: bool,
    is_in_row: bool,
}

impl Writer<'_> {
    fn open(&mut self, tag: &StartTag<()>) {
        let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value));
        let name = String::from_utf8_lossy(&tag.name);
        self.part_at(&name);
        match &*name {
            name if UNSEEN.contains(&name) => self.unseen += usize::from(!tag.self_closing),
            "a" => {
                self.link = attribute("href").filter(|to| !to.starts_with('#')).and_then(|to| self.base?.join(&to).ok())
            }
            "img" => self.add(&attribute("alt").unwrap_or_default()),
            "li" => self.add("- "),
            "td" | "th" => {
                self.is_in_row = true;
                self.add(" | ");
            }
            "pre" => self.is_verbatim = true,
            // Or 10⁶ would be 106, and an old price would run into the new.
            "sup" => self.add("^"),
            name if STRUCK.contains(&name) => self.add("~~"),
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            _ if UNSEEN.contains(&name) => self.unseen = self.unseen.saturating_sub(1),
            _ if STRUCK.contains(&name) => self.add("~~"),
            "a" => self.link.take().into_iter().for_each(|to| self.add(&format!(" ({to})"))),
            "pre" => self.is_verbatim = false,
            _ => self.part_at(name),
        }
    }

    fn add(&mut self, words: &str) {
        for character in words.chars().filter(|_| self.unseen == 0) {
            match character.is_whitespace() && !self.is_verbatim {
                true if self.text.ends_with([' ', '\n']) => {}
                true => self.text.push(' '),
                false => self.text.push(character),
            }
        }
    }

    /// A table's row stays on one line.
    fn part_at(&mut self, tag: &str) {
        self.is_in_row &= !["tr", "table"].contains(&tag);
        match BLOCKS.split(' ').any(|block| block == tag) {
            true if self.is_in_row => self.add(" "),
            true if !self.text.ends_with('\n') && !self.text.ends_with("\n- ") => {
                self.text.truncate(self.text.trim_end_matches(' ').len());
                self.text.push('\n');
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_words_lines_cells_and_links() {
        let page = "<title>Tea &amp; pots</title><style>p { }</style><script>if (a < b) '</p>'</script><!-- hidden -->
            <h1>Prices</h1><svg/><svg><title/><text>icon</text></svg><p>From   <b>49</b>,50&nbsp;&euro;<br>See <a href='../terms?a=1&amp;b=2'>terms</a>.
            <ul><li><p>One<li>Two <img alt='pots'></ul><table><tr><th></th><th>Price<tr><td><p>S</p><td><del>6</del>5<sup>99</sup></table><pre>a\n  b</pre>";
        assert_eq!(
            text_of(page, Some(&"https://example.com/shop/pots".parse().unwrap()), usize::MAX),
            "Tea & pots\nPrices\nFrom 49,50 €\nSee terms (https://example.com/terms?a=1&b=2).\n- One\n- Two pots\n\
             | | Price\n| S | ~~6~~5^99\na\n  b"
        );
    }

    #[test]
    fn fuzzed_pages_give_text() {
        let (base, sample) = (
            "https://example.com/a/".parse().ok(),
            "<title>A</title><script>b</script><p hidden>c<ul><li><a href='../d'>é&amp;</a></ul><table><tr><td>f<td>g</table><pre> h</pre><br>",
        );
        crate::fuzz::fuzz(&[sample], |page| (text_of(page, base.as_ref(), usize::MAX), text_of(page, None, 7)));
    }
}
