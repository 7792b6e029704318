//! Ensembles of decision trees. All samples go down all trees together, one level a step.

use std::collections::{HashMap, HashSet};

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Error, Result, Tensor, bail, ensure, memory, repeat};

use super::{classified, labels, opposed, samples, transformed, vector};
use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable =
    &[("TreeEnsembleClassifier", Many(classify)), ("TreeEnsembleRegressor", One(regress))];

/// The nodes of all trees, numbered in the order of the file.
struct Forest {
    /// By the numbers that the file gives to a tree and to a node within it.
    numbers: HashMap<(i64, i64), usize>,
    roots: Vec<i64>,
    features: Vec<i64>,
    thresholds: Vec<f64>,
    /// Where a feature leads that is below the threshold, at it, above it, or NaN. A leaf stays.
    next: Vec<[i64; 4]>,
}

/// A list that is given in f32, or as a tensor under a longer name.
fn reals(n: &Call, name: &str) -> Result<Vec<f64>> {
    match n.tensor(&format!("{name}_as_tensor"))? {
        Some(tensor) if tensor.dtype() == DType::F64 => tensor.to_vec(),
        Some(tensor) => Ok(tensor.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
        None => Ok(n.floats(name)?.unwrap_or_default().iter().map(|&x| x.into()).collect()),
    }
}

fn column<'a>(n: &'a Call, name: &str, count: usize) -> Result<&'a [i64]> {
    let values = n.required(name, OnnxNode::ints)?;
    ensure!(values.len() == count, "`{name}` must have {count} entries, not {}", values.len());
    Ok(values)
}

impl Forest {
    fn read(n: &Call) -> Result<Self> {
        let (modes, thresholds) =
            (n.required("nodes_modes", OnnxNode::texts)?, reals(n, "nodes_values")?);
        let count = modes.len();
        ensure!(thresholds.len() == count, "`nodes_values` must have {count} entries");
        let of_nodes = |name| column(n, &format!("nodes_{name}"), count);
        let (trees, nodes) = (of_nodes("treeids")?, of_nodes("nodeids")?);
        let (if_true, if_false) = (of_nodes("truenodeids")?, of_nodes("falsenodeids")?);
        let missing = n.ints("nodes_missing_value_tracks_true")?.unwrap_or_default();
        let numbers = (0..count).map(|i| ((trees[i], nodes[i]), i)).collect();
        let mut seen = HashSet::new();
        let roots = (0..count).filter(|&i| seen.insert(trees[i])).map(|i| i as i64).collect();
        let features = of_nodes("featureids")?.to_vec();
        let mut forest = Self { numbers, roots, features, thresholds, next: Vec::new() };
        for (i, mode) in modes.iter().enumerate() {
            let [below, at, above] = match mode.as_str() {
                "BRANCH_LEQ" => [true, true, false],
                "BRANCH_LT" => [true, false, false],
                "BRANCH_GTE" => [false, true, true],
                "BRANCH_GT" => [false, false, true],
                "BRANCH_EQ" => [false, true, false],
                "BRANCH_NEQ" => [true, false, true],
                "LEAF" => {
                    forest.features[i] = 0;
                    forest.next.push([i as i64; 4]);
                    continue;
                }
                other => return n.refuse(format!("the mode `{other}`")),
            };
            let unordered = (below && above) || missing.get(i).is_some_and(|&flag| flag != 0);
            let (yes, no) =
                (forest.find(trees[i], if_true[i])?, forest.find(trees[i], if_false[i])?);
            let child = |holds| if holds { yes as i64 } else { no as i64 };
            forest.next.push([below, at, above, unordered].map(child));
        }
        Ok(forest)
    }

    fn find(&self, tree: i64, node: i64) -> Result<usize> {
        let missing = || Error::new(format!("tree {tree} has no node {node}"));
        self.numbers.get(&(tree, node)).copied().ok_or_else(missing)
    }

    /// The number of branches on the longest way from a root to a leaf.
    fn depth(&self) -> Result<usize> {
        let (mut level, mut depth, mut visited) = (self.roots.clone(), 0, 0);
        loop {
            visited += level.len();
            ensure!(visited <= self.next.len(), "the nodes do not form trees");
            let mut children = Vec::new();
            for &node in &level {
                let mut own = self.next[node as usize].to_vec();
                own.sort_unstable();
                own.dedup();
                children.extend(own.into_iter().filter(|&child| child != node));
            }
            if children.is_empty() {
                return Ok(depth);
            }
            (level, depth) = (children, depth + 1);
        }
    }

