//! SQL text with `:name` placeholders.

use indexmap::IndexMap;

const WRITES: [&str; 5] = ["insert", "update", "delete", "merge", "replace"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

/// One statement, split at its placeholders.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    /// Each with the index in `params` of the placeholder after it.
    pieces: Vec<(String, usize)>,
    rest: String,
    /// Its first word, or the first after its `WITH`.
    verb: String,
    starts_with_tables: bool,
}

impl Statement {
    pub(super) fn parse<T>(text: &str, dialect: Dialect, params: &IndexMap<String, T>) -> Result<Self, String> {
        let (mut statement, mut has_ended, mut depth) = (Self::default(), false, 0);
        for token in tokens(text, dialect) {
            let is_blank = token.trim().is_empty()
                || ["--", "/*"].iter().any(|start| token.starts_with(start))
                || (dialect == Dialect::Mysql && token.starts_with('#'));
            if has_ended && !is_blank {
                return Err("a tool runs one statement. Put the next one in a tool of its own, or in a trigger.".into());
            }
            has_ended |= token == ";";
            depth += i32::from(token == "(") - i32::from(token == ")");
            if statement.verb.is_empty() && !is_blank {
                let word = token.to_lowercase();
                statement.starts_with_tables |= word == "with";
                if !statement.starts_with_tables || (depth == 0 && (word == "select" || WRITES.contains(&&*word))) {
                    statement.verb = word;
                }
            }
            if let Some(name) =
                token.strip_prefix(':').filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
            {
                let index =
                    params.get_index_of(name).ok_or(format!("`:{name}` has no value. Add it under `params`."))?;
                statement.pieces.push((std::mem::take(&mut statement.rest), index));
            } else if dialect.is_own_placeholder(token) {
                return Err(format!("`{token}` would never get a value. Write placeholders as `:name`."));
            } else if !has_ended {
                statement.rest += token;
            }
        }
        match params.keys().enumerate().find(|(index, _)| statement.placeholders().all(|used| used != *index)) {
            Some((_, name)) => {
                Err(format!("`params` has `{name}`, but the statement has no `:{name}`. Use it or remove it."))
            }
            None => Ok(statement),
        }
    }

    /// The model's, which has no placeholders.
    pub fn written(query: &str) -> Self {
        Self { rest: query.trim().trim_end_matches(';').into(), ..Self::default() }
    }

    /// The index in `params` of each, in the order in which they stand.
    pub fn placeholders(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().map(|(_, index)| *index)
    }

    pub fn with(&self, placeholder: impl Fn(usize) -> String) -> String {
        self.pieces.iter().map(|(text, index)| format!("{text}{}", placeholder(*index))).collect::<String>()
            + &self.rest
    }

    /// With `$1`, `$2`, … in the order of `params`.
    pub fn numbered(&self) -> String {
        self.with(|index| format!("${}", index + 1))
    }

    /// Whether the database counts the rows that it changes, as it does not for a procedure.
    pub fn counts_rows(&self) -> bool {
        WRITES.contains(&self.verb.as_str())
    }

    /// Whether changing no row and returning none means that it found nothing to do.
    pub fn must_match(&self) -> bool {
        self.counts_rows() || self.starts_with_tables
    }
}

impl Dialect {
    fn is_own_placeholder(self, token: &str) -> bool {
        match self {
            Self::Sqlite => token.len() > 1 && token.starts_with(':') || token.starts_with(['?', '$', '@']),
            Self::Postgres => token.strip_prefix('$').is_some_and(|number| number.parse::<u32>().is_ok()),
            Self::Mysql => token.starts_with('?'),
        }
    }

    /// For quoted text or a comment at the start of `rest`: how it opens and closes, and whether `\` escapes in it.
    fn enclosure<'t>(self, rest: &'t str, word: &'t str) -> Option<(&'t str, &'t str, bool)> {
        let quote = &rest[..rest.starts_with(['\'', '"', '`']).into()];
        Some(match self {
            _ if !quote.is_empty() => (quote, quote, self == Self::Mysql && quote != "`"),
            _ if rest.starts_with("--") => ("--", "\n", false),
            _ if rest.starts_with("/*") => ("/*", "*/", false),
            Self::Sqlite if rest.starts_with('[') => ("[", "]", false),
            Self::Mysql if rest.starts_with('#') => ("#", "\n", false),
            Self::Postgres if rest.starts_with("E'") || rest.starts_with("e'") => ("E'", "'", true),
            Self::Postgres if let Some(end) = word.strip_prefix('$').and_then(|tag| tag.find('$')) => {
                (&word[..end + 2], &word[..end + 2], false)
            }
            _ => return None,
        })
    }
}

/// Splits SQL just finely enough to tell placeholders from casts, quoted text and comments.
fn tokens(mut rest: &str, dialect: Dialect) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let goes_on = is_word(first) || ":?@".contains(first);
        let word =
            rest.char_indices().skip(1).find(|&(_, c)| !goes_on || !is_word(c)).map_or(rest, |(at, _)| &rest[..at]);
        let length = match dialect.enclosure(rest, word) {
            Some((open, close, has_escapes)) => {
                let inside = &rest[open.len()..];
                let is_escaped = |at: usize| {
                    has_escapes && inside[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
                };
                let end = inside.match_indices(close).map(|(at, _)| at).find(|&at| !is_escaped(at));
                end.map_or(rest.len(), |at| open.len() + at + close.len())
            }
            None if rest.starts_with("::") => 2,
            None => word.len(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_found_outside_each_dialects_quotes_and_comments() {
        let params = IndexMap::from([("a".to_owned(), ()), ("b".to_owned(), ())]);
        for (dialect, text, numbered) in [
            (
                Dialect::Sqlite,
                "SELECT :b, 'it''s :a;', /* :x */ :a, a$b, [:c]; -- end",
                "SELECT $2, 'it''s :a;', /* :x */ $1, a$b, [:c]",
            ),
            (
                Dialect::Postgres,
                r"SELECT :a::int, $q$:x;$$ $q$, E'\' :y', '\', t[1:2], j ? 'k', ARRAY[:b]",
                r"SELECT $1::int, $q$:x;$$ $q$, E'\' :y', '\', t[1:2], j ? 'k', ARRAY[$2]",
            ),
            (
                Dialect::Mysql,
                "SELECT 'a\\' :x', @v := :a, '\\\\' # :y\n, :b, :a",
                "SELECT 'a\\' :x', @v := $1, '\\\\' # :y\n, $2, $1",
            ),
        ] {
            assert_eq!(Statement::parse(text, dialect, &params).unwrap().numbered(), numbered);
        }
    }

    #[test]
    fn fuzzed_statements_are_split_or_refused() {
        let params = IndexMap::from([("id".to_owned(), ())]);
        let samples = [
            "WITH a AS (SELECT 'it''s :no', \"b\" FROM t) UPDATE t SET a = :id -- :no\n",
            "SELECT $tag$ :no $tag$, E'\\'', x::int, `c` /* :no */ FROM t WHERE id = :id;",
        ];
        crate::fuzz::fuzz(&samples, |text| {
            [Dialect::Sqlite, Dialect::Postgres, Dialect::Mysql]
                .map(|dialect| Statement::parse(text, dialect, &params).map(|it| it.numbered()))
        });
    }
}
