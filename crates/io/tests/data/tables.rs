//! Tables as people and programs save them.

use tritonia::formats::{ReadOptions, Table};
use tritonia::{DType, Result, Rng};

use crate::support::*;

const CLEAN: [f64; 6] = [1.5, -2.0, 0.25, 1250.5, 3.0, 4.0];

#[test]
fn every_way_to_save_a_table_gives_the_clean_result() {
    for text in [
        "x,y\n1.5,-2\n0.25,1250.5\n3,4\n",
        "\u{feff}x,y\r\n1.5,-2\r\n0.25,1250.5\r\n3,4",
        "x,y\r1.5,-2\r0.25,1250.5\r3,4\r",
        "X , Y \n1.5, -2\n0.25, \"1250.5\"\n3, 4\n",
        "x;y\n1,5;-2\n0,25;1250,5\n3;4\n",
        "x;y\n1,5;\u{2212}2\n0,25;1.250,5\n3;4\n",
        "x;y\n1,5;-2\n0,25;1\u{a0}250,5\n3;4\n",
        "x\ty\n1,5\t-2\n0,25\t1250,5\n3\t4\n",
        "x y\n1,5 -2\n0,25 1250,5\n3 4\n",
        "x,y\n\"1,5\",-2\n\"0,25\",\"1250,5\"\n3,4\n",
        "x,y\n1.5,-2\n0.25,\"1,250.5\"\n3,4\n",
        "sep=|\nx|y\n1.5|-2\n0.25|1250.5\n3|4\n",
        "Wind tunnel\nx,y\n1.5,-2\n0.25,1250.5\n3,4\n",
        "Run 3, second try\n\nx;y\n1,5;-2\n0,25;1250,5\n3;4\n",
        "Wind tunnel,\n,\nx,y\n1.5,-2\n\n0.25,1250.5\n  \n3,4\n,\n,\n",
        "Operator,Ann\nx,y\n1.5,-2\n0.25,1250.5\n3,4\n",
        "Wind tunnel\nx y\n1.5 -2\n0.25 1250.5\n3 4\n",
        "2024 results of run 3\nx y\n1.5 -2\n0.25 1250.5\n3 4\n",
        "# made today\n# x y\n 1.5D+00  -.2d1\n# a remark\n0.25\t 1250.5 # another\n3 4\n",
        "x (m)  y [s]\n-----  -----\n1.5 -2\n0.25 1250.5\n3 4\n",
        "x,y\nmm,kg/m^3\n1.5,-2\n0.25,1250.5\n3,4\n",
        "#,x,y\n0,1.5,-2\n1,0.25,1250.5\n2,3,4\n",
        "x,y,\n1.5,-2,\n0.25,1250.5,\n3,4,\n",
        ",x,y\n0,1.5,-2\n1,0.25,1250.5\n2,3,4\n",
        ",,\n,x,y\n,1.5,-2\n,0.25,1250.5\n,3,4\n",
    ] {
        for options in [ReadOptions::new(), ReadOptions::new().columns(["x", "y"])] {
            let outcome = read_with("a.txt", text, options).map_err(|error| error.within(text));
            assert_is(outcome, &[3, 2], &CLEAN);
        }
    }
}

#[test]
fn other_encodings_and_gzip_give_the_clean_result() {
    let text = "\u{feff}T (°C)\ty\n1.5\t-2\n0.25\t1250.5\n3\t4\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().skip(1).map(|c| c as u8).collect();
    for bytes in [utf16, latin1, gzipped(text)] {
        let options = ReadOptions::new().columns(["t", "y"]);
        assert_is(read_with("a.txt", bytes, options), &[3, 2], &CLEAN);
    }
}

