//! Complex numbers and vectors. A tree has them only at its top, above their real parts, so nothing
//! but the parser and the terms of a problem need know of them.

use std::f64::consts::{FRAC_PI_2, LN_10};

use tritonia_core::{Result, bail, ensure};

use super::tree::{Node, Tree};

type Pair = [Tree; 2];

fn call<const N: usize>(name: &str, operands: [&Tree; N]) -> Result<Tree> {
    Tree::call(name, operands.map(Tree::clone))
}

/// A product that leaves out 0 and 1, so that `i*u` does not seem to depend on both parts twice.
fn product(a: &Tree, b: &Tree) -> Result<Tree> {
    match (a.as_number(), b.as_number()) {
        (Some(0.0), _) | (_, Some(1.0)) => Ok(a.clone()),
        (_, Some(0.0)) | (Some(1.0), _) => Ok(b.clone()),
        _ => a.times(b),
    }
}

fn sum(terms: impl IntoIterator<Item = Tree>) -> Result<Tree> {
    let mut terms = Vec::from_iter(terms.into_iter().filter(|term| term.as_number() != Some(0.0)));
    match terms.len() {
        0 => Ok(Tree::number(0.0)),
        1 => Ok(terms.remove(0)),
        _ => Tree::new(Node::Sum, terms),
    }
}

fn multiplied([a, b]: &Pair, [c, d]: &Pair) -> Result<Pair> {
    Ok([
        sum([product(a, c)?, call("-", [&product(b, d)?])?])?,
        sum([product(a, d)?, product(b, c)?])?,
    ])
}

fn square([a, b]: &Pair) -> Result<Tree> {
    sum([product(a, a)?, product(b, b)?])
}

fn divided(above: &Pair, below: &Pair) -> Result<Pair> {
    let ([a, b], by) = match below[1].as_number() {
        Some(0.0) => (above.clone(), below[0].clone()),
        _ => (multiplied(above, &[below[0].clone(), call("-", [&below[1]])?])?, square(below)?),
    };
    let part =
        |own: Tree| if own.as_number() == Some(0.0) { Ok(own) } else { call("/", [&own, &by]) };
    Ok([part(a)?, part(b)?])
}

fn exponential([a, b]: &Pair) -> Result<Pair> {
    let size = call("exp", [a])?;
    Ok([product(&size, &call("cos", [b])?)?, product(&size, &call("sin", [b])?)?])
}

fn logarithm(z: &Pair) -> Result<Pair> {
    Ok([call("log", [&square(z)?])?.times(&Tree::number(0.5))?, call("atan2", [&z[1], &z[0]])?])
}

fn power(base: &Pair, exponent: &Pair) -> Result<Pair> {
    match exponent.each_ref().map(Tree::as_number) {
        [Some(whole), Some(0.0)] if whole.fract() == 0.0 && whole.abs() <= 8.0 => {
            let one = [1.0, 0.0].map(Tree::number);
            let all =
                (0..whole.abs() as usize).try_fold(one.clone(), |all, _| multiplied(&all, base))?;
            if whole < 0.0 { divided(&one, &all) } else { Ok(all) }
        }
        _ => exponential(&multiplied(&logarithm(base)?, exponent)?),
    }
}

/// A function of complex operands.
fn complex_call(name: &str, operands: &[Pair]) -> Result<Pair> {
    let z @ [a, b] = &operands[0];
    let of = |[first, second]: [&str; 2]| product(&call(first, [a])?, &call(second, [b])?);
    let ratio = |[above, below]: [&str; 2]| {
        divided(&complex_call(above, operands)?, &complex_call(below, operands)?)
    };
    Ok(match name {
        "-" => [call("-", [a])?, call("-", [b])?],
        "*" => multiplied(z, &operands[1])?,
        "/" => divided(z, &operands[1])?,
        "^" => power(z, &operands[1])?,
        "sqrt" => power(z, &[0.5, 0.0].map(Tree::number))?,
        "exp" => exponential(z)?,
        "log" | "ln" => logarithm(z)?,
        "log10" => divided(&logarithm(z)?, &[LN_10, 0.0].map(Tree::number))?,
        "abs" => [call("modulus", [&square(z)?])?, Tree::number(0.0)],
        "sin" => [of(["sin", "cosh"])?, of(["cos", "sinh"])?],
        "cos" => complex_call("sin", &[[a.clone().plus(Tree::number(FRAC_PI_2))?, b.clone()]])?,
        "sinh" => [of(["sinh", "cos"])?, of(["cosh", "sin"])?],
        "cosh" => [of(["cosh", "cos"])?, of(["sinh", "sin"])?],
        "tan" => ratio(["sin", "cos"])?,
        "tanh" => ratio(["sinh", "cosh"])?,
        "sech" => divided(&[1.0, 0.0].map(Tree::number), &complex_call("cosh", operands)?)?,
        _ => bail!("`{name}` takes real numbers, and this is complex: use re, im or abs"),
    })
}

impl Tree {
    pub fn complex([real, imaginary]: Pair) -> Result<Self> {
        ensure!(
            !real.is_compound() && !imaginary.is_compound(),
            "the parts of a complex number are real"
        );
        if imaginary.as_number() == Some(0.0) {
            Ok(real)
        } else {
            Self::joined(Node::Complex, vec![real, imaginary], None)
        }
    }

