//! Operators that are composed of others, at extreme values, at ties and at awkward scales.

use tritonia::{DType, Program, Result, Tensor, grad};

use crate::support::*;

fn of_vector(element: i64) -> Graph {
    Graph::default().input("x", element, "n")
}

fn slopes(program: &Program, x: &[f64]) -> Result<Vec<f64>> {
    grad(&Tensor::vector(x), |x| Ok(first(program, x)?.sum()))?.to_vec()
}

#[test]
fn inverse_hyperbolic_functions_do_not_overflow() -> Result<()> {
    let x = [1.5f32, 1e9, 2e9, 1e19, 2e19, 1e22, 3e38, f32::INFINITY];
    let cases = [
        ("Asinh", 1.0, f64::asinh as fn(f64) -> f64),
        ("Asinh", -1.0, f64::asinh),
        ("Acosh", 1.0, f64::acosh),
    ];
    for (operator, sign, f) in cases {
        let program = of_vector(FLOAT).nodes(&format!("y = {operator} x")).load()?;
        let y = first(&program, &(Tensor::vector(&x) * sign))?.to_vec::<f32>()?;
        for (x, y) in x.into_iter().zip(y) {
            let (y, right) = (f64::from(y), f(f64::from(x) * sign));
            assert!(y == right || (y / right - 1.0).abs() < 3e-7, "{operator}({x}) is not {y}");
        }
    }
    Ok(())
}

#[test]
fn slopes_at_the_extremes_are_not_nan() -> Result<()> {
    let program = |operator: &str| of_vector(DOUBLE).nodes(&format!("y = {operator} x")).load();
    let huge = 2f64.powi(700);
    assert_eq!(slopes(&program("Asinh")?, &[0.0, -huge])?, [1.0, 1.0 / huge]);
    assert_eq!(slopes(&program("Acosh")?, &[1.0, huge])?, [f64::INFINITY, 1.0 / huge]);
    assert_eq!(slopes(&program("Asin")?, &[-1.0, 1.0])?, [f64::INFINITY; 2]);
    Ok(())
}

#[test]
fn a_branch_that_is_not_taken_passes_no_derivative() -> Result<()> {
    let graph = of_vector(DOUBLE).doubles("zero", &[], &[0.0]);
    let graph = graph.nodes("m = ReduceMin x; c = Greater m zero");
    let program = graph.node(choice("b = Sqrt x", "b = Neg x")).load()?;
    assert_eq!([slopes(&program, &[-4.0])?, slopes(&program, &[4.0])?], [[-1.0], [0.25]]);
    Ok(())
}

#[test]
fn celu_and_powers_hold_at_the_extremes() -> Result<()> {
    let celu = |alpha| of_vector(DOUBLE).node(node("y = Celu x").float("alpha", alpha)).load();
    assert_eq!(first(&celu(0.5)?, &Tensor::vector(&[f64::MAX]))?.item()?, f64::MAX);
    let y = first(&celu(-2.0)?, &Tensor::vector(&[3.0, -2.0]))?;
    assert_holds(&y, &[2], &[3.0, -2.0 * 1f64.exp_m1()]);
    let odd = of_vector(FLOAT).integers("p", &[], &[(1 << 24) + 1]).nodes("y = Pow x p").load()?;
    assert_eq!(first(&odd, &Tensor::vector(&[-1.0]))?.item()?, -1.0);
    let root = of_vector(DOUBLE).doubles("p", &[], &[0.5]).nodes("y = Pow x p").load()?;
    assert_eq!(first(&root, &Tensor::vector(&[f64::NEG_INFINITY]))?.item()?, f64::INFINITY);
    Ok(())
}

#[test]
fn remainders_are_exact() -> Result<()> {
    let x = [1.0, 0.3, -7.5, 1e10, -1e22, 3e38, 1e-30];
    let program = |element| {
        of_vector(element).input("by", element, "").node(node("y = Mod x by").int("fmod", 1)).load()
    };
    for by in [0.1, -3.0, 1e-30, 1e20, f64::INFINITY] {
        let inputs = [Tensor::vector(&x), Tensor::scalar(by, DType::F64)];
        assert_eq!(program(DOUBLE)?.run(&inputs)?[0].to_vec::<f64>()?, x.map(|x| x % by));
        let narrow = x.map(|x| x as f32 % by as f32);
        assert_eq!(program(FLOAT)?.run(&inputs)?[0].to_vec::<f32>()?, narrow);
    }
    let inputs = vec![Tensor::vector(&[-7.5, 1.0]), Tensor::scalar(2.0, DType::F64)];
    let program = program(DOUBLE)?;
    let slopes = grad(&inputs, |inputs| Ok(program.run(inputs)?[0].sum()))?;
    assert_holds(&slopes[0], &[2], &[1.0, 1.0]);
    assert_holds(&slopes[1], &[], &[3.0]);
    Ok(())
}