    /// The leaf that each sample reaches in each tree.
    fn leaves(&self, x: &Tensor) -> Result<Tensor> {
        let (features, thresholds) = (vector(&self.features), vector(&self.thresholds));
        let (x, next) = (x.stop_gradient().cast(DType::F64), vector(self.next.as_flattened()));
        let roots = vector(&self.roots).broadcast_to([x.dim(0), self.roots.len().into()]);
        let (leaves, ()) = repeat(self.depth()?, &roots, |nodes| {
            let (value, threshold) =
                (x.take_along(1, &features.take(0, nodes)), thresholds.take(0, nodes));
            let count = |mask: Tensor| mask.cast(DType::I64);
            let outcome = count(value.greater_equal(&threshold))
                + count(value.greater(&threshold))
                + count(value.not_equal(&value)) * 3;
            Ok((next.take(0, &(nodes * 4 + outcome)), ()))
        })?;
        Ok(leaves)
    }

    /// `[samples, width]`: the sum over the trees. The lists' names start with `kind`, and `place`
    /// gives the column for each target or class.
    fn total(&self, n: &Call, kind: &str, width: usize, place: fn(i64) -> i64) -> Result<Tensor> {
        let weights = reals(n, &format!("{kind}_weights"))?;
        let of_leaves = |name| column(n, &format!("{kind}_{name}"), weights.len());
        let (trees, nodes, targets) =
            (of_leaves("treeids")?, of_leaves("nodeids")?, of_leaves("ids")?);
        let count = self.next.len();
        memory::ensure_fits(8.0 * count as f64 * width as f64, "the leaves of the trees")?;
        let mut table = vec![0.0; count * width];
        for (i, weight) in weights.iter().enumerate() {
            let Some(target) = usize::try_from(place(targets[i])).ok().filter(|&at| at < width)
            else {
                bail!("a leaf names {kind} {}, but there are {width}", targets[i]);
            };
            table[self.find(trees[i], nodes[i])? * width + target] += weight;
        }
        let (x, table) = (samples(n, 0)?, with_fixed_shape(Tensor::new(&table, [count, width])?));
        Ok(table.take(0, &self.leaves(&x)?).sum_over(1).cast(x.dtype()))
    }
}

fn shifted(total: Tensor, base: &[f64]) -> Tensor {
    if base.is_empty() { total } else { vector(base).cast(total.dtype()) + total }
}

fn regress(n: &Call) -> Result<Tensor> {
    let forest = Forest::read(n)?;
    let total = forest.total(n, "target", n.int_or("n_targets", 1)?.max(1) as usize, |id| id)?;
    let total = match n.text_or("aggregate_function", "SUM")? {
        "SUM" => total,
        "AVERAGE" => total / forest.roots.len() as f64,
        other => return n.refuse(format!("the aggregate `{other}`")),
    };
    transformed(n, &shifted(total, &reals(n, "base_values")?))
}

fn classify(n: &Call) -> Result<Vec<Tensor>> {
    let (forest, labels) = (Forest::read(n)?, labels(n, "classlabels_int64s")?);
    let (base, classes) = (reals(n, "base_values")?, n.required("class_ids", OnnxNode::ints)?);
    if labels.len() != 2 || classes.windows(2).any(|pair| pair[0] != pair[1]) {
        let total = forest.total(n, "class", labels.len(), |id| id)?;
        return classified(n, &labels, &shifted(total, &base));
    }
    // The leaves score only the second class: a forest by its probability, boosting by its log odds.
    let score = shifted(forest.total(n, "class", 1, |_| 0)?, &base[base.len().saturating_sub(1)..]);
    let is_probability = n.text_or("post_transform", "NONE")? == "NONE"
        && reals(n, "class_weights")?.iter().all(|&weight| weight >= 0.0);
    match is_probability {
        true => classified(n, &labels, &Tensor::concat([&(1.0 - &score), &score], 1)),
        false => classified(n, &labels, &opposed(&score)),
    }
}
