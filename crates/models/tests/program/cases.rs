//! Functions that between them use every operation, for the tests of saving and of export.

use std::rc::Rc;

use tritonia::nn::{Context, Dropout, Forward};
use tritonia::{
    Axes, Convolution, DType, Input, Pad, Program, Result, Rng, Tensor, Window, checkpoint,
    compile, custom_jvp, grad_of, hessian, jacobian, jvp, laplacian, repeat, scan, vmap,
};

use crate::windows;

type Function = Rc<dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>>;

pub struct Case {
    pub name: String,
    inputs: Vec<Input>,
    function: Function,
}

impl Case {
    /// Shapes are written as `n=4 3`: a free axis with its example, then a fixed one. Inputs are
    /// f32, or with a leading `index` i64 values of 0, 1 or 2.
    pub fn new(
        name: impl Into<String>,
        shapes: &[&str],
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + 'static,
    ) -> Self {
        let input = |(number, shape): (usize, &&str)| {
            let (dtype, shape) =
                shape.strip_prefix("index").map_or((DType::F32, *shape), |rest| (DType::I64, rest));
            let axes: Vec<_> = shape
                .split_whitespace()
                .map(|axis| axis.split_once('=').unwrap_or(("", axis)))
                .collect();
            let lengths: Vec<usize> =
                axes.iter().map(|(_, length)| length.parse().expect("a length")).collect();
            let free = axes.iter().enumerate().filter(|(_, (name, _))| !name.is_empty());
            free.fold(
                Input::new(format!("x{number}"), lengths, dtype),
                |input, (axis, (name, _))| input.free(axis, *name),
            )
        };
        let inputs = shapes.iter().enumerate().map(input).collect();
        Self { name: name.into(), inputs, function: Rc::new(function) }
    }

    /// The gradient, by all f32 inputs, of a number that depends on all f32 outputs.
    fn gradient(&self) -> Self {
        let inner = Rc::clone(&self.function);
        let function = move |x: &[Tensor]| {
            let floats = |all: &[Tensor]| {
                all.iter().filter(|x| x.dtype().is_float()).cloned().collect::<Vec<_>>()
            };
            let terms = floats(&inner(x)?)
                .into_iter()
                .map(|y| (y.is_finite().select(&y, 0) / 4).sin().sum());
            grad_of(
                &terms.fold(Tensor::zeros([0; 0], DType::F32), |sum, term| sum + term),
                &floats(x),
            )
        };
        Self {
            name: format!("{}_gradient", self.name),
            inputs: self.inputs.clone(),
            function: Rc::new(function),
        }
    }

    pub fn program(&self) -> Result<Program> {
        Program::trace_with(&(), &self.inputs, |(), x, _| (self.function)(x))
            .map_err(|error| error.within(&self.name))
    }

    /// The function itself, with no program.
    pub fn expected(&self, x: &[Tensor]) -> Result<Vec<Tensor>> {
        compile(|| (self.function)(x)).map_err(|error| error.within(&self.name))
    }

    /// Inputs at the traced lengths and at others. The axis `batch` also shrinks to one sample.
    pub fn samples(&self) -> Vec<Vec<Tensor>> {
        let rng = &mut Rng::new(3);
        let mut draw = |growth: usize, input: &Input| {
            let lengths = input.shape().iter().enumerate().map(|(axis, &length)| {
                match input.free_name(axis) {
                    Some("batch") if growth == 1 => 1,
                    Some(name) => length + growth * (1 + usize::from(name.as_bytes()[0]) % 2),
                    None => length,
                }
            });
            let shape: Vec<_> = lengths.collect();
            if input.dtype().is_float() {
                rng.normal(shape, DType::F32)
            } else {
                rng.integers(shape, 3)
            }
        };
        [0, 1, 3].map(|growth| self.inputs.iter().map(|input| draw(growth, input)).collect()).into()
    }
}

