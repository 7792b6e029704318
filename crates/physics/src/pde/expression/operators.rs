//! What is written like a function, but needs the variables or the domain, or makes complex numbers
//! and vectors. A user's own name hides any of these.

use std::sync::Arc;

use tritonia_core::{Result, bail, ensure};

use super::integral::Rule;
use super::interfaces::Sides;
use super::tree::{Node, Payload, Tree};

/// Each with the number of its arguments. Those with `true` may go on with variables, or a part of the boundary.
pub(super) const OPERATORS: [(&str, usize, bool); 12] = [
    ("grad", 1, true),
    ("div", 1, true),
    ("laplacian", 1, true),
    ("integral", 1, true),
    ("dot", 2, false),
    ("vector", 0, false),
    ("jump", 1, false),
    ("re", 1, false),
    ("im", 1, false),
    ("conj", 1, false),
    ("arg", 1, false),
    ("complex", 2, false),
];

/// What expressions need to know of a domain.
pub(in crate::pde) trait Geometry: std::fmt::Debug + Send + Sync {
    /// Steps that leave a surface, along each variable.
    fn steps(&self) -> Vec<f64>;

    /// For an integral over these variables, or over a part of the boundary that runs along them.
    fn rule(&self, axes: &[usize], part: Option<&str>) -> Result<Rule>;
}

/// Where an operator acts.
pub(super) struct Reach<'a> {
    pub axes: Vec<usize>,
    pub part: Option<&'a str>,
    pub geometry: Option<&'a Arc<dyn Geometry>>,
}

pub(super) fn apply(name: &str, arguments: Vec<Tree>, reach: &Reach) -> Result<Tree> {
    ensure!(
        name == "integral" || reach.part.is_none(),
        "`{}` is not a variable",
        reach.part.unwrap_or_default()
    );
    let geometry = || {
        reach.geometry.ok_or_else(|| {
            tritonia_core::Error::new(format_args!(
                "`{name}` needs a domain, and there is none here"
            ))
        })
    };
    let (first, axes) = (&arguments[0], &reach.axes[..]);
    match name {
        "grad" => gradient(first, axes),
        "div" => divergence(first, axes),
        "laplacian" => divergence(&gradient(first, axes)?, axes),
        "dot" => first.dot(&arguments[1]),
        "vector" => Tree::vector(arguments),
        "jump" => Sides::new(&geometry()?.steps())?.jump(first),
        "integral" => {
            ensure!(
                reach.part.is_some() || !first.uses_normal(),
                "this uses the normal, which only the boundary has"
            );
            ensure!(
                !first.contains(&|node| matches!(node, Node::Integral)),
                "an integral cannot hold another: name all its variables in one"
            );
            let rule = Arc::new(Payload::Rule(geometry()?.rule(axes, reach.part)?));
            first.each_real(&|own| {
                Tree::joined(Node::Integral, vec![own.clone()], Some(rule.clone()))
            })
        }
        "complex" => Tree::complex([first.clone(), arguments[1].clone()]),
        "re" => first.each_number(&|[real, _]| Ok(real)),
        "im" => first.each_number(&|[_, imaginary]| Ok(imaginary)),
        "arg" => first.each_number(&|[real, imaginary]| Tree::call("atan2", [imaginary, real])),
        _ => first
            .each_number(&|[real, imaginary]| Tree::complex([real, Tree::call("-", [imaginary])?])),
    }
}

/// Adds a last axis.
fn gradient(of: &Tree, axes: &[usize]) -> Result<Tree> {
    Tree::vector(match of.components() {
        Some(all) => all.iter().map(|own| gradient(own, axes)).collect::<Result<_>>()?,
        None => axes.iter().map(|&axis| of.derivative(axis)).collect::<Result<_>>()?,
    })
}

/// Takes away the last axis.
fn divergence(of: &Tree, axes: &[usize]) -> Result<Tree> {
    let Some(all) = of.components() else {
        bail!("`div` takes a vector, such as k*grad(u) or vector(u, v)")
    };
    if all[0].components().is_some() {
        return Tree::vector(all.iter().map(|row| divergence(row, axes)).collect::<Result<_>>()?);
    }
    ensure!(
        all.len() == axes.len(),
        "this vector has {} components, for {} variables",
        all.len(),
        axes.len()
    );
    Tree::new(
        Node::Sum,
        all.iter().zip(axes).map(|(own, &axis)| own.derivative(axis)).collect::<Result<_>>()?,
    )
}
