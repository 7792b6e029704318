//! IDX, the format of MNIST: two zero bytes, a type, a rank, the lengths, then the elements.
//! Everything is big-endian.

use tritonia_core::bail;

use super::binary::{Encoding, Layout};

/// What the header declares, and where the elements start.
pub(crate) fn header(file: &[u8]) -> tritonia_core::Result<(Layout, usize)> {
    let start = 4 + 4 * file.get(3).map_or(0, |&rank| usize::from(rank));
    let Some(lengths) = file.get(4..start) else {
        bail!("cut short at byte {}, inside the header", file.len())
    };
    let encoding = match file[2] {
        0x08 => Encoding::Unsigned(1),
        0x09 => Encoding::Signed(1),
        0x0b => Encoding::Signed(2),
        0x0c => Encoding::Signed(4),
        0x0d => Encoding::Float(4),
        0x0e => Encoding::Float(8),
        code => bail!("byte 2: {code:#04x} is not a type of IDX element"),
    };
    let shape = lengths.as_chunks().0.iter().map(|&n| u32::from_be_bytes(n) as usize).collect();
    Ok((Layout { encoding, big_endian: true, fortran_order: false, shape }, start))
}
