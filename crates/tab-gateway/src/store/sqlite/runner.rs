//! Where SQLite's blocking calls run: on threads of their own, or in the caller.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::store::{Lane, StoreError, StoreResult};
use tab_core::host::lock;

/// The most calls that share one transaction.
const GROUP: usize = 1024;

type Work = Box<dyn Call>;

/// A call whose caller is waiting.
trait Call: Send {
    /// Keeps its result, and returns whether to keep what it wrote. It can be run again after a rollback.
    fn run(&mut self, db: &Connection) -> bool;
    /// Takes the commit's result, and answers the caller.
    fn finish(self: Box<Self>, committed: StoreResult<()>);
}

struct Waiting<T, F> {
    work: F,
    keep: fn(&T) -> bool,
    result: Option<StoreResult<T>>,
    caller: oneshot::Sender<StoreResult<T>>,
}

impl<T: Send, F: Fn(&Connection) -> StoreResult<T> + Send> Call for Waiting<T, F> {
    fn run(&mut self, db: &Connection) -> bool {
        self.result.insert((self.work)(db)).as_ref().is_ok_and(self.keep)
    }

    fn finish(self: Box<Self>, committed: StoreResult<()>) {
        let Self { result, caller, .. } = *self;
        if let Some(result) = committed.err().map(Err).or(result) {
            drop(caller.send(result));
        }
    }
}

pub(super) enum Runner {
    Inline(Mutex<Connection>),
    Threads {
        writer: Thread,
        reader: Thread,
        scanner: Thread,
        /// For a short read while no other has it. Waking a thread would take longer than the read.
        at_hand: Mutex<Option<Connection>>,
    },
}

/// The queue of a thread that has a connection, until that is closed.
pub(super) struct Thread(Mutex<Option<(Sender<Work>, oneshot::Receiver<()>)>>);

impl Thread {
    fn start(name: &str, db: Connection, serve: fn(Connection, Receiver<Work>)) -> std::io::Result<Self> {
        let ((sender, queue), (running, ended)) = (channel(), oneshot::channel());
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            serve(db, queue);
            drop(running);
        })?;
        Ok(Self(Mutex::new(Some((sender, ended)))))
    }

    fn send(&self, work: Work) {
        lock(&self.0).as_ref().map(|(queue, _)| queue.send(work));
    }

    async fn close(&self) {
        let Some((_, ended)) = lock(&self.0).take() else { return };
        drop(ended.await);
    }
}

impl Runner {
    pub(super) fn threads(writer: Connection, [reader, scanner, at_hand]: [Connection; 3]) -> std::io::Result<Self> {
        Ok(Self::Threads {
            writer: Thread::start("store-write", writer, write_all)?,
            reader: Thread::start("store-read", reader, read_all)?,
            scanner: Thread::start("store-scan", scanner, scan_all)?,
            at_hand: Some(at_hand).into(),
        })
    }

    /// The last connection to close folds the log into the file and deletes it, so they close one at a time.
    pub(super) async fn close(&self) {
        if let Self::Threads { writer, reader, scanner, at_hand } = self {
            drop(lock(at_hand).take());
            for thread in [scanner, reader, writer] {
                thread.close().await;
            }
        }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl Fn(&Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        self.run_if(lane, work, |_| true).await
    }

    /// Runs `work` atomically. What it wrote is kept if `keep` says so, and is on disk when this returns.
    pub(super) async fn run_if<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl Fn(&Connection) -> StoreResult<T> + Send + 'static,
        keep: fn(&T) -> bool,
    ) -> StoreResult<T> {
        if let (Self::Threads { at_hand, .. }, Lane::Read) = (self, lane)
            && let Ok(Some(db)) = at_hand.try_lock().as_deref()
        {
            return work(db);
        }
        let (caller, answered) = oneshot::channel();
        let work: Work = Box::new(Waiting { work, keep, result: None, caller });
        match (self, lane) {
            (Self::Inline(db), Lane::Read | Lane::Scan) => read(&lock(db), work),
            (Self::Inline(db), Lane::Write | Lane::Lease) => commit(&mut lock(db), vec![work]),
            (Self::Threads { reader, .. }, Lane::Read) => reader.send(work),
            (Self::Threads { scanner, .. }, Lane::Scan) => scanner.send(work),
            (Self::Threads { writer, .. }, Lane::Write | Lane::Lease) => writer.send(work),
        }
        answered.await.map_err(|_| StoreError("the database's thread has stopped".to_owned()))?
    }
}

/// Reads that queued up share one snapshot, which is taken after the last of them was asked for.
fn read_all(db: Connection, queue: Receiver<Work>) {
    while let Some(mut group) = next_group(&queue) {
        let read = db.unchecked_transaction().map(|snapshot| group.iter_mut().for_each(|work| _ = work.run(&snapshot)));
        finish(group, read);
    }
}

fn scan_all(db: Connection, queue: Receiver<Work>) {
    queue.into_iter().for_each(|work| read(&db, work));
}

fn read(db: &Connection, mut work: Work) {
    work.run(db);
    work.finish(Ok(()));
}

/// Whatever queued up during one commit shares the next, so a sync costs the same for one write or a thousand.
fn write_all(mut db: Connection, queue: Receiver<Work>) {
    while let Some(group) = next_group(&queue) {
        commit(&mut db, group);
    }
}

fn next_group(queue: &Receiver<Work>) -> Option<Vec<Work>> {
    Some(std::iter::once(queue.recv().ok()?).chain(queue.try_iter()).take(GROUP).collect())
}

fn commit(db: &mut Connection, mut group: Vec<Work>) {
    let step = |db: &Connection, sql| db.prepare_cached(sql)?.execute([]).map(drop);
    let mut run = || {
        // A savepoint copies each page that is changed under it, so there are none until some write must be undone.
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if group.iter_mut().all(|work| work.run(&tx)) {
            return tx.commit();
        }
        drop(tx);
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for work in &mut group {
            step(&tx, "SAVEPOINT one")?;
            if !work.run(&tx) {
                step(&tx, "ROLLBACK TO one")?;
            }
            step(&tx, "RELEASE one")?;
        }
        tx.commit()
    };
    let committed = run();
    finish(group, committed);
}

fn finish(group: Vec<Work>, ended: rusqlite::Result<()>) {
    let ended = ended.map_err(StoreError::from);
    group.into_iter().for_each(|work| work.finish(ended.clone()));
}
