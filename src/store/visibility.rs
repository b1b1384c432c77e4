//! Whose calls someone may see.

use super::db::{Query, texts};
use super::terms::Term;
use crate::domain::{Call, RunRecord};

/// Each part that is set narrows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Visibility {
    pub reviews: Option<Vec<String>>,
    /// Those that users talk to.
    pub agents: Option<Vec<String>>,
    /// The one client whose messages caused them.
    pub source: Option<String>,
}

impl Visibility {
    pub const ALL: Self = Self { reviews: None, agents: None, source: None };

    pub fn covers(&self, call: &Call) -> bool {
        let reviews = call.approval.iter().flat_map(|approval| &approval.reviews).map(String::as_str);
        self.covers_reviews(call.origin.first_agent(), reviews)
            && self.source.as_ref().is_none_or(|source| *source == call.origin.source)
    }

    pub fn covers_run(&self, record: &RunRecord) -> bool {
        let origin = &record.run.origin;
        self.covers_agent(origin.first_agent())
            && self.source.as_ref().is_none_or(|source| *source == origin.source)
            && (self.reviews.is_none() || record.all_calls().iter().any(|call| self.covers(call)))
    }

    pub fn covers_agent(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|own| own.iter().any(|own| own == agent))
    }

    pub(super) fn covers_reviews<'r>(&self, agent: &str, mut reviews: impl Iterator<Item = &'r str>) -> bool {
        let has_one_of = |own: &Vec<String>| reviews.any(|review| own.iter().any(|own| own == review));
        self.covers_agent(agent) && self.reviews.as_ref().is_none_or(has_one_of)
    }

    /// An approval is covered if it has a term of each list.
    pub(super) fn terms(&self) -> Vec<Vec<Term>> {
        let agents = self.agents.as_ref().map(|agents| agents.iter().map(|agent| Term::first_agent(agent)).collect());
        self.terms_of_approvals().chain(agents).collect()
    }

    fn terms_of_approvals(&self) -> impl Iterator<Item = Vec<Term>> {
        let reviews = self.reviews.as_ref().map(|reviews| reviews.iter().map(|review| Term::review(review)).collect());
        reviews.into_iter().chain(self.source.as_ref().map(|source| vec![Term::source(source)]))
    }

    /// For a query on `calls`. A follow-up goes with the call that it follows.
    pub(super) fn narrow(&self, query: &mut Query) {
        for any in self.terms_of_approvals() {
            query.add(
                "AND EXISTS (SELECT 1 FROM terms WHERE term IN (?) AND terms.approval_id =
                     COALESCE(calls.approval_id, (SELECT approval_id FROM calls AS led WHERE led.id = calls.leader)))",
                texts(&any),
            );
        }
        self.narrow_to_agents(query);
    }

    /// For a query on any table that has the column `agent`.
    pub(super) fn narrow_to_agents(&self, query: &mut Query) {
        self.agents.iter().for_each(|agents| query.add("AND agent IN (?)", texts(agents)));
    }
}
