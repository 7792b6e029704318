//! Functions of one tensor that between them use every primitive, by each of its operands.

use tritonia_core::{
    Axes, Convolution, DType, Factor, Iteration, Pad, Padding, Rng, Tensor, TensorProduct, Window,
    checkpoint, custom_jvp, fixed_point, linalg, linear_solve, repeat, scan, vmap, while_loop,
};

use crate::support::normal;

pub struct Case {
    pub name: String,
    pub shape: Vec<usize>,
    pub linear: bool,
    pub function: Box<dyn Fn(&Tensor) -> Tensor>,
}

#[derive(Default)]
struct Catalogue(Vec<Case>);

impl Catalogue {
    fn add(&mut self, name: &str, shape: &[usize], f: impl Fn(&Tensor) -> Tensor + 'static) {
        let (name, shape) = (name.to_owned(), shape.to_vec());
        self.0.push(Case { name, shape, linear: false, function: Box::new(f) });
    }

    fn linear(&mut self, name: &str, shape: &[usize], f: impl Fn(&Tensor) -> Tensor + 'static) {
        self.add(name, shape, f);
        self.0.last_mut().unwrap().linear = true;
    }
}

pub const MODES: [Pad; 5] =
    [Pad::ZERO, Pad::Circular, Pad::Reflect, Pad::Replicate, Pad::Symmetric];

pub fn cases() -> Vec<Case> {
    let (mut all, mut rng) = (Catalogue::default(), Rng::new(11));
    elementwise(&mut all);
    structure(&mut all, &mut rng);
    reductions(&mut all);
    products(&mut all, &mut rng);
    for rank in 1..=3 {
        windows(&mut all, &mut rng, rank);
    }
    control(&mut all, &mut rng);
    transforms(&mut all);
    matrices(&mut all);
    solvers(&mut all);
    all.0
}

fn positive(x: &Tensor) -> Tensor {
    x.square() + 0.5
}

fn elementwise(all: &mut Catalogue) {
    macro_rules! unary {
        ($prepare:expr => $($name:ident)*) => {$(all.add(stringify!($name), &[2, 3], |x| $prepare(x).$name());)*};
    }
    unary!(Tensor::clone => abs sign floor ceil round exp expm1 sin cos atan sinh cosh tanh sigmoid softplus erf erfc relu);
    unary!(positive => sqrt log log1p log10);
    unary!(Tensor::sin => tan);
    macro_rules! binary {
        ($($name:literal |$a:ident, $b:ident| $body:expr;)*) => {$(
            all.add($name, &[3, 3], |x| {
                let ($a, $b) = (x.slice(0, 1..), x.at(0, 0));
                $body
            });
        )*};
    }
    binary! {
        "add" |a, b| a + b;
        "subtract" |a, b| -a - b;
        "multiply" |a, b| a * b;
        "divide" |a, b| a / positive(&b);
        "power" |a, b| positive(&a).pow(b);
        "maximum" |a, b| a.maximum(b);
        "minimum" |a, b| a.minimum(b);
        "atan2" |a, b| a.atan2(positive(&b));
        "select" |a, b| a.greater(&b).select(a.sin(), b.exp());
        "gaussian" |a, b| a.gaussian(&b, positive(&b));
        "clamp" |a, b| a.clamp(b, 0.7);
    }
    all.add("whole powers", &[4], |x| x.pow(3) + positive(x).pow(-2) + x.pow(0));
    all.add("fractional power", &[4], |x| positive(x).pow(1.7));
}

