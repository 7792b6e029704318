//! Where an array lies in a buffer that may be padded.

use tritonia_ir::DType;

#[derive(Clone, PartialEq)]
pub struct Layout {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// That of the buffer.
    pub room: Vec<usize>,
}

impl Layout {
    pub fn bytes(&self, shape: &[usize]) -> usize {
        shape.iter().product::<usize>() * self.dtype.size()
    }

    /// For each run of elements that lie together, its bytes' start in the dense array and in the
    /// buffer, and their number.
    pub fn runs(&self) -> impl Iterator<Item = [usize; 3]> {
        let Self { shape, room, .. } = self;
        let last = (0..shape.len()).rfind(|&axis| shape[axis] != room[axis]).unwrap_or(0);
        let (length, pitch) = (self.bytes(&shape[last..]), self.bytes(&room[last..]));
        (0..shape[..last].iter().product()).map(move |run: usize| {
            let (mut rest, mut place, mut stride) = (run, 0, pitch);
            for axis in (0..last).rev() {
                place += rest % shape[axis] * stride;
                (rest, stride) = (rest / shape[axis], stride * room[axis]);
            }
            [run * length, place, length]
        })
    }
}