#[test]
fn small_tables_without_a_header_keep_every_row() {
    assert_is(read("a.csv", "7"), &[1, 1], &[7.]);
    assert_is(read("a.csv", "1,2,3\n"), &[1, 3], &[1., 2., 3.]);
    assert_is(read("a.csv", "1,2\n3,4\n"), &[2, 2], &[1., 2., 3., 4.]);
    assert_is(read("a.csv", "1\n0\n"), &[2, 1], &[1., 0.]);
    assert_is(read("a.csv", "Some title\n\n1.5,2\n3,4\n"), &[2, 2], &[1.5, 2., 3., 4.]);
    assert_is(read("a.txt", "0 2\n0.5 2.5\n"), &[2, 2], &[0., 2., 0.5, 2.5]);
    assert_is(read("a.txt", "0.5-100 1.0+101\n"), &[1, 2], &[0.5e-100, 1e101]);
}

#[test]
fn short_numbers_are_rounded_as_the_standard_library_rounds_them() {
    let mut rng = Rng::new(3);
    let mut spell =
        |n: usize| format!("{:.*}", 1 + n % 16, (rng.fraction() - 0.5) * 10f64.powi(n as i32 % 7));
    let cells: Vec<String> = (0..2000).map(&mut spell).collect();
    let expected: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
    assert_is(read("a.txt", cells.join("\n")), &[2000, 1], &expected);
}

#[test]
fn one_column_may_have_a_title_and_decimal_commas() {
    assert_is(read("a.csv", "Measured values\ny\n1.5\n2\n"), &[2, 1], &[1.5, 2.]);
    assert_is(read("a.csv", "y\n1,5\n2,25\n-3\n"), &[3, 1], &[1.5, 2.25, -3.]);
    assert_is(read("a.csv", "ok\nTrue\nFALSE\n"), &[2, 1], &[1., 0.]);
    assert_is(picked("Total energy\n1.5\n2\n", ["total energy"]), &[2, 1], &[1.5, 2.]);
}

#[test]
fn a_count_or_shape_line_is_checked_and_skipped() {
    assert_is(read("a.txt", "  2\n1 2\n3 4\n"), &[2, 2], &[1., 2., 3., 4.]);
    assert_is(read("a.txt", "1 3\n1 2 3\n"), &[1, 3], &[1., 2., 3.]);
    assert_is(read("a.txt", "2 2\n1. 2.\n3. 4.\n"), &[2, 2], &[1., 2., 3., 4.]);
    assert_is(read("a.txt", "2\n1.\n3.\n"), &[2, 1], &[1., 3.]);
    assert_is(read("a.txt", "2 1\n1.\n3.\n"), &[2, 1], &[1., 3.]);
    assert_says(read("a.txt", "9 3\n1 2 3\n4 5 6\n"), &["line 1 declares 9 rows", "2 follow"]);
    let unclear = "2 2\n1 2\n3 4\n";
    assert_says(read("a.txt", unclear), &["line 1", "`header`"]);
    let rows = |header| read_with("a.txt", unclear, ReadOptions::new().header(header));
    assert_is(rows(true), &[2, 2], &[1., 2., 3., 4.]);
    assert_is(rows(false), &[3, 2], &[2., 2., 1., 2., 3., 4.]);
}

#[test]
fn a_bad_cell_is_reported_wherever_it_is() {
    for bad in ["", "n/a", "abc", "#DIV/0!", "#N/A", "1.2.3", "12kg", "****", "1e999", "false"] {
        for header in ["", "x,y,z\n"] {
            for (row, column) in (0..3).flat_map(|row| (0..3).map(move |column| (row, column))) {
                let mut cells = [["1.5"; 3]; 3];
                cells[row][column] = bad;
                let text = header.to_owned() + &cells.map(|row| row.join(",")).join("\n");
                let place = format!("row {}, column {}", row + 1 + header.len().min(1), column + 1);
                assert_says(read("a.csv", &text).map(|_| &text), &["a.csv", &place, bad]);
            }
        }
    }
}