fn structure(all: &mut Catalogue, rng: &mut Rng) {
    all.linear("reshape", &[2, 6], |x| x.reshape([3, -1, 2]));
    all.linear("permute", &[2, 3, 4], |x| x.permute([2, 0, 1]).flatten(1));
    all.linear("broadcast", &[3, 1], |x| x.broadcast_to([2, 3, 4]).flatten(1));
    all.linear("slice", &[5, 4], |x| x.slice(0, 1..4).slice_by(1, 3, 2, -2));
    all.linear("flip", &[2, 3], |x| x.flip(1).transpose().flatten(0));
    all.linear("concat", &[2, 3], |x| {
        Tensor::concat([x, &x.slice(1, ..0), &Tensor::zeros([2, 1], x.dtype()), &x.flip(0)], 1)
    });
    all.linear("stack", &[2, 3], |x| Tensor::stack([x, &(x * 2)], -1));
    let (list, each) = (rng.integers([2, 3], 4), rng.integers([2, 5], 4));
    let (targets, own_targets) = (rng.integers([4], 3), rng.integers([2, 4], 3));
    all.linear("take", &[2, 4, 2], move |x| x.take(1, &list));
    all.linear("take along", &[2, 4], move |x| x.take_along(1, &each));
    all.linear("scatter each", &[2, 4], move |x| x.scatter_add(1, &own_targets, 3));
    all.add("scatter max", &[4, 2], |x| x.scatter_max(0, &Tensor::vector(&[1i64, 0, 1, 1]), 2));
    all.linear("scatter", &[2, 4, 2], move |x| x.scatter_add(1, &targets, 5));
    all.add("computed indices", &[3, 4], |x| {
        x.take(1, &x.arg_max(1)).scatter_add(0, &x.arg_max(1), 4)
    });
    let mask = Tensor::vector(&[true, false, true]);
    all.linear("pack", &[2, 3], move |x| x.pack(1, &mask).flip(1).unpack(1, &mask));
}

fn reductions(all: &mut Catalogue) {
    all.linear("sum", &[2, 3, 4], |x| x.sum_over([0, 2]));
    all.linear("mean", &[2, 3], |x| x.mean_over(Axes::keep(1)) + x.mean());
    all.linear("cumulative sum", &[2, 4, 2], |x| x.cumulative_sum(1));
    all.add("max", &[3, 4], |x| x.max_over(1));
    all.add("min", &[3, 4], |x| x.min_over(0));
    all.add("product", &[2, 5], |x| x.product_over(1));
    all.add("norm", &[2, 3], |x| x.norm_over(-1));
    all.add("softmax", &[2, 4], |x| x.softmax(1));
    all.add("log softmax", &[2, 4], |x| x.log_softmax(0));
    all.add("log sum exp", &[2, 4], |x| x.log_sum_exp(-1));
}

fn products(all: &mut Catalogue, rng: &mut Rng) {
    let (left, right) = (normal(rng, &[2, 1, 2, 3]), normal(rng, &[3, 4]));
    all.linear("matmul by the left", &[2, 2, 3], move |x| x.matmul(&right));
    all.linear("matmul by the right", &[3, 3, 2], move |x| left.matmul(x));
    all.add("matmul by both", &[3, 2], |x| x.matmul(&x.transpose()).matmul(&x.at(1, 0)));
    all.add("dot and outer", &[2, 3], |x| x.outer(&x.sin()).dot(&x.unsqueeze(1)));

    let terms =
        [(0.5, 0, [0, 1, 1]), (-1.5, 2, [1, 0, 1]), (2.0, 2, [1, 1, 0]), (0.25, 0, [1, 1, 1])];
    let cubic = TensorProduct::new(3, &[2; 3], terms).unwrap();
    let (senders, receivers) = (rng.integers([4], 3), rng.integers([4], 2));
    let (plain, wide) = (normal(rng, &[4, 2]), normal(rng, &[4, 2, 2]));
    let (own, list, other) = (cubic.clone(), senders.clone(), plain.clone());
    all.linear("sparse product, gathered and scattered", &[3, 2, 2], move |x| {
        own.scatter_add(&[Factor::rows(x, &list), (&other).into(), (&wide).into()], &receivers, 2)
    });
    let own = cubic.clone();
    all.add("sparse product by every factor", &[3, 2, 2], move |x| {
        own.apply(&[
            x.into(),
            (&x.at(2, 1)).into(),
            Factor::rows(&x.flip(2), &x.at(1, 0).arg_max(1)),
        ])
    });
    all.add("sparse product without channels", &[3, 2], move |x| {
        cubic.apply(&[Factor::rows(x, &senders), (&plain).into(), Factor::rows(&x.sin(), &senders)])
    });
}

