//! The thread that runs every write.
//!
//! On SQLite, whatever has queued while one commit was being flushed becomes the next transaction, so many
//! changes share one `fsync`. On PostgreSQL each change is its own transaction, and several run at once.

use super::db::Pool;
use super::shift::Shift;
use super::{Shared, Tx};
use crate::telemetry::metrics;
use anyhow::{Context, Result, anyhow};
use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

const LARGEST_GROUP: usize = 128;
const POSTGRES_WRITES_AT_ONCE: usize = 10;

pub(super) enum Priority {
    First,
    Normal,
}

#[derive(Clone)]
pub(super) struct Writer {
    first: mpsc::UnboundedSender<Box<dyn Job>>,
    normal: mpsc::UnboundedSender<Box<dyn Job>>,
    stopping: CancellationToken,
    pub stopped: CancellationToken,
    unfinished: TaskTracker,
}

impl Writer {
    pub fn start(readers: &Pool, shared: Arc<Shared>) -> Result<Self> {
        let pool = match readers {
            Pool::Sqlite(_) => readers.clone(),
            Pool::Postgres(readers) => {
                let settings = readers.options().clone().max_connections(POSTGRES_WRITES_AT_ONCE as u32);
                Pool::Postgres(settings.connect_lazy_with((*readers.connect_options()).clone()))
            }
        };
        let (first, first_jobs) = mpsc::unbounded_channel();
        let (normal, normal_jobs) = mpsc::unbounded_channel();
        let unfinished = TaskTracker::new();
        let writer =
            Self { first, normal, stopping: CancellationToken::new(), stopped: CancellationToken::new(), unfinished };
        let queue = Queue { first: first_jobs, normal: normal_jobs, stopping: writer.stopping.clone() };
        let (runtime, stopped) = (tokio::runtime::Handle::current(), writer.stopped.clone().drop_guard());
        // On a thread of its own, the writer never waits its turn behind the tasks that are waiting for it.
        std::thread::Builder::new().name("store-writer".into()).spawn(move || {
            runtime.block_on(Committer { pool, shared }.work_through(queue));
            drop(stopped);
        })?;
        Ok(writer)
    }

    pub async fn submit<T, F>(&self, priority: Priority, shift: &Arc<Shift>, change: F) -> Result<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Clone + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let queue = match priority {
            Priority::First => &self.first,
            Priority::Normal => &self.normal,
        };
        let _unfinished = [self.unfinished.token(), shift.writes.token()];
        // A closed queue drops the job, which the next line reports.
        let _ = queue.send(Box::new(Change { change, output: None, reply, shift: shift.clone(), _unfinished }));
        replied.await.context("the database has been closed")?
    }

    pub fn waiting(&self) -> usize {
        self.unfinished.len()
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.stopped.cancelled().await;
    }
}

/// A change with its type erased.
trait Job: Send {
    fn shift(&self) -> Arc<Shift>;
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> LocalBoxFuture<'a, Result<()>>;
    fn report(self: Box<Self>, committed: Result<()>);
}

struct Change<F, T> {
    change: F,
    /// Held back until the commit.
    output: Option<T>,
    reply: oneshot::Sender<Result<T>>,
    shift: Arc<Shift>,
    /// For the writer's count, and for the shift's.
    _unfinished: [TaskTrackerToken; 2],
}

impl<T: Send, F: AsyncFnOnce(&mut Tx) -> Result<T> + Clone + Send> Job for Change<F, T> {
    fn shift(&self) -> Arc<Shift> {
        self.shift.clone()
    }

    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let applied = AssertUnwindSafe((self.change.clone())(tx)).catch_unwind().await;
            self.output = Some(applied.map_err(|_| anyhow!("a transaction panicked"))??);
            Ok(())
        })
    }

    fn report(self: Box<Self>, committed: Result<()>) {
        let Self { output, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| output.context("the change was never applied")));
    }
}

struct Queue {
    first: mpsc::UnboundedReceiver<Box<dyn Job>>,
    normal: mpsc::UnboundedReceiver<Box<dyn Job>>,
    stopping: CancellationToken,
}

impl Queue {
    /// `None` once the writer has been stopped and the queue is empty.
    async fn next(&mut self) -> Option<Box<dyn Job>> {
        tokio::select! {
            biased;
            job = self.first.recv() => job,
            job = self.normal.recv() => job,
            () = self.stopping.cancelled() => self.waiting(),
        }
    }

    fn waiting(&mut self) -> Option<Box<dyn Job>> {
        self.first.try_recv().or_else(|_| self.normal.try_recv()).ok()
    }
}

/// Changes that span conversations can meet each other's locks. PostgreSQL then rolls one of them back.
fn is_deadlock(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<sqlx::Error>().and_then(sqlx::Error::as_database_error);
    refusal.and_then(|refusal| refusal.code()).is_some_and(|code| code == "40P01")
}

struct Committer {
    pool: Pool,
    shared: Arc<Shared>,
}

impl Committer {
    async fn work_through(self, mut queue: Queue) {
        if let Pool::Postgres(_) = self.pool {
            let jobs = stream::unfold(queue, async |mut queue| Some((queue.next().await?, queue)));
            jobs.for_each_concurrent(POSTGRES_WRITES_AT_ONCE, async |job| self.commit_alone(&mut None, job).await)
                .await;
            return self.pool.close().await;
        }
        let mut connection = None;
        while let Some(first) = queue.next().await {
            let mut group = vec![first];
            match self.commit(&mut connection, &mut group, || queue.waiting()).await {
                Ok(()) => group.into_iter().for_each(|job| job.report(Ok(()))),
                Err(error) if group.len() == 1 => group.remove(0).report(Err(error)),
                // One change must not take the others down with it.
                Err(_) => {
                    for job in group {
                        self.commit_alone(&mut connection, job).await;
                    }
                }
            }
        }
    }

    async fn commit_alone(&self, connection: &mut Option<Tx>, job: Box<dyn Job>) {
        let mut group = vec![job];
        let mut committed = self.commit(connection, &mut group, || None).await;
        if committed.as_ref().is_err_and(is_deadlock) {
            committed = self.commit(connection, &mut group, || None).await;
        }
        group.remove(0).report(committed);
    }

    /// Applies `group`, and each job that `more` adds to it meanwhile, in one transaction.
    async fn commit(
        &self,
        connection: &mut Option<Tx>,
        group: &mut Vec<Box<dyn Job>>,
        mut more: impl FnMut() -> Option<Box<dyn Job>>,
    ) -> Result<()> {
        let mut tx = match connection.take() {
            Some(tx) => tx,
            None => Tx::new(self.pool.acquire().await?, self.shared.clone(), group[0].shift()),
        };
        let began = Instant::now();
        let committed = async {
            tx.begin().await?;
            let mut applied = 0;
            while let Some(job) = group.get_mut(applied) {
                tx.shift = job.shift();
                job.apply(&mut tx).await?;
                applied += 1;
                if applied < LARGEST_GROUP {
                    group.extend(more());
                }
            }
            tx.commit().await
        };
        let committed = committed.await;
        metrics::transaction_ended(began.elapsed(), committed.is_ok());
        match committed {
            Ok(()) => *connection = Some(tx),
            Err(_) => tx.db.roll_back().await,
        }
        committed
    }
}
