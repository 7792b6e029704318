use super::{Float, InstructionSet, Vector, VectorTask};

struct LaneByLane;

impl<T: Float> VectorTask<T> for LaneByLane {
    type Output = ();

    fn run<V: Vector<Element = T>>(self) {
        let lanes = |vector: V| {
            let mut lanes = vec![T::ZERO; V::LANES];
            vector.store(&mut lanes);
            lanes.into_iter().map(T::to_f64).collect::<Vec<_>>()
        };
        let data: Vec<T> = (0..20).map(|i| T::from_f64(f64::from(i) * 0.75 - 1.5)).collect();
        let (x, one) = (V::load(&data), V::constant(1.0));
        let expect = |vector: V, function: fn(f64) -> f64| {
            assert_eq!(lanes(vector), lanes(x).into_iter().map(function).collect::<Vec<_>>());
        };
        expect(x.mul_add(x, one) - x / (one + one), |x| x * x + 1.0 - x / 2.0);
        expect((x * x).sqrt(), f64::abs);
        expect(x.abs().neg(), |x| -x.abs());
        expect(x.floor(), f64::floor);
        expect(x.ceil(), f64::ceil);
        expect(x.round(), f64::round_ties_even);
        expect(x.max(one), |x| x.max(1.0));
        expect(x.min(one), |x| x.min(1.0));
        expect(V::select(x.less(V::zero()), one, x), |x| if x < 0.0 { 1.0 } else { x });
        let nan = V::constant(f64::NAN);
        for result in [x.max(nan), nan.max(x), x.min(nan), nan.min(x)] {
            assert!(lanes(result).iter().all(|lane| lane.is_nan()));
        }
        assert_eq!(x.sum().to_f64(), lanes(x).iter().sum());
        for count in 0..=data.len() {
            let kept = count.min(V::LANES);
            assert_eq!(V::mask_bits(V::mask_first(count)), (1 << kept) - 1);
            let loaded = lanes(V::load_partial(&data[..count]));
            assert_eq!(loaded[..kept], lanes(x)[..kept]);
            assert!(loaded[kept..].iter().all(|&lane| lane == 0.0));
            let mut stored = [T::ONE; 20];
            x.store_partial(&mut stored[..count]);
            assert_eq!(stored[..kept], data[..kept]);
            assert!(stored[kept..].iter().all(|&element| element == T::ONE));
        }
    }
}

#[test]
fn every_instruction_set_works_lane_by_lane() {
    for isa in InstructionSet::available() {
        isa.dispatch::<f32, _>(LaneByLane);
        isa.dispatch::<f64, _>(LaneByLane);
    }
}
