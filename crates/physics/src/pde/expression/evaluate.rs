//! Records a tree as tensor operations on a batch of points.

use std::collections::HashMap;

use tritonia_core::graph::{Op, Transform};
use tritonia_core::internal::apply;
use tritonia_core::{DType, Result, Tensor, bail};

use super::tree::{Node, Payload, Tree};

/// What the leaves of a tree stand for.
#[derive(Clone, Copy)]
pub(in crate::pde) struct Bindings<'a> {
    pub dtype: DType,
    /// Maps a column for each variable to `[points, outputs]`.
    pub outputs: &'a dyn Fn(&[Tensor]) -> Result<Tensor>,
    /// Each of rank 0.
    pub unknowns: &'a [Tensor],
    /// Each `[points, 1]`.
    pub given: &'a [Tensor],
    /// Trees whose values are given, of rank 0.
    pub known: &'a [(Tree, Tensor)],
}

impl<'a> Bindings<'a> {
    pub fn new(
        dtype: DType,
        outputs: &'a dyn Fn(&[Tensor]) -> Result<Tensor>,
        unknowns: &'a [Tensor],
        given: &'a [Tensor],
    ) -> Self {
        Self { dtype, outputs, unknowns, given, known: &[] }
    }
}

/// Evaluates trees on one batch of points. They share the network's outputs and their tangents.
pub(in crate::pde) struct Evaluator<'a> {
    bindings: Bindings<'a>,
    /// A column for each variable, rather than one matrix: a derivative by x then leaves t alone,
    /// instead of multiplying zero by the slope of a `sqrt(t)`, which may be infinite.
    variables: Vec<Tensor>,
    /// Inside a branch of `if`, the points that take it.
    guard: Option<Tensor>,
    /// Memoised values, by a tree's address. The tree is kept too, so that its address cannot be
    /// reused.
    known: HashMap<usize, (Tree, Tensor)>,
    /// For values at other points, each with its place.
    elsewhere: Vec<(Vec<Tree>, Self)>,
}

/// One column of a matrix, as `[rows, 1]`.
pub(in crate::pde) fn column(matrix: &Tensor, position: usize) -> Tensor {
    matrix.slice_by(1, position, 1, 1)
}

impl<'a> Evaluator<'a> {
    /// Call this while recording. Each of `variables` is `[points, 1]`.
    pub fn new(
        bindings: Bindings<'a>,
        variables: impl IntoIterator<Item = Tensor>,
    ) -> Result<Self> {
        // A mark keeps two variables apart that happen to be equal, as in `u_x(t, t)`.
        let marked = variables.into_iter().map(|x| Ok(apply(Op::Mark, &[x])?.swap_remove(0)));
        Ok(Self { variables: marked.collect::<Result<_>>()?, ..Self::without_points(bindings) })
    }

    pub(super) fn without_points(bindings: Bindings<'a>) -> Self {
        Self {
            bindings,
            variables: Vec::new(),
            guard: None,
            known: HashMap::new(),
            elsewhere: Vec::new(),
        }
    }