pub fn all() -> Vec<Case> {
    let differentiable =
        [elementwise(), structure(), transforms(), windows::cases()].into_iter().flatten();
    differentiable.flat_map(|case| [case.gradient(), case]).chain(discrete()).collect()
}

fn elementwise() -> Vec<Case> {
    vec![
        Case::new("unary", &["batch=4 3"], |x| {
            let functions = [
                Tensor::abs,
                Tensor::sign,
                Tensor::floor,
                Tensor::ceil,
                Tensor::round,
                Tensor::exp,
                Tensor::expm1,
                Tensor::sin,
                Tensor::cos,
                Tensor::atan,
                Tensor::sinh,
                Tensor::cosh,
                Tensor::tanh,
                Tensor::sigmoid,
                Tensor::softplus,
                Tensor::erf,
                Tensor::erfc,
                Tensor::relu,
            ];
            let of_positive =
                [Tensor::sqrt, Tensor::log, Tensor::log1p].map(|f| f(&(x[0].abs() + 0.1)));
            Ok(functions
                .map(|f| f(&x[0]))
                .into_iter()
                .chain(of_positive)
                .chain([-x[0].tanh().tan()])
                .collect())
        }),
        Case::new("near_zero", &["n=5"], |x| {
            let tiny = &x[0] * 1e-9;
            Ok(vec![tiny.expm1() * 1e9, tiny.log1p() * 1e9])
        }),
        Case::new("binary", &["batch=4 3", "3", ""], |x| {
            let (a, b) = (&x[0], &x[1]);
            let positive = a.abs() + 0.5;
            Ok(vec![
                a + b,
                a - &x[2],
                a * b,
                b / &positive,
                positive.pow(b),
                a.maximum(b),
                a.minimum(b),
                a.atan2(b),
                a.clamp(-0.5, 0.5),
            ])
        }),
    ]
}

fn structure() -> Vec<Case> {
    vec![
        Case::new("views", &["n=5 m=4 2"], |x| {
            let x = &x[0];
            let wide = x.unsqueeze(0).broadcast_to([vec![3.into()], x.dims()].concat());
            let every_other = x.slice_by(0, 0, (x.dim(0) + 1) / 2, 2);
            let joined = Tensor::concat([x, &x.slice(0, ..-2)], 0);
            Ok(vec![
                x.permute([2, 0, 1]).flatten(1),
                x.flip(1),
                x.at(0, -1),
                wide,
                every_other,
                joined,
                x.clone(),
            ])
        }),
        Case::new("reductions", &["batch=4 m=3 2"], |x| {
            let x = &x[0];
            Ok(vec![
                x.sum(),
                x.mean_over([0, 2]),
                x.max_over(1),
                x.min_over(Axes::keep(0)),
                x.cumulative_sum(1),
                x.softmax(1),
                x.product_over(2),
            ])
        }),
        Case::new("fourier", &["batch=4 m=3 n=6", "k=5 3 2"], |x| {
            let spectrum = x[0].rfft([1, 2]);
            let smoothed = spectrum.sin().irfft([1, 2], x[0].dim(2));
            Ok(vec![spectrum, smoothed, x[1].fft(0), x[1].ifft([0, 1]), x[1].irfft(1, 5)])
        }),
        Case::new("products", &["batch=4 3", "5 3", "5", "n=2 3 m=4"], |x| {
            Ok(vec![
                x[0].matmul(&x[1].transpose()) + &x[2],
                x[1].matmul(&x[3]),
                x[3].transpose().matmul(&x[3]),
            ])
        }),
        Case::new("indexing", &["n=4 3", "index e=6", "index n=4 2"], |x| {
            let messages = x[0].take(0, &x[1]);
            let (sums, largest) =
                (messages.scatter_add(0, &x[1], x[0].dim(0)), messages.scatter_max(0, &x[1], 4));
            Ok(vec![sums, largest, x[0].take_along(1, &x[2])])
        }),
    ]
}

