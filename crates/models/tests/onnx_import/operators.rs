//! Behaviour of operators that ONNX's own node tests leave open.

use tritonia::{DType, Result, Tensor, grad};

use crate::support::*;

#[test]
fn layer_norm_keeps_double_precision_whatever_its_stash_type() -> Result<()> {
    let graph = with_x("2").doubles("scale", &[2], &[1.0; 2]);
    let program = graph.node(node("y = LayerNormalization x scale").int("stash_type", 1)).load()?;
    let y = 0.5 / (0.25 + f64::from(1e-5f32)).sqrt();
    assert_holds(&program.run(&[counting(&[2]) + 1e9])?[0], &[2], &[-y, y]);
    Ok(())
}

#[test]
fn a_last_window_must_start_within_the_data_at_every_opset() -> Result<()> {
    for opset in [10, 13, 22] {
        let pool = node("y = AveragePool x").ints("kernel_shape", &[2]).ints("strides", &[2]);
        let pool = pool.ints("pads", &[1, 1]).int("ceil_mode", 1);
        let program = with_x("1 1 n").node(pool).load_at(opset, "y")?;
        assert_holds(&program.run(&[counting(&[1, 1, 3])])?[0], &[1, 1, 2], &[1.0, 2.5]);
        assert_holds(&program.run(&[counting(&[1, 1, 4])])?[0], &[1, 1, 3], &[1.0, 2.5, 4.0]);
    }
    Ok(())
}

#[test]
fn softmax_before_opset_13_joins_the_later_axes() -> Result<()> {
    for (opset, share) in [(11, 0.25), (13, 0.5)] {
        let graph = with_x("1 2 2").nodes("y = Softmax x");
        let y = graph.load_at(opset, "y")?.run(&[Tensor::ones([1, 2, 2], DType::F64)])?;
        assert_holds(&y[0], &[1, 2, 2], &[share; 4]);
    }
    Ok(())
}

#[test]
fn scatters_pass_gradients_to_the_updates_that_count() -> Result<()> {
    let slopes = [("none", [0.0, 1.0, 1.0]), ("mul", [15.0, 0.0, 7.0]), ("min", [1.0, 0.0, 1.0])];
    for (reduction, expected) in slopes {
        let graph = with_x("3").doubles("data", &[2], &[5.0, 7.0]);
        let scatter = node("y = ScatterElements data at x").text("reduction", reduction);
        let program = graph.integers("at", &[3], &[0, -2, 1]).node(scatter).load()?;
        let total = |x: &Tensor| Ok(first(&program, x)?.sum());
        assert_holds(&grad(&Tensor::vector(&[0.0, 3.0, 4.0]), total)?, &[3], &expected);
    }
    Ok(())
}

#[test]
fn a_recurrent_layer_stops_each_sample_at_its_own_length() -> Result<()> {
    let graph = with_x("steps 2 1").integers("lengths", &[2], &[2, 1]);
    let layer = node("all last = RNN x w w _ lengths").text("direction", "reverse");
    let graph = graph.doubles("w", &[1, 1, 1], &[0.5]).node(layer);
    let y = graph.load_at(14, "all last")?.run(&[counting(&[2, 2, 1])])?;
    let (late, short) = (1.5f64.tanh(), 1f64.tanh());
    let early = (0.5 + 0.5 * late).tanh();
    assert_holds(&y[0], &[2, 1, 2, 1], &[early, short, late, 0.0]);
    assert_holds(&y[1], &[1, 2, 1], &[early, short]);
    Ok(())
}

#[test]
fn branches_follow_shapes_and_data() -> Result<()> {
    let choose = |condition: &str, otherwise: &str| {
        let graph = with_x("n").integers("one", &[], &[1]);
        graph.nodes(condition).node(choice("b = Neg x", otherwise)).load()
    };
    let by_shape = choose("n = Size x; c = Greater n one", "b = ReduceSum x")?;
    assert_holds(&by_shape.run(&[counting(&[2])])?[0], &[2], &[-1.0, -2.0]);
    assert_holds(&by_shape.run(&[counting(&[1])])?[0], &[1], &[1.0]);
    let by_data = choose("m = ReduceMax x; f = CastLike one x; c = Greater m f", "b = Identity x")?;
    assert_holds(&by_data.run(&[counting(&[2])])?[0], &[2], &[-1.0, -2.0]);
    assert_holds(&by_data.run(&[counting(&[2]) / 2])?[0], &[2], &[0.5, 1.0]);
    Ok(())
}

#[test]
fn a_counted_loop_differentiates() -> Result<()> {
    let body = Graph::default().input("i", INT64, "").input("go", 9, "").input("h", DOUBLE, "");
    let body = body.nodes("next = Mul h x").outputs("go next next");
    let graph = with_x("").integers("steps", &[], &[3]);
    let program = graph.node(node("last y = Loop steps _ x").body("body", body)).load()?;
    let powers = |x: &Tensor| first(&program, x);
    let two = Tensor::scalar(2.0, DType::F64);
    assert_holds(&powers(&two)?, &[3], &[4.0, 8.0, 16.0]);
    assert_holds(&grad(&two, |x| Ok(powers(x)?.sum()))?, &[], &[4.0 + 12.0 + 32.0]);
    Ok(())
}

#[test]
fn bits_agree_with_rusts() -> Result<()> {
    let values = [0, 1, -1, i64::MIN, i64::MAX, -0x1234_5678_9abc_def1];
    let graph = Graph::default().input("x", INT64, "n").integers("places", &[], &[27]);
    let shift = node("s = BitShift x places").text("direction", "RIGHT");
    let y =
        graph.node(shift).nodes("y = BitwiseXor x s").load()?.run(&[Tensor::vector(&values)])?;
    assert_eq!(y[0].to_vec::<i64>()?, values.map(|x| x ^ (x as u64 >> 27) as i64));
    Ok(())
}
