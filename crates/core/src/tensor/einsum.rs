//! Einstein sums, as chains of matrix products.

use crate::{DType, Dim, Result, Tensor, bail, compile, ensure};

/// The axes of an ellipsis sort first, and count back from its end so that they broadcast.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Dots(isize),
    Letter(char),
}

struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

/// The labels that `text` gives, where an ellipsis stands for `dots(letters)` axes.
fn labels(text: &str, dots: impl Fn(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let letters = [before, after].concat();
    ensure!(letters.chars().all(|c| c.is_ascii_alphabetic()), "`{text}` is not a term");
    let count = if text.contains("...") { dots(letters.len()) } else { 0 };
    let ellipsis = (-(count as isize)..0).map(Label::Dots);
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(ellipsis)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

impl Tensor {
    /// The sum that `equation` describes in NumPy's notation, such as `"bij,bj->bi"`. The operands
    /// have one type, and are multiplied from the left.
    pub fn einsum<'a>(
        equation: &str,
        operands: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<Tensor> {
        let operands = operands.into_iter().cloned().collect();
        compile(|| einsum(equation, operands))
    }
}

fn einsum(equation: &str, operands: Vec<Tensor>) -> Result<Tensor> {
    let equation = equation.replace(' ', "");
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(l, r)| (l, Some(r)));
    let fits = left.split(',').count() == operands.len();
    ensure!(fits, "`{equation}` does not have {} terms", operands.len());
    let mut terms = Vec::new();
    for (text, tensor) in left.split(',').zip(operands) {
        let labels = labels(text, |letters| tensor.rank().saturating_sub(letters))?;
        ensure!(labels.len() == tensor.rank(), "`{text}` does not fit {:?}", tensor.dims());
        terms.push(Term { tensor, labels });
    }
    let output = output_labels(&terms, right)?;
    let mut joint =
        Term { tensor: Tensor::ones([0usize; 0], terms[0].tensor.dtype()), labels: vec![] };
    for (number, term) in terms.iter().enumerate() {
        let later = terms[number + 1..].iter().flat_map(|term| &term.labels);
        let needed: Vec<_> = later.chain(&output).copied().collect();
        let term = term.diagonal().summed_except(&[&*needed, &joint.labels].concat());
        joint = if number == 0 { term } else { joint.times(&term, &needed) };
    }
    Ok(joint.arranged(&output))
}

fn output_labels(terms: &[Term], text: Option<&str>) -> Result<Vec<Label>> {
    let all: Vec<Label> = terms.iter().flat_map(|term| term.labels.clone()).collect();
    let is_dots = |label: &&Label| matches!(label, Label::Dots(_));
    let once = |label: &&Label| all.iter().filter(|other| other == label).count() == 1;
    let Some(text) = text else {
        let mut implied: Vec<_> = all.iter().filter(|l| is_dots(l) || once(l)).copied().collect();
        implied.sort_unstable();
        implied.dedup();
        return Ok(implied);
    };
    let dots = terms.iter().map(|term| term.labels.iter().filter(is_dots).count()).max();
    let output = labels(text, |_| dots.unwrap_or(0))?;
    if !output.iter().all(|label| all.contains(label)) {
        bail!("the result `{text}` has a letter that no operand has");
    }
    Ok(output)
}

impl Term {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn arranged(&self, order: &[Label]) -> Tensor {
        self.tensor.permute(order.iter().filter_map(|label| Some(self.axis(label)? as isize)))
    }

    /// Keeps, of the axes that share a label, only the places where they agree.
    fn diagonal(&self) -> Self {
        let (mut tensor, mut labels) = (self.tensor.clone(), self.labels.clone());
        for (axis, label) in self.labels.iter().enumerate().rev() {
            if let Some(first) = self.axis(label).filter(|&first| first < axis) {
                let positions = |axis: usize| {
                    let all = Tensor::arange(tensor.dim(axis as isize), DType::I64);
                    (axis + 1..tensor.rank()).fold(all, |all, _| all.unsqueeze(-1))
                };
                let agree = positions(first).equal(positions(axis));
                tensor = agree.select(&tensor, 0).sum_over(axis as isize);
                labels.remove(axis);
            }
        }
        Self { tensor, labels }
    }

    fn summed_except(self, needed: &[Label]) -> Self {
        let unneeded = (0..).zip(&self.labels).filter(|(_, label)| !needed.contains(label));
        let tensor = self.tensor.sum_over(unneeded.map(|(axis, _)| axis).collect::<Vec<isize>>());
        Self { tensor, labels: self.labels.into_iter().filter(|l| needed.contains(l)).collect() }
    }

    /// One batched product, which sums the shared labels that are not `needed`.
    fn times(&self, other: &Self, needed: &[Label]) -> Self {
        let (shared, rows): (Vec<Label>, Vec<Label>) =
            self.labels.iter().partition(|label| other.labels.contains(label));
        let (batch, inner): (Vec<Label>, Vec<Label>) =
            shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<_> =
            other.labels.iter().filter(|l| !shared.contains(l)).copied().collect();
        let (a, row_dims, _) = self.matrices(&batch, &rows, &inner);
        let (b, _, column_dims) = other.matrices(&batch, &inner, &columns);
        let joint = a.matmul(&b);
        let dims = [&joint.dims()[..batch.len()], &row_dims, &column_dims].concat();
        Self { tensor: joint.reshape(dims), labels: [batch, rows, columns].concat() }
    }

    /// As `[batch.., rows, columns]`, with the lengths that were merged into each of the last two.
    fn matrices(
        &self,
        batch: &[Label],
        rows: &[Label],
        columns: &[Label],
    ) -> (Tensor, Vec<Dim>, Vec<Dim>) {
        let arranged = self.arranged(&[batch, rows, columns].concat());
        let mut dims = arranged.dims();
        let columns = dims.split_off(batch.len() + rows.len());
        let rows = dims.split_off(batch.len());
        dims.extend([Dim::product(&rows), Dim::product(&columns)]);
        (arranged.reshape(dims), rows, columns)
    }
}
