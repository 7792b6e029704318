//! What all tests of kernels share: seeded choices, and runs in buffers that show stray accesses.

use std::sync::LazyLock;

use tritonia_kernels::{Binary, InstructionSet, Kernel, Pool, Team};

/// Names the only instruction set to test, under an emulator. Every test still runs, but on one
/// team, and the longest take fewer cases.
const EMULATED: &str = "TRITONIA_EMULATED_SIMD";

pub fn is_emulated() -> bool {
    std::env::var_os(EMULATED).is_some()
}

pub fn instruction_sets() -> Vec<InstructionSet> {
    let mut sets = InstructionSet::available();
    if let Ok(name) = std::env::var(EMULATED) {
        sets.retain(|isa| isa.name() == name);
        assert!(!sets.is_empty(), "{EMULATED} is `{name}`, which this processor does not run");
    }
    sets
}

pub fn teams() -> impl Iterator<Item = Team<'static>> {
    static POOLS: LazyLock<Vec<Pool>> = LazyLock::new(|| {
        let threads: &[usize] = if is_emulated() { &[2] } else { &[2, 1, 5] };
        threads.iter().copied().map(Pool::new).collect()
    });
    POOLS.iter().map(Pool::team)
}

/// A seeded stream of choices.
pub struct Random {
    key: i64,
    counter: i64,
}

impl Random {
    pub fn new(key: i64) -> Self {
        Self { key, counter: 0 }
    }

    pub fn bits(&mut self) -> u64 {
        self.counter += 1;
        Binary::random_bits(self.key, self.counter) as u64
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Every index of a shape, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut flat: usize| {
        let mut index = vec![0; shape.len()];
        for (at, len) in index.iter_mut().zip(shape).rev() {
            (*at, flat) = (flat % len, flat / len);
        }
        index
    })
}

/// Aligned bytes between margins. All start as NaN, so that missing and stray writes both show.
struct Guarded {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

impl Guarded {
    const MARGIN: usize = 256;

    fn new(len: usize) -> Self {
        let bytes = vec![u8::MAX; len + 2 * Self::MARGIN + 64];
        Self { start: Self::MARGIN + bytes.as_ptr().align_offset(64), bytes, len }
    }

    fn inside(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.len]
    }

    fn assert_margins_hold(&self) {
        let mut margins =
            self.bytes[..self.start].iter().chain(&self.bytes[self.start + self.len..]);
        assert!(margins.all(|&byte| byte == u8::MAX), "a kernel wrote outside a buffer");
    }
}

/// The bytes of each operand or result.
pub type Arrays = Vec<Vec<u8>>;

/// The outputs, which have these sizes in bytes, or else the kernel's fault.
pub fn run_on(
    team: Team<'_>,
    kernel: &dyn Kernel,
    inputs: &[Vec<u8>],
    sizes: &[usize],
) -> Result<Arrays, String> {
    // Each copy fills its allocation, which `malloc` aligns, so valgrind sees any read outside it.
    let copies = inputs.to_vec();
    let inputs: Vec<&[u8]> = copies.iter().map(Vec::as_slice).collect();
    let mut buffers: Vec<_> = sizes.iter().copied().map(Guarded::new).collect();
    let mut scratch = Guarded::new(kernel.scratch_bytes(team.threads()));
    let mut outputs: Vec<_> = buffers.iter_mut().map(Guarded::inside).collect();
    let outcome = kernel.run(&inputs, &mut outputs, scratch.inside(), team);
    let results = outputs.iter().map(|output| output.to_vec()).collect();
    buffers.iter().chain([&scratch]).for_each(Guarded::assert_margins_hold);
    outcome.map(|()| results).map_err(|fault| format!("{fault:?}"))
}

/// The same, having checked that every team gives the same bits.
pub fn run_on_every_team(
    kernel: &dyn Kernel,
    inputs: &[Vec<u8>],
    sizes: &[usize],
) -> Result<Arrays, String> {
    let mut results = teams().map(|team| run_on(team, kernel, inputs, sizes));
    let first = results.next().unwrap();
    assert!(results.all(|result| result == first), "threads change the bits");
    first
}
