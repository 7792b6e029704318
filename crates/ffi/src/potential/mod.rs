//! Interatomic potentials.

mod lists;

use std::ffi::c_char;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use lists::*;
use tritonia::physics::atoms::{self, Cell, Domain, Evaluator, Prediction, Structure};
use tritonia::{DType, Error, ErrorKind, Result, checked, with_threads};
use tritonia_core::{bail, ensure};

use crate::array::{Array, View, optional_view, optional_views, view};
use crate::call::{Status, failed, guarded, non_null, store_if_wanted, text};
use crate::handle::{Handles, LiveHandle, thread_count};

/// The place in `results` of the total energy, `[]`.
pub const TRITONIA_ENERGY: usize = 0;
/// That of the forces, `[atoms, 3]`: minus the derivative of the energy by each position.
pub const TRITONIA_FORCES: usize = 1;
/// That of the virial, `[3, 3]`: minus the derivative of the energy by a strain, as in LAMMPS.
pub const TRITONIA_VIRIAL: usize = 2;
/// That of the stress, `[3, 3]`: minus the virial over the cell's volume, as in ASE.
pub const TRITONIA_STRESS: usize = 3;
/// That of each atom's part of the energy, `[atoms]`.
pub const TRITONIA_ATOM_ENERGIES: usize = 4;
/// That of each atom's uncertainty, `[atoms]`: the size that the error of its force is likely to have.
pub const TRITONIA_UNCERTAINTIES: usize = 5;
/// That of each atom's part of the virial, `[atoms, 3, 3]`: half of every pair that it is in.
pub const TRITONIA_ATOM_VIRIALS: usize = 6;

static POTENTIALS: Handles<Potential> = Handles::new("potential");

/// An interatomic potential, in the units of the data that it was trained on.
pub struct Potential {
    potential: Arc<atoms::Potential>,
    /// One for each call that has run at the same time.
    idle: Mutex<Vec<Evaluator>>,
    settings: Mutex<Settings>,
    _live: LiveHandle,
}

#[derive(Clone, Copy)]
struct Settings {
    threads: usize,
    halo: Option<f64>,
    /// Until it has.
    warns: bool,
}

impl Potential {
    fn new(potential: Arc<atoms::Potential>, settings: Settings) -> Self {
        Self {
            potential,
            idle: Mutex::default(),
            settings: settings.into(),
            _live: LiveHandle::new(),
        }
    }

    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The width of the halo, which must have been stated if there are `ghosts`.
    fn halo(&self, ghosts: usize) -> Result<Option<f64>> {
        let halo = self.settings().halo;
        ensure!(
            halo.is_some() || ghosts == 0, Argument: "there are ghosts, so state the width of their halo first: call `set_halo`, or \
             `tritonia_potential_set_halo` in C"
        );
        Ok(halo)
    }

    /// Fills `results` with what `predict` gives, or else leaves them all as they are.
    fn evaluate(
        &self,
        results: &[View],
        label: &dyn Fn(usize) -> usize,
        predict: impl FnOnce(&mut Evaluator) -> Result<&Prediction>,
    ) -> Result<()> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (threads, last) = (self.settings().threads, idle().pop());
        // With a skin, the last bits would depend on earlier calls.
        let mut evaluator = last.map_or_else(|| Evaluator::new(self.potential.clone(), 0.0), Ok)?;
        let found =
            with_threads(threads, || checked(|| predict(&mut evaluator))).map_err(failed)?;
        write(found, results)?;
        if found.outlier().is_some() && std::mem::take(&mut self.settings().warns) {
            let warning = found.warning(label).unwrap_or_default();
            // The results are sound, whether or not anyone reads this.
            let _ = writeln!(io::stderr(), "tritonia: warning: {warning}. This is said once");
        }
        idle().push(evaluator);
        Ok(())
    }
}

fn write(found: &Prediction, results: &[View]) -> Result<()> {
    let (energy, virial, stress) = ([found.energy()], found.virial(), found.stress());
    let atoms = found.forces().len();
    let stress = stress.as_ref().map(|stress| stress.as_flattened());
    let virials = found.atom_virials().map(|all| all.as_flattened().as_flattened());
    let all = [
        ("the energy", &[][..], Ok(&energy[..])),
        ("the forces", &[atoms, 3], Ok(found.forces().as_flattened())),
        ("the virial", &[3, 3], Ok(virial.as_flattened())),
        (
            "the stress",
            &[3, 3],
            stress.ok_or("needs a periodic cell with a volume: ask for the virial"),
        ),
        ("the atoms' energies", &[atoms], Ok(found.atom_energies())),
        (
            "the uncertainties",
            &[atoms],
            found.uncertainties().ok_or("need a potential that has them"),
        ),
        ("the atoms' virials", &[atoms, 3, 3], virials.ok_or("were not computed")),
    ];
    ensure!(results.len() <= all.len(), Argument: "there are {} results, not {}", all.len(), results.len());
    let wanted = || results.iter().zip(&all).filter(|(view, _)| view.is_present());
    for (view, (name, shape, values)) in wanted() {
        view.ensure_fits(shape, name)?;
        if let Err(lack) = values {
            bail!(Argument: "{name} {lack}");
        }
    }
    for (view, (.., values)) in wanted() {
        view.write(DType::F64, bytemuck::cast_slice(values.unwrap_or_default()));
    }
    Ok(())
}

