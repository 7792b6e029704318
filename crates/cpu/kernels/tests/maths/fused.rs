use std::sync::Arc;

use tritonia_kernels::ElementType::{Bool, F32, F64, I64};
use tritonia_kernels::Reduction::{Max, Min, Sum};
use tritonia_kernels::{
    Binary, Comparison, ElementType, FusedProgram, FusedShape, InstructionSet, Lookup,
    RowReduction, Scalar, Step, Unary, View, fused, level_2_cache_bytes,
};

use crate::harness::{Random, indices, instruction_sets, is_emulated, run_on_every_team};
use crate::reference;
use crate::scalars::{TYPES, from_bytes, to_bytes, to_f64};
use crate::support::{assert_same, run};

const SHAPES: [&[usize]; 14] = [
    &[],
    &[1, 1],
    &[0, 3],
    &[7],
    &[1, 64],
    &[131],
    &[37, 3],
    &[45, 50],
    &[2, 5, 9, 13],
    &[3, 1, 2, 1, 4],
    &[2, 1100],
    &[300, 2, 2],
    &[5, 3, 17],
    &[9, 1500],
];

/// A random program, with the type of each step.
struct Program {
    inputs: Vec<ElementType>,
    steps: Vec<Step>,
    types: Vec<ElementType>,
    outputs: Vec<usize>,
}

impl Program {
    /// If `exact`, no step's result depends on the instruction set.
    fn random(random: &mut Random, exact: bool) -> Self {
        let usual = random.pick(&[F32, F64]);
        let element = |random: &mut Random| match random.below(4) {
            0 => random.pick(&TYPES),
            _ => usual,
        };
        let inputs: Vec<_> = (0..1 + random.below(6)).map(|_| element(random)).collect();
        let steps = (0..inputs.len()).map(Step::Input).collect();
        let mut program = Self { types: inputs.clone(), inputs, steps, outputs: Vec::new() };
        for _ in 0..random.below(40) {
            let element = element(random);
            program.grow(random, element, exact);
        }
        let count = program.steps.len();
        program.outputs.push(count - 1);
        program.outputs.extend((0..random.below(6)).map(|_| random.below(count)));
        program
    }

    fn push(&mut self, step: Step, element: ElementType) -> usize {
        self.steps.push(step);
        self.types.push(element);
        self.steps.len() - 1
    }

    fn operand(&mut self, random: &mut Random, element: ElementType) -> usize {
        let known: Vec<_> = (0..self.types.len()).filter(|&at| self.types[at] == element).collect();
        match (random.below(8), known.last()) {
            (0, _) => self.push(Step::Constant(random.scalar(element)), element),
            (1, _) | (_, None) => {
                self.push(Step::Cast(element, random.below(self.steps.len())), element)
            }
            (2..5, Some(&latest)) => latest,
            _ => random.pick(&known),
        }
    }

    fn grow(&mut self, random: &mut Random, element: ElementType, exact: bool) {
        use Binary::{Add, Div, Max, Min, Mul, RandomBits, Sub};
        use Comparison::{Equal, Less, LessOrEqual, NotEqual};
        use Unary::{Abs, Ceil, Cos, Floor, Neg, Not, Round, SechSquared, Sign, Sin, Sqrt, Tanh};
        let (unaries, binaries): (&[_], &[_]) = match element {
            Bool => (&[Not], &[Max, Min]),
            I64 => (&[Neg, Abs, Sign], &[Add, Sub, Mul, Div, Max, Min, RandomBits]),
            _ => (&[Neg, Abs, Sign, Floor, Ceil, Round, Sqrt], &[Add, Sub, Mul, Div, Max, Min]),
        };
        let is_float = matches!(element, F32 | F64);
        let [a, b] = [(); 2].map(|()| self.operand(random, element));
        let step = match random.below(10) {
            0 => Step::Unary(random.pick(unaries), a),
            1 | 2 => {
                let comparison = random.pick(&[Equal, NotEqual, Less, LessOrEqual]);
                self.push(Step::Compare(comparison, a, b), Bool);
                Step::Select(self.operand(random, Bool), self.operand(random, element), a)
            }
            3 if is_float && !exact => {
                let pair = random.pick(&[[Tanh, SechSquared], [Cos, Sin], [Tanh, Cos]]);
                let [first, second] = pair.map(|unary| self.push(Step::Unary(unary, a), element));
                Step::Binary(Add, first, second)
            }
            4..7 if is_float => {
                // A product by a sign is exact, so it is the same in a multiply-add.
                let factor = if exact { self.push(Step::Unary(Sign, b), element) } else { b };
                let addend = self.operand(random, element);
                let product = self.push(Step::Binary(Mul, a, factor), element);
                let (a, b) = random.pick(&[(product, addend), (addend, product)]);
                // Valgrind computes `c - a b` as `-(a b - c)`, which gives zeros the wrong sign.
                let avoids_sub = b == product && cfg!(target_arch = "x86_64") && is_emulated();
                Step::Binary(random.pick(if avoids_sub { &[Add] } else { &[Add, Sub] }), a, b)
            }
            _ => Step::Binary(random.pick(binaries), a, b),
        };
        let at = self.push(step, element);
        if exact && matches!(step, Step::Binary(Mul, ..)) {
            self.outputs.push(at);
        }
    }

