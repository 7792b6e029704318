// Registers `pair_style tritonia` with the LAMMPS that loads this library.

#include "pair_tritonia.h"

#include <lammps/lammps.h>

namespace {

// LAMMPS's `lammpsplugin_t`, whose header it does not install.
struct Plugin {
    const char *version, *style, *name, *info, *author;
    void *(*create)(void *);
    void *handle;
};

void *create(void *lammps) {
    return new LAMMPS_NS::PairTritonia(static_cast<LAMMPS_NS::LAMMPS *>(lammps));
}

} // namespace

extern "C" void lammpsplugin_init(void *lammps, void *handle, void *register_plugin) {
    const char *version = static_cast<LAMMPS_NS::LAMMPS *>(lammps)->version;
    Plugin plugin{version, "pair", "tritonia", "Tritonia's potentials", "Tritonia", create, handle};
    reinterpret_cast<void (*)(Plugin *, void *)>(register_plugin)(&plugin, lammps);
}
