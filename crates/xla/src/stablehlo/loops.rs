//! Loops.

use tritonia_ir::DType;
use tritonia_ir::graph::{Op, Scan, Type};

use super::{Emitter, Operand};
use crate::mlir::{Array, Combiner, Element};

/// Whether a loop's steps may come to repeat themselves, as those of one that ends on a condition
/// do. Looking for that costs time in each step.
fn may_idle(scan: &Scan) -> bool {
    let body = &scan.body;
    body.inputs[..scan.carried + scan.sliced].iter().any(|ty| ty.dtype == DType::Bool)
        || body.outputs[..scan.carried].iter().any(|&next| body[next].op == Op::Select)
}

fn item<'b>(sequence: Array<'b>, position: Array<'b>) -> Array<'b> {
    sequence.at(0, position).regroup(0..1, &[])
}

impl<'b> Emitter<'b> {
    /// Whether the parts that count have the same bits.
    fn are_same(&self, old: &[Array<'b>], new: &[Array<'b>], types: &[Type]) -> Array<'b> {
        let pairs = old.iter().zip(new).zip(types).map(|((old, new), ty)| {
            let is_same = Operand(old.bits().is("EQ", new.bits()), ty);
            self.masked(is_same, &Vec::from_iter(0..ty.rank()), 1.0).reduce_all(Combiner::Min)
        });
        pairs.fold(self.builder.number(1.0, Element::Bool), |all, own| all & own)
    }

    pub(super) fn scan(
        &self,
        scan: &Scan,
        x: &[Operand<'_, 'b>],
        types: &[Type],
    ) -> Vec<Array<'b>> {
        let (builder, length, body) = (self.builder, self.room(&scan.length), &scan.body);
        let x = Vec::from_iter(x.iter().map(|own| own.0));
        let (first, rest) = x.split_at(scan.carried);
        let (sequences, whole) = rest.split_at(scan.sliced);
        let zeros = |ty: &Type| builder.full(0.0, &self.type_of(ty));
        let stacks = Vec::from_iter(types[scan.carried..].iter().map(zeros));
        if length == 0 {
            return [first, &stacks].concat();
        }
        let position = |number| {
            if scan.reverse { builder.integer(length as i64 - 1) - number } else { number }
        };
        let items =
            |number| Vec::from_iter(sequences.iter().map(|&own| item(own, position(number))));
        // It gives the state, the step's results and the status.
        let step = |state: &[Array<'b>], items: &[Array<'b>], status| {
            self.status.set(status);
            let inputs = [state, items, whole].concat();
            let mut results = self.graph(body, &|number| inputs[number]);
            results.push(self.status.get());
            results
        };
        // The loop carries the state, the stacks and the status. To skip steps, it then has whether
        // the next one is new, and the results of the last.
        let (carried, status) = (scan.carried, types.len());
        let (skips, can_end) = (may_idle(scan), scan.sliced == 0 && stacks.is_empty());
        let mut all = [first, &stacks, &[self.status.get()]].concat();
        if skips {
            all.push(builder.number(1.0, Element::Bool));
            all.extend(body.output_types().skip(carried).map(zeros));
        }
        let flag = (skips && can_end).then_some(status + 1);
        let mut all = builder.repeat((length, flag), &all, |number, all| {
            let (state, own) = (&all[..carried], items(number));
            let compute = || step(state, &own, all[status]);
            let results = match skips && !can_end {
                true => builder.unless(
                    !all[status + 1],
                    &[state, &all[status + 2..], &[all[status]]].concat(),
                    compute,
                ),
                false => compute(),
            };
            let stacked = (carried..status)
                .map(|at| all[at].with_part(0, position(number), results[at].regroup(0..0, &[1])));
            let mut next =
                [&results[..carried], &Vec::from_iter(stacked), &[results[status]]].concat();
            if skips {
                let inputs = [&results[..carried], &items(number + 1)].concat();
                next.push(!self.are_same(&[state, &own].concat(), &inputs, &body.inputs));
                next.extend(&results[carried..status]);
            }
            next
        });
        self.status.set(all[status]);
        all.truncate(status);
        all
    }
}
