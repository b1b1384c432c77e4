//! What an approval can be found by. A commit writes the terms of all its approvals together.

use super::db::{Query, params, texts};
use super::{Db, Tx};
use crate::domain::text::visible;
use crate::domain::{Call, Json, Object, REQUESTER};
use anyhow::Result;
use indexmap::IndexSet;
use sqlx::AssertSqlSafe;

/// For each version of a call's arguments.
const MOST_WORDS: usize = 64;
/// In characters.
const LONGEST_WORD: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term(String);

impl AsRef<str> for Term {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Term {
    fn new(kind: &str, name: &str) -> Self {
        Self(format!("{kind} {}", visible(name)))
    }

    pub(super) fn review(name: &str) -> Self {
        Self::new("review", name)
    }

    pub(super) fn source(name: &str) -> Self {
        Self::new("source", name)
    }

    pub fn first_agent(name: &str) -> Self {
        Self::new("agent", name)
    }

    pub fn sub_agent(name: &str) -> Self {
        Self::new("helper", name)
    }

    pub fn tool(name: &str) -> Self {
        Self::new("tool", name)
    }

    /// By their id or their account.
    pub fn requester(id: &str) -> Self {
        Self::new("by", id)
    }

    pub fn voter(person: &str) -> Self {
        Self::new("voter", person)
    }

    /// Runs of letters and digits, in any letter case. A script that has no spaces is taken two characters at a time.
    pub fn words(text: &str) -> impl Iterator<Item = Self> {
        let is_unspaced = |c: &char| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
        text.split(|c: char| !c.is_alphanumeric()).flat_map(move |word| {
            let letters = Vec::from_iter(word.chars().flat_map(char::to_lowercase).take(MOST_WORDS));
            let runs = letters.chunk_by(|one, next| is_unspaced(one) == is_unspaced(next));
            let pieces =
                runs.flat_map(|run| run.windows(if is_unspaced(&run[0]) { 2.min(run.len()) } else { run.len() }));
            Vec::from_iter(pieces.map(|piece| Self(piece.iter().take(LONGEST_WORD).collect())))
        })
    }
}

fn words_of(arguments: &Object) -> IndexSet<Term> {
    // The short values first: an order's number matters more than the end of a letter.
    let mut values = Vec::from_iter(arguments.values().map(Json::text));
    values.sort_by_key(|value| value.len());
    let mut words = IndexSet::new();
    for word in values.iter().flat_map(|value| Term::words(value)) {
        if words.insert(word) && words.len() == MOST_WORDS {
            break;
        }
    }
    words
}

/// Those that are about the user.
fn personal_terms(call: &Call) -> IndexSet<Term> {
    let requester = &call.origin.requester;
    let earlier = call.approval.iter().flat_map(|approval| &approval.edits).map(|edit| &edit.before);
    ([&requester.id, &requester.account()].into_iter().map(|id| Term::requester(id)))
        .chain(requester.name.iter().flat_map(|name| Term::words(name).take(MOST_WORDS)))
        .chain(earlier.chain([&call.frozen.parameters]).flat_map(words_of))
        .collect()
}

impl Db {
    /// Those that some approval has.
    pub(super) async fn used_among(&mut self, terms: &[Term]) -> Result<Vec<Term>> {
        let mut query = Query::new("WITH wanted (term) AS (VALUES (NULL)");
        terms.iter().for_each(|term| query.add(", (?)", texts([term])));
        let first = "(SELECT MIN(approval_id) FROM terms WHERE terms.term = wanted.term)";
        let sql = format!("{}) SELECT DISTINCT term FROM wanted WHERE {first} IS NOT NULL", query.sql);
        self.all(AssertSqlSafe(sql), query.params, |row| row.parsed("term").map(Term)).await
    }
}

impl Tx {
    pub(super) fn index_new(&mut self, call: &Call) {
        let (origin, reviews) = (&call.origin, call.approval.iter().flat_map(|approval| &approval.reviews));
        let terms =
            [Term::first_agent(origin.first_agent()), Term::tool(&call.frozen.tool), Term::source(&origin.source)];
        let helpers = origin.path().skip(1).map(|agent| Term::sub_agent(agent));
        let reviews = reviews.map(|review| Term::review(review));
        self.index(call, terms.into_iter().chain(helpers).chain(reviews).chain(personal_terms(call)));
    }

    /// What a pending approval can gain: reviews, votes and edits.
    pub(super) fn index_changes(&mut self, call: &Call) {
        let Some(approval) = &call.approval else { return };
        let reviews = approval.reviews.iter().skip(1).map(|review| Term::review(review));
        let voter = approval.votes.last().filter(|vote| vote.by != REQUESTER).map(|vote| Term::voter(&vote.by));
        let edited = approval.edits.last().into_iter().flat_map(|_| words_of(&call.frozen.parameters));
        self.index(call, reviews.chain(voter).chain(edited));
    }

    fn index(&mut self, call: &Call, terms: impl Iterator<Item = Term>) {
        if let Some(approval) = &call.approval {
            self.terms.extend(terms.map(|term| (term, approval.id)));
        }
    }

    pub(super) async fn erase_terms(&mut self, call: &Call) -> Result<()> {
        let Some(approval) = &call.approval else { return Ok(()) };
        self.write_terms().await?;
        let mut query = Query::new("DELETE FROM terms WHERE");
        query.add("approval_id = ?", params![approval.id]);
        query.add("AND term IN (?)", texts(personal_terms(call)));
        self.execute(AssertSqlSafe(query.sql), query.params).await.map(drop)
    }

    pub(super) async fn write_terms(&mut self) -> Result<()> {
        let rows = self.terms.drain(..).map(|(Term(term), approval)| params![term, approval]).collect();
        self.insert_all("terms (term, approval_id)", rows, "ON CONFLICT DO NOTHING").await
    }
}

#[cfg(test)]
mod tests {
    use super::Term;

    #[test]
    fn words_are_found_whatever_their_case_or_script() {
        let words = Vec::from_iter(Term::words("Order #A-1042, ŻÓŁW; 注文番号77 茶").map(|Term(word)| word));
        assert_eq!(words, ["order", "a", "1042", "żółw", "注文", "文番", "番号", "77", "茶"]);
    }
}
