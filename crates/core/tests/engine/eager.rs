//! Eager operations with a number that changes from call to call.

use tritonia_core::internal::bytes;
use tritonia_core::{Convolution, DType, Dim, Pad, Rng, Tensor, compile};

use crate::support::{assert_refused, plans_compiled};

#[test]
fn a_changing_number_compiles_once_and_gives_the_bits_of_a_constant() {
    const F32: DType = DType::F32;
    let x = Rng::new(1).normal([40, 3], F32);
    let (picks, filter) = (Tensor::vector(&[1i64, 0]), Rng::new(2).normal([2, 1, 3], F32));
    let (t, i) = (|n: usize| 0.37 * n as f64, |n: usize| n as isize);
    let filled = |n| Convolution::new().padding(1).padding_mode(Pad::Constant(t(n)));
    let (rows, pair) = (x.unsqueeze(1), x.slice(0, ..2));
    let cases: [(&str, &dyn Fn(usize) -> Tensor); 23] = [
        ("product", &|n| &x * t(n)),
        ("quotient", &|n| t(n) / &x),
        ("by a length", &|n| &x / Dim::from(n)),
        ("pow", &|n| x.abs().pow(t(n))),
        ("clamp", &|n| x.clamp(-t(n), 1.0 / t(n))),
        ("less", &|n| x.less(1.0 / t(n))),
        ("select", &|n| x.less(0).select(t(n), &x)),
        ("maximum", &|n| x.maximum(1.0 / t(n))),
        ("full", &|n| Tensor::full([n, 2], t(n), F32)),
        ("arange", &|n| Tensor::arange(n, F32)),
        ("linspace", &|n| Tensor::linspace(0.1, t(n), 50 * n, DType::F64)),
        ("eye", &|n| Tensor::eye(n, F32)),
        ("at", &|n| x.at(0, i(n) - 2)),
        ("at from the end", &|n| x.at(0, -i(n))),
        ("slice", &|n| x.slice(0, i(n) - 2..2 * i(n) - 4)),
        ("slice from the end", &|n| x.slice(0, -i(n)..)),
        ("slice_by", &|n| x.slice_by(0, n, n - 2, 2)),
        ("broadcast_to", &|n| x.broadcast_to([n, 40, 3])),
        ("pad", &|n| x.pad(0, (n, n + 1), Pad::Constant(t(n)))),
        ("pad_axes", &|n| x.pad_axes(&[(n, 2), (3, n)], Pad::Reflect)),
        ("conv", &|n| rows.conv(&filter, &filled(n))),
        ("one_hot", &|n| picks.one_hot(n)),
        ("scatter_add", &|n| pair.scatter_add(0, &picks, n)),
    ];
    for (name, case) in cases {
        let mut results = Vec::new();
        plans_compiled(|| results.push(case(2)));
        assert_eq!(plans_compiled(|| results.extend((3..8).map(case))), 0, "{name}");
        for (n, found) in (2..).zip(results) {
            let constant = compile(|| Ok(case(n))).unwrap();
            assert_eq!(found.shape(), constant.shape(), "{name} of {n}");
            assert_eq!(bytes(&found).unwrap(), bytes(&constant).unwrap(), "{name} of {n}");
        }
    }
    let as_constants = || (3..8).for_each(|n| drop(compile(|| Ok(&x * t(n)))));
    assert_eq!(plans_compiled(as_constants), 5);
    assert_refused(|| x.at(0, 40), &["at: positions 40 to 40", "length 40"]);
}

#[test]
fn small_whole_powers_stay_products() {
    let x = Rng::new(3).normal([100], DType::F32);
    assert_eq!(bytes(&x.pow(3.0)).unwrap(), bytes(&(&x * &x * &x)).unwrap());
    assert_eq!(bytes(&x.abs().pow(0.5)).unwrap(), bytes(&x.abs().sqrt()).unwrap());
}
