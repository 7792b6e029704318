"""Compares pipelines that skl2onnx exported with ONNX Runtime and with scikit-learn itself.

Usage: check_sklearn_import.py PATH_TO_TRITONIA [PART_OF_A_NAME]

Each must also give the same after `convert` to either format.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from command import Refused, Tritonia
from skl2onnx import to_onnx  # type: ignore[import-untyped]
from sklearn import (  # type: ignore[import-untyped]
    compose,
    decomposition,
    ensemble,
    gaussian_process,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

# Relative to the largest element. The files are in f32.
TOLERANCE = 2e-5


def samples(rng: np.random.Generator, count: int) -> np.ndarray:
    """Three measurements and a category."""
    columns = [
        rng.normal(size=(count, 3)) * [1, 2, 1] + [0, 1, 5],
        rng.integers(0, 3, count),
    ]
    return np.column_stack(columns).astype(np.float32)


def regressors() -> Iterator[tuple[str, Any]]:
    chain = pipeline.make_pipeline
    network = neural_network.MLPRegressor(hidden_layer_sizes=8, max_iter=20)
    yield "network", chain(preprocessing.StandardScaler(), network)
    steps = [impute.SimpleImputer(), preprocessing.RobustScaler(), decomposition.PCA(3)]
    steps += [preprocessing.PolynomialFeatures(2), preprocessing.Normalizer()]
    yield "ridge", chain(*steps, linear_model.Ridge())
    columns = [
        ("hot", preprocessing.OneHotEncoder(), [3]),
        ("ordinal", preprocessing.OrdinalEncoder(), [3]),
        ("binary", preprocessing.Binarizer(), [0]),
        ("scaled", preprocessing.MinMaxScaler(), [1, 2]),
    ]
    yield "columns", chain(compose.ColumnTransformer(columns), linear_model.Lasso(0.01))
    for kernel in ("linear", "poly", "rbf", "sigmoid"):
        yield f"SVR {kernel}", svm.SVR(kernel=kernel, gamma=0.05, coef0=0.5, C=0.1)
    yield "forest", ensemble.RandomForestRegressor(5)
    yield "boosting", ensemble.GradientBoostingRegressor(n_estimators=5)
    yield "histograms", ensemble.HistGradientBoostingRegressor(max_iter=5)
    yield "neighbours", neighbors.KNeighborsRegressor(3)
    yield "Gaussian process", gaussian_process.GaussianProcessRegressor(alpha=0.1)


def classifiers() -> Iterator[tuple[str, Any]]:
    yield "logistic", linear_model.LogisticRegression()
    yield "network", neural_network.MLPClassifier(hidden_layer_sizes=8, max_iter=20)
    yield "linear SVC", svm.LinearSVC()
    yield "SVC", svm.SVC()
    yield "SVC with probabilities", svm.SVC(probability=True)
    yield "tree", tree.DecisionTreeClassifier()
    yield "forest", ensemble.RandomForestClassifier(5)
    yield "boosting", ensemble.GradientBoostingClassifier(n_estimators=5)
    yield "Bayes", naive_bayes.GaussianNB()


def fitted(x: np.ndarray) -> Iterator[tuple[str, Any]]:
    y = x[:, 0] + np.sin(x[:, 1]) + 0.3 * x[:, 3]
    for name, model in regressors():
        yield f"{name} regressor", model.fit(x, y)
    yield "forest of two targets", ensemble.ExtraTreesRegressor(3).fit(x, x[:, :2] ** 2)
    for edges in ([0.5], [0, 1]):
        labels = 3 * np.digitize(y, edges) + 1
        for name, model in classifiers():
            yield f"{name} of {len(edges) + 1} classes", model.fit(x, labels)


def as_table(result: Any) -> np.ndarray:
    """A `ZipMap` gives a dictionary for each sample."""
    if isinstance(result, list):
        return np.array([list(row.values()) for row in result])
    return np.asarray(result)


def error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def largest_error(tritonia: Tritonia, model: Any, x: np.ndarray) -> float:
    path, encoded = (
        tritonia.folder / "model.onnx",
        to_onnx(model, x).SerializeToString(),
    )
    path.write_bytes(encoded)
    session = onnxruntime.InferenceSession(encoded)
    expected = [as_table(result) for result in session.run(None, {"X": x})]
    found = tritonia.predict(path, [x], len(expected))
    assert [y.shape for y in found] == [y.shape for y in expected]
    errors = list(map(error, found, expected))
    errors.append(error(found[0], model.predict(x).reshape(found[0].shape)))
    if hasattr(model, "predict_proba"):
        errors.append(error(found[1], model.predict_proba(x)))
    for name in ("own.safetensors", "again.onnx"):
        tritonia.run("convert", path, tritonia.folder / name)
        again = tritonia.predict(tritonia.folder / name, [x], len(expected))
        errors += map(error, again, found)
    return float(np.max(errors))


def main() -> int:
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    # Estimators that are given no seed draw from NumPy's global generator.
    np.random.seed(0)
    rng, failures = np.random.default_rng(0), 0
    training, new = samples(rng, 80), samples(rng, 50)
    for name, model in fitted(training):
        if not all(part in name for part in sys.argv[2:]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                worst = largest_error(
                    Tritonia(Path(sys.argv[1]), Path(folder)), model, new
                )
                agrees, outcome = worst <= TOLERANCE, f"{worst:.0e}"
            except Refused as refusal:
                agrees, outcome = False, str(refusal)
        print(f"{'ok  ' if agrees else 'FAIL'} {name}: {outcome}", flush=True)
        failures += not agrees
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
