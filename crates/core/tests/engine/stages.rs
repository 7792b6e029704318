//! The stages of message passing and of pooled grids, against the interpreter.

use tritonia_core::internal::{Mode, with_fixed_shape, with_mode};
use tritonia_core::{
    Axes, Convolution, DType, Result, Rng, Tensor, Window, compile, grad, value_and_grad,
};

use crate::support::{
    assert_as_interpreted, assert_fails, assert_same_bits_on_any_threads, kernels, normal, values,
};

struct Cloud {
    positions: Tensor,
    source: Tensor,
    target: Tensor,
}

impl Cloud {
    /// Each edge comes from one of the next `reach` atoms.
    fn new(atoms: usize, edges: usize, reach: usize, rng: &mut Rng) -> Self {
        let target: Vec<_> = (0..edges).map(|edge| edge * atoms / edges).collect();
        let source = target.iter().map(|atom| (atom + 1 + rng.below(reach)) % atoms).collect();
        let [source, target] = [source, target]
            .map(|ends| Tensor::vector(&ends.into_iter().map(|at| at as i64).collect::<Vec<_>>()));
        Self { positions: normal(rng, &[atoms, 3]), source, target }
    }

    fn forces(&self, weights: &[Tensor]) -> Result<Tensor> {
        let Self { positions, source, target } = self;
        grad(positions, |positions| {
            let offsets = positions.take(0, source) - positions.take(0, target);
            let distance = offsets.square().sum_over(Axes::keep(1)).sqrt();
            let basis = (-(distance - Tensor::linspace(0.0, 3.0, 4, DType::F64)).square()).exp();
            let mut h = Tensor::ones([positions.dim(0), weights[1].dim(0)], DType::F64);
            for _ in 0..2 {
                let z = basis.matmul(&weights[0]);
                let messages = h.take(0, source) * (z.sigmoid() * z).matmul(&weights[1]);
                h = messages.scatter_add(0, target, h.dim(0)).matmul(&weights[1]).tanh() + h;
            }
            Ok(h.square().sum())
        })
    }

    fn step(&self, weights: &Vec<Tensor>) -> Result<Vec<Tensor>> {
        grad(weights, |weights| Ok(self.forces(weights)?.square().mean()))
    }
}

fn filters(rng: &mut Rng) -> Vec<Tensor> {
    [[4, 9], [9, 9]].map(|shape| with_fixed_shape(normal(rng, &shape) * 0.2)).into()
}

#[test]
fn training_on_forces_scatters_within_its_tiles() -> Result<()> {
    let mut rng = Rng::new(0);
    let weights = filters(&mut rng);
    for (atoms, edges, reach) in [(5, 0, 4), (5, 3, 4), (150, 1203, 9), (150, 1203, 149)] {
        let cloud = Cloud::new(atoms, edges, reach, &mut rng);
        assert_as_interpreted(|| cloud.step(&weights), 1e-11, &format!("{edges} edges, {reach}"));
        assert_same_bits_on_any_threads(|| cloud.step(&weights));
    }
    let cloud = Cloud::new(150, 1203, 9, &mut rng);
    assert!(!kernels(|| cloud.step(&weights))?.contains("scatter"));
    assert!(kernels(|| cloud.forces(&weights))?.contains("scatter"));
    Ok(())
}

#[test]
fn forces_with_a_virial_are_no_training() -> Result<()> {
    let mut rng = Rng::new(2);
    let (weights, cloud) = (filters(&mut rng), Cloud::new(150, 1203, 9, &mut rng));
    let vectors = normal(&mut rng, &[1203, 4]);
    // The virial is a product summed over the edges, as a gradient by weights is.
    let respond = || {
        compile(|| {
            let slopes = grad(&vectors, |vectors| Ok(vectors.matmul(&weights[0]).tanh().sum()))?;
            let forces = slopes.scatter_add(0, &cloud.target, cloud.positions.dim(0));
            Ok(vec![forces, vectors.transpose().matmul(&slopes)])
        })
    };
    assert!(kernels(|| with_mode(Mode::Inference, respond))?.contains("scatter"));
    assert!(!kernels(|| with_mode(Mode::Training, respond))?.contains("scatter"));
    Ok(())
}

