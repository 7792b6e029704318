//! The cost model of a tiled stage, which chooses the rows of a tile and the number of tasks.
//!
//! Costs are in bytes moved. The useful work of a tile of `t` rows is `t * row_bytes`, out of
//! `rows * row_bytes` for the stage. Four costs come on top of it:
//!
//! | Cost | For each tile | Asks for |
//! |---|---|---|
//! | Setup | Reading the weights and adding up the sums, or at least [`TILE_SETUP_BYTES`] | Large tiles |
//! | Spilling | Whatever exceeds the room in the second-level cache | Small tiles |
//! | Dispatch | [`KERNEL_CALL_BYTES`] for each kernel, against the bytes that the kernels write | Large tiles |
//! | Imbalance | Threads idle while one ends the last tile, for `t / rows` of the stage | Small tiles |
//!
//! A budget for a cost is therefore a bound on `t`. Budgets conflict, so [`Stage::budgets`] ranks
//! them: the size meets the first, and comes as near to each later one as the earlier ones allow.
//!
//! The number of threads is no part of the model. Tiles and tasks fix the order of a sum, so any
//! change to their sizes changes the last bits of gradients.

/// What starting a tile costs, however small its weights are.
const TILE_SETUP_BYTES: usize = 48 << 10;
/// What calling one kernel costs.
const KERNEL_CALL_BYTES: usize = 1 << 10;
/// Where the second-level cache is small, spilling from it costs less than shorter products would.
const LEAST_ROOM_BYTES: usize = 512 << 10;
/// What a kernel must write for several threads to gain by it.
const SHARED_KERNEL_BYTES: usize = 64 << 10;
const MOST_TASKS: usize = 64;
/// Whole vectors and register tiles.
const ROW_MULTIPLE: usize = 8;

/// What the model knows of a stage and of the processor.
pub(super) struct Stage {
    pub(super) rows: usize,
    /// The inputs, outputs and live intermediate values of one row. At least 1.
    pub(super) row_bytes: usize,
    /// All the values of one row, also those whose space is reused.
    pub(super) written_row_bytes: usize,
    pub(super) kernels: usize,
    /// The inputs that every tile takes whole: weights and tables.
    pub(super) shared_bytes: usize,
    /// The results that are summed over the rows.
    pub(super) sum_bytes: usize,
    /// The results that rows are scattered into.
    pub(super) scatter_bytes: usize,
    /// One core's second-level cache.
    pub(super) cache_bytes: usize,
}

/// A bound on the rows of a tile.
enum Budget {
    AtLeast(usize),
    AtMost(usize),
}

impl Stage {
    /// For a tile's rows. The other half of the cache holds the weights and the sums.
    fn room(&self) -> usize {
        (self.cache_bytes / 2).max(LEAST_ROOM_BYTES)
    }

    /// Whether even one row exceeds the room.
    pub(super) fn spills(&self) -> bool {
        self.row_bytes > self.room()
    }

    /// Whether threads gain from sharing the kernels of one tile.
    pub(super) fn is_divisible(&self, tile_rows: usize) -> bool {
        tile_rows * self.written_row_bytes >= self.kernels * SHARED_KERNEL_BYTES
    }

    /// The most important first.
    fn budgets(&self) -> [Budget; 7] {
        use Budget::{AtLeast, AtMost};
        // Inputs beyond a quarter of the cache are tables, which a tile only looks into. A sum is
        // written, and read again to be added.
        let reloaded = self.shared_bytes.min(self.cache_bytes / 4) + 2 * self.sum_bytes;
        let setup = reloaded.max(TILE_SETUP_BYTES);
        let dispatch = KERNEL_CALL_BYTES * self.kernels;
        let dispatch_is_a_tenth = 10 * dispatch / self.written_row_bytes.max(1);
        let imbalance_is_one_in = |parts: usize| self.rows.max(1).div_ceil(parts);
        [
            AtLeast((2 * setup).div_ceil(self.row_bytes)), // Setup: half of the useful work.
            AtMost(self.room() / self.row_bytes),          // Spilling: none.
            AtMost(imbalance_is_one_in(2)),
            AtLeast(dispatch_is_a_tenth),
            AtMost(imbalance_is_one_in(16)),
            AtLeast(4 * dispatch_is_a_tenth), // Dispatch: a fortieth.
            AtMost(imbalance_is_one_in(32)),
        ]
    }

    /// The rows of each tile but the last. It may exceed the rows of the stage.
    pub(super) fn tile_rows(&self) -> usize {
        let rows = self.rows.max(1);
        // Each budget overrules those that were applied before it.
        let wanted = self.budgets().iter().rev().fold(rows, |size, budget| match *budget {
            Budget::AtLeast(least) => size.max(least),
            Budget::AtMost(most) => size.min(most),
        });
        // Counts that divide evenly among the tasks, and so among the usual numbers of threads.
        let tasks = self.most_tasks();
        let tiles = match rows.div_ceil(wanted) {
            few @ ..=2 => few,
            many if many > tasks && tasks > 4 => (many + tasks / 2) / tasks * tasks,
            many => many.next_multiple_of(4),
        };
        match rows.div_ceil(tiles) {
            few if few < 4 * ROW_MULTIPLE => few,
            many => many.next_multiple_of(ROW_MULTIPLE),
        }
    }

    /// The tasks that tiles are dealt to.
    pub(super) fn tasks(&self, tile_rows: usize) -> usize {
        self.rows.div_ceil(tile_rows).clamp(1, self.most_tasks())
    }

    /// As many as keep the cost of joining their results within a quarter of the useful work,
    /// rounded down to a power of two.
    fn most_tasks(&self) -> usize {
        // A task writes its own sums, and the join reads them. The same goes for a scatter's
        // result, of which a task is taken to touch a quarter.
        let join = 2 * (self.sum_bytes + self.scatter_bytes / 4);
        let affordable = (self.rows * self.row_bytes / (4 * join).max(1)).clamp(2, MOST_TASKS);
        1 << affordable.ilog2()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYERS: Stage = Stage {
        rows: 0,
        row_bytes: 1 << 10,
        written_row_bytes: 2 << 10,
        kernels: 40,
        shared_bytes: 8 << 10,
        sum_bytes: 8 << 10,
        scatter_bytes: 0,
        cache_bytes: 4 << 20,
    };

    #[test]
    fn each_budget_decides_in_turn_as_the_batch_grows() {
        let tile = |rows| Stage { rows, ..LAYERS }.tile_rows();
        assert_eq!(tile(96), 96, "setup");
        assert_eq!(tile(320), 160, "two tiles");
        assert_eq!(tile(1600), 200, "dispatch of a tenth");
        assert_eq!(tile(6400), 400, "16 tiles");
        assert_eq!(tile(19_200), 800, "dispatch of a fortieth");
        assert_eq!(tile(51_200), 1600, "32 tiles");
        assert_eq!(tile(1 << 20), 2048, "spilling");
        let heavy = Stage { rows: 1 << 20, sum_bytes: 1 << 20, shared_bytes: 0, ..LAYERS };
        assert_eq!(heavy.tile_rows(), 4096, "setup before spilling");
    }

    #[test]
    fn large_results_get_fewer_tasks() {
        let tasks = |sum_bytes, scatter_bytes| {
            Stage { rows: 1 << 16, sum_bytes, scatter_bytes, ..LAYERS }.tasks(256)
        };
        assert_eq!([tasks(0, 0), tasks(1 << 20, 0), tasks(0, 1 << 20)], [64, 8, 32]);
        assert_eq!([tasks(1 << 30, 0), LAYERS.tasks(1)], [2, 1]);
    }
}
