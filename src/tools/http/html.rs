//! The text of a web page. It is read token by token, because building the tree of a hostile page takes quadratic time.

use html5gum::{DefaultEmitter, Token, Tokenizer};
use url::Url;

const UNSEEN: [&str; 8] = ["script", "style", "noscript", "template", "iframe", "noembed", "noframes", "svg"];
const BLOCKS: &str = "address article aside blockquote br caption dd details div dl dt figcaption figure footer form h1 h2 h3 \
                      h4 h5 h6 header hr li main nav ol option p pre section summary table title tr ul";

/// With a `base`, each link is followed by its address.
pub(super) fn text_of(page: &str, base: Option<&Url>) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut link, mut unseen, mut is_verbatim) = (String::new(), None, 0_usize, false);
    for token in Tokenizer::new_with_emitter(page, emitter).flatten() {
        match token {
            Token::String(words) if unseen == 0 => add_words(&mut text, &String::from_utf8_lossy(&words), is_verbatim),
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                let attribute =
                    |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value));
                part_at(&mut text, &name);
                match &*name {
                    name if UNSEEN.contains(&name) => unseen += usize::from(!tag.self_closing),
                    _ if unseen > 0 => {}
                    "a" => {
                        link = attribute("href").filter(|to| !to.starts_with('#')).and_then(|to| base?.join(&to).ok())
                    }
                    "img" => add_words(&mut text, &attribute("alt").unwrap_or_default(), false),
                    "li" => text += "- ",
                    "td" | "th" if !text.is_empty() && !text.ends_with('\n') => end_with(&mut text, " | "),
                    "pre" => is_verbatim = true,
                    _ => {}
                }
            }
            Token::EndTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                match &*name {
                    name if UNSEEN.contains(&name) => unseen = unseen.saturating_sub(1),
                    "a" => text.extend(link.take().map(|to| format!(" ({to})"))),
                    "pre" => is_verbatim = false,
                    _ => part_at(&mut text, &name),
                }
            }
            _ => {}
        }
        // Many links to one long address could otherwise take all memory.
        if text.len() > page.len() + crate::tools::LARGEST_RESULT * 4 {
            break;
        }
    }
    text.trim().into()
}

fn add_words(text: &mut String, words: &str, is_verbatim: bool) {
    for character in words.chars() {
        match character.is_whitespace() && !is_verbatim {
            true if text.ends_with([' ', '\n']) => {}
            true => text.push(' '),
            false => text.push(character),
        }
    }
}

fn part_at(text: &mut String, tag: &str) {
    if !text.ends_with('\n') && !text.ends_with("- ") && BLOCKS.split(' ').any(|block| block == tag) {
        end_with(text, "\n");
    }
}

fn end_with(text: &mut String, end: &str) {
    text.truncate(text.strip_suffix(' ').unwrap_or(text).len());
    *text += end;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_words_lines_cells_and_links() {
        let page = "<title>Tea &amp; pots</title><style>p { }</style><script>if (a < b) '</p>'</script><!-- hidden -->
            <h1>Prices</h1><svg/><p>From   <b>49</b>,50&nbsp;&euro;<br>See <a href='../terms?a=1&amp;b=2'>terms</a>.
            <ul><li><p>One<li>Two <img alt='pots'></ul><table><tr><th>Size <th>Price<tr><td>S<td>5</table><pre>a\n  b</pre>";
        assert_eq!(
            text_of(page, Some(&"https://example.com/shop/pots".parse().unwrap())),
            "Tea & pots\nPrices\nFrom 49,50 €\nSee terms (https://example.com/terms?a=1&b=2).\n- One\n- Two pots\n\
             Size | Price\nS | 5\na\n  b"
        );
    }
}
