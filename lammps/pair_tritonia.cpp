#include "pair_tritonia.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <unordered_map>

#include <lammps/atom.h>
#include <lammps/comm.h>
#include <lammps/error.h>
#include <lammps/force.h>
#include <lammps/memory.h>
#include <lammps/neigh_list.h>
#include <lammps/neighbor.h>
#include <lammps/update.h>

using namespace LAMMPS_NS;

namespace {

// LAMMPS's order of a virial's components.
constexpr int VOIGT[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};

std::string last_error() { return std::string("pair_style tritonia: ") + tritonia_last_error(); }

tritonia_array array(double *values, std::initializer_list<size_t> shape) {
    tritonia_array all = {};
    all.data = values;
    all.dtype = TRITONIA_F64;
    all.rank = static_cast<int32_t>(shape.size());
    std::copy(shape.begin(), shape.end(), all.shape);
    return all;
}

} // namespace

PairTritonia::PairTritonia(LAMMPS *lammps) : Pair(lammps) {
    single_enable = restartinfo = 0;
    one_coeff = manybody_flag = 1;
    // Forces on images go straight to their owners, so positions times forces is not the virial.
    no_virial_fdotr_compute = 1;
    centroidstressflag = CENTROID_NOTAVAIL;
}

PairTritonia::~PairTritonia() {
    tritonia_potential_free(potential);
    if (allocated) {
        memory->destroy(setflag);
        memory->destroy(cutsq);
        memory->destroy(cutghost);
    }
}

void PairTritonia::allocate() {
    const int size = atom->ntypes + 1;
    memory->create(setflag, size, size, "pair:setflag");
    memory->create(cutsq, size, size, "pair:cutsq");
    memory->create(cutghost, size, size, "pair:cutghost");
    allocated = 1;
}

void PairTritonia::settings(int count, char **words) {
    threads = 1;
    checks_units = warns = true;
    for (int at = 0; at < count; at += 2) {
        const std::string key = words[at];
        if (at + 1 == count || (key != "threads" && key != "warn" && key != "check_units"))
            error->all(FLERR, "pair_style tritonia takes `threads N`, `warn yes|no` and `check_units "
                              "yes|no`, not `" + key + "`. The model's file goes in pair_coeff");
        if (key == "threads")
            threads = utils::inumeric(FLERR, words[at + 1], false, lmp);
        else
            (key == "warn" ? warns : checks_units) = utils::logical(FLERR, words[at + 1], false, lmp);
    }
}

void PairTritonia::coeff(int count, char **words) {
    const int types = atom->ntypes;
    if (count != 3 + types || std::strcmp(words[0], "*") || std::strcmp(words[1], "*"))
        error->all(FLERR, "pair_style tritonia needs `pair_coeff * * FILE`, and then an element for "
                          "each of the " + std::to_string(types) + " atom types");
    if (!allocated) allocate();
    tritonia_potential_free(potential);
    if (tritonia_potential_load(words[2], &potential)) error->one(FLERR, last_error());
    tritonia_potential_range(potential, &cutoff, &depth);
    tritonia_potential_uncertainty_limit(potential, &uncertainty_limit);
    tritonia_potential_set_warnings(potential, 0);
    ghostneigh = depth > 1;

    numbers_of_types.assign(types + 1, -1);
    for (int type = 1; type <= types; type++) {
        const char *symbol = words[2 + type];
        if (std::strcmp(symbol, "NULL") &&
            tritonia_potential_element(potential, symbol, &numbers_of_types[type]))
            error->all(FLERR, last_error());
        for (int other = 1; other <= type; other++)
            setflag[other][type] = numbers_of_types[other] >= 0 && numbers_of_types[type] >= 0;
    }
}

void PairTritonia::init_style() {
    if (!potential) error->all(FLERR, "pair_style tritonia needs a pair_coeff");
    if (!force->newton_pair) error->all(FLERR, "pair_style tritonia needs `newton on`");
    if (!atom->tag_enable) error->all(FLERR, "pair_style tritonia needs atom IDs");
    if (checks_units && std::strcmp(update->unit_style, "metal"))
        error->all(FLERR, "pair_style tritonia converts nothing: use `units metal`, or for a potential "
                          "that was trained in these units, `pair_style tritonia check_units no`");
    for (int bonds = 1; bonds <= 3 && atom->nbonds > 0; bonds++)
        if (force->special_lj[bonds] == 0 && force->special_coul[bonds] == 0)
            error->all(FLERR, "pair_style tritonia needs bonded pairs in its list: use "
                              "`special_bonds lj 1 1 1`");
    if (tritonia_potential_set_threads(potential, threads)) error->all(FLERR, last_error());

    // Each layer reaches one cut-off further, and all but the last shell need lists of their own.
    const double halo = depth * cutoff;
    tritonia_potential_set_halo(potential, halo);
    if (depth > 1) {
        if (comm->mode != Comm::SINGLE)
            error->all(FLERR, "pair_style tritonia needs `comm_modify mode single` for this potential");
        comm->cutghostuser = std::max(comm->cutghostuser, halo + neighbor->skin);
    }
    neighbor->add_request(this, NeighConst::REQ_FULL | (depth > 1 ? NeighConst::REQ_GHOST : 0));
}

