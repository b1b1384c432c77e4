//! A transaction: a state change, its audit events, and what must happen once it has committed.

use super::db::params;
use super::events::Draft;
use super::settings::Settings;
use super::shift::Shift;
use super::spending::Unwritten;
use super::tallies;
use super::terms::Term;
use super::{Claim, Db, Shared, Topic, Update};
use crate::domain::{ApprovalId, ConversationKey, Origin, Share};
use crate::telemetry::Milestone;
use anyhow::Result;
use jiff::Timestamp;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

const POSTGRES_SHARDS: i64 = 16;

pub struct Tx {
    pub(super) db: Db,
    pub(super) shared: Arc<Shared>,
    /// Of the change that is being applied.
    pub(super) shift: Arc<Shift>,
    /// Written together, just before the commit.
    pub(super) events: Vec<Draft>,
    pub(super) spending: Unwritten,
    pub(super) tallies: tallies::Unwritten,
    pub(super) terms: Vec<(Term, ApprovalId)>,
    pub(super) settings: Option<Settings>,
    updates: Vec<(Topic, Update)>,
    claims: Vec<(Arc<Shift>, Claim, Share)>,
    milestones: Vec<Milestone>,
}

impl Tx {
    pub(super) fn new(db: Db, shared: Arc<Shared>, shift: Arc<Shift>) -> Self {
        Self {
            db,
            shared,
            shift,
            events: Vec::new(),
            spending: Unwritten::new(),
            tallies: tallies::Unwritten::new(),
            terms: Vec::new(),
            settings: None,
            updates: Vec::new(),
            claims: Vec::new(),
            milestones: Vec::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.shared.clock.now()
    }

    /// Tells whoever watches `topic`, after the commit.
    pub fn announce(&mut self, topic: Topic, update: Update) {
        self.updates.push((topic, update));
    }

    /// Has a conversation's open chats look at the record again, after the commit.
    pub fn announce_change(&mut self, conversation: &ConversationKey) {
        self.announce(Topic::Conversation(conversation.clone()), Update::Changed);
    }

    /// The row of a sum that many commits add to. On PostgreSQL it is one of several, so that they seldom wait.
    pub(super) fn shard(&self) -> i64 {
        if let Db::Postgres(_) = self.db { rand::random_range(0..POSTGRES_SHARDS) } else { 0 }
    }

    /// Gives a claimed run to this process's worker, after the commit.
    pub fn hand_over(&mut self, claim: Claim) {
        let weight = claim.run.input.weight(claim.run.files.iter().map(|file| file.size));
        let share = self.shared.load.add(&claim.run.origin.entrance(), weight);
        self.claims.push((self.shift.clone(), claim, share));
    }

    /// Counts and logs it, after the commit.
    pub fn report(&mut self, milestone: Milestone) {
        self.milestones.push(milestone);
    }

    /// Whether this process may take on runs. If not, they stay queued for one that may.
    pub async fn may_claim(&mut self) -> Result<bool> {
        self.may_claim_if(self.shift.room(self.shared.load.total()) > 0).await
    }

    /// The same for a new message, which may hold some room already.
    pub async fn may_begin(&mut self, origin: &Origin, own_room: usize) -> Result<bool> {
        let [in_all, at_entrance] = [self.shared.load.total(), self.shared.load.of(&origin.entrance())]
            .map(|load| load.saturating_sub(own_room));
        self.may_claim_if(self.shift.room(in_all) > 0 && at_entrance < self.shift.share()).await
    }

    async fn may_claim_if(&mut self, has_room: bool) -> Result<bool> {
        let may = has_room && self.has_current_config().await?;
        if !may {
            self.announce(Topic::DueRuns, Update::Changed);
        }
        Ok(may)
    }

    /// Every change to a conversation's runs, calls or approvals takes this lock first. SQLite needs none,
    /// because its writes already run one at a time.
    pub async fn lock(&mut self, conversation: &ConversationKey) -> Result<()> {
        self.lock_on_postgres("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", conversation.as_str()).await
    }

    /// Locks the conversation that an approval belongs to.
    pub async fn lock_approval(&mut self, id: ApprovalId) -> Result<()> {
        let sql = "SELECT pg_advisory_xact_lock(hashtextextended(conversation, 0))
                   FROM approvals JOIN calls ON calls.id = call_id WHERE approvals.id = $1";
        self.lock_on_postgres(sql, &id.to_string()).await
    }

    /// Locks counts that span conversations. Call it once, after [`Tx::lock`], wherever that is possible: a change
    /// that takes locks in another order may deadlock, and is then run again.
    pub async fn lock_counts(&mut self, mut counts: Vec<String>) -> Result<()> {
        counts.sort();
        counts.dedup();
        for count in counts {
            self.lock_on_postgres("SELECT pg_advisory_xact_lock(hashtextextended($1, 1))", &count).await?;
        }
        Ok(())
    }

    async fn lock_on_postgres(&mut self, sql: &'static str, key: &str) -> Result<()> {
        if let Db::Postgres(_) = self.db {
            self.execute(sql, params![key]).await?;
        }
        Ok(())
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        self.settings = None;
        let statements = match self.db {
            // SQLite cannot turn a reading transaction into a writing one once another process has written.
            Db::Sqlite(_) => return self.execute("BEGIN IMMEDIATE", params![]).await.map(drop),
            // A process that freezes in a transaction must lose its locks before it loses its leases. The settings are
            // the transaction's own, because a pooler may give each transaction another session.
            Db::Postgres(_) => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '8s'"
            }
        };
        self.execute_all(statements).await
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        self.write_terms().await?;
        self.write_spending().await?;
        self.write_tallies().await?;
        self.write_events().await?;
        self.execute("COMMIT", params![]).await?;
        for (topic, update) in self.updates.drain(..) {
            self.shared.live.publish(&topic, update);
            // Waking the others would only have them race for what this process is about to do.
            let is_in_hand = matches!(topic, Topic::Outbox(_) | Topic::DueSummaries) && self.shift.is_at_work();
            self.shared.relay.iter().filter(|_| !is_in_hand).for_each(|relay| relay.pass_on(topic.key()));
        }
        self.claims.drain(..).for_each(|(shift, claim, share)| shift.dispatch(claim, share));
        self.milestones.drain(..).for_each(Milestone::report);
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.db
    }
}
