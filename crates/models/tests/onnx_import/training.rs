//! What trains, and what dropout and batch norm do meanwhile.

use tritonia::nn::{Context, Model, Role};
use tritonia::{DType, Program, Result, Tensor};

use crate::support::*;

fn roles(program: &Program) -> Vec<(&str, Role)> {
    program.state().map(|(name, param)| (name, param.role())).collect()
}

/// A fresh batch norm, as an exporter that merges equal tensors writes it.
fn batch_norm(training_mode: i64) -> Graph {
    (with_x("batch 1").input("ones", DOUBLE, "1"))
        .doubles("ones", &[1], &[1.0])
        .doubles("zeros", &[1], &[0.0])
        .doubles("unused_number", &[], &[3.0])
        .nodes("variance = Identity ones")
        .node(
            node("y = BatchNormalization x ones zeros zeros variance")
                .int("training_mode", training_mode),
        )
}

#[test]
fn statistics_do_not_train_even_where_they_share_a_tensor() -> Result<()> {
    let program = batch_norm(0).load()?;
    let (trains, buffer) = (Role::Trainable, Role::Buffer);
    let expected = [
        ("ones", trains),
        ("zeros", trains),
        ("y.running_mean", buffer),
        ("y.running_var", buffer),
    ];
    assert_eq!(roles(&program), expected);
    let mut cx = Context::training(0, 0);
    let y = cx.compile(|cx| program.call(&[counting(&[2, 1])], cx))?;
    let scale = (1.0 + f64::from(1e-5f32)).sqrt();
    assert_holds(&y[0], &[2, 1], &[1.0 / scale, 2.0 / scale]);
    assert_eq!(cx.updates(&program).iter().count(), 0);
    Ok(())
}

#[test]
fn parameters_that_pytorch_merged_train_apart() -> Result<()> {
    for (name, expected) in [("Identity_0", &["a", "b"][..]), ("/layer/Identity", &["a"])] {
        let graph = Graph::default().doubles("a", &[1], &[1.0]);
        let graph = graph.node(node("b = Identity a").bytes(3, name)).nodes("y = Add a b");
        let program = made_by("pytorch", graph)?;
        assert_eq!(program.state().map(|(name, _)| name).collect::<Vec<_>>(), expected);
    }
    Ok(())
}

#[test]
fn batch_norm_in_training_mode_updates_its_statistics() -> Result<()> {
    let (program, mut cx) = (batch_norm(1).load()?, Context::training(0, 0));
    let y = cx.compile(|cx| program.call(&[counting(&[2, 1])], cx))?;
    let (size, kept) = (0.5 / (0.25 + f64::from(1e-5f32)).sqrt(), f64::from(0.9f32));
    assert_holds(&y[0], &[2, 1], &[-size, size]);
    let updates = cx.updates(&program);
    let updates: Vec<_> = updates.iter().map(|(_, value)| value).collect();
    assert_holds(updates[0], &[1], &[(1.0 - kept) * 1.5]);
    assert_holds(updates[1], &[1], &[kept + (1.0 - kept) * 0.25]);
    Ok(())
}

#[test]
fn dropout_drops_only_in_training_and_only_if_the_file_says_so() -> Result<()> {
    let ones = [Tensor::ones([4000], DType::F64)];
    for active in [0, 1] {
        let graph = with_x("n").doubles("ratio", &[], &[0.75]);
        let graph = graph.stored(header("active", 9, &[]).number(5, active));
        let program = graph.nodes("y = Dropout x ratio active").load()?;
        assert_holds(&program.run(&ones)?[0], &[4000], &[1.0; 4000]);
        let y = program.call(&ones, &mut Context::training(1, 0))?.remove(0);
        assert_eq!(y.max().item()?, [1.0, 4.0][active as usize]);
        assert!((y.mean().item()? - 1.0).abs() < 0.1);
    }
    Ok(())
}
