//! The weights that a procedure meets as it runs: those of the models that it calls, and its own.

use std::sync::Arc;

use tritonia::nn::{Context, Model as _, Module, Param};
use tritonia::{Program, Result, Tensor};
use tritonia_core::ensure;
use tritonia_core::internal::{are_alike, are_same, bytes, from_bytes};
use tritonia_models::program::Found;

use super::session;
use crate::model::Model;
use crate::sharing::{Link, Shared};

#[derive(Default)]
pub(super) struct Weights {
    /// Each model that has been called, as a program that holds the tensors of `groups`.
    called: Vec<(Arc<Model>, Program)>,
    groups: Vec<Group>,
    own: Vec<(String, Param)>,
}

/// Weights that models share. Two models that are called may have one group in common.
struct Group {
    link: Link,
    params: Vec<(String, Param)>,
}

impl Weights {
    fn position(&self, shared: &Arc<Shared>) -> Option<usize> {
        self.groups.iter().position(|group| Arc::ptr_eq(&group.link.shared, shared))
    }

    fn meet(&mut self, model: &Arc<Model>) -> Result<usize> {
        if let Some(known) = self.called.iter().position(|(own, _)| Arc::ptr_eq(own, model)) {
            return Ok(known);
        }
        let (mut program, links) = model.shared_state();
        let mut state: Vec<_> =
            program.state().map(|(path, it)| (path.to_owned(), it.clone())).collect();
        let prefix = format!("network_{}", self.called.len() + 1);
        for link in links {
            let number = self.position(&link.shared).unwrap_or(self.groups.len());
            if number == self.groups.len() {
                // A copy of a model holds the same tensors, which a recording would take for one.
                let apart = |&position: &usize| {
                    let (path, mut param) = state[position].clone();
                    let old = param.value();
                    param.set(from_bytes(old.dtype(), &old.shape(), bytes(old)?)?);
                    Ok((format!("{prefix}.{path}"), param))
                };
                let params = link.positions.iter().map(apart).collect::<Result<_>>()?;
                self.groups.push(Group { link: link.clone(), params });
            }
            for (&position, (_, param)) in link.positions.iter().zip(&self.groups[number].params) {
                state[position].1.set(param.value().clone());
            }
        }
        let mut values = state.iter().map(|(_, param)| param.value());
        program
            .visit_mut(&mut |_, param| param.set(values.next().expect("it has them all").clone()));
        self.called.push((model.clone(), program));
        Ok(self.called.len() - 1)
    }

    /// All of them, with the updates that `context` holds.
    pub fn found(&self, context: &Context) -> Vec<Found> {
        let mut updates = Vec::new();
        for (_, program) in &self.called {
            let values = program.state().map(|(_, param)| (param.value(), context.latest(param)));
            updates.extend(values.filter(|(_, latest)| latest.is_traced()));
        }
        let found = |(path, param): &(String, Param)| {
            let update = updates.iter().rfind(|(old, _)| are_same(old, param.value()));
            Found {
                path: path.clone(),
                param: param.clone(),
                update: update.map(|it| it.1.clone()),
            }
        };
        self.groups.iter().flat_map(|group| &group.params).chain(&self.own).map(found).collect()
    }

    /// Where each group lies in the state of the program that has been traced.
    pub fn links(self, program: &Program) -> Vec<Link> {
        let position =
            |(wanted, _): &(String, Param)| program.state().position(|it| it.0 == wanted);
        let link = |Group { link, params }| {
            Some(link.moved_to(params.iter().map(position).collect::<Option<_>>()?))
        };
        self.groups.into_iter().filter_map(link).collect()
    }
}

pub(super) fn call(model: &Arc<Model>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    session::with(|session| {
        let number = session.weights.meet(model)?;
        session.weights.called[number].1.call(inputs, &mut session.context)
    })
}

pub(super) fn trainable(name: &str, first: Tensor) -> Result<Tensor> {
    ensure!(first.dtype().is_float(), Argument: "the parameter `{name}` must be real");
    ensure!(!name.is_empty(), Argument: "a parameter needs a name");
    session::with(|session| {
        let own = &mut session.weights.own;
        let known = own.iter().position(|(path, _)| path == name).unwrap_or_else(|| {
            own.push((name.into(), Param::new(first.clone())));
            own.len() - 1
        });
        let value = own[known].1.value();
        ensure!(are_alike(value, &first), Shape: "two parameters are named `{name}`");
        Ok(value.clone())
    })
}
