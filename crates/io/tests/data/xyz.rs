//! XYZ and extended XYZ.

use tritonia::formats::{Frame, ReadOptions, read_xyz, write_xyz};
use tritonia::{DType, Result};

use crate::support::*;

pub const MIXED: &str = r#"2
Lattice="2 0 0 1 3 0 0 0 4" Properties=force:R:3:Z:I:1:fixed:L:1:positions:R:3 Energy = -1.5D+01 pbc="T T F" note="a \"b\" c" relaxed
0.1 0.2 0.3  8 T  1 2 3
0.4 0.5 0.6  1 F  4 5 6
1
energy=2 stress=[[1, 2], [3, 4]] properties=species:S:1:pos:R:3:force:R:3
Og 7 8 9  0.7 0.8 0.9
"#;

fn frames(text: &str) -> Result<Vec<Frame>> {
    read_xyz(Scratch::new().file("a.xyz", text))
}

#[test]
fn frames_may_differ_in_size_columns_and_cell() -> Result<()> {
    let [first, second] = &frames(MIXED)?[..] else { panic!("there are two frames") };
    assert_eq!(first.species(), ["O", "H"]);
    assert_eq!(first.positions(), [[1., 2., 3.], [4., 5., 6.]]);
    assert_eq!(first.cell(), Some([[2., 0., 0.], [1., 3., 0.], [0., 0., 4.]]));
    assert_eq!(first.periodic(), [true, true, false]);
    assert_eq!((first.number("energy")?, first.number("relaxed")?), (-15.0, 1.0));
    assert_eq!(first.text("note"), Some("a \"b\" c"));
    assert_eq!(first.column("fixed")?.to_vec::<bool>()?, [true, false]);
    assert_eq!(first.column("Z")?.dtype(), DType::I64);
    assert_eq!((second.cell(), second.periodic()), (None, [false; 3]));
    assert_eq!(second.atomic_numbers()?, [118]);
    assert_eq!(second.column_text("species")?, ["Og"]);
    assert_eq!(second.numbers("stress")?, [1., 2., 3., 4.]);
    assert_says(second.column("charge"), &["`charge`", "`force`"]);
    Ok(())
}

#[test]
fn plain_files_have_any_comment_and_any_name() -> Result<()> {
    for comment in ["", "Ann's \"molecule", " i = 1, E = -2.5", "= x =", "E = [eV, step 3", "a=\"b"]
    {
        let text = format!("1\r\n{comment}\r\n6 1 2 3 0.5\r\n\r\n");
        assert_eq!(frames(&text)?[0].species(), ["C"]);
    }
    assert_is(read("water.out", gzipped("1\nwater\nO 1 2 3\n")), &[1, 1, 3], &[1., 2., 3.]);
    Ok(())
}

#[test]
fn every_form_of_the_cell_is_read() -> Result<()> {
    let cell = |comment: &str, after: &str| {
        let frame = frames(&format!("1\n{comment}\nH 0 0 0\n{after}").repeat(2))?.remove(1);
        Ok::<_, tritonia::Error>((frame.cell(), frame.periodic()))
    };
    let sides = Some([[2., 0., 0.], [0., 3., 0.], [0., 0., 4.]]);
    assert_eq!(cell("Lattice=\"2 3 4\"", "")?, (sides, [true; 3]));
    assert_eq!(cell("", "VEC1 2 0 0\nVEC2 0 3 0\nVEC3 0 0 4\n")?, (sides, [true; 3]));
    assert_eq!(cell("", "VEC1 2 0 0\n")?.1, [true, false, false]);
    for flags in ["", "pbc=\"T T T\""] {
        assert_eq!(cell(&format!("Lattice=\"0 0 0 0 0 0 0 0 0\" {flags}"), "")?.1, [false; 3]);
    }
    assert_says(cell("", "VEC2 0 3 0\n"), &["line 4", "VEC1"]);
    assert_says(cell("Lattice=\"2 3 4\"", "VEC1 2 0 0\n"), &["both"]);
    assert_says(cell("Lattice=\"2 3 4", ""), &["line 2", "not closed"]);
    Ok(())
}

