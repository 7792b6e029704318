//! CHGCAR and cube files, and resampling them.

use std::f64::consts::TAU;

use tritonia::Result;
use tritonia::data::Loader;
use tritonia::formats::{Grid, read_grid};

use crate::support::*;

pub const SPIN: &str = "two atoms
 2.0
 1.0 0.0 0.0
 0.5 1.0 0.0
 0.0 0.0 2.0
 Fe_pv/6f4b O
 1 1
Direct
 0.0 0.0 0.0
 0.5 0.5 0.5

 3 2 1
 0.1E+01 0.2E+01 0.3E+01 0.4E+01 0.5E+01
 0.6E+01
augmentation occupancies   1   2
 0.1E+00 0.2E+00
augmentation occupancies   2   1
 0.3E+00
 0.1E+01 0.0E+00
 3 2 1
 -.1E+01-0.2E+01-0.3E+01 -.4E+01 -.5E+01
 0.6-100
";

pub const CUBE: &str = "title
comment
 1  1.0 0.0 0.0
 1  2.0 0.0 0.0
 2  0.0 1.0 0.0
 3  0.0 0.5 1.0
 8  8.0  0.0 0.0 2.0
 1.0E+00 2.0E+00 3.0E+00
 4.0E+00 5.0E+00 6.0E+00
";

fn grid(name: &str, text: &str) -> Result<Grid> {
    read_grid(Scratch::new().file(name, text))
}

/// A CHGCAR of a box, with `value` of the fractional coordinates at each point.
pub fn chgcar(size: [f64; 3], [nx, ny, nz]: [usize; 3], value: impl Fn([f64; 3]) -> f64) -> String {
    let [a, b, c] = size;
    let header =
        format!("box\n1\n{a} 0 0\n0 {b} 0\n0 0 {c}\nC\n1\nDirect\n0 0 0\n\n{nx} {ny} {nz}\n");
    let lines = sampled([nx, ny, nz], value).into_iter().map(|value| format!("{value:e}\n"));
    header + &lines.collect::<String>()
}

fn sampled([nx, ny, nz]: [usize; 3], value: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
    let share = |index: usize, count: usize| (index % count) as f64 / count as f64;
    (0..nx * ny * nz)
        .map(|n| value([share(n, nx), share(n / nx, ny), share(n / nx / ny, nz)]))
        .collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
}

#[test]
fn a_chgcar_gives_its_grids_in_file_order_under_any_name() -> Result<()> {
    let both = [1., 2., 3., 4., 5., 6., -1., -2., -3., -4., -5., 0.6e-100];
    assert_is(read("density.gz", gzipped(SPIN)), &[2, 1, 2, 3], &both);
    let total = &SPIN[..SPIN.find("augmentation").unwrap()];
    assert_is(read("CHG", total), &[1, 2, 3], &both[..6]);

    let grid = grid("CHGCAR", SPIN)?;
    assert_eq!(grid.atoms().species(), ["Fe", "O"]);
    assert_eq!(grid.atoms().positions()[1], [1.5, 1.0, 2.0]);
    assert_eq!(grid.steps(), [[0., 0., 4.], [0.5, 1., 0.], [2. / 3., 0., 0.]]);
    assert_eq!((grid.volume(), values(&grid.density())[1]), (16.0, 0.125));
    Ok(())
}

#[test]
fn every_form_of_the_structure_is_read() -> Result<()> {
    let changed = |from, to| grid("CHGCAR", &SPIN.replacen(from, to, 1));
    assert_near(&[changed(" 2.0\n", " -54\n")?.volume()], &[54.0]);
    assert_eq!(changed(" 2.0\n", " 1 2 3\n")?.volume(), 12.0);
    assert_eq!(changed(" Fe_pv/6f4b O\n", "")?.atoms().species(), ["X", "X"]);
    let cartesian = changed("Direct", "Selective dynamics\ncartesian")?;
    assert_eq!(cartesian.atoms().positions()[1], [1.0; 3]);
    assert_eq!(changed("Direct", "Fractional")?.atoms().positions()[1], [1.5, 1.0, 2.0]);
    Ok(())
}

