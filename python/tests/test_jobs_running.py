"""Callbacks, reports, Ctrl-C, progress, threads and the command."""

import json
import os
import pickle
import pty
import signal
import subprocess
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import nbclient
import nbformat
import numpy as np
import pytest

import tritonia as tt

X = np.random.default_rng(0).normal(size=(64, 2))
Y = 100 + 10 * X[:, :1] * X[:, 1:]
GROWTH = {"variables": {"x": [0, 1]}, "fields": {"u": "1 + x*N"}, "equation": "u_x = u"}
SCRIPT = """
import time, numpy as np, tritonia as tt
x = np.arange(8.0)
job = dict(data=dict(inputs=x, targets=x), model=dict(layers=dict(kind="linear", outputs=1)))
endless = job | dict(train=dict(epochs=10**9))
slowly = dict(overrides={"train.epochs": 4}, callback=lambda _: time.sleep(0.11))
"""
COMMAND = [sys.executable, "-m", "tritonia"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", str(Path(tt.__file__).parent.parent), prepend=os.pathsep
    )
    monkeypatch.chdir(tmp_path)


def job(epochs=4, **others):
    layers = [
        {"kind": "linear", "outputs": 4},
        "tanh",
        {"kind": "linear", "outputs": 1},
    ]
    data = {"inputs": X, "targets": {"file": Y, "scaling": "standard"}}
    return {
        "data": data,
        "model": {"layers": layers},
        "train": {"epochs": epochs},
    } | others


def started(arguments, **options):
    """With Ctrl-C as at a terminal, although the tests may have been started in the background."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **options)
    finally:
        signal.signal(signal.SIGINT, previous)


def interrupted(process, once_there_is):
    while not Path(once_there_is).exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    return process.communicate(timeout=60)[0]


def test_a_run_holds_what_its_folder_does():
    run = tt.train(job(), out="run")
    assert (run.ending, run.usable, run.folder) == ("completed", True, Path("run"))
    assert run.metrics == json.loads(Path("run/metrics.json").read_text())
    np.testing.assert_array_equal(
        run.history["loss"], tt.read_array("run/history.csv", columns="loss")[:, 0]
    )
    names = ["history.png", "parity.png"]
    assert run.pictures == {name: Path("run", name).read_bytes() for name in names}
    np.testing.assert_array_equal(run.model(X), tt.load("run/model.safetensors")(X))


def test_a_run_pickles():
    run = tt.train(job())
    copy = pickle.loads(pickle.dumps(run))
    assert (repr(copy), copy._repr_html_()) == (repr(run), run._repr_html_())
    np.testing.assert_array_equal(copy.model(X), run.model(X))


def test_a_report_keeps_text_as_text():
    html = tt.train(job(), out="<b>run")._repr_html_()
    assert "&lt;b&gt;run" in html and "<b>" not in html and html.count("<img") == 2


def test_a_folder_resumes_and_is_not_replaced_unasked():
    tt.train(job(2), out="run")
    with pytest.raises(
        ValueError, match="pass `resume=True` .* `overwrite=True` .* another `out`"
    ):
        tt.train(job(), out="run")
    assert tt.train(job(), out="run", resume=True).metrics == tt.train(job()).metrics
    with pytest.raises(ValueError, match="`out`"):
        tt.train(job(), resume=True)


def test_a_failed_run_warns_and_is_returned():
    with pytest.warns(RuntimeWarning, match="diverged") as caught:
        run = tt.train(job(optimiser={"kind": "sgd", "learning_rate": 1e6}))
    assert (run.ending, run.usable, caught[0].filename) == ("diverged", False, __file__)
    with pytest.warns(RuntimeWarning, match="unconverged"):
        assert not tt.train({"pde": GROWTH, "optimiser": {"steps": 1}}).usable


def test_callbacks_see_each_step_and_epoch():
    steps, epochs = [], []
    run = tt.train(
        job(), callback=[SimpleNamespace(after_step=steps.append), epochs.append]
    )
    assert [(at.step, at.fraction) for at in steps] == [(n, n / 8) for n in range(1, 9)]
    assert (
        [at.row["loss"] for at in epochs]
        == [at.loss for at in epochs]
        == list(run.history["loss"])
    )
    assert steps[0].row == {} and epochs[-1].time_left == 0
    with pytest.raises(RuntimeError, match="within its callback"):
        epochs[0].stop()


def test_a_callback_stops_the_run_and_changes_the_rate():
    def steer(progress):
        progress.learning_rate = 0.0
        if progress.epoch == 3:
            progress.stop()

    run = tt.train(job(9), callback=steer)
    assert (run.ending, run.metrics["epochs"]) == ("interrupted", 3)
    np.testing.assert_array_equal(run.model(X), tt.train(job(1)).model(X))


def test_a_callback_gets_the_present_model():
    models = []
    tt.train(job(), callback=lambda progress: models.append(progress.model))
    np.testing.assert_array_equal(models[1](X), tt.train(job(2)).model(X))

    def keep(progress):
        models.append(progress.model)
        progress.stop()

    run, x = tt.train({"pde": GROWTH}, callback=keep), np.linspace(0, 1, 5)[:, None]
    np.testing.assert_allclose(models[-1](x), run.model(x), rtol=1e-5)


def test_an_exception_of_a_callback_comes_through():
    error = LookupError("mine")

    def fail(_):
        raise error

    with pytest.raises(LookupError) as caught:
        tt.train(job(), out="run", callback=fail)
    assert caught.value is error and caught.traceback[-1].name == "fail"
    assert tt.train(job(), out="run", resume=True).metrics == tt.train(job()).metrics
    with pytest.raises(TypeError, match="a callback is"):
        tt.train(job(), callback=[3])


def test_runs_share_a_process():
    together = threading.Barrier(3, timeout=60)
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(
            lambda seed: tt.train(job(seed=seed), callback=lambda _: together.wait()),
            range(3),
        )
    assert [run.metrics for run in runs] == [
        tt.train(job(seed=seed)).metrics for seed in range(3)
    ]


def test_ctrl_c_ends_a_run_and_keeps_it():
    script = (
        SCRIPT
        + """
