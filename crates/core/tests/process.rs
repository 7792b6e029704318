//! What concerns the whole process: forks, and the memory that threads keep.

#[path = "engine/allocations.rs"]
mod allocations;

use std::sync::atomic::Ordering::SeqCst;

use allocations::LARGE_BLOCKS;
use tritonia_core::{DType, Tensor, compile, release_memory};

/// No other test here makes a large block.
#[test]
fn a_thread_gives_its_workspace_back_when_it_ends_or_is_asked() {
    let large_work = || {
        let sum = compile(|| Ok(Tensor::arange(5_000_000, DType::I64).cumulative_sum(0).max()));
        assert_eq!(sum.unwrap().item().unwrap(), 2_500_000.0 * 4_999_999.0);
        assert_eq!(LARGE_BLOCKS.load(SeqCst), 1);
    };
    // The second time its size has recurred, so the store of freed buffers would keep it.
    for _ in 0..2 {
        std::thread::spawn(large_work).join().unwrap();
        assert_eq!(LARGE_BLOCKS.load(SeqCst), 0);
    }
    large_work();
    release_memory();
    assert_eq!(LARGE_BLOCKS.load(SeqCst), 0);
}

#[cfg(unix)]
#[test]
fn a_child_that_is_forked_while_another_thread_computes_goes_on_computing() {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::atomic::AtomicBool;

    use tritonia_core::internal::prepare;
    use tritonia_core::{Rng, with_threads};

    let mut rng = Rng::new(1);
    let (x, weight) = (rng.normal([4000, 16], DType::F32), rng.normal([16, 16], DType::F32));
    let layers = |x: &Tensor| x.matmul(&weight).tanh().matmul(&weight).sin().sum_over(0);
    let sums = |x: &Tensor| with_threads(3, || compile(|| Ok(layers(x)))?.to_vec::<f32>()).unwrap();
    let prepared = prepare(std::slice::from_ref(&x), |x| Ok(vec![layers(&x[0])])).unwrap();
    let (mut workspace, values) = (prepared.workspace(3).unwrap(), x.to_vec::<f32>().unwrap());
    let mut compute = || {
        let mut y = [0f32; 16];
        prepared.run(&[values[..].into()], &mut [y[..].as_mut().into()], &mut workspace).unwrap();
        (sums(&x), y)
    };
    let (expected, done) = (compute(), AtomicBool::new(false));
    let failure = std::thread::scope(|scope| {
        // Each new length is bound under a lock, and takes its buffers from the shared store.
        scope.spawn(|| {
            let lengths = (600..1200).cycle().take_while(|_| !done.load(SeqCst));
            lengths.for_each(|rows| drop(sums(&x.slice(0, ..rows))));
        });
        // SAFETY: the child only computes, and leaves without running the parent's destructors.
        let fork = |_| unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::alarm(20);
                let same = catch_unwind(AssertUnwindSafe(|| {
                    let found = compute();
                    tritonia_core::internal::release_caches();
                    found == expected && compute() == expected
                }));
                libc::_exit(i32::from(!same.unwrap_or(false)));
            }
            if child > 0 {
                libc::waitpid(child, &mut status, 0);
            }
            status
        };
        let failure = (0..40).map(fork).find(|&status| status != 0);
        done.store(true, SeqCst);
        failure
    });
    assert_eq!(failure, None, "a child hung (14), or gave other results (256)");
    assert_eq!(compute(), expected);
}
