//! NetCDF, HDF5 and MATLAB files. `scripts/check_simulation_files.py` has written those here, and
//! compares many more with their own packages.

use std::path::{Path, PathBuf};

use tritonia::data::Loader;
use tritonia::formats::{ReadOptions, describe_data, read_array, write_array};
use tritonia::{DType, Tensor};

use crate::fuzz::{self, pick};
use crate::support::*;

/// Each has 0 to 23 as `[4, 2, 3]` under this name.
const SAMPLES: [(&str, &str); 6] = [
    ("3.nc", "u"),
    ("4.nc", "u"),
    ("lzf.h5", "/run/u"),
    ("5.mat", "run.u"),
    ("7.mat", "u"),
    ("7.3.mat", "u"),
];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/variables").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(sample(name)).unwrap()
}

/// With -1 for NaN, so that they compare.
fn marked(tensor: &Tensor) -> Vec<f64> {
    values(tensor).into_iter().map(|value| if value.is_nan() { -1.0 } else { value }).collect()
}

#[test]
fn each_format_is_read_whole_in_pieces_and_gzipped() {
    for (name, variable) in SAMPLES {
        let options = ReadOptions::new().array(variable);
        let wanted = Vec::from_iter(
            (0..24).map(|n| if n == 5 && name.ends_with("nc") { -1.0 } else { n.into() }),
        );
        let whole = read_array(sample(name), &options).unwrap();
        assert_eq!((whole.shape(), marked(&whole)), (vec![4, 2, 3], wanted.clone()), "{name}");
        assert_eq!(
            marked(&read_with("a.gz", gzipped(bytes(name)), options.clone()).unwrap()),
            wanted
        );

        let twice =
            Loader::new().memory(0).options(options).joined([sample(name), sample(name)]).unwrap();
        let rows = [7, 2, 3, 4, 5, 0];
        let wanted: Vec<_> =
            rows.iter().flat_map(|row| &wanted[row % 4 * 6..][..6]).copied().collect();
        assert_eq!(marked(&twice.take(&rows).unwrap()), wanted, "{name}");
    }
}

#[test]
fn variables_stack_as_channels() {
    for name in ["3.nc", "4.nc"] {
        let stack =
            |names: &[&str]| read_array(sample(name), &ReadOptions::new().channels(names.to_vec()));
        assert_eq!(stack(&["u"]).unwrap().shape(), [4, 1, 2, 3]);
        let levels = stack(&["p", "u"]).unwrap();
        assert_is(Ok(levels.at(0, 1)), &[3, 3], &[-6., -7., -8., 6., 7., 8., 9., 10., 11.]);
        assert_says(
            stack(&["u", "depth"]),
            &[name, "`u` is [4, 2, 3] over time, y, x", "`depth` is [2, 3]"],
        );
        assert_says(stack(&["u", "dept"]), &["did you mean `depth`"]);
        assert_says(read_array(sample(name), &ReadOptions::new()), &["name one of", "depth"]);

        let one = Loader::new()
            .options(ReadOptions::new().channels(["depth", "depth"]))
            .sample(sample(name));
        assert_is(one, &[2, 2, 3], &[6., 7., 8., 9., 10., 11.].repeat(2));
        let facts = describe_data(sample(name), &ReadOptions::new()).unwrap().to_string();
        assert!(
            facts.contains("u: dtype i16, shape [4, 2, 3], axes [time, y, x], units m/s, min 0.0"),
            "{facts}"
        );
        let whole = ReadOptions::new().array("u").dtype(DType::I64);
        assert_says(read_array(sample(name), &whole), &["variable `u`", "element 5 is NaN"]);
    }
    assert_says(read_array(sample("5.mat"), &ReadOptions::new().array("run/note")), &["text"]);
}

#[test]
fn an_array_is_written_as_netcdf() {
    let (scratch, array) = (Scratch::new(), Tensor::matrix(&[[1.5f32, f32::NAN], [3.0, 4.0]]));
    write_array(scratch.path("a.nc"), &array).unwrap();
    let again = read_array(scratch.path("a.nc"), &ReadOptions::new()).unwrap();
    assert_eq!(
        (again.dtype(), again.shape(), marked(&again)),
        (DType::F32, vec![2, 2], marked(&array))
    );
}

#[test]
fn a_file_cut_anywhere_is_named_so() {
    for (name, variable) in SAMPLES {
        let all = bytes(name);
        for len in (20..all.len() - 8).step_by(all.len() / 97).filter(|&len| len != 128) {
            let read = read_with(name, &all[..len], ReadOptions::new().array(variable));
            assert_says(read, &[name, "cut short"]);
        }
    }
}

#[test]
fn a_mutated_file_is_read_or_refused_by_name() {
    let samples = SAMPLES.map(|(name, variable)| (name, variable, bytes(name)));
    fuzz::cases(1500, |rng, folder| {
        let (name, variable, mut bytes) = pick(&samples, rng).clone();
        (0..=rng.below(3)).for_each(|_| fuzz::bytes(&mut bytes, rng));
        let (path, options) = (folder.join(name), ReadOptions::new().array(variable));
        std::fs::write(&path, bytes).unwrap();
        let errors = [read_array(&path, &options).err(), describe_data(&path, &options).err()];
        assert!(errors.iter().flatten().all(|error| error.to_string().contains(name)));
        errors[0].is_none()
    });
}
