//! Edge cases of single layers.

use tritonia::nn::{self, *};
use tritonia::{DType, Result, Rng, Tensor};

use crate::{assert_close, assert_says, values};

const F64: DType = DType::F64;

#[test]
fn batch_norm_takes_a_last_batch_of_one() -> Result<()> {
    let mut norm = BatchNorm::new(2, F64)?;
    let mut train = |x: &Tensor| -> Result<_> {
        let mut cx = Context::training(0, 0);
        let ((_, y), gradients) = nn::gradients(&norm, &mut cx, |norm, cx| {
            let y = norm.forward(x, cx)?;
            Ok((y.square().sum(), y))
        })?;
        assert!(values(&gradients.flat()?).iter().all(|gradient| gradient.is_finite()));
        cx.updates(&norm).apply(&mut norm)?;
        Ok((y, norm.clone()))
    };
    let (_, before) = train(&Tensor::matrix(&[[1.0, 2.0], [3.0, 8.0]]))?;
    assert_close("mean", &before.parameter("running_mean")?, &Tensor::vector(&[0.2, 0.5]), 1e-15);
    let single = Tensor::matrix(&[[5.0, -1.0]]);
    let (y, after) = train(&single)?;
    assert_close("output", &y, &before.forward(&single, &mut Context::inference())?, 1e-15);
    for path in ["running_mean", "running_var"] {
        assert_eq!(values(&after.parameter(path)?), values(&before.parameter(path)?));
    }
    Ok(())
}

#[test]
fn running_statistics_follow_each_call_but_not_clones() -> Result<()> {
    let mut norms =
        vec![BatchNorm::blueprint().momentum(0.5).build([1, 1], F64, &mut Rng::new(0))?; 2];
    let mut cx = Context::training(0, 0);
    norms[1].forward(&Tensor::matrix(&[[3.0], [5.0]]), &mut cx)?;
    norms[1].forward(&Tensor::matrix(&[[9.0], [11.0]]), &mut cx)?;
    cx.updates(&norms).apply(&mut norms)?;
    assert_eq!(values(&norms.parameter("0.running_mean")?), [0.0]);
    assert_eq!(values(&norms.parameter("1.running_mean")?), [6.0]);
    Ok(())
}

#[test]
fn a_failed_step_proposes_no_update() -> Result<()> {
    let (norm, mut cx) = (BatchNorm::new(2, F64)?, Context::training(0, 0));
    let x = Tensor::ones([3, 2], F64);
    assert_says(
        nn::gradients(&norm, &mut cx, |norm, cx| Ok(norm.forward(&x, cx)?.matmul(&x))),
        &["matmul"],
    );
    assert_eq!(cx.updates(&norm).iter().count(), 0);
    Ok(())
}

#[test]
fn normalisation_in_f32_survives_a_large_mean() -> Result<()> {
    let x = Tensor::matrix(&[[9999f32, 10001.0]]);
    let y = LayerNorm::new(2, DType::F32)?.forward(&x, &mut Context::inference())?;
    assert_close("layer norm", &y, &Tensor::matrix(&[[-1.0, 1.0]]), 1e-5);
    Ok(())
}

#[test]
fn stepping_a_recurrent_layer_equals_running_it() -> Result<()> {
    let rng = &mut Rng::new(0);
    let x = rng.normal([2, 5, 3], F64);
    for blueprint in [Recurrent::elman(4, Activation::Relu), Recurrent::gru(4), Recurrent::lstm(4)]
    {
        let layer = blueprint.build(x.shape(), F64, rng)?;
        let whole = layer.forward(&x, &mut Context::inference())?;
        let (_, mut state) = layer.run(&x.slice(1, ..2), &layer.zero_state(2))?;
        for step in 2..5 {
            state = layer.step(&x.at(1, step), &state)?;
            assert_close("step", state.hidden(), &whole.at(1, step), 1e-14);
        }
    }
    Ok(())
}

#[test]
fn a_query_that_sees_nothing_gives_no_nan() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (attention, x) = (Attention::new(4, 2, F64, rng)?, rng.normal([2, 2, 4], F64));
    let mask = Tensor::matrix(&[[true, false], [false, false]]);
    let ((_, y), gradients) =
        nn::gradients(&attention, &mut Context::inference(), |attention, cx| {
            let y = attention.attend(&x, &x, &x, Some(&mask), cx)?;
            Ok((y.sin().sum(), y))
        })?;
    assert_eq!(values(&y.at(0, 1)), [0.0; 8]);
    assert!(values(&gradients.flat()?).iter().all(|gradient| gradient.is_finite()));
    Ok(())
}

#[test]
fn splines_of_any_degree_sum_to_one_on_their_range() -> Result<()> {
    let x = Tensor::linspace(2.0, 4.999, 13, F64).unsqueeze(1);
    for degree in 0..5 {
        let blueprint = Kan::splines(1).degree(degree).intervals(6).range(2.0, 5.0).bias(false);
        let mut kan =
            blueprint.weight_initialiser(Initialiser::ONES).build([1, 1], F64, &mut Rng::new(0))?;
        kan.set_parameter("base.weight", &Tensor::zeros([1, 1], F64))?;
        assert_close("sum", &kan.forward(&x, &mut Context::inference())?, &x.ones_like(), 1e-14);
    }
    Ok(())
}

#[test]
fn a_dependent_column_drops_out_of_an_orthogonal_basis() -> Result<()> {
    let mut layer = GridOperator::orthogonal_basis(2, 3).build([1, 3], F64, &mut Rng::new(0))?;
    layer.set_parameter(
        "kernel.basis",
        &Tensor::matrix(&[[3.0, 6.0, 0.0], [4.0, 8.0, 0.0], [0.0, 0.0, -2.0]]),
    )?;
    let expected = Tensor::matrix(&[[0.6, 0.8, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, -1.0]]);
    assert_close("basis", &layer.basis()?, &expected, 1e-15);
    Ok(())
}

