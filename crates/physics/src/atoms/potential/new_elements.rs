//! Makes room in a trained potential for elements that it has not met.

use tritonia_core::{Result, ensure};
use tritonia_io::formats::elements;

use super::Potential;

/// The last atomic number of each period.
const NOBLE_GASES: [usize; 8] = [0, 2, 10, 18, 36, 54, 86, 118];

/// An element's period and group, where the lanthanides and the actinides are in group 3.
fn place_in_table(number: usize) -> [usize; 2] {
    let period = NOBLE_GASES.partition_point(|&last| last < number).max(1);
    let (from_start, to_end) = (number - NOBLE_GASES[period - 1], NOBLE_GASES[period] - number);
    let is_s_block = from_start <= 2 && number != 2;
    [period, if is_s_block { from_start } else { 18usize.saturating_sub(to_end).max(3) }]
}

impl Potential {
    /// Adds any of these atomic numbers that it lacks, so that it can be trained on them. Each starts as
    /// a copy of the nearest element that it knows in the periodic table, and is refused in
    /// predictions until [`Potential::fit_offsets`] has seen it bonded.
    pub fn add_elements(&mut self, numbers: impl IntoIterator<Item = usize>) -> Result<()> {
        let (known, mut offsets) = (self.elements(), self.offsets.clone());
        let nearest = |number: usize| {
            let distance = |row: &usize| {
                let ([a, b], [c, d]) = (place_in_table(number), place_in_table(known[*row]));
                (a.abs_diff(c) + 2 * b.abs_diff(d), number.abs_diff(known[*row]))
            };
            (0..known.len()).min_by_key(distance).unwrap_or(0)
        };
        for number in numbers {
            ensure!(number < elements::COUNT, "no element has the atomic number {number}");
            offsets.entry(number).or_insert_with(|| self.offsets[&known[nearest(number)]]);
        }
        if offsets.len() == known.len() {
            return Ok(());
        }
        let rows = Vec::from_iter(offsets.keys().map(|&number| nearest(number) as i64));
        let network = self.network.with_table_rows(0, &rows);
        self.network =
            network.map_err(|error| error.within("the network cannot take new elements"))?;
        self.unbonded.extend(offsets.keys().filter(|number| !known.contains(number)));
        self.offsets = offsets;
        Ok(())
    }
}
