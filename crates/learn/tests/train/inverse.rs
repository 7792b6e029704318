//! Inverse design.

use tritonia::loss::Mse;
use tritonia::nn::{Dropout, Module, Sequential};
use tritonia::train::InverseDesign;
use tritonia::{Result, Tensor};

use crate::support::{assert_close, assert_fails, linear, sgd, values};

#[test]
fn it_finds_the_solution_or_the_best_point_within_bounds() -> Result<()> {
    let mut map = linear(2, 2);
    map.set_flat_parameters(&Tensor::vector(&[1.0, 1.0, 0.0, 1.0, 0.0, 0.0]))?;
    let model = Sequential::new().then(map).then(Dropout::new(0.5)?);
    let (start, target) = (Tensor::matrix(&[[9.0, 9.0]]), Tensor::matrix(&[[3.0, 1.0]]));
    let search = || InverseDesign::new(sgd(0.6), 150);

    let free = search().run(&model, &start, &target, &Mse)?;
    assert_close("free", &values(free.input()), &[2.0, 1.0]);
    assert_eq!(free.losses().len(), 151);

    // With x at its bound of 1, (y - 2)^2 + (y - 1)^2 is least at 1.5.
    let (low, high) = (Tensor::vector(&[0.0]), Tensor::vector(&[1.0, f64::INFINITY]));
    let bounded = search().bounds(low.clone(), high.clone()).run(&model, &start, &target, &Mse)?;
    let found = values(bounded.input());
    assert!(found[0] == 1.0 && (found[1] - 1.5).abs() < 1e-7, "{found:?}");
    assert_close("loss", &[bounded.loss()], &[0.25]);

    assert_fails(search().bounds(high, low).run(&model, &start, &target, &Mse), "lower bound");
    Ok(())
}

#[test]
fn steps_that_overshoot_do_not_lose_the_best_point() -> Result<()> {
    let design = InverseDesign::new(sgd(1.5), 3)
        .minimise(&Tensor::vector(&[1.0]), |x| Ok(x.square().sum()))?;
    assert_eq!((design.losses(), values(design.input())), (&[1.0, 4.0, 16.0, 64.0][..], vec![1.0]));
    Ok(())
}