#[test]
fn a_cube_gives_its_grids_in_file_order_and_lengths_in_angstrom() -> Result<()> {
    assert_is(read("density", CUBE), &[1, 2, 3], &[1., 2., 3., 4., 5., 6.]);
    let in_bohr = grid("a.cube", CUBE)?;
    assert_eq!(in_bohr.atoms().atomic_numbers()?, [8]);
    assert_near(&in_bohr.origin(), &[0.529177210903, 0., 0.]);
    let in_angstrom = grid("a.cube", &CUBE.replace(" 1  2.0", "-1  2.0"))?;
    assert_eq!(in_angstrom.steps(), [[2., 0., 0.], [0., 1., 0.], [0., 0.5, 1.]]);

    let halved = CUBE.replace(" 2  0.0", " 1  0.0");
    let orbitals = halved.replace(" 1  1.0", "-1  1.0").replace("0.0 2.0\n", "0.0 2.0\n 2 7 8\n");
    for text in [orbitals, halved.replace("1.0 0.0 0.0", "1.0 0.0 0.0 2")] {
        assert_is(read("a.cube", text), &[2, 1, 1, 3], &[1., 3., 5., 2., 4., 6.]);
    }
    Ok(())
}

#[test]
fn a_chg_gives_a_grid_for_each_image() -> Result<()> {
    let image = |side: f64, value: f64| chgcar([side, 1., 1.], [2, 1, 1], |[x, ..]| value + x);
    let images = image(2.0, 10.0) + &image(4.0, 20.0);
    for title in ["box", "", "2 atoms"] {
        let found = grid("CHG", &images.replace("box", title))?;
        assert_is(Ok(found.values().clone()), &[2, 1, 1, 2], &[10., 10.5, 20., 20.5]);
        assert_near(&values(&found.density()), &[5., 5.25, 5., 5.125]);
    }
    assert_eq!(grid("CHG", &SPIN.repeat(3))?.values().shape(), [6, 1, 2, 3]);
    let finer = chgcar([2., 1., 1.], [3, 1, 1], |_| 1.0);
    assert_says(grid("CHG", &(images + &finer)), &["[3, 1, 1]", "the first is [2, 1, 1]"]);
    let total = &SPIN[..SPIN.find("augmentation").unwrap()];
    assert_says(grid("CHG", &[SPIN, total].concat()), &["image 2 has 1 grids"]);
    Ok(())
}

#[test]
fn a_value_that_overflowed_its_field_is_not_a_number() -> Result<()> {
    let found = values(grid("PARCHG", &SPIN.replacen("0.4E+01", "***********", 1))?.values());
    assert!(found[3].is_nan());
    assert_eq!((found[2], found[4], found[9]), (3.0, 5.0, -4.0));
    Ok(())
}

#[test]
fn per_volume_divides_densities_alone() -> Result<()> {
    let scratch = Scratch::new();
    let first = |name: &str, value: f64| {
        let path = scratch.file(name, chgcar([2., 2., 2.], [2, 1, 1], |_| value));
        Loader::new().per_volume(true).sample(path).map(|sample| values(&sample)[0])
    };
    for name in ["CHGCAR", "LOCPOT_runs/PARCHG.2", "7.vasp"] {
        assert_eq!(first(name, 4.0)?, 0.5, "{name}");
    }
    for name in ["LOCPOT", "chg/ELFCAR", "si.locpot", "elfcar/7.vasp"] {
        assert_eq!(first(name, 4.0)?, 4.0, "{name}");
    }
    for value in [0.5, -4.0] {
        assert_says(first("8.vasp", value), &["8.vasp", "a potential or an ELF"]);
    }
    Ok(())
}

/// A cube whose axes have these counts and unit steps, and whose values count from 0.
fn counting_cube(comment: &str, axes: [&str; 3], count: usize) -> String {
    let values: String = (0..count).map(|value| format!("{value}\n")).collect();
    format!("title\n{comment}\n0 0 0 0\n{}\n{values}", axes.join("\n"))
}