    fn compile(&self, isa: InstructionSet) -> Arc<FusedProgram> {
        Arc::new(FusedProgram::new(isa, &self.inputs, &self.steps, &self.outputs))
    }

    fn output_types(&self) -> Vec<ElementType> {
        self.outputs.iter().map(|&step| self.types[step]).collect()
    }
}

/// A view that may be broadcast, transposed, reversed, stepped or sliced, and the length it needs.
fn random_view(random: &mut Random, shape: &[usize]) -> (View, usize) {
    let (mut view, mut order) = (View::dense(shape), (0..shape.len()).rev().collect::<Vec<_>>());
    let variety = random.pick(&[3, 6, 1000]);
    if random.below(variety) == 0 {
        order.reverse();
    }
    let uniform = random.below(6) == 0;
    let mut len = 1;
    for axis in order {
        if uniform || random.below(variety) == 0 {
            view.strides[axis] = 0;
            continue;
        }
        len += usize::from(random.below(2 * variety) == 0);
        view.strides[axis] = len as isize;
        if random.below(2 * variety) == 0 {
            view.strides[axis] *= -1;
            view.offset += len * shape[axis].saturating_sub(1);
        }
        len *= shape[axis];
    }
    let skipped = random.below(3);
    view.offset += skipped;
    (view, len + skipped)
}

/// Random inputs as buffers and views, and the same again as dense arrays.
struct Inputs {
    buffers: Vec<Vec<Scalar>>,
    views: Vec<View>,
    dense: Vec<Vec<Scalar>>,
}

impl Inputs {
    fn random(random: &mut Random, elements: &[ElementType], shape: &[usize]) -> Self {
        let mut inputs = Self { buffers: Vec::new(), views: Vec::new(), dense: Vec::new() };
        for &element in elements {
            let (view, len) = random_view(random, shape);
            let buffer = random.scalars(element, len);
            let seen = |index: Vec<usize>| {
                let steps = index.into_iter().zip(&view.strides);
                let shift = steps.map(|(index, stride)| index as isize * stride).sum();
                buffer[view.offset.wrapping_add_signed(shift)]
            };
            inputs.dense.push(indices(shape).map(seen).collect());
            inputs.buffers.push(buffer);
            inputs.views.push(view);
        }
        inputs
    }
}

#[test]
fn random_programs_match_an_interpreter() {
    for seed in 0..420 {
        let random = &mut Random::new(seed);
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let len = shape.iter().product();
        let program = Program::random(random, true);
        let inputs = Inputs::random(random, &program.inputs, shape);
        let mut expected = vec![Vec::new(); program.outputs.len()];
        for position in 0..len {
            let inputs: Vec<_> = inputs.dense.iter().map(|input| input[position]).collect();
            let mut values = Vec::with_capacity(program.steps.len());
            for &step in &program.steps {
                values.push(reference::step(step, &inputs, &values));
            }
            expected.iter_mut().zip(&program.outputs).for_each(|(to, &step)| to.push(values[step]));
        }
        for isa in instruction_sets() {
            let kernel = fused(&program.compile(isa), &FusedShape::new(shape, &inputs.views));
            let actual = run(&*kernel, &inputs.buffers, &program.output_types(), len);
            for (actual, expected) in actual.iter().zip(&expected) {
                assert_same(actual, expected, &format!("seed {seed}, {isa:?}"));
            }
        }
    }
}

