//! Persistent threads that run one job of independent tasks at a time.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Team;
use crate::subnormals::Mode;

/// How long a thread stays awake with nothing to do: longer than the gaps within a training step.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// Polls between two offers of the core to other threads.
const POLLS_PER_YIELD: usize = 64;

type Work<'a> = dyn Fn(usize, usize) + Sync + 'a;

/// Threads that wait for work. Dropping the pool joins them.
pub struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

impl Pool {
    /// A pool in which `threads` take part, the caller's included, so one starts no thread.
    pub fn new(threads: usize) -> Self {
        let shared = Arc::new(Shared::new(threads.max(1)));
        // The share of a thread that the system refuses to start is taken by the others.
        let workers = (1..threads).map_while(|worker| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("tritonia-{worker}"));
            builder.spawn(move || shared.serve(worker)).ok()
        });
        Self { workers: workers.collect(), shared }
    }

    /// The handle through which kernels use these threads.
    pub fn team(&self) -> Team<'_> {
        Team::of(self)
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.unclaimed.len()
    }

    /// Runs every task and returns true, or runs none if another job holds the pool.
    pub(crate) fn try_run(&self, tasks: usize, work: &Work<'_>) -> bool {
        let shared = &*self.shared;
        if shared.in_use.0.swap(true, Acquire) {
            return false;
        }
        // SAFETY: `in_use` excludes other callers, and workers read the job only while they hold a
        // claim, of which there is none now. The lifetime may be erased since this function neither
        // returns nor unwinds before every claim is finished.
        unsafe {
            let work = std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work);
            *shared.job.get() = Job { work, tasks, mode: Mode::current() };
        }
        shared.unfinished.0.store(tasks, Relaxed);
        for (share, unclaimed) in shared.unclaimed.iter().enumerate() {
            let count = shared.first_task(share + 1, tasks) - shared.first_task(share, tasks);
            unclaimed.0.store(count, Release);
        }
        shared.jobs_posted.0.fetch_add(1, SeqCst);
        shared.posted.notify();

        shared.drain(0);
        shared.finished.wait_until(|| shared.unfinished.0.load(SeqCst) == 0);
        let panic = lock(&shared.panic).take();
        shared.in_use.0.store(false, Release);
        panic.is_none_or(|payload| resume_unwind(payload))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closing.store(true, SeqCst);
        self.shared.posted.notify();
        for worker in self.workers.drain(..) {
            // Workers catch their tasks' panics, so there is no error to pass on.
            let _ = worker.join();
        }
    }
}

#[derive(Clone, Copy)]
struct Job {
    work: *const Work<'static>,
    tasks: usize,
    /// The caller's, so that a task has the same bits on any thread.
    mode: Mode,
}

/// Keeps a contended value off its neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

struct Shared {
    job: UnsafeCell<Job>,
    /// Each thread starts on its own run of tasks, so that successive jobs over the same arrays
    /// find them in the same core's cache, and then takes from the others' runs.
    unclaimed: Box<[Padded<AtomicUsize>]>,
    unfinished: Padded<AtomicUsize>,
    jobs_posted: Padded<AtomicUsize>,
    in_use: Padded<AtomicBool>,
    closing: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    posted: Signal,
    finished: Signal,
}

// SAFETY: `job` is written only while no task is claimed and read only under a claim, and the
// closure that it points to is `Sync`. Every other field is `Send` and `Sync`.
unsafe impl Sync for Shared {}
// SAFETY: as above.
unsafe impl Send for Shared {}

impl Shared {
    fn new(threads: usize) -> Self {
        Self {
            job: UnsafeCell::new(Job { work: &|_, _| (), tasks: 0, mode: Mode::current() }),
            unclaimed: (0..threads).map(|_| Padded::default()).collect(),
            unfinished: Padded::default(),
            jobs_posted: Padded::default(),
            in_use: Padded::default(),
            closing: AtomicBool::new(false),
            panic: Mutex::default(),
            posted: Signal::default(),
            finished: Signal::default(),
        }
    }

    fn first_task(&self, share: usize, tasks: usize) -> usize {
        (share * tasks).div_ceil(self.unclaimed.len())
    }

