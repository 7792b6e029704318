//! Steps with sparse tensor products.

use tritonia_core::{Factor, Result, TensorProduct};

use super::Generator;
use crate::random_graphs::labelled::{Labelled, apart};

impl Generator {
    /// Along the rows, or along edges that gather from them and may scatter back.
    pub(super) fn tensor_product(&mut self, x: Labelled) -> Result<Labelled> {
        let rows = x.batch().unwrap_or(self.batches[0].clone());
        let edges = self.batches[usize::from(rows == self.batches[0])].clone();
        let mut others = x.factors();
        let [channels, components] = [(); 2].map(|()| self.take_fixed(&mut others));
        let (size, width, result) =
            (components.size.unwrap(), channels.size.unwrap(), self.between(1, 4));
        let x = x.arranged(&apart(&[rows.clone(), components, channels.clone()])).tensor.sin();
        let (table, plain) = (self.parameter(&[3, 2, width], 1.0), x.at(2, 0));
        let term = |own: &mut Self| {
            let places = [2, size, size, size].map(|limit| own.choices.below(limit));
            (own.choices.fraction() - 0.5, own.choices.below(result), places)
        };
        let terms = Vec::from_iter((0..7).map(|_| term(self)));
        let product = TensorProduct::new(result, &[2, size, size, size], terms)?;
        let along_edges = self.one_in(2);
        let mut items = if along_edges { edges } else { rows.clone() };
        let mut list = |limit| self.indices(std::slice::from_ref(&items.length), limit);
        let three = 3.into();
        let (kinds, senders, receivers) = (list(&three), list(&rows.length), list(&rows.length));
        let own = |x, list| if along_edges { Factor::rows(x, list) } else { Factor::from(x) };
        let factors = [
            Factor::rows(&table, &kinds),
            own(&x, &senders),
            own(&plain, &senders),
            own(&x, &receivers),
        ];
        let tensor = if self.one_in(2) {
            items = rows;
            product.scatter_add(&factors, &receivers, &items.length)
        } else {
            product.apply(&factors)
        };
        Ok(Labelled { tensor, axes: apart(&[items, self.fixed(result), channels]) })
    }
}
