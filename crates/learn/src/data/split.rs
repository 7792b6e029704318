//! Holding samples out of a data set.

use tritonia_core::{Result, Rng, ensure};

use super::{Dataset, Subset, numbered};

/// Holds out a random `fraction` of the samples. Returns the rest, then those held out.
///
/// Each part has at least one sample, in the original order. Pass `&data` or an `Arc`.
pub fn split<D: Dataset + Clone>(
    data: D,
    fraction: f64,
    seed: u64,
) -> Result<(Subset<D>, Subset<D>)> {
    let len = data.len();
    ensure!(len >= 2, "a split needs at least 2 samples, not {len}");
    split_by_group(data, 0..len, fraction, seed)
}

/// As [`split`], but samples with the same label in `groups` stay on the same side.
///
/// There is one label for each sample. Whole groups are drawn at random, for as long as that
/// brings the share of held-out samples nearer to `fraction`.
pub fn split_by_group<D: Dataset + Clone>(
    data: D,
    groups: impl IntoIterator<Item: Ord>,
    fraction: f64,
    seed: u64,
) -> Result<(Subset<D>, Subset<D>)> {
    let (groups, len) = (numbered(groups), data.len());
    ensure!(groups.len() == len, "there are {} group labels for {len} samples", groups.len());
    ensure!(
        fraction > 0.0 && fraction < 1.0,
        "the share to hold out must lie between 0 and 1, not {fraction}"
    );
    let mut sizes = vec![0usize; groups.iter().max().map_or(0, |last| last + 1)];
    ensure!(sizes.len() >= 2, "a split needs at least 2 groups, not {}", sizes.len());
    for &group in &groups {
        sizes[group] += 1;
    }

    let mut order: Vec<usize> = (0..sizes.len()).collect();
    Rng::new(seed).shuffle(&mut order);
    let mut is_held = vec![false; sizes.len()];
    let mut held = 0;
    for &group in &order {
        let nearer = held as f64 + sizes[group] as f64 / 2.0 <= fraction * len as f64;
        if nearer && held + sizes[group] < len {
            is_held[group] = true;
            held += sizes[group];
        }
    }
    if let (0, Some(smallest)) = (held, order.into_iter().min_by_key(|&group| sizes[group])) {
        is_held[smallest] = true;
    }
    let (held, rest): (Vec<_>, Vec<_>) = (0..len).partition(|&sample| is_held[groups[sample]]);
    Ok((Subset::new(data.clone(), rest)?, Subset::new(data, held)?))
}