#[test]
fn an_element_is_the_same_alone_as_in_any_layout() {
    for seed in 0..140 {
        let random = &mut Random::new(seed);
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let len = shape.iter().product();
        let program = Program::random(random, false);
        let inputs = Inputs::random(random, &program.inputs, shape);
        for isa in instruction_sets() {
            let (compiled, types) = (program.compile(isa), program.output_types());
            let all = run(
                &*fused(&compiled, &FusedShape::new(shape, &inputs.views)),
                &inputs.buffers,
                &types,
                len,
            );
            let single = fused(
                &compiled,
                &FusedShape::new(&[], &vec![View::dense(&[]); program.inputs.len()]),
            );
            for position in (0..len).rev().step_by(len / 20 + 1) {
                let own: Vec<_> = inputs.dense.iter().map(|input| vec![input[position]]).collect();
                let among: Vec<_> = all.iter().map(|output| output[position]).collect();
                let alone = run(&*single, &own, &types, 1).concat();
                assert_same(&among, &alone, &format!("seed {seed}, {isa:?}"));
            }
        }
    }
}

#[test]
fn arrays_that_exceed_the_cache_are_computed_to_their_ends() {
    let len = level_2_cache_bytes() / 16 + 37;
    let array = |value: fn(f32) -> f32| -> Vec<_> {
        (0..len).map(|at| Scalar::F32(value((at % 1001) as f32))).collect()
    };
    let inputs = [array(|x| x), array(|x| 2.0 * x + 1.0), array(|x| x * x)];
    let steps = [Step::Binary(Binary::Add, 0, 1), Step::Binary(Binary::Sub, 2, 3)];
    let steps = [&[0, 1, 2].map(Step::Input)[..], &steps].concat();
    for isa in instruction_sets() {
        let program = Arc::new(FusedProgram::new(isa, &[F32; 3], &steps, &[3, 4]));
        let kernel = fused(&program, &FusedShape::new(&[len], &vec![View::dense(&[len]); 3]));
        let actual = run(&*kernel, &inputs, &[F32; 2], len);
        assert_same(&actual[0], &array(|x| 3.0 * x + 1.0), &format!("{isa:?}"));
        assert_same(&actual[1], &array(|x| x * x - 3.0 * x - 1.0), &format!("{isa:?}"));
    }
}

/// `grid * scale`, with a scale for each row, and reductions of that and of its square.
#[test]
fn rows_of_any_length_are_reduced_within_the_loop() {
    let steps = [0, 1].map(Step::Input).into_iter();
    let steps: Vec<_> =
        steps.chain([(0, 1), (2, 2)].map(|(a, b)| Step::Binary(Binary::Mul, a, b))).collect();
    let lengths = [0, 1, 7, 40, 255, 511, 512, 513, 1030, 5000];
    for seed in 0..if is_emulated() { 30 } else { 120 } {
        let random = &mut Random::new(seed);
        let (element, len) = (random.pick(&[F32, F64]), lengths[seed as usize % lengths.len()]);
        let (groups, each) = (1 + random.below(9), 1 + random.below(3));
        let (rows, reduction) = (groups * each, random.pick(&[Sum, Max, Min]));
        let inputs = [random.scalars(element, rows * len), random.scalars(element, rows)];
        let mut shape = FusedShape::new(&[rows * len], &[View::dense(&[rows * len])]);
        shape.inputs.push(([rows, len][..].into(), View { offset: 0, strides: [1, 0][..].into() }));
        shape.unstored = 1;
        shape.reductions = vec![
            RowReduction { output: 1, reduction, rows: groups },
            RowReduction { output: 0, reduction: Sum, rows },
        ];
        let product = |at: usize| to_f64(inputs[0][at]) * to_f64(inputs[1][at / len]);
        let products: Vec<_> = (0..rows * len).map(product).collect();
        let squares =
            |group: usize| products[group * each * len..][..each * len].iter().map(|x| x * x);
        let of_group = |group: usize| match reduction {
            Sum => squares(group).sum(),
            Max => squares(group).fold(f64::NEG_INFINITY, f64::max),
            Min => squares(group).fold(f64::INFINITY, f64::min),
        };
        let sums = (0..rows).map(|row| products[row * len..][..len].iter().sum()).collect();
        let expected = [products.clone(), (0..groups).map(of_group).collect(), sums];
        let sizes = expected.each_ref().map(|values| values.len() * element.size());
        let bytes = inputs.each_ref().map(|values| to_bytes(values.iter().copied()));
        for isa in instruction_sets() {
            let program = Arc::new(FusedProgram::new(isa, &[element; 2], &steps, &[2, 3]));
            let found = run_on_every_team(&*fused(&program, &shape), &bytes, &sizes).unwrap();
            for (found, expected) in found.iter().zip(&expected) {
                let mut pairs = from_bytes(element, found).into_iter().map(to_f64).zip(expected);
                let is_close = |(a, b): (f64, &f64)| a == *b || (a - b).abs() <= 1e-6 * b.abs();
                assert!(pairs.all(is_close), "seed {seed}, {isa:?}");
            }
        }
    }
}

