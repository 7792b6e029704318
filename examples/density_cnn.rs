//! A periodic 3-D network predicts the energy per atom of carbon cells from atomic densities.
//!
//! Grids have a fixed spacing, so their size follows the cell's, and one model serves a cell and
//! its supercell. The data is `example/msgpass_chemical/database.xyz` of
//! <https://github.com/nedtaylor/athena>, by Ned Taylor and the ATHENA contributors.

mod support;

use tritonia::data::{Arrays, Source, split_by_group};
use tritonia::formats::{Frame, read_xyz};
use tritonia::loss::Mse;
use tritonia::metric::{Metric, Rmse};
use tritonia::nn::{
    Activation, Blueprint, Context, Conv, Forward, Initialiser, Model, Module, Sequential,
};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::{Preprocessing, Scaling, Trainer};
use tritonia::{DType, Error, Pad, Padding, Result, Rng, Tensor};

/// The distance between grid points, in angstrom.
const SPACING: f64 = 0.4;
/// Each channel blurs the atoms by one of these widths, in angstrom. One sharp density would leave
/// the network to learn that direction does not matter, for which there are too few cells.
const WIDTHS: [f64; 4] = [0.3, 0.45, 0.6, 0.8];
/// Roughly each channel's value near an atom, which the network's input is centred on.
const TYPICAL: [f32; 4] = [0.35, 0.6, 0.85, 1.5];
const EPOCHS: usize = 40;

/// Atoms at `positions`, `[atoms, 3]`, in a periodic box with these `sides`.
struct Cell {
    sides: [f64; 3],
    positions: Tensor,
}

impl Cell {
    fn of(frame: &Frame) -> Result<Self> {
        let is_box = |cell: &[[f64; 3]; 3]| {
            (0..3).all(|i| {
                (0..3).all(|j| if i == j { cell[i][j] > 1.0 } else { cell[i][j].abs() < 1e-5 })
            })
        };
        let Some(cell) = frame.cell().filter(is_box) else {
            return Err(Error::new("every frame needs a `Lattice` along x, y and z"));
        };
        Ok(Self {
            sides: [0, 1, 2].map(|i| cell[i][i]),
            positions: Tensor::matrix(frame.positions()),
        })
    }

    /// The same crystal, described by 2 x 2 x 2 cells.
    fn supercell(&self) -> Self {
        let mut positions = self.positions.clone();
        for (axis, side) in (0..).zip(self.sides) {
            let moved = &positions + side * Tensor::eye(3, DType::F64).at(0, axis);
            positions = Tensor::concat([&positions, &moved], 0);
        }
        Self { sides: self.sides.map(|side| 2.0 * side), positions }
    }

    /// The sum of a Gaussian of this width on each atom, `[nx, ny, nz]`. A side holds a whole
    /// number of points, so the spacing is met only to the nearest point.
    fn density(&self, width: f64) -> Tensor {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let side = self.sides[axis];
            let points = (side / SPACING).round();
            let grid = Tensor::arange(points as usize, DType::F64) / points;
            let offsets = grid - self.positions.at(1, axis as isize).unsqueeze(1) / side;
            let images = (&offsets - offsets.round()).unsqueeze(2) + Tensor::vector(&[-1., 0., 1.]);
            (-0.5 * (images * (side / width)).square()).exp().sum_over(2)
        });
        // A Gaussian in space is the product of one along each axis.
        (x.unsqueeze(2) * y.unsqueeze(1)).permute([1, 2, 0]).matmul(&z)
    }

    /// The network's input, `[channels, nx, ny, nz]`.
    fn densities(&self) -> Tensor {
        Tensor::stack(&WIDTHS.map(|width| self.density(width)), 0).cast(DType::F32)
    }
}

/// The mean of a local energy, weighted by the sharpest density. A supercell has the same mean.
#[derive(Clone, Debug, Module)]
struct EnergyPerAtom {
    local: Sequential,
}

impl Forward for EnergyPerAtom {
    fn forward(&self, densities: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let centred = densities - Tensor::vector(&TYPICAL).reshape([WIDTHS.len(), 1, 1, 1]);
        let (energy, atoms) = (self.local.forward(&centred, cx)?, densities.slice(1, ..1));
        Ok((energy * &atoms).sum_over([2, 3, 4]) / atoms.sum_over([2, 3, 4]))
    }
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let frames = read_xyz(run.data("database.xyz")?)?;
    let cells = frames.iter().map(Cell::of).collect::<Result<Vec<_>>>()?;
    let per_atom = |frame: &Frame| Ok([(frame.number("energy")? / frame.len() as f64) as f32]);
    let energies = frames.iter().map(per_atom).collect::<Result<Vec<_>>>()?;
    let energies = Source::from(Tensor::matrix(&energies));
    let densities = Source::from_samples(cells.iter().map(Cell::densities))?;
    let data = Arrays::from_sources([densities], [energies.clone()])?;
    // Frames 2k and 2k + 1 share a cell, and some are equal, so a pair stays on one side.
    let (training, test) = split_by_group(&data, (0..cells.len()).map(|frame| frame / 2), 0.2, 0)?;

    let conv = |filters, side| {
        Conv::blueprint(filters, [side])
            .padding(Padding::Same)
            .padding_mode(Pad::Circular)
            .weight_initialiser(Initialiser::HE_NORMAL)
    };
    // Means over a cell vary far less than single points do, so the signal is amplified.
    let local = Sequential::blueprint()
        .then(Activation::Scale(3.0))
        .then(conv(8, 1))
        .then(Activation::Gelu)
        .then(conv(8, 3))
        .then(Activation::Gelu)
        .then(Conv::blueprint(1, [1]))
        .then(Activation::Scale(3.0))
        .build([1, WIDTHS.len(), 10, 10, 10], DType::F32, &mut Rng::new(0))?;
    let mut model = EnergyPerAtom { local };

    let scaling = Preprocessing::fit(&training, &[], &[Scaling::standard()], DType::F32)?;
    let optimiser = Optimiser::new(Adam::new(), 0.02).epoch_schedule(Cosine::new(EPOCHS as u64));
    let mut trainer =
        Trainer::new(Mse, optimiser).epochs(EPOCHS).batch_size(8).preprocessing(&scaling);
    trainer.fit(&mut model, &training)?;
    let model = scaling.around(model);

    let predict = |cell: &Cell| -> Result<Tensor> {
        Ok(model.call(&[cell.densities().unsqueeze(0)], &mut Context::inference())?.remove(0))
    };
    let (mut of_cells, mut of_supercells) = (vec![], vec![]);
    for &frame in test.samples() {
        of_cells.push(predict(&cells[frame])?);
        of_supercells.push(predict(&cells[frame].supercell())?);
    }
    let (of_cells, of_supercells) =
        (Tensor::concat(&of_cells, 0), Tensor::concat(&of_supercells, 0));
    let truth = energies.take(test.samples())?;
    run.report(&[
        ("test_rmse", Rmse.measure(&of_cells, &truth)?),
        ("mean_baseline_rmse", support::rmse_of_mean(&energies.take(training.samples())?, &truth)?),
        ("cell_energy_per_atom", of_cells.at(0, 0).item()?),
        ("supercell_energy_per_atom", of_supercells.at(0, 0).item()?),
        ("supercell_rms_difference", Rmse.measure(&of_supercells, &of_cells)?),
    ])
}
