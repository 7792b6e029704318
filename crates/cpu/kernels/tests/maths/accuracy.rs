//! The bounds of `docs/accuracy.md`.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use tritonia_kernels::ElementType::{F32, F64};
use tritonia_kernels::{
    Binary, ElementType, FusedProgram, FusedShape, InstructionSet, Scalar, Step, Unary, View, fused,
};

use crate::harness::{Random, instruction_sets, is_emulated};
use crate::reference;
use crate::scalars::{from_f64, to_f64};
use crate::support::{assert_same, run};

/// The most units in the last place by which each function may differ from the reference.
const BOUNDS: [(Unary, f64); 23] = [
    (Unary::Neg, 0.0),
    (Unary::Abs, 0.0),
    (Unary::Sign, 0.0),
    (Unary::Floor, 0.0),
    (Unary::Ceil, 0.0),
    (Unary::Round, 0.0),
    (Unary::Sqrt, 0.5),
    (Unary::Exp, 2.0),
    (Unary::Log, 2.0),
    (Unary::Log1p, 2.0),
    (Unary::Sin, 2.0),
    (Unary::Cos, 2.0),
    (Unary::Tan, 2.0),
    (Unary::Atan, 2.0),
    (Unary::Sinh, 2.0),
    (Unary::Cosh, 2.0),
    (Unary::Erf, 2.0),
    (Unary::Expm1, 3.0),
    (Unary::Sigmoid, 3.0),
    (Unary::Softplus, 3.0),
    (Unary::Tanh, 4.0),
    (Unary::Erfc, 6.0),
    (Unary::SechSquared, 7.0),
];

/// The step from 1 to the next number, the smallest normal number, and the largest.
fn limits(element: ElementType) -> [f64; 3] {
    match element {
        F32 => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
        _ => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
    }
}

fn special_values(element: ElementType) -> Vec<f64> {
    let [epsilon, normal, largest] = limits(element);
    let positive = [0.0, epsilon * normal, normal, 0.5, 1.0, 1.5, largest, f64::INFINITY, f64::NAN];
    positive.into_iter().flat_map(|x| [x, -x]).collect()
}

