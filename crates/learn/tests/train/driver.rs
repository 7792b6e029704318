//! What every kind of run has: stages, callbacks, stopping, checkpoints and ranks.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tritonia::loss::Mse;
use tritonia::nn::{Context, Module};
use tritonia::optim::{Adam, Optimiser, QuasiNewton};
use tritonia::physics::atoms::{Objective, Potential, RadialBasis, SchNet, Structure, Structures};
use tritonia::physics::pde::{Architecture, Condition, Problem, Solver};
use tritonia::train::{
    Callback, Checkpoint, Ending, History, InverseDesign, Outcome, Progress, Stop, Trainer,
};
use tritonia::{DType, Error, ErrorKind, Result, Rng, Tensor};

use crate::support::{
    AfterStep, assert_close, assert_fails, linear, regression, sgd, state, stop_after, values,
};
use crate::threads::{Thread, agreed, on_ranks};

/// Each kind takes 3 steps of Adam and then 3 of L-BFGS.
const KINDS: [fn(Options) -> Result<End>; 4] = [data, potential, pde, design];

#[derive(Default)]
struct Options {
    after_step: Option<Box<dyn Callback>>,
    stop: Stop,
    checkpoint: Option<PathBuf>,
    rank: Option<Thread>,
}

#[derive(Debug, PartialEq)]
struct End {
    ending: Ending,
    history: History,
    result: Vec<f64>,
}

impl End {
    fn of(outcome: &Outcome, model: &impl Module) -> Self {
        Self { ending: outcome.ending(), history: outcome.history().clone(), result: state(model) }
    }
}

macro_rules! configured {
    ($run:expr, $options:expr) => {{
        let mut run = $run.stage(QuasiNewton::lbfgs(5), 3).stop($options.stop).stop(Stop::new());
        if let Some(callback) = $options.after_step {
            run = run.callback(callback);
        }
        if let Some(path) = $options.checkpoint {
            run = run.checkpoint(path).resume(true);
        }
        $options.rank.into_iter().fold(run, |run, rank| run.communicator(rank))
    }};
}

fn adam() -> Optimiser {
    Optimiser::new(Adam::new(), 0.01)
}

fn data(options: Options) -> Result<End> {
    let (mut trainer, mut model) =
        (configured!(Trainer::new(Mse, adam()).epochs(3), options), linear(3, 2));
    Ok(End::of(&trainer.fit(&mut model, &regression(8, 0))?, &model))
}

/// A small potential, and three dimers of which two have forces.
pub fn dimers() -> Result<(Potential, Structures)> {
    let dimer = |length: f64| {
        Structure::new(vec![6; 2], vec![[0.0; 3], [length, 0.0, 0.0]])?.with_energy(length.sin())
    };
    let pulled = |length: f64| dimer(length)?.with_forces(vec![[0.5, 0.0, 0.0], [-0.5, 0.0, 0.0]]);
    let structures = [pulled(1.0)?, dimer(1.4)?, pulled(2.1)?];
    let network = SchNet::new(RadialBasis::gaussian(3.0, 4)?).features(3).layers(1);
    let model = Potential::new(&network, &structures, DType::F64, &mut Rng::new(0))?;
    model.dataset(structures).map(|data| (model, data))
}

fn potential(options: Options) -> Result<End> {
    let (mut model, data) = dimers()?;
    let trainer = Objective::new().energy(1.0, Mse).trainer(adam()).epochs(3);
    Ok(End::of(&configured!(trainer, options).fit(&mut model, &data)?, &model))
}

pub fn decay() -> Result<Solver> {
    let problem = Problem::new()
        .variable("t", 0.0, 1.0)
        .field("u")
        .equation("u_t = -u")
        .condition(Condition::on(["t_min"]).equation("u = 1").weight(3.0));
    Ok(Solver::new(&problem, &Architecture::dense([4]))?.points(20))
}

fn pde(options: Options) -> Result<End> {
    let solver = decay()?.resample_every(2).stage(adam(), 3);
    let (solution, outcome) = configured!(solver, options).solve()?;
    Ok(End::of(&outcome, solution.program()))
}

fn valley(x: &Tensor) -> Result<Tensor> {
    Ok(((x.tanh() - Tensor::vector(&[0.5, -0.9])).square() * Tensor::vector(&[1.0, 7.0])).sum())
}

