// Molecular dynamics on a trained potential, in the units of Lennard-Jones. Beside dynamics.toml:
//
//     dynamics --frames >crystal.xyz
//     tritonia train dynamics.toml --out run
//     dynamics run/model.safetensors
//
// The forces are the exact derivatives of the learned energy, so all error in the total energy is
// the integrator's, and falls as the square of the time step.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tritonia.h>

enum { CELLS = 2, ATOMS = 4 * CELLS * CELLS * CELLS, ARGON = 18, FRAMES = 60 };
static const double SIDE = 1.56 * CELLS, CUTOFF = 1.5, DURATION = 0.4;

typedef struct {
    double positions[ATOMS][3], velocities[ATOMS][3], forces[ATOMS][3], energy;
} State;

static double draw(double width) {
    return width * (2.0 * rand() / RAND_MAX - 1);
}

// A face-centred cubic crystal, whose atoms are up to `disorder` out of place along each axis.
static State crystal(double disorder) {
    State state = {.energy = 0};
    for (int atom = 0; atom < ATOMS; ++atom) {
        for (int axis = 0, cell = atom / 4; axis < 3; ++axis, cell /= CELLS) {
            const double shift = atom % 4 != 3 && atom % 4 != axis ? 0.5 : 0;
            state.positions[atom][axis] = (cell % CELLS + shift) * SIDE / CELLS + draw(disorder);
            state.velocities[atom][axis] = draw(1);
        }
    }
    return state;
}

// Adds Lennard-Jones's energy and forces, shifted so that both vanish at the cut-off.
static void label(State *state) {
    const double edge = pow(CUTOFF, -6), edge_slope = 24 * edge * (1 - 2 * edge) / CUTOFF;
    for (int i = 0; i < ATOMS; ++i) {
        for (int j = 0; j < i; ++j) {
            double along[3];
            for (int k = 0; k < 3; ++k) {
                along[k] = remainder(state->positions[j][k] - state->positions[i][k], SIDE);
            }
            const double r = hypot(hypot(along[0], along[1]), along[2]), six = pow(r, -6);
            if (r >= CUTOFF) continue;
            const double slope = 24 * six * (1 - 2 * six) / r - edge_slope;
            state->energy += 4 * (six * (six - 1) - edge * (edge - 1)) - edge_slope * (r - CUTOFF);
            for (int k = 0; k < 3; ++k) {
                state->forces[i][k] += slope * along[k] / r;
                state->forces[j][k] -= slope * along[k] / r;
            }
        }
    }
}

static void print_frames(void) {
    for (int frame = 0; frame < FRAMES; ++frame) {
        State state = crystal(0.03 + 0.05 * frame / FRAMES);
        label(&state);
        printf("%d\nLattice=\"%g 0 0 0 %g 0 0 0 %g\" ", ATOMS, SIDE, SIDE, SIDE);
        printf("Properties=species:S:1:pos:R:3:forces:R:3 energy=%.10f\n", state.energy);
        for (int atom = 0; atom < ATOMS; ++atom) {
            const double *x = state.positions[atom], *f = state.forces[atom];
            printf("Ar %.10f %.10f %.10f %.10f %.10f %.10f\n", x[0], x[1], x[2], f[0], f[1], f[2]);
        }
    }
}

static void check(tritonia_status status) {
    if (status == TRITONIA_OK) return;
    fprintf(stderr, "%s\n", tritonia_last_error());
    exit(EXIT_FAILURE);
}

static void predict(const tritonia_potential *potential, State *state) {
    int32_t species[ATOMS];
    double vectors[3][3] = {{SIDE, 0, 0}, {0, SIDE, 0}, {0, 0, SIDE}};
    for (int atom = 0; atom < ATOMS; ++atom) species[atom] = ARGON;
    const tritonia_array numbers = {species, TRITONIA_I32, 1, {ATOMS}, {0}};
    const tritonia_array positions = {state->positions, TRITONIA_F64, 2, {ATOMS, 3}, {0}};
    const tritonia_array cell = {vectors, TRITONIA_F64, 2, {3, 3}, {0}};
    const tritonia_array results[] = {
        [TRITONIA_ENERGY] = {&state->energy, TRITONIA_F64, 0, {0}, {0}},
        [TRITONIA_FORCES] = {state->forces, TRITONIA_F64, 2, {ATOMS, 3}, {0}},
    };
    check(tritonia_potential_evaluate(potential, &numbers, &positions, &cell, NULL, results, 2));
}

static void advance(double values[ATOMS][3], double rates[ATOMS][3], double time) {
    for (int atom = 0; atom < ATOMS; ++atom) {
        for (int k = 0; k < 3; ++k) values[atom][k] += time * rates[atom][k];
    }
}

static double total_energy(const State *state) {
    double total = state->energy;
    for (int atom = 0; atom < ATOMS; ++atom) {
        for (int k = 0; k < 3; ++k) total += pow(state->velocities[atom][k], 2) / 2;
    }
    return total;
}

// The root mean square of the change in energy per atom, along a run of velocity Verlet.
static double energy_error(const tritonia_potential *potential, State state, int steps) {
    predict(potential, &state);
    const double start = total_energy(&state), step = DURATION / steps;
    double squares = 0;
    for (int i = 0; i < steps; ++i) {
        advance(state.velocities, state.forces, step / 2);
        advance(state.positions, state.velocities, step);
        predict(potential, &state);
        advance(state.velocities, state.forces, step / 2);
        squares += pow(total_energy(&state) - start, 2);
    }
    return sqrt(squares / steps) / ATOMS;
}

int main(int count, char **arguments) {
    if (count != 2) {
        fprintf(stderr, "usage: dynamics --frames | MODEL\n");
        return EXIT_FAILURE;
    }
    if (!strcmp(arguments[1], "--frames")) {
        print_frames();
        return EXIT_SUCCESS;
    }
    tritonia_potential *potential;
    check(tritonia_potential_load(arguments[1], &potential));
    const State start = crystal(0.02);
    int is_second_order = 1;
    double before = 0;
    printf("time step  energy error  order\n");
    for (int steps = 40; steps <= 320; steps *= 2) {
        const double error = energy_error(potential, start, steps);
        printf("%9.5f  %12.3e", DURATION / steps, error);
        if (before > 0) {
            printf("  %5.2f", log2(before / error));
            is_second_order &= fabs(log2(before / error) - 2) < 0.1;
        }
        printf("\n");
        before = error;
    }
    tritonia_potential_free(potential);
    return is_second_order ? EXIT_SUCCESS : EXIT_FAILURE;
}
