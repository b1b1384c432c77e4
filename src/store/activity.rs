//! Listing runs, and the conversations that they are in.

use super::Db;
use super::db::{Param, Query, Row, params, texts};
use super::runs::read;
use crate::domain::{ConversationKey, Run, RunId};
use anyhow::Result;
use sqlx::AssertSqlSafe;
use std::collections::HashSet;

/// How many runs one page of conversations looks at.
const STRETCH: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub agents: Option<Vec<String>>,
    pub conversations: Option<Vec<ConversationKey>>,
    pub only_failed: bool,
    /// Leaves out all but the latest of each conversation on the page.
    pub only_latest: bool,
    pub after: Option<RunId>,
    pub limit: usize,
}

impl Db {
    /// Newest first and without their steps, and the `after` of the next page.
    pub async fn runs(&mut self, filter: &RunFilter) -> Result<(Vec<Run>, Option<RunId>)> {
        let (mut found, most) = (Vec::new(), if filter.only_latest { STRETCH } else { filter.limit });
        // One agent at a time, because only that has an index in the order of ids.
        for agent in filter.agents.as_ref().map_or(vec![None], |agents| agents.iter().map(Some).collect()) {
            found.extend(self.latest_runs(filter, agent, most + 1).await?);
        }
        found.sort_by(|one, other| other.cmp(one));
        let (mut ids, mut seen, mut looked_at) = (Vec::new(), HashSet::new(), 0);
        for (id, conversation) in found.iter().take(most) {
            if ids.len() < filter.limit {
                ids.extend((seen.insert(conversation) || !filter.only_latest).then_some(Param::from(*id)));
                looked_at += 1;
            }
        }
        let next = (looked_at < found.len()).then(|| found[looked_at - 1].0);
        let mut query = Query::new(
            "SELECT id, origin, input, '{}' AS given, NULL AS files, history, batch, usage, status, fence, takeovers,
                    NULL AS recalled, '[]' AS steps, output, error, created_at, ended_at FROM runs",
        );
        query.add("WHERE id IN (?) ORDER BY id DESC", ids);
        Ok((self.all(AssertSqlSafe(query.sql), query.params, read).await?, next))
    }

    async fn latest_runs(
        &mut self,
        filter: &RunFilter,
        agent: Option<&String>,
        limit: usize,
    ) -> Result<Vec<(RunId, String)>> {
        let mut query = Query::new("SELECT id, conversation FROM");
        match &filter.conversations {
            // The offset keeps planners from walking all runs in the order of their ids.
            Some(keys) => query.add(
                "(SELECT id, conversation, agent, status FROM runs WHERE conversation IN (?) LIMIT 1000000000 OFFSET 0) AS runs",
                texts(keys.iter().map(ConversationKey::as_str)),
            ),
            None => query.add("runs", params![]),
        }
        let of_agent = match agent {
            None => "WHERE agent IS NOT NULL",
            // As an expression, or a planner would walk all of the agent's runs and not the few that failed.
            Some(_) if filter.only_failed => "WHERE agent || '' = ?",
            Some(_) => "WHERE agent = ?",
        };
        query.add(of_agent, texts(agent));
        if filter.only_failed {
            query.add("AND status = 'failed'", params![]);
        }
        filter.after.into_iter().for_each(|after| query.add("AND id < ?", params![after]));
        query.add("ORDER BY id DESC LIMIT ?", params![limit as i64]);
        let read = |row: &Row| Ok((row.parsed("id")?, row.parsed("conversation")?));
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}
