//! Cut and corrupt files give errors, never panics.

use std::path::Path;

use tritonia::Rng;
use tritonia::formats::{
    Frame, ReadOptions, describe_data, read_array, read_grid, read_xyz, write_xyz,
};
use zip::CompressionMethod;

use crate::fuzz::{self, pick};
use crate::support::*;
use crate::{grids, xyz};

fn binary_samples() -> Vec<(&'static str, Vec<u8>)> {
    let array = npy("<i2", true, "(2, 3)", &[1; 12]);
    vec![
        ("a.npz", npz(&[("x.npy", array.clone())], CompressionMethod::Deflated)),
        ("a.npy.gz", gzipped(&array)),
        ("a.npy", array),
        ("a.idx", b"\0\0\x08\x02\0\0\0\x01\0\0\0\x02\x05\x06".to_vec()),
    ]
}

const TEXTS: [(&str, &str); 14] = [
    ("a.dat", "TITLE=\"t\"\nVARIABLES=\"x\",\n\"y\"\nZONE I=2, F=POINT\n1 2\n3 4\nZONE I=1\n5 6\n"),
    ("U", "# Probe 0 (0 0 0)\n# Time\n1 (1 2 3)\n2 (4 5 6)\n"),
    ("b.dat", "% x u (m) @ t=1, k=2\n# Time f(p v)\n@ s0 legend \"a\"\n1 ((1 2) (3 4))\n"),
    ("b.txt", "\"x\" \"y\"\n\"a b\" 1 2\n\"c\" 3 4\n\"Means\" 2 3\n"),
    ("d.csv", ",0,1\n0,1.5,2\n1,3,4.5\n"),
    ("a.csv", "Title\n,x (m);\"y\"\n[m];[s]\n1,5;2\n# c\n3;1.234,5\n"),
    ("b.csv", "x,y,kind,ok\n1,2,\"a, b\",true\n3,4.5,c,false\n"),
    ("c.csv", "sep=|\n|x|y\n0|1 234|2\n1|3|4\n"),
    ("a.txt", "# x y z\n2 3\n1.0D+00 2 3\n4 5 6\n"),
    ("a.xyz", xyz::MIXED),
    ("b.xyz", "1\nProperties=species:S:1:pos:R:3:tag:S:2 'a key'={1 2} pbc=F\nH 0 0 0 \"a\" b\n"),
    ("CHGCAR", grids::SPIN),
    ("a.cube", grids::CUBE),
    ("b.cube", "\n\n-1 0 0 0 1\n-1 1 0 0\n-1 0 1 0\n-2 0 0 1\n1 1 0 0 0\n2 7 8\n1 2 3 4\n"),
];

/// An `.npy` whose header is mutated as text, alone or in an archive.
fn mutated_header(rng: &mut Rng) -> (&'static str, Vec<u8>) {
    let header = fuzz::text("{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3, 1), }\n", rng);
    let elements = vec![1; *pick(&[0, 12], rng)];
    let array =
        [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], &header, &elements].concat();
    match rng.below(2) {
        0 => ("a.npy", array),
        _ => ("a.npz", npz(&[("x.npy", array)], CompressionMethod::Deflated)),
    }
}

/// What is read from XYZ is written so that it reads back the same, whatever its text holds.
fn assert_written_whole(frames: &[Frame], path: &Path) {
    write_xyz(path, frames).unwrap();
    let facts = |frame: &Frame| {
        let is_derived =
            |key: &&str| ["lattice", "properties", "pbc"].contains(&&*key.to_lowercase());
        let keys: Vec<_> =
            frame.keys().filter(|key| !is_derived(key)).map(|key| (key, frame.text(key))).collect();
        format!(
            "{:?}",
            (frame.species(), frame.positions(), frame.cell(), keys, frame.column_text("tag").ok())
        )
    };
    let again = read_xyz(path).unwrap();
    assert_eq!(Vec::from_iter(again.iter().map(facts)), Vec::from_iter(frames.iter().map(facts)));
}

#[test]
fn a_mutated_file_is_read_or_refused_by_name() {
    let (binaries, options) = (binary_samples(), ReadOptions::new());
    fuzz::cases(3000, |rng, folder| {
        let (name, bytes) = match rng.below(6) {
            0 => mutated_header(rng),
            1 => {
                let (name, mut bytes) = pick(&binaries, rng).clone();
                (0..=rng.below(2)).for_each(|_| fuzz::bytes(&mut bytes, rng));
                (name, bytes)
            }
            _ => {
                let (name, text) = *pick(&TEXTS, rng);
                (name, fuzz::text(text, rng))
            }
        };
        let path = folder.join(name);
        std::fs::write(&path, bytes).unwrap();
        let errors = [read_array(&path, &options).err(), describe_data(&path, &options).err()];
        assert!(errors.iter().flatten().all(|error| error.to_string().contains(name)));
        if let Ok(frames) = read_xyz(&path) {
            frames
                .iter()
                .for_each(|frame| frame.columns().for_each(|name| drop(frame.column(name))));
            assert_written_whole(&frames, &folder.join("written.xyz"));
        }
        if let Ok(grid) = read_grid(&path) {
            drop((grid.density(), grid.resampled(0.5)));
        }
        errors[0].is_none()
    });
}

