//! Cut and corrupt files give errors, never panics.

use tritonia::Rng;
use tritonia::formats::{ReadOptions, describe_data, read_array};
use zip::CompressionMethod;

use crate::support::*;
use crate::{grids, xyz};

const MUTATIONS: usize = 400;

fn binary_samples() -> Vec<(&'static str, Vec<u8>)> {
    let array = npy("<i2", true, "(2, 3)", &[1; 12]);
    vec![
        ("a.npz", npz(&[("x.npy", array.clone())], CompressionMethod::Deflated)),
        ("a.npy.gz", gzipped(&array)),
        ("a.npy", array),
        ("a.idx", b"\0\0\x08\x02\0\0\0\x01\0\0\0\x02\x05\x06".to_vec()),
    ]
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let pieces = [
        "\n",
        " ",
        ",",
        ";",
        "\t",
        "\"",
        "-",
        ".",
        "0",
        "#",
        "=",
        ":",
        "(",
        "é",
        "nan",
        "999999999999999999",
    ];
    let at = rng.below(bytes.len() + 1);
    let end = (at + 1 + rng.below(8)).min(bytes.len());
    match rng.below(6) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => bytes[at..end].fill(rng.bits() as u8),
        3 => drop(bytes.splice(at..end, pieces[rng.below(pieces.len())].bytes())),
        _ => drop(bytes.splice(at..at, pieces[rng.below(pieces.len())].bytes())),
    }
}

#[test]
fn a_mutated_file_is_read_or_refused_by_name() {
    let texts = [
        ("a.csv", "Title\n,x (m);\"y\"\n[m];[s]\n1,5;2\n# c\n3;1.234,5\n"),
        ("b.csv", "x,y\n1,2\n"),
        ("a.txt", "# x y z\n2 3\n1.0D+00 2 3\n4 5 6\n"),
        ("a.xyz", xyz::MIXED),
        ("CHGCAR", grids::SPIN),
        ("a.cube", grids::CUBE),
    ];
    let (scratch, mut rng, options) = (Scratch::new(), Rng::new(4), ReadOptions::new());
    for (name, original) in
        binary_samples().into_iter().chain(texts.map(|(name, text)| (name, text.into())))
    {
        for _ in 0..MUTATIONS {
            let mut bytes = original.clone();
            (0..=rng.below(3)).for_each(|_| mutate(&mut bytes, &mut rng));
            let path = scratch.file(name, &bytes);
            for error in [read_array(&path, &options).err(), describe_data(&path, &options).err()] {
                assert!(error.is_none_or(|error| error.to_string().contains(name)));
            }
        }
    }
}

#[test]
fn a_binary_file_cut_anywhere_is_refused_with_the_position() {
    for (name, bytes) in binary_samples() {
        for len in 2..bytes.len() {
            assert_fails(read(name, &bytes[..len]), &[name, "byte"]);
        }
    }
}