fn design(options: Options) -> Result<End> {
    let search = configured!(InverseDesign::new(adam(), 3), options);
    let design = search.minimise(&Tensor::vector(&[0.0, 0.0]), valley)?;
    let (history, result) = (design.history().clone(), values(design.input()));
    Ok(End { ending: design.ending(), history, result })
}

fn after_step(hook: impl FnMut(&mut Progress) -> Result<()> + Send + 'static) -> Options {
    Options { after_step: Some(Box::new(AfterStep(hook))), ..Options::default() }
}

fn stopping_after(step: u64, checkpoint: &Path) -> Options {
    let after_step = Some(Box::new(stop_after(step)) as _);
    Options { after_step, checkpoint: Some(checkpoint.into()), ..Options::default() }
}

#[test]
fn callbacks_see_the_stage_the_fraction_done_and_the_time_left() -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(5);
    for run in KINDS {
        let (sender, seen) = mpsc::channel();
        run(after_step(move |at| {
            thread::sleep(PAUSE);
            let place = (at.step(), at.epoch(), at.stage(), at.optimiser().steps());
            sender.send((place, at.fraction(), at.time_left())).map_err(Error::new)
        }))?;
        let seen = Vec::from_iter(seen);
        assert_eq!(seen.len(), 6);
        for (done, (place, fraction, left)) in (0..).zip(seen) {
            assert_eq!(place, (done + 1, done as usize + 1, done as usize / 3 + 1, done % 3 + 1));
            assert_eq!(fraction, (done + 1) as f64 / 6.0);
            assert_eq!(left.is_none(), done % 3 == 0, "a stage's first step only starts the clock");
            assert!(left.is_none_or(|left| left >= PAUSE * (5 - done as u32)));
            assert!(done < 5 || left == Some(Duration::ZERO));
        }
    }
    Ok(())
}

#[test]
fn a_stopped_run_resumes_bit_for_bit_after_any_step() -> Result<()> {
    for run in KINDS {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("last");
        let stop = Stop::new().flag(Arc::new(AtomicBool::new(true)));
        let at_once = run(Options { stop, ..stopping_after(0, &path) })?;
        assert_eq!(at_once.ending, Ending::Interrupted);
        for step in 1..6 {
            assert_eq!(run(stopping_after(step, &path))?.ending, Ending::Interrupted);
        }
        let whole = run(Options::default())?;
        assert_ne!(whole.result, at_once.result);
        assert_eq!(run(stopping_after(2, &path))?, whole, "it goes on from step 5");
        assert_eq!(Checkpoint::version_and_rule_at(&path).unwrap().0, 2);
    }
    Ok(())
}

#[test]
fn the_checkpoint_of_another_kind_or_objective_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (number, run) in KINDS.into_iter().enumerate() {
        let path = folder.path().join(number.to_string());
        run(stopping_after(1, &path))?;
        assert_fails(KINDS[(number + 1) % 4](stopping_after(1, &path)), "belongs to another");
    }
    let search = || InverseDesign::new(adam(), 3).checkpoint(folder.path().join("3")).resume(true);
    let [start, other] = [0.0, 0.1].map(|x| Tensor::vector(&[x, 0.0]));
    assert_fails(search().minimise(&other, valley), "the start");
    assert_fails(search().bounds(start.clone(), other).minimise(&start, valley), "the bounds");
    assert_fails(search().minimise(&start, |x| Ok(valley(x)? * 1.001)), "the target");
    let towards = |target: f64| {
        let search = search().checkpoint(folder.path().join("mirrored"));
        search.minimise(&start, |x| Ok((x - target).square().sum()))
    };
    assert_eq!(towards(0.5)?.loss(), towards(0.5)?.loss());
    assert_fails(towards(-0.5), "at the best input");
    Ok(())
}

#[test]
fn ranks_stop_together_and_end_with_one_result() -> Result<()> {
    for run in KINDS {
        let folder = tempfile::tempdir()?;
        let on_two = |step: u64| {
            agreed(2, |rank| {
                let options = stopping_after(step * rank.rank as u64, &folder.path().join("last"));
                run(Options { rank: Some(rank), ..options })
            })
        };
        assert_eq!(on_two(4).ending, Ending::Interrupted);
        assert_close("result", &on_two(0).result, &run(Options::default())?.result);
    }
    Ok(())
}

