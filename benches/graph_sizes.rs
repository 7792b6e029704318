//! What it costs that graphs differ in size: `cargo bench --bench graph_sizes`.
//!
//! Each row times shuffled epochs over graphs whose sizes all differ, and over equal graphs with the
//! same totals of vertices and edges. It also gives the heap in use after early and late epochs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use tritonia::graph::{
    Duvenaud, Graph, GraphAttention, GraphOperator, GraphPool, Graphs, Kipf, Stack,
};
use tritonia::nn::{Activation, AnyBlueprint, Blueprint, Linear, Network};
use tritonia::optim::{Adam, Optimiser};
use tritonia::train::Trainer;
use tritonia::{DType, Result, Rng, loss};

/// Odd, so that the mean of consecutive sizes is whole.
const GRAPHS: usize = 193;
const SMALLEST: usize = 4;
const EDGES_PER_VERTEX: usize = 4;
const WIDTH: usize = 32;
const EPOCHS: usize = 20;

struct Counting;

static HEAP: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn graphs(size: impl Fn(usize) -> usize) -> Result<Graphs> {
    let mut rng = Rng::new(0);
    let targets = rng.normal([GRAPHS, 1], DType::F32);
    let graph = |vertices| {
        let edges = EDGES_PER_VERTEX * vertices;
        Graph::new(rng.normal([vertices, 8], DType::F32), rng.integers([2, edges], vertices))?
            .with_edge_features(rng.normal([edges, 3], DType::F32))
    };
    Graphs::new((0..GRAPHS).map(size).map(graph).collect::<Result<Vec<_>>>()?)?
        .with_graph_targets(targets)
}

fn three_of(layer: AnyBlueprint) -> Stack {
    let layers =
        (0..3).fold(Stack::new(), |stack, _| stack.on_graph(layer.clone()).then(Activation::Tanh));
    layers.on_graph(GraphPool::Mean)
}

struct Run<'a> {
    data: &'a Graphs,
    model: Network,
    trainer: Trainer<'a>,
    seconds: Vec<f64>,
}

impl<'a> Run<'a> {
    fn new(data: &'a Graphs, stack: &Stack, batch: usize) -> Result<Self> {
        let stack = stack.clone().then(Linear::blueprint(1));
        let model = stack.build_for(&data.examples(), DType::F32, &mut Rng::new(1))?;
        let trainer = Trainer::new(loss::Mse, Optimiser::new(Adam::new(), 1e-3));
        let trainer = trainer.batch_size(batch).progress_bar(false);
        Ok(Self { data, model, trainer, seconds: Vec::with_capacity(EPOCHS) })
    }

    fn epoch(&mut self) -> Result<()> {
        let start = Instant::now();
        self.trainer.fit(&mut self.model, self.data)?;
        self.seconds.push(start.elapsed().as_secs_f64());
        Ok(())
    }

    fn median_milliseconds(mut self) -> f64 {
        self.seconds.sort_by(f64::total_cmp);
        1e3 * self.seconds[EPOCHS / 2]
    }
}

fn main() -> Result<()> {
    let (equal, unequal) =
        (graphs(|_| SMALLEST + GRAPHS / 2)?, graphs(|number| SMALLEST + number)?);
    let models = [
        ("Kipf", three_of(AnyBlueprint::new(Kipf::blueprint(WIDTH).self_loops(true)))),
        ("attention", three_of(AnyBlueprint::new(GraphAttention::blueprint(WIDTH / 4).heads(4)))),
        ("operator", three_of(AnyBlueprint::new(GraphOperator::blueprint(WIDTH / 2).hidden(8)))),
        ("Duvenaud", Stack::new().on_graph(Duvenaud::blueprint(WIDTH, [WIDTH; 3], 1..=6))),
    ];
    println!(
        "| Layer | Batch | Equal, ms | Unequal, ms | Ratio | Heap after epochs 5 and {EPOCHS}, MB |"
    );
    println!("|---|---|---|---|---|---|");
    for (name, stack) in &models {
        for batch in [1, 8, 32] {
            let mut runs = [Run::new(&equal, stack, batch)?, Run::new(&unequal, stack, batch)?];
            let mut heap = [0.0; EPOCHS];
            for megabytes in &mut heap {
                runs.iter_mut().try_for_each(Run::epoch)?;
                *megabytes = HEAP.load(Relaxed) as f64 / 1e6;
            }
            let [equal, unequal] = runs.map(Run::median_milliseconds);
            let (ratio, early, late) = (unequal / equal, heap[4], heap[EPOCHS - 1]);
            println!(
                "| {name} | {batch} | {equal:.1} | {unequal:.1} | {ratio:.2} | {early:.1}, {late:.1} |"
            );
        }
    }
    Ok(())
}
