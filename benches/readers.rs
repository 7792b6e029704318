//! How fast each text format is read from a file: `cargo bench --bench readers`.

use std::fmt::Write;
use std::time::Instant;

use tritonia::formats::{ReadOptions, read_array};
use tritonia::{Result, Rng};

const EDGE: usize = 100;
const VALUES: usize = EDGE * EDGE * EDGE;
const REPEATS: usize = 5;

/// Lines of `width` random values from -1 to 1, each spelled by `spell`.
fn lines(count: usize, width: usize, separator: &str, spell: fn(f64) -> String) -> String {
    let mut rng = Rng::new(0);
    let mut line = || (0..width).map(|_| spell(2.0 * rng.fraction() - 1.0)).collect::<Vec<_>>();
    (0..count / width).map(|_| line().join(separator) + "\n").collect()
}

fn xyz() -> String {
    let atoms = lines(6 * 32, 6, "", |x| format!("{x:17.8}"));
    let mut frame = "32\nLattice=\"8.1 0.0 0.0 0.0 8.1 0.0 0.0 0.0 8.1\" energy=-41.51416647 \
        Properties=species:S:1:pos:R:3:forces:R:3 pbc=\"T T T\"\n"
        .to_owned();
    atoms.lines().for_each(|atom| writeln!(frame, "Si{atom}").expect("a string takes any text"));
    frame.repeat(VALUES / (6 * 32))
}

fn main() -> Result<()> {
    let chgcar =
        format!("\n1\n9 0 0\n0 9 0\n0 0 9\nSi\n1\nDirect\n0 0 0\n\n{EDGE} {EDGE} {EDGE}\n");
    let cube = format!("\n\n0 0 0 0\n{EDGE} 1 0 0\n{EDGE} 0 1 0\n{EDGE} 0 0 1\n");
    let commas = lines(VALUES, 10, ";", |x| format!("{x:.6}")).replace('.', ",");
    let files = [
        ("17 digits.csv", lines(VALUES, 10, ",", |x| x.to_string())),
        ("6 digits.csv", lines(VALUES, 10, ",", |x| format!("{x:.6}"))),
        ("pixels.csv", lines(VALUES, 500, ",", |x| format!("{:.0}", 255.0 * x.abs()))),
        ("decimal commas, CRLF.csv", commas.replace('\n', "\r\n")),
        ("D exponents.txt", lines(VALUES, 5, "", |x| format!("{x:24.15E}")).replace('E', "D")),
        ("frames.xyz", xyz()),
        ("CHGCAR", chgcar + &lines(VALUES, 5, "", |x| format!("{x:18.11E}"))),
        ("density.cube", cube + &lines(VALUES, 5, "", |x| format!("{x:13.5E}"))),
    ];
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::write(&path, &text)?;
        let mut best = f64::INFINITY;
        for _ in 0..REPEATS {
            let start = Instant::now();
            std::hint::black_box(read_array(&path, &ReadOptions::new())?);
            best = best.min(start.elapsed().as_secs_f64());
        }
        let megabytes = text.len() as f64 / 1e6;
        println!("{name:26}{megabytes:6.1} MB{:7.0} MB/s", megabytes / best);
    }
    Ok(())
}
