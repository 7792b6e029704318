//! From the accumulator machine's instructions to a loop over single vectors.

use super::encode::{CONDITION, Encoder, Float, MultiplyAdd, Operand, Predicate, Register};
use crate::fused::chain::{Arithmetic, Instruction, PREFETCH_DISTANCE_BYTES, Slot, Source};

const ACCUMULATOR: Register = 0;
/// For operands that must be in a register, and are in none.
const SPARE: [Register; 2] = [1, 2];

/// The sign bit, and all the other bits, of an `f32` and of an `f64`.
static SIGNS: [u64; 2] = [1 << 31, 1 << 63];
static MAGNITUDES: [u64; 2] = [(1 << 31) - 1, (1 << 63) - 1];

struct Translator {
    out: Encoder,
    free: Vec<Register>,
    /// The slots whose values are in registers, each up to the last instruction that reads it.
    held: Vec<(Slot, Register, usize)>,
}

pub fn function(out: Encoder, code: &[Instruction]) -> Vec<u8> {
    let free: Vec<_> = (CONDITION + 1..out.registers()).collect();
    let (most_uniforms, mut this) = (free.len() / 2, Translator { out, free, held: Vec::new() });
    for Source { slot, .. } in code.iter().flat_map(Instruction::reads).filter(|it| it.uniform) {
        if this.register_of(slot).is_none() && this.held.len() < most_uniforms {
            let register = this.hold(slot, code.len()).expect("half of the registers are free");
            this.out.broadcast(register, slot);
        }
    }
    this.out.start_loop();
    for (at, instruction) in code.iter().enumerate() {
        if let Some(source) = instruction.load {
            this.load(ACCUMULATOR, source);
        }
        this.compute(instruction.arithmetic, instruction.operands);
        this.free.extend(this.held.extract_if(.., |it| it.2 <= at).map(|it| it.1));
        let Some(slot) = instruction.store else { continue };
        let register = last_read(code, at, slot).and_then(|last| this.hold(slot, last));
        if let Some(register) = register {
            this.out.unary(Float::Load, register, Operand::Register(ACCUMULATOR));
        }
        if register.is_none() || instruction.outlives_chain {
            this.out.unary(Float::Store, ACCUMULATOR, Operand::Array(slot));
        }
    }
    this.out.finish()
}

/// The last instruction that reads what number `at` stores in `slot`.
fn last_read(code: &[Instruction], at: usize, slot: Slot) -> Option<usize> {
    let overwrite = (at + 1..code.len()).find(|&later| code[later].store == Some(slot));
    let reads = |&later: &usize| code[later].reads().any(|source| source.slot == slot);
    (at + 1..overwrite.map_or(code.len(), |it| it + 1)).rfind(reads)
}

impl Translator {
    fn hold(&mut self, slot: Slot, last_read: usize) -> Option<Register> {
        self.free.pop().inspect(|&register| self.held.push((slot, register, last_read)))
    }

    fn register_of(&self, slot: Slot) -> Option<Register> {
        self.held.iter().find(|it| it.0 == slot).map(|it| it.1)
    }

    fn load(&mut self, to: Register, source: Source) {
        match self.register_of(source.slot) {
            Some(register) => self.out.unary(Float::Load, to, Operand::Register(register)),
            None if source.uniform => self.out.broadcast(to, source.slot),
            None => self.out.unary(Float::Load, to, Operand::Array(source.slot)),
        }
    }

    fn in_register(&mut self, source: Source, spare: Register) -> Register {
        self.register_of(source.slot).unwrap_or_else(|| {
            self.load(spare, source);
            spare
        })
    }

    /// Leaves an array that is in no register in memory.
    fn operand(&mut self, source: Source, spare: Register) -> Operand {
        match source.uniform || self.register_of(source.slot).is_some() {
            true => Operand::Register(self.in_register(source, spare)),
            false => Operand::Array(source.slot),
        }
    }

