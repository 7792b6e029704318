use bytemuck::cast_slice;
use tritonia_kernels::{SparseFactor, SparseShape, View, sparse_product};

use super::*;

/// A factor's shape, where it lies, its numbers, and any indices.
type Stored = (Vec<usize>, View, Vec<f64>, Option<Vec<i64>>);

/// A random product, with its inputs and its result by naive loops.
struct Case {
    factors: Vec<Stored>,
    terms: Vec<Vec<u32>>,
    coefficients: Vec<u64>,
    targets: Option<Vec<i64>>,
    items: usize,
    result: [usize; 2],
    channels: usize,
    sums_channels: bool,
}

impl Case {
    fn new(random: &mut Random, items: usize, channels: usize) -> Self {
        let list = |random: &mut Random, rows| {
            Vec::from_iter((0..items).map(|_| random.below(rows) as i64))
        };
        let mut factors = Vec::new();
        for _ in 0..random.pick(&[1, 2, 2, 3, 3, 4, 5]) {
            let indexed_rows = (random.below(2) == 0).then(|| 1 + random.below(7));
            let mut shape = vec![indexed_rows.unwrap_or(items), 1 + random.below(5), channels];
            shape.truncate(random.pick(&[2, 3, 3]));
            let width = shape.get(2).copied().unwrap_or(1);
            let strides =
                [[shape[1] * width, width, 1], [width, shape[0] * width, 1]][random.below(2)];
            let strides = strides[..shape.len()].iter().map(|&own| own as isize).collect();
            let view = View { offset: random.below(3), strides };
            let numbers = (0..view.offset + shape.iter().product::<usize>())
                .map(|_| random.below(3) as f64 - 1.0);
            let numbers = Vec::from_iter(numbers);
            factors.push((shape, view, numbers, indexed_rows.map(|rows| list(random, rows))));
        }
        let (components, rows) = (1 + random.below(6), random.pick(&[None, Some(1), Some(9)]));
        let sizes =
            Vec::from_iter([components].into_iter().chain(factors.iter().map(|own| own.0[1])));
        let count = random.below(24);
        let mut terms = Vec::from_iter(
            (0..count).map(|_| Vec::from_iter(sizes.iter().map(|&size| random.below(size) as u32))),
        );
        terms.sort();
        Self {
            channels: if factors.iter().any(|own| own.0.len() == 3) { channels } else { 1 },
            factors,
            terms,
            coefficients: random.integers(count).into_iter().map(f64::to_bits).collect(),
            targets: rows.map(|rows| list(random, rows)),
            items,
            result: [rows.unwrap_or(items), components],
            sums_channels: random.below(3) == 0,
        }
    }

    fn lists(&self) -> impl Iterator<Item = &Vec<i64>> {
        self.factors.iter().flat_map(|own| &own.3).chain(&self.targets)
    }

    fn kernel(&self, isa: InstructionSet, element: ElementType) -> Box<dyn Kernel> {
        let factors = self.factors.iter().map(|(shape, view, _, indices)| SparseFactor {
            shape: shape[..].into(),
            view: view.clone(),
            is_indexed: indices.is_some(),
        });
        let shape = SparseShape {
            factors: factors.collect(),
            index_offsets: self.lists().map(|_| 0).collect(),
            places: &self.terms.concat(),
            coefficients: &self.coefficients,
            items: self.items,
            result: self.result,
            sums_channels: self.sums_channels,
            is_scattered: self.targets.is_some(),
        };
        sparse_product(isa, element, shape)
    }

    fn inputs<T: Pod>(&self, convert: fn(f64) -> T) -> Arrays {
        let mut all =
            to_bytes(&Vec::from_iter(self.factors.iter().map(|own| own.2.clone())), convert);
        all.extend(self.lists().map(|list| cast_slice(list).to_vec()));
        all
    }

    fn expected(&self) -> Vec<f64> {
        let width = if self.sums_channels { 1 } else { self.channels };
        let mut result = vec![0.0; self.result[0] * self.result[1] * width];
        for (item, channel) in
            (0..self.items * self.channels).map(|at| (at / self.channels, at % self.channels))
        {
            let row =
                |list: &Option<Vec<i64>>| list.as_ref().map_or(item, |own| own[item] as usize);
            for (term, &coefficient) in self.terms.iter().zip(&self.coefficients) {
                let factors = self.factors.iter().zip(&term[1..]).map(
                    |((_, view, numbers, list), &place)| {
                        let steps =
                            [row(list), place as usize, channel].into_iter().zip(&view.strides);
                        numbers[view.offset
                            + steps.map(|(at, &stride)| at * stride as usize).sum::<usize>()]
                    },
                );
                let component = row(&self.targets) * self.result[1] + term[0] as usize;
                result[component * width + channel % width] +=
                    f64::from_bits(coefficient) * factors.product::<f64>();
            }
        }
        result
    }
}

#[test]
fn sparse_products_match_naive_loops_on_any_team() {
    let mut random = Random::new(0);
    let small = (0..if is_emulated() { 40 } else { 200 }).map(|at| [at % 7, at * 5 % 117]);
    // Threads share these by items, rows, components and channels.
    let large =
        [[700, 16], [300, 57], [1, 9000], [2, 4100]].repeat(if is_emulated() { 1 } else { 6 });
    for [items, channels] in small.chain(large) {
        let case = Case::new(&mut random, items, channels);
        let expected = case.expected();
        for isa in instruction_sets() {
            let [single, double] =
                [ElementType::F32, ElementType::F64].map(|own| case.kernel(isa, own));
            let found = run_on(
                teams().next().unwrap(),
                &*double,
                &case.inputs(|x| x),
                &[8 * expected.len()],
            );
            assert!(
                pod_collect_to_vec::<_, f64>(&found.unwrap()[0]) == expected,
                "{isa:?} {items} {channels}"
            );
            let found =
                run_on(Team::serial(), &*single, &case.inputs(|x| x as f32), &[4 * expected.len()]);
            let found = pod_collect_to_vec::<_, f32>(&found.unwrap()[0]).into_iter().map(f64::from);
            assert!(found.eq(expected.iter().copied()), "{isa:?} {items} {channels}");
            run_on_every_team(&*single, &case.inputs(|x| (x / 7.0) as f32), &[4 * expected.len()])
                .unwrap();
        }
    }
}

#[test]
fn an_index_outside_its_rows_is_a_fault() {
    let mut random = Random::new(1);
    let mut case = std::iter::repeat_with(|| Case::new(&mut random, 3, 4))
        .find(|own| own.targets.is_some())
        .unwrap();
    let size = 8 * case.expected().len();
    for wrong in [-1, case.result[0] as i64] {
        case.targets = Some(vec![0, wrong, 0]);
        let kernel = case.kernel(InstructionSet::best(), ElementType::F64);
        let fault = run_on(Team::serial(), &*kernel, &case.inputs(|x| x), &[size]).unwrap_err();
        assert!(fault.contains(&format!("index: {wrong}, position: 1")), "{fault}");
    }
}
