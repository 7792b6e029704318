//! Cuts arrays of any lengths into chunks that stay in cache, and joins the short ones.

use std::ops::Range;

use tritonia_ir::buffer::ALIGNMENT;

/// Long enough to hide the cost of a call, and short enough for its results to stay in cache until
/// they are copied.
const CHUNK_BYTES: usize = 8 << 10;
/// Keeps the arrays of a chunk from starting in the same sets of the cache.
const STAGGER_BYTES: usize = 5 * ALIGNMENT;
/// The fewest that are worth handing to another thread, with the cache lines that then move.
const CHUNKS_IN_A_TASK: usize = 8;
const MOST_TASKS: usize = 64;

/// A range of bytes, in each array of one set.
pub(super) struct Piece {
    pub set: usize,
    pub bytes: Range<usize>,
}

/// Pieces that are computed on as one vector.
pub(super) struct Chunk {
    pub pieces: Vec<Piece>,
    pub bytes: usize,
    /// The [`Chunk::room`] of all that come before it.
    pub earlier_room: usize,
}

impl Chunk {
    pub const MOST_ROOM: usize = CHUNK_BYTES + STAGGER_BYTES;

    /// The bytes that a copy of one of its vectors takes in the workspace.
    pub fn room(&self) -> usize {
        self.bytes.next_multiple_of(ALIGNMENT) + STAGGER_BYTES
    }

    /// Each piece, with its bytes within the chunk.
    pub fn placed(&self) -> impl Iterator<Item = (&Piece, Range<usize>)> {
        self.pieces.iter().scan(0, |end, piece| {
            let start = std::mem::replace(end, *end + piece.bytes.len());
            Some((piece, start..*end))
        })
    }

    /// One of its vectors: where it lies, or else joined in `room`.
    #[inline]
    pub fn vector<'a>(&self, of: impl Fn(&Piece) -> &'a [u8], room: &'a mut [u8]) -> &'a [u8] {
        if let [piece] = &self.pieces[..] {
            return of(piece);
        }
        self.placed().for_each(|(piece, place)| room[place].copy_from_slice(of(piece)));
        &room[..self.bytes]
    }
}

/// The chunks of sets whose arrays have these numbers of bytes.
pub(super) fn chunks(sizes: &[usize]) -> Vec<Chunk> {
    let mut chunks = Vec::<Chunk>::new();
    for (set, &size) in sizes.iter().enumerate() {
        for start in (0..size).step_by(CHUNK_BYTES) {
            let piece = Piece { set, bytes: start..size.min(start + CHUNK_BYTES) };
            let bytes = piece.bytes.len();
            match chunks.last_mut() {
                Some(last) if last.bytes + bytes <= CHUNK_BYTES => {
                    last.bytes += bytes;
                    last.pieces.push(piece);
                }
                last => {
                    let earlier_room = last.map_or(0, |last| last.earlier_room + last.room());
                    chunks.push(Chunk { pieces: vec![piece], bytes, earlier_room });
                }
            }
        }
    }
    chunks
}

/// How many chunks in a row one task takes, out of so many.
pub(super) fn task_length(chunks: usize) -> usize {
    chunks.div_ceil(MOST_TASKS).max(CHUNKS_IN_A_TASK)
}