fn transforms(all: &mut Catalogue) {
    all.linear("fft", &[3, 4, 2], |x| x.fft([0, 1]));
    all.linear("ifft", &[5, 2, 2], |x| x.ifft(0));
    for points in [1, 4, 5] {
        all.linear(&format!("rfft {points}"), &[3, points, 2], |x| x.rfft([0, 1]));
        all.linear(&format!("irfft {points}"), &[points / 2 + 1, 3, 2], move |x| {
            x.irfft([1, 0], points)
        });
    }
}

fn windows(all: &mut Catalogue, rng: &mut Rng, rank: usize) {
    let shape = [&[2, 2], &[4, 3, 2][..rank]].concat();
    let shape = if rank == 3 { [&[1], &shape[1..]].concat() } else { shape };
    let per_axis = |values: [usize; 3]| values[..rank].to_vec();
    for (turn, mode) in MODES.into_iter().enumerate() {
        let modes: Vec<_> = (0..rank).map(|axis| MODES[(turn + axis) % 5]).collect();
        let pad_modes = modes.clone();
        all.linear(&format!("pad {rank} {mode:?}"), &shape, move |x| {
            x.pad_axes(&[(5, 1), (0, 2), (1, 0)][..rank], pad_modes.clone())
        });
        let padding = [Padding::Same, Padding::Full, Padding::from(2)][turn % 3].clone();
        let groups = 1 + turn % 2;
        let options = Convolution::new()
            .padding(padding)
            .padding_mode(modes)
            .groups(groups)
            .stride(per_axis([1 + turn % 3, 1, 2]));
        let options = options.dilation(per_axis([1, 1 + turn % 2, 1]));
        let weight_shape = [&[2, 2 / groups], &[3, 2, 1][..rank]].concat();
        let (weight, input) = (normal(rng, &weight_shape), normal(rng, &shape));
        for (name, conv) in
            [("conv", Tensor::conv as fn(&_, &_, &_) -> _), ("transposed", Tensor::conv_transpose)]
        {
            if name == "transposed" && turn % 3 != 0 {
                continue;
            }
            let (weight, input, first, second) =
                (weight.clone(), input.clone(), options.clone(), options.clone());
            all.linear(&format!("{name} {rank} {mode:?}"), &shape, move |x| {
                conv(x, &weight, &first)
            });
            all.linear(&format!("{name} weights {rank} {mode:?}"), &weight_shape, move |w| {
                conv(&input, w, &second)
            });
        }
    }
    all.add(&format!("conv by both {rank}"), &shape, |x| {
        x.conv(x, &Convolution::new().padding(1)) * 0.2
    });
    all.add(&format!("constant pad {rank}"), &shape, move |x| {
        x.pad_axes(&vec![(1, 2); rank], Pad::Constant(0.3))
    });
    let overlapping =
        Window::new(per_axis([3, 2, 2])).stride(per_axis([2, 1, 1])).padding(1).ceil(true);
    let windows = [
        overlapping.clone().count_padding(false),
        overlapping.padding_mode(Pad::Circular),
        Window::new(1).stride(2),
        Window::adaptive(per_axis([3, 2, 3])),
        Window::global(),
    ];
    for (number, window) in windows.into_iter().enumerate() {
        let same = window.clone();
        all.linear(&format!("average pool {rank} {number}"), &shape, move |x| x.avg_pool(&window));
        all.add(&format!("max pool {rank} {number}"), &shape, move |x| x.max_pool(&same));
    }
}

fn control(all: &mut Catalogue, rng: &mut Rng) {
    all.add("custom rule", &[3], |x| {
        custom_jvp(x, |x| Ok(x.tanh()), |_, y, dx| Ok(dx * (1.0 - y.square()))).unwrap()
    });
    all.add("vmap", &[3, 2], |x| {
        vmap(x, |row| Ok(row.outer(&x.at(0, 1)).sin().matmul(row))).unwrap()
    });
    all.add("checkpoint", &[2, 2], |x| checkpoint(x, |h| Ok(h.matmul(x).tanh())).unwrap() * x);
    let weight = normal(rng, &[2, 2]);
    all.add("scan", &[3, 2], move |x| {
        let (shared, first) = (
            &weight * x.at(0, 1),
            (x.at(0, 0), Tensor::zeros([2], x.dtype()), Tensor::zeros([1], DType::I64)),
        );
        let ((last, sum, _), outputs) = scan(&first, x, |(h, sum, count), item| {
            let h = (shared.matmul(h) + item).tanh();
            Ok(((h.clone(), sum + &h * count.cast(h.dtype()), count + 1), h.sin()))
        })
        .unwrap();
        outputs * last + sum
    });
    all.add("nested loops", &[2], |x| {
        repeat(2, x, |h| repeat(3, h, |h| Ok(((h * x + 0.3).sin(), ())))).unwrap().0
    });
}

