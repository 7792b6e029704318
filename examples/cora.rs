//! Classifies the papers of the Cora citation graph, with the network and settings of Kipf and
//! Welling (2017): `cargo run --release --example cora -- --data DIR --out DIR`.
//!
//! The data is McCallum et al.'s, in the split of Yang, Cohen and Salakhutdinov (2016):
//! `data/ind.cora.*` at <https://github.com/kimiyoung/planetoid>. DIR holds it as `cora.npz`, with
//! `features` `[papers, words]`, `edges` `[2, edges]` in both directions, `labels`, `train_mask`,
//! `val_mask` and `test_mask`.

mod support;

use tritonia::formats::{ReadOptions, read_array};
use tritonia::graph::{Graph, Kipf, Segments};
use tritonia::loss::cross_entropy;
use tritonia::metric::{Accuracy, Metric};
use tritonia::nn::{Blueprint, Context, Dropout, Example, Fans, Forward, Initialise, Initialiser};
use tritonia::nn::{Model, Module, Param};
use tritonia::optim::{Adam, L2, Optimiser, Regulariser};
use tritonia::{DType, Result, Rng, Tensor};

const HIDDEN: usize = 16;
const EPOCHS: usize = 200;
const SEEDS: u64 = 10;

/// The 1% of the features that are not 0, each with its paper and its word.
struct Sparse {
    values: Tensor,
    papers: Segments,
    words: Segments,
}

impl Sparse {
    /// Scales each row to sum to 1.
    fn new(dense: &Tensor) -> Result<Self> {
        let (rows, columns) = (dense.shape()[0], dense.shape()[1]);
        let entries = (0i64..).zip(dense.to_vec::<f32>()?).filter(|&(_, value)| value != 0.0);
        let (places, values): (Vec<_>, Vec<_>) = entries.unzip();
        let ids = |id: fn(i64, i64) -> i64| {
            Tensor::vector(&places.iter().map(|&at| id(at, columns as i64)).collect::<Vec<_>>())
        };
        let papers = Segments::new(ids(|at, columns| at / columns), rows)?;
        let words = Segments::new(ids(|at, columns| at % columns), columns)?;
        let values = Tensor::vector(&values).unsqueeze(1);
        Ok(Self { values: &values / papers.gather(&papers.sum(&values)?)?, papers, words })
    }
}

/// Two graph convolutions. The first is written out, so that it reads the sparse features.
#[derive(Clone, Module)]
struct Classifier {
    of_words: Param,
    second: Kipf,
    dropout: Dropout,
}

impl Classifier {
    fn new(graph: &Graph, classes: usize, rng: &mut Rng) -> Result<Self> {
        let shape = [graph.vertices().shape()[1], HIDDEN];
        let of_words =
            Initialiser::GLOROT_UNIFORM.values(&shape, Fans::of(&shape), DType::F32, rng)?;
        let inputs = [Example::new([1, HIDDEN], DType::F32), graph.edges().into()];
        let second = Kipf::blueprint(classes).build_for(&inputs, DType::F32, rng)?;
        Ok(Self { of_words: Param::new(of_words), second, dropout: Dropout::new(0.5)? })
    }

    fn scores(&self, x: &Sparse, graph: &Graph, cx: &mut Context) -> Result<Tensor> {
        let terms = x.words.gather(self.of_words.value())? * self.dropout.forward(&x.values, cx)?;
        let hidden = graph.propagate(&x.papers.sum(&terms)?)?.relu();
        let inputs = [self.dropout.forward(&hidden, cx)?, graph.edges().clone()];
        Ok(self.second.call(&inputs, cx)?.remove(0))
    }
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let read = |name, dtype| {
        read_array(run.data("cora.npz")?, &ReadOptions::new().array(name).dtype(dtype))
    };
    let graph = Graph::new(read("features", DType::F32)?, read("edges", DType::I64)?)?;
    let (graph, labels) = (graph.with_self_loops()?, read("labels", DType::I64)?);
    let (x, classes) = (Sparse::new(graph.vertices())?, labels.max().item()? as usize + 1);
    let papers = |mask| -> Result<_> {
        Ok(Tensor::arange(labels.count(), DType::I64).pack(0, &read(mask, DType::Bool)?))
    };
    let (train, validation, test) =
        (papers("train_mask")?, papers("val_mask")?, papers("test_mask")?);

    let (mut on_validation, mut on_test) = (0.0, 0.0);
    for seed in 0..SEEDS {
        let mut model = Classifier::new(&graph, classes, &mut Rng::new(seed))?;
        let decay = L2::new(5e-4).only(|path| path == "of_words");
        let mut optimiser = Optimiser::new(Adam::new(), 0.01).regularise(decay).seed(seed);
        for _ in 0..EPOCHS {
            optimiser.step(&mut model, |model, cx| {
                cross_entropy(
                    &model.scores(&x, &graph, cx)?.take(0, &train),
                    &labels.take(0, &train),
                )
            })?;
        }
        let scores = model.scores(&x, &graph, &mut Context::inference())?;
        let accuracy = |papers| Accuracy.measure(&scores.take(0, papers), &labels.take(0, papers));
        on_validation += accuracy(&validation)? / SEEDS as f64;
        on_test += accuracy(&test)? / SEEDS as f64;
    }
    run.report(&[("validation_accuracy", on_validation), ("test_accuracy", on_test)])
}