fn transforms() -> Vec<Case> {
    let field = |x: &Tensor| Ok((x.sum_over(Axes::keep(-1)) * x).tanh());
    vec![
        Case::new("jacobian", &["n=3"], move |x| Ok(vec![jacobian(&x[0], field)?])),
        Case::new("hessian", &["n=3"], move |x| Ok(vec![hessian(&x[0], |x| Ok(field(x)?.sum()))?])),
        Case::new("laplacian", &["batch=4 2"], move |x| Ok(vec![laplacian(&x[0], field)?])),
        Case::new("directional", &["n=3", "n=3"], move |x| Ok(vec![jvp(&x[0], &x[1], field)?.1])),
        Case::new("custom_rules", &["n=3"], |x| {
            let straight_through =
                custom_jvp(&x[0], |x| Ok(x.round()), |x, _, dx| Ok(dx * x.cos()))?;
            Ok(vec![straight_through, x[0].stop_gradient() * &x[0]])
        }),
        Case::new("recurrence", &["steps=4 batch=2 3", "3 3"], |x| {
            let (last, all) = scan(&x[0].at(0, 0), &x[0], |state, item| {
                let next = (state.matmul(&x[1]) + item).tanh();
                Ok((next.clone(), next.sum_over(1)))
            })?;
            Ok(vec![last, all])
        }),
        Case::new("nested_loops", &["n=3 2"], |x| {
            let inner = |state: &Tensor| {
                repeat(x[0].dim(0) - 3, state, |state| Ok((state.sin(), state.clone())))
            };
            let (last, all) = repeat(2, &x[0], |state| inner(&(state * &x[0])))?;
            Ok(vec![last, all])
        }),
        Case::new("checkpoint", &["batch=4 3"], move |x| Ok(vec![checkpoint(&x[0], field)?])),
        Case::new("kernel_per_sample", &["batch=3 1 4 n=6 5", "batch=3 2 2 3 2"], |x| {
            let options = Convolution::new()
                .groups(2)
                .stride([2, 1])
                .padding(1)
                .padding_mode([Pad::ZERO, Pad::Circular]);
            Ok(vec![vmap(&(x[0].clone(), x[1].clone()), |(x, kernel)| {
                Ok(x.conv(kernel, &options))
            })?])
        }),
        Case::new("mapped_pools", &["batch=3 1 2 n=6"], |x| {
            vmap(&x[0], |x| Ok(vec![x.max_pool(&Window::new(2)), x.avg_pool(&Window::new(3))]))
        }),
    ]
}

fn discrete() -> Vec<Case> {
    vec![
        Case::new("logic", &["batch=4 3", "3"], |x| {
            let (a, b) = (x[0].less(&x[1]), x[0].round().not_equal(0));
            let (any, all) = (a.max_over(0), b.min_over(1));
            Ok(vec![
                &a & &b,
                &a | !&b,
                a.less(&b),
                a.not_equal(&b),
                a.select(&b, !&b),
                any,
                all,
                a.sum(),
                a.pad(1, (1, 2), Pad::Replicate),
            ])
        }),
        Case::new("integers", &["index n=5", "n=5 3"], |x| {
            let k = &x[0] * 7 - 5;
            let by_length = Tensor::arange(k.dim(0), DType::I64) * k.dim(0);
            Ok(vec![
                &k / 2,
                k.abs().pow(&x[0]),
                k.arg_max(0),
                k.outer(&k).matmul(&k),
                x[1].arg_max(1),
                (&x[1] * 3).cast(DType::I64),
                x[0].one_hot(3),
                by_length,
            ])
        }),
        Case::new("special_numbers", &["n=2"], |x| {
            let numbers = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-42, 0.1];
            let constants = numbers.map(|number| x[0].less(0).select(number, &x[0]));
            Ok(constants
                .into_iter()
                .chain([x[0].slice(0, ..0), Tensor::ones([2], DType::F32)])
                .collect())
        }),
        Case::new("dropout_left_on", &["batch=4 3"], |x| {
            Ok(vec![Dropout::new(0.5)?.forward(&x[0], &mut Context::training(1, 2))?])
        }),
    ]
}