#[test]
fn bad_options_are_errors() {
    let rng = &mut Rng::new(0);
    assert_says(Dropout::new(1.0), &["rate", "not 1"]);
    assert_says(DropBlock::new(f64::NAN, 2), &["rate", "NaN"]);
    assert_says(Linear::new(3, 0, F64, rng), &["[0, 3]", "empty"]);
    assert_says(Linear::new(3, 2, DType::I64, rng), &["not i64"]);
    assert_says(Linear::new(1 << 40, 1 << 40, F64, rng), &["memory"]);
    assert_says(
        Conv::blueprint(4, [3]).groups(3).build([1, 6, 5], F64, rng),
        &["4 filters", "3 groups"],
    );
    assert_says(Conv::blueprint(4, [3, 3]).build([1, 6, 5], F64, rng), &["[3, 3]", "1 spatial"]);
    assert_says(GroupNorm::new(0, 4, F64), &["0 groups"]);
    assert_says(LayerNorm::blueprint().axes(2).build([1, 4], F64, rng), &["last 2 axes"]);
    assert_says(BatchNorm::blueprint().momentum(2.0).build([1, 4], F64, rng), &["momentum"]);
    assert_says(Attention::new(5, 2, F64, rng), &["5 features", "2 heads"]);
    assert_says(Kan::splines(1).range(1.0, 1.0).build([1, 1], F64, rng), &["range"]);
    assert_says(Kan::gaussians(1).degree(2).build([1, 1], F64, rng), &["no degree"]);
    assert_says(
        GridOperator::gated_basis(4, 5).build([1, 4], F64, rng),
        &["4 points", "5 orthogonal"],
    );
    assert_says("rleu".parse::<Activation>(), &["`rleu`", "leaky_relu"]);
}

#[test]
fn bad_inputs_are_errors() -> Result<()> {
    let (rng, cx) = (&mut Rng::new(0), &mut Context::training(0, 0));
    let x = Tensor::ones([2, 3, 4], F64);
    assert_says(Linear::new(5, 1, F64, rng)?.forward(&x, cx), &["5 features", "[2, 3, 4]"]);
    assert_says(Linear::new(4, 1, DType::F32, rng)?.forward(&x, cx), &["f32", "f64"]);
    assert_says(Conv::new(2, 1, [3], F64, rng)?.forward(&x, cx), &["2 channels", "[2, 3, 4]"]);
    assert_says(BatchNorm::new(1, F64)?.forward(&x, cx), &["1 channels"]);
    assert_says(LayerNorm::new(1, F64)?.forward(&x, cx), &["ends in [1]"]);
    assert_says(DropBlock::new(0.1, 5)?.forward(&x, cx), &["side 5", "[4]"]);
    assert_says(Reshape::new([5, -1]).forward(&x, cx), &["reshape"]);
    assert_says(Merge::Add.call(&[x.clone(), x.slice(1, ..1)], cx), &["[2, 3, 4]", "[2, 1, 4]"]);
    let table = Embedding::new(3, 2, F64, rng)?;
    assert_says(table.forward(&x, cx), &["i64"]);
    assert_says(table.forward(&Tensor::vector(&[0i64, 7]), cx), &["7"]);
    let lstm = Recurrent::lstm(3).build([1, 4], F64, rng)?;
    assert_says(lstm.forward(&x.at(0, 0), cx), &["[batch, steps, features]"]);
    assert_says(lstm.run(&x, &RecurrentState::new(x.at(2, 0), None)), &["cell"]);
    Ok(())
}

#[test]
fn self_attention_of_one_token_without_biases_is_linear() -> Result<()> {
    let (rng, cx) = (&mut Rng::new(0), &mut Context::inference());
    let attention = Attention::blueprint(2).bias(false).build([3, 1, 4], F64, rng)?;
    let x = rng.normal([3, 1, 4], F64);
    let thrice = attention.forward(&x, cx)? * 3.0;
    assert_close("scaled", &attention.forward(&(x * 3.0), cx)?, &thrice, 1e-12);
    assert_eq!(attention.parameter_count(), 4 * 4 * 4);
    Ok(())
}

#[test]
fn an_lstm_with_open_gates_adds_to_its_cell() -> Result<()> {
    let mut lstm = Recurrent::lstm(2).build([1, 1, 3], F64, &mut Rng::new(0))?;
    lstm.set_flat_parameters(&Tensor::ones([lstm.parameter_count()], F64))?;
    let x = Tensor::ones([1, 3], F64) * 100.0;
    let state = lstm.step(&x, &lstm.step(&x, &lstm.zero_state(1))?)?;
    assert_eq!(state.cell().map(values), Some(vec![2.0, 2.0]));
    Ok(())
}

#[test]
fn the_layers_of_a_sequence_can_be_taken_out() -> Result<()> {
    let table = Embedding::blueprint(5, 2).weight_initialiser(Initialiser::Constant(3.0));
    let table = table.build_for(&[Example::new([1], DType::I64)], F64, &mut Rng::new(0))?;
    let model = Sequential::default().then(table).then(Activation::Scale(2.0));
    let first = model.layers().next().expect("two layers");
    let rows = first.call(&[Tensor::vector(&[4i64])], &mut Context::inference())?;
    assert_eq!((model.layers().count(), values(&rows[0])), (2, vec![3.0, 3.0]));
    Ok(())
}
