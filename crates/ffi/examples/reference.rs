//! Writes models to a folder, with what Rust computes from them, for the C and Fortran tests.
//!
//! An array is `MODEL.NAME`: its elements as f64, row-major, in this machine's byte order.

use std::path::PathBuf;

use tritonia::nn::{self, Activation, Blueprint, Context, Conv, Linear, Module, Sequential};
use tritonia::optim::{Adam, Optimiser};
use tritonia::physics::atoms::{Ace, Cell, Evaluator, Painn, Potential, RadialBasis, Structure};
use tritonia::{DType, Input, Program, Result, Rng, Tensor, grad, jacobian, jvp, loss};

struct Folder(PathBuf);

impl Folder {
    fn write(&self, model: &str, name: &str, tensor: &Tensor) -> Result<()> {
        let values = tensor.cast(DType::F64).to_vec::<f64>()?;
        Ok(std::fs::write(self.0.join(format!("{model}.{name}")), bytemuck::cast_slice(&values))?)
    }

    /// A model of one input and one output, with its derivatives and three steps of training.
    fn write_case(&self, name: &str, model: &Sequential, x: &Tensor, rng: &mut Rng) -> Result<()> {
        let mut program = Program::trace(model, &[Input::like("x", x).free(0, "batch")])?;
        program.save(self.0.join(format!("{name}.safetensors")))?;
        let run =
            |program: &Program, x: &Tensor| Ok(program.run(std::slice::from_ref(x))?.remove(0));
        let f = |x: &Tensor| -> Result<Tensor> { run(&program, x) };
        let y = f(x)?;
        let (upstream, direction) =
            (rng.normal(y.shape(), y.dtype()), rng.normal(x.shape(), x.dtype()));
        let weighted =
            |program: &Program, _: &mut Context| Ok((run(program, x)? * &upstream).sum());
        let by_parameters = nn::gradients(&program, &mut Context::inference(), weighted)?.1;
        let of_sample = |sample| jacobian(&x.slice_by(0, sample, 1, 1), f);
        let jacobians = (0..x.shape()[0]).map(of_sample).collect::<Result<Vec<_>>>()?;
        for (array, tensor) in [
            ("vjp", &grad(x, |x| Ok((f(x)? * &upstream).sum()))?),
            ("jvp", &jvp(x, &direction, f)?.1),
            ("jacobian", &Tensor::concat(&jacobians, 0)),
            ("parameters", &program.flat_parameters()?),
            ("parameter_gradient", &by_parameters.flat()?),
            ("x", x),
            ("y", &y),
            ("upstream", &upstream),
            ("direction", &direction),
        ] {
            self.write(name, array, tensor)?;
        }
        let mut optimiser = Optimiser::new(Adam::new(), 0.01);
        for _ in 0..3 {
            optimiser.step(&mut program, |program, _| loss::mse(&run(program, x)?, &upstream))?;
        }
        self.write(name, "trained", &program.flat_parameters()?)
    }

    /// Two inputs, of which one holds indices, and two outputs.
    fn write_pair(&self, rng: &mut Rng) -> Result<()> {
        let x = rng.normal([5, 4], DType::F64);
        let picks = Tensor::vector(&[3i64, 0, 3]);
        let inputs = [Input::like("x", &x).free(0, "batch"), Input::like("picks", &picks)];
        let program = Program::trace_with(&(), &inputs, |_, inputs, _| {
            Ok(vec![inputs[0].take(1, &inputs[1]).sin(), inputs[0].square().sum_over(1)])
        })?;
        let program = program.name_outputs(["picked", "norm"])?;
        program.save(self.0.join("pair.safetensors"))?;
        let outputs = program.run(&[x.clone(), picks])?;
        self.write("pair", "x", &x)?;
        self.write("pair", "picked", &outputs[0])?;
        self.write("pair", "norm", &outputs[1])
    }

    /// Five atoms in a slab that repeats along the first two vectors of a skewed cell.
    fn write_potential(&self, rng: &mut Rng) -> Result<()> {
        let cell = [[4.0, 0.0, 0.0], [0.7, 4.4, 0.0], [0.3, 0.5, 5.0]];
        let positions =
            [[0.1, 0.2, 0.3], [1.5, 0.4, 1.0], [3.2, 2.0, 0.1], [0.9, 3.6, 2.2], [2.4, 2.5, 4.6]];
        let slab = Structure::new([1, 8, 1, 6, 8], positions)?;
        let slab = slab.with_cell(Cell::new(cell, [true, true, false])?);
        let painn = Painn::new(RadialBasis::bessel(3.0, 4)?).features(6).layers(2);
        let potential = Potential::new(&painn, [&slab], DType::F64, rng)?;
        potential.save(self.0.join("slab.safetensors"))?;
        // As the library does. A single call sums the neighbours in another order.
        let found = Evaluator::new(potential, 0.0)?.evaluate(&slab, false)?.clone();
        let arrays = [
            ("cell", Tensor::matrix(&cell)),
            ("positions", Tensor::matrix(&positions)),
            ("atom_energies", Tensor::vector(found.atom_energies())),
            ("forces", Tensor::matrix(found.forces())),
            ("virial", Tensor::matrix(&found.virial())),
            ("stress", Tensor::matrix(&found.stress().unwrap_or_default())),
        ];
        arrays.iter().try_for_each(|(name, array)| self.write("slab", name, array))?;

        let cluster = Structure::new([1, 8, 1, 6, 8], positions)?;
        let ace = Ace::new(RadialBasis::bessel(6.0, 4)?).features(4).degree(2);
        let mut local = Potential::new(&ace, [&cluster], DType::F64, rng)?;
        local.calibrate(&[&cluster], &[])?;
        local.save(self.0.join("cluster.safetensors"))?;
        let found = Evaluator::new(local, 0.0)?.evaluate(&cluster, false)?.clone();
        self.write("cluster", "forces", &Tensor::matrix(found.forces()))?;
        let uncertainties = Tensor::vector(found.uncertainties().unwrap_or_default());
        self.write("cluster", "uncertainties", &uncertainties)
    }
}

fn main() -> Result<()> {
    let folder = Folder(std::env::args_os().nth(1).unwrap_or_default().into());
    let rng = &mut Rng::new(7);
    let dense = (Sequential::blueprint().then(Linear::blueprint(9)))
        .then(Activation::Tanh)
        .then(Linear::blueprint(3))
        .build([5, 7], DType::F32, rng)?;
    folder.write_case("dense", &dense, &rng.normal([5, 7], DType::F32), rng)?;
    let shape = [6, 2, 3, 4, 5];
    let grid = (Sequential::blueprint().then(Conv::blueprint(7, [1, 3, 2])))
        .then(Activation::Softplus)
        .build(shape, DType::F64, rng)?;
    folder.write_case("grid", &grid, &rng.normal(shape, DType::F64), rng)?;
    folder.write_pair(rng)?;
    folder.write_potential(rng)
}
