//! Which samples of a step each rank computes on.

use crate::train::Ranks;

/// What one rank computes of one batch.
pub(super) struct Shard<'a> {
    pub samples: &'a [usize],
    /// Where the whole batch starts among the step's samples.
    pub position: usize,
    /// Whether the other ranks compute on the rest of this batch at the same time.
    is_part: bool,
    /// A rank with no samples computes on another's, so that it knows what is exchanged, and its
    /// results are left out.
    pub counts: bool,
}

impl Shard<'_> {
    pub fn run<T>(&self, ranks: &Ranks, body: impl FnOnce() -> T) -> T {
        if self.is_part { ranks.as_part(self.counts, body) } else { body() }
    }
}

/// This rank's work: a part of each batch, or some whole batches where that ends no later. Running
/// statistics need the batches `in_order`, so they rule the second out.
pub(super) fn shards<'a>(
    ranks: &Ranks,
    batches: &'a [Vec<usize>],
    in_order: bool,
) -> Vec<Shard<'a>> {
    let mut end = 0;
    let mut wholes = Vec::new();
    // Each whole batch goes to the rank with the fewest samples so far.
    let mut loads = vec![0; ranks.size().min(batches.len())];
    for samples in batches {
        let owner = (0..loads.len()).min_by_key(|&rank| loads[rank]).unwrap_or(0);
        loads[owner] += samples.len();
        wholes.push(Shard {
            samples,
            position: end,
            is_part: false,
            counts: owner == ranks.rank(),
        });
        end += samples.len();
    }
    let in_parts: usize = batches.iter().map(|batch| batch.len().div_ceil(ranks.size())).sum();
    if ranks.size() > 1 && (in_order || loads.iter().any(|&load| load > in_parts)) {
        let part = |whole: Shard<'a>| {
            let own = &whole.samples[ranks.share(whole.samples.len())];
            let samples = if own.is_empty() { &whole.samples[..1] } else { own };
            Shard { samples, is_part: true, counts: !own.is_empty(), ..whole }
        };
        return wholes.into_iter().map(part).collect();
    }
    if ranks.rank() < loads.len() {
        wholes.retain(|whole| whole.counts);
    } else {
        wholes.truncate(1);
    }
    wholes
}
