//! Cutting a convolution's channels into pieces that suit the cache.

use std::ops::Range;

use crate::microkernels::{even_piece, piece};

/// The most target channels computed from one copy of the source.
const MOST_TARGETS: usize = 128;
/// Small groups are copied together up to this many points in all, which stay in the L1 cache.
const BUNDLE_POINTS: usize = 2560;

/// Groups that each map `sources` channels to `targets` channels through `taps` weights a pair.
#[derive(Clone, Copy)]
pub struct Channels {
    pub groups: usize,
    pub sources: usize,
    pub targets: usize,
    pub taps: usize,
    /// More than one only if the chunks are whole groups.
    pub bundle: usize,
    pub source_chunk: usize,
    pub target_chunk: usize,
}

/// Consecutive target channels of one sample: part of a group, or several whole ones.
pub struct Share {
    pub groups: Range<usize>,
    /// Counted within each group.
    pub targets: Range<usize>,
}

impl Channels {
    /// Chunks of sources have up to `depth` taps in all, for grids of `points` outputs.
    pub fn new([groups, sources, targets, taps]: [usize; 4], depth: usize, points: usize) -> Self {
        let bundle =
            (depth / (sources * taps)).min(MOST_TARGETS / targets).min(BUNDLE_POINTS / points);
        Self {
            bundle: even_piece(groups, bundle),
            source_chunk: even_piece(sources, depth / taps),
            target_chunk: even_piece(targets, MOST_TARGETS).next_multiple_of(16).min(targets),
            groups,
            sources,
            targets,
            taps,
        }
    }

    /// The source channels in a patch.
    pub fn copied(self) -> usize {
        self.bundle * self.source_chunk
    }

    /// The multiply-adds of a share at one point.
    pub fn share_work(self) -> usize {
        // Copying a channel costs about as much as this many more targets.
        const COPY_COST: usize = 4;
        self.bundle * (self.target_chunk + COPY_COST) * self.sources * self.taps
    }

    pub fn shares(self) -> usize {
        self.groups.div_ceil(self.bundle) * self.targets.div_ceil(self.target_chunk)
    }

    pub fn share(self, index: usize) -> Share {
        let chunks = self.targets.div_ceil(self.target_chunk);
        Share {
            groups: piece(index / chunks, self.bundle, self.groups),
            targets: piece(index % chunks, self.target_chunk, self.targets),
        }
    }

    pub fn source_chunks(self) -> usize {
        self.sources.div_ceil(self.source_chunk)
    }

    /// The channels of a source chunk, counted within each group.
    pub fn sources_in(self, chunk: usize) -> Range<usize> {
        piece(chunk, self.source_chunk, self.sources)
    }

    /// The planes of a `[batch, channels, ...]` source that a share reads for these `sources`.
    pub fn source_planes(
        self,
        sample: usize,
        share: &Share,
        sources: &Range<usize>,
    ) -> Range<usize> {
        self.planes(sample, &share.groups, self.sources, sources)
    }

    /// The planes of a `[batch, channels, ...]` target that a share covers.
    pub fn target_planes(self, sample: usize, share: &Share) -> Range<usize> {
        self.planes(sample, &share.groups, self.targets, &share.targets)
    }

    fn planes(
        self,
        sample: usize,
        groups: &Range<usize>,
        per_group: usize,
        within: &Range<usize>,
    ) -> Range<usize> {
        let first = (sample * self.groups + groups.start) * per_group + within.start;
        first..first + groups.len() * within.len()
    }
}