/// Special values, random bit patterns, ranges up to overflow, and the neighbours of zeros.
fn arguments(element: ElementType) -> Vec<Scalar> {
    let random = &mut Random::new(4);
    let mut arguments = special_values(element);
    for turns in 0..if is_emulated() { 2000 } else { 20_000 } {
        let bits = random.bits();
        let signed = (bits as i64) as f64 / i64::MAX as f64;
        let pattern = match element {
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        let tiny = signed * 0.5f64.powi(turns % 60);
        let multiple = f64::from(turns) * FRAC_PI_2;
        arguments.extend([pattern, tiny, 1.0 + tiny, tiny - 1.0, multiple, multiple * 30_001.0]);
        arguments.extend([1.0, 3.0, 10.0, 30.0, 110.0, 760.0, 4e4].map(|range| signed * range));
    }
    arguments.into_iter().map(|x| from_f64(element, x)).collect()
}

/// The error in units in the last place. Zeros, infinities and NaN have to be exactly right.
fn error(actual: Scalar, expected: f64) -> f64 {
    let (element, actual) = (actual.element_type(), to_f64(actual));
    let rounded = to_f64(from_f64(element, expected));
    if expected == 0.0 || !rounded.is_finite() || !actual.is_finite() {
        let same = actual.to_bits() == rounded.to_bits() || (actual.is_nan() && rounded.is_nan());
        return if same { 0.0 } else { f64::INFINITY };
    }
    let [epsilon, normal, _] = limits(element);
    let power_of_two = f64::from_bits(expected.to_bits() & f64::INFINITY.to_bits());
    (actual - expected).abs() / (power_of_two.max(normal) * epsilon)
}

/// The results of `steps`, whose operands are positions among the inputs.
fn apply(isa: InstructionSet, steps: &[Step], inputs: &[Vec<Scalar>]) -> Vec<Vec<Scalar>> {
    let (element, len) = (inputs[0][0].element_type(), inputs[0].len());
    let all: Vec<_> = (0..inputs.len()).map(Step::Input).chain(steps.iter().copied()).collect();
    let outputs: Vec<_> = (inputs.len()..all.len()).collect();
    let program = Arc::new(FusedProgram::new(isa, &vec![element; inputs.len()], &all, &outputs));
    let kernel =
        fused(&program, &FusedShape::new(&[len], &vec![View::dense(&[len]); inputs.len()]));
    run(&*kernel, inputs, &vec![element; steps.len()], len)
}

#[test]
fn functions_keep_their_bounds() {
    let mut failures = Vec::new();
    for element in [F32, F64] {
        let inputs = [arguments(element)];
        for (unary, bound) in BOUNDS {
            let expected: Vec<_> =
                inputs[0].iter().map(|&x| reference::function(unary, to_f64(x))).collect();
            for isa in instruction_sets() {
                let actual = apply(isa, &[Step::Unary(unary, 0)], &inputs).remove(0);
                let errors = actual.iter().zip(&expected).map(|(&y, &exact)| error(y, exact));
                let (worst, x) = errors.zip(&inputs[0]).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
                let report = format!("{unary:?} at {}: {worst:.2} ULP at {x:?}", isa.name());
                println!("{report}");
                // A reference in `f64` has been rounded too.
                let slack = if element == F64 && bound > 0.5 { 1.0 } else { 0.0 };
                failures.extend((worst > bound + slack).then_some(report));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn functions_computed_together_match_those_computed_alone() {
    for (element, isa) in [F32, F64].into_iter().flat_map(with_each_instruction_set) {
        let inputs = [arguments(element)[..5000].to_vec()];
        let steps = [Unary::Tanh, Unary::SechSquared, Unary::Sin, Unary::Cos]
            .map(|unary| Step::Unary(unary, 0));
        for (step, together) in steps.iter().zip(apply(isa, &steps, &inputs)) {
            assert_same(&together, &apply(isa, &[*step], &inputs)[0], isa.name());
        }
    }
}

#[test]
fn binary_operations_get_special_values_right() {
    use Binary::{Add, Atan2, Div, Max, Min, Mul, Pow, Sub};
    for (element, isa) in [F32, F64].into_iter().flat_map(with_each_instruction_set) {
        let values: Vec<_> =
            special_values(element).iter().map(|&x| from_f64(element, x)).collect();
        let (a, b) = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
        let inputs: [Vec<Scalar>; 2] = [a, b];
        for binary in [Add, Sub, Mul, Div, Max, Min, Pow, Atan2] {
            let bound = if matches!(binary, Pow | Atan2) { 2.0 } else { 0.0 };
            let actual = apply(isa, &[Step::Binary(binary, 0, 1)], &inputs).remove(0);
            for ((&a, &b), actual) in inputs[0].iter().zip(&inputs[1]).zip(actual) {
                let expected = to_f64(reference::binary(binary, a, b));
                assert!(error(actual, expected) <= bound, "{binary:?}({a:?}, {b:?}) = {actual:?}");
            }
        }
    }
}

#[test]
fn powers_and_angles_keep_their_bounds() {
    for element in [F32, F64] {
        let (all, random) = (arguments(element), &mut Random::new(5));
        let others = all.iter().map(|_| random.pick(&all)).collect();
        let magnitudes = all.iter().map(|&x| from_f64(element, to_f64(x).abs())).collect();
        let pairs = [(Binary::Atan2, all), (Binary::Pow, magnitudes)];
        for (binary, first) in pairs {
            let inputs: [Vec<_>; 2] = [first, Vec::clone(&others)];
            let exact = if binary == Binary::Pow { f64::powf } else { f64::atan2 };
            for isa in instruction_sets() {
                let actual = apply(isa, &[Step::Binary(binary, 0, 1)], &inputs).remove(0);
                let errors = (inputs[0].iter().zip(&inputs[1]).zip(actual))
                    .map(|((&a, &b), y)| (error(y, exact(to_f64(a), to_f64(b))), [a, b]));
                let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
                let report = format!("{binary:?} at {}: {worst:.2} ULP at {at:?}", isa.name());
                println!("{report}");
                assert!(worst <= if element == F64 { 3.0 } else { 2.0 }, "{report}");
            }
        }
    }
}

#[test]
fn whole_powers_of_integers_are_exact() {
    for (element, isa) in [F32, F64].into_iter().flat_map(with_each_instruction_set) {
        let pairs = (-9..=9i32).flat_map(|base| (0..=7).map(move |power| (base, power)));
        let number = |x: i32| from_f64(element, x.into());
        let (bases, powers) = pairs.clone().map(|(a, b)| (number(a), number(b))).unzip();
        let actual = apply(isa, &[Step::Binary(Binary::Pow, 0, 1)], &[bases, powers]).remove(0);
        let expected: Vec<_> = pairs.map(|(a, b)| number(a.pow(b as u32))).collect();
        assert_same(&actual, &expected, isa.name());
    }
}

fn with_each_instruction_set(
    element: ElementType,
) -> impl Iterator<Item = (ElementType, InstructionSet)> {
    instruction_sets().into_iter().map(move |isa| (element, isa))
}

#[test]
#[cfg(unix)]
fn finite_results_raise_no_floating_point_exception() {
    unsafe extern "C" {
        safe fn feclearexcept(flags: i32) -> i32;
        safe fn fetestexcept(flags: i32) -> i32;
    }
    const INVALID_ZERO_DIVIDE_OR_OVERFLOW: i32 =
        if cfg!(target_arch = "x86_64") { 0x01 | 0x04 | 0x08 } else { 0x01 | 0x02 | 0x04 };
    let mut failures = Vec::new();
    for (element, isa) in [F32, F64].into_iter().flat_map(with_each_instruction_set) {
        let mut arguments = vec![0.3, -0.7, 4.0, -30.0, 80.0, -200.0, 700.0, -1e4, 1e30, -1e30];
        arguments.extend(special_values(element).into_iter().filter(|x| x.is_finite()));
        let steps = BOUNDS.map(|(unary, _)| Step::Unary(unary, 0));
        let binaries = [Binary::Div, Binary::Pow, Binary::Atan2].map(|op| Step::Binary(op, 0, 0));
        for step in steps.into_iter().chain(binaries) {
            for x in arguments.iter().map(|&x| from_f64(element, x)) {
                // Seventeen elements leave a ragged vector at every instruction set.
                let inputs = [vec![x; 17]];
                feclearexcept(INVALID_ZERO_DIVIDE_OR_OVERFLOW);
                let results = apply(isa, &[step], &inputs);
                let raised = fetestexcept(INVALID_ZERO_DIVIDE_OR_OVERFLOW);
                if raised != 0 && to_f64(results[0][0]).is_finite() {
                    failures.push(format!("{step:?} of {x:?} raised {raised} at {isa:?}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