/// Far from singular, with eigenvalues far apart.
fn spread(x: &Tensor) -> Tensor {
    let [rows, columns] = [-2, -1].map(|axis| Tensor::arange(x.dim(axis), x.dtype()));
    x.sin() * 0.4 + rows.unsqueeze(1).equal(&columns).select(columns * 2 + 2, 0)
}

fn matrices(all: &mut Catalogue) {
    let mut add =
        |name, shape: &[usize], f: fn(&Tensor, &Tensor) -> tritonia_core::Result<Tensor>| {
            all.add(name, shape, move |x| f(&spread(x), x).unwrap());
        };
    add("solve", &[2, 3, 3], |a, x| linalg::solve(&a.flip(1), x));
    add("solve with one matrix", &[2, 3, 3], |a, x| linalg::solve(&a.at(0, 0), x));
    add("solve by the right side", &[3, 2], |_, x| {
        linalg::solve(&spread(&Tensor::ones([x.dim(0), x.dim(0)], x.dtype())), x)
    });
    add("tridiagonal", &[2, 4], |_, x| {
        linalg::solve_tridiagonal(&(x.cos() + 2), &(x.sin() * 0.2), &(-positive(x) - 1), x)
    });
    add("det", &[2, 3, 3], |a, _| Ok(linalg::det(a)? * 0.05 + linalg::log_det(&-a)?.1));
    add("cholesky", &[2, 3, 3], |a, _| linalg::cholesky(a));
    add("eigh", &[2, 3, 3], |a, _| linalg::eigh(a).map(|(w, v)| v + w.unsqueeze(1)));
    for (name, shape) in [("svd", [2, 3, 3]), ("tall svd", [2, 4, 2]), ("wide svd", [2, 2, 3])] {
        add(name, &shape, |a, _| {
            let (u, s, vt) = linalg::svd(a)?;
            Ok(Tensor::concat(&[u, s.unsqueeze(1), vt.transpose()], 1))
        });
    }
    add("qr", &[2, 4, 3], |a, _| linalg::qr(a).map(|(q, r)| Tensor::concat(&[q, r], 1)));
    add("least squares", &[2, 4, 2], linalg::least_squares);
    add("sort and roll", &[3, 4], |_, x| Ok(x.sort(0) * x.sort(1).roll(1, -1)));
}

fn solvers(all: &mut Catalogue) {
    let tight = Iteration::new().tolerance(1e-14).steps(200);
    let mut add = |name, f: fn(&Tensor, Iteration) -> tritonia_core::Result<Tensor>| {
        all.add(name, &[3], move |x| f(x, tight).unwrap());
    };
    add("linear solve", |x, tight| linear_solve(x, tight, |v| Ok(v * 3 + v.roll(0, 1) * x.sin())));
    add("conjugate gradients", |x, tight| {
        linear_solve(&x.cos(), tight.positive_definite(true), |v| Ok(v * positive(x) + v.mean()))
    });
    add("fixed point", |x, tight| {
        fixed_point(&x.zeros_like(), tight, |y| Ok((y.flip(0) * 0.3 + x).sin()))
    });
    add("while loop", |x, _| {
        let first = (x.clone(), x.at(0, 0).sin().abs());
        let goes_on = |(_, clock): &(Tensor, Tensor)| Ok(clock.less(1.2));
        Ok(while_loop(6, &first, goes_on, |(h, clock)| Ok(((h * x).cos(), clock + 0.4)))?.0)
    });
}