#[test]
fn a_scatter_within_tiles_names_an_index_out_of_range() {
    let mut rng = Rng::new(1);
    let (x, weight) = (normal(&mut rng, &[5000, 4]), filters(&mut rng).remove(0));
    for wrong in [7, -1] {
        let mut indices = vec![3i64; 5000];
        indices[4321] = wrong;
        let indices = Tensor::vector(&indices);
        let step = compile(|| {
            let h = x.matmul(&weight).tanh();
            Ok((h.scatter_add(0, &indices, 7), x.transpose().matmul(&h)))
        });
        assert_fails(step, &[&format!("index {wrong}"), "length 7"]);
    }
}

#[test]
fn planes_around_a_pool_match_the_interpreter() -> Result<()> {
    let mut rng = Rng::new(2);
    for (batch, side) in [(0, 4), (1, 60), (3, 5), (3, 41)] {
        let x = normal(&mut rng, &[batch, 1, side, side]);
        let shapes: [&[usize]; 4] = [&[5, 1, 1, 1], &[5, 1, 1], &[side, 1], &[batch, 1, 1, 1]];
        let weights = shapes.map(|shape| normal(&mut rng, shape)).to_vec();
        let step = || {
            let (loss, gradients) = value_and_grad(&weights, |weights| {
                let h = (x.conv(&weights[0], &Convolution::new()) + &weights[1]) * &weights[2];
                let largest = h.relu().max_pool(&Window::new(2));
                let mean = (h.tanh() + &weights[3]).avg_pool(&Window::new(2));
                Ok((largest * &mean - mean.mean_over(Axes::keep(-1))).square().sum())
            })?;
            Ok([vec![loss], gradients].concat())
        };
        assert_as_interpreted(step, 1e-11, &format!("{batch} of side {side}"));
        assert_same_bits_on_any_threads(step);
    }
    let (x, bias) = (normal(&mut rng, &[2, 6, 200, 200]), normal(&mut rng, &[6, 1, 1]));
    let table = kernels(|| compile(|| Ok(vec![(&x + &bias).relu().avg_pool(&Window::new(2))])))?;
    assert!(table.contains("averagepool [1, 1, 200, 200]"), "{table}");
    Ok(())
}

#[test]
fn subnormals_survive_outside_a_gradient_by_weights() -> Result<()> {
    let mut rng = Rng::new(3);
    let (cloud, weights) = (Cloud::new(150, 1203, 9, &mut rng), filters(&mut rng));
    cloud.step(&weights)?;
    let tiny = std::hint::black_box(f64::MIN_POSITIVE) / 4.0;
    let (x, identity) =
        (Tensor::new(&vec![tiny; 80_000], [40_000, 2])?, Tensor::eye(2, DType::F64));
    let y = compile(|| Ok((x.matmul(&identity) * 2).tanh()))?;
    assert!(values(&y).iter().all(|y| y.to_bits() == f64::MIN_POSITIVE.to_bits() / 2));
    Ok(())
}

#[test]
fn a_fused_loop_looks_up_its_own_rows() -> Result<()> {
    let mut rng = Rng::new(4);
    for (count, width) in [(0, 8), (1, 8), (301, 9), (77, 64), (5, 1500)] {
        let table = with_fixed_shape(normal(&mut rng, &[7, width]));
        let (indices, other) = (rng.integers([count + 1], 6), normal(&mut rng, &[count, width]));
        let pick = |shift: i64| {
            compile(|| {
                let rows = table.slice(0, 1..).take(0, &(&indices + shift).slice(0, 1..));
                Ok(vec![rows.tanh() * &other + rows])
            })
        };
        assert_as_interpreted(|| pick(0), 1e-14, "the rows");
        assert_same_bits_on_any_threads(|| pick(0));
        if count > 0 {
            assert!(kernels(|| pick(0))?.contains("1 looked up"));
            assert_fails(pick(6), &["out of range", "length 6"]);
            assert_fails(pick(-6), &["index -", "out of range"]);
        }
    }
    Ok(())
}
