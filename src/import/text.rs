//! A value of n8n's after its expressions have been put into our terms.

use crate::domain::text::made_plain;
use crate::template::Expression;
use regex::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

/// What a template would take for the start of a variable or an expression, or would once one follows it.
static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"[${]*[${]\{[${]*|[${]+$"));

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Words(String),
    /// JavaScript.
    Script(String),
    /// `${NAME}`.
    Variable(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(pub Vec<Piece>);

/// Marks where a piece stood while the text around it is parsed. They are for private use, so no export has them.
const MARKS: [char; 2] = ['\u{F8F0}', '\u{F8F1}'];

/// As a JavaScript string. Single quotes read better in TOML.
pub fn quoted(text: &str) -> String {
    if text.contains(['\'', '\\']) || text.contains(char::is_control) {
        Value::from(text).to_string()
    } else {
        format!("'{text}'")
    }
}

/// For a key of the config that takes variables but no expressions.
pub fn plain(text: &str) -> String {
    text.replace("${", "$${")
}

/// `$fromAI(…)`.
pub fn argument(key: &str, description: &str, kind: &str, is_required: bool) -> String {
    let (key, description) = (made_plain(key), quoted(description));
    format!("$fromAI('{key}', {description}, '{kind}'{})", if is_required { "" } else { ", null" })
}

impl Text {
    pub fn words(text: impl Into<String>) -> Self {
        Self::from_iter([Piece::Words(text.into())])
    }

    pub fn script(source: impl Into<String>) -> Self {
        Self(vec![Piece::Script(source.into())])
    }

    pub fn variable(reference: String) -> Self {
        Self(vec![Piece::Variable(reference)])
    }

    pub fn constant(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Piece::Words(words)] => Some(words),
            _ => None,
        }
    }

    pub fn is_blank(&self) -> bool {
        self.constant().is_some_and(|words| words.trim().is_empty())
    }

    /// Its one expression, if there is nothing around it but space.
    pub fn whole_script(&self) -> Option<&str> {
        let mut pieces = self.0.iter().filter(|piece| !matches!(piece, Piece::Words(words) if words.trim().is_empty()));
        match (pieces.next(), pieces.next()) {
            (Some(Piece::Script(source)), None) => Some(source),
            _ => None,
        }
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Script(source) if source.contains(name)))
    }

    /// As a template of the config.
    pub fn written(&self) -> String {
        let piece = |(index, piece): (usize, &Piece)| match piece {
            Piece::Words(words) => {
                let is_followed = index + 1 < self.0.len();
                let spelled_out = |found: &Captures| match &found[0] {
                    "${" if found.get_match().end() < words.len() || !is_followed => "$${".into(),
                    run if run.len() == 1 && !is_followed => run.into(),
                    run => format!("{{{{ '{run}' }}}}"),
                };
                SYNTAX.replace_all(words, spelled_out).into()
            }
            Piece::Script(source) if source.contains("//") && source.contains('\n') => format!("{{{{ {source}\n}}}}"),
            Piece::Script(source) => format!("{{{{ {source} }}}}"),
            Piece::Variable(reference) => reference.clone(),
        };
        self.0.iter().enumerate().map(piece).collect()
    }

    /// As one expression. A variable cannot stand in one.
    pub fn as_script(&self) -> Result<String, String> {
        let piece = |piece: &Piece| match piece {
            Piece::Words(words) => Ok(quoted(words)),
            Piece::Script(source) if is_operand(source) => Ok(source.clone()),
            Piece::Script(source) => Ok(format!("({source})")),
            Piece::Variable(reference) => {
                Err(format!("It computes with {reference}, which no expression here can read. Write the tool by hand."))
            }
        };
        Ok(match &self.0.iter().map(piece).collect::<Result<Vec<_>, _>>()?[..] {
            [only] => only.clone(),
            all => format!("[{}].join('')", all.join(", ")),
        })
    }

    /// Plain text in which [`Self::restored`] finds the other pieces again.
    pub fn marked(&self) -> String {
        let piece = |(index, piece): (usize, &Piece)| {
            if let Piece::Words(words) = piece {
                words.replace(MARKS, "")
            } else {
                format!("{}{index}{}", MARKS[0], MARKS[1])
            }
        };
        self.0.iter().enumerate().map(piece).collect()
    }

    pub fn restored(&self, marked: &str) -> Self {
        let piece = |(place, part): (usize, &str)| match part
            .parse()
            .ok()
            .and_then(|index: usize| self.0.get(index))
            .filter(|_| place % 2 == 1)
        {
            Some(piece) => piece.clone(),
            None => Piece::Words(part.into()),
        };
        marked.split(MARKS).enumerate().map(piece).collect()
    }

    pub fn has_marks(marked: &str) -> bool {
        marked.contains(MARKS)
    }

    /// A pattern for one mark.
    pub const MARK: &str = "\u{F8F0}[0-9]+\u{F8F1}";
}

/// Whether it needs no brackets before a `.`.
fn is_operand(source: &str) -> bool {
    let is_path = source.starts_with(|c: char| !c.is_ascii_digit())
        && source.chars().all(|c| c.is_alphanumeric() || "$_.".contains(c));
    is_path || Expression::parse(source).is_ok_and(|expression| expression.bare_key().is_some())
}

impl FromIterator<Piece> for Text {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut joined = Vec::new();
        for piece in pieces {
            match (joined.last_mut(), piece) {
                (_, Piece::Words(words)) if words.is_empty() => {}
                (Some(Piece::Words(before)), Piece::Words(words)) => *before += &words,
                (_, piece) => joined.push(piece),
            }
        }
        Self(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::{Engine, Scope, Template};

    #[test]
    fn words_come_out_of_the_config_as_they_went_in() {
        let bits = ["{", "}", "$", "${", "{{", "$$", "a"];
        for words in
            bits.iter().flat_map(|one| bits.iter().flat_map(move |two| bits.map(|three| format!("{one}{two}{three}"))))
        {
            let text = Text::from_iter([
                Piece::Words(words.clone()),
                Piece::Script("'x'".into()),
                Piece::Words(words.clone()),
            ]);
            let rendered = Template::parse(&text.written())
                .and_then(|template| template.render_in(|| Engine::new(&Scope::default())));
            assert_eq!(rendered, Ok(format!("{words}x{words}")), "{}", text.written());
        }
    }
}
