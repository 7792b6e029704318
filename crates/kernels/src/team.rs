//! The threads that share a kernel's work.

/// The threads that a kernel may use.
#[derive(Clone, Copy, Debug)]
pub struct Team<'pool> {
    pool: std::marker::PhantomData<&'pool ()>,
}

impl Team<'_> {
    /// The calling thread alone.
    pub fn serial() -> Self {
        Self { pool: std::marker::PhantomData }
    }

    /// How many threads take part, the caller's included.
    pub fn threads(self) -> usize {
        1
    }

    /// Calls `work(task, worker)` once for each task, and returns when all are done.
    ///
    /// `worker` is below [`Team::threads`], and no two calls that overlap in time share one.
    pub fn run(self, tasks: usize, work: &(dyn Fn(usize, usize) + Sync)) {
        (0..tasks).for_each(|task| work(task, 0));
    }
}
