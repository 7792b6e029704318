//! What is written from a user's names and numbers.

use std::fs;

use tritonia::Result;
use tritonia::train::History;

use crate::folder::Folder;

#[test]
fn names_stay_text_in_a_table() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let header = |names: &[&str]| -> Result<String> {
        let mut history = History::new();
        history.push(names.iter().map(|name| (name, -1.0)));
        history.write_csv(&file)?;
        let text = fs::read_to_string(&file)?;
        let row = vec!["-1"; names.len()].join(",");
        Ok(text.strip_suffix(&format!("\n{row}\n")).expect("numbers are left alone").into())
    };
    assert_eq!(
        header(&["=CMD()", "+1", "-x", "@A1", " =1", "a=b"])?,
        "'=CMD(),'+1,'-x,'@A1,' =1,a=b"
    );
    assert_eq!(
        header(&["a,=1", "say \"x\"", "two\n=lines"])?,
        "\"a,=1\",\"say \"\"x\"\"\",\"two\n=lines\""
    );
    assert_eq!(header(&["a;=1", "\t=1"])?, "\"a;=1\",\"'\t=1\"");
    Ok(())
}

/// The width and the height in a PNG's header.
fn size(png: &[u8]) -> [u32; 2] {
    [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()))
}

fn solve(variables: &str, rest: &str) -> Folder {
    let folder = Folder::new();
    let job = format!(
        "model.hidden = [2]\ntrain = {{ points = 4, steps = 1 }}\n[pde]\nfields = ['u']\nequation = 'u = 1'\nvariables = {variables}\n{rest}"
    );
    folder.write("job.toml", job);
    folder.ends("train job.toml --out run", crate::folder::UNCONVERGED);
    folder
}

#[test]
fn pictures_are_drawn_at_any_scale() {
    let cases = [
        ("{ x = [0, 3e-18] }", "reference.u = '1e308*sin(9e18*x)'", [900, 360]),
        ("{ x = [1e15, 1000000000000001] }", "reference.u = 'x'", [900, 360]),
        ("{ x = [-1e300, 1e300], t = [0, 1e-300] }", "reference.u = '1e8*x'", [900, 420]),
    ];
    for (variables, reference, expected) in cases {
        assert_eq!(size(&solve(variables, reference).bytes("run/error.png")), expected);
    }
}

#[test]
fn a_picture_has_at_most_64_panels() {
    let conditions = "{ at = [0.5], equation = 'u = 2' },".repeat(70);
    let folder = solve("{ x = [0, 1] }", &format!("conditions = [{conditions}]"));
    assert_eq!(size(&folder.bytes("run/history.png")), [900, 64 * 340]);
}
