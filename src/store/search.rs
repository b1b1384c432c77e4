//! Listing approvals. A search walks the rarest of its conditions and checks the others, so it needs no index for
//! each combination, and one stretch of it takes the same time however many approvals there are.

use super::calls::{read, select_calls};
use super::db::{Param, Query, Row, params, texts};
use super::terms::Term;
use super::{Db, Visibility};
use crate::domain::{ApprovalId, ApprovalState, Call, Period};
use anyhow::Result;
use sqlx::AssertSqlSafe;

/// How many approvals one stretch looks at.
const STRETCH: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct ApprovalFilter {
    pub visibility: Visibility,
    pub state: Option<ApprovalState>,
    /// An approval must have a term of each list.
    pub terms: Vec<Vec<Term>>,
    /// When it was asked for.
    pub period: Period,
    /// The `next` of the page before.
    pub after: Option<ApprovalId>,
    pub limit: u32,
}

/// Newest first, and the `after` of the next page.
pub type Page = (Vec<Call>, Option<ApprovalId>);

impl ApprovalFilter {
    pub fn pending(limit: u32) -> Self {
        Self { state: Some(ApprovalState::Pending), limit, ..Self::default() }
    }
}

enum Condition {
    Any,
    State(ApprovalState),
    OneOf(Vec<Term>),
}

impl Condition {
    /// Selects the `id` of each approval that meets it.
    fn add_ids(&self, query: &mut Query) {
        match self {
            Self::Any => query.add("SELECT id FROM approvals", params![]),
            Self::State(state) => query.add("SELECT id FROM approvals WHERE state = ?", params![<&str>::from(state)]),
            Self::OneOf(terms) => query.add("SELECT approval_id AS id FROM terms WHERE term IN (?)", texts(terms)),
        }
    }

    /// Those that each have an index in the order of ids.
    fn parts(&self) -> Vec<Self> {
        match self {
            Self::Any => Vec::new(),
            Self::State(state) => vec![Self::State(*state)],
            Self::OneOf(terms) => terms.iter().map(|term| Self::OneOf(vec![term.clone()])).collect(),
        }
    }
}

fn read_id(row: &Row) -> Result<ApprovalId> {
    row.parsed("id")
}

impl Db {
    /// A full page, unless it is the last.
    pub async fn approvals(&mut self, filter: &ApprovalFilter) -> Result<Page> {
        let (mut calls, mut rest) = (Vec::new(), filter.clone());
        loop {
            let (found, next) = self.approvals_nearby(&rest).await?;
            (rest.limit, rest.after) = (rest.limit - found.len() as u32, next);
            calls.extend(found);
            if rest.limit == 0 || next.is_none() {
                return Ok((calls, next));
            }
        }
    }

    /// What one stretch holds. Even an empty page may have a next one.
    pub async fn approvals_nearby(&mut self, filter: &ApprovalFilter) -> Result<Page> {
        let mut conditions = Vec::from_iter(filter.state.map(Condition::State));
        for terms in filter.visibility.terms().iter().chain(&filter.terms) {
            // A word could be many kinds of name, and is seldom more than one.
            let used = self.used_among(terms).await?;
            if used.is_empty() {
                return Ok(Page::default());
            }
            conditions.push(Condition::OneOf(used));
        }
        let [oldest, end] = [filter.period.start, filter.period.end].map(ApprovalId::first_at);
        let end = filter.after.map_or(end, |after| after.min(end));

        let mut floors = Vec::new();
        for condition in &conditions {
            floors.push(self.floor_of(condition, end).await?.filter(|&floor| floor > oldest));
        }
        let rarest = (0..floors.len()).min_by_key(|&index| floors[index]);
        let floor = rarest.and_then(|index| floors[index]);

        let mut query =
            Query::new(select_calls!("FROM approvals JOIN calls ON calls.id = call_id WHERE approvals.id IN ("));
        query.add("SELECT DISTINCT id FROM (", params![]);
        rarest.map_or(Condition::Any, |index| conditions.remove(index)).add_ids(&mut query);
        query.add(") AS found WHERE id >= ?", params![floor.unwrap_or(oldest)]);
        query.add("AND id < ?", params![end]);
        for condition in &conditions {
            // As a value, and not with EXISTS, so that no planner makes this the list that is walked.
            query.add("AND (SELECT 1 FROM (", params![]);
            condition.add_ids(&mut query);
            query.add(") AS other WHERE other.id = found.id LIMIT 1) = 1", params![]);
        }
        query.add("ORDER BY id DESC LIMIT ?) ORDER BY approvals.id DESC", params![i64::from(filter.limit) + 1]);
        let mut calls = self.all(AssertSqlSafe(query.sql), query.params, read).await?;
        if calls.len() <= filter.limit as usize {
            return Ok((calls, floor));
        }
        calls.pop();
        let next = calls.last().and_then(|call| Some(call.approval.as_ref()?.id));
        Ok((calls, next))
    }

    /// How far back from `end` a stretch of those that meet a condition reaches. `None` if it has them all.
    async fn floor_of(&mut self, condition: &Condition, end: ApprovalId) -> Result<Option<ApprovalId>> {
        let (parts, mut floor) = (condition.parts(), None);
        for part in &parts {
            let mut query = Query::new("SELECT id FROM (");
            part.add_ids(&mut query);
            query.add(") AS found WHERE id < ?", params![end]);
            query.add("ORDER BY id DESC LIMIT 1 OFFSET ?", params![(STRETCH / parts.len()) as i64]);
            floor = floor.max(self.one(AssertSqlSafe(query.sql), query.params, read_id).await?);
        }
        Ok(floor)
    }

    /// The pending approvals whose deadlines are nearest, in that order.
    pub async fn most_urgent(&mut self, visibility: &Visibility, limit: usize) -> Result<Vec<ApprovalId>> {
        let queues = "WITH RECURSIVE queues (name) AS (
                          SELECT MIN(queue) FROM approvals WHERE due_at IS NOT NULL
                          UNION ALL
                          SELECT (SELECT MIN(queue) FROM approvals WHERE due_at IS NOT NULL AND queue > name)
                          FROM queues WHERE name IS NOT NULL)
                      SELECT name FROM queues WHERE name IS NOT NULL";
        let mut found = Vec::new();
        for queue in self.all(queues, params![], |row| row.parsed::<String>("name")).await? {
            let mut names = queue.split(' ');
            if names.next().is_some_and(|agent| visibility.covers_reviews(agent, names)) {
                let sql = "SELECT expires_at, id FROM approvals WHERE due_at IS NOT NULL AND queue = $1
                           ORDER BY expires_at, id LIMIT $2";
                let read = |row: &Row| Ok((row.integer("expires_at")?, read_id(row)?));
                found.extend(self.all(sql, params![queue, limit as i64], read).await?);
            }
        }
        found.sort();
        Ok(found.into_iter().take(limit).map(|(_, id)| id).collect())
    }

    /// In the order of their deadlines.
    pub async fn approvals_among(&mut self, ids: &[ApprovalId]) -> Result<Vec<Call>> {
        let mut query = Query::new(select_calls!("FROM approvals JOIN calls ON calls.id = call_id"));
        query.add(
            "WHERE approvals.id IN (?) ORDER BY expires_at, approvals.id",
            ids.iter().copied().map(Param::from).collect(),
        );
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}