try:
    tt.train(endless, out="run")
except KeyboardInterrupt as error:
    run = error.run
more = tt.train(job, overrides={"train.epochs": run.metrics["epochs"] + 1}, out="run", resume=True)
print(run.ending, more.metrics["steps"] - run.metrics["steps"])
"""
    )
    process = started([sys.executable, "-c", script])
    assert interrupted(process, "run/history.csv") == "interrupted 1\n"


@pytest.mark.parametrize("progress", [True, False])
def test_a_terminal_shows_progress(progress):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    script = SCRIPT + f"tt.train(job, progress={progress}, **slowly)"
    subprocess.run(
        [sys.executable, "-c", script],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert b"epoch 3/4" in shown if progress else shown == b"end"


def test_a_run_is_silent_elsewhere():
    script = SCRIPT + "tt.train(job, **slowly)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    )
    assert done.stdout + done.stderr == b""


def test_a_notebook_shows_progress_in_place_and_then_the_report():
    messages = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *others):
            messages.append(message)
            return super().process_message(message, *others)

    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(SCRIPT + "tt.train(job, **slowly)")]
    )
    bar, report = Client(notebook, timeout=120).execute().cells[0].outputs
    updates = [
        it["content"]["data"]
        for it in messages
        if it["msg_type"] == "update_display_data"
    ]
    assert "<progress" in updates[0]["text/html"] and bar.data["text/html"] == ""
    assert (
        "completed" in report.data["text/plain"] and "<img" in report.data["text/html"]
    )


def command(*words):
    return subprocess.run(
        [*COMMAND, *words], capture_output=True, text=True, check=False
    )


@pytest.fixture
def job_file():
    np.save("x", X)
    Path("job.toml").write_text(
        "data = { inputs = 'x.npy', targets = 'x.npy' }\n"
        "model.layers = { kind = 'linear', outputs = 2 }"
    )


def test_the_command_has_its_statuses(job_file):
    done = command("train", "job.toml", "--out", "run")
    assert (done.returncode, done.stderr) == (
        0,
        "",
    ) and "Results are in run" in done.stdout
    assert (
        json.loads(Path("run/metrics.json").read_text()) == tt.train("job.toml").metrics
    )
    refused = command("train", "job.toml", "--out", "run")
    assert refused.returncode == 1 and "pass --resume" in refused.stderr
    wrong = command("train", "--wrong")
    assert wrong.returncode == 2 and "Usage: tritonia train" in wrong.stderr
    assert command("--version").stdout == f"tritonia {tt._native.VERSION}\n"


def test_the_command_stops_at_ctrl_c(job_file):
    process = started(
        [*COMMAND, "train", "job.toml", "--set", "train.epochs=1e9"],
        stderr=subprocess.STDOUT,
    )
    said = interrupted(process, "runs/job/history.csv")
    assert process.returncode == 3 and said.endswith("Pass --resume to go on.\n")


def test_the_command_outlives_its_reader(job_file):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "inspect", "x.npy"],
        stdout=writer,
        stderr=subprocess.PIPE,
        check=False,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
