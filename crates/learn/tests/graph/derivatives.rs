//! First and second derivatives of every layer, against finite differences.

use tritonia::graph::Graph;
use tritonia::nn::{Context, Model, Module};
use tritonia::{DType, Result, Rng, Tensor, compile, grad, jvp};

use crate::{assert_close, every_layer, random_graph};

const STEP: f64 = 1e-5;

#[test]
fn layers_have_second_derivatives_by_inputs_and_parameters() -> Result<()> {
    let mut rng = Rng::new(1);
    let graph = Graph::join(&[random_graph(5, 9, &mut rng)?, random_graph(4, 5, &mut rng)?])?;
    let [vertices, edges, features, weights, sizes]: [Tensor; 5] =
        graph.inputs().try_into().expect("every part");
    for layer in every_layer(&graph)? {
        let mut point = vec![vertices.clone(), features.clone(), weights.clone()];
        point.extend(layer.flat_parameters().ok());
        let value = |point: &Vec<Tensor>| {
            let mut layer = layer.clone();
            point[3..].iter().try_for_each(|flat| layer.set_flat_parameters(flat))?;
            let inputs = [&point[0], &edges, &point[1], &point[2], &sizes].map(Tensor::clone);
            let y = layer.call(&inputs, &mut Context::inference())?[0].flatten(0);
            Ok((&y + Tensor::arange(y.count(), DType::F64)).sin().sum())
        };
        let slopes = |point: &Vec<Tensor>| compile(|| Ok(flat(&grad(point, value)?)));
        for moved in 0..point.len() {
            let mut direction: Vec<_> = point.iter().map(Tensor::zeros_like).collect();
            direction[moved] = rng.normal(point[moved].shape(), DType::F64);
            let difference = |f: &dyn Fn(&Vec<Tensor>) -> Result<Tensor>| {
                let at = |step: f64| {
                    f(&point.iter().zip(&direction).map(|(x, v)| x + v * step).collect())
                };
                ((at(STEP)? - at(-STEP)?) / (2.0 * STEP)).to_vec::<f64>()
            };
            let slope = |point: &Vec<Tensor>| Ok(slopes(point)?.dot(&flat(&direction)));
            assert_close(&slope(&point)?, &difference(&|point| compile(|| value(point)))?, 1e-6);

            let bend = difference(&slopes)?;
            assert!(
                moved > 0 || bend.iter().any(|&bend| bend != 0.0),
                "{layer:?} has no curvature"
            );
            assert_close(&flat(&grad(&point, slope)?), &bend, 1e-6);
            assert_close(&jvp(&point, &direction, slopes)?.1, &bend, 1e-6);
        }
    }
    Ok(())
}

fn flat(tensors: &[Tensor]) -> Tensor {
    Tensor::concat(&tensors.iter().map(|tensor| tensor.flatten(0)).collect::<Vec<_>>(), 0)
}