#[test]
fn a_file_that_unpacks_past_the_limit_is_refused_within_it() {
    fuzz::isolated(|folder| {
        let zeros = vec![0; 1_000_000];
        let mut archive = npz(&[("x.npy", zeros.clone())], CompressionMethod::Deflated);
        let entry = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
        let mut declaring = |size: u32| {
            archive[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
            archive.clone()
        };
        let cases = [
            ("a.csv.gz", gzipped(&zeros).repeat(2000), "unpack to more than 25.0 MB", 80_000_000),
            ("a.npz", declaring(4_000_000_000), "unpack to more than 25.0 MB", 1_000_000),
            ("b.npz", declaring(100), "larger than its declared", 1_000_000),
        ];
        for (name, bytes, message, most) in cases {
            std::fs::write(folder.join(name), bytes).unwrap();
            let (outcome, peak) =
                fuzz::peak_bytes(|| read_array(folder.join(name), &ReadOptions::new()));
            assert_says(outcome, &[name, message]);
            assert!(peak < most, "{name} took {peak} bytes");
        }
    });
}

#[test]
fn a_table_is_read_or_refused_within_the_memory_limit() {
    fuzz::isolated(|folder| {
        let (path, options) = (folder.join("a.csv"), ReadOptions::new());
        let row = "1,2,3,4,5,6,7,8,9,0\n";
        // 2 MB of text, 8 MB of values, and 2 MB that align them to a huge page.
        std::fs::write(&path, row.repeat(100_000)).unwrap();
        let (values, peak) = fuzz::peak_bytes(|| read_array(&path, &options).unwrap());
        assert!(values.shape() == [100_000, 10] && peak < 12_500_000, "{peak}");
        let (_, peak) = fuzz::peak_bytes(|| describe_data(&path, &options).unwrap());
        assert!(peak < 3_000_000, "{peak}");

        let long_row = row.replace('\n', ",").repeat(300_000);
        for text in [row.repeat(600_000), long_row.clone(), row.repeat(1000) + &long_row] {
            std::fs::write(&path, text).unwrap();
            let (outcome, peak) = fuzz::peak_bytes(|| read_array(&path, &options));
            assert_says(outcome, &["a.csv", "not enough memory", "50.0 MB"]);
            assert!(peak < 13_000_000, "{peak}");
        }
    });
}

/// Each would take hours, or run out of memory, if the work grew with the square of its size.
#[test]
fn very_wide_files_are_read_in_proportion() {
    fuzz::isolated(|_| {
        const WIDE: usize = 100_000;
        let rows = |cells: &[&str]| -> String {
            cells.iter().map(|cell| format!("{cell},").repeat(WIDE) + "1\n").collect()
        };
        for cells in [&["true"][..], &[""], &["a", "b"]] {
            let facts = describe("a.csv", rows(cells)).unwrap().to_string();
            assert!(facts.contains(&format!("rows: {}", cells.len())));
        }
        let faulty = describe("a.csv", rows(&["1", "1", "?"])).unwrap().to_string();
        assert!(faulty.contains("row 3, column 1: `?`") && faulty.contains("not examined"));

        let header = format!("\n\n0 0 0 0\n1 1 0 0\n1 0 1 0\n{} 0 0 1\n", 3 * WIDE);
        let joined = read("a.cube", header + &"-0.5E+00".repeat(3 * WIDE)).unwrap();
        assert_eq!(joined.sum().item().unwrap(), -1.5 * WIDE as f64);

        let columns = ":a:R:1".repeat(WIDE);
        let text = format!("{WIDE}\nProperties=pos:R:3{columns}\n{}", "0 0 0\n".repeat(WIDE));
        assert_says(read("a.xyz", text), &["line 2", "100000 x 100003 values are declared"]);
    });
}

#[test]
fn a_binary_file_cut_anywhere_is_refused_with_the_position() {
    for (name, bytes) in binary_samples() {
        for len in 2..bytes.len() {
            assert_says(read(name, &bytes[..len]), &[name, "byte"]);
        }
    }
}