    fn serve(&self, worker: usize) {
        let mut seen = 0;
        while !self.closing.load(SeqCst) {
            self.drain(worker);
            self.posted.wait_until(|| {
                let posted = self.jobs_posted.0.load(SeqCst);
                std::mem::replace(&mut seen, posted) != posted || self.closing.load(SeqCst)
            });
        }
    }

    /// Runs tasks until none is left to claim.
    fn drain(&self, worker: usize) {
        let mut done = 0;
        for share in (worker..self.unclaimed.len()).chain(0..worker) {
            let unclaimed = &self.unclaimed[share].0;
            while let Ok(left) = unclaimed.fetch_update(Acquire, Relaxed, |n| n.checked_sub(1)) {
                // SAFETY: the job was written before the count that was just claimed, and it stays,
                // with its closure alive, until this claim is taken off `unfinished`.
                let (work, tasks, mode) = unsafe {
                    let job = *self.job.get();
                    (&*job.work, job.tasks, job.mode)
                };
                let task = self.first_task(share + 1, tasks) - left;
                let run = || mode.apply(|| work(task, worker));
                if let Err(payload) = catch_unwind(AssertUnwindSafe(run)) {
                    lock(&self.panic).get_or_insert(payload);
                }
                done += 1;
            }
        }
        if done > 0 && self.unfinished.0.fetch_sub(done, SeqCst) == done {
            self.finished.notify();
        }
    }
}

/// A place to wait for a condition on sequentially consistent atomics: first awake, then asleep.
#[derive(Default)]
struct Signal {
    sleepers: AtomicUsize,
    mutex: Mutex<()>,
    condvar: Condvar,
}

impl Signal {
    fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        let mut idle_since = None;
        loop {
            for _ in 0..POLLS_PER_YIELD {
                if ready() {
                    return;
                }
                std::hint::spin_loop();
            }
            if idle_since.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
                break;
            }
            thread::yield_now();
        }
        self.sleepers.fetch_add(1, SeqCst);
        drop(self.condvar.wait_while(lock(&self.mutex), |()| !ready()));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    /// To be called after making the condition true.
    fn notify(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            // A sleeper holds the lock from its last look at the condition until it is asleep.
            drop(lock(&self.mutex));
            self.condvar.notify_all();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn assert_each_task_runs_once(team: Team<'_>, tasks: usize) {
        let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
        let busy: Vec<_> = (0..team.threads()).map(|_| AtomicBool::new(false)).collect();
        team.run(tasks, &|task, worker| {
            assert!(!busy[worker].swap(true, SeqCst));
            runs[task].fetch_add(1, SeqCst);
            busy[worker].store(false, SeqCst);
        });
        assert!(runs.iter().all(|count| count.load(SeqCst) == 1));
    }

    #[test]
    fn every_task_runs_once() {
        for threads in [0, 1, 2, 5] {
            let pool = Pool::new(threads);
            (0..3000).for_each(|round| assert_each_task_runs_once(pool.team(), round % 41));
        }
    }

    #[test]
    fn sleeping_workers_wake_and_take_part() {
        let (pool, everyone) = (Pool::new(3), Barrier::new(3));
        let leaders = AtomicUsize::new(0);
        for _ in 0..3 {
            thread::sleep(4 * SPIN_TIME);
            pool.team().run(3, &|_, worker| {
                leaders.fetch_add(usize::from(everyone.wait().is_leader()), SeqCst);
                thread::sleep(2 * SPIN_TIME * worker as u32);
            });
        }
        assert_eq!(leaders.into_inner(), 3);
    }

    #[test]
    fn nested_and_concurrent_jobs_complete() {
        let pool = Pool::new(3);
        let nested = || pool.team().run(4, &|_, _| assert_each_task_runs_once(pool.team(), 7));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..200).for_each(|_| nested()));
            }
        });
    }

    #[test]
    fn a_workers_panic_reaches_the_caller_and_spares_the_pool() {
        let (pool, both) = (Pool::new(2), Barrier::new(2));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            pool.team().run(2, &|_, worker| {
                both.wait();
                assert!(worker == 0, "from the worker");
            });
        }));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"from the worker"));
        assert!(pool.try_run(9, &|_, _| ()));
    }
}
