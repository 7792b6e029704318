//! Finds a run of an input's elements, and copies them together if they are apart.

use smallvec::SmallVec;

use crate::simd::{Vector, VectorTask};
use crate::{InstructionSet, View};

/// How far a copy may write past its end, which spares short rows a ragged tail.
pub(super) const SLACK_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: isize,
}

type Copier = unsafe fn(&Layout, &[u8], usize, usize, *mut u8);

/// A view of an array with elements, in as few axes as describe it.
pub(super) struct Layout {
    /// Innermost first; at least one.
    axes: SmallVec<[Axis; 4]>,
    offset: usize,
    element_bytes: usize,
    /// The bytes that the buffer must have.
    pub extent: usize,
    copier: Copier,
}

impl Layout {
    pub fn new(isa: InstructionSet, shape: &[usize], view: &View, element_bytes: usize) -> Self {
        assert_eq!(shape.len(), view.strides.len(), "a view's rank");
        let mut axes = SmallVec::<[Axis; 4]>::new();
        let (mut lowest, mut highest) = (view.offset as i128, view.offset as i128);
        for (&len, &stride) in shape.iter().zip(&view.strides).rev().filter(|(len, _)| **len > 1) {
            let reach = (len as i128 - 1) * stride as i128;
            *if reach < 0 { &mut lowest } else { &mut highest } += reach;
            match axes.last_mut() {
                Some(inner) if inner.stride * inner.len as isize == stride => inner.len *= len,
                _ => axes.push(Axis { len, stride }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { len: 1, stride: 1 });
        }
        assert!(lowest >= 0, "a view starts before its buffer");
        let extent = ((highest + 1) * element_bytes as i128).try_into().unwrap_or(usize::MAX);
        let copier = isa.dispatch(FindCopier { element_bytes });
        Self { axes, offset: view.offset, element_bytes, extent, copier }
    }

    /// Whether many elements are all the same one.
    pub fn is_uniform(&self) -> bool {
        matches!(self.axes[..], [Axis { stride: 0, .. }])
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.axes[..], [Axis { stride: 1, .. }])
    }

    /// The length of the innermost runs, if their elements are `stride` apart and there are several.
    pub fn runs(&self, stride: isize) -> Option<usize> {
        (self.axes.len() > 1 && self.axes[0].stride == stride).then_some(self.axes[0].len)
    }

    /// Where the element at a flat position is, in bytes.
    #[inline]
    pub fn position(&self, flat: usize) -> usize {
        self.locate(flat).0 as usize * self.element_bytes
    }

    /// The number of elements after which a broadcast starts again.
    pub fn period(&self) -> Option<usize> {
        let (outermost, others) = self.axes.split_last()?;
        (outermost.stride == 0).then(|| others.iter().map(|axis| axis.len).product())
    }

    /// Where the first element is, in bytes.
    pub fn origin(&self) -> usize {
        self.offset * self.element_bytes
    }

    /// Where the element at a flat position is, and its index along the first three axes.
    #[inline(always)]
    fn locate(&self, mut position: usize) -> (isize, [usize; 3]) {
        let (mut at, mut indices) = (self.offset as isize, [0; 3]);
        for (number, axis) in self.axes.iter().enumerate() {
            let index = position % axis.len;
            position /= axis.len;
            at += index as isize * axis.stride;
            if number < 3 {
                indices[number] = index;
            }
        }
        (at, indices)
    }

    /// The address of `len` elements from `start` on: in `buffer` if they are together there, and
    /// else in `spare`.
    ///
    /// # Safety
    /// As for [`Layout::copy`].
    pub unsafe fn find(&self, buffer: &[u8], start: usize, len: usize, spare: *mut u8) -> *mut u8 {
        let row = self.axes[0];
        if row.stride == 1 && len <= row.len {
            let (at, [column, ..]) = self.locate(start);
            if column + len <= row.len {
                return buffer[at as usize * self.element_bytes..].as_ptr().cast_mut();
            }
        }
        // SAFETY: passed on from the caller.
        unsafe { self.copy(buffer, start, len, spare) };
        spare
    }

    /// Copies `len` elements from `start` on.
    ///
    /// # Safety
    /// `buffer` is aligned and has the layout's extent, and `to` has room for the elements and
    /// [`SLACK_BYTES`].
    pub unsafe fn copy(&self, buffer: &[u8], start: usize, len: usize, to: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { (self.copier)(self, buffer, start, len, to) }
    }
}

struct FindCopier {
    element_bytes: usize,
}

impl VectorTask<f32> for FindCopier {
    type Output = Copier;

    fn run<V: Vector>(self) -> Copier {
        match self.element_bytes {
            1 => copy_rows::<V, u8, SLACK_BYTES>,
            4 => copy_rows::<V, u32, { SLACK_BYTES / 4 }>,
            _ => copy_rows::<V, u64, { SLACK_BYTES / 8 }>,
        }
    }
}

unsafe fn copy_rows<V: Vector, T: Copy, const CHUNK: usize>(
    layout: &Layout,
    buffer: &[u8],
    start: usize,
    len: usize,
    to: *mut u8,
) {
    V::vectorize(
        #[inline(always)]
        move || {
            let axis = |number| *layout.axes.get(number).unwrap_or(&Axis { len: 1, stride: 0 });
            let (row, rows, planes) = (axis(0), axis(1), axis(2));
            let (from, available) = (buffer.as_ptr().cast::<T>(), buffer.len() / size_of::<T>());
            let mut done = 0;
            while done < len {
                let (mut at, [mut column, mut first_row, first_plane]) =
                    layout.locate(start + done);
                for _ in first_plane..planes.len {
                    for _ in first_row..rows.len {
                        let count = (row.len - column).min(len - done);
                        let (from, to) =
                            (from.wrapping_offset(at), to.cast::<T>().wrapping_add(done));
                        let readable = available - at as usize;
                        // SAFETY: the row is within the extent, and the caller leaves the slack.
                        unsafe { copy_row::<T, CHUNK>(from, row.stride, readable, to, count) };
                        done += count;
                        if done == len {
                            return;
                        }
                        at += rows.stride - column as isize * row.stride;
                        column = 0;
                    }
                    at += planes.stride - rows.len as isize * rows.stride;
                    first_row = 0;
                }
            }
        },
    )
}

/// Copies `count` elements, and maybe more up to a whole `CHUNK` where that many are `readable`.
#[inline(always)]
unsafe fn copy_row<T: Copy, const CHUNK: usize>(
    from: *const T,
    stride: isize,
    readable: usize,
    to: *mut T,
    count: usize,
) {
    let (chunks, to_chunks) = (count.div_ceil(CHUNK), to.cast::<[T; CHUNK]>());
    // SAFETY: the caller vouches for the row, for what is readable, and for whole chunks in `to`.
    unsafe {
        if stride == 0 {
            let chunk = [*from; CHUNK];
            (0..chunks).for_each(|index| to_chunks.add(index).write(chunk));
        } else if stride == 1 && chunks * CHUNK <= readable {
            for index in 0..chunks {
                to_chunks.add(index).write(from.cast::<[T; CHUNK]>().add(index).read());
            }
        } else if stride == -1 {
            (0..count).for_each(|index| *to.add(index) = *from.sub(index));
        } else {
            (0..count).for_each(|index| *to.add(index) = *from.offset(index as isize * stride));
        }
    }
}
