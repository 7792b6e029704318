//! LZF, the compression that comes with h5py.

/// The number of its filter in HDF5.
pub(super) const FILTER: u16 = 32000;

/// The bytes that `packed` stands for, or nothing if it is damaged. They are at most 88 times as many.
pub(super) fn unpack(mut packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(&control) = packed.split_off_first() {
        let (mut length, low) = (usize::from(control >> 5), usize::from(control & 31));
        if length == 0 {
            bytes.extend_from_slice(packed.split_off(..low + 1)?);
            continue;
        }
        if length == 7 {
            length += usize::from(*packed.split_off_first()?);
        }
        let start =
            bytes.len().checked_sub((low << 8 | usize::from(*packed.split_off_first()?)) + 1)?;
        // The copy may overlap what it adds.
        (start..start + length + 2).for_each(|at| bytes.push(bytes[at]));
    }
    Some(bytes)
}
