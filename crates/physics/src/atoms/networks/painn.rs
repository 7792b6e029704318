//! PaiNN.
//!
//! Where the paper splits one wide layer's result in three, this has three layers, so that no
//! gradient has to be put together from slices. Parts that cannot reach the energy are left out:
//! the first layer has no vectors to send, and the last has no use for new ones.

use tritonia_core::{Result, Tensor};
use tritonia_learn::nn::{Linear, Module};

use super::{Design, Edges, Interactions, LayerMaker, RadialBasis, architecture, silu};

/// Softens the norm of a vector, which has no derivative at 0, where every atom of a symmetric
/// crystal is.
const SOFTENING: f64 = 1e-2;

/// The polarisable atom interaction network of Schütt, Unke and Gastegger (2021). Each feature has
/// a vector that turns with the structure, so that messages carry angles too.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Painn(Design);

architecture!(Painn, Layers);

type Layers = Vec<Layer>;

#[derive(Clone, Debug, Module)]
struct Layer {
    message: Message,
    update: Update,
}

#[derive(Clone, Debug, Module)]
struct Message {
    hidden: Linear,
    scalars: Channel,
    directions: Channel,
    vectors: Option<Channel>,
}

/// A factor for each edge and feature: a function of the sender times one of the distance.
#[derive(Clone, Debug, Module)]
struct Channel {
    sender: Linear,
    filter: Linear,
}

#[derive(Clone, Debug, Module)]
struct Update {
    u: Linear,
    v: Linear,
    hidden: Linear,
    lengths: Linear,
    scalars: Linear,
    products: Linear,
    vectors: Option<Linear>,
}

/// `[atoms, features]` and `[atoms, 3, features]`.
type Features = (Tensor, Tensor);

impl Interactions for Layers {
    fn new(&Design { basis, features, layers }: &Design, parts: &mut LayerMaker) -> Result<Self> {
        let layer = |number| {
            Ok(Layer {
                message: Message::new(basis.size() + 1, features, number > 0, parts)?,
                update: Update::new(features, number + 1 < layers, parts)?,
            })
        };
        (0..layers).map(layer).collect()
    }

    fn apply(&self, mut scalars: Tensor, edges: &Edges) -> Result<Tensor> {
        // The last column gives the filters a bias that fades with them.
        let radial = Tensor::concat([&(&edges.functions * &edges.weights), &edges.weights], 1);
        let mut vectors = None;
        for Layer { message, update } in self {
            let received = message.apply(&scalars, vectors.as_ref(), &radial, edges)?;
            let updated = update.apply(received)?;
            (scalars, vectors) = (updated.0, Some(updated.1));
        }
        Ok(scalars)
    }
}

impl Message {
    fn new(
        radial: usize,
        features: usize,
        has_vectors: bool,
        parts: &mut LayerMaker,
    ) -> Result<Self> {
        let hidden = parts.linear(features, features, true)?;
        let mut channel = || -> Result<_> {
            let sender = parts.linear(features, features, true)?;
            Ok(Channel { sender, filter: parts.linear(radial, features, false)? })
        };
        let (scalars, directions) = (channel()?, channel()?);
        Ok(Self { hidden, scalars, directions, vectors: has_vectors.then(channel).transpose()? })
    }

    fn apply(
        &self,
        scalars: &Tensor,
        vectors: Option<&Tensor>,
        radial: &Tensor,
        edges: &Edges,
    ) -> Result<Features> {
        let hidden = silu(&self.hidden.apply(scalars)?);
        let factors = |Channel { sender, filter }: &Channel| -> Result<_> {
            Ok(edges.send(&sender.apply(&hidden)?) * filter.apply(radial)?)
        };
        let scalars = scalars + edges.receive(&factors(&self.scalars)?);
        let new = edges.directions.outer(&factors(&self.directions)?);
        let Some((old, Channel { sender, filter })) = vectors.zip(self.vectors.as_ref()) else {
            return Ok((scalars, edges.receive(&new)));
        };
        // Scaled while they are still on the atoms, which are far fewer than the edges.
        let sent = edges.send(&(old * sender.apply(&hidden)?.unsqueeze(1)));
        Ok((scalars, old + edges.receive(&(new + sent * filter.apply(radial)?.unsqueeze(1)))))
    }
}

impl Update {
    fn new(features: usize, has_vectors: bool, parts: &mut LayerMaker) -> Result<Self> {
        let mut square = |bias| parts.linear(features, features, bias);
        Ok(Self {
            u: square(false)?,
            v: square(false)?,
            hidden: square(true)?,
            lengths: square(false)?,
            scalars: square(true)?,
            products: square(true)?,
            vectors: has_vectors.then(|| square(true)).transpose()?,
        })
    }

    fn apply(&self, (scalars, mut vectors): Features) -> Result<Features> {
        let (u, v) = (self.u.apply(&vectors)?, self.v.apply(&vectors)?);
        let lengths = (v.square().sum_over(1) + SOFTENING).sqrt();
        let hidden = silu(&(self.hidden.apply(&scalars)? + self.lengths.apply(&lengths)?));
        let products = (&u * v).sum_over(1) * self.products.apply(&hidden)?;
        if let Some(gate) = &self.vectors {
            vectors += u * gate.apply(&hidden)?.unsqueeze(1);
        }
        Ok((scalars + self.scalars.apply(&hidden)? + products, vectors))
    }
}