double PairTritonia::init_one(int first, int second) {
    if (!setflag[first][second]) error->all(FLERR, "All pair coeffs are not set");
    return cutghost[first][second] = cutghost[second][first] = cutoff;
}

// An image of a local atom has that atom's features, which then need not be computed twice.
void PairTritonia::find_owners() {
    std::unordered_map<tagint, int32_t> local;
    for (int own = 0; own < atom->nlocal; own++) local[atom->tag[own]] = own;
    owners.assign(atom->nghost, -1);
    for (int ghost = 0; ghost < atom->nghost; ghost++) {
        const auto found = local.find(atom->tag[atom->nlocal + ghost]);
        if (found != local.end()) owners[ghost] = found->second;
    }
}

void PairTritonia::compute(int eflag, int vflag) {
    ev_init(eflag, vflag);
    const size_t atoms = atom->nlocal + atom->nghost;
    if (depth > 1 && neighbor->ago == 0) find_owners();
    // Monte Carlo moves change types without a new list.
    numbers.resize(atoms);
    for (size_t at = 0; at < atoms; at++) numbers[at] = numbers_of_types[atom->type[at]];
    labels.assign(atom->tag, atom->tag + atoms);
    forces.resize(3 * atoms);
    energies.resize(atoms);
    uncertainties.resize(atoms);
    virials.resize(vflag_atom ? 9 * atoms : 0);

    tritonia_lists lists = {};
    lists.local = atom->nlocal;
    lists.ghosts = atom->nghost;
    lists.listed = depth > 1 ? atoms : lists.local;
    lists.numbers = numbers.data();
    lists.positions = atoms ? atom->x[0] : nullptr;
    lists.counts = list->numneigh;
    lists.neighbours = list->firstneigh;
    lists.mask = NEIGHMASK;
    lists.owners = depth > 1 ? owners.data() : nullptr;
    lists.labels = labels.data();
    tritonia_array results[TRITONIA_ATOM_VIRIALS + 1] = {};
    results[TRITONIA_ENERGY] = array(&energy, {});
    results[TRITONIA_FORCES] = array(forces.data(), {atoms, 3});
    results[TRITONIA_VIRIAL] = array(total_virial[0], {3, 3});
    if (eflag_atom) results[TRITONIA_ATOM_ENERGIES] = array(energies.data(), {atoms});
    if (vflag_atom) results[TRITONIA_ATOM_VIRIALS] = array(virials.data(), {atoms, 3, 3});
    if (uncertainty_limit > 0) results[TRITONIA_UNCERTAINTIES] = array(uncertainties.data(), {atoms});
    if (atom->nlocal > 0) {
        if (tritonia_potential_evaluate_lists(potential, &lists, results, TRITONIA_ATOM_VIRIALS + 1))
            error->one(FLERR, last_error());
        add_results();
    }
    if (warns && uncertainty_limit > 0) warn_of_outliers();
}

void PairTritonia::add_results() {
    for (size_t at = 0; at < forces.size(); at++) atom->f[0][at] += forces[at];
    if (eflag_global) eng_vdwl += energy;
    for (int own = 0; eflag_atom && own < atom->nlocal; own++) eatom[own] += energies[own];
    for (int part = 0; part < 6; part++) {
        const auto [row, column] = VOIGT[part];
        if (vflag_global) virial[part] += total_virial[row][column];
        for (size_t at = 0; at < virials.size() / 9; at++)
            vatom[at][part] += virials[9 * at + 3 * row + column];
    }
}

// Ranks compare notes only in steps where they have all met anyway.
void PairTritonia::warn_of_outliers() {
    for (int own = 0; own < atom->nlocal; own++)
        if (uncertainties[own] > worst) {
            worst = uncertainties[own];
            worst_place[0] = atom->tag[own];
            worst_place[1] = update->ntimestep;
        }
    if (neighbor->ago != 0 && update->ntimestep != update->laststep) return;
    struct {
        double uncertainty;
        int rank;
    } own = {worst, comm->me}, most;
    MPI_Allreduce(&own, &most, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world);
    if (most.uncertainty <= uncertainty_limit) return;
    MPI_Bcast(worst_place, sizeof worst_place, MPI_CHAR, most.rank, world);
    warns = false;
    if (comm->me == 0)
        error->warning(FLERR,
                       "In step {}, atom {} is far outside the potential's training data, so its forces "
                       "may be wrong: its uncertainty is {:.1f} times the limit of {:.2e}. This is said once",
                       worst_place[1], worst_place[0], most.uncertainty / uncertainty_limit,
                       uncertainty_limit);
}

void *PairTritonia::extract_peratom(const char *name, int &columns) {
    if (std::strcmp(name, "uncertainty")) return nullptr;
    if (uncertainty_limit <= 0) error->all(FLERR, "pair_style tritonia: the potential has no uncertainty");
    columns = 0;
    uncertainties.resize(std::max<size_t>({uncertainties.size(), size_t(atom->nlocal), 1}));
    return uncertainties.data();
}
