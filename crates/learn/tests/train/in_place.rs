//! Updates in place: against new values beside the old, and what a clone or a failed step sees.

use tritonia::nn::{self, Context, Gradients, Module, Param};
use tritonia::optim::{Adagrad, Adam, Optimiser, RmsProp, Rule, Sgd};
use tritonia::train::Checkpoint;
use tritonia::{DType, Result, Rng, Tensor, with_threads};
use tritonia_core::internal::{bytes, instruction_sets, interpreted, with_instruction_set};

use crate::checks::assert_within;
use crate::support::{assert_fails, state};

/// For one task, and for several. Both have parameters that share a chunk, and one that takes several.
const SIZES: [[usize; 5]; 2] = [[3, 0, 2500, 1, 70], [3, 0, 70_001, 4096, 70]];

type Model = [Param; 5];

fn model(sizes: [usize; 5], dtype: DType) -> Model {
    let mut rng = Rng::new(0);
    sizes.map(|size| Param::new(rng.normal([size], dtype)))
}

fn gradients(model: &Model, seed: u64) -> Result<Gradients> {
    let sum = |model: &Model, _: &mut _| Ok(model[0].value().sum());
    let (_, some) = nn::gradients(model, &mut Context::inference(), sum)?;
    let mut rng = Rng::new(seed);
    Ok(some.map(|_, gradient| rng.normal(gradient.shape(), gradient.dtype())))
}

fn optimisers() -> [fn() -> Optimiser; 7] {
    fn of(rule: impl Rule + 'static) -> Optimiser {
        Optimiser::new(rule, 0.1)
    }
    [
        || of(Sgd::new()),
        || of(Sgd::new().momentum(0.9).nesterov(true)),
        || of(Adam::new()).decoupled_decay(0.1),
        || of(RmsProp::new().momentum(0.5)),
        || of(Adagrad::new()),
        // No interval proves that these do not divide by zero, so their results are checked.
        || of(Adam::new().epsilon(0.0)),
        || of(Adagrad::new().epsilon(0.0)),
    ]
}

#[test]
fn every_rule_agrees_with_the_interpreter_and_has_the_same_bits_on_any_threads() -> Result<()> {
    for (sizes, dtype, tolerance) in
        [(SIZES[0], DType::F64, 1e-13), (SIZES[0], DType::F32, 1e-5), (SIZES[1], DType::F32, 1e-5)]
    {
        let start = model(sizes, dtype);
        let all = [gradients(&start, 1)?, gradients(&start, 2)?];
        for optimiser in optimisers() {
            let run = || -> Result<_> {
                let (mut model, mut optimiser) = (start.clone(), optimiser());
                all.iter().try_for_each(|gradients| optimiser.apply(&mut model, gradients))?;
                Ok(model)
            };
            let wanted = state(&interpreted(run)?);
            for isa in instruction_sets() {
                let on = |threads| with_instruction_set(isa, || with_threads(threads, run));
                let found = state(&on(1)?);
                assert_within(isa, &found, &wanted, tolerance);
                assert!(found == state(&on(3)?));
            }
        }
    }
    Ok(())
}

#[test]
fn parameters_stay_where_they_lie_unless_a_clone_shares_them() -> Result<()> {
    let address = |model: &Model| bytes(model[2].value()).map(<[u8]>::as_ptr);
    for sizes in SIZES {
        let (mut model, mut optimiser) = (model(sizes, DType::F32), optimisers()[2]());
        let gradients = gradients(&model, 1)?;
        let (place, start) = (address(&model)?, state(&model));
        optimiser.apply(&mut model, &gradients)?;
        assert!(address(&model)? == place && state(&model) != start);

        let (clone, values) = (model.clone(), state(&model));
        let checkpoint = Checkpoint::new(&model, &optimiser);
        optimiser.apply(&mut model, &gradients)?;
        assert!(state(&clone) == values && address(&model)? != place);
        let next = state(&model);
        checkpoint.restore(&mut model, &mut optimiser)?;
        optimiser.apply(&mut model, &gradients)?;
        assert!(state(&model) == next);
    }
    Ok(())
}

#[test]
fn a_step_that_fails_in_the_last_parameter_leaves_all_as_they_were() -> Result<()> {
    let with_last = |gradients: &Gradients, value: f64| {
        gradients.map(|path, own| if path == "4" { own * 0.0 + value } else { own.clone() })
    };
    for sizes in SIZES {
        let momentum = || Optimiser::new(Sgd::new().momentum(0.9), 10.0);
        let [mut model, mut twin] = [(); 2].map(|()| model(sizes, DType::F32));
        let (mut optimiser, mut of_twin) = (momentum(), momentum());
        let sound = gradients(&model, 1)?;
        for fault in [f64::NAN, f64::NEG_INFINITY, 5e37] {
            assert_fails(optimiser.apply(&mut model, &with_last(&sound, fault)), "update of `4`");
            optimiser.apply(&mut model, &sound)?;
            of_twin.apply(&mut twin, &sound)?;
            assert!(state(&model) == state(&twin));
        }

        // What the optimiser knows of the values ends when somebody else sets one.
        let last = model.parameter("4")?;
        model.set_parameter("4", &Tensor::full([70], f64::INFINITY, DType::F32))?;
        assert_fails(optimiser.apply(&mut model, &sound), "update of `4`");
        model.set_parameter("4", &last)?;
        assert!(state(&model) == state(&twin));

        let mut adam = Optimiser::new(Adam::new(), 0.0);
        adam.apply(&mut model, &sound)?;
        assert_fails(adam.apply(&mut model, &with_last(&sound, f64::NAN)), "update of `4`");
        adam.set_learning_rate(1e39);
        assert_fails(adam.apply(&mut model, &sound), "update of `0`");
        assert!(state(&model) == state(&twin));

        // No one of these steps is too large, but together they overflow.
        let large = with_last(&sound, 1e35);
        let failure = (0..200).find_map(|_| {
            twin = model.clone();
            optimiser.apply(&mut model, &large).err()
        });
        assert_fails(failure.map_or(Ok(()), Err), "update of `4`");
        assert!(state(&model) == state(&twin) && state(&model).iter().all(|x| x.is_finite()));
    }
    Ok(())
}