#[test]
fn the_largest_integers_keep_their_order_and_wrap_in_casts() -> Result<()> {
    let x = [3, i64::MIN, (1 << 31) + 5, -1];
    let run = |graph: Graph| first(&graph.load()?, &Tensor::vector(&x))?.to_vec::<i64>();
    assert_eq!(run(of_vector(INT64).nodes("y = ArgMin x"))?, [1]);
    let least = node("y = ScatterElements one at x").text("reduction", "min");
    let graph = of_vector(INT64).integers("one", &[1], &[1]).integers("at", &[4], &[0; 4]);
    assert_eq!(run(graph.node(least))?, [i64::MIN]);
    let cast = |to| run(of_vector(INT64).node(node("y = Cast x").int("to", to)));
    assert_eq!(cast(6)?, x.map(|x| i64::from(x as i32)));
    assert_eq!(cast(12)?, x.map(|x| i64::from(x as u32)));
    Ok(())
}

#[test]
fn the_first_of_equal_elements_comes_first_in_the_top() -> Result<()> {
    let graph = of_vector(DOUBLE).integers("k", &[1], &[4]).nodes("values y = TopK x k");
    let x = Tensor::vector(&[f64::NEG_INFINITY, 2.0, f64::NEG_INFINITY, 2.0]);
    assert_eq!(first(&graph.load()?, &x)?.to_vec::<i64>()?, [1, 3, 0, 2]);
    Ok(())
}

#[test]
fn nearest_resizing_rounds_positions_as_the_scale_was_rounded() -> Result<()> {
    let cases: [(f32, &[f64]); 3] = [
        (1.0 / 3.0, &[0.0, 3.0, 6.0, 9.0, 12.0]),
        (0.2, &[0.0, 5.0, 10.0]),
        (0.6, &[0.0, 1.0, 3.0, 5.0, 6.0, 8.0, 10.0, 11.0, 13.0]),
    ];
    for (scale, expected) in cases {
        let scales = header("scales", FLOAT, &[1]).bytes(9, scale.to_le_bytes());
        let resize = node("y = Resize x _ scales").text("nearest_mode", "floor");
        let resize = resize.text("coordinate_transformation_mode", "asymmetric");
        let program = of_vector(DOUBLE).stored(scales).node(resize).load()?;
        assert_holds(&first(&program, &(counting(&[15]) - 1))?, &[expected.len()], expected);
    }
    let graph = of_vector(DOUBLE).doubles("scales", &[1], &[0.6]).nodes("y = Resize x scales");
    assert_holds(&first(&graph.load_at(10, "y")?, &counting(&[4]))?, &[2], &[1.0, 3.0]);
    Ok(())
}

#[test]
fn an_empty_list_of_axes_squeezes_all() -> Result<()> {
    let graph = with_x("1 2 1").integers("axes", &[0], &[]);
    let y = first(&graph.nodes("y = Squeeze x axes").load()?, &counting(&[1, 2, 1]))?;
    assert_holds(&y, &[2], &[1.0, 2.0]);
    Ok(())
}

#[test]
fn a_transposed_convolution_may_keep_only_its_output_padding() -> Result<()> {
    let layer = node("y = ConvTranspose x w b").ints("strides", &[3]).ints("pads", &[1, 1]);
    let graph = with_x("1 1 n").doubles("w", &[1, 1, 1], &[2.0]);
    let program =
        graph.doubles("b", &[1], &[0.5]).node(layer.ints("output_padding", &[2])).load()?;
    assert_holds(&first(&program, &counting(&[1, 1, 1]))?, &[1, 1, 1], &[0.5]);
    assert_holds(&first(&program, &counting(&[1, 1, 2]))?, &[1, 1, 4], &[0.5, 0.5, 4.5, 0.5]);
    Ok(())
}

#[test]
fn an_exported_angle_holds_at_zeros_and_infinities() -> Result<()> {
    let values = [0.0, -0.0, 1.0, -2.0, f64::INFINITY, f64::NEG_INFINITY];
    let inputs = ["y", "x"].map(|name| tritonia::Input::new(name, [6], DType::F64));
    let angles =
        Program::trace_with(&(), &inputs, |_, x, _| Ok(vec![x[0].unsqueeze(1).atan2(&x[1])]))?;

    let x = Tensor::vector(&values);
    let found = through_file(&angles, "onnx")?.run(&[x.clone(), x])?;
    assert_holds(&found[0], &[6, 6], values.map(|y| values.map(|x| y.atan2(x))).as_flattened());
    Ok(())
}