    fn compute(&mut self, arithmetic: Arithmetic, sources @ [a, b]: [Source; 2]) {
        const X: Register = ACCUMULATOR;
        let (x, double) = (Operand::Register(X), usize::from(self.out.is_double));
        match arithmetic {
            Arithmetic::Neg => self.with_bits(Float::Xor, &SIGNS[double]),
            Arithmetic::Abs => self.with_bits(Float::And, &MAGNITUDES[double]),
            Arithmetic::Sqrt => self.out.unary(Float::Sqrt, X, x),
            Arithmetic::Square => self.out.binary(Float::Mul, [X, X], x),
            Arithmetic::Add => self.binary(Float::Add, a),
            Arithmetic::Mul => self.binary(Float::Mul, a),
            Arithmetic::Sub => self.binary(Float::Sub, a),
            Arithmetic::Div => self.binary(Float::Div, a),
            Arithmetic::SubSwapped => self.swapped(Float::Sub, a),
            Arithmetic::DivSwapped => self.swapped(Float::Div, a),
            Arithmetic::Max => self.extreme(Float::Max, a, false),
            Arithmetic::MaxSwapped => self.extreme(Float::Max, a, true),
            Arithmetic::Min => self.extreme(Float::Min, a, false),
            Arithmetic::MinSwapped => self.extreme(Float::Min, a, true),
            Arithmetic::Equal => self.compare(Predicate::Equal, sources),
            Arithmetic::NotEqual => self.compare(Predicate::NotEqual, sources),
            Arithmetic::Less => self.compare(Predicate::Less, sources),
            Arithmetic::Greater => self.compare(Predicate::Greater, sources),
            Arithmetic::LessOrEqual => self.compare(Predicate::LessOrEqual, sources),
            Arithmetic::GreaterOrEqual => self.compare(Predicate::GreaterOrEqual, sources),
            Arithmetic::Select => {
                let other = self.in_register(b, SPARE[0]);
                self.out.load_flags(a.slot);
                self.out.blend([X, other], x);
            }
            Arithmetic::SelectSwapped => {
                let other = self.operand(b, SPARE[0]);
                self.out.load_flags(a.slot);
                self.out.blend([X, X], other);
            }
            Arithmetic::MulAdd => self.multiply_add(MultiplyAdd::XaPlusB, sources),
            Arithmetic::MulSub => self.multiply_add(MultiplyAdd::XaMinusB, sources),
            Arithmetic::MulSubSwapped => self.multiply_add(MultiplyAdd::BMinusXa, sources),
            Arithmetic::AddProduct => self.multiply_add(MultiplyAdd::AbPlusX, sources),
            Arithmetic::SubProduct => self.multiply_add(MultiplyAdd::XMinusAb, sources),
            Arithmetic::SubProductSwapped => self.multiply_add(MultiplyAdd::AbMinusX, sources),
            Arithmetic::Prefetch => self.out.prefetch(a.slot, PREFETCH_DISTANCE_BYTES as u32),
        }
    }

    fn with_bits(&mut self, op: Float, bits: &'static u64) {
        self.out.broadcast_static(SPARE[0], bits);
        self.out.binary(op, [ACCUMULATOR; 2], Operand::Register(SPARE[0]));
    }

    fn binary(&mut self, op: Float, a: Source) {
        let a = self.operand(a, SPARE[0]);
        self.out.binary(op, [ACCUMULATOR; 2], a);
    }

    fn swapped(&mut self, op: Float, a: Source) {
        let a = self.in_register(a, SPARE[0]);
        self.out.binary(op, [ACCUMULATOR, a], Operand::Register(ACCUMULATOR));
    }

    /// The processor's own gives the second operand if either is NaN, so a first NaN is put back.
    fn extreme(&mut self, op: Float, a: Source, is_swapped: bool) {
        let a = self.in_register(a, SPARE[0]);
        let [first, second] = if is_swapped { [a, ACCUMULATOR] } else { [ACCUMULATOR, a] };
        self.out.compare(Predicate::Unordered, first, Operand::Register(first));
        self.out.binary(op, [SPARE[1], first], Operand::Register(second));
        self.out.blend([ACCUMULATOR, SPARE[1]], Operand::Register(first));
    }

    fn compare(&mut self, predicate: Predicate, [a, flags]: [Source; 2]) {
        let a = self.operand(a, SPARE[0]);
        self.out.compare(predicate, ACCUMULATOR, a);
        self.out.store_flags(flags.slot, SPARE[0]);
    }

    fn multiply_add(&mut self, op: MultiplyAdd, [a, b]: [Source; 2]) {
        let (a, b) = (self.in_register(a, SPARE[0]), self.operand(b, SPARE[1]));
        self.out.multiply_add(op, [ACCUMULATOR, a], b);
    }
}