#[test]
fn a_cube_is_read_in_the_order_of_its_loops() -> Result<()> {
    let [x, y, z] = ["-2 1 0 0", "-1 0 1 0", "-3 0 0 1"];
    for (loops, lines) in [(["Z", "Y", "X"], [z, y, x]), (["Y", "Z", "X"], [y, z, x])] {
        let [outer, middle, inner] = loops;
        let comment = format!("OUTER LOOP: {outer}, MIDDLE LOOP: {middle}, INNER LOOP: {inner}");
        for axes in [[x, y, z], lines] {
            let found = grid("a.cube", &counting_cube(&comment, axes, 6))?;
            assert_is(Ok(found.values().clone()), &[1, 2, 1, 3], &[0., 2., 4., 1., 3., 5.]);
            assert_eq!(found.atoms().cell(), Some([[2., 0., 0.], [0., 1., 0.], [0., 0., 3.]]));
        }
    }
    let twice = "OUTER LOOP: Z, MIDDLE LOOP: Z, INNER LOOP: X";
    assert_says(grid("a.cube", &counting_cube(twice, [x, y, z], 6)), &["line 2", "loops"]);
    Ok(())
}

#[test]
fn a_cube_from_castep_loses_its_repeated_planes() -> Result<()> {
    let axes = ["-3 1 0 0", "-2 0 1 0", "-3 0 0 1"];
    let found = grid("a.cube", &counting_cube("written by castep2cube", axes, 18))?;
    assert_is(Ok(found.values().clone()), &[1, 2, 1, 2], &[0., 1., 6., 7.]);
    assert_eq!((found.volume(), found.atoms().periodic()), (4.0, [true; 3]));
    Ok(())
}

#[test]
fn faults_name_the_line() {
    let changed = |from: &str, to: &str| read("CHGCAR", SPIN.replace(from, to));
    assert_says(changed("0.4E+01", "0.4E+0x"), &["line 13", "value 4 of 6"]);
    assert_says(changed("3 2 1", "99999 99999 9999"), &["line 12", "declared"]);
    assert_says(changed("3 2 1", "2 2 1"), &["line 13", "more values"]);
    for end in [" 0.3E+00", "augmentation occupancies   2", " 3 2 1\n -", " 0.6-100"] {
        assert_says(read("CHGCAR", &SPIN[..SPIN.find(end).unwrap()]), &["line", "cut short"]);
    }
    assert_says(read("a.cube", &CUBE[..CUBE.len() - 2]), &["line 9", "cut short"]);
    assert_says(read("a.cube", CUBE.to_owned() + "7.0\n"), &["line 10", "end of the file"]);
}

#[test]
fn resampling_a_periodic_grid_is_exact_for_waves_that_both_grids_hold() -> Result<()> {
    let waves = |[x, y, z]: [f64; 3]| 2.0 + (TAU * (x + 2.0 * y)).sin() + (TAU * 2.0 * z).cos();
    let original = grid("CHGCAR", &chgcar([2., 3., 2.], [9, 5, 4], waves))?;
    for (spacing, [nx, ny, nz]) in [(0.25, [8, 12, 8]), (0.4, [5, 8, 5]), (0.5, [4, 6, 4])] {
        let resampled = original.resampled(spacing)?;
        assert_eq!(resampled.values().shape(), [1, nz, ny, nx]);
        assert_near(&values(resampled.values()), &sampled([nx, ny, nz], waves));
    }
    assert_near(&values(original.resampled(9.0)?.values()), &[2.0]);
    assert_says(original.resampled(1e-9), &["spacing", "points"]);
    assert_says(original.resampled(0.0), &["positive"]);
    Ok(())
}

#[test]
fn resampling_a_cube_keeps_a_ramp_straight() -> Result<()> {
    let text = "\n\n0 0 0 0\n-1 0.1 0 0\n-1 0 0.1 0\n-6 0 0 1\n0 1 2 3 4 5\n";
    let ramp = grid("a.cube", text)?;
    assert_near(&values(ramp.resampled(2.0)?.values()), &[0., 2., 4.]);
    let finer: Vec<f64> = (0..12).map(|n| (f64::from(n) / 2.0).min(5.0)).collect();
    assert_near(&values(ramp.resampled(0.5)?.values()), &finer);
    Ok(())
}