fn wants_atom_virials(results: &[View]) -> bool {
    results.get(TRITONIA_ATOM_VIRIALS).is_some_and(View::is_present)
}

/// The rows of an array `[rows, N]`, as f64 or i64.
fn rows<T: tritonia::Element + bytemuck::Pod, const N: usize>(
    view: &View,
    count: Option<usize>,
    name: &str,
) -> Result<Vec<[T; N]>> {
    let count = count.unwrap_or(view.len() / N);
    view.ensure_fits(&[count, N][..N.min(2)], name)?;
    let mut rows = Vec::new();
    rows.try_reserve_exact(count)
        .map_err(|cause| Error::of(ErrorKind::OutOfMemory, &cause).caused_by(cause).within(name))?;
    rows.resize(count, [T::zeroed(); N]);
    view.read(T::DTYPE, bytemuck::cast_slice_mut(rows.as_flattened_mut()));
    Ok(rows)
}

/// Atomic numbers and positions.
unsafe fn atoms(
    numbers: *const Array,
    positions: *const Array,
) -> Result<(Vec<usize>, Vec<[f64; 3]>)> {
    // SAFETY: the caller vouches for the arrays.
    let (numbers, positions) =
        unsafe { (view(numbers, "numbers")?, view(positions, "positions")?) };
    let number = |[number]: [i64; 1]| {
        ensure!(number >= 0, Argument: "no element has the atomic number {number}");
        Ok(number as usize)
    };
    let positions = rows(positions, Some(numbers.len()), "the positions")?;
    let numbers = rows(numbers, None, "the numbers")?.into_iter().map(number);
    Ok((numbers.collect::<Result<_>>()?, positions))
}

/// Reads a model file that holds a potential. `*potential` is null on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_potential_load(
    path: *const c_char,
    potential: Option<&mut *mut Potential>,
) -> Status {
    POTENTIALS.create(potential, "potential", || {
        // SAFETY: the caller vouches for the text.
        let potential = atoms::Potential::load(unsafe { text(path, "path") }?)?;
        Ok(Potential::new(potential.into(), Settings { threads: 1, halo: None, warns: true }))
    })
}

/// Makes a second handle of the same potential, which is freed on its own.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_copy(
    potential: *const Potential,
    copy: Option<&mut *mut Potential>,
) -> Status {
    POTENTIALS.create(copy, "copy", || {
        let original = POTENTIALS.get(potential)?;
        Ok(Potential::new(original.potential.clone(), *original.settings()))
    })
}

/// Frees a potential. Null, or one that has been freed, is left alone.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_free(potential: *mut Potential) {
    guarded(|| {
        POTENTIALS.remove(potential);
        Ok(())
    });
}

/// As `tritonia_model_set_threads`.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_set_threads(potential: *mut Potential, count: i32) -> Status {
    guarded(|| {
        POTENTIALS.get(potential)?.settings().threads = thread_count(count)?;
        Ok(())
    })
}

/// States that ghosts cover all atoms within `width` of a local atom, which
/// `tritonia_potential_evaluate_domain` needs to know. It refuses less than one cut-off, or where a
/// ghost has no owner, less than the cut-off times the depth.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_set_halo(potential: *mut Potential, width: f64) -> Status {
    guarded(|| {
        ensure!((0.0..).contains(&width), Argument: "the halo's width must be 0 or more, not {width}");
        POTENTIALS.get(potential)?.settings().halo = Some(width);
        Ok(())
    })
}

/// Gives the distance within which atoms are neighbours, and how many such steps away an atom can
/// affect another's energy. Each may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_range(
    potential: *const Potential,
    cutoff: Option<&mut f64>,
    depth: Option<&mut usize>,
) -> Status {
    guarded(|| {
        let Potential { potential, .. } = &*POTENTIALS.get(potential)?;
        store_if_wanted(cutoff, potential.cutoff());
        store_if_wanted(depth, potential.depth());
        Ok(())
    })
}

/// Gives the uncertainty beyond which an atom is far outside the training data, or 0 if the
/// potential has no uncertainties.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_uncertainty_limit(
    potential: *const Potential,
    limit: Option<&mut f64>,
) -> Status {
    guarded(|| {
        let own = POTENTIALS.get(potential)?.potential.uncertainty_limit();
        non_null(limit, "limit").map(|limit| *limit = own.unwrap_or(0.0))
    })
}