    pub fn vector(components: Vec<Self>) -> Result<Self> {
        Self::joined(Node::Vector, components, None)
    }

    pub fn is_compound(&self) -> bool {
        matches!(self.node(), Node::Complex | Node::Vector)
    }

    pub(super) fn components(&self) -> Option<&[Self]> {
        matches!(self.node(), Node::Vector).then(|| self.operands())
    }

    /// The real and the imaginary part of a number.
    pub fn pair(&self) -> Pair {
        match (self.node(), self.operands()) {
            (Node::Complex, [real, imaginary]) => [real.clone(), imaginary.clone()],
            _ => [self.clone(), Self::number(0.0)],
        }
    }

    /// Its real numbers, each with what tells it from the others, such as `_2_im`.
    pub fn reals(&self) -> Vec<(String, Self)> {
        let within = |(label, part): (String, &Self)| {
            part.reals().into_iter().map(move |(rest, own)| (format!("_{label}{rest}"), own))
        };
        match self.node() {
            Node::Complex => ["re", "im"]
                .map(String::from)
                .into_iter()
                .zip(self.operands())
                .flat_map(within)
                .collect(),
            Node::Vector => {
                (1..).map(|n: usize| n.to_string()).zip(self.operands()).flat_map(within).collect()
            }
            _ => vec![(String::new(), self.clone())],
        }
    }

    /// Applies a map of real numbers to each of them.
    pub(super) fn each_real(&self, map: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        match self.node() {
            Node::Complex => Self::complex([map(&self.operands()[0])?, map(&self.operands()[1])?]),
            Node::Vector => Self::vector(
                self.operands().iter().map(|own| own.each_real(map)).collect::<Result<_>>()?,
            ),
            _ => map(self),
        }
    }

    /// Applies a map of numbers to each component of a vector, or to the number itself.
    pub(super) fn each_number(&self, map: &dyn Fn(Pair) -> Result<Self>) -> Result<Self> {
        match self.components() {
            Some(all) => {
                Self::vector(all.iter().map(|own| own.each_number(map)).collect::<Result<_>>()?)
            }
            None => map(self.pair()),
        }
    }

    /// The sum of products over the last axis of this and the first of `other`.
    pub(super) fn dot(&self, other: &Self) -> Result<Self> {
        let (Some(own), Some(others)) = (self.components(), other.components()) else {
            bail!("`dot` takes two vectors")
        };
        if own[0].components().is_some() {
            return Self::vector(own.iter().map(|row| row.dot(other)).collect::<Result<_>>()?);
        }
        ensure!(
            own.len() == others.len(),
            "these vectors have {} and {} components",
            own.len(),
            others.len()
        );
        Self::new(
            Node::Sum,
            own.iter().zip(others).map(|(a, b)| a.times(b)).collect::<Result<_>>()?,
        )
    }

    /// A node some of whose operands are complex or vectors.
    pub(super) fn lifted(node: Node, operands: &[Self]) -> Result<Self> {
        let name = if let Node::Call(function) = node { function.name } else { "" };
        let is_real = |all: &[Self]| !all.iter().any(Self::is_compound);
        match node {
            Node::At => {
                ensure!(is_real(&operands[1..]), "a place must be real numbers");
            }
            Node::Choice => {
                ensure!(is_real(&operands[..1]), "the first argument of `if` must be a comparison");
            }
            _ => {}
        }
        if let Some(count) = operands.iter().find_map(|own| own.components().map(<[_]>::len)) {
            let vectors = operands.iter().filter(|own| own.components().is_some()).count();
            let is_linear = matches!(name, "" | "-")
                || name == "*" && vectors == 1
                || name == "/" && operands[1].components().is_none();
            ensure!(
                is_linear,
                "`{name}` takes numbers, and this is a vector: multiply vectors with dot(a, b)"
            );
            let component = |n: usize| {
                let own = operands.iter().map(|own| match own.components() {
                    Some(all) if all.len() == count => Ok(all[n].clone()),
                    Some(all) => bail!("these vectors have {count} and {} components", all.len()),
                    None if matches!(node, Node::Sum) && own.as_number() != Some(0.0) => {
                        bail!("this adds a number to a vector")
                    }
                    None => Ok(own.clone()),
                });
                Self::new(node, own.collect::<Result<_>>()?)
            };
            return Self::vector((0..count).map(component).collect::<Result<_>>()?);
        }
        let pairs = Vec::from_iter(operands.iter().map(Self::pair));
        let part = |part: usize| {
            let is_shared = |n: usize| matches!((node, n), (Node::At, 1..) | (Node::Choice, 0));
            let own = pairs
                .iter()
                .enumerate()
                .map(|(n, pair)| pair[if is_shared(n) { 0 } else { part }].clone());
            if let Node::Sum = node { sum(own) } else { Self::new(node, own.collect()) }
        };
        Self::complex(if name.is_empty() {
            [part(0)?, part(1)?]
        } else {
            complex_call(name, &pairs)?
        })
    }
}