#[test]
fn a_column_of_atomic_numbers_decides_unless_a_symbol_contradicts_it() -> Result<()> {
    let numbers = |species: &str| {
        let text = format!("1\nProperties=species:S:1:pos:R:3:Z:I:1\n{species} 0 0 0 6\n");
        frames(&text)?[0].atomic_numbers()
    };
    for species in ["C", "C12", "CA", "2", "X"] {
        assert_eq!(numbers(species)?, [6], "{species}");
    }
    assert_says(numbers("Ca"), &["atom 1 is Ca", "`Z` is 6"]);
    Ok(())
}

#[test]
fn values_are_written_as_they_were_read() -> Result<()> {
    // As spelt, as read, and as written if that is another way.
    let cases = [
        (r#""[OH-]""#, "[OH-]", None),
        (r#""{\"k\": [2]}""#, r#"{"k": [2]}"#, None),
        (r#""one\ntwo""#, "one\ntwo", None),
        (r#""D:\data\\x""#, r"D:data\x", None),
        (r#""007""#, "007", None),
        ("[1, 2]", "[1, 2]", None),
        ("first,", "first,", Some(r#""first,""#)),
        ("[K+].[Br-]", "[K+].[Br-]", Some(r#""[K+].[Br-]""#)),
        (r"F/C=C\F", r"F/C=C\F", Some(r#""F/C=C\\F""#)),
        ("", "", Some(r#""""#)),
    ];
    let scratch = Scratch::new();
    for (spelt, text, written) in cases {
        let read = frames(&format!("1\nkey={spelt} energy=2\nH 0 0 0\n"))?;
        write_xyz(scratch.path("b.xyz"), &read)?;
        for frame in [&read[0], &read_xyz(scratch.path("b.xyz"))?[0]] {
            assert_eq!((frame.text("key"), frame.number("energy")?), (Some(text), 2.0));
        }
        let file = std::fs::read_to_string(scratch.path("b.xyz"))?;
        assert!(file.contains(&format!(" key={} energy=2\n", written.unwrap_or(spelt))), "{file}");
    }
    Ok(())
}

#[test]
fn columns_and_keys_become_arrays() {
    let named = |name| read_with("a.xyz", MIXED, ReadOptions::new().array(name));
    assert_is(read("a.xyz", MIXED), &[3, 3], &[1., 2., 3., 4., 5., 6., 7., 8., 9.]);
    assert_is(named("force"), &[3, 3], &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]);
    assert_is(named("energy"), &[2], &[-15., 2.]);
    assert_says(named("relaxed"), &["frame 2", "`relaxed`"]);
}

#[test]
fn the_description_counts_frames() -> Result<()> {
    let description = describe("a.xyz", MIXED)?;
    let json: serde_json::Value = serde_json::from_str(&description.to_json()).unwrap();
    assert_eq!((json["frames"].as_u64(), json["atoms"].as_u64()), (Some(2), Some(3)));
    assert!(description.to_string().contains("species: [H, O, Og]\n"));
    Ok(())
}

#[test]
fn faults_name_the_frame_and_the_line() {
    assert_says(frames(&MIXED.replace("0.8", "x")), &["frame 2", "line 7", "`force`", "`x`"]);
    assert_says(frames(&MIXED.replace("4 5 6", "4 5")), &["frame 1", "line 4", "`positions`"]);
    assert_says(frames(&MIXED.replace("4 5 6", "4 5 6 7")), &["line 4", "`7`"]);
    assert_says(frames(&MIXED.replace("0 0 4", "0 4")), &["line 2", "9 numbers"]);
    assert_says(frames("2\n\nH 0.0000 0.0000 0.0000\n"), &["line 3", "atom 2 of 2"]);
    assert_says(frames("99999999999999\n\nH 0 0 0\n"), &["99999999999999", "cut short"]);
}