/// Sets whether the next atom beyond that limit gets a line on standard error. At first it does, once.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_potential_set_warnings(potential: *mut Potential, warns: i32) -> Status {
    guarded(|| {
        POTENTIALS.get(potential)?.settings().warns = warns != 0;
        Ok(())
    })
}

/// Gives the atomic number of a symbol, such as "Si", and fails unless the potential was trained on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_potential_element(
    potential: *const Potential,
    symbol: *const c_char,
    number: Option<&mut i32>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the text.
        let symbol = unsafe { text(symbol, "symbol") }?;
        let own = POTENTIALS.get(potential)?.potential.atomic_number(symbol)?;
        non_null(number, "number").map(|number| *number = own as i32)
    })
}

/// Evaluates a structure, whose neighbours it finds itself.
///
/// `numbers` are atomic numbers, `[atoms]`, and `positions` are Cartesian, `[atoms, 3]`. `cell` has a
/// vector in each row, `[3, 3]`, or is null for open space. `periodic`, `[3]`, says along which of
/// them the atoms repeat, or is null for all. `results` holds an array, or none, at
/// `TRITONIA_ENERGY`, `TRITONIA_FORCES` and so on, as far as `result_count` reaches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_potential_evaluate(
    potential: *const Potential,
    numbers: *const Array,
    positions: *const Array,
    cell: *const Array,
    periodic: *const Array,
    results: *const Array,
    result_count: usize,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let ((numbers, positions), cell, periodic, results) = unsafe {
            (
                atoms(numbers, positions)?,
                optional_view(cell, "cell")?,
                optional_view(periodic, "periodic")?,
                optional_views(results, result_count, "results")?,
            )
        };
        let flags =
            periodic.map(|flags| rows::<i64, 1>(flags, Some(3), "`periodic`")).transpose()?;
        let periodic =
            flags.map_or([cell.is_some(); 3], |flags| [0, 1, 2].map(|i| flags[i] != [0]));
        ensure!(cell.is_some() || periodic == [false; 3], Argument: "periodic atoms need a cell");
        let vectors = cell.map(|cell| rows(cell, Some(3), "the cell")).transpose()?;
        let vectors = vectors.map_or([[0.0; 3]; 3], |rows| [0, 1, 2].map(|i| rows[i]));
        let structure =
            Structure::new(numbers, positions)?.with_cell(Cell::new(vectors, periodic)?);
        let by_atom = wants_atom_virials(results);
        POTENTIALS
            .get(potential)?
            .evaluate(results, &|atom| atom, |with| with.evaluate(&structure, by_atom))
    })
}

/// Evaluates the local atoms of a simulation from its own neighbour list.
///
/// `numbers` and `positions` cover the local atoms and then the ghosts. `pairs`, `[pairs, 2]`, is a
/// full list of each atom with each neighbour, in any order, and may reach beyond the cut-off.
/// `owners`, `[ghosts]`, gives the local atom that each ghost is an image of, or `first_index - 1`
/// for none; it is null if there are no ghosts. Atoms count from `first_index`, which is 0 or 1.
/// With ghosts, call `tritonia_potential_set_halo` first.
///
/// The energy is that of the local atoms. The force on a ghost is added to its owner's, or if it has
/// none, is left for the caller to pass on. There is a virial, but no stress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_potential_evaluate_domain(
    potential: *const Potential,
    numbers: *const Array,
    positions: *const Array,
    pairs: *const Array,
    owners: *const Array,
    first_index: i32,
    results: *const Array,
    result_count: usize,
) -> Status {
    guarded(|| {
        // SAFETY: the caller vouches for the arrays.
        let ((numbers, positions), pairs, owners, results) = unsafe {
            (
                atoms(numbers, positions)?,
                view(pairs, "pairs")?,
                optional_view(owners, "owners")?,
                optional_views(results, result_count, "results")?,
            )
        };
        ensure!((0..=1).contains(&first_index), Argument: "`first_index` must be 0 or 1, not {first_index}");
        // An index before the first becomes one beyond the last, which the domain refuses.
        let from_zero = |index: i64| index.wrapping_sub(first_index.into()) as usize;
        let pairs =
            rows(pairs, None, "the pairs")?.into_iter().map(|pair: [i64; 2]| pair.map(from_zero));
        let owners = owners.map_or(Ok(Vec::new()), |owners| rows(owners, None, "the owners"))?;
        let owner = |[owner]: [i64; 1]| Some(from_zero(owner)).filter(|&owner| owner != usize::MAX);
        let (pairs, owners) =
            (Vec::from_iter(pairs), Vec::from_iter(owners.into_iter().map(owner)));
        let domain = Domain::new(&numbers, &positions, &pairs).ghosts(&owners);
        let potential = POTENTIALS.get(potential)?;
        let domain = match potential.halo(owners.len())? {
            Some(width) => domain.halo(width),
            None => domain,
        };
        let by_atom = wants_atom_virials(results);
        potential.evaluate(results, &|atom| atom, |with| with.evaluate_domain(&domain, by_atom))
    })
}