#[test]
fn a_design_on_ranks_lowers_the_mean_of_their_objectives() {
    let ends = on_ranks(2, |rank| {
        let target = [1.0, 4.0][rank.rank];
        let search = InverseDesign::new(sgd(0.25), 60).communicator(rank);
        search.minimise(&Tensor::vector(&[0.0]), |x| Ok((x - target).square().sum()))
    });
    for design in ends.into_iter().map(Result::unwrap) {
        assert!((design.input().item().unwrap() - 2.5).abs() < 1e-7);
        assert_close("loss", &[design.loss()], &[2.25]);
    }
}

#[test]
fn a_callback_s_error_keeps_its_kind_and_the_steps_so_far() -> Result<()> {
    for run in KINDS {
        let folder = tempfile::tempdir()?;
        let checkpoint = || Some(folder.path().join("last"));
        let fails = |at: &mut Progress| match at.step() {
            2 => Err(Error::of(ErrorKind::NotFinite, "the loss is mine")),
            _ => Ok(()),
        };
        let error = run(Options { checkpoint: checkpoint(), ..after_step(fails) }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFinite);
        assert!(error.to_string().ends_with("step 2: the loss is mine"), "{error}");
        let resumed = run(Options { checkpoint: checkpoint(), ..after_step(fails) })?;
        assert_eq!(resumed, run(Options::default())?);
    }
    Ok(())
}

#[test]
fn a_closure_is_called_once_for_each_row() -> Result<()> {
    for run in KINDS {
        let (sender, seen) = mpsc::channel();
        let rows = move |at: &mut Progress| sender.send(at.history().len()).map_err(Error::new);
        let end = run(Options { after_step: Some(Box::new(rows)), ..Options::default() })?;
        assert!(seen.iter().eq(1..=end.history.len()));
    }
    Ok(())
}

#[test]
fn only_the_kind_of_an_error_makes_it_an_overflow() -> Result<()> {
    let start = Tensor::vector(&[1.0]);
    let square = |x: &Tensor| Ok(x.square().sum());
    let overflow = InverseDesign::new(sgd(1e100), 9).minimise(&start, square).unwrap_err();
    assert_eq!(overflow.kind(), ErrorKind::NotFinite);
    // The next stage starts from the best input, so it may recover.
    let stages = || InverseDesign::new(sgd(1e100), 9).stage(sgd(0.5), 1);
    let design = stages().minimise(&start, square)?;
    assert_eq!((design.ending().name(), design.loss()), ("completed", 0.0));

    let mut calls = 0;
    let refused = stages().minimise(&start, |x| {
        calls += 1;
        if calls == 2 { Err(Error::new("the loss is not known here")) } else { square(x) }
    });
    assert_fails(refused, "step 2: the loss is not known");
    let ending = decay()?.stage(sgd(1e200), 9).solve()?.1.ending();
    assert_eq!((ending, ending.is_usable()), (Ending::Diverged, false));
    Ok(())
}

#[test]
fn runs_move_to_other_threads_and_show_their_models() -> Result<()> {
    let (points, (sender, seen)) = (Tensor::matrix(&[[0.2], [0.7]]), mpsc::channel());
    let look = |inputs: Vec<Tensor>| {
        let sender = sender.clone();
        move |at: &mut Progress| {
            let outputs = at.model().call(&inputs, &mut Context::inference())?;
            sender.send(values(&outputs[0])).map_err(Error::new)
        }
    };
    let mut solver = decay()?.stage(adam(), 1).callback(look(vec![points.clone()]));
    let (solution, _) = thread::spawn(move || solver.solve()).join().unwrap()?;
    assert_close("u", &seen.recv().unwrap(), &values(&solution.evaluate(["u"], &points)?));

    let search = InverseDesign::new(adam(), 1).callback(look(Vec::new()));
    let design = thread::spawn(|| search.minimise(&Tensor::vector(&[0.0, 0.0]), valley));
    assert_eq!(seen.recv().unwrap(), values(design.join().unwrap()?.input()));

    let data = regression(8, 0);
    let mut trainer = Trainer::new(Mse, adam()).validation(&data).epochs(2);
    let outcome =
        thread::scope(|scope| scope.spawn(|| trainer.fit(&mut linear(3, 2), &data)).join());
    assert_eq!(outcome.unwrap()?.steps(), 2);
    Ok(())
}