#[test]
fn lookups_read_the_rows_that_their_indices_name() {
    let random = &mut Random::new(6);
    for _ in 0..100 {
        let (element, length) = (random.pick(&TYPES), 1 + random.below(9));
        let shape = [1 + random.below(300), random.pick(&[1, 3, 8, 16, 50, 333])];
        let [count, width] = shape;
        let [table_offset, index_offset] = [(); 2].map(|()| random.below(3));
        let table = random.scalars(element, table_offset + length * width);
        let rows: Vec<_> = (0..index_offset + count).map(|_| random.below(length)).collect();
        let row = |&row: &usize| &table[table_offset + row * width..][..width];
        let expected: Vec<_> = rows[index_offset..].iter().flat_map(row).copied().collect();
        let inputs = [table, rows.iter().map(|&row| Scalar::I64(row as i64)).collect()];
        let lookup = Lookup { input: 0, length, table_offset, index_offset };
        for isa in instruction_sets() {
            let program = Arc::new(FusedProgram::new(isa, &[element], &[Step::Input(0)], &[0]));
            let arrays = FusedShape::new(&shape, &[View::dense(&shape)]);
            let kernel = fused(&program, &FusedShape { lookups: vec![lookup], ..arrays });
            let actual = run(&*kernel, &inputs, &[element], count * width);
            assert_same(&actual[0], &expected, &format!("{lookup:?} for {shape:?}, {isa:?}"));
        }
    }
}

#[test]
fn integer_powers_and_quotients_wrap_or_round_towards_zero() {
    let bases = [i64::MIN, -7, -2, -1, 0, 1, 2, 3, i64::MAX].map(Scalar::I64).to_vec();
    let exponents = [-3, -2, -1, 0, 1, 2, 5, 64, 71].map(Scalar::I64).to_vec();
    let views = [[1, 0], [0, 1]].map(|strides| View { offset: 0, strides: strides[..].into() });
    for (binary, isa) in [Binary::Pow, Binary::Div].map(|binary| (binary, InstructionSet::best())) {
        let steps = [Step::Input(0), Step::Input(1), Step::Binary(binary, 0, 1)];
        let program = Arc::new(FusedProgram::new(isa, &[I64; 2], &steps, &[2]));
        let inputs = [bases.clone(), exponents.clone()];
        let actual = run(&*fused(&program, &FusedShape::new(&[9, 9], &views)), &inputs, &[I64], 81);
        let expected: Vec<_> =
            (0..81).map(|at| reference::binary(binary, bases[at / 9], exponents[at % 9])).collect();
        assert_same(&actual[0], &expected, &format!("{binary:?}"));
    }
}

#[test]
#[should_panic = "a buffer is too short"]
fn a_short_input_is_refused() {
    let program =
        Arc::new(FusedProgram::new(InstructionSet::best(), &[F32], &[Step::Input(0)], &[0]));
    run(
        &*fused(&program, &FusedShape::new(&[4], &[View::dense(&[4])])),
        &[vec![Scalar::F32(1.0); 3]],
        &[F32],
        4,
    );
}
