//! The threads that help with a task. The thread that has the task works on it too, and can finish it alone.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use wavelift_backend::wait::{SPIN, spin_until};

use crate::process::{lock, spawn};
use crate::worker::Worker;

/// How long a thread that has stepped aside waits before it looks again.
const REST: Duration = Duration::from_micros(500);

/// Work that any number of threads can share.
pub(crate) trait Task: Sync {
    /// Whether another thread would find something to do.
    fn wants_help(&self) -> bool;

    /// Works until nothing is left, which gives true, or until the core is needed elsewhere. Helpers' seats count from 1.
    fn help(&self, worker: &mut Worker, seat: usize) -> bool;
}

#[derive(Default)]
pub(crate) struct Pool {
    shared: Arc<Shared>,
    threads: OnceLock<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    /// Counts postings, so that a spinning thread needs no lock.
    news: AtomicU32,
    posted: Condvar,
    left: Condvar,
}

#[derive(Default)]
struct Board {
    /// Each lives on the stack of a thread in [`Pool::share`].
    postings: Vec<&'static Posting<'static>>,
    sleeping_helpers: usize,
    sleeping_owners: usize,
    closed: bool,
}

struct Posting<'a> {
    task: &'a dyn Task,
    helpers: AtomicU32,
}

/// Takes a posting down when it is dropped, and waits for the helpers to leave.
struct Posted<'a>(&'a Shared, &'a Posting<'a>);

impl Pool {
    /// Runs `own_part`, which may call its argument to get help with `task` from up to `helpers` threads.
    #[inline]
    pub fn share(&self, helpers: usize, task: &dyn Task, own_part: impl FnOnce(&mut dyn FnMut())) {
        let posting = Posting { task, helpers: AtomicU32::new(0) };
        let mut posted = None;
        own_part(&mut || {
            if posted.is_none() && helpers != 0 {
                self.threads.get_or_init(|| self.start(helpers));
                posted = Some(Posted(&self.shared, &posting));
                // SAFETY: dropping `posted` ends every use of this reference.
                self.shared.post(unsafe { std::mem::transmute::<&Posting<'_>, &'static Posting<'static>>(&posting) });
            }
        });
    }

    /// If the system refuses a thread, there are fewer.
    fn start(&self, helpers: usize) -> Vec<JoinHandle<()>> {
        let start = |seat| {
            let shared = self.shared.clone();
            spawn("wavelift-cpu", move || shared.serve(seat)).ok()
        };
        (1..=helpers).map_while(start).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.shared.board).closed = true;
        self.shared.posted.notify_all();
        self.threads.take().into_iter().flatten().for_each(|thread| _ = thread.join());
    }
}

impl Shared {
    fn post(&self, posting: &'static Posting<'static>) {
        let mut board = lock(&self.board);
        board.postings.push(posting);
        let sleepers = board.sleeping_helpers;
        drop(board);
        self.news.fetch_add(1, SeqCst);
        self.wake_some(sleepers);
    }

    /// Each thread that finds work wakes two more, so a short task does not pay for waking them all.
    fn wake_some(&self, sleepers: usize) {
        (0..sleepers.min(2)).for_each(|_| self.posted.notify_one());
    }

    fn serve(&self, seat: usize) {
        let mut worker = Worker::default();
        let (mut board, mut has_spun) = (lock(&self.board), false);
        while !board.closed {
            let wanting = board.postings.iter().copied().filter(|posting| posting.task.wants_help());
            if let Some(posting) = wanting.min_by_key(|posting| posting.helpers.load(SeqCst)) {
                posting.helpers.fetch_add(1, SeqCst);
                let sleepers = board.sleeping_helpers;
                drop(board);
                self.wake_some(sleepers);
                let finished = posting.task.help(&mut worker, seat);
                // After this the posting may be gone.
                let was_last = posting.helpers.fetch_sub(1, SeqCst) == 1;
                (board, has_spun) = (lock(&self.board), false);
                if was_last && board.sleeping_owners != 0 {
                    self.left.notify_all();
                }
                if !finished {
                    drop(board);
                    std::thread::sleep(REST);
                    board = lock(&self.board);
                }
            } else if has_spun {
                board.sleeping_helpers += 1;
                board = self.posted.wait(board).unwrap_or_else(PoisonError::into_inner);
                board.sleeping_helpers -= 1;
                has_spun = false;
            } else {
                let seen = self.news.load(SeqCst);
                drop(board);
                has_spun = !spin_until(SPIN, || self.news.load(SeqCst) != seen);
                board = lock(&self.board);
            }
        }
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let Self(shared, posting) = *self;
        lock(&shared.board).postings.retain(|&other| !std::ptr::addr_eq(other, posting));
        let alone = || posting.helpers.load(SeqCst) == 0;
        if !spin_until(4 * SPIN, alone) {
            let mut board = lock(&shared.board);
            board.sleeping_owners += 1;
            shared.left.wait_while(board, |_| !alone()).unwrap_or_else(PoisonError::into_inner).sleeping_owners -= 1;
        }
    }
}
