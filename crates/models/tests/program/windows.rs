//! Cases of padding, convolution and pooling, with drawn geometry on fixed and on free grids.

use tritonia::{Convolution, Pad, Padding, Rng, Window};

use crate::cases::Case;

const MODES: [Pad; 6] =
    [Pad::ZERO, Pad::Circular, Pad::Reflect, Pad::Replicate, Pad::Symmetric, Pad::Constant(1.5)];
const DRAWN_CASES: usize = 16;

pub fn cases() -> Vec<Case> {
    let rng = &mut Rng::new(5);
    let mut cases = padding();
    for number in 0..DRAWN_CASES {
        cases.extend([conv(number, false, rng), conv(number, true, rng), pools(number, rng)]);
    }
    for (name, grid) in [("fixed", "batch=2 2 6 7"), ("free", "batch=2 2 h=6 w=2")] {
        cases.push(Case::new(format!("adaptive_pools_{name}"), &[grid], |x| {
            let windows = [Window::global(), Window::adaptive([3, 1]), Window::adaptive([4, 3])];
            Ok(windows
                .iter()
                .flat_map(|window| [x[0].avg_pool(window), x[0].max_pool(window)])
                .collect())
        }));
    }
    cases.push(Case::new("tied_maxima", &["1 2 h=5 w=6"], |x| {
        let steps = &x[0] - x[0].stop_gradient() + x[0].sign();
        Ok([Window::new(2), Window::adaptive(2)].map(|window| steps.max_pool(&window)).into())
    }));
    cases.push(Case::new("pools_on_four_axes", &["1 1 n=3 2 3 2"], |x| {
        Ok(vec![x[0].max_pool(&Window::new(2)), x[0].avg_pool(&Window::new(2))])
    }));
    cases
}

fn padding() -> Vec<Case> {
    let grids = [("fixed", "batch=2 4 3 3"), ("free", "batch=2 d=4 h=1 w=3")];
    let case = |(name, grid)| {
        Case::new(format!("padding_{name}"), &[grid], |x| {
            let wide = MODES.map(|mode| x[0].pad(-1, (4, 7), mode));
            let unequal = MODES.map(|mode| x[0].pad_axes(&[(3, 0), (1, 2), (0, 2)], mode));
            let slab = x[0].pad_axes(&[(1, 1); 3], [Pad::Circular, Pad::Circular, Pad::ZERO]);
            let by_length = x[0].pad(1, (x[0].dim(1), 0), Pad::Replicate);
            Ok(wide.into_iter().chain(unequal).chain([slab, by_length]).collect())
        })
    };
    grids.map(case).into()
}

fn draws(rng: &mut Rng, axes: usize, lowest: usize, highest: usize) -> Vec<usize> {
    (0..axes).map(|_| lowest + rng.below(highest - lowest + 1)).collect()
}

/// One to three axes, which are free in every other case.
fn grid(number: usize, rng: &mut Rng) -> (usize, String) {
    let axes = 1 + number % 3;
    let names = if number.is_multiple_of(2) { ["d=", "h=", "w="] } else { [""; 3] };
    let lengths =
        names.iter().zip(draws(rng, axes, 5, 7)).map(|(name, length)| format!("{name}{length}"));
    (axes, lengths.collect::<Vec<_>>().join(" "))
}

fn widths(rng: &mut Rng, axes: usize) -> Padding {
    let pairs: Vec<_> = draws(rng, axes, 0, 2).into_iter().zip(draws(rng, axes, 0, 2)).collect();
    Padding::Widths(pairs.into())
}

fn conv(number: usize, transposed: bool, rng: &mut Rng) -> Case {
    let (axes, grid) = grid(number, rng);
    let (groups, strides) = (1 + rng.below(2), draws(rng, axes, 1, 3));
    let padding = match rng.below(4) {
        0 => Padding::Same,
        _ => widths(rng, axes),
    };
    // A constant has no transpose.
    let choices = if rng.below(2) == 0 { 1 } else { MODES.len() - usize::from(transposed) };
    let modes: Vec<_> = (0..axes).map(|_| MODES[rng.below(choices)]).collect();
    let extra: Vec<_> = strides.iter().map(|&stride| rng.below(stride)).collect();
    let options =
        Convolution::new().groups(groups).stride(strides).dilation(draws(rng, axes, 1, 2));
    let options = options.padding(padding).padding_mode(modes).output_padding(extra);
    let taps: Vec<_> = draws(rng, axes, 1, 3).iter().map(usize::to_string).collect();
    let shapes =
        [format!("batch=2 2 {grid}"), format!("2 {} {}", 2 / groups, taps.join(" ")), "2".into()];
    let name = format!("{}_{number}", if transposed { "conv_transpose" } else { "conv" });
    Case::new(name, &shapes.each_ref().map(String::as_str), move |x| {
        let y = if transposed {
            x[0].conv_transpose(&x[1], &options)
        } else {
            x[0].conv(&x[1], &options)
        };
        Ok(vec![y + x[2].reshape([2].into_iter().chain(vec![1; axes]))])
    })
}

fn pools(number: usize, rng: &mut Rng) -> Case {
    let (axes, grid) = grid(number, rng);
    let window = Window::new(draws(rng, axes, 2, 3)).stride(draws(rng, axes, 1, 3));
    let window = window.dilation(draws(rng, axes, 1, 2)).ceil(rng.below(2) == 0);
    let window = window.padding(if rng.below(3) == 0 { Padding::Valid } else { widths(rng, axes) });
    Case::new(format!("pools_{number}"), &[&format!("batch=2 2 {grid}")], move |x| {
        let uncounted = window.clone().count_padding(false);
        Ok(vec![x[0].max_pool(&window), x[0].avg_pool(&window), x[0].avg_pool(&uncounted)])
    })
}