    /// The value of each tree at each point, `[points, 1]`.
    pub fn columns<'t>(
        &mut self,
        trees: impl IntoIterator<Item = &'t Tree>,
    ) -> Result<Vec<Tensor>> {
        trees.into_iter().map(|tree| self.column(tree)).collect()
    }

    fn column(&mut self, tree: &Tree) -> Result<Tensor> {
        Ok(self.value(tree)?.broadcast_to(self.variables[0].dims()))
    }

    /// A column, or of rank 0 if it is the same everywhere.
    pub(super) fn value(&mut self, tree: &Tree) -> Result<Tensor> {
        let given = || self.bindings.known.iter().find(|(own, _)| own.is(tree));
        if let Some((_, value)) = self.known.get(&tree.identity()).or_else(given) {
            return Ok(value.clone());
        }
        let value = match tree.payload() {
            Some(Payload::Rule(rule)) => {
                rule.record(&tree.operands()[0], self.bindings, &self.variables)?
            }
            Some(Payload::Table(pieces)) => pieces.record(&self.columns(tree.operands())?),
            None => self.compute(tree.node(), tree.operands())?,
        };
        self.known.insert(tree.identity(), (tree.clone(), value.clone()));
        Ok(value)
    }

    fn compute(&mut self, node: Node, operands: &[Tree]) -> Result<Tensor> {
        let Bindings { dtype, outputs, unknowns, given, .. } = self.bindings;
        match node {
            Node::Number(value) => Ok(Tensor::full([0usize; 0], value, dtype)),
            Node::Variable(number) => Ok(self.guarded(&self.variables[number])),
            Node::Unknown(number) => Ok(self.guarded(&unknowns[number])),
            Node::Given(number) => Ok(self.guarded(&given[number])),
            Node::Output(number) => Ok(self.guarded(&column(&outputs(&self.variables)?, number))),
            Node::Sum => {
                let first = self.value(&operands[0])?;
                operands[1..].iter().try_fold(first, |sum, term| Ok(sum + self.value(term)?))
            }
            Node::Call(function) => match operands.last().and_then(Tree::as_number) {
                // A whole power becomes products, which a negative base needs for its derivatives.
                Some(power) if function.name == "^" => Ok(self.value(&operands[0])?.pow(power)),
                _ => {
                    let values = operands.iter().map(|operand| self.value(operand));
                    Ok((function.apply)(&values.collect::<Result<Vec<_>>>()?))
                }
            },
            Node::Choice => self.choice(operands),
            Node::Derivative(variable) => self.derivative(variable, &operands[0]),
            Node::At => self.elsewhere(&operands[0], &operands[1..]),
            Node::Integral | Node::Table | Node::Complex | Node::Vector => {
                bail!("this is not a real number")
            }
        }
    }

    /// Cuts a leaf off from the points that do not take this branch. Whatever the branch makes of
    /// them, NaN included, is then dropped on the way back as well as on the way out.
    fn guarded(&self, leaf: &Tensor) -> Tensor {
        self.guard.as_ref().map_or_else(|| leaf.clone(), |taken| taken.select(leaf, 1))
    }

    fn choice(&mut self, operands: &[Tree]) -> Result<Tensor> {
        let holds = self.value(&operands[0])?.not_equal(0);
        let branch = |taken: Tensor, tree| {
            let guard = Some(match &self.guard {
                Some(outer) => taken & outer,
                None => taken,
            });
            Self { variables: self.variables.clone(), guard, ..Self::without_points(self.bindings) }
                .value(tree)
        };
        Ok(holds.select(branch(holds.clone(), &operands[1])?, branch(!&holds, &operands[2])?))
    }

    fn derivative(&mut self, variable: Option<usize>, of: &Tree) -> Result<Tensor> {
        let value = self.column(of)?;
        let (points, direction) = match variable {
            Some(number) => (&self.variables[number..=number], &[value.ones_like()][..]),
            None => (&self.variables[..], self.bindings.given),
        };
        let transform = Transform::Jvp { arguments: points.len() };
        Ok(apply(Op::Transform(transform), &[points, direction, &[value]].concat())?.swap_remove(0))
    }

    fn elsewhere(&mut self, of: &Tree, place: &[Tree]) -> Result<Tensor> {
        let is_same = |own: &[Tree]| own.iter().zip(place).all(|(a, b)| a.is(b));
        if let Some((_, there)) = self.elsewhere.iter_mut().find(|(own, _)| is_same(own)) {
            return there.value(of);
        }
        let columns = place.iter().map(|tree| self.column(tree).map(|x| self.guarded(&x)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut there = Self { guard: self.guard.clone(), ..Self::new(self.bindings, columns)? };
        let value = there.value(of);
        self.elsewhere.push((place.to_vec(), there));
        value
    }
}
