//! `.npy`, `.npz` and IDX, and writing arrays.

use tritonia::formats::{ReadOptions, read_array, write_array};
use tritonia::{DType, Result, Rng, Tensor};
use zip::CompressionMethod;

use crate::support::*;

#[test]
fn every_numeric_type_is_read_in_both_byte_orders() -> Result<()> {
    let cases: [(&str, &[u8], f64, DType); 12] = [
        ("b1", &[1], 1.0, DType::Bool),
        ("i1", &(-5i8).to_le_bytes(), -5.0, DType::I64),
        ("i2", &(-300i16).to_le_bytes(), -300.0, DType::I64),
        ("i4", &(-70_000i32).to_le_bytes(), -70_000.0, DType::I64),
        ("i8", &(-5_000_000_000i64).to_le_bytes(), -5e9, DType::I64),
        ("u1", &[200], 200.0, DType::I64),
        ("u2", &60_000u16.to_le_bytes(), 60_000.0, DType::I64),
        ("u4", &4_000_000_000u32.to_le_bytes(), 4e9, DType::I64),
        ("u8", &5_000_000_000u64.to_le_bytes(), 5e9, DType::I64),
        ("f2", &0xc100u16.to_le_bytes(), -2.5, DType::F32),
        ("f4", &0.375f32.to_le_bytes(), 0.375, DType::F32),
        ("f8", &0.1f64.to_le_bytes(), 0.1, DType::F64),
    ];
    for (code, little, value, dtype) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (order, bytes) in [('<', little), ('>', &big)] {
            let tensor = read("a.npy", npy(&format!("{order}{code}"), false, "(1,)", bytes))?;
            assert_eq!((tensor.dtype(), tensor.item()?), (dtype, value), "{order}{code}");
        }
    }
    Ok(())
}

#[test]
fn fortran_order_gives_the_same_array_as_c_order() {
    let expected: Vec<f64> = (0..24).map(f64::from).collect();
    let first_fastest: Vec<u8> = (0..24).map(|n| n % 2 * 12 + n / 2 % 3 * 4 + n / 6).collect();
    assert_is(read("a.npy", npy("|u1", true, "(2, 3, 4)", &first_fastest)), &[2, 3, 4], &expected);
}

#[test]
fn complex_numbers_gain_a_last_axis_also_in_fortran_order() {
    let parts = [1f32, -1., 3., -3., 2., -2., 4., -4.].map(f32::to_be_bytes).concat();
    let expected = [1., -1., 2., -2., 3., -3., 4., -4.];
    assert_is(read("a.npy", npy(">c8", true, "(2, 2)", &parts)), &[2, 2, 2], &expected);
}

#[test]
fn a_conversion_that_would_lose_a_value_names_it() {
    let file = npy("<f8", false, "(3,)", &[1.0, 2.5, 1e300].map(f64::to_le_bytes).concat());
    let read_as = |dtype| read_with("a.npy", &file, ReadOptions::new().dtype(dtype));
    assert_says(read_as(DType::I64), &["a.npy", "element 1 is 2.5", "i64"]);
    assert_says(read_as(DType::F32), &["element 2 is 1e300", "f32"]);
    assert_says(read("a.npy", npy("<u8", false, "()", &[255; 8])), &["i64 cannot hold"]);
}

#[test]
fn declared_sizes_are_checked_against_the_file() {
    let declaring = |shape| read("a.npy", npy("<f4", false, shape, &[0; 8]));
    assert_says(declaring("(1000000000000,)"), &["cut short at byte"]);
    assert_says(declaring("(9999999999, 9999999999, 0)"), &["impossible shape"]);
    assert_says(declaring("(1,)"), &["ends at byte"]);
    assert_says(read("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), &["byte 13", "header"]);
    assert_says(read("a", b"\0\0\x08\x01\xff\xff\xff\xff\x01"), &["cut short at byte 9"]);
    assert_says(read("a.npy", npy("|O", false, "(1,)", &[0])), &["pickled"]);
}

#[test]
fn an_archive_gives_its_only_array_or_the_named_one() {
    let x = ("x.npy", npy("|u1", false, "(2,)", &[1, 2]));
    let y = ("y.npy", npy("|u1", false, "()", &[7]));
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        assert_is(read("a.npz", npz(std::slice::from_ref(&x), method)), &[2], &[1., 2.]);
        let both = npz(&[x.clone(), y.clone()], method);
        assert_is(read_with("a.npz", &both, ReadOptions::new().array("y")), &[], &[7.]);
        assert_says(read("a.npz", &both), &["several arrays", "x, y"]);
        assert_says(read_with("a.npz", &both, ReadOptions::new().array("z")), &["`z`", "x, y"]);
    }
}

#[test]
fn gzipped_idx_is_read_straight_into_floats() -> Result<()> {
    let file = gzipped(b"\0\0\x08\x02\0\0\0\x01\0\0\0\x03\x00\x80\xff");
    let images = read_with("images-idx2-ubyte.gz", &file, ReadOptions::new().dtype(DType::F32))?;
    assert_eq!((images.shape(), images.to_vec::<f32>()?), (vec![1, 3], vec![0., 128., 255.]));
    assert_is(read("a", b"\0\0\x0b\x01\0\0\0\x01\xff\xfe"), &[1], &[-2.]);
    assert_says(read("a.gz", &file[..file.len() - 9]), &["a.gz", "decompress", "byte"]);
    Ok(())
}

#[test]
fn what_is_written_reads_back_exactly() -> Result<()> {
    let scratch = Scratch::new();
    let numbers = Rng::new(1).normal([5, 3], DType::F64) * 1e-20;
    let integers = Rng::new(2).integers([5, 3], 1000);
    for tensor in [numbers.cast(DType::F32), numbers.less(0.0), numbers, integers] {
        for name in ["a.npy", "a.NPY.gz", "a.csv", "a.tsv.gz"] {
            write_array(scratch.path(name), &tensor)?;
            let back = read_array(scratch.path(name), &ReadOptions::new().dtype(tensor.dtype()));
            assert_is(back, &[5, 3], &values(&tensor));
        }
    }
    for tensor in [Tensor::scalar(2.0, DType::F64), Tensor::new::<f32>(&[], [0, 4])?] {
        write_array(scratch.path("a.npy"), &tensor)?;
        let back = read_array(scratch.path("a.npy"), &ReadOptions::new());
        assert_is(back, &tensor.shape(), &values(&tensor));
    }
    Ok(())
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() -> Result<()> {
    let scratch = Scratch::new();
    let path = scratch.file("a.dat", "old");
    assert_says(write_array(&path, &Tensor::vector(&[1.0])), &["a.dat", ".npy"]);
    assert_eq!(std::fs::read_to_string(path)?, "old");
    assert_eq!(std::fs::read_dir(scratch.path(""))?.count(), 1);
    Ok(())
}