#[test]
fn a_damaged_row_is_never_taken_for_a_title_or_a_header() {
    for (text, place) in [
        ("x,y\nn/a,n/a\n1,2\n3,4\n", "row 2, column 1"),
        ("y\nabc\n1\n2\n", "row 2, column 1"),
        ("y\n1\n2\nabc\n3\n", "row 4, column 1"),
        ("1,2\n3,4,5\n6,7,8\n", "row 1, column 3"),
        ("x,y\n1,2\n3,4,5\n", "row 3, column 3"),
        ("x,y,z\n1,2,\n3,4,\n", "row 2, column 3 (z)"),
        ("x,y\r\n\r\n1,2\r\n\r\n3\r\n", "row 5, column 2"),
        ("1\t\t3\n4\t5\t6\n", "row 1, column 2"),
        ("1.5 2.5\n1 2 3\n4 5 6\n", "row 1, column 3"),
        ("x,y\n1,2\n3,4\nTotal,6\n", "row 4, column 1"),
    ] {
        assert_says(read("a.csv", text).map(|_| text), &[place]);
    }
    let energies = |text| picked(text, [2]);
    assert_says(energies("name,e\nC,\nN,1\nO,2\n"), &["row 2, column 2 (e)", "empty"]);
    assert_says(energies("name,e\na,failed\nb,1\n"), &["row 2, column 2 (e)", "failed"]);
    assert_says(energies("x,e,note\n1,2,\"open\n3,4,\n"), &["row 2", "quote"]);
    assert_says(read("a.csv", "x,y\n"), &["no rows"]);
}

#[test]
fn ambiguous_marks_are_refused_until_an_option_settles_them() {
    let with = |text, comma| read_with("a.csv", text, ReadOptions::new().decimal_comma(comma));
    let tabs = "x\ty\n1,250\t2\n";
    assert_says(read("a.csv", tabs), &["row 2, column 1", "`1,250`", "decimal_comma"]);
    assert_is(with(tabs, true), &[1, 2], &[1.25, 2.]);
    assert_is(with(tabs, false), &[1, 2], &[1250., 2.]);
    assert_says(read("a.csv", "x;y\n0,5;1.250\n"), &["column 2", "decimal_comma"]);
    assert_is(read("a.csv", "x;y\n1.250;2.000,5\n"), &[1, 2], &[1250., 2000.5]);
    assert_is(read("a.csv", "x;y\n1,250;2,000.5\n"), &[1, 2], &[1250., 2000.5]);
    assert_says(read("a.csv", "x;y\n0,5;0.5\n"), &["column 2", "decimal mark"]);
    assert_says(read("a.csv", "1,05\n2,50\n"), &["decimal_comma"]);
    assert_is(with("1,05\n2,50\n", true), &[2, 1], &[1.05, 2.5]);
    assert_says(read("a.csv", "x,y\n1,5,2,5\n3,5,4,5\n"), &["names 2 columns", "has 4"]);
}

#[test]
fn columns_are_picked_by_name_or_number_as_numbers_or_text() -> Result<()> {
    let scratch = Scratch::new();
    let path = scratch.file("a.csv", "file,T,t,Mach_number\n\"a, b\",1,2,3.5\nc d,4,5,6\n");
    let table = Table::read(&path, &ReadOptions::new())?;
    assert_eq!(table.text(1)?, ["a, b", "c d"]);
    assert_is(table.numbers(["t", "mach number", "T"]), &[2, 3], &[2., 3.5, 1., 5., 6., 4.]);
    assert_is(table.numbers([4]), &[2, 1], &[3.5, 6.]);
    assert_says(table.numbers([0]), &["no column 0", "1 to 4"]);
    assert_says(table.numbers(["p"]), &["`p`", "`Mach_number`"]);
    assert_says(table.numbers(["file"]), &["row 2, column 1 (file)"]);
    let whole = Table::read(&path, &ReadOptions::new().dtype(DType::I64))?;
    assert_says(whole.numbers([4]), &["row 2, column 4", "i64 cannot hold `3.5`"]);
    Ok(())
}

#[test]
fn the_description_covers_text_and_damaged_columns_too() -> Result<()> {
    let description = describe("a.csv", "name,x,y\na,0.1,1\nb,0.2,2\nc,nan,\n")?;
    let expected = "format: table\nrows: 3\nshape: [3, 3]\ncolumns:\n  name: dtype text\n  \
        x: min 0.1, max 0.2, mean 0.15, not_finite 1\n  \
        y: unreadable row 4, column 3 (y): the cell is empty\n";
    assert_eq!(description.to_string(), expected);
    Ok(())
}
