// Traces procedures over tensors, as the manual shows.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tritonia.h>

#define CHECK(holds)                                                        \
    if (!(holds)) {                                                         \
        fprintf(stderr, "line %d: %s\n", __LINE__, tritonia_last_error()); \
        exit(1);                                                            \
    }

static tritonia_tensor kept;

// Kepler's equation, for the anomaly x[0] and the mean anomaly x[1].
static tritonia_tensor kepler(const tritonia_tensor *x, size_t count, void *eccentricity) {
    tritonia_tensor sine = TRITONIA_APPLY("sin", x[0]);
    return TRITONIA_APPLY("add", x[count - 1], TRITONIA_APPLY("multiply", *(tritonia_tensor *)eccentricity, sine));
}

static tritonia_tensor anomaly(const tritonia_tensor *x, size_t count, void *first) {
    tritonia_array guess = {first, TRITONIA_F64, 0, {0}, {0}};
    tritonia_tensor eccentricity = tritonia_trainable(&guess, "eccentricity");
    tritonia_tensor results[2], f = tritonia_procedure_of(kepler, &eccentricity);
    results[0] = kept = TRITONIA_APPLY("fixed_point", f, x[0], tritonia_list(x, count), tritonia_real(1e-14));
    results[1] = TRITONIA_APPLY("grad", results[0], x[0]);
    return tritonia_list(results, 2);
}

static tritonia_tensor misfit(const tritonia_tensor *x, size_t count, void *model) {
    tritonia_tensor found = tritonia_item(tritonia_call(model, x, count - 1), 0);
    return TRITONIA_APPLY("square", TRITONIA_APPLY("subtract", found, x[1]));
}

static tritonia_tensor mistaken(const tritonia_tensor *x, size_t count, void *name) {
    return TRITONIA_APPLY("sin", TRITONIA_APPLY(name, x[count - 1], strcmp(name, "add") ? x[0] : kept));
}

int main(void) {
    double mean[3], exact[3] = {0.5, 1.0, 2.0}, found[3], slopes[3], eccentricity = 0.1;
    tritonia_array inputs[] = {{mean, TRITONIA_F64, 1, {3}, {0}}, {exact, TRITONIA_F64, 1, {3}, {0}}};
    tritonia_array outputs[] = {{found, TRITONIA_F64, 1, {3}, {0}}, {slopes, TRITONIA_F64, 1, {3}, {0}}};
    tritonia_array scalar = {&eccentricity, TRITONIA_F64, 0, {0}, {0}};
    tritonia_model *orbit, *fit, *none;
    for (int i = 0; i < 3; i++) mean[i] = exact[i] - 0.4 * sin(exact[i]);

    CHECK(!tritonia_trace(anomaly, &eccentricity, inputs, 1, &orbit));
    CHECK(!tritonia_trace(misfit, orbit, inputs, 2, &fit));
    CHECK(!tritonia_set_training(fit, "optimiser = { kind = 'sgd', learning_rate = 0.6 }"));
    for (int step = 0; step < 60; step++) CHECK(!tritonia_minimise(fit, inputs, 2, NULL));
    CHECK(!tritonia_get_parameter(orbit, "eccentricity", &scalar) && fabs(eccentricity - 0.4) < 1e-10);
    CHECK(!tritonia_predict(orbit, inputs, 1, outputs, 2));
    for (int i = 0; i < 3; i++) CHECK(fabs(slopes[i] - 1 / (1 - 0.4 * cos(exact[i]))) < 1e-9);

    CHECK(TRITONIA_APPLY("sin", kept) == 0 && strstr(tritonia_last_error(), "only inside a procedure"));
    CHECK(tritonia_trace(mistaken, "add", inputs, 1, &none) == TRITONIA_BAD_ARGUMENT && !none);
    CHECK(strstr(tritonia_last_error(), "outside the procedure that made it"));
    CHECK(tritonia_trace(mistaken, "plus", inputs, 1, &none) && strstr(tritonia_last_error(), "`plus`"));
    CHECK(tritonia_trace(NULL, NULL, inputs, 1, &none) == TRITONIA_BAD_ARGUMENT);
    tritonia_model_free(orbit);
    tritonia_model_free(fit);
    return 0;
}
