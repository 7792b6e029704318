// `pair_style tritonia`. docs/lammps.md is its manual.

#ifndef PAIR_TRITONIA_H
#define PAIR_TRITONIA_H

#include <cstdint>
#include <vector>

#include <lammps/pair.h>
#include <tritonia.h>

namespace LAMMPS_NS {

class PairTritonia : public Pair {
  public:
    explicit PairTritonia(class LAMMPS *);
    ~PairTritonia() override;

    void settings(int, char **) override;
    void coeff(int, char **) override;
    void init_style() override;
    double init_one(int, int) override;
    void compute(int, int) override;
    void *extract_peratom(const char *, int &) override;

  private:
    void allocate();
    void find_owners();
    void add_results();
    void warn_of_outliers();

    tritonia_potential *potential = nullptr;
    double cutoff = 0, uncertainty_limit = 0;
    size_t depth = 1;
    int threads = 1;
    bool checks_units = true, warns = true;
    // The largest uncertainty since the ranks last compared theirs, with its atom and its step.
    double worst = 0;
    int64_t worst_place[2] = {0, 0};

    // For each type, its atomic number, or -1 for NULL.
    std::vector<int32_t> numbers_of_types;
    // For each atom, with the ghosts. `owners` is for the ghosts alone.
    std::vector<int32_t> numbers, owners;
    std::vector<int64_t> labels;
    std::vector<double> forces, energies, uncertainties, virials;
    double energy = 0, total_virial[3][3] = {};
};

} // namespace LAMMPS_NS

#endif
