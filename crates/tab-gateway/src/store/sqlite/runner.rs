//! Where SQLite's blocking calls run: on threads of their own, or in the caller.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::store::{StoreError, Stored};
use crate::sync::lock;

/// The most calls that share one transaction.
const GROUP: usize = 1024;

/// Takes the commit's result, and answers the caller.
type Answer = Box<dyn FnOnce(Stored<()>) + Send>;
/// Gets the open transaction, or why there is none. Returns whether to keep what it wrote.
type Work = Box<dyn FnOnce(Stored<&Connection>) -> (bool, Answer) + Send>;

pub(super) enum Runner {
    Inline(Mutex<Connection>),
    Threads { writer: Sender<Work>, reader: Sender<Work>, scanner: Sender<Work> },
}

impl Runner {
    pub(super) fn threads(writer: Connection, reader: Connection, scanner: Connection) -> std::io::Result<Self> {
        let start = |name: &str, db, serve: fn(Connection, Receiver<Work>)| {
            let (sender, queue) = channel();
            std::thread::Builder::new().name(name.to_owned()).spawn(move || serve(db, queue)).map(|_| sender)
        };
        Ok(Self::Threads {
            writer: start("store-write", writer, write_all)?,
            reader: start("store-read", reader, read_all)?,
            scanner: start("store-scan", scanner, scan_all)?,
        })
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        match self {
            Self::Inline(db) => work(&lock(db)),
            Self::Threads { reader, .. } => call(|work| drop(reader.send(work)), work, |_| true).await,
        }
    }

    /// A read of many rows, which must not keep a spend's reads waiting.
    pub(super) async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        match self {
            Self::Inline(db) => work(&lock(db)),
            Self::Threads { scanner, .. } => call(|work| drop(scanner.send(work)), work, |_| true).await,
        }
    }

    /// Runs `work` atomically. What it wrote is kept if `keep` says so, and is on disk when this returns.
    pub(super) async fn write_if<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Stored<T> + Send + 'static,
        keep: fn(&T) -> bool,
    ) -> Stored<T> {
        match self {
            Self::Inline(db) => call(|work| commit(&mut lock(db), vec![work]), work, keep).await,
            Self::Threads { writer, .. } => call(|work| drop(writer.send(work)), work, keep).await,
        }
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        self.write_if(work, |_| true).await
    }
}

async fn call<T: Send + 'static>(
    submit: impl FnOnce(Work),
    work: impl FnOnce(&Connection) -> Stored<T> + Send + 'static,
    keep: fn(&T) -> bool,
) -> Stored<T> {
    let (answer, answered) = oneshot::channel();
    submit(Box::new(move |db| {
        let result = db.and_then(work);
        (result.as_ref().is_ok_and(keep), Box::new(move |committed| drop(answer.send(committed.and(result)))))
    }));
    answered.await.map_err(|_| StoreError("the database's thread has stopped".to_owned()))?
}

/// Reads that queued up share one snapshot, which is taken after the last of them was asked for.
fn read_all(db: Connection, queue: Receiver<Work>) {
    while let Some(group) = next_group(&queue) {
        let snapshot = db.unchecked_transaction().map_err(StoreError::from);
        let run = |work: Work| work(snapshot.as_deref().map_err(StoreError::clone)).1;
        let answers: Vec<_> = group.into_iter().map(run).collect();
        drop(snapshot);
        answers.into_iter().for_each(|answer| answer(Ok(())));
    }
}

fn scan_all(db: Connection, queue: Receiver<Work>) {
    for work in queue {
        work(Ok(&db)).1(Ok(()));
    }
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

fn commit(db: &mut Connection, group: Vec<Work>) {
    let step = |db: &Connection, sql| db.prepare_cached(sql)?.execute([]).map(drop);
    let (mut waiting, mut answers) = (group.into_iter(), Vec::new());
    let mut run = || {
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        while waiting.len() > 0 {
            step(&tx, "SAVEPOINT one")?;
            let Some((keep, answer)) = waiting.next().map(|work| work(Ok(&tx))) else { break };
            answers.push(answer);
            if !keep {
                step(&tx, "ROLLBACK TO one")?;
            }
            step(&tx, "RELEASE one")?;
        }
        tx.commit()
    };
    let committed = run().map_err(StoreError::from);
    if let Err(error) = &committed {
        answers.extend(waiting.map(|work| work(Err(error.clone())).1));
    }
    answers.into_iter().for_each(|answer| answer(committed.clone()));
}
